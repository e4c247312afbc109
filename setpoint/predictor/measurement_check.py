"""Whether a measurement is believed: not if it is frozen, or jumps away from both the model and the one before."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from setpoint.common.compiling import pick, shared
from setpoint.common.storage import stored

NEVER = -1e15  # as a row number
ACCEPTED, REJECTED = 1.0, -1.0  # a sample that an export only holds until the next one is neither

# All are this project's choices, held by the tests of faulty analysers and of true jumps.
_CONFIRMING_READINGS, _CONFIRMING_ROWS = 3, 6  # a jump is believed once it has lasted for both
_WIDEST_TOLERANCE = 4  # half widths, after a long time without a measurement
_NO_SIGNAL = 0.05  # of the expected value: an analyser that falls below this at once has failed
_DOUBT_DECAY = 0.7  # for each measurement


@stored
@dataclass(frozen=True)
class MeasurementCheck:
    largest_change: float  # of the error from one measurement to the next, in half widths of the free run
    usual_gap: float  # rows between measurements
    freeze_after: float  # rows with one value
    repeats: bool  # the scale is so coarse that a new sample often equals the last
    rests: np.ndarray  # (2,) the low and the high value at which readings pile up; NaN if they do not

    @cached_property
    def limits(self) -> np.ndarray:
        return np.array([self.largest_change, self.usual_gap, self.freeze_after, self.repeats, *self.rests], float)


UNCHECKED = MeasurementCheck(1e100, 0.0, np.inf, True, np.full(2, np.nan))


def nothing_judged() -> np.ndarray:
    """What `judge` remembers before the first measurement."""
    return np.array([np.nan, NEVER, np.nan, 0.0, NEVER, 0.0, 0.0, 0.0])


@shared
def judge(
    limits: Any, memory: Any, offset: Any, measured: Any, free: Any, half_width: Any, doubt: Any, row: Any
) -> Any:
    """The verdict, by how much the bias update's `offset` is to jump, and the next memory.

    Its last two entries are doubts: that of the inputs when the last samples were taken, and a jump that may be true.
    """
    largest_change, usual_gap, freeze_after, repeats, low_rest, high_rest = limits
    last, changed_row, good, good_error, good_row, doubted, carried, _ = memory
    error, expected = measured - free, free + good_error
    jump, is_repeat = error - good_error, measured == last
    is_stuck = is_repeat & (measured != low_rest) & (measured != high_rest)
    is_dead = np.abs(measured) < _NO_SIGNAL * np.abs(expected)

    usual = largest_change * half_width + 2 * (doubt + carried)
    grown = np.minimum(largest_change * np.sqrt((row - good_row) / (usual_gap + 1e-9)), _WIDEST_TOLERANCE) * half_width
    is_near = np.abs(jump) <= pick(is_dead, usual, np.maximum(usual, grown))
    is_plausible = is_near | (np.abs(measured - good) <= usual) | (np.abs(error) <= half_width)

    # `doubted` counts the implausible readings in a row, with the sign of their jump. A repeated one adds nothing.
    count = pick(is_dead | is_stuck, np.maximum(np.abs(doubted), 1.0), np.maximum(doubted * np.sign(jump), 0.0) + 1)
    is_confirmed = (count >= _CONFIRMING_READINGS) & (count * usual_gap >= _CONFIRMING_ROWS)
    is_frozen = is_stuck & ((row - changed_row >= freeze_after) | (doubted != 0))
    is_held = is_stuck & ~is_frozen & ((repeats == 0) | (row - good_row < usual_gap))
    is_good = ~(is_frozen | is_held) & (is_plausible | is_confirmed)
    is_doubted = ~(is_good | is_held) & ~(is_frozen & (doubted == 0))

    back = np.minimum(np.maximum(jump, np.minimum(-offset, 0.0)), np.maximum(-offset, 0.0))  # needs no confirming
    verdict = pick(is_good, ACCEPTED, pick(is_held, 0.0, REJECTED))
    return (
        verdict,
        pick(is_good & ~is_near, pick(is_plausible, back, jump), 0.0),
        (
            measured,
            pick(is_repeat, changed_row, row),
            pick(is_good, measured, good),
            pick(is_good, error, good_error),
            pick(is_good, row, good_row),
            pick(is_doubted, count * np.sign(jump), 0.0),
            pick(is_held, carried, np.maximum(_DOUBT_DECAY * carried, pick(is_good, doubt, 0.0))),
            pick(is_doubted & ~is_dead & (count > 1), np.abs(jump), 0.0),
        ),
    )
