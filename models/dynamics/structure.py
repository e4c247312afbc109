"""The regressors that a NARX might use: which inputs, at which ages, and how many past outputs."""

from dataclasses import dataclass

import numpy as np

from setpoint.models.contract import Samples
from setpoint.models.dynamics.record import shortened
from setpoint.models.dynamics.responses import Response, find_responses
from setpoint.predictor.narx import Narx, first_rows

_SEARCH_ROWS = 5000
_LONGEST_DEAD_TIME = 100
_MOST_INPUTS, _MOST_TAPS, _MOST_STATE = 12, 40, 12
_WIDE_REACH = 32
Tap = tuple[int, int, int]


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
                for tap in _asked(column, found[0], lags or 1, oldest if memory else 0)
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


def _causes(responses: list[Response]) -> dict[int, list[int]]:
    """The ages at which each input acts. Inputs and ages come surest first."""
    causes: dict[int, list[int]] = {}
    for column, age, evidence in sorted((c for response in responses for c in response.causes), key=lambda c: -c[2]):
        if evidence >= 1 and age not in causes.setdefault(column, []):
            causes[column].append(age)
    return causes


def _asked(column: int, age: int, lags: int, oldest: int) -> list[Tap]:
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
