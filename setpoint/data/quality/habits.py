"""How healthy sensors behaved in training. These limits screen each row that comes later."""

import numpy as np
import scipy  # its parts load on first use

from setpoint.common.signals import present, run_lengths, stretches
from setpoint.common.timeline import Timeline
from setpoint.data.quality.column_profile import autocorrelation_time
from setpoint.data.quality.frozen import freeze_length
from setpoint.predictor.screening import InputHabits

# All are this project's choices, held by the tests on healthy and on faulty signals.
_OFTEN_MISSING = 0.1  # of the rows: such an input is sampled now and then, and its gaps are no faults
_LONGEST_SPIKE = 10  # rows
_FEWEST_READINGS = 30


def input_habits(values: np.ndarray, timeline: Timeline | None) -> InputHabits:
    """Without a timeline, the rows are independent, and a sensor can neither jump nor freeze."""
    readings = present(values := _without_spikes(values) if timeline else values)
    if not len(readings):
        return InputHabits()
    habits = InputHabits(readings.min(), readings.max(), mean=readings.mean(), std=readings.std())
    if not timeline or len(readings) < _FEWEST_READINGS or not habits.std:
        return habits
    steps = present(np.abs(np.diff(timeline.carry_forward(values[:, None])[:, 0]))[~timeline.starts[1:]])
    freeze_after, gaps = freeze_length(readings), np.diff(stretches(np.isnan(values))).ravel()
    # Of a signal that is smooth at first, or noisy around a slow one, take whichever forgets sooner.
    by_steps = 2 * habits.std**2 / (np.mean(np.diff(readings) ** 2))
    return habits._replace(
        # A setting may be put anywhere in its range at once.
        largest_step=steps.max(initial=0) if np.isfinite(freeze_after) else np.ptp(readings) / 2,
        freeze_after=freeze_after,
        usual_gap=np.quantile(gaps, 0.99) if gaps.sum() > _OFTEN_MISSING * len(values) else 0.0,
        time_constant=min(by_steps, autocorrelation_time(readings) / 2) * len(values) / len(readings),
    )


def _without_spikes(values: np.ndarray) -> np.ndarray:
    """A few readings on end, far outside the usual range."""
    if len(readings := present(values)) < _FEWEST_READINGS or len(run_lengths(readings)) < 3:
        return values
    low, high = np.quantile(readings, [0.01, 0.99])
    outside = (np.maximum(low - values, values - high) > (high - low) / 2) & (high > low)
    if not outside.any():
        return values
    return np.where(
        outside & ~scipy.ndimage.median_filter(outside, 2 * _LONGEST_SPIKE + 1, mode="mirror"), np.nan, values
    )
