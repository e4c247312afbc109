"""What the MLP and the NARX share: an architecture, a choice of trainer, and every trainer's settings."""

from typing import Any, Literal, Self

from setpoint.common.wording import quoted
from setpoint.models.base import Learner
from setpoint.models.settings import FactorLevels, Layers, declarations, with_fields
from setpoint.models.trainers.base import GradientSettings, Trainer
from setpoint.models.trainers.population import PopulationTrainer
from setpoint.models.trainers.registry import TRAINERS
from setpoint.predictor.cores.network import ACTIVATIONS

_OF_GRADIENT = [name for name in GradientSettings.model_fields if name not in Trainer.model_fields]
_DECLARED = declarations(TRAINERS.values())
# In the order of labels and of positional arguments, which users rely on.
_OF_TRAINERS = {
    name: (_DECLARED[name][0].annotation, _DECLARED[name][0]) for name in ("epochs", *_OF_GRADIENT, *_DECLARED)
}


class _Architecture(Learner):
    hidden: Layers = (16, 16)
    """The nodes of each hidden layer; none gives a linear model."""
    activation: Literal[(*ACTIVATIONS,)] = "tanh"  # type: ignore[valid-type]
    """Of the hidden layers."""
    trainer: Literal[(*TRAINERS,)] = "auto"  # type: ignore[valid-type]
    """How the weights are found. `auto` is `lm` (Levenberg-Marquardt) where that is cheap, and else `adam`."""


_WithTrainerSettings: Any = with_fields(_Architecture, _OF_TRAINERS)


class NetworkLearner(_WithTrainerSettings):
    @property
    def chosen_trainer(self) -> Trainer:
        trainer = TRAINERS[self.trainer]
        return trainer(**self.given(trainer.model_fields))

    @property
    def stops_early(self) -> bool:
        return self.early_stopping

    @property
    def uses_population(self) -> bool:
        return issubclass(TRAINERS[self.trainer], PopulationTrainer)

    def for_study(self) -> Self:
        # `refine` is allowed throughout, for searches over the trainer.
        if foreign := self.given(_OF_TRAINERS).keys() - TRAINERS[self.trainer].model_fields.keys() - {"refine"}:
            raise ValueError(f"the trainer '{self.trainer}' has no setting {quoted(sorted(foreign))}")
        if self.trainer == "auto" and self.given(_OF_GRADIENT):  # `auto` might take `lm`, which has none of them
            return self.model_copy(update={"trainer": "adam"})
        return self

    def unused_settings(self) -> dict[str, str]:
        unused = self.chosen_trainer.unused_settings()
        if not self.uses_population:
            unused["refine"] = f"the trainer '{self.trainer}' is no population trainer"
        if not self.early_stopping:
            unused["patience"] = "`early_stopping` is false"
        if not self.hidden:
            unused["activation"] = "there is no hidden layer"
        return unused

    def factorial_levels(self) -> dict[str, FactorLevels]:
        return {"hidden": FactorLevels(4, 16)} | self.chosen_trainer.factorial_levels()
