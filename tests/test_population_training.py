from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from setpoint.evolution.genetic import Genetic
from setpoint.evolution.minimise import minimise
from setpoint.models import MLP
from setpoint.models.kernels.population import PopulationLoss
from setpoint.models.mlp.training import random_network, solve_output_layers
from setpoint.models.trainers.base import Landscape
from setpoint.models.trainers.population import PopulationTrainer
from setpoint.models.trainers.registry import TRAINERS

every_trainer = pytest.mark.parametrize(
    "trainer", [name for name in TRAINERS if issubclass(TRAINERS[name], PopulationTrainer)]
)
X = np.random.default_rng(0).uniform(-2, 2, (500, 3))
FUNCTIONS = {
    "saddle": X[:, 0] * X[:, 1] + np.sin(X[:, 2]),
    "bump": np.exp(-(X**2).sum(axis=1) / 2),
    "wave": np.sin(2 * X[:, 0] + X[:, 1]) * np.cos(X[:, 2]),
}
NOISY = FUNCTIONS["saddle"] + 0.5 * np.random.default_rng(1).normal(size=len(X))


def problem(sizes=(3, 5, 2), activation="tanh", rows=100, gaps=True):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(rows, sizes[0])), rng.normal(size=(rows, sizes[-1]))
    if gaps:
        y[1::3, 0] = np.nan
    networks = [random_network(sizes, activation, rng) for _ in range(8)]
    return networks[0], x, y, np.array([network.weights for network in networks])


@pytest.mark.parametrize("activation", ["tanh", "sigmoid", "relu"])
@pytest.mark.parametrize(("sizes", "rows"), [((1, 1), 1), ((4, 16, 16, 1), 64), ((20, 33, 7, 3), 301)])
def test_the_kernel_agrees_with_numpy(sizes, rows, activation):
    like, x, y, population = problem(sizes, activation, rows)
    expected = [np.nanmean((replace(like, weights=weights).predict(x) - y) ** 2) for weights in population]
    np.testing.assert_allclose(PopulationLoss(like, x, y)(population, np.full(8, np.inf)), expected, rtol=1e-4)


def test_the_kernel_drops_exactly_those_above_their_ceilings_and_the_broken():
    like, x, y, population = problem()
    loss = PopulationLoss(like, x, y)
    full = loss(population, np.full(8, np.inf))
    ceiling = np.sort(full)[3]
    np.testing.assert_array_equal(loss(population, np.full(8, ceiling)), np.where(full <= ceiling, full, np.inf))
    assert loss.of(population[0] * np.nan) == np.inf


def test_dropping_in_the_kernel_changes_no_survivor():
    like, x, y, population = problem()
    loss, bounds = PopulationLoss(like, x, y), [(-3, 3)] * population.shape[1]
    early, late = (
        minimise(Genetic(), scorer, bounds, 20, 30, np.random.default_rng(0))
        for scorer in (loss, lambda weights, ceilings: loss(weights, ceilings + np.inf))
    )
    np.testing.assert_array_equal(early.x, late.x)


@pytest.mark.parametrize("gaps", [False, True])
def test_solved_output_layers_are_least_squares(gaps):
    like, x, y, population = problem(gaps=gaps)
    for before, after in zip(population, solve_output_layers(like, x, y, population), strict=True):
        *_, hidden, predicted = replace(like, weights=after).signals(x)
        gradient = np.c_[hidden, np.ones(len(x))].T @ np.nan_to_num(predicted - y) / len(x)
        np.testing.assert_allclose(gradient.ravel(), -1e-3 * after[-12:], atol=1e-5)
        np.testing.assert_array_equal(after[:-12], before[:-12])


@every_trainer
def test_as_published_it_runs_every_generation_and_reports_its_best(trainer):
    model = MLP(trainer=trainer, refine=False, epochs=40, early_stopping=False, random_state=0).fit(X, NOISY)
    assert len(model.loss_curve_) == 40 and (np.diff(model.loss_curve_) <= 0).all()
    assert model.loss_curve_[-1] == pytest.approx(1 - model.score(X, NOISY), rel=1e-4)
    assert model.loss_curve_[-1] < model.loss_curve_[0]


@every_trainer
def test_with_validation_rows_the_curve_ends_at_the_returned_weights(trainer):
    landscape = Landscape(
        draw=lambda rng: rng.normal(size=5),
        losses=lambda population, ceilings: (population**2).sum(axis=1),
        validation_loss=lambda weights: abs(weights @ weights - 0.1),  # past this, the fit is too close
        finish=None,
    )
    bowl = SimpleNamespace(landscape=lambda refine: landscape)
    progress = TRAINERS[trainer](epochs=60, refine=False).train(bowl, np.random.default_rng(0))
    assert progress.curve[-1] == pytest.approx(progress.weights @ progress.weights)
    assert progress.validation_curve[-1] == progress.validation_curve.min() and len(progress.curve) < 60


@every_trainer
def test_refining_fits_more_closely_and_its_curve_never_rises(trainer):
    published, refined = (
        MLP((8,), trainer=trainer, refine=refine, epochs=10, early_stopping=False, random_state=0).fit(X, NOISY)
        for refine in (False, True)
    )
    assert (np.diff(refined.loss_curve_) <= 0).all()
    assert refined.loss_curve_[-1] == pytest.approx(1 - refined.score(X, NOISY), rel=1e-4)
    assert refined.loss_curve_[-1] < published.loss_curve_[-1]


@every_trainer
@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.slow
def test_defaults_learn_smooth_functions(trainer, function):
    y = FUNCTIONS[function]
    assert MLP(trainer=trainer, random_state=0).fit(X[:350], y[:350]).score(X[350:], y[350:]) > 0.9


@pytest.mark.parametrize("setting", [{"alpha": 0.1}, {"beta": 0.9}, {"gamma": 3}, {"step": "levy"}, {"population": 9}])
def test_each_firefly_setting_has_an_effect(setting):
    def predictions(**settings):
        return MLP(trainer="firefly", refine=False, epochs=10, random_state=0, **settings).fit(X, NOISY).predict(X)

    np.testing.assert_array_equal(predictions(), predictions())
    assert not np.allclose(predictions(**setting), predictions())


@pytest.mark.parametrize(
    "setting", [{"alpha": -1}, {"beta": 3}, {"step": "hop"}, {"population": 3}, {"refine": "maybe"}]
)
def test_a_wrong_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        MLP(trainer="firefly", **setting).fit(X, NOISY)
