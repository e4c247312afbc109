"""Any kind of model as a scikit-learn estimator, to be held against scikit-learn's own."""

from setpoint.models.estimators import Regressor


def estimator(kind, **settings):
    class Estimator(Regressor, kind=kind):
        pass

    return Estimator(random_state=0, **settings)
