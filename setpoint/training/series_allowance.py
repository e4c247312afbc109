"""How much larger a series' errors will be than they were out of fold, given how slowly they wandered."""

import numpy as np
import scipy  # its parts load on first use

from setpoint.common.statistics import correlation_times
from setpoint.predictor.intervals import COVERAGE

_STRETCHES, _AHEAD = 40, 20  # the record is cut into so many, and the interval is to hold for so many more
_TIME_CONSTANTS = np.geomspace(0.5, 4 * _STRETCHES, 9)  # in stretches
_SHARES = np.array([0.1, 0.4, 0.7, 0.9, 0.98])  # of the variance of a stretch's mean; the rest is white


def series_allowance(errors: np.ndarray) -> float:
    """A factor of at least 1 on the interval."""
    errors = np.clip(errors, *np.quantile(errors, [0.01, 0.99]))
    if len(errors) < _STRETCHES or not errors.std() > 0:
        return 1.0
    return _for_few_rows(errors) * _for_drift(errors)


def _for_few_rows(errors: np.ndarray) -> float:
    """Student's bound over the normal one, for as many independent rows as the errors are worth."""
    independent, level = len(errors) / (2 * correlation_times(errors[:, None])[0] - 1), (1 + COVERAGE) / 2
    return float(scipy.special.stdtrit(max(independent - 1, 2), level) / scipy.special.ndtri(level))


def _for_drift(errors: np.ndarray) -> float:
    """A fold lies between its training rows, and the future lies beyond them.

    The stretches' mean errors are taken for an Ornstein-Uhlenbeck process, and their variance ahead is averaged over
    all such processes, by how well each explains them.
    """
    means = np.array([each.mean() for each in np.array_split(errors, _STRETCHES)])
    places = np.arange(_STRETCHES + _AHEAD)
    wander = np.exp(-np.abs(places[:, None] - places) / _TIME_CONSTANTS[:, None, None, None])
    shares = _SHARES[:, None, None]
    correlations = (shares * wander + (1 - shares) * np.eye(len(places))).reshape(-1, len(places), len(places))
    past = correlations[:, :_STRETCHES, :_STRETCHES]

    # The restricted likelihood, with the level and the variance integrated out.
    inverse = np.linalg.inv(past)
    precision = inverse.sum(axis=(1, 2))
    squares = np.maximum(inverse @ means @ means - (inverse @ means).sum(axis=1) ** 2 / precision, 1e-300)
    evidence = -(np.linalg.slogdet(past)[1] + np.log(precision) + (_STRETCHES - 1) * np.log(squares)) / 2
    about_the_mean = 1 - 2 * correlations[:, :_STRETCHES, _STRETCHES:].mean(axis=(1, 2)) + past.mean(axis=(1, 2))
    ahead = np.average(squares / (_STRETCHES - 3) * about_the_mean, weights=np.exp(evidence - evidence.max()))
    return float(np.sqrt(1 + max(ahead - np.mean(means**2), 0) / np.mean(errors**2)))
