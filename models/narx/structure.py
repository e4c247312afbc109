"""The regressors that a NARX might use: which inputs move each target, after how long, and how slowly.

Each target is explained by a few delayed inputs behind one first-order filter, picked by orthogonal least squares.
No past output is used, so noise and sparse measurements bias nothing.
"""

from dataclasses import dataclass

import numpy as np

from setpoint.common.statistics import effective_sample_size
from setpoint.models.base import Samples
from setpoint.models.forward_selection import ForwardSelection
from setpoint.models.narx.windows import persistence, shortened
from setpoint.predictor.cores.narx import Narx, first_rows
from setpoint.predictor.cores.recurrence import kernel

RATES = 0.5 ** np.arange(8)
_MOST_PICKS = 12
_MOST_VALUES, _FEWEST_ROWS, _MOST_ROWS = 600_000, 400, 3000
_MOST_WHITENING = 0.9
_SEARCH_ROWS = 5000
_LONGEST_DEAD_TIME = 100
_MOST_INPUTS, _MOST_TAPS, _MOST_STATE = 12, 40, 12
_WIDE_REACH = 32
Tap = tuple[int, int, int]


@dataclass(frozen=True)
class InputResponse:
    rate: float  # the share of the way to its steady state that the target goes in one row
    causes: list[tuple[int, int, float]]  # column, age, and the evidence for it; in the order found


def find_responses(samples: Samples, ages: np.ndarray) -> list[InputResponse]:
    """One for each target, trying each input at each of `ages`."""
    x = np.hstack([samples.x, samples.x**2])  # an input may act only through its size
    filtered = [_low_pass(x, samples.starts, rate) for rate in RATES]
    first = first_rows(samples.starts)
    most_rows = int(np.clip(_MOST_VALUES // (max(x.shape[1], 1) * len(ages)), _FEWEST_ROWS, _MOST_ROWS))
    responses = []
    for y in samples.y.T:
        rows = _subsample(np.flatnonzero(~np.isnan(y) & ~samples.validation), most_rows)
        if len(rows) < 4:
            responses.append(InputResponse(1.0, []))
            continue
        delayed = np.maximum(rows - ages[:, None], first[rows])
        # Drift passes for a slow response to anything. Prewhitening by the errors' autocorrelation prevents that.
        correlation = min(persistence(_select(filtered[2], delayed, y[rows], 0.0)[2]), _MOST_WHITENING)
        trials = [_select(bank, delayed, y[rows], correlation) for bank in filtered]
        best = int(np.argmin([score for score, _, _ in trials]))
        causes = [
            (pick // len(ages) % samples.x.shape[1], int(ages[pick % len(ages)]), evidence)
            for pick, evidence in trials[best][1]
        ]
        responses.append(InputResponse(float(RATES[best]), causes))
    return responses


def _subsample(rows: np.ndarray, most: int, periods: int = 8) -> np.ndarray:
    if len(rows) <= most:
        return rows
    return np.concatenate([part[-(most // periods) :] for part in np.array_split(rows, periods)])


def _select(
    bank: np.ndarray, delayed: np.ndarray, y: np.ndarray, correlation: float
) -> tuple[float, list[tuple[int, float]], np.ndarray]:
    """Pick while each pick explains more than the best of so many would by chance. Gives score, picks and errors."""
    candidates = _whitened(bank, delayed, correlation)
    errors = y[1:] - correlation * y[:-1]
    errors = (errors - errors.mean()).astype(np.float32)
    selection = ForwardSelection(candidates, errors, np.empty((0, len(errors)), np.float32))
    least_size, least_error = 1e-4 * selection.sizes + 1e-9, 1e-6 * float(errors @ errors) + 1e-12
    # A long delay is less likely than a short one, and needs more evidence.
    penalties = np.tile(2 * np.log(len(bank) + 1) + 4 + 4 * np.log1p(np.arange(len(delayed))), len(bank))
    picks: list[tuple[int, float]] = []
    while len(picks) < min(_MOST_PICKS, len(errors) // 4, len(candidates)):
        shares = np.minimum(selection.gains(least_size) / (errors @ errors + least_error), 1 - 1e-6)
        likelihood_ratios = -len(errors) * np.log1p(-shares) * independence(persistence(errors))
        pick = int((likelihood_ratios - penalties).argmax())
        evidence = likelihood_ratios[pick] / penalties[pick]
        if evidence < 1 and (picks or evidence == 0):
            break
        selection.add(candidates[pick])
        errors = selection.residual
        picks.append((pick, float(evidence)))
    return (
        len(errors) * np.log(errors @ errors + least_error) + sum(penalties[pick] for pick, _ in picks),
        picks,
        errors,
    )


def independence(correlation: float) -> float:
    """The effective sample size of one error, in a first-order autoregressive series."""
    return max(effective_sample_size(1, correlation), 0.02)


@kernel
def _low_pass(x: np.ndarray, starts: np.ndarray, rate: float) -> np.ndarray:
    """(columns, rows)."""
    out = np.empty((x.shape[1], len(x)), np.float32)
    for column in range(x.shape[1]):
        level = 0.0
        for row in range(len(x)):
            level = x[row, column] if starts[row] else level + rate * (x[row, column] - level)
            out[column, row] = level
    return out


@kernel
def _whitened(bank: np.ndarray, delayed: np.ndarray, correlation: float) -> np.ndarray:
    """(columns x ages, rows - 1): each value less `correlation` times the one before, centred."""
    ages, rows = delayed.shape
    out = np.empty((len(bank) * ages, rows - 1), np.float32)
    for candidate in range(len(out)):
        signal, at, total = bank[candidate // ages], delayed[candidate % ages], 0.0
        for row in range(rows - 1):
            out[candidate, row] = signal[at[row + 1]] - correlation * signal[at[row]]
            total += out[candidate, row]
        mean = np.float32(total / (rows - 1))
        for row in range(rows - 1):
            out[candidate, row] -= mean
    return out


@dataclass(frozen=True)
class Options:
    layouts: list[np.ndarray]  # tables of taps, the plainest first
    orders: list[int]  # numbers of past outputs
    rates: np.ndarray  # (targets,) the share of the way to its steady state that each goes in one row
    dead_times: dict[int, int]  # by column, for the inputs with a clear effect

    @property
    def depth(self) -> int:
        """The age of the oldest value that any of them reads."""
        return max(*self.orders, *(int(taps[:, 1:].sum(axis=1).max(initial=1)) - 1 for taps in self.layouts))

    def summary(self, model: Narx) -> dict[str, int | str]:
        """What `model` took, as a number or a range over the inputs."""
        by_column = {int(column): model.taps[model.taps[:, 0] == column] for column in model.taps[:, 0]}
        used = [age for column, age in self.dead_times.items() if [column, age, 1] in model.taps.tolist()]
        return {
            "lags": _span([int(taps[:, 2].sum()) for taps in by_column.values()]),
            "output_lags": model.output_lags,
            "dead_time": _span(used or [int(taps[:, 1].min()) for taps in by_column.values()]),
        }


def find_options(
    samples: Samples, lags: int | None, dead_time: int | None, output_lags: int | None, memory: int | None = None
) -> Options:
    """Several for whatever is `None`."""
    samples, newest = shortened(samples, _SEARCH_ROWS), dead_time or 0
    reach = _reach(samples)
    oldest = max(min(reach, newest + (memory or reach)), newest)
    longest = int(np.clip(oldest + 1 - (lags or 1), 0, _LONGEST_DEAD_TIME))
    ages = np.arange(longest + 1) if dead_time is None else np.array([dead_time])
    responses = find_responses(samples, ages)
    causes = _causes(responses)
    idle = [column for column in range(samples.x.shape[1]) if column not in causes]
    # An input with no effect of its own may still have one together with another, but among many that is a poor bet.
    if len(causes) + len(idle) > _MOST_INPUTS and None in (lags, dead_time):
        causes, idle = dict(list(causes.items())[: 2 * _MOST_INPUTS]), [] if causes else idle[:_MOST_INPUTS]
    delayed = causes | {column: [newest] for column in idle}
    if lags is None and memory is None:
        layouts = _layouts(delayed, newest, oldest)
    else:
        prompt = {column: [newest] for column in delayed}
        layouts = [
            [
                tap
                for column, found in each.items()
                for tap in _given_taps(column, found[0], lags or 1, oldest if memory else 0)
            ]
            for each in (delayed, prompt)
        ]
    orders = [order for order in (1, 2, 3) if order == 1 or (order <= reach and order * len(responses) <= _MOST_STATE)]
    return Options(
        [np.array(taps, np.int64).reshape(-1, 3) for taps in dict.fromkeys(tuple(sorted(taps)) for taps in layouts)],
        [output_lags] if output_lags is not None else orders if reach else [0],
        np.array([response.rate for response in responses]),
        {column: found[0] for column, found in causes.items()},
    )


def _reach(samples: Samples) -> int:
    """How far back it may look and still fit most of the measured rows."""
    history = np.arange(len(samples.starts)) - first_rows(samples.starts)
    measured = history[~np.isnan(samples.y).all(axis=1)]
    return int(min(np.quantile(measured, 0.25), len(history) // 8)) if len(measured) else 0


def _causes(responses: list[InputResponse]) -> dict[int, list[int]]:
    """The ages at which each input acts. Inputs and ages come surest first."""
    causes: dict[int, list[int]] = {}
    for column, age, evidence in sorted((c for response in responses for c in response.causes), key=lambda c: -c[2]):
        if evidence >= 1 and age not in causes.setdefault(column, []):
            causes[column].append(age)
    return causes


def _given_taps(column: int, age: int, lags: int, oldest: int) -> list[Tap]:
    """`lags` successive values from `age` on, then means of 1, 2, 4 and more rows, back to the age `oldest`."""
    taps, first, width = [(column, age + lag, 1) for lag in range(lags)], age + lags, 1
    while first <= oldest:
        taps.append((column, first, min(width, oldest + 1 - first)))
        first, width = first + width, 2 * width
    return taps


def _layouts(causes: dict[int, list[int]], newest: int, oldest: int) -> list[list[Tap]]:
    """From few taps to many: at the dead times, around them, and ever wider means on both sides.

    The last ignores the dead times, which a plant far from linear can make wrong.
    """

    def near(column: int, found: list[int], offsets: tuple[int, ...]) -> list[Tap]:
        return [(column, age + offset, 1) for offset in offsets for age in found if newest <= age + offset <= oldest]

    def wide(column: int, age: int, reach: int) -> list[Tap]:
        taps, distance = [(column, age, 1)], 1
        while distance < reach or age - distance >= newest:
            if distance < reach and age + distance <= oldest:
                taps.append((column, age + distance, min(distance, oldest + 1 - age - distance)))
            if age - distance >= newest:
                first = max(age - 2 * distance + 1, newest)
                taps.append((column, first, age - distance - first + 1))
            distance *= 2
        return taps

    each_input = [
        [near(column, found[:1], (0,)) for column, found in causes.items()],
        [near(column, found[:1], (0, 1, -1)) + near(column, found[1:], (0,)) for column, found in causes.items()],
        [wide(column, found[0], _WIDE_REACH) for column, found in causes.items()],
        [wide(column, newest, _WIDE_REACH // 4) for column in causes],
    ]
    layouts = []
    for lists in each_input:
        in_turn = [taps[rank] for rank in range(_MOST_TAPS) for taps in lists if rank < len(taps)]
        layouts.append(list(dict.fromkeys(in_turn))[:_MOST_TAPS])
    return layouts


def _span(values: list[int]) -> int | str:
    low, high = min(values, default=0), max(values, default=0)
    return low if low == high else f"{low}-{high}"
