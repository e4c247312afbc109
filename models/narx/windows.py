"""The rows that a NARX is trained on, laid out as windows that it runs through freely."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from setpoint.common.arrays import evenly_measured
from setpoint.common.errors import InputError
from setpoint.models.base import Samples
from setpoint.predictor.cores.narx import Narx, first_rows, has_full_lags, run_starts
from setpoint.predictor.cores.recurrence import run

_PIECES = 10
_MOST_SPACING = 4  # rows without a measurement are cheaper to run through, but not free


@dataclass(frozen=True)
class SequenceWindows:
    tapped: np.ndarray  # (rows, taps)
    fitted: np.ndarray  # (rows, targets); NaN where a cell is not fitted
    validation: np.ndarray  # the same for the cells that tell when to stop
    restarts: np.ndarray  # (rows,) True where a window begins
    initial: np.ndarray  # (rows, state) for a window that begins at that row: the latest measurements

    @classmethod
    def of(cls, model: Narx, samples: Samples, depth: int = 0) -> "SequenceWindows":
        """One window for each run, from where the lags are full and the state is known to its last measurement."""
        runs = np.cumsum(samples.starts)
        measured = pd.Series(~np.isnan(samples.y).all(axis=1)).groupby(runs)
        so_far, in_all = measured.cumsum().to_numpy(), measured.transform("sum").to_numpy()
        before = so_far - measured.obj.to_numpy()
        gives_state = (in_all > 1) & (model.output_lags > 0)  # a lone measurement is better spent on fitting
        depth = max(depth, model.depth)
        kept = has_full_lags(samples.starts, depth) & (before < in_all) & ((before > 0) | ~gives_state)
        rows = np.flatnonzero(kept)
        y, validation = samples.y[rows], samples.validation[rows, None]
        if np.isnan(y).all():
            raise InputError(
                f"No measured row has the {depth} unbroken rows before it that the NARX needs. "
                "Lower lags, output_lags or dead_time, or choose another kind of model."
            )
        if np.isnan(np.where(validation, np.nan, y)).all():
            validation = np.zeros_like(validation)
        latest = pd.DataFrame(samples.y).groupby(runs).ffill().groupby(runs).bfill().fillna(0.0).to_numpy()
        return cls(
            model.tapped(samples.x, samples.starts)[rows],
            np.where(validation, np.nan, y),
            np.where(validation, y, np.nan),
            np.diff(runs[rows], prepend=-1) > 0,
            model.states(latest * gives_state[:, None], rows),
        )

    def cut(self, horizon: int) -> "SequenceWindows":
        """Windows of at most `horizon` rows. With 1, the free-run error is the one-step error."""
        return replace(self, restarts=(np.arange(len(self.restarts)) - first_rows(self.restarts)) % horizon == 0)

    def window(self, rows: slice) -> "SequenceWindows":
        restarts = run_starts(len(self.restarts[rows]), self.restarts[rows])
        return SequenceWindows(
            self.tapped[rows], self.fitted[rows], self.validation[rows], restarts, self.initial[rows]
        )

    def shortened(self, most_rows: int) -> "SequenceWindows":
        rows = _periods(self.fitted, self.validation, most_rows)
        restarts = self.restarts[rows] | _breaks(rows)
        return SequenceWindows(
            self.tapped[rows], self.fitted[rows], self.validation[rows], restarts, self.initial[rows]
        )

    def without_validation(self) -> "SequenceWindows":
        return replace(self, validation=np.full_like(self.validation, np.nan))

    def run(self, model: Narx) -> tuple[np.ndarray, np.ndarray]:
        return run(model.loop, model.drive(self.tapped), self.restarts, self.initial[self.restarts])

    def errors(self, model: Narx) -> np.ndarray:
        return self.run(model)[0][:, : model.targets] - self.fitted

    def loss(self, model: Narx) -> float:
        return mean_square(self.errors(model))

    def validation_loss(self, model: Narx) -> float:
        return mean_square(self.run(model)[0][:, : model.targets] - self.validation)

    @property
    def has_validation(self) -> bool:
        return not np.isnan(self.validation).all()

    @property
    def cells(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.fitted)))


def mean_square(errors: np.ndarray) -> float:
    errors = errors[~np.isnan(errors)]
    return float(errors @ errors) / max(len(errors), 1)


def spacing(y: np.ndarray) -> int:
    """The usual number of rows from one measurement to the next, for the target that is measured least often."""
    gaps = [np.diff(np.flatnonzero(~np.isnan(column))) for column in y.T]
    return max((int(np.median(gap)) for gap in gaps if len(gap)), default=1)


def persistence(errors: np.ndarray) -> float:
    """The lag-1 autocorrelation of one target's measured errors, from 0 to 1."""
    errors = errors[~np.isnan(errors)]
    return float(np.clip(errors[1:] @ errors[:-1] / (errors @ errors + 1e-30), 0, 1))


def shortened(samples: Samples, most_rows: int) -> Samples:
    """A long table as a few long periods from all over it, so that the work has a bound."""
    validation = samples.validation[:, None]
    rows = _periods(np.where(validation, np.nan, samples.y), np.where(validation, samples.y, np.nan), most_rows)
    return Samples(samples.x[rows], samples.y[rows], samples.validation[rows], samples.starts[rows] | _breaks(rows))


def _periods(fitted: np.ndarray, validation: np.ndarray, most_rows: int) -> np.ndarray:
    most_rows *= min(spacing(fitted), _MOST_SPACING)
    if len(fitted) <= 1.3 * most_rows:
        return np.arange(len(fitted))
    pieces = np.arange(len(fitted)) // (most_rows // _PIECES)

    def spread(y: np.ndarray, count: int) -> np.ndarray:
        return evenly_measured(np.logical_or.reduceat(~np.isnan(y), np.flatnonzero(np.diff(pieces, prepend=-1))), count)

    return np.flatnonzero(np.isin(pieces, np.union1d(spread(fitted, _PIECES), spread(validation, _PIECES // 3))))


def _breaks(rows: np.ndarray) -> np.ndarray:
    return np.diff(rows, prepend=-2) > 1
