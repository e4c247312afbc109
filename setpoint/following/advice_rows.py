"""The rows that a stream has seen, as advice may use them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from setpoint.common.columns import UNSEEN
from setpoint.common.timeline import Timeline
from setpoint.effects.breaks import reading_range
from setpoint.effects.extending import extended
from setpoint.effects.present import ROWS_THAT_COUNT, meter_noise, smoothed
from setpoint.predictor.predictor import Predictor
from setpoint.predictor.record import Record
from setpoint.predictor.stream import Stream


@dataclass(frozen=True)
class SeenRows:
    predictor: Predictor
    seconds: np.ndarray
    raw: np.ndarray  # NaN where an input failed
    y: np.ndarray  # NaN where a measurement is missing, was rejected, or only repeats the last

    @classmethod
    def of(cls, stream: Stream, decisions: list[int]) -> "SeenRows":
        """Advice that is followed makes a decision rest, perhaps for longer than it ever did. That is no fault."""
        kept = stream.kept
        faulty = kept.faulty.copy()
        faulty[1:, decisions] &= np.diff(kept.raw[:, decisions], axis=0) != 0
        raw, y = np.where(faulty, np.nan, kept.raw), np.where(kept.rejected, np.nan, kept.measured)
        for readings, usual in zip(y.T, (stream.predictor.record or stream.predictor.sample).y.T, strict=True):
            readings[_held_too_long(readings, usual)] = np.nan
        return cls(stream.predictor, kept.seconds, raw, y)

    def record(self, needed: Iterable[str]) -> Record:
        """The model's own, carried on. A reading counts only if the `needed` inputs were sound and within the data."""
        assert self.predictor.record
        is_unknown = self.predictor.domain.beyond_range(self.raw) > 0
        is_needed = np.isin(self.predictor.columns.sources, list(needed))
        y = np.where(is_unknown[:, is_needed].any(axis=1, keepdims=True), np.nan, self.y)
        return extended(self.predictor.record, self.seconds, np.where(is_unknown, np.nan, self.raw), y)

    def noise(self, name: str) -> float:
        """The standard deviation of an input's meter, in the newest rows."""
        read = self.raw[-ROWS_THAT_COUNT:, self.predictor.columns.sources.index(name)]
        return float(meter_noise(read[np.isfinite(read)])[-1])

    def present(self, as_read: list[int]) -> np.ndarray:
        """A raw row, from each input's newest sound readings. Numbers are smoothed, but for the columns `as_read`."""
        columns, newest = self.predictor.columns, self.raw[-ROWS_THAT_COUNT:]
        newest = np.where(columns.text_sources & (newest == UNSEEN), np.nan, newest)
        newest = Timeline.unbroken(len(newest)).carry_forward(newest)
        row = newest[-1].copy()
        for column in np.setdiff1d(np.flatnonzero(~columns.text_sources & np.isfinite(row)), as_read):
            row[column] = smoothed(newest[np.isfinite(newest[:, column]), column])[-1]
        return row


def _held_too_long(readings: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """A mask of those that repeat more often than the `usual` ones did: a held lab value, or a frozen analyser.

    Such a reading would seem not to answer a move, and so call for ever more of it.
    """
    ends = reading_range(usual)
    longest = _repeats(usual)[~np.isin(usual, ends)].max(initial=0)
    return (_repeats(readings) > longest) & ~np.isin(readings, ends)


def _repeats(values: np.ndarray) -> np.ndarray:
    """How many readings just before each one had the same value."""
    rows, repeats = np.flatnonzero(np.isfinite(values)), np.zeros(len(values), int)
    repeats[rows] = Timeline(np.diff(values[rows], prepend=np.nan) != 0).age
    return repeats
