"""From a model's settings to its estimator."""

from importlib import import_module

from setpoint.models.base import Regressor
from setpoint.study.model import Model

# Each kind's module and class. A run imports only those that it uses.
KINDS = {
    "mlp": "mlp.estimator.MLP",
    "narx": "narx.estimator.NARX",
    "rbf": "rbf.estimator.RBF",
    "mean": "linear.Mean",
    "linear": "linear.Linear",
    "ridge": "linear.Ridge",
    "polynomial": "linear.PolynomialRidge",
    "logistic": "rivals.Logistic",
    "neighbours": "rivals.NearestNeighbours",
    "forest": "trees.Forest",
    "extra-trees": "trees.ExtraTrees",
    "boosting": "trees.Boosting",
    "gaussian-process": "gaussian_process.GaussianProcess",
    "recurrent": "recurrent.Recurrent",
}


def estimator(model: Model) -> Regressor:
    module, name = KINDS[model.estimator].rsplit(".", 1)
    return getattr(import_module(f"setpoint.models.{module}"), name)(**model.own_settings)
