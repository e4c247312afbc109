"""Finds inputs under closed-loop control, by a Granger-type test: does a target's past help to predict the input?

In open loop it does not, once the input's own past and the other inputs are known. The test runs over one measurement,
and over longer strides for slow loops. A fit to closed-loop data mixes the process's effect with the controller's.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from setpoint.common import thresholds
from setpoint.common.arrays import evenly
from setpoint.common.timeline import Timeline
from setpoint.data.dataset import Dataset
from setpoint.predictor.gains import FeedbackLoop

_MANY_SAMPLES, _MOST_CELLS, _MOST_OTHERS = 600, 300_000, 6
_STRIDES = 4 ** np.arange(6)
# Lagged terms are means between these numbers of strides ago, for an input and for a target. An input's are the finer:
# a target follows the input's past, and would otherwise add to the prediction what coarse means of it had lost.
_FINE = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24, 32, 48]), np.array([0, 1, 2, 4, 8, 16])
_COARSE = np.array([0, 1, 2, 3, 4, 8]), np.array([0, 1, 2, 4])
_INPUT, _TARGET = 0, 1  # places in those pairs
_SHORT_LAGS = 37
_NEXT, _NOW = 0, 1  # places among a column's terms, before the lagged means

Sampling = tuple[np.ndarray, np.ndarray, int]  # some rows, the rows a stride later, and the stride in rows


def find_feedback_loops(dataset: Dataset) -> tuple[FeedbackLoop, ...]:
    columns, measured = np.flatnonzero(~dataset.columns.text_sources), np.isfinite(dataset.y)
    rates = np.log2(measured.sum(axis=0) + 1).round()
    found: dict[tuple[int, int], FeedbackLoop] = {}
    for rate in np.unique(rates) if len(columns) else ():  # targets that are measured about as often go together
        targets = np.flatnonzero(rates == rate)
        rows = np.flatnonzero(measured[:, targets].any(axis=1))
        samplings = list(_samplings(rows, dataset.timeline, int(np.clip(_MOST_CELLS // len(columns), 1000, 4000))))
        inputs = [_lagged_terms(dataset.raw[:, column], samplings, _INPUT) for column in columns]
        outputs = [_lagged_terms(dataset.y[:, target], samplings, _TARGET) for target in targets]
        for sampling in range(len(samplings)):
            x, y = (np.array([each[sampling][0] for each in side]) for side in (inputs, outputs))
            short_lags = [each[sampling][1] for each in inputs]
            for place, own, share, at_once in _test_pairs(x, short_lags, y, finest=sampling == 0):
                column, target = int(columns[place]), int(targets[own])
                if (column, target) not in found:
                    settling = _settling_rows(dataset.y[:, target])
                    found[column, target] = FeedbackLoop(column, target, share, at_once, settling)
    return tuple(found.values())


def _samplings(rows: np.ndarray, timeline: Timeline, most: int) -> Iterator[Sampling]:
    runs = np.cumsum(timeline.starts)
    for stride in _STRIDES:
        marks = rows[::stride]
        now, then = marks[2:-1], marks[3:]
        if len(now) < thresholds.GRANGER_MIN_SAMPLES * (1 if stride == 1 else 2):
            return
        # Pairs that span a gap in time are dropped, unless gaps are so common that too few pairs would be left.
        if (unbroken := runs[now] == runs[then]).mean() > 0.7:
            now, then = now[unbroken], then[unbroken]
        chosen = evenly(len(now), most)
        yield now[chosen], then[chosen], int(np.median(then - now))


def _lagged_terms(values: np.ndarray, samplings: list[Sampling], side: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each sampling, (terms, samples): the next value, the present one, and the means of the past.

    With them come many short lags. Without those, regular steps in an input would pass for a loop through the target.
    """
    values = _despiked(values)
    sums, terms = np.concatenate([[0], np.cumsum(values)]), []

    def means(now: np.ndarray, edges: np.ndarray) -> np.ndarray:
        places = now - edges[:, None]
        passed = sums[np.maximum(places, 0)] + np.minimum(places, 0) * values[0]
        return np.diff(passed, axis=0) / -np.diff(edges)[:, None]

    for now, then, stride in samplings:
        past = means(now, (_FINE if len(now) >= _MANY_SAMPLES else _COARSE)[side] * stride)
        short_lags = means(now, np.arange(min(len(now) // 5, _SHORT_LAGS)) * max(stride // 4, 1))
        terms.append((np.vstack([values[then], values[now], past]), short_lags))
    return terms


def _despiked(values: np.ndarray) -> np.ndarray:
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


def _test_pairs(
    x: np.ndarray, short_lags: list[np.ndarray], y: np.ndarray, finest: bool
) -> Iterator[tuple[int, int, float, bool]]:
    """`x` and `y` are (columns, terms, samples). Yields each loop's input, target, share and `at_once`."""
    terms, samples = x.shape[1:]
    x = np.concatenate([x, x[:, [_NEXT, _NOW]] ** 2], axis=1)  # a feedforward may be curved
    x, y = x - x.mean(axis=2, keepdims=True), y - y.mean(axis=2, keepdims=True)
    related = np.maximum(_absolute_correlations(x[:, _NEXT]), _absolute_correlations(x[:, _NEXT] - x[:, _NOW]))
    np.fill_diagonal(related, -1)
    room = min(_MOST_OTHERS, len(x) - 1, max(samples // (2 * x.shape[1]) - 1, 1))
    for place, own in enumerate(x):
        if not own[_NEXT].any():
            continue
        others = x[np.argsort(-related[place])[:room]].reshape(-1, samples)
        lags = short_lags[place] - short_lags[place].mean(axis=1, keepdims=True)
        known = np.vstack([own[_NOW:terms], own[-1:], others, lags])
        residuals = _residuals(np.vstack([own[_NEXT], *y[:, _NOW:]]), known)
        innovations, pasts = residuals[0], residuals[1:].reshape(len(y), -1, samples)
        if innovations @ innovations < 1e-8 * own[_NEXT] @ own[_NEXT]:
            continue
        for target, past in enumerate(pasts):
            if (share := _granger_share(innovations, past, samples - len(known) - 1)) > thresholds.GRANGER_MIN_SHARE:
                yield place, target, share, False
                continue
            coming = y[target, _NEXT]
            least = thresholds.INTEGRAL_MIN_CORRELATION_SQUARED * (coming @ coming) * (innovations @ innovations)
            correlated = finest and (coming @ innovations) ** 2 > least
            if correlated and (share := _integral_action_share(own[:terms], coming, others)):
                yield place, target, share, True


def _granger_share(innovations: np.ndarray, past: np.ndarray, freedom: int) -> float:
    """The adjusted partial R² of the past, or 0 if a heteroskedasticity-robust score test finds it insignificant."""
    scores = past * innovations
    total = scores.sum(axis=1)
    if chdtrc(len(past), total @ _regress(scores, total) * freedom / len(innovations)) > thresholds.GRANGER_P_VALUE:
        return 0.0
    r2 = total @ _regress(past, total) / (innovations @ innovations)
    return float(1 - (1 - r2) * freedom / (freedom - len(past)))


def _integral_action_share(own: np.ndarray, target: np.ndarray, others: np.ndarray) -> float:
    """Integral action within one row leaves no lag to test, but the target then follows the input's changes and not
    its level: the coefficients of the input's lags sum to about 0. Gives their partial R² if so, or else 0."""
    residuals = _residuals(np.vstack([target, own]), others)
    covariances = residuals[1:] @ residuals[0]
    weights = _regress(residuals[1:], covariances)
    share = covariances @ weights / (residuals[0] @ residuals[0] + 1e-300)
    cancel = abs(weights.sum()) < thresholds.INTEGRAL_MAX_LEVEL_WEIGHT * abs(weights[_NEXT])
    return float(share) if cancel and share > thresholds.INTEGRAL_MIN_SHARE else 0.0


def _residuals(series: np.ndarray, known: np.ndarray) -> np.ndarray:
    return series - _regress(known, known @ series.T).T @ known if len(known) else series


def _regress(terms: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    products = terms @ terms.T
    return np.linalg.solve(products + (1e-10 * products.trace() + 1e-100) * np.eye(len(terms)), covariances)


def _absolute_correlations(series: np.ndarray) -> np.ndarray:
    scaled = series / (np.linalg.norm(series, axis=1, keepdims=True) + 1e-300)
    return np.abs(scaled @ scaled.T)


def _settling_rows(target: np.ndarray) -> int:
    """In rows: three times the target's autocorrelation time, and at least ten measurements."""
    values = target[np.isfinite(target)]
    spacing, values, lag = len(target) / len(values), values - values.mean(), 1
    while lag < len(values) / 50 and values[lag:] @ values[:-lag] > values @ values / np.e:
        lag *= 2
    return round(max(3 * lag, 10) * spacing)
