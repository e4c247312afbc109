"""The trainers of the MLP and the NARX, by their names in a study."""

from pkgutil import resolve_name

from setpoint.models.trainers.base import Trainer

_CLASSES = {
    "auto": "gradient:AutoTrainer",
    "lm": "gradient:LevenbergMarquardtTrainer",
    "adam": "gradient:Adam",
    "nadam": "gradient:Nadam",
    "momentum": "gradient:Momentum",
    "genetic": "population:GeneticTrainer",
    "firefly": "population:FireflyTrainer",
    "immune": "population:ImmuneTrainer",
    "ant-colony": "population:AntColonyTrainer",
}
TRAINERS: dict[str, type[Trainer]] = {
    name: resolve_name(f"setpoint.models.trainers.{place}") for name, place in _CLASSES.items()
}
