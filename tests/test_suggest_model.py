"""The Gaussian process of `suggest` beside its plain twin, and its choices beside a known best and chance."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal

from setpoint import Study
from setpoint.experiments.posterior import Kernel, Posterior, negative_log_likelihood
from setpoint.experiments.proposal import propose

FACTORS, THETA = np.array([0, 1, 1, 1]), np.log([1.3, 0.2, 0.05, 0.7, 1.6])
X, NEW = np.split(np.random.default_rng(0).normal(size=(17, 4)), [12])
X[1] = X[0]
Y = np.sin(X[:, 0]) + X[:, 1] + np.arange(12) % 2 / 10
NOISE = 0.05 + 1e-6


def covariance(a, b):
    def one(p, q):
        r = np.sqrt((0.7 * (p[0] - q[0])) ** 2 + sum((1.6 * (p[1:] - q[1:])) ** 2))
        return 1 + 0.2 * sum(p * q) + 1.3 * (1 + r + r * r / 3) * np.exp(-r)

    return np.array([[one(p, q) for q in b] for p in a])


def plain(x, y, new):
    weights = np.linalg.solve(covariance(x, x) + NOISE * np.eye(len(x)), covariance(x, new)).T
    return weights @ y, covariance(new, new) - weights @ covariance(x, new)


def test_the_posterior_agrees_with_its_twin():
    posterior, (mean, joint) = Posterior.of(Kernel.of(THETA, FACTORS), X, Y), plain(X, Y, NEW)
    assert np.allclose(posterior.predict(NEW), [mean, np.diag(joint)])
    assert np.allclose(posterior.difference(NEW[:1], NEW[1:2]), joint[0, 0] + joint[1, 1] - 2 * joint[0, 1])
    left_out = [Y[row] - plain(np.delete(X, row, 0), np.delete(Y, row), X[[row]])[0][0] for row in range(len(Y))]
    assert np.allclose(posterior.held_out_errors, left_out)
    mean, joint = plain(np.vstack([X, NEW[:3]]), np.append(Y, mean[:3]), NEW)
    assert np.allclose(posterior.believing(NEW[:2]).believing(NEW[2:3]).predict(NEW), [mean, np.diag(joint)])


def test_the_likelihood_and_its_gradient_are_right():
    value, gradient = negative_log_likelihood(THETA, FACTORS, X, Y)
    exact = multivariate_normal(cov=covariance(X, X) + NOISE * np.eye(12)).logpdf(Y)
    assert np.isclose(value + 6 * np.log(2 * np.pi), -exact)
    assert np.allclose(
        gradient, approx_fprime(THETA, lambda t: negative_log_likelihood(t, FACTORS, X, Y)[0]), atol=1e-4
    )


def test_main_effects_lead_to_a_combination_that_was_never_run():
    effects = {name: dict(zip([f"{name}{level}" for level in range(4)], [0, 5, 10, 30], strict=True)) for name in "abc"}
    grid = pd.DataFrame(itertools.product(*effects.values()), columns=list(effects))
    grid["y"] = sum(grid[name].map(effect) for name, effect in effects.items())
    decisions = {name: {"values": list(effect)} for name, effect in effects.items()}
    study = Study(data={"targets": "y"}, optimize={"decisions": decisions, "objectives": {"y": "max"}})
    run = propose(study, grid[grid["y"] <= 50].sample(20, random_state=0), 1).summary.suggestions[0]
    assert run["decisions"] == {"a": "a3", "b": "b3", "c": "c3"}
    assert 60 < run["targets"]["y"]["low"] < 90 < run["targets"]["y"]["high"]


@pytest.mark.slow
def test_campaigns_on_simulated_screens_beat_chance(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    from screens import Screen, simulated_screen

    scores = pd.DataFrame(Screen(simulated_screen(seed)[0]).campaign(seed) for seed in range(2000, 2016)).mean()
    assert scores["mean regret"] < 0.7 * scores["by chance"] and scores["in interval"] > 0.8
