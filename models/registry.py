"""The kinds of model, by their names in a study."""

from pkgutil import resolve_name

from setpoint.models.base import Learner

# A model's label on the leaderboard lists its settings in the order in which these classes first declare them.
_CLASSES = {
    "mlp": "mlp.learner:MlpLearner",
    "narx": "narx.learner:NarxLearner",
    "recurrent": "recurrent.learner:Recurrent",
    "rbf": "rbf.learner:RbfLearner",
    "mean": "linear:Mean",
    "linear": "linear:Linear",
    "ridge": "linear:Ridge",
    "polynomial": "linear:PolynomialRidge",
    "logistic": "rivals:Logistic",
    "neighbours": "rivals:NearestNeighbours",
    "forest": "trees:Forest",
    "extra-trees": "trees:ExtraTrees",
    "boosting": "trees:Boosting",
    "gaussian-process": "gaussian_process:GaussianProcess",
    "pls": "pls:PartialLeastSquares",
    "transfer-function": "transfer.learner:TransferFunction",
}
KINDS: dict[str, type[Learner]] = {name: resolve_name(f"setpoint.models.{place}") for name, place in _CLASSES.items()}
