"""Learning how to correct a free run by measurements, from the errors that it made out of fold."""

from dataclasses import replace

import numpy as np

from setpoint.common.arrays import evenly
from setpoint.common.signals import run_lengths
from setpoint.data.quality.frozen import TIMES_TRAINING_RUN
from setpoint.models.linear import out_of_block_ridge
from setpoint.predictor.bias_update import (
    MEASUREMENT_SIGNALS,
    OFFSET,
    SIGNALS,
    SMOOTHED_ERRORS,
    VERDICT,
    BiasUpdate,
    share_applied,
)
from setpoint.predictor.corrector import Corrector
from setpoint.predictor.delay import Delay
from setpoint.predictor.encoding import Encoder
from setpoint.predictor.history import History
from setpoint.predictor.intervals import COVERAGE
from setpoint.predictor.measurement_check import ACCEPTED, REJECTED, WIDEST_TOLERANCE, MeasurementCheck
from setpoint.training.blending import blend_weights
from setpoint.training.data import TrainingData
from setpoint.training.preparation import principal_axes
from setpoint.training.series_allowance import series_allowance

MOST_ROWS, MOST_AXES, MOST_HISTORY, FEWEST_MEASUREMENTS = 40_000, 12, 240, 20
_BLOCKS = 6
_FADING, _ADAPTATION = (1.0, 1.0), 0.06
_TIMES_RARE_CHANGE, _TIMES_MEDIAN_CHANGE = 2, 9  # the second is six standard deviations, for few measurements
_TIMES_MEDIAN_STEP = 4
_OFTEN_EQUAL, _PILE = 0.05, 5
_SHRUNK = 0.2  # a feature's scale, where the ridge penalty is to weigh more on it


def fit_bias_update(
    training_data: TrainingData, rows: np.ndarray, target: int, delay: Delay, free: np.ndarray, half_width: np.ndarray
) -> BiasUpdate | None:
    """`free` and `half_width` are the target's out-of-fold predictions and intervals on `rows`."""
    dataset = training_data.dataset
    rows = rows & np.isfinite(free)
    measured = np.where(rows, dataset.y[:, target], np.nan)
    arrivals = delay.arrivals(measured, dataset.timeline)
    errors = (measured - free)[arrivals.sampled]
    if len(errors) < FEWEST_MEASUREMENTS or not errors.any():
        return None
    centre, sample = float(np.nanmean(measured)), dataset.x[np.flatnonzero(rows)[evenly(rows.sum(), MOST_ROWS)]]
    encoder = Encoder.fit(sample, dataset.columns.categorical)
    z, seconds = encoder(sample), dataset.timeline.seconds
    axes = principal_axes(z, 0.999)[:, :MOST_AXES]
    update = BiasUpdate(
        target=target,
        delay=delay,
        usual_age=delay.rows + float(np.quantile(np.diff(arrivals.sampled), 0.9)),
        error=float(np.sqrt(np.mean(errors**2))),
        centre=centre,
        spread=float(np.nanstd(measured)) or 1.0,
        encoder=encoder,
        axes=axes / np.sqrt(np.maximum((z @ axes).std(axis=0), 0.1)),
        history=_history(z.shape[1], delay.rows),
        weights=np.zeros(SIGNALS),
        check=_check(measured, free, half_width, arrivals.sampled),
        fading=_FADING,
        trained_until=None if seconds is None else float(seconds[arrivals.sampled[-1]]),
    )
    free = np.where(np.isfinite(free), free, centre)
    given = np.column_stack([free, np.nan_to_num(half_width), np.zeros(len(free)), measured])
    signals = np.empty((len(free), SIGNALS))
    entries = Corrector(update).extend(update.entries(dataset.x, given, dataset.timeline), signals)
    verdicts, offsets = entries[:, [VERDICT, OFFSET]].T
    ages = delay.arrivals(np.where(verdicts == ACCEPTED, measured, np.nan), dataset.timeline).age
    fitted = np.isfinite(measured) & (verdicts > REJECTED) & (share_applied(update.settings, ages) > 0.9)
    fitted[np.flatnonzero(fitted)[:-MOST_ROWS]] = False
    if fitted.sum() < FEWEST_MEASUREMENTS // 2:
        return None
    z = update.encoded(dataset.x, dataset.timeline)
    past = np.concatenate([block[fitted[own]] for own, block in update.history.blocks(z, dataset.timeline)])
    wanted = (measured - free - offsets)[fitted] / update.error
    weights, left = _stack(np.hstack([signals[fitted], past]), wanted, SIGNALS)
    width_ratio = np.quantile(np.abs(left) * update.error / np.maximum(half_width[fitted], 1e-300), COVERAGE)
    # Measurements that are taken within one delay tell much the same, and count as one.
    rate = min(float(np.median(np.diff(arrivals.sampled))) / delay.rows, 1.0)
    return replace(
        update, weights=weights, width_ratio=float(width_ratio), tracking=rate, adaptation=_ADAPTATION * rate
    )


def _check(measured: np.ndarray, free: np.ndarray, half_width: np.ndarray, sampled: np.ndarray) -> MeasurementCheck:
    values, gap = measured[sampled], float(np.median(np.diff(sampled)))
    errors, widths = values - free[sampled], np.maximum(half_width[sampled], 1e-300)
    changes = np.abs(np.diff(errors)) / widths[1:]
    largest = max(_TIMES_RARE_CHANGE * np.quantile(changes, 0.99), _TIMES_MEDIAN_CHANGE * np.median(changes))
    rests = np.array([end if np.sum(values == end) >= _PILE else np.nan for end in (values.min(), values.max())])
    runs = run_lengths(values)
    runs = runs[~np.isin(values[runs.cumsum() - 1], rests)]
    freeze_after = gap * max(TIMES_TRAINING_RUN, 2 * runs.max(initial=1))
    repeats = np.sum(runs - 1) > _OFTEN_EQUAL * runs.sum()
    least, band = np.abs(values).min(), _TIMES_MEDIAN_STEP * np.median(np.abs(np.diff(values)))
    least *= least > values.std()
    # The interval's allowance for drift to come is no reason to believe a wilder reading.
    widest = WIDEST_TOLERANCE / series_allowance(errors / widths)
    return MeasurementCheck(
        float(largest), gap, float(freeze_after), bool(repeats), rests, float(least), float(band), widest
    )


def _history(inputs: int, delay: int) -> History:
    """The inputs' recent past, and then the same as it was when the last sample was taken."""
    count = max(min(MOST_HISTORY // (2 * inputs), 10), 1)
    lags = np.unique(np.geomspace(1, 2 * delay + 16, count).round().astype(int)) - 1
    gains = np.repeat(1 / np.maximum(np.gradient(lags) / 2, 1) if len(lags) > 1 else 1.0, inputs)
    return replace(History.lagged(inputs, np.concatenate([lags, lags + delay])), gains=np.tile(gains, 2))


def _stack(features: np.ndarray, wanted: np.ndarray, signals: int) -> tuple[np.ndarray, np.ndarray]:
    """Blend no correction with several kinds. Gives the weights and the errors left.

    The last kinds start from the last measurement and not from the free run, which serves when that is poor.
    """
    each = np.eye(features.shape[1])
    bias, all_signals, trend = each[:SMOOTHED_ERRORS], each[:signals], each[signals - MEASUREMENT_SIGNALS + 1 : signals]
    now, then = np.split(each[signals:], 2)
    free_run, last_value = np.zeros(len(each)), each[signals - MEASUREMENT_SIGNALS]
    # Each kind: its start, the combinations of features that it fits, those that it shrinks more, and its complexity.
    kinds = [
        (free_run, bias, now[:0], 0.2),
        (free_run, all_signals, now[:0], 0.5),
        (free_run, all_signals, now - then, 1),
        (last_value, trend, now - then, 0.7),
        (last_value, trend, each[signals:], 1),
    ]
    blocks, weights, errors = np.arange(len(wanted)) * _BLOCKS // len(wanted), [free_run], [wanted]
    for start, usual, shrunk, _ in kinds:
        left, basis = wanted - features @ start, np.vstack([usual, shrunk])
        sizes = np.sqrt(np.mean((features @ basis.T) ** 2, axis=0)) + 1e-9
        basis *= (np.repeat([1, _SHRUNK], [len(usual), len(shrunk)]) / sizes)[:, None]
        found, predicted = out_of_block_ridge(features @ basis.T, left, blocks)
        weights.append(start + found @ basis)
        errors.append(left - predicted)
    table, complexity = np.column_stack(errors), np.array([0, *(kind[-1] for kind in kinds)])
    shares = blend_weights(table, np.arange(len(wanted)) * 20 // len(wanted), complexity)
    return shares @ np.array(weights), table @ shares
