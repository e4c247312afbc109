"""Whether a measurement is believed: not if it is frozen, or jumps away from both the model and the one before."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from setpoint.common.compiling import pick, shared
from setpoint.common.storage import stored

NEVER = -1e15  # as a row number
ACCEPTED, REJECTED = 1.0, -1.0  # a sample that an export only holds until the next one is neither
UNMASKED = -2.0  # rejected, and so are the like readings that were believed before it

# All are this project's choices, held by the tests of faulty analysers and of true jumps.
_CONFIRMING_READINGS, _CONFIRMING_ROWS = 3, 6  # a jump is believed once it has lasted for both
WIDEST_TOLERANCE = 4.0
_NO_SIGNAL = 0.05  # of the expected value: an analyser that falls below this at once has failed
_DEAF_READINGS = 24  # that stay at one value, while the plant does not
_DOUBT_DECAY = 0.7  # for each measurement


@stored
@dataclass(frozen=True)
class MeasurementCheck:
    largest_change: float  # of the error from one measurement to the next, in half widths of the free run
    usual_gap: float  # rows between measurements
    freeze_after: float  # rows with one value
    repeats: bool  # the scale is so coarse that a new sample often equals the last
    rests: np.ndarray  # (2,) the low and the high value at which readings pile up; NaN if they do not
    least: float = 0.0  # the smallest size of a reading; 0 if they come near zero
    noise_band: float = 0.0  # within which readings stay while the plant is steady
    widest: float = WIDEST_TOLERANCE  # half widths that the error may move, after a long time without a measurement

    @cached_property
    def limits(self) -> np.ndarray:
        timing = self.usual_gap, self.freeze_after, self.repeats
        return np.array([self.largest_change, *timing, *self.rests, self.least, self.noise_band, self.widest], float)


UNCHECKED = MeasurementCheck(1e100, 0.0, np.inf, True, np.full(2, np.nan))


def nothing_judged() -> np.ndarray:
    """What `judge` remembers before the first measurement, in the order in which it unpacks that."""
    return np.array([np.nan, NEVER, np.nan, 0.0, NEVER, 0.0, np.nan, 0.0, 0.0, 0.0, 0.0, 0.0])


@shared
def _standstill(
    memory: Any, noise_band: Any, widest: Any, measured: Any, free: Any, half_width: Any, doubt: Any
) -> Any:
    """Whether it no longer answers to the plant; and where it stays, for how long, and the free run's range."""
    anchor, stays, lowest, highest = memory
    has_moved = ~(np.abs(measured - anchor) < noise_band) | (doubt > half_width)
    anchor, stays = pick(has_moved, measured, anchor), pick(has_moved, 0.0, stays + 1)
    lowest, highest = pick(has_moved, free, np.minimum(lowest, free)), pick(has_moved, free, np.maximum(highest, free))
    is_deaf = (stays >= _DEAF_READINGS) & (highest - lowest > widest * half_width + 2 * noise_band)
    return is_deaf, (anchor, stays, lowest, highest)


@shared
def judge(
    limits: Any, memory: Any, offset: Any, measured: Any, free: Any, half_width: Any, doubt: Any, row: Any
) -> Any:
    """The verdict, by how much the bias update's `offset` is to jump, and the next memory.

    Its last two entries are doubts: that of the inputs when the last samples were taken, and a jump that may be true.
    """
    largest_change, usual_gap, freeze_after, repeats, low_rest, high_rest, least, noise_band, widest = limits
    last, changed_row, good, good_error, good_row, doubted = memory[:6]
    error, carried, is_repeat = measured - free, memory[-2], measured == last
    jump = error - good_error

    # Signs of a failed analyser.
    is_stuck = is_repeat & (measured != low_rest) & (measured != high_rest)
    is_dead = np.abs(measured) < _NO_SIGNAL * np.abs(free + good_error)
    is_deaf, standstill = _standstill(memory[6:-2], noise_band, widest, measured, free, half_width, doubt)
    has_failed = is_deaf | (np.abs(measured) < np.minimum(_NO_SIGNAL * np.abs(free), least / 2))

    # A reading is plausible if it agrees with the corrected model, with the last good one, or with the free run.
    usual = largest_change * half_width + 2 * (doubt + carried)
    grown = np.minimum(largest_change * np.sqrt((row - good_row) / (usual_gap + 1e-9)), widest) * half_width
    is_near = np.abs(jump) <= pick(is_dead, usual, np.maximum(usual, grown))
    is_plausible = is_near | (np.abs(measured - good) <= usual) | (np.abs(error) <= half_width)

    # `doubted` counts the implausible readings in a row, with the sign of their jump. A repeated one adds nothing.
    count = pick(is_dead | is_stuck, np.maximum(np.abs(doubted), 1.0), np.maximum(doubted * np.sign(jump), 0.0) + 1)
    is_confirmed = (count >= _CONFIRMING_READINGS) & (count * usual_gap >= _CONFIRMING_ROWS)
    is_frozen = has_failed | (is_stuck & ((row - changed_row >= freeze_after) | (doubted != 0)))
    is_held = is_stuck & ~is_frozen & ((repeats == 0) | (row - good_row < usual_gap))
    is_good = ~(is_frozen | is_held) & (is_plausible | is_confirmed)
    is_doubted = ~(is_good | is_held) & ~(is_frozen & (doubted == 0))

    back = np.minimum(np.maximum(jump, np.minimum(-offset, 0.0)), np.maximum(-offset, 0.0))  # needs no confirming
    rejection = pick(is_deaf & ~is_repeat & (np.abs(measured - good) < 2 * noise_band), UNMASKED, REJECTED)
    verdict = pick(is_good, ACCEPTED, pick(is_held, 0.0, rejection))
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
            *standstill,
            pick(is_held, carried, np.maximum(_DOUBT_DECAY * carried, pick(is_good, doubt, 0.0))),
            pick(is_doubted & ~(is_dead | has_failed) & (count > 1), np.abs(jump), 0.0),
        ),
    )
