"""The parts of the prediction-error method, each against its plain definition or a known answer."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from support import prepare, tank

from setpoint.effects import breaks
from setpoint.effects.disturbance import Level
from setpoint.effects.evidence import Evidence, trailing_mean
from setpoint.effects.holding import held_range
from setpoint.effects.identification import identify
from setpoint.effects.noise_model import NoiseModel, past_means
from setpoint.effects.paths import Link, Path
from setpoint.effects.response import Move, Response
from setpoint.effects.scatter import Scatter
from setpoint.effects.terms import Terms
from setpoint.training.recording import record_of

DECAYS = np.array([0, 0.25, 0.9, 1])


def plain_means(values, restarts):
    means = np.empty((len(DECAYS), len(values)))
    for row in range(len(values)):
        past = values[np.flatnonzero(restarts[: row + 1])[-1] : row][::-1]
        for k, decay in enumerate(DECAYS):
            means[k, row] = np.average(past, weights=decay ** np.arange(len(past))) if len(past) else values[row]
    return means


@settings(max_examples=40, deadline=None)
@given(st.integers(1, 40), st.floats(0, 1), st.integers(0, 99))
def test_the_kernels_match_their_plain_twin(rows, share, seed):
    rng = np.random.default_rng(seed)
    values, errors, restarts = rng.normal(size=rows), rng.normal(size=rows), rng.random(rows) < share
    restarts[0] = True
    noise = NoiseModel(DECAYS, rng.dirichlet(np.ones(4)), restarts)
    means = plain_means(values, restarts)
    assert past_means(values, DECAYS, restarts) == pytest.approx(means)
    assert noise.whiten(values) == pytest.approx((values - noise.weights @ means) * noise.row_weights)
    assert noise.whiten(values + 1000) == pytest.approx(noise.whiten(values), abs=1e-6)
    assert noise.whiten(values) @ errors == pytest.approx(values @ noise.adjoint(errors))


def test_the_noise_model_reaches_the_innovations_of_an_autoregression():
    shocks = np.random.default_rng(0).normal(size=4000)
    noise = NoiseModel.fit(series := lfilter([1], [1, -1.5, 0.56], shocks), DECAYS, np.arange(4000) == 0)
    assert np.corrcoef(noise.whiten(series)[10:], shocks[10:])[0, 1] > 0.98


@given(st.integers(0, 30), st.sampled_from([0, 0.5, 4]), st.integers(1, 7))
def test_a_path_and_a_block_mean_match_their_loops(dead_time, time_constant, block):
    signal = np.r_[np.full(5, 2.0), np.random.default_rng(0).normal(size=20)]
    state, expected = 2.0, []
    for row in range(25):
        state += (signal[max(row - dead_time, 0)] - state) * (1 - np.exp(-1 / time_constant) if time_constant else 1)
        expected.append(state)
    assert Path(dead_time, time_constant)(signal) == pytest.approx(expected)
    assert trailing_mean(signal, block)[block:] == pytest.approx(pd.Series(signal).rolling(block).mean()[block:])


def test_every_term_settles_at_its_steady_state():
    rng = np.random.default_rng(0)
    links = [
        Link(0, Path(3, 2.0), 50),
        Link(0, Path(), 20),
        Link(1, Path(1, 1.0), 30),
        Link(2, Path()),
        Link(4, Path(2), 20),
    ]
    terms = Terms.of(links, np.array([1, -2, 0]), rng.uniform(-1, 1, (3, 200)), np.ones(3, bool), np.zeros(3, int))
    ends = rng.uniform(-1.2, 1.2, (3, 2))
    assert terms.through(np.repeat(ends, [10, 300], axis=1))[:, [0, -1]] == pytest.approx(terms.steady(ends), abs=1e-6)


@pytest.mark.parametrize(("dead_time", "time_constant"), [(0, 0), (4, 6), (200, 0), (10, 45)])
def test_gain_dead_time_and_settling_time_are_found_under_drift(dead_time, time_constant):
    rng = np.random.default_rng(1)
    u = np.repeat(rng.uniform(-1, 1, 100), 40)
    y = Path(dead_time, time_constant)(u) + np.cumsum(rng.normal(0, 0.01, 4000)) + rng.normal(0, 0.03, 4000)
    open_range, zeros = np.array([-np.inf, np.inf]), np.zeros(4000, int)
    move = Move(0, np.array([[-0.5, 0.5]]), np.ones(1, bool))
    response = Response.of(identify(Evidence(u[None], y, move.inputs, zeros[:1], zeros, open_range)), [move])
    assert response.effect(move)[0] == pytest.approx(1, abs=0.12)
    found = response.dead_and_settling_time(move)
    assert found[0] == pytest.approx(dead_time, abs=1 + time_constant / 10)
    assert found[1] == pytest.approx(dead_time + 3 * time_constant, abs=1 + time_constant)


def test_jumps_are_told_from_spikes_and_from_drift():
    rng = np.random.default_rng(0)
    residual = rng.normal(size=3000) + np.cumsum(rng.normal(0, 0.1, 3000)) + 8 * (np.arange(3000) >= 1200)
    residual[[400, 2000, 2001]] += 15
    assert np.flatnonzero(breaks.find_jumps(breaks.despiked(residual), np.zeros(3000))).tolist() == [1200]


def test_a_reading_at_the_end_of_the_range_becomes_the_value_to_expect_beyond_it():
    rng = np.random.default_rng(0)
    fitted = rng.uniform(-20, 3, 20_000)
    true = fitted + rng.normal(size=20_000)
    ends = breaks.reading_range(np.minimum(true, 0))
    filled = breaks.imputed(np.minimum(true, 0), fitted, ends)
    assert ends.tolist() == [-np.inf, 0]
    assert np.nanmean((filled - true)[true > 0]) == pytest.approx(0, abs=0.15)
    assert np.isnan(filled[(fitted > 2.5) & (true > 0)]).all()


def test_the_level_follows_a_drift_and_not_noise():
    noise, flat, none = np.random.default_rng(0).normal(size=2000), np.zeros(2000), np.empty(0, int)
    assert Level.of_log(noise, flat, none, 40).value == pytest.approx(noise.mean())
    assert Level.of_log(noise + np.linspace(0, 20, 2000), flat, none, 40).value == pytest.approx(20, abs=0.7)
    walk = np.cumsum(noise)
    assert Level.of_log(walk, flat, none, 100).errors.std() > 2 * Level.of_log(walk, flat, none, 10).errors.std()


def test_scatter_is_as_wide_and_as_skewed_as_at_that_point():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, (4000, 2))
    scatter = Scatter.fit(np.exp(2 * x[:, 0]) * (rng.exponential(size=4000) - 1), x)
    ends = np.quantile(scatter(np.array([[0.1, 0.5], [0.9, 0.5]])), [0.05, 0.95], axis=1).T
    assert ends == pytest.approx(np.outer(np.exp([0.2, 1.8]), [-0.95, 2]), rel=0.15)
    assert Scatter.fit(rng.normal(size=4000), x).chosen == []


def test_a_value_that_was_only_passed_through_is_not_held():
    values = np.repeat(np.random.default_rng(0).uniform(4, 6, 50), 100)
    dips = np.where(np.arange(5000) % 500 < 4, 1, values)
    assert held_range(dips, 20)[0] > 3.9
    assert held_range(dips, 0)[0] == 1  # a plant without lag settled there, ten times
    assert held_range(np.where(np.arange(5000) // 25 == 7, 1, values), 0)[0] > 3.9


def test_a_record_fills_gaps_and_thins_a_long_slow_log_without_losing_lab_values():
    data = {"targets": ["level"], "time": "stamp"}
    dataset = prepare(tank(300).drop(index=range(100, 120)), data).dataset
    record = record_of(dataset, True, np.ones(280, bool))
    assert np.flatnonzero(np.isnan(record.y[:, 0])).tolist() == list(range(100, 120))

    frame = pd.DataFrame({"stamp": pd.date_range("2024", periods=36_000, freq="s")})
    frame["valve"] = np.repeat(np.random.default_rng(0).uniform(1, 3, 360), 100)
    frame["level"] = (frame["valve"] + np.sin(frame.index)).where(frame.index % 301 == 7)
    dataset = prepare(frame, data).dataset
    record = record_of(dataset, True, np.ones(len(dataset.y), bool))
    assert (record.stride, record.step, np.isfinite(record.y).sum()) == (3, 3.0, frame["level"].count())
