"""Inputs that moved in answer to a target. A fit to such data mixes the process's effect with the controller's.

An input that is set without regard to a target cannot be foretold any better from that target's past, once its own
past and the other inputs are known. That is tested over one measurement, and over longer strides for slow reactions.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from setpoint.common.arrays import evenly
from setpoint.common.timeline import Timeline
from setpoint.data.dataset import Dataset
from setpoint.predictor.gains import FeedbackLoop

_LEAST_SHARE, _CHANCE = 0.03, 2e-4
_FEWEST_MOMENTS, _MANY_MOMENTS, _MOST_CELLS, _MOST_OTHERS = 40, 600, 300_000, 6
_STRIDES = 4 ** np.arange(6)
# The past, as means between these numbers of strides ago. The inputs' is the finer, or a target's echo would add to it.
_FINE = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24, 32, 48]), np.array([0, 1, 2, 4, 8, 16])
_COARSE = np.array([0, 1, 2, 3, 4, 8]), np.array([0, 1, 2, 4])
_DETAILS = 37
_NEXT, _NOW = 0, 1  # places in a history, before the means


def find_feedback_loops(dataset: Dataset) -> tuple[FeedbackLoop, ...]:
    columns, measured = np.flatnonzero(~dataset.columns.text_sources), np.isfinite(dataset.y)
    rates = np.log2(measured.sum(axis=0) + 1).round()
    found: dict[tuple[int, int], FeedbackLoop] = {}
    for rate in np.unique(rates) if len(columns) else ():  # targets that are measured about as often go together
        targets = np.flatnonzero(rates == rate)
        rows = np.flatnonzero(measured[:, targets].any(axis=1))
        views = list(_views(rows, dataset.timeline, int(np.clip(_MOST_CELLS // len(columns), 1000, 4000))))
        inputs = [_histories(dataset.raw[:, column], views, 0) for column in columns]
        outputs = [_histories(dataset.y[:, target], views, 1) for target in targets]
        for view in range(len(views)):
            x, y = (np.array([each[view][0] for each in side]) for side in (inputs, outputs))
            details = [each[view][1] for each in inputs]
            for place, own, share, at_once in _tests(x, details, y, finest=view == 0):
                column, target = int(columns[place]), int(targets[own])
                if (column, target) not in found:
                    found[column, target] = FeedbackLoop(
                        column, target, share, at_once, _settling(dataset.y[:, target])
                    )
    return tuple(found.values())


View = tuple[np.ndarray, np.ndarray, int]  # some rows, the rows a stride later, and the stride in rows


def _views(rows: np.ndarray, timeline: Timeline, most: int) -> Iterator[View]:
    runs = np.cumsum(timeline.starts)
    for stride in _STRIDES:
        marks = rows[::stride]
        now, then = marks[2:-1], marks[3:]
        if len(now) < _FEWEST_MOMENTS * (1 if stride == 1 else 2):
            return
        if (unbroken := runs[now] == runs[then]).mean() > 0.7:  # otherwise gaps are this record's way of life
            now, then = now[unbroken], then[unbroken]
        chosen = evenly(len(now), most)
        yield now[chosen], then[chosen], int(np.median(then - now))


def _histories(values: np.ndarray, views: list[View], side: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each view, (terms, moments): the next value, the present one, and the means of the past.

    With it comes the past in detail. Steps of a fixed length can be foretold from that, and a target echoes it.
    """
    values = _steadied(values)
    sums, histories = np.concatenate([[0], np.cumsum(values)]), []

    def means(now: np.ndarray, edges: np.ndarray) -> np.ndarray:
        places = now - edges[:, None]
        passed = sums[np.maximum(places, 0)] + np.minimum(places, 0) * values[0]
        return np.diff(passed, axis=0) / -np.diff(edges)[:, None]

    for now, then, stride in views:
        past = means(now, (_FINE if len(now) >= _MANY_MOMENTS else _COARSE)[side] * stride)
        detail = means(now, np.arange(min(len(now) // 5, _DETAILS)) * max(stride // 4, 1))
        histories.append((np.vstack([values[then], values[now], past]), detail))
    return histories


def _steadied(values: np.ndarray) -> np.ndarray:
    """Scaled, with the last good reading in place of a spike or an empty cell: never a later one."""
    values = np.ascontiguousarray(values)
    known = values[np.isfinite(values)]
    known = known[evenly(len(known), 20_000)]
    low, high = np.quantile(known, [0.005, 0.995]) if len(known) else (0, 0)
    if high <= low:
        return np.zeros(len(values))
    scaled = (values - (low + high) / 2) / (high - low)
    scaled[np.abs(scaled) > 1] = np.nan
    return np.nan_to_num(Timeline.unbroken(len(values)).carry_forward(scaled[:, None])[:, 0])


def _tests(
    x: np.ndarray, details: list[np.ndarray], y: np.ndarray, finest: bool
) -> Iterator[tuple[int, int, float, bool]]:
    """`x` and `y` are (columns, terms, moments). Yields each reaction: input, target, share and kind."""
    terms, moments = x.shape[1:]
    x = np.concatenate([x, x[:, [_NEXT, _NOW]] ** 2], axis=1)  # a feedforward may be curved
    x, y = x - x.mean(axis=2, keepdims=True), y - y.mean(axis=2, keepdims=True)
    related = np.maximum(_likeness(x[:, _NEXT]), _likeness(x[:, _NEXT] - x[:, _NOW]))
    np.fill_diagonal(related, -1)
    room = min(_MOST_OTHERS, len(x) - 1, max(moments // (2 * x.shape[1]) - 1, 1))
    for place, own in enumerate(x):
        if not own[_NEXT].any():
            continue
        others = x[np.argsort(-related[place])[:room]].reshape(-1, moments)
        known = np.vstack(
            [own[_NOW:terms], own[-1:], others, details[place] - details[place].mean(axis=1, keepdims=True)]
        )
        left = _unexplained(np.vstack([own[_NEXT], *y[:, _NOW:]]), known)
        moves, pasts = left[0], left[1:].reshape(len(y), -1, moments)
        if moves @ moves < 1e-8 * own[_NEXT] @ own[_NEXT]:
            continue
        for target, past in enumerate(pasts):
            if (share := _foretold(moves, past, moments - len(known) - 1)) > _LEAST_SHARE:
                yield place, target, share, False
                continue
            coming = y[target, _NEXT]
            suspect = finest and (coming @ moves) ** 2 > 0.01 * (coming @ coming) * (moves @ moves)
            if suspect and (share := _integrated(own[:terms], coming, others)):
                yield place, target, share, True


def _foretold(moves: np.ndarray, past: np.ndarray, freedom: int) -> float:
    """The share of the moves that the past explains, or 0 if luck could. The test allows for rare, large moves."""
    scores = past * moves
    total = scores.sum(axis=1)
    if chdtrc(len(past), total @ _solve(scores, total) * freedom / len(moves)) > _CHANCE:
        return 0.0
    return float(1 - (1 - total @ _solve(past, total) / (moves @ moves)) * freedom / (freedom - len(past)))


def _integrated(own: np.ndarray, target: np.ndarray, others: np.ndarray) -> float:
    """A controller that acts within the row leaves no lag to see. But the target then goes with the input's changes,
    and not with its level. Gives the share of the target that those explain, or 0."""
    left = _unexplained(np.vstack([target, own]), others)
    overlap = left[1:] @ left[0]
    weights = _solve(left[1:], overlap)
    share = overlap @ weights / (left[0] @ left[0] + 1e-300)
    return float(share) if share > 0.5 and abs(weights.sum()) < 0.15 * abs(weights[_NEXT]) else 0.0


def _unexplained(series: np.ndarray, known: np.ndarray) -> np.ndarray:
    return series - _solve(known, known @ series.T).T @ known if len(known) else series


def _solve(terms: np.ndarray, overlap: np.ndarray) -> np.ndarray:
    products = terms @ terms.T
    return np.linalg.solve(products + (1e-10 * products.trace() + 1e-100) * np.eye(len(terms)), overlap)


def _likeness(series: np.ndarray) -> np.ndarray:
    scaled = series / (np.linalg.norm(series, axis=1, keepdims=True) + 1e-300)
    return np.abs(scaled @ scaled.T)


def _settling(target: np.ndarray) -> int:
    """Three times the rows over which the target stays alike, and at least ten measurements."""
    values = target[np.isfinite(target)]
    spacing, values, lag = len(target) / len(values), values - values.mean(), 1
    while lag < len(values) / 50 and values[lag:] @ values[:-lag] > values @ values / np.e:
        lag *= 2
    return round(max(3 * lag, 10) * spacing)
