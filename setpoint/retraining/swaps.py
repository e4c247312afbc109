"""Two columns that have changed places, as after an edit to an export. No range shows it if they are alike."""

from itertools import combinations

import numpy as np

from setpoint.predictor.predictor import Predictor
from setpoint.retraining.free_run import FreeRun, free_run

_MOST_PAIRS, _MOST_READINGS, _HISTORY = 30, 200, 100
_FEWEST_READINGS = 20  # an exchange fits fewer by chance
_MOST_APART = 3.0  # standard deviations, between one column's new readings and the other's earlier ones
_USUAL, _BETTER = 1.5, 0.5  # the RMSE after the exchange: over the champion's usual one, and over that before it


def swapped_columns(champion: Predictor, readings: FreeRun, rows: np.ndarray, target: int) -> tuple[str, ...]:
    """The two inputs, or targets, whose exchange brings the errors in these rows back to their usual size."""
    if len(rows := rows[:_MOST_READINGS]) < _FEWEST_READINGS:
        return ()
    span = slice(first := max(rows[0] - _HISTORY, 0), rows[-1] + 1)
    y, errors = readings.y[rows, target], readings.errors[rows, target]
    left = {
        (champion.targets[target], name): readings.y[rows, other] - (y - errors)
        for other, name in enumerate(champion.targets)
        if other != target
    }
    for pair in _alike(champion, readings.raw[rows]):
        raw = readings.raw[span].copy()
        raw[rows[0] - first :, pair] = raw[rows[0] - first :, pair[::-1]]
        names = champion.columns.sources[pair[0]], champion.columns.sources[pair[1]]
        left[names] = y - free_run(champion, raw, readings.timeline[span], readings.stride)[rows - first, target]
    sizes = {names: np.sqrt(np.nanmean(each**2)) for names, each in left.items() if np.isfinite(each).any()}
    enough = min(_USUAL * champion.rmse[target], _BETTER * np.sqrt(np.mean(errors**2)))
    return min((names for names in sizes if sizes[names] < enough), key=sizes.__getitem__, default=())


def _alike(champion: Predictor, raw: np.ndarray) -> list[list[int]]:
    """Pairs of numeric inputs of which each now lies where the other did, the nearest first."""
    before, now = np.ma.masked_invalid(champion.sample.raw), np.ma.masked_invalid(raw).mean(axis=0)
    gaps = (np.abs(now[:, None] - before.mean(axis=0)) / before.std(axis=0)).filled(np.inf)
    apart = np.maximum(gaps, gaps.T)
    pairs = [
        pair
        for pair in combinations(np.flatnonzero(~champion.columns.text_sources).tolist(), 2)
        if apart[pair] < _MOST_APART
    ]
    return [list(pair) for pair in sorted(pairs, key=apart.__getitem__)[:_MOST_PAIRS]]
