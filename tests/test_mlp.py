from dataclasses import replace

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from setpoint.common import storage
from setpoint.models import MLP
from setpoint.models.base import DivergedError, Samples
from setpoint.models.mlp.learner import MlpLearner
from setpoint.models.mlp.training import jacobian, normal_equations, random_network
from setpoint.models.trainers.base import LeastSquares
from setpoint.models.trainers.levenberg_marquardt import LevenbergMarquardt
from setpoint.models.trainers.loop import run_epochs
from setpoint.predictor.cores.network import Network

TRAINERS = ["adam", "nadam", "momentum", "lm"]
ACTIVATIONS = ["sigmoid", "tanh", "relu"]


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield


def smooth_table(rows, noise=0.0, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (rows, 3))
    return x, np.sin(2 * x[:, 0]) * x[:, 1] + x[:, 2] ** 2 + noise * rng.normal(size=rows)


def learn(x, y, validation=0, **settings):
    rows = np.arange(len(x))
    return MlpLearner(**settings).learn(
        Samples(x, y.reshape(len(x), -1), rows < validation, rows == 0), np.random.default_rng(0)
    )


@parametrize_with_checks([MLP(hidden=(5,), epochs=30), MLP(trainer="adam", epochs=100)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_network_matches_a_sum_by_hand_and_survives_saving(tmp_path):
    storage.save(Network((2, 2, 1), "relu", np.array([1.0, 2, 3, -4, 0.5, 0, 10, 100, 7])), tmp_path)
    x = np.tile([[1.0, 1.0], [1.0, 0.0]], (1500, 1))
    assert storage.load(tmp_path).predict(x).tolist() == [[52.0], [222.0]] * 1500


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("trainer", TRAINERS)
def test_defaults_are_accurate(trainer, activation):
    model = MLP(trainer=trainer, activation=activation, random_state=0).fit(*smooth_table(400, noise=0.05))
    assert model.score(*smooth_table(1000, seed=1)) > 0.97


@pytest.mark.parametrize("trainer", TRAINERS)
def test_twenty_noisy_rows_give_a_sane_model(trainer):
    rng = np.random.default_rng(0)
    x, slopes = rng.normal(size=(520, 3)), [2, -1, 0.5]
    model = MLP(trainer=trainer, random_state=0).fit(x[:20], x[:20] @ slopes + 0.5 * rng.normal(size=20))
    assert model.score(x[20:], x[20:] @ slopes) > 0.8


@pytest.mark.parametrize("trainer", TRAINERS)
def test_no_hidden_layer_is_ridge_regression(trainer):
    x, y = smooth_table(96)
    design = np.column_stack([x, np.ones(96)])
    ridge = np.linalg.solve(design.T @ design + 30 * np.eye(4), design.T @ y)
    np.testing.assert_allclose(learn(x, y, hidden=(), trainer=trainer, weight_decay=30).core.weights, ridge, atol=5e-3)


@pytest.mark.parametrize("trainer", TRAINERS)
def test_unmeasured_targets_add_nothing(trainer):
    x, _ = smooth_table(200)
    truth = np.column_stack([np.tanh(x[:, 0]) + 1, x[:, 1] * x[:, 2] / 2])
    y = np.where(np.random.default_rng(1).random(truth.shape) < 0.4, np.nan, truth)
    learned = learn(x, y, hidden=(10,), trainer=trainer)
    errors = (learned.core.predict(x) - truth) ** 2
    assert errors[np.isnan(y)].mean() < 0.01
    assert learned.curve[-1] == pytest.approx(errors[~np.isnan(y)].mean(), rel=0.01)


@pytest.mark.parametrize("trainer", TRAINERS)
def test_early_stopping_returns_the_best_weights(trainer):
    x, y = smooth_table(120, noise=1.5)
    learned = learn(x, y, validation=40, trainer=trainer, epochs=5000, patience=15, weight_decay=0)
    assert len(learned.curve) == len(learned.validation_curve) == learned.validation_curve.argmin() + 1 + 15
    assert np.mean((learned.core.predict(x[:40])[:, 0] - y[:40]) ** 2) == pytest.approx(
        learned.validation_curve.min(), 1e-4
    )


def test_without_validation_rows_every_epoch_runs():
    learned = learn(*smooth_table(50), trainer="adam", epochs=77, patience=2)
    assert (len(learned.curve), len(learned.validation_curve)) == (77, 0)


@pytest.mark.parametrize("trainer", TRAINERS)
def test_the_seed_decides_every_bit(trainer):
    models = (MLP(trainer=trainer, epochs=10, random_state=seed).fit(*smooth_table(150)) for seed in (1, 1, 2))
    first, again, other = (model.core_.weights.tobytes() for model in models)
    assert first == again != other


def test_returning_to_python_more_often_changes_nothing(monkeypatch):
    at_once = learn(*smooth_table(150), validation=30, trainer="adam", epochs=60)
    monkeypatch.setattr("setpoint.models.mlp.training._WORK_PER_CALL", 1)
    one_by_one = learn(*smooth_table(150), validation=30, trainer="adam", epochs=60)
    np.testing.assert_array_equal(at_once.core.weights, one_by_one.core.weights)


@pytest.mark.parametrize(("rows", "expected"), [(100, "lm"), (10_000, "adam")])
def test_auto_chooses_by_size(rows, expected):
    chosen, named = (learn(*smooth_table(rows), trainer=trainer, epochs=2) for trainer in ("auto", expected))
    np.testing.assert_array_equal(chosen.core.weights, named.core.weights)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("validation", [0, 20])
def test_overflow_is_reported(activation, validation):
    with pytest.raises(DivergedError, match="learning_rate"):
        learn(*smooth_table(100), validation=validation, trainer="momentum", activation=activation, learning_rate=1e3)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("hidden", (4, 0)),
        ("hidden", 16),
        ("activation", "swish"),
        ("trainer", "sgd"),
        ("epochs", 0),
        ("epochs", 2.5),
        ("batch_size", None),
        ("learning_rate", float("nan")),
        ("momentum", 1),
        ("weight_decay", -1),
        ("patience", 0),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        MLP(**{name: value}).fit(*smooth_table(20))


def test_lm_refuses_a_network_that_would_fill_the_memory():
    with pytest.raises(ValueError, match="trainer must be another"):
        MLP(hidden=(300, 300), trainer="lm").fit(*smooth_table(20))


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("sizes", [(3, 2), (3, 5, 4, 2)])
def test_jacobian_and_normal_equations_match_finite_differences(activation, sizes):
    rng = np.random.default_rng(0)
    network, x, y = random_network(sizes, activation, rng), rng.normal(size=(1100, 3)), rng.normal(size=(1100, 2))
    y[rng.random(y.shape) < 0.3] = np.nan
    y[1000:, 0] = np.nan  # a whole block without this target

    def nudged(step):
        return replace(network, weights=network.weights + step).predict(x)

    numeric = np.stack([(nudged(step) - nudged(-step)) / 2e-7 for step in 1e-7 * np.eye(len(network.weights))], axis=-1)
    np.testing.assert_allclose(jacobian(network, network.signals(x), 1), numeric[:, 1], atol=1e-6)
    measured = ~np.isnan(y)
    curvature, slope = normal_equations(network, x, y)
    np.testing.assert_allclose(curvature, numeric[measured].T @ numeric[measured], atol=1e-4)
    np.testing.assert_allclose(slope, numeric[measured].T @ (network.predict(x) - y)[measured], atol=1e-4)


def test_levenberg_marquardt_solves_rosenbrock():
    def residuals(w):
        return np.array([10 * (w[1] - w[0] ** 2), 1 - w[0]])

    def equations(w):
        slopes = np.array([[-20 * w[0], 10], [-1, 0]])
        return slopes.T @ slopes, slopes.T @ residuals(w)

    problem = LeastSquares(lambda w: np.mean(residuals(w) ** 2), equations, residuals=2)
    result = run_epochs(LevenbergMarquardt(problem, np.array([-1.2, 1]), weight_decay=0).advance, 200, patience=5)
    assert result.converged
    np.testing.assert_allclose(result.weights, [1, 1], atol=1e-8)
