"""The unlogged disturbance as it is now, and how far readings will stray from that while the advice stands."""

from dataclasses import dataclass

import numpy as np

from setpoint.effects.breaks import despiked
from setpoint.effects.noise_model import decays_for, past_means

_RECORD_OVER_HORIZON, _JUMPS_OVER_HORIZON, _HORIZON_OVER_SETTLING, _FEWEST_ROWS = 50, 10, 2, 3
_SOON = 0.2  # of the horizon
_ORIGINS = 20_000
_FEWEST_READINGS, _STANDARD_ERRORS, _MOST_SENSITIVITY = 100, 3.5, 0.9  # so that it is felt at every response
_LUCK = 10  # over the number of readings: what a shorter memory may gain by chance


def default_horizon(rows: int, jumps: int, settling: int) -> int:
    """In rows: short enough for the log to show many such periods, and few jumps in them; but the plant must settle."""
    usual = min(rows / _RECORD_OVER_HORIZON, rows / (jumps + 1) / _JUMPS_OVER_HORIZON)
    return int(max(usual, min(_HORIZON_OVER_SETTLING * settling, rows / 10), _FEWEST_ROWS))


@dataclass(frozen=True)
class Level:
    """An exponential mean of the residual, with the memory that has foretold it best."""

    value: float
    weights: np.ndarray  # of the readings in it, oldest first
    rows: np.ndarray  # of the record
    errors: np.ndarray  # of such a forecast from the past, at those rows
    standard_error: float  # of the mean over the horizon
    drifts: bool = False  # it is not the plain mean
    scale: float = 1.0  # of the response, if the disturbance multiplies it, as fouling does a conversion

    def added_to(self, fitted: np.ndarray) -> np.ndarray:
        return self.value + self.scale * fitted

    @classmethod
    def of_table(cls, residual: np.ndarray, batches: np.ndarray) -> "Level":
        """Without an order, the next batch may be like any other."""
        rows = np.flatnonzero(np.isfinite(residual))
        errors = residual[rows] - (value := residual[rows].mean())
        independent = len(np.unique(batches[rows])) if batches.any() else len(rows)
        return cls(value, np.full(len(rows), 1 / len(rows)), rows, errors, errors.std() / np.sqrt(independent))

    @classmethod
    def of_log(
        cls, residual: np.ndarray, fitted: np.ndarray, jumps: np.ndarray, horizon: int, memory: float = np.inf
    ) -> "Level":
        """Backtested from many past rows, each against a random reading within the horizon after it.

        `memory` is the longest that is tried, in readings.
        """
        rows = np.flatnonzero(np.isfinite(residual))
        usual, fitted, decays = residual[rows].mean(), fitted[rows], decays_for(len(rows))
        decays = np.unique(np.minimum(decays, 1 - 1 / memory))
        restarts = np.append(np.diff(np.searchsorted(jumps, rows, "right"), prepend=-1) != 0, False)
        smooth = despiked(values := residual[rows] - usual)
        slope = _sensitivity(smooth, fitted, decays, restarts[:-1])
        felt = 1 + slope * fitted
        # By weighted least squares, each up to its own reading.
        means = np.divide(
            *(past_means(np.append(each, 1.0), decays, restarts)[:, 1:] for each in (smooth * felt, felt**2))
        )
        origins, later, ends = _backtests(rows, restarts, horizon)
        misses = np.abs(values[later] - felt[later] * means[:, origins]).mean(axis=1)
        drifts = bool(misses[-1] > misses.min() * (1 + _LUCK / len(rows)))
        level = means[best := misses.argmin() if drifts else -1]
        sums = np.append(0, np.cumsum(values / felt))
        ahead = (sums[ends] - sums[origins + 1]) / (ends - origins - 1) - level[origins]
        weights = decays[best] ** np.arange(len(rows) - np.flatnonzero(restarts)[-1])[::-1]
        errors, error = values[later] - felt[later] * level[origins], float(np.sqrt(np.mean(ahead**2)))
        return cls(
            usual + level[-1], weights / weights.sum(), rows[later], errors, error, drifts, 1 + slope * level[-1]
        )


def _backtests(rows: np.ndarray, restarts: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Places among the readings: where a forecast is made, one within the horizon after it, and that horizon's end."""
    origins = np.arange(len(rows) // 20, len(rows) - 1)
    known = origins[~restarts[origins + 1]]  # a mean is not kept across a restart
    origins = np.resize(known if len(known) else origins, max(min(_ORIGINS, 8 * len(rows)), len(origins)))
    ends = np.clip(np.searchsorted(rows, rows[origins] + horizon, "right"), origins + 2, len(rows))
    return origins, np.random.default_rng(0).integers(origins + 1, ends), ends


def _sensitivity(values: np.ndarray, fitted: np.ndarray, decays: np.ndarray, restarts: np.ndarray) -> float:
    """How much more of the disturbance is felt for each unit of the response; 0 unless the readings show it."""
    if len(values) < _FEWEST_READINGS:
        return 0.0
    # Each reading is foretold from a mean of those before it, scaled by how the response has changed since.
    level, then = (past_means(each, decays, restarts) for each in (values, fitted))
    best = np.abs(values - level).mean(axis=1).argmin()
    change, surprise = level[best] * (fitted - then[best]), values - level[best]
    if abs(change @ surprise) <= _STANDARD_ERRORS * np.linalg.norm(change * surprise):
        return 0.0
    least, most = -_MOST_SENSITIVITY / np.array([max(fitted.max(), 1e-300), min(fitted.min(), -1e-300)])
    return float(np.clip(change @ surprise / (change @ change), least, most))


def rows_since_a_reading(values: np.ndarray) -> int:
    return int(np.isfinite(values[::-1]).argmax())


def levels_ahead(
    residual: np.ndarray, fitted: np.ndarray, jumps: np.ndarray, horizon: int, memory: float = np.inf
) -> list[Level]:
    """Over the whole horizon, and over its beginning: a limit must hold before a disturbance has died away, too."""
    age = rows_since_a_reading(residual)
    return [Level.of_log(residual, fitted, jumps, age + max(int(share * horizon), 1), memory) for share in (1, _SOON)]
