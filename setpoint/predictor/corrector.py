"""A bias update at work: on a whole record, or on rows as they come, with measurements that may come late."""

from collections import deque
from typing import Any

import numpy as np

from setpoint.common.arrays import RecentRows
from setpoint.common.compiling import compiled
from setpoint.predictor.bias_update import (
    CORRECTED,
    ERROR_LAGS,
    FREE,
    HALF_WIDTH,
    INPUT_DOUBT,
    KNOWN_AT,
    LASTING,
    MEASURED,
    REGRESSORS,
    SECONDS,
    SIGNALS,
    SMOOTHED_ERRORS,
    SMOOTHING,
    TREND_LAGS,
    VERDICT,
    BiasUpdate,
    Memory,
    adapted,
    clipped,
    noted,
    outcome,
    since_then,
    tracked,
)
from setpoint.predictor.delay import is_due
from setpoint.predictor.filters import DRIFTS, kalman_update, smooth_step
from setpoint.predictor.measurement_check import ACCEPTED, NEVER, UNMASKED, judge

_CHECKPOINT_ROWS = 256
_NO_SIGNALS = np.empty((0, SIGNALS))


class Corrector:
    """A late measurement is put into its row, and the rows since then are gone through again from a checkpoint."""

    def __init__(self, update: BiasUpdate, kept_rows: int = 0) -> None:
        self.update, self.memory = update, update.blank_memory()
        self.entries = RecentRows(REGRESSORS + 2 + update.axes.shape[1])
        self._row = self._waiting = 0  # the next row to correct, and the first whose measurement is not yet due
        self._checkpoints: deque[tuple[int, int, Memory]] = deque(maxlen=kept_rows // _CHECKPOINT_ROWS + 2)
        self._weights = np.ascontiguousarray(update.weights[:SIGNALS])
        self._scales = np.array([update.delay.seconds, update.centre])

    def extend(self, entries: np.ndarray, signals: np.ndarray = _NO_SIGNALS) -> np.ndarray:
        """These entries with their outcomes. Training gives `signals`, to be filled in for every row."""
        first = self.entries.end
        self.entries.append(entries, keep_from=self._checkpoints[0][1] if self._checkpoints else 0)
        self.catch_up(signals)
        return self.entries.since(first)

    def measure(self, row: int, value: float) -> None:
        """It counts from the next row on. One that is older than the checkpoints no longer matters."""
        if row < self._checkpoints[0][1]:
            return
        self.entries.since(row)[0, MEASURED] = value
        if row >= self._waiting:
            known_at = self.entries.since(self._waiting)[: row + 1 - self._waiting, KNOWN_AT]
            np.minimum(known_at, self.entries.end, out=known_at)
        while self._waiting > row:
            self._row, self._waiting, self.memory = self._checkpoints.pop()
        if not self._checkpoints:
            self._add_checkpoint()

    def catch_up(self, signals: np.ndarray = _NO_SIGNALS) -> None:
        entries, update = self.entries, self.update
        while (row := self._row) < entries.end:
            if not self._checkpoints or row == self._checkpoints[-1][0] + _CHECKPOINT_ROWS:
                self._add_checkpoint()
            self._row = min(self._checkpoints[-1][0] + _CHECKPOINT_ROWS, entries.end)
            rows = entries.values, entries.first, row, self._row, self._waiting
            settings = update.settings, update.limits, self._scales, self._weights
            self._waiting = _follow(*rows, *settings, signals, *self.memory)

    def saved(self) -> dict[str, np.ndarray]:
        """The oldest checkpoint, and the entries since."""
        row, waiting, memory = self._checkpoints[0] if self._checkpoints else (0, 0, self.memory)
        return memory._asdict() | {"rows": np.array([row, waiting]), "entries": self.entries.since(waiting)}

    def restore(self, saved: dict[str, np.ndarray]) -> None:
        self._row, self._waiting = saved["rows"].tolist()
        self.memory = Memory(*(saved[name] for name in Memory._fields))
        self.entries = RecentRows.of(saved["entries"], self._waiting)
        self.catch_up()

    def _add_checkpoint(self) -> None:
        self._checkpoints.append((self._row, self._waiting, Memory(*(part.copy() for part in self.memory))))


@compiled(error_model="numpy")
def _follow(
    entries: np.ndarray,
    dropped: int,
    first: int,
    last: int,
    waiting: int,
    settings: np.ndarray,
    limits: np.ndarray,
    scales: np.ndarray,
    weights: np.ndarray,
    all_signals: np.ndarray,
    *memory: Any,
) -> int:
    """The compiled twin of `bias_step`, over the rows from `first` to `last`. Gives the new `waiting`."""
    smoothed, errors, levels, latest, judged, offset, widths, slopes, covariance = memory
    delay_rows, (delay_seconds, centre), unit, signals = settings[0], scales, settings[2], np.empty(SIGNALS)
    for row in range(first, last):
        entry = entries[row - dropped]
        while waiting < row:
            old = entries[waiting - dropped]
            in_turn = is_due(delay_rows, delay_seconds, row - waiting, entry[SECONDS] - old[SECONDS])
            if not (in_turn or row >= old[KNOWN_AT]):
                break
            if np.isfinite(old[MEASURED] + old[FREE]):
                sampled = float(waiting)
                old[VERDICT], jump, judged[:] = judge(
                    limits, judged, offset[0], old[MEASURED], old[FREE], old[HALF_WIDTH], old[INPUT_DOUBT], sampled
                )
                if old[VERDICT] == ACCEPTED:
                    offset[:] = tracked(settings, offset, old, jump)
                    widths[:] = adapted(settings, widths, old, offset[0])
                    error, level = (
                        (old[MEASURED] - offset[0] - old[FREE]) / unit,
                        (old[MEASURED] - offset[0] - centre) / unit,
                    )
                    _take_in(smoothed, errors, levels, error, level, latest[1] == NEVER)
                    kalman_update(slopes, covariance, old[REGRESSORS:], error)
                elif old[VERDICT] == UNMASKED:
                    offset[LASTING] = 0.0
                latest[:] = noted(latest, old, sampled, old[VERDICT])
            waiting += 1
        recent, moved = since_then(settings, latest, smoothed, entry[FREE], row)
        _gather(signals, smoothed, errors, levels, recent, moved, slopes, entry[REGRESSORS:])
        if len(all_signals):
            all_signals[row] = signals
        correction = 0.0
        for place in range(SIGNALS):
            correction += signals[place] * weights[place]
        entry[CORRECTED:VERDICT] = outcome(settings, memory, entry, correction, row)
    return waiting


@compiled()
def _take_in(
    smoothed: np.ndarray, errors: np.ndarray, levels: np.ndarray, error: float, level: float, is_first: bool
) -> None:
    for place, gain in enumerate(SMOOTHING):
        smoothed[place] = smooth_step(smoothed[place], error if place < SMOOTHED_ERRORS else clipped(error), gain)
    for lag in range(len(errors) - 1, -1, -1):
        errors[lag] = errors[lag - 1] if lag else error
    for lag in range(len(levels) - 1, -1, -1):
        levels[lag] = levels[lag - 1] if lag and not is_first else level


@compiled()
def _gather(
    signals: np.ndarray,
    smoothed: np.ndarray,
    errors: np.ndarray,
    levels: np.ndarray,
    recent: float,
    moved: float,
    slopes: np.ndarray,
    regressors: np.ndarray,
) -> None:
    for place in range(len(smoothed)):
        signals[place] = smoothed[place]
    for place, lag in enumerate(ERROR_LAGS):
        signals[len(smoothed) + place] = errors[lag]
    at = len(smoothed) + len(ERROR_LAGS)
    signals[at], signals[at + 1] = recent, moved
    for drift in range(len(DRIFTS)):
        signals[at + 2 + drift] = 0.0
        for place in range(len(regressors)):
            signals[at + 2 + drift] += slopes[drift, place] * regressors[place]
    at += 2 + len(DRIFTS)
    signals[at], signals[-1] = smoothed[0] - moved, levels[0]
    for place, lag in enumerate(TREND_LAGS):
        signals[at + 1 + place] = levels[0] - levels[lag]
