"""The applicability domain: within each input's range, along their linear relations, and out of empty corners."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Literal

import numpy as np
import pandas as pd

from setpoint.common.arrays import clip, evenly, evenly_measured, in_blocks, slices
from setpoint.common.storage import stored
from setpoint.common.tracing import Traced

_EXACT = 1e-6  # standard deviations
_MOST_CELLS, _MOST_COLUMNS = 12_000_000, 100
_SIDES: tuple[Literal["right", "left"], ...] = ("right", "left")
MOST_ROWS = 20_000
_LEAST_REACH = 0.5  # standard deviations


@stored
@dataclass(frozen=True)
class Relations:
    """Each holds where low <= raw[columns] @ axis <= high. The sums are in the inputs' standard deviations."""

    columns: np.ndarray
    axes: np.ndarray  # (columns, relations)
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def find(cls, raw: np.ndarray, columns: np.ndarray, thinner_than: float, tail: float, margin: float) -> "Relations":
        """Each leaves out the share `tail` of the rows at either end, and is then widened by `margin` of its width."""
        columns = columns[np.isfinite(raw[:, columns]).mean(axis=0) > 0.9]
        x = raw[:, columns][np.isfinite(raw[:, columns]).all(axis=1)]
        varies = np.ptp(x, axis=0) > 0 if len(x) else np.zeros(len(columns), bool)
        columns, x = columns[varies], x[:, varies]
        if len(columns) < 2 or len(x) < 1.5 * len(columns) + 3:  # so few rows lie in a plane by necessity
            return cls(columns[:0], np.empty((0, 0)), np.empty(0), np.empty(0))
        variances, axes = np.linalg.eigh(np.corrcoef(x.T))
        by_chance = (1 - np.sqrt(len(columns) / len(x))) ** 2  # the least variance that unrelated columns would show
        axes = axes[:, variances < thinner_than * by_chance] / x.std(axis=0)[:, None]
        low, high = np.quantile(x @ axes, [tail, 1 - tail], axis=0)
        widening = margin * (high - low) / np.sqrt(by_chance) + _EXACT
        return cls(columns, axes, low - widening, high + widening)

    def misses(self, raw: np.ndarray, rounding: float = 0.0) -> np.ndarray:
        """(rows, relations): how far each sum lies above its band, or below it if negative."""
        sums = raw[:, self.columns] @ self.axes
        sums[np.isnan(sums)] = 0.0
        if rounding:
            slack = rounding * np.abs(raw[:, self.columns]) @ np.abs(self.axes)
            return sums - clip(sums, self.low - slack, self.high + slack)
        return sums - clip(sums, self.low, self.high)

    def excess(self, raw: np.ndarray, rounding: float = 0.0) -> np.ndarray:
        return np.abs(self.misses(raw, rounding)).sum(axis=1) if len(self.low) else np.zeros(raw.shape[0], like=raw)


@stored
@dataclass(frozen=True)
class Corners:
    """A row is in a corner if sign * value > edge in both of its columns. Each array is (2, corners)."""

    columns: np.ndarray
    signs: np.ndarray
    edges: np.ndarray
    units: np.ndarray  # the columns' ranges

    @classmethod
    def find(cls, raw: np.ndarray, firsts: np.ndarray, seconds: np.ndarray, share: float, margin: float) -> "Corners":
        """The emptiest corners between one of `firsts` and one of `seconds`, moved outward by `margin` of the ranges.

        A corner counts if independent columns would have put so many rows there that chance cannot explain it.
        There is at most `share` of a corner for each independent row: each is one more chance for a false alarm.
        """
        firsts, seconds = firsts[:_MOST_COLUMNS], seconds[:_MOST_COLUMNS]
        pairs = sorted({(min(a, b), max(a, b)) for a in firsts for b in seconds if a != b})
        raw = raw[evenly(len(raw), max(_MOST_CELLS // max(len(pairs), 1), 1000))]
        ranked = {column: _Ranked.of(raw[:, column]) for column in {*firsts, *seconds}}
        least = np.log(4 * len(pairs) + 1) + 5
        found = (
            rows for a, b in _worth_a_look(pairs, ranked, least) for rows in _empty_corners(a, b, ranked[a], ranked[b])
        )
        table = np.concatenate([np.empty((0, 7)), *found])
        table = table[table[:, 0] > least]
        independent = np.median([each.independent for each in ranked.values()]) if ranked else 0
        table = table[np.argsort(-table[:, 0], kind="stable")[: int(np.clip(share * independent, 4, 1000))]]
        columns, signs, edges = table[:, 1:3].T.astype(int), table[:, 3:5].T, table[:, 5:7].T
        units = (np.fmax.reduce(raw) - np.fmin.reduce(raw))[columns]
        return cls(columns, signs, edges + margin * units, units)

    def excess(self, raw: np.ndarray, rounding: float = 0.0) -> np.ndarray:
        """How deep each row lies in its worst corner, as a share of the ranges."""

        def deepest(rows: np.ndarray) -> np.ndarray:
            values = rows[:, self.columns] * self.signs
            depth = ((values - rounding * np.abs(values) if rounding else values) - self.edges) / self.units
            return np.fmax.reduce(np.minimum(depth[:, 0], depth[:, 1]), axis=1, initial=0.0)

        return in_blocks(deepest, raw, 256) if self.columns.size else np.zeros(raw.shape[0], like=raw)


@dataclass(frozen=True)
class _Ranked:
    values: np.ndarray
    order: np.ndarray  # of the rows that have a value, rising
    rising: np.ndarray
    independent: float  # how many independent rows they are worth

    @classmethod
    def of(cls, values: np.ndarray) -> "_Ranked":
        order = np.argsort(values, kind="stable")[: np.isfinite(values).sum()]
        ranks = pd.Series(values).dropna().rank()
        steps = ranks.diff()[1:]
        is_sorted = (steps >= 0).all() or (steps <= 0).all()
        change = 1.0 if is_sorted else min(np.mean(steps**2) / (2 * ranks.var()), 1)
        return cls(values, order, values[order], len(order) * change / (2 - change))

    def share_beyond(self, edges: np.ndarray, sign: int) -> np.ndarray:
        below = np.searchsorted(self.rising, sign * edges, "right" if sign > 0 else "left")
        return (len(self.order) - below if sign > 0 else below) / max(len(self.order), 1)

    @cached_property
    def shares(self) -> np.ndarray:
        """(2, rows): the share of the values above each row's, and below it."""
        shares = [self.share_beyond(sign * self.values, sign) for sign in (1, -1)]
        return np.where(np.isfinite(self.values), shares, 1.0).astype(np.float32)

    def leeway(self, edges: np.ndarray, sign: int, gaps: np.ndarray) -> np.ndarray:
        """Half of each gap, up to what sampling alone would leave. None at a pile, as of an absent ingredient."""
        piled = np.subtract(*(np.searchsorted(self.rising, sign * edges, side) for side in _SIDES))
        most = (0.01 + 4 / len(self.rising)) * (self.rising[-1] - self.rising[0])
        return np.minimum(0.501 * gaps, most) * (piled < 0.2 * len(self.rising))


def _worth_a_look(pairs: list[tuple[int, int]], ranked: dict[int, _Ranked], least: float) -> Iterator[tuple[int, int]]:
    """The pairs in which an empty corner may lack `least` rows: the walk of `_empty_corners`, for many at once."""
    for a, own in groupby(pairs, itemgetter(0)):
        first, others = ranked[a], [b for _, b in own]
        shares, largest = np.vstack([ranked[b].shares for b in others]).T.copy(), np.zeros(2 * len(others))
        for along, inward in zip(first.shares, (first.order[::-1], first.order), strict=True):
            areas = np.minimum.accumulate(shares[inward[:-1]]) * along[inward[1:], None]
            largest = np.maximum(largest, areas.max(axis=0, initial=0))
        for b, area in zip(others, largest.reshape(-1, 2).max(axis=1), strict=True):
            if area * max(first.independent, ranked[b].independent) > 0.99 * least:  # it is in single precision
                yield a, b


def _empty_corners(a: int, b: int, first: _Ranked, second: _Ranked) -> Iterator[np.ndarray]:
    """Rows of: the expected count, both columns, both signs, and both edges."""
    worth = max(first.independent, second.independent)
    for sign_a in (1, -1):
        inward = first.order[::-sign_a]
        for sign_b in (1, -1):
            # Walk in from the far end of one column. Each new record in the other closes an empty corner.
            along, record = sign_a * first.values[inward], np.fmax.accumulate(sign_b * second.values[inward])
            steps = np.flatnonzero(record[1:] > record[:-1])
            edges_a, edges_b = along[steps + 1], record[steps]
            expected = worth * first.share_beyond(edges_a, sign_a) * second.share_beyond(edges_b, sign_b)
            if (own := expected > 5).any():
                # The line between two real rows is no empty corner, unless they are far apart.
                edges_a = edges_a + first.leeway(edges_a, sign_a, along[np.append(0, steps[:-1] + 1)] - edges_a)
                edges_b = edges_b + second.leeway(edges_b, sign_b, record[steps + 1] - edges_b)
                labels = np.tile([a, b, sign_a, sign_b], (own.sum(), 1))
                yield np.column_stack([expected[own], labels, edges_a[own], edges_b[own]])


@stored
@dataclass(frozen=True)
class Sample:
    """Real rows, in the table's order: all of them, or an even sample that keeps each column's extremes."""

    raw: np.ndarray
    y: np.ndarray
    errors: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # measured less predicted, when held out
    tested: np.ndarray = field(default_factory=lambda: np.empty(0, bool))  # whether the row was a test row
    files: tuple[str, ...] = ()
    places: np.ndarray = field(default_factory=lambda: np.empty((0, 2), int))  # its file's number (or -1), and its row

    def found_at(self, places: pd.DataFrame) -> "Sample":
        """With each row's `file` and `row`."""
        numbers, files = pd.factorize(places["file"])
        return replace(self, files=tuple(map(str, files)), places=np.column_stack([numbers, places["row"]]))

    def place_of(self, row: int) -> tuple[str, int] | tuple[None, None]:
        if not self.files or self.places[row, 0] < 0:
            return None, None
        return self.files[self.places[row, 0]], int(self.places[row, 1])

    @staticmethod
    def choose(raw: np.ndarray, known: np.ndarray) -> np.ndarray:
        """`known` is a mask of rows, or of each target's measurements."""
        known = known[:, None] if known.ndim == 1 else known
        rows = np.flatnonzero(known.any(axis=1))
        if len(rows) <= MOST_ROWS:
            return rows
        columns = (
            column for column in (raw[rows, place] for place in range(raw.shape[1])) if np.isfinite(column).any()
        )
        extremes = [find(column) for column in columns for find in (np.nanargmin, np.nanargmax)]
        return rows[np.union1d(evenly_measured(known[rows], MOST_ROWS), extremes).astype(int)]


@stored
@dataclass(frozen=True)
class ApplicabilityDomain:
    box: np.ndarray  # (2, sources)
    relations: Relations
    corners: Corners
    reach: float  # the greatest distance from a training row

    @classmethod
    def of(cls, raw: np.ndarray, categorical: np.ndarray, distances: np.ndarray) -> "ApplicabilityDomain":
        """`distances`: how far held-out rows were from those that were fitted. About 9 in 10 such rows are inside."""
        low, high = np.fmin.reduce(raw), np.fmax.reduce(raw)
        numeric = np.flatnonzero(~categorical & (high > low))
        # The more inputs, the surer it is that an ordinary new row sets a small record in one of them.
        margin = np.where(categorical, 0, 0.015 * (1 + np.log(max(len(numeric), 1))) * (high - low))
        return cls(
            np.array([low - margin, high + margin]),
            Relations.find(raw, numeric, thinner_than=0.1, tail=0.002, margin=0.15),
            Corners.find(raw, numeric, numeric, share=0.04, margin=0.02),
            max(1.2 * float(np.nanquantile(distances, 0.95)), _LEAST_REACH),
        )

    def excess(self, raw: np.ndarray, distance: np.ndarray, rounding: float = 0.0) -> np.ndarray:
        """Zero inside, and growing with the way to it. `distance` is each row's from the training rows.

        `rounding` is the inputs' relative error, which alone must not take a row off a constant or an exact sum.
        """
        blocks = [slice(None)] if isinstance(raw, Traced) else slices(len(raw))
        return np.concatenate([sum(self.excesses(raw[rows], distance[rows], rounding).values()) for rows in blocks])

    def excesses(self, raw: np.ndarray, distance: np.ndarray, rounding: float = 0.0) -> dict[str, np.ndarray]:
        return {
            "range": self.beyond_range(raw, rounding).sum(axis=1),
            "relation": self.relations.excess(raw, rounding),
            "corner": self.corners.excess(raw, rounding),
            "distance": np.maximum(distance / self.reach - 1, 0),
        }

    def beyond_range(self, raw: np.ndarray, rounding: float = 0.0) -> np.ndarray:
        """(rows, sources), as shares of the ranges. A missing value counts as one."""
        low, high = self.box + rounding * np.abs(self.box) * [[-1], [1]] if rounding else self.box
        beyond = np.abs(raw - clip(raw, low, high)) / self._ranges
        return np.where(np.isnan(beyond), 1.0, beyond)

    @cached_property
    def _ranges(self) -> np.ndarray:
        return np.where(self.box[1] > self.box[0], self.box[1] - self.box[0], 1.0)
