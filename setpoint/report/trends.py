"""The tags over time, thinned to each bucket's lowest and highest value, with what was done to them. See trends.js."""

import json
from base64 import b64encode
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from setpoint.common.captions import Captions
from setpoint.common.signals import stretches
from setpoint.data.changed_cells import ChangedCells
from setpoint.data.periods import excluded
from setpoint.data.quality.inspection import Inspection
from setpoint.report.style import short
from setpoint.report.trend_axis import TrendAxis

# A bucket of one tag takes 11 bytes, so the trends stay under 2 MB.
BUCKETS_IN_ALL, MOST_BUCKETS, MOST_TAGS = 100_000, 5000, 400
OPEN_TAGS = 8
MOST_LEVELS, LONGEST_LEVEL = 12, 24

Mark = dict[str, str]


@dataclass(frozen=True)
class TrendsView:
    titles: list[str]
    left_out: int  # tags
    has_time: bool
    rows_in_a_bucket: int
    drawing: dict[str, Any]  # what trends.js reads
    open_tags: int = OPEN_TAGS

    @classmethod
    def of(cls, found: Inspection, captions: Captions) -> "TrendsView":
        """For a table that has rows."""
        names = _tags(found)
        shown = names[:MOST_TAGS]
        axis = TrendAxis(found, min(MOST_BUCKETS, BUCKETS_IN_ALL // len(shown)))
        periods = excluded(found.table, found.data)
        marks = _marks_by_tag(found, axis)
        sizes = axis.ends - axis.starts + 1
        drawing = {
            "notation": axis.notation(),
            "step": axis.step,
            "first": _packed(axis.x[axis.starts], "<f8"),
            "last": _packed(axis.x[axis.ends], "<f8"),
            "sizes": _packed(sizes, "<f4"),
            "periods": [json.dumps(period, ensure_ascii=False) for period in found.data.exclude],
            "excluded": [
                {"reason": reason, "span": axis.x[[start, end - 1]].tolist()}
                for reason, rows in periods.items()
                for start, end in stretches(rows)
            ],
            "marks": _rejected(found, axis, but=set(periods)),
            "tags": [_trend(found.table.frame[name], axis) | {"marks": marks[name]} for name in shown],
        }
        titles = [captions.title(name) + " (left out)" * (name in found.dropped) for name in shown]
        return cls(titles, len(names) - len(shown), bool(found.roles.time), int(np.median(sizes)), drawing)


def _tags(found: Inspection) -> list[str]:
    """Targets, what `optimize` uses, the other inputs and what they are derived from, and last the dropped inputs."""
    inputs = sorted([*found.inputs, *found.sources], key=lambda name: name not in found.roles.optimised)
    return list(dict.fromkeys([*found.targets, *inputs, *found.dropped]))


def _trend(cells: pd.Series, axis: TrendAxis) -> dict[str, Any]:
    """Categories are drawn as levels, the commonest lowest."""
    levels = []
    if cells.dtype.kind == "f":
        values = cells.to_numpy()
    else:
        known = cells.value_counts().index
        codes = known.get_indexer(cells)
        values = np.where(codes < 0, np.nan, np.minimum(codes, MOST_LEVELS))
        levels = [*(short(str(level), LONGEST_LEVEL) for level in known[:MOST_LEVELS]), "others"]
    largest = np.finfo(np.float32).max
    low, high = (extreme.reduceat(values, axis.starts).clip(-largest, largest) for extreme in (np.fmin, np.fmax))
    return {"low": _packed(low, "<f4"), "high": _packed(high, "<f4"), "levels": levels}


def _rejected(found: Inspection, axis: TrendAxis, but: set[str]) -> list[Mark]:
    """The rows that no tag is used in."""
    buckets = [(reason, axis.holding_rows(rows)) for reason, rows in found.removed.items() if reason not in but]
    if found.roles.time:
        buckets += [(reason, axis.holding_times(stamps)) for reason, stamps in found.table.rejected_times]
    return [_mark("rejected", reason, holding) for reason, holding in buckets if holding.any()]


def _marks_by_tag(found: Inspection, axis: TrendAxis) -> dict[str, list[Mark]]:
    """A row without a target is marked on the targets alone: its inputs may still serve as history."""
    marks = defaultdict(list)
    unexplained = ~found.measured & found.remaining
    for reason, rows in found.unmeasured.items():
        for target in found.targets if (rows := rows & unexplained).any() else ():
            marks[target].append(_mark("rejected", reason, axis.holding_rows(rows)))
        unexplained &= ~rows
    for change in found.table.changes:
        marks[change.column] += _cell_marks(change, axis)
    return marks


def _cell_marks(change: ChangedCells, axis: TrendAxis) -> list[Mark]:
    blank = change.cells["became"].isna()
    kinds = {"blanked": blank, "replaced": ~blank}
    return [
        _mark(kind, change.reason, axis.holding_cells(change.cells[cells]))
        for kind, cells in kinds.items()
        if cells.any()
    ]


def _mark(kind: str, reason: str, buckets: np.ndarray) -> Mark:
    return {"kind": kind, "reason": reason, "buckets": _packed(np.packbits(buckets, bitorder="little"), "u1")}


def _packed(values: np.ndarray, dtype: str) -> str:
    return b64encode(values.astype(dtype).tobytes()).decode()
