"""Models that learn from arrays. `registry.py` lists the kinds, and three are also scikit-learn estimators."""

from setpoint.common.lazy import lazy_attributes

__all__ = ["MLP", "NARX", "RBF"]
__getattr__ = lazy_attributes(__name__, dict.fromkeys(__all__, "estimators"))
