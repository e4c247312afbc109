"""Transfer functions: each piece beside a plain twin, and the whole on plants whose answer is known."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from setpoint.common.statistics import correlation_times
from setpoint.common.timeline import Timeline
from setpoint.models.base import Samples
from setpoint.models.transfer.averaging import CHANCES, VARIANCES, Sampler
from setpoint.models.transfer.drift import Drift, noise_factors
from setpoint.models.transfer.learner import TransferFunction
from setpoint.models.transfer.shapes import Shapes
from setpoint.predictor.history import History


def lagged(signal, time_constant, dead_time=0):
    signal, pole = signal[np.maximum(np.arange(len(signal)) - dead_time, 0)], np.exp(-1 / time_constant)
    return signal[0] + lfilter([1 - pole], [1, -pole], signal - signal[0])


def steps(rng, rows, inputs, dwell=9):
    return np.column_stack([rng.normal(size=rows)[np.cumsum(rng.random(rows) < 1 / dwell)] for _ in range(inputs)])


def fitted(x, y, curved=False):
    starts = np.arange(len(x)) == 0
    samples = Samples(x, y.reshape(len(x), -1), np.zeros(len(x), bool), starts)
    return TransferFunction(curved=curved).learn(samples, np.random.default_rng(0)).core


@given(st.floats(0.5, 200), st.floats(0, 0.999), st.integers(0, 99))
def test_whitening_is_the_inverse_root_of_the_drifts_covariance(time_constant, share, seed):
    rng = np.random.default_rng(seed)
    times, factors, series = np.cumsum(rng.integers(1, 5, 20)), rng.uniform(1, 9, 20), rng.normal(size=(20, 3))
    covariance = share * np.exp(-np.abs(times[:, None] - times) / time_constant) + (1 - share) * np.diag(factors)
    errors, log_determinant = Drift(time_constant, share).whiten(series, times, factors)
    assert errors == pytest.approx(np.linalg.solve(np.linalg.cholesky(covariance), series), abs=1e-6)
    assert log_determinant == pytest.approx(np.linalg.slogdet(covariance)[1], abs=1e-6)


def test_the_sampler_averages_as_a_sum_over_every_model_does():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 3)) + rng.normal(size=(30, 1))
    y, of_shapes = x @ [0.3, 0.2, 0] + rng.normal(size=30), np.array([0.5, 0.3, 0.2])
    # Two slots. None, one or both in use are equally likely, and each term is a shape with a variance.
    terms, total, mean = list(product(range(3), range(len(VARIANCES)))), 0.0, np.zeros(3)
    for chosen in [(), *product(terms), *product(terms, terms)]:
        shapes, sizes = np.array(chosen, int).reshape(-1, 2).T
        covariance = np.eye(30) + x[:, shapes] * VARIANCES[sizes] @ x[:, shapes].T
        solved = np.linalg.solve(covariance, y)
        chance = np.prod(of_shapes[shapes] * CHANCES[sizes]) / np.sqrt(np.linalg.det(covariance) * (y @ solved) ** 29)
        total += chance
        mean += chance * np.bincount(shapes, VARIANCES[sizes] * (solved @ x[:, shapes]), minlength=3)
    sampler, state = Sampler(np.column_stack([x, y]), of_shapes, 1.0, 1.0), {}
    assert np.mean([sampler.sweep(state, 2, rng) for _ in range(3000)], axis=0) == pytest.approx(
        mean / total, abs=0.015
    )


def test_each_shape_settles_at_one_and_two_lags_in_series_never_overshoot():
    shapes, step = Shapes.within(100), (np.arange(3000) > 0)[:, None] * 1.0
    responses = shapes.filters(np.array([np.inf])).whole(step, Timeline.unbroken(3000)) @ shapes.weights
    assert responses[-1] == pytest.approx(1)
    assert np.diff(responses, axis=0).min() > -1e-12
    assert np.exp(shapes.log_prior).sum() == pytest.approx(1)


def test_a_slow_filter_soon_forgets_a_first_reading_that_was_noise():
    noise = np.random.default_rng(0).normal(size=(3000, 1))
    noise[0], one = 3, np.zeros(1, int)
    filtered = History(one, one, np.array([0.002]), correlation_times(noise)).whole(noise, Timeline.unbroken(3000))
    assert np.abs(filtered[50:]).max() < 0.4


def test_only_spikes_are_discounted():
    residual = np.sin(np.arange(300) / 9) + np.random.default_rng(0).normal(0, 0.05, 300)
    residual[[40, 200]] += [5, -4]
    assert np.flatnonzero(noise_factors(residual) > 1).tolist() == [40, 200]


def test_a_short_record_under_drift_gives_each_gain_and_little_to_a_bystander():
    ours, plain = [], []
    for rng in map(np.random.default_rng, range(8)):
        x, drift = steps(rng, 200, 3), np.cumsum(rng.normal(0, 0.05, 200))
        responses = np.column_stack([lagged(lagged(x[:, 0], 6, 4), 2), lagged(x[:, 1], 3), lagged(x[:, 2], 9)])
        y = responses @ [0.8, -0.5, 0] + drift - drift.mean() + rng.normal(0, 0.03, 200)
        core = fitted(x, y)
        ours.append((core.steady(np.eye(3)) - core.steady(np.zeros((1, 3))))[:, 0])
        plain.append(np.linalg.lstsq(responses - responses.mean(axis=0), y)[0])  # it even knows the lags
    misses = [np.abs(np.subtract(gains, [0.8, -0.5, 0])).mean() for gains in (ours, plain)]
    assert misses[0] < min(0.1, 0.7 * misses[1])


def test_the_curve_joins_the_responses_of_each_target_however_rarely_it_is_measured():
    rng = np.random.default_rng(1)
    x = np.column_stack([steps(rng, 700, 2), np.ones(700)])  # the last is the flag of a category with one label
    first, second = lagged(x[:, 0], 5, 2), lagged(x[:, 1], 3)
    y = np.column_stack([np.tanh(first) + 0.4 * first * second, second])
    measured = np.where((np.arange(700)[:, None] % [1, 7] == 0), y + rng.normal(0, 0.02, y.shape), np.nan)
    straight, curved = ((fitted(x[:400], measured[:400], each).predict(x) - y)[400:].std(axis=0) for each in (0, 1))
    assert curved[0] < 0.5 * straight[0]
    assert curved[1] < 0.05


@pytest.mark.parametrize("rows", [1, 4, 12])
@pytest.mark.parametrize("curved", [False, True])
def test_a_record_with_nothing_to_learn_gives_its_mean(rows, curved):
    assert fitted(np.zeros((rows, 2)), np.full(rows, 0.5), curved).predict(np.ones((3, 2))) == pytest.approx(
        0.5, abs=0.01
    )


def test_each_run_may_begin_in_the_middle_of_a_move():
    rng = np.random.default_rng(2)
    x = steps(rng, 400, 2)
    y = lagged(x[:, 0], 8, 3) + 0.5 * lagged(x[:, 1], 4)
    kept = np.flatnonzero(np.arange(400) % 100 > 20)
    starts, nothing = np.diff(kept, prepend=-2) > 1, np.zeros(len(kept), bool)
    samples = Samples(x[kept], (y[kept] + rng.normal(0, 0.02, len(kept)))[:, None], nothing, starts)
    core = TransferFunction(curved=True).learn(samples, rng).core
    assert (core.predict(x)[:, 0] - y).std() < 0.05
