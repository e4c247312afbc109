"""Models that learn from arrays, as scikit-learn estimators."""

from setpoint.common.lazy import lazy_attributes

_PUBLIC = {"MLP": "mlp.estimator", "NARX": "narx.estimator", "RBF": "rbf.estimator"}
__all__ = list(_PUBLIC)
__getattr__ = lazy_attributes(__name__, _PUBLIC)
