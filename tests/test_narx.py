import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from setpoint.common import storage
from setpoint.common.errors import InputError
from setpoint.models import NARX
from setpoint.models.base import Samples
from setpoint.models.estimators import validation_rows
from setpoint.models.narx.derivatives import blank_model, normal_equations
from setpoint.models.narx.learner import NarxLearner
from setpoint.models.narx.population_loss import SimdPopulationLoss
from setpoint.models.narx.windows import SequenceWindows, shortened
from setpoint.models.trainers.registry import TRAINERS
from setpoint.predictor.cores.narx import Narx, has_full_lags

TAPS = np.array([[0, 0, 1], [0, 2, 3], [1, 1, 1]])
CURVES = {"tanh": math.tanh, "sigmoid": lambda z: 1 / (1 + math.exp(-z)), "relu": lambda z: max(z, 0.0)}


def plain_run(model, x, first_outputs, first_row=0):
    """The definition, one number at a time. `first_outputs` are the outputs before `first_row`, oldest first."""
    y, targets = [list(row) for row in first_outputs], len(model.low)
    width = targets + model.hidden
    for t in range(first_row, len(x)):
        r = [sum(x[max(t - age - k, 0), column] for k in range(span)) / span for column, age, span in model.taps]
        r += [1.0] + [value for lag in range(1, model.output_lags + 1) for value in y[-lag]]
        z = [sum(value * model.weights[i * width + unit] for i, value in enumerate(r)) for unit in range(width)]
        nodes, readout = [CURVES[model.activation](value) for value in z[targets:]], model.weights[len(r) * width :]
        free = [z[j] + sum(node * readout[i * targets + j] for i, node in enumerate(nodes)) for j in range(targets)]
        y.append([min(max(free[j], model.low[j]), model.high[j]) for j in range(targets)])
    return np.array(y[len(first_outputs) :])


def random_model(seed=0, activation="tanh", output_lags=2, hidden=3, limit=5.0):
    blank = blank_model(TAPS, output_lags, hidden, activation, np.array([[-limit] * 2, [limit] * 2]))
    return replace(blank, weights=np.random.default_rng(seed).normal(0, 0.2, len(blank.weights)))


def one_output(weights, output_lags, hidden=0):
    limit = np.array([50.0])
    return Narx(np.array([[0, 0, 1]]), output_lags, hidden, "tanh", np.array(weights, float), -limit, limit)


def noise(rows=40, seed=1):
    return np.random.default_rng(seed).normal(size=(rows, 2))


def samples_of(x, y, starts=(0,)):
    return Samples(x, y, np.zeros(len(x), bool), np.isin(np.arange(len(x)), starts))


def plant(rows=800, dead_time=2, seed=0):
    """Two stepped inputs, a lag and a saturation. Gives the inputs, the measurements and the truth."""
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.repeat(rng.normal(size=rows), rng.integers(2, 20, rows))[:rows] for _ in range(2)])
    truth = 1.5 * np.tanh(lfilter([0] * dead_time + [0.2], [1, -0.8], x @ [1.0, -0.5]))[:, None]
    return x, truth + rng.normal(0, 0.03, truth.shape), truth


def learn(samples, **settings):
    return NarxLearner(**settings).learn(samples, np.random.default_rng(0))


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


@pytest.mark.parametrize("activation", CURVES)
@pytest.mark.parametrize(("output_lags", "hidden"), [(2, 3), (0, 3), (1, 0)])
def test_free_run_equals_the_plain_loop_from_rest(activation, output_lags, hidden):
    model, x = random_model(0, activation, output_lags, hidden), noise()
    at_rest = plain_run(model, np.tile(x[0], (300, 1)), np.zeros((2, 2)))[-2:]
    np.testing.assert_allclose(model.predict(x), plain_run(model, x, at_rest), atol=1e-7)


def test_nothing_crosses_a_start():
    model, x = random_model(), noise()
    whole = model.predict(x, np.arange(40) == 25)
    np.testing.assert_allclose(whole, np.vstack([model.predict(x[:25]), model.predict(x[25:])]), atol=1e-9)
    assert model.predict(x[:0]).shape == (0, 2)


def test_an_unstable_model_stays_within_its_limits():
    predicted = one_output([1, 0, 3.0], 1).predict(noise(500) * 1e6)
    assert np.abs(predicted).max() == 50


def test_one_step_uses_the_measured_past():
    model, x, y = random_model(), noise(), noise(seed=2)
    y[20, 1] = np.nan
    predicted = model.one_step(x, y, np.arange(40) == 30)
    assert np.flatnonzero(np.isnan(predicted[:, 0])).tolist() == [0, 1, 2, 3, 21, 22, 30, 31, 32, 33]
    np.testing.assert_allclose(predicted[10], plain_run(model, x[:11], y[:10], 10)[0])


def test_steady_state_is_where_a_long_run_ends():
    model, x = random_model(), noise(5)
    ends = [plain_run(model, np.tile(row, (300, 1)), np.zeros((2, 2)))[-1] for row in x]
    np.testing.assert_allclose(model.steady(x), ends, atol=1e-7)
    np.testing.assert_allclose(one_output([0.002, 0, 0.999], 1).steady(x), 2 * x[:, :1])


@pytest.mark.parametrize(
    "model",
    [
        one_output([0.1, 0, 1.0, -1.0], 2),
        one_output([0.1, 0, 0, 0, 0, 1, -2], 1, hidden=1),
        one_output([0.1, 0, 0, 0, 0, 1, 2], 1, hidden=1),
        one_output([1, 0, 1.0], 1),
        one_output([100, 0, 0.5], 1),
    ],
    ids=["oscillator", "limit cycle", "two resting places", "integrator", "clipped"],
)
def test_no_steady_state(model):
    assert np.isnan(model.steady(np.array([[1.0], [-0.5]]))).all()


def test_two_blocks_of_five_rows_and_two_lags_give_six_training_rows():
    samples = samples_of(noise(10), noise(10, seed=2), starts=(0, 5))
    assert np.flatnonzero(has_full_lags(samples.starts, 2)).tolist() == [2, 3, 4, 7, 8, 9]
    windows = SequenceWindows.of(blank_model(TAPS[:1], 2, 0, "tanh", samples.y), samples)
    np.testing.assert_array_equal(windows.fitted, samples.y[[2, 3, 4, 7, 8, 9]])
    assert np.flatnonzero(windows.restarts).tolist() == [0, 3]


@pytest.mark.parametrize(("activation", "output_lags"), [("tanh", 2), ("sigmoid", 3), ("relu", 1), ("tanh", 0)])
def test_derivatives_equal_finite_differences(activation, output_lags):
    model, y = random_model(3, activation, output_lags, limit=0.4), noise(700, seed=2)
    y[50:60], y[::7, 0] = np.nan, np.nan
    windows = SequenceWindows.of(model, samples_of(noise(700), y, starts=(0, 100)))

    def errors(change=0):
        return windows.errors(replace(model, weights=model.weights + change))[~np.isnan(windows.fitted)]

    jacobian = np.column_stack([(errors(step) - errors(-step)) / 2e-7 for step in 1e-7 * np.eye(len(model.weights))])
    curvature, gradient = normal_equations(model, windows)
    np.testing.assert_allclose(curvature, jacobian.T @ jacobian, atol=1e-4)
    np.testing.assert_allclose(gradient, jacobian.T @ errors(), atol=1e-4)


@pytest.mark.parametrize("activation", CURVES)
def test_population_kernel_equals_the_plain_loop(activation):
    x, y = noise(150), noise(150, seed=2)
    y[30:40, 0] = np.nan
    models = [random_model(seed, activation, limit=0.6) for seed in range(19)]
    expected = []
    for model in models:
        runs = [plain_run(model, x[rows], y[rows][:4], 4) - y[rows][4:] for rows in (slice(90), slice(90, None))]
        expected.append(np.nanmean(np.vstack(runs) ** 2))
    lanes = SimdPopulationLoss(models[0], SequenceWindows.of(models[0], samples_of(x, y, starts=(0, 90))))
    weights, ceilings = np.array([model.weights for model in models]), np.where(np.arange(19) < 9, 9.0, 0.1)
    np.testing.assert_allclose(lanes.losses(weights), expected, rtol=1e-4)
    np.testing.assert_allclose(lanes.losses(weights, ceilings), np.where(ceilings > 1, expected, np.inf), rtol=1e-4)


def test_a_long_dead_time_is_found():
    x, y, truth = plant(1500, dead_time=30)
    learned = learn(samples_of(x[:1100], y[:1100]))
    assert all(abs(int(age) - 30) <= 1 for age in str(learned.found["dead_time"]).split("-"))
    assert rmse(learned.core.predict(x)[1100:], truth[1100:]) < 0.1


def test_given_lags_are_kept():
    x, y, _ = plant(200)
    learned = learn(samples_of(x, y), lags=2, dead_time=3, output_lags=1)
    assert learned.found == {"lags": 2, "dead_time": 3, "output_lags": 1}
    assert learned.core.taps.tolist() == [[0, 3, 1], [0, 4, 1], [1, 3, 1], [1, 4, 1]]


@pytest.mark.parametrize("unmeasured", [np.arange(1600) % 8 > 0, np.arange(1600) < 600, np.arange(1600) // 400 == 1])
def test_rows_without_a_measurement_are_history(unmeasured):
    x, y, truth = plant(1600)
    y[unmeasured] = np.nan
    assert rmse(learn(samples_of(x, y)).core.predict(x)[unmeasured], truth[unmeasured]) < 0.15


def test_it_learns_from_many_short_runs():
    x, y, truth = plant(3000)
    kept = np.arange(3000) % 30 < 15
    core = learn(samples_of(x[kept], y[kept], starts=range(0, 1500, 15))).core
    assert rmse(core.predict(x), truth) < 0.15


def test_a_long_table_is_cut_to_stretches_that_know_their_starts():
    rows = np.arange(100_000.0)[:, None]
    short = shortened(samples_of(rows, rows), 5000)
    assert len(short.x) == 5000
    assert short.x[[0, -1], 0].tolist() == [0, 99_999]
    np.testing.assert_array_equal(short.starts[1:], np.diff(short.x[:, 0]) > 1)


@pytest.mark.parametrize(("trainer", "refine"), [*((name, True) for name in TRAINERS), ("firefly", False)])
def test_every_trainer_beats_the_mean_and_repeats_itself(trainer, refine):
    x, y, truth = plant()
    first, second = (
        NARX(trainer=trainer, refine=refine, epochs=40, lags=2, output_lags=1, random_state=0).fit(x[:600], y[:600])
        for _ in range(2)
    )
    assert rmse(first.predict(x)[600:], truth[600:]) < 0.6 * truth[600:].std()
    np.testing.assert_array_equal(first.core_.weights, second.core_.weights)


@pytest.mark.parametrize("rows", [3, 12, 60])
def test_short_tables_and_constant_columns(rows):
    x, y, _ = plant(60)
    x, y = np.column_stack([x, np.ones(60)])[:rows], np.column_stack([y, np.full(60, 7.0)])[:rows]
    predicted = NARX(random_state=0).fit(x, y).predict(x)
    assert np.isfinite(predicted).all()
    np.testing.assert_allclose(predicted[:, 1], 7, atol=0.1)


def test_validation_rows_are_periods_of_time():
    validation = validation_rows(NarxLearner(), 1000, np.random.default_rng(0))
    assert validation.mean() == pytest.approx(0.15, abs=0.01)
    assert np.count_nonzero(np.diff(validation)) <= 6


def test_save_and_load(tmp_path):
    model, x = random_model(), noise()
    storage.save(model, tmp_path)
    np.testing.assert_array_equal(storage.load(tmp_path).predict(x), model.predict(x))


@pytest.mark.parametrize(("settings", "message"), [({"hidden": (4, 4)}, "one hidden"), ({"lags": 90}, "unbroken")])
def test_what_cannot_be_fitted_is_explained(settings, message):
    with pytest.raises(InputError, match=message):
        NARX(**settings).fit(*plant(60)[:2])


@pytest.mark.parametrize("seed", range(4))
def test_drift_is_not_learnt_as_a_slow_mode_that_is_wrong_from_rest(seed):
    rng = np.random.default_rng(seed)
    x = np.repeat(rng.normal(size=(75, 2)), 20, axis=0)
    drift = np.linspace(-0.4, 0.4, 1500)
    y = lfilter([0.15], [1, -0.85], x @ [0.8, 0.5]) + drift + rng.normal(0, 0.02, 1500)
    starts = np.arange(1500) == 0
    core = NarxLearner(hidden=()).learn(Samples(x, y[:, None], np.zeros(1500, bool), starts), rng).core
    assert np.sqrt(np.mean((core.predict(x)[:, 0] - y)[50:] ** 2)) < 1.3 * drift.std()
