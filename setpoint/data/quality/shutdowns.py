"""Stretches in which the plant stood still: flows at zero, and the other tags frozen or far from their usual values."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from setpoint.common.signals import SAMPLE, covering, present, sample_positions, share_moving, stretches

SHORTEST = 10  # rows
OFF = 0.05  # of a flow's running level; a meter at rest shows some noise
TURNDOWN = 2.5  # within this factor of its usual level, a tag may only show another load, as when a parallel line rests


def shutdowns(inputs: Sequence[np.ndarray], targets: Sequence[np.ndarray], ordered: bool) -> np.ndarray:
    columns = [*inputs, *targets]
    rows = len(columns[0])
    sample = sample_positions(rows, 10 * SAMPLE)
    off = {place: mask for place, values in enumerate(inputs) if (mask := _off(values, sample, ordered)) is not None}
    stopped = np.zeros(rows, bool)
    # The flow that is off least often marks the shutdown best: others may also rest while the plant runs.
    for place in sorted(off, key=lambda place: off[place].sum())[:10]:
        bounds = stretches(off[place], SHORTEST)
        running = _Running(columns, np.flatnonzero(~off[place])[: 4 * SAMPLE], len(targets), set(off))
        routine = _is_routine(bounds, rows)
        start, end = bounds[np.argmax(np.diff(bounds))]
        if routine and not running.stops_in(start, end, routine):
            continue
        new = [(start, end) for start, end in bounds if stopped[start:end].mean() < 0.5]
        stopped |= covering([(start, end) for start, end in new if running.stops_in(start, end, routine)], rows)
    return stopped


def _off(values: np.ndarray, sample: np.ndarray, ordered: bool) -> np.ndarray | None:
    """Where a flow is at zero, if this column is a flow that ever stays there."""
    seen = present(values[sample])
    if not len(seen) or (level := np.quantile(seen, 0.75)) <= 0 or seen.min() < -3 * OFF * level:
        return None
    at_zero = np.abs(seen) <= OFF * level
    if at_zero.sum() <= np.sum(~at_zero & (seen <= 3 * OFF * level)):  # it only passes by
        return None
    if not ordered and share_moving(seen[~at_zero]) < 0.8:  # a part of a recipe, or a design's level
        return None
    mask = np.abs(values) <= OFF * level
    if (blank := np.isnan(values)).any():  # an empty cell does not end a stretch
        mask = mask[np.maximum.accumulate(np.where(blank, 0, np.arange(len(values))))]
    return mask if len(stretches(mask, SHORTEST)) else None


def _is_routine(bounds: np.ndarray, rows: int) -> bool:
    """Whether switching off is part of the operation, as for a relay, or a solar plant at night."""
    share, intervals = np.diff(bounds).sum() / rows, np.diff(bounds[:, 0])
    regular = len(bounds) > 4 and np.median(np.abs(intervals / np.median(intervals) - 1)) < 0.1
    return bool((len(bounds) > 1 and share > 0.3) or ((regular or len(bounds) > 10) and share > 0.15))


class _Running:
    """How the tags behave while a flow is on. Only flows and tags that move can show that the plant has stopped."""

    def __init__(self, columns: list[np.ndarray], rows: np.ndarray, targets: int, flows: set[int]) -> None:
        self.tags = [
            (values, place >= len(columns) - targets, share_moving(usual) > 0.5, np.quantile(usual, [0.05, 0.5, 0.95]))
            for place, values in enumerate(columns)
            if len(usual := present(values[rows])) and (place in flows or share_moving(usual) > 0.5)
        ]

    def stops_in(self, start: int, end: int, routine: bool) -> bool:
        states = [
            (_state(values[start:end], moves, *usual), is_target) for values, is_target, moves, usual in self.tags
        ]
        votes = Counter(state for state, _ in states if state)
        idle, voters = votes["zero"] + votes["frozen"], votes.total()
        if routine:  # every weekend, say: then only a plant that is frozen through counts
            return votes["frozen"] >= 2 and idle >= 0.8 * voters
        of_targets = {state for state, is_target in states if is_target and state}
        makes_nothing = bool(of_targets & {"zero", "frozen"}) and "running" not in of_targets
        return idle >= 2 and (idle + votes["far"] > voters / 2 or (makes_nothing and idle > 3))


def _state(values: np.ndarray, moves: bool, low: float, middle: float, high: float) -> str | None:
    """Of one tag in one stretch; None if it does not tell."""
    if len(readings := present(values)) < 3:
        return None
    if low >= 0 < middle and np.quantile(np.abs(readings), 0.75) <= OFF * middle:
        return "zero"
    if moves and share_moving(readings) < 0.2:
        return "frozen"
    level = np.median(readings)
    if abs(level - middle) <= 2 * (high - low) or middle < level < TURNDOWN * middle:
        return "running"
    return None if middle / TURNDOWN < level < middle else "far"
