"""The newest rows that a stream has seen, and which of them a lab result belongs to."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from setpoint.common.arrays import RecentRows
from setpoint.predictor.record import most_rows


class KeptRows(NamedTuple):
    """Oldest first."""

    seconds: np.ndarray  # NaN without stamps
    raw: np.ndarray
    measured: np.ndarray
    faulty: np.ndarray  # a mask like `raw`
    rejected: np.ndarray  # a mask like `measured`


class StreamRows:
    """Rows are numbered from the first that this model saw."""

    def __init__(self, sources: int, targets: int) -> None:
        self.most, self._parts = most_rows(sources), [1, 1 + sources, 1 + 2 * sources]
        self.table = RecentRows(1 + 2 * sources + targets)  # the seconds, `raw`, the faults and `measured`
        self.before = 0  # rows that an earlier model's stream had let go
        self.ahead: list[list] = []  # results whose rows have yet to come: the time, the target's name and the value

    @property
    def first(self) -> int:
        return max(self.table.end - self.most, self.table.first)

    @property
    def end(self) -> int:
        return self.table.end

    @property
    def last_seconds(self) -> float:
        return float(self.table.since(self.end - 1)[0, 0]) if self.end else np.nan

    def append(self, seconds: np.ndarray, raw: np.ndarray, faults: np.ndarray, measured: np.ndarray) -> None:
        self.table.append(np.concatenate([seconds[:, None], raw, faults, measured], axis=1), self.end - self.most)

    def newest(self, rows: int) -> tuple[np.ndarray, ...]:
        """Copies of what `append` was given."""
        seconds, *others = np.split(self.table.since(max(self.end - rows, self.first)), self._parts, axis=1)
        return seconds[:, 0].copy(), *(part.copy() for part in others)

    def place_results(self, step: float, targets: tuple[str, ...]) -> Iterator[tuple[int, int, float]]:
        """The row, target and value of each whose row has come. As in training, that is the nearest within a step."""
        if not (self.end and self.ahead):
            return
        by_time, kept = np.isfinite(self.last_seconds), self.table.since(self.first)
        times, step = (kept[:, 0], step) if by_time else (np.arange(self.first, self.end) + self.before, 0.0)
        arrived = [result for result in self.ahead if result[0] <= times[-1] + step / 2]
        self.ahead = [result for result in self.ahead if result[0] > times[-1] + step / 2]
        for when, name, value in arrived:
            if abs(times[place := int(np.nanargmin(np.abs(times - when)))] - when) <= step:
                kept[place, self._parts[-1] + targets.index(name)] = value
                yield self.first + place, targets.index(name), value
