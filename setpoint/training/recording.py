"""From the dataset to the record: evenly spaced rows, and no more of them than a fit of the effects needs."""

from math import ceil

import numpy as np

from setpoint.common.signals import SAMPLE, is_log
from setpoint.data.dataset import Dataset
from setpoint.predictor.domain import Sample
from setpoint.predictor.record import Record, most_rows

_UNSEEN_CHANGE = 0.2  # of an input's variance: the mean squared change that one stride may skip


def record_of(dataset: Dataset, sequential: bool, rows: np.ndarray) -> Record:
    """`sequential`: neighbouring rows are alike. `rows` is a mask of those whose measurements may be used."""
    groups = np.zeros(len(rows), int) if dataset.groups is None else dataset.groups
    if not (dataset.ordered or (sequential and is_log(dataset.raw.T))):
        chosen = Sample.choose(dataset.raw, rows[:, None] & np.isfinite(dataset.y))
        return Record(dataset.raw[chosen], dataset.y[chosen], groups[chosen], is_log=False)

    most = most_rows(dataset.raw.shape[1])
    first, last = np.flatnonzero(rows)[[0, -1]]
    stride = _stride(dataset.raw[first : last + 1], most)
    chosen = np.arange(last, first - 1, -stride)[:most][::-1]
    y = np.where(rows[chosen, None], dataset.y[chosen], np.nan)
    for target in range(y.shape[1]) if stride > 1 else ():  # a lab value between two chosen rows moves to the next
        measured = np.flatnonzero(rows & np.isfinite(dataset.y[:, target]))
        measured = measured[measured > chosen[0] - stride]
        y[np.searchsorted(chosen, measured), target] = dataset.y[measured, target]
    seconds, share = dataset.timeline.seconds, min(stride * most / (last + 1 - first), 1.0)
    if dataset.clock is None or seconds is None:
        return Record(dataset.raw[chosen], y, groups[chosen], True, stride, share=share)
    step = stride * dataset.clock.step
    repeats = _rows_to_fill(seconds[chosen], step)
    filled = np.full((repeats.sum(), y.shape[1]), np.nan)
    filled[np.cumsum(repeats) - 1] = y
    chosen = np.repeat(chosen, repeats)  # in a gap, the inputs are taken to stand where they are next seen
    return Record(dataset.raw[chosen], filled, groups[chosen], True, stride, step, float(seconds[last]), share)


def _stride(raw: np.ndarray, most: int) -> int:
    """A long log is thinned as far as its inputs are slow. What is still too long loses its oldest rows."""
    stride = ceil(len(raw) / most)
    while stride > 1:
        starts = np.linspace(0, len(raw) - 1 - stride, SAMPLE).astype(int)
        before = np.ma.masked_invalid(raw[starts])
        changes = ((raw[starts + stride] - before) ** 2).mean(axis=0) / before.var(axis=0)
        if not np.ma.median(changes) > _UNSEEN_CHANGE:
            break
        stride //= 2
    return stride


def _rows_to_fill(seconds: np.ndarray, step: float) -> np.ndarray:
    """For each row, itself and the missing ones before it. The longest gaps are cut, so that rows at most double."""
    repeats = np.maximum(np.rint(np.diff(seconds, prepend=seconds[0]) / step), 1).astype(int)
    while repeats.sum() > 2 * len(repeats):
        repeats = np.minimum(repeats, repeats.max() // 2)
    return repeats
