"""The noise model of the prediction-error method: what no input explains is foretold from its own smoothed past.

The forecast is a weighted sum of exponential means, and the weights add up to 1. A level therefore never counts as
evidence: only changes do. At a restart, such as a jump or a new batch, the past is forgotten.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from setpoint.common.compiling import compiled

_HUBER = 2.0  # robust standard deviations, beyond which an innovation loses weight
_RIDGE = 2.0  # in rows: it keeps the weights of a short record near those of white noise


def decays_for(readings: int) -> np.ndarray:
    """From the last reading alone (0), through ever longer memories, to the plain mean of all of them (1)."""
    ratio = 2 if readings >= 400 else 4
    memories = ratio ** np.arange(max(int(np.log(max(readings / 8, 1)) / np.log(ratio)) + 1, 1), dtype=float)
    return np.unique([*(1 - 1 / memories), 0.25 * (readings >= 400), 1.0])


@compiled()
def past_means(values: np.ndarray, decays: np.ndarray, restarts: np.ndarray) -> np.ndarray:
    """(decays, readings): the exponential mean of those before each one. At a restart, the reading itself."""
    means = np.empty((len(decays), len(values)))
    for k, decay in enumerate(decays):
        total = count = 0.0
        for i, value in enumerate(values):
            if restarts[i]:
                total = count = 0.0
            means[k, i] = total / count if count else value
            total, count = decay * total + value, decay * count + 1
    return means


@compiled(fastmath=True)
def _over_counts(weights: np.ndarray, decays: np.ndarray, restarts: np.ndarray) -> np.ndarray:
    """(readings, decays): each weight, over the count that turns its exponential sum into a mean."""
    gains, counts = np.empty((len(restarts), len(decays))), np.ones(len(decays))
    for i, restart in enumerate(restarts):
        for k in range(len(decays)):
            gains[i, k] = weights[k] / counts[k]
            counts[k] = 1.0 if restart else decays[k] * counts[k] + 1
    return gains


@compiled(fastmath=True)
def _forward(series: np.ndarray, decays: np.ndarray, gains: np.ndarray, restarts: np.ndarray) -> np.ndarray:
    errors, totals = np.empty_like(series), np.zeros(len(decays))
    for s in range(len(series)):
        for i in range(series.shape[1]):
            value, forecast, kept = series[s, i], 0.0, 0.0 if restarts[i] else 1.0
            for k in range(len(decays)):
                forecast += gains[i, k] * totals[k]
                totals[k] = kept * decays[k] * totals[k] + value
            errors[s, i] = value - forecast
    return errors


@compiled(fastmath=True)
def _backward(errors: np.ndarray, decays: np.ndarray, gains: np.ndarray, restarts: np.ndarray) -> np.ndarray:
    values, totals = np.empty_like(errors), np.zeros(len(decays))
    for i in range(len(errors) - 1, -1, -1):
        values[i] = errors[i] - totals.sum()
        for k in range(len(decays)):
            totals[k] = 0.0 if restarts[i] else decays[k] * totals[k] + gains[i, k] * errors[i]
    return values


@dataclass(frozen=True)
class NoiseModel:
    decays: np.ndarray
    weights: np.ndarray
    restarts: np.ndarray  # a mask of the readings; the first is one
    robust_weights: np.ndarray | float = 1.0
    variance: float = np.nan  # of the weighted one-step errors

    @classmethod
    def fit(cls, residual: np.ndarray, decays: np.ndarray, restarts: np.ndarray) -> "NoiseModel":
        model, means = cls(decays, (decays == 1).astype(float), restarts), past_means(residual, decays, restarts)
        whitened = (residual - means[-1]) * model.row_weights
        for _ in range(2):  # least squares, then once more under Huber's weights
            slopes, errors = (means[:-1] - means[-1]) * model.row_weights, (residual - means[-1]) * model.row_weights
            ridge = (_RIDGE * np.mean(whitened**2) + 1e-300) * np.eye(len(slopes))
            free = np.linalg.solve(slopes @ slopes.T + ridge, slopes @ errors)
            model = cls(decays, np.append(free, 1 - free.sum()), restarts)
            sizes = np.abs(whitened := (residual - model.weights @ means) * model.row_weights)
            scale = max(1.4826 * np.median(sizes), 0.3 * np.sqrt(np.mean(sizes**2)), 1e-150)
            model = replace(model, robust_weights=np.sqrt(_HUBER / np.maximum(sizes / scale, _HUBER)))
        return replace(model, variance=float(np.sum((sizes * model.robust_weights) ** 2)) / model.readings + 1e-24)

    def whiten(self, series: np.ndarray) -> np.ndarray:
        """The weighted one-step errors of one series (readings,), or of several (series, readings)."""
        rows = np.ascontiguousarray(np.atleast_2d(series))
        return _forward(rows, self.decays, self._gains, self.restarts).reshape(series.shape) * self.row_weights

    def adjoint(self, errors: np.ndarray) -> np.ndarray:
        """The transpose of `whiten`: whiten(v) @ errors equals v @ adjoint(errors)."""
        return _backward(errors * self.row_weights, self.decays, self._gains, self.restarts)

    def slopes(self, residual: np.ndarray) -> np.ndarray:
        """The forecast's derivatives by the free weights. Under feedback, they must be fitted with the gains."""
        means = past_means(residual, self.decays, self.restarts)
        return (means[:-1] - means[-1]) * self.row_weights

    @property
    def readings(self) -> int:
        """Those that have a past to be foretold from."""
        return max(int(np.sum(~self.restarts)), 1)

    @cached_property
    def row_weights(self) -> np.ndarray:
        """A forecast from few readings is poor, as far as it rests on their mean and not on the last one."""
        averaged = np.clip(1 - self.weights[self.decays == 0].sum(), 0, 1) ** 2
        return np.sqrt(self._age / (self._age + averaged + 1e-12)) * self.robust_weights

    @cached_property
    def _age(self) -> np.ndarray:
        places = np.arange(len(self.restarts))
        return places - np.maximum.accumulate(np.where(self.restarts, places, 0))

    @cached_property
    def _gains(self) -> np.ndarray:
        return _over_counts(self.weights, self.decays, self.restarts)
