"""How each target follows each input, as accumulated local effects.

Real rows are moved a short step along one input, and the steps' average effects are added up. Unlike a sweep from
one fixed row, this asks the model little about combinations of inputs that never occurred.
"""

from dataclasses import dataclass

import numpy as np

from setpoint.common.arrays import evenly, in_blocks
from setpoint.predictor.gains import Steady
from setpoint.predictor.predictor import Predictor

MOST_INPUTS = 15
_POINTS, _SCREENING_POINTS, _MOST_ROWS, _MOST_ROWS_A_STEP = 13, 4, 2000, 40
_QUANTILES = (0.01, 0.5, 0.99)  # an input's low end, origin and high end: a spike must not set its range
# The work is counted, not timed, so that a run repeats exactly. The unit is one row through one small static member.
_WORK, _RECURRENT_COST, _INPUTS_A_UNIT = 60_000, 24, 40


@dataclass(frozen=True)
class LocalEffect:
    name: str
    values: np.ndarray  # numbers in rising order, or categories with the commonest first
    change: np.ndarray  # (values, targets), from the median or the commonest; NaN beyond where the model settles

    @property
    def swing(self) -> np.ndarray:
        return np.fmax.reduce(self.change) - np.fmin.reduce(self.change)


@dataclass(frozen=True)
class _Grid:
    column: int
    values: np.ndarray
    origin: int  # the place of the value from which changes count
    rows: np.ndarray  # (steps, rows a step): the real rows that take each step


def local_effects(predictor: Predictor) -> list[LocalEffect]:
    """Of the inputs that matter most, in the steady state, with the declared gains imposed."""
    raw = predictor.sample.raw[evenly(len(predictor.sample.raw), _MOST_ROWS)]
    columns = np.flatnonzero(np.fmax.reduce(raw) > np.fmin.reduce(raw))
    cost = sum(_RECURRENT_COST if member.recurrent else 1 for member in predictor.blend.members)
    rows = _WORK / cost / (1 + raw.shape[1] / _INPUTS_A_UNIT)
    if len(columns) > MOST_INPUTS:
        rough = _accumulate(predictor, predictor.as_fitted, raw, columns, _SCREENING_POINTS, rows)
        places = np.argsort(-np.nan_to_num([each.swing for each in rough]), axis=0, kind="stable").argsort(axis=0)
        columns = columns[np.argsort(places.min(axis=1), kind="stable")[:MOST_INPUTS]]  # each target's best in turn
    rows /= 1 + sum(np.prod([len(knots) for knots in lattice.knots]) for lattice in predictor.lattices)
    points = int(np.clip(rows / (2 * max(len(columns), 1)), _SCREENING_POINTS, _POINTS))
    return _accumulate(predictor, lambda moved: predictor.estimate(moved).expected, raw, columns, points, rows)


def _accumulate(
    predictor: Predictor, steady: Steady, raw: np.ndarray, columns: np.ndarray, points: int, rows: float
) -> list[LocalEffect]:
    if not len(columns):
        return []
    each = int(np.clip(rows / (2 * len(columns) * (points - 1)), 2, _MOST_ROWS_A_STEP))
    grids = [_grid(raw, column, predictor.columns.text_sources[column], points, each) for column in columns]
    moves = np.array(
        [
            (row, grid.column, value)
            for grid in grids
            for step, taking in enumerate(grid.rows)
            for row in taking
            for value in grid.values[step : step + 2]
        ]
    )

    def moved(block: np.ndarray) -> np.ndarray:
        changed = raw[block[:, 0].astype(int)]
        changed[np.arange(len(block)), block[:, 1].astype(int)] = block[:, 2]
        return steady(changed)

    ends = in_blocks(moved, moves).reshape(-1, each, 2, len(predictor.targets))
    steps = np.ma.masked_invalid(ends[:, :, 1] - ends[:, :, 0]).mean(axis=1).filled(np.nan)
    found = []
    for grid, own in zip(grids, np.split(steps, np.cumsum([len(grid.rows) for grid in grids])), strict=False):
        below, above = -own[: grid.origin][::-1].cumsum(axis=0)[::-1], own[grid.origin :].cumsum(axis=0)
        name = predictor.columns.sources[grid.column]
        levels = predictor.columns.levels.get(name)
        values = np.array(levels, object)[grid.values.astype(int)] if levels else grid.values
        found.append(LocalEffect(name, values, np.vstack([below, np.zeros(own.shape[1]), above])))
    return found


def _grid(raw: np.ndarray, column: int, categorical: bool, points: int, each: int) -> _Grid:
    cells, rng = raw[:, column], np.random.default_rng(0)
    known = cells[np.isfinite(cells)]
    values, counts = np.unique(known, return_counts=True)
    if categorical:  # no category is nearer than another, so the same rows visit them all
        values = values[np.argsort(-counts, kind="stable")[:_POINTS]]
        return _Grid(column, values, 0, np.tile(np.resize(rng.permutation(len(raw)), each), (len(values) - 1, 1)))
    low, middle, high = np.quantile(known, _QUANTILES, method="nearest")
    if low < high:
        values = values[(values >= low) & (values <= high)]
    values = values[evenly(len(values), points)]
    between = (cells >= values[:-1, None]) & (cells <= values[1:, None])
    rows = np.array([np.resize(rng.permutation(np.flatnonzero(inside)), each) for inside in between])
    return _Grid(column, values, int(np.abs(values - middle).argmin()), rows)
