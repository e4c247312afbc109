import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from setpoint.common import storage
from setpoint.models import RBF
from setpoint.models.base import Samples
from setpoint.models.rbf.centres import OutputLayer
from setpoint.models.rbf.growth import Parameters
from setpoint.models.rbf.learner import RbfLearner
from setpoint.predictor.cores.rbf import Rbf

TRAINERS = ["immune", "ols", "k-means"]
FUNCTIONS = {
    "wave": lambda x: np.sin(2 * x[:, 0]) * x[:, 1] + x[:, 2] ** 2,
    "saturation": lambda x: np.tanh(x[:, 0] + x[:, 1]) * np.exp(x[:, 2] / 2),
}


def table(rows, function="wave", features=3, seed=0):
    x = np.random.default_rng(seed).uniform(-2, 2, (rows, features))
    return x, FUNCTIONS[function](x)


def learn(x, y, validation=0, **settings):
    rows = np.arange(len(x))
    return RbfLearner(**settings).learn(
        Samples(x, y.reshape(len(x), -1), rows < validation, rows == 0), np.random.default_rng(0)
    )


@parametrize_with_checks([RBF(nodes=3, population=8, epochs=2), RBF("k-means", nodes=3)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_the_network_matches_a_sum_by_hand_and_survives_saving(tmp_path):
    parts = [[1.0, 2.0]], [2.0], [[10.0]], [7.0], [[0.0], [3.0]], [1.0, 2.0]
    storage.save(Rbf(*map(np.array, parts)), tmp_path)
    predicted = storage.load(tmp_path).predict(np.tile([[1.0, 1.0], [1.0, 0.0]], (1500, 1)))
    np.testing.assert_allclose(predicted, [[10 + 3 + 7], [10 * np.exp(-0.5) + 7]] * 1500)


@pytest.mark.parametrize("ridge", [1e-7, 2.0])
def test_the_orthogonalised_loss_is_that_of_a_full_refit(ridge):
    rng = np.random.default_rng(0)
    columns, candidates, y = rng.random((40, 4)), rng.random((40, 6)), rng.normal(size=(40, 3))
    candidates[:, 0] = columns[:, 1]
    y[::3, 1] = np.nan

    def refit(candidate, target):
        rows = ~np.isnan(target)
        system = np.vstack([np.column_stack([columns, candidate])[rows], np.sqrt(ridge) * np.eye(5)])
        return np.linalg.lstsq(system, np.append(target[rows], np.zeros(5)))[1][0]

    expected = [sum(refit(candidate, target) for target in y.T) for candidate in candidates.T]
    np.testing.assert_allclose(OutputLayer(columns, y, ridge).cost_with(candidates.astype("f4")), expected, rtol=1e-5)


def test_the_jacobian_matches_finite_differences():
    rng = np.random.default_rng(0)
    vector = Parameters(Rbf(*(rng.uniform(0.5, 1.5, shape) for shape in [(4, 3), 4, (4, 2), 2, (3, 2), 3])))
    x, at = rng.normal(size=(9, 3)), vector.initial + 0.1
    differences = [
        (vector.network(at + step).predict(x) - vector.network(at - step).predict(x))[:, 1] / 2e-6
        for step in 1e-6 * np.eye(len(at))
    ]
    np.testing.assert_allclose(vector.jacobian(vector.network(at), x, 1).T, differences, atol=1e-7)


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize("trainer", TRAINERS)
@pytest.mark.slow
def test_every_trainer_learns_smooth_functions(trainer, refine, function):
    model = RBF(trainer, refine=refine, random_state=0).fit(*table(400, function))
    assert model.score(*table(500, function, seed=1)) > 0.9


def test_a_few_relevant_inputs_are_found_among_many():
    model = RBF(random_state=0).fit(*table(1000, features=20))
    assert model.score(*table(500, features=20, seed=1)) > 0.9


@pytest.mark.parametrize(("rows", "validation"), [(60, 0), (200, 50)])
def test_growth_stops_on_noise(rows, validation):
    x, noise = table(rows)[0], np.random.default_rng(1).normal(size=rows)
    learned = learn(x, noise, validation, nodes=30, trainer="ols")
    assert learned.found["nodes"] == len(learned.core.widths) < 8
    assert len(learned.validation_curve) == (len(learned.curve) if validation else 0)
    assert learn(x, noise, nodes=12, trainer="ols", early_stopping=False).found == {"nodes": 12}


def test_a_rarely_measured_target_is_learned_from_a_long_table():
    x, wave = table(6000)
    truth = np.column_stack([wave, FUNCTIONS["saturation"](x)])
    y = truth.copy()
    y[np.arange(len(y)) % 30 > 0, 1] = np.nan
    errors = learn(x, y, validation=600, nodes=20, trainer="ols").core.predict(x) - truth
    assert (np.mean(errors**2, axis=0) < 0.1 * truth.var(axis=0)).all()


@pytest.mark.parametrize("trainer", TRAINERS)
def test_identical_rows_give_their_mean(trainer):
    model = RBF(trainer, epochs=2, random_state=0).fit(np.ones((12, 2)), np.arange(12.0))
    assert model.predict(np.ones((1, 2))) == pytest.approx(5.5, abs=0.01)


@pytest.mark.parametrize("setting", [{"trainer": "adam"}, {"nodes": 0}, {"population": 2}, {"epochs": 1.5}])
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be"):
        RBF(**setting).fit(*table(20))
