"""The unlogged disturbance as it is now, and how far readings will stray from that while the advice stands."""

from dataclasses import dataclass

import numpy as np

from setpoint.effects.breaks import despiked
from setpoint.effects.noise_model import decays_for, past_means

_RECORD_OVER_HORIZON, _JUMPS_OVER_HORIZON, _HORIZON_OVER_SETTLING, _FEWEST_ROWS = 50, 10, 2, 3
_SOON = 0.2  # of the horizon
_ORIGINS = 20_000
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

    @classmethod
    def of_table(cls, residual: np.ndarray, batches: np.ndarray) -> "Level":
        """Without an order, the next batch may be like any other."""
        rows = np.flatnonzero(np.isfinite(residual))
        errors = residual[rows] - (value := residual[rows].mean())
        independent = len(np.unique(batches[rows])) if batches.any() else len(rows)
        return cls(value, np.full(len(rows), 1 / len(rows)), rows, errors, errors.std() / np.sqrt(independent))

    @classmethod
    def of_log(cls, residual: np.ndarray, jumps: np.ndarray, horizon: int) -> "Level":
        """Backtested from many past rows, each against a random reading within the horizon after it."""
        rows = np.flatnonzero(np.isfinite(residual))
        values, decays = residual[rows], decays_for(len(rows))
        restarts = np.append(np.diff(np.searchsorted(jumps, rows, "right"), prepend=-1) != 0, False)
        means = past_means(np.append(despiked(values), 0.0), decays, restarts)[:, 1:]  # each up to its own reading
        first = len(rows) // 20
        origins = np.resize(np.arange(first, len(rows) - 1), max(min(_ORIGINS, 8 * len(rows)), len(rows) - 1 - first))
        ends = np.clip(np.searchsorted(rows, rows[origins] + horizon, "right"), origins + 2, len(rows))
        later = np.random.default_rng(0).integers(origins + 1, ends)
        is_blind = restarts[origins + 1]  # a mean is not kept across a restart
        origins, ends, later = origins[~is_blind], ends[~is_blind], later[~is_blind]
        misses = np.abs(values[later] - means[:, origins]).mean(axis=1)
        as_good = misses <= misses.min() * (1 + _LUCK / len(rows))
        best = -1 if as_good[-1] else misses.argmin()  # the plain mean, unless there is a drift
        sums = np.append(0, np.cumsum(values))
        ahead = (sums[ends] - sums[origins + 1]) / (ends - origins - 1) - means[best, origins]
        weights = decays[best] ** np.arange(len(rows) - np.flatnonzero(restarts)[-1])[::-1]
        errors = values[later] - means[best, origins]
        return cls(
            means[best, -1],
            weights / weights.sum(),
            rows[later],
            errors,
            float(np.sqrt(np.mean(ahead**2))),
            not as_good[-1],
        )


def levels_ahead(residual: np.ndarray, jumps: np.ndarray, horizon: int) -> list[Level]:
    """Over the whole horizon, and over its beginning: a limit must hold before a disturbance has died away, too."""
    return [Level.of_log(residual, jumps, max(int(share * horizon), 1)) for share in (1, _SOON)]
