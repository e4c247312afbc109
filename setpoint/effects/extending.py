"""A log's record, carried on with the rows that a stream has seen since."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from setpoint.predictor.record import Record

_ROWS_TO_RECOGNISE = 8
_ROUNDING = 1e-6  # of a step


def extended(record: Record, seconds: np.ndarray, raw: np.ndarray, y: np.ndarray) -> Record:
    """With those of these rows that come after it, at its own spacing. `seconds` is NaN where there are no stamps."""
    places = np.ceil(_steps_after(record, seconds, raw) - _ROUNDING)
    is_new = places > 0
    if not is_new.any():
        return record
    places, raw, y = places[is_new], raw[is_new], y[is_new]
    distinct, slot = np.unique(places, return_inverse=True)
    repeats = np.diff(distinct, prepend=0).astype(int)
    while repeats.sum() - len(repeats) > max(len(repeats), len(record.raw) // 10):  # the longest gaps are cut
        repeats = np.minimum(repeats, (repeats.max() + 1) // 2)
    ends = np.cumsum(repeats) - 1
    new_y = np.full((repeats.sum(), y.shape[1]), np.nan)
    new_y[ends] = _newest(y, slot)
    new_raw = np.repeat(_newest(raw, slot), repeats, axis=0)  # in a gap, inputs stand where they are next seen
    return replace(
        record,
        raw=np.vstack([record.raw, new_raw]),
        y=np.vstack([record.y, new_y]),
        groups=np.append(record.groups, np.full(len(new_y), record.groups[-1])),
        end=record.end + distinct[-1] * record.step,
    )


def _newest(values: np.ndarray, slot: np.ndarray) -> np.ndarray:
    """(slots, columns): the last value that each slot has in each column."""
    rows = np.full((slot.max() + 1, values.shape[1]), -1)
    np.maximum.at(rows, slot, np.where(np.isfinite(values), np.arange(len(values))[:, None], -1))
    return np.where(rows >= 0, np.take_along_axis(values, rows, axis=0), np.nan)


def _steps_after(record: Record, seconds: np.ndarray, raw: np.ndarray) -> np.ndarray:
    """How many of the record's steps each row lies after its end."""
    if record.step and np.isfinite(seconds).all():
        return (seconds - record.end) / record.step
    return (np.arange(len(raw)) - _place_of_the_end(record, raw)) / record.stride


def _place_of_the_end(record: Record, raw: np.ndarray) -> int:
    """Without stamps, the record's last rows are known by their values. -1 if they are not among these."""
    last = record.raw[-_ROWS_TO_RECOGNISE:]
    before = np.full(((len(last) - 1) * record.stride, raw.shape[1]), np.nan)
    windows = sliding_window_view(np.vstack([before, raw]), len(before) + 1, axis=0)[..., :: record.stride]
    agreeing = np.isclose(windows, last.T, rtol=1e-6, atol=0)
    is_possible = (agreeing | np.isnan(windows) | np.isnan(last.T)).all(axis=(1, 2))
    evidence = agreeing.sum(axis=(1, 2)) * is_possible
    return int(evidence.argmax()) if evidence.any() else -1
