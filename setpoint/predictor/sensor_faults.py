"""Screening inputs as they come: which reading is missing, frozen or a spike, and how far the truth may be from it."""

from typing import Any

import numpy as np

from setpoint.common.compiling import compiled, pick, shared
from setpoint.common.tracing import Traced
from setpoint.predictor.quality import FROZEN, MISSING, SPIKE

# All are this project's choices, held by the tests on healthy and on faulty signals.
_FAR = 0.25  # of its range: a reading this far beyond it is implausible
_STEPS_WITHIN, _STEPS_FAR = 2.0, 0.5  # of the largest step in training: a jump
_CONFIRMING_ROWS = 10  # a jump that lasts longer is believed
_RENEWING = 0.5  # of the doubt that is remembered: a new one of this size starts the fading again


# For each input: the last reading and its repeats, the last trusted one and its age, and the rows in a jump.
_NOTHING_SEEN = np.array([np.nan, 0, np.nan, 0, 0])


@shared
def screen(habits: Any, is_dynamic: Any, memory: Any, reading: Any) -> Any:
    """The value to use, the fault, the doubt in the input's unit, and the next memory."""
    low, high, largest_step, freeze_after, usual_gap, mean, std, time_constant, fill_error = habits
    last, repeats, trusted, age, jumping = memory
    is_blank, span = np.isnan(reading), high - low
    beyond = np.maximum(low - reading, reading - high)
    is_far, may_rest = beyond > _FAR * span, (beyond == 0) | ((reading == 0) & (beyond < 0)) | (freeze_after == np.inf)
    repeats = pick(is_blank, repeats, pick(reading == last, repeats + 1, 1.0))
    is_frozen = ~is_blank & ~may_rest & (repeats >= freeze_after)

    # The farther a step leads out of the range, the smaller it need be to raise suspicion.
    jump, outward = np.abs(reading - trusted), beyond - np.maximum(np.maximum(low - trusted, trusted - high), 0.0)
    oddness = np.minimum(np.maximum(outward / (_FAR * span + 1e-300), 0.0), 1.0)
    has_jumped = jump > largest_step * (age + _STEPS_WITHIN + oddness * (_STEPS_FAR - _STEPS_WITHIN))
    jumping = pick(is_blank, jumping, pick(has_jumped, jumping + pick(may_rest | (repeats == 1), 1.0, 0.0), 0.0))
    is_spike = has_jumped & (jumping <= _CONFIRMING_ROWS)
    age = pick(is_blank, age + 1, pick(is_spike, age, pick(is_frozen, repeats - 1, 0.0)))
    is_missing = is_blank & ((age > usual_gap) | np.isnan(trusted) & (usual_gap == 0))

    # How far an Ornstein–Uhlenbeck process has gone from the last reading. One far out of range tells nothing.
    alike = pick(np.isnan(trusted) | is_far, 0.0, np.exp(-age / time_constant))
    wander = np.sqrt((pick(np.isnan(trusted), 0.0, trusted - mean) * (1 - alike)) ** 2 + std**2 * (1 - alike**2))
    unseen = pick(is_far, is_dynamic * np.minimum(beyond - _FAR * span, span), 0.0)
    doubt = pick(is_missing, np.maximum(is_dynamic * wander, fill_error), pick(is_frozen, wander, unseen))
    fault = pick(is_missing, MISSING, pick(is_frozen, FROZEN, pick(is_spike, SPIKE, 0.0)))
    return (
        pick(is_spike & is_far, trusted, reading),
        fault,
        pick(is_spike, np.maximum(np.minimum(jump, span), doubt), doubt),
        (
            pick(is_blank, last, reading),
            repeats,
            pick(is_blank | is_spike, trusted, reading),
            age,
            pick(is_blank | is_spike, jumping, 0.0),
        ),
    )


@shared
def remember(effect: Any, peak: Any, age: Any, share: Any) -> Any:
    """The doubt about a target, and its next peak and age. `share` of that peak is left at this age."""
    is_renewed, doubt = effect >= _RENEWING * peak * share, np.maximum(effect, peak * share)
    return doubt, pick(is_renewed, doubt, peak), pick(is_renewed, 1.0, age + 1)


def screen_step(
    raw: np.ndarray, start: np.ndarray, settings: tuple, seen: np.ndarray, peaks: np.ndarray
) -> tuple[np.ndarray, ...]:
    """For one row: the values to use, the faults, the targets' doubts, and the next `seen` and `peaks`."""
    if not isinstance(raw, Traced):
        seen, peaks = seen.copy(), peaks.copy()
        return *screen_rows(raw, start, *settings, seen, peaks), seen, peaks
    habits, is_dynamic, gains, fading = settings
    memory = np.where(start, _NOTHING_SEEN, seen).T
    used, faults, doubts, memory = screen(habits.T, is_dynamic, memory, raw[0])
    peak, age = np.where(start, 0.0, peaks).T
    places = np.minimum(age, len(fading) - 1) * len(age) + np.arange(len(age))
    share = np.asarray(fading.ravel(), like=raw)[places.astype(int)]
    doubt, *after = remember(np.sqrt(doubts[None] ** 2 @ gains**2)[0], peak, age, share)
    return used[None], faults[None], doubt[None], np.column_stack(memory), np.column_stack(after)


@compiled(error_model="numpy")
def screen_rows(
    raw: np.ndarray,
    starts: np.ndarray,
    habits: np.ndarray,
    is_dynamic: float,
    gains: np.ndarray,
    fading: np.ndarray,
    seen: np.ndarray,
    peaks: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The compiled twin of `screen_step`, for any number of rows. It updates `seen` and `peaks`."""
    used, faults, doubt = np.empty(raw.shape), np.empty(raw.shape, np.int8), np.zeros((len(raw), len(peaks)))
    for row in range(len(raw)):
        if starts[row]:
            seen[:], peaks[:] = _NOTHING_SEEN, 0.0
        for column in range(raw.shape[1]):
            used[row, column], faults[row, column], size, after = screen(
                habits[column], is_dynamic, seen[column], raw[row, column]
            )
            for place in range(len(after)):
                seen[column, place] = after[place]
            for target in range(len(peaks)):
                doubt[row, target] += (size * gains[column, target]) ** 2
        for target in range(len(peaks)):
            peak, age = peaks[target, 0], peaks[target, 1]
            share = fading[min(int(age), len(fading) - 1), target]
            doubt[row, target], peaks[target, 0], peaks[target, 1] = remember(
                np.sqrt(doubt[row, target]), peak, age, share
            )
    return used, faults, doubt
