"""The benchmark of advice is fair to setpoint, and its verdicts follow its rules."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import setpoint


@pytest.fixture
def advice(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return import_module("advice")


@pytest.fixture
def plant(advice):
    """A reading of 10 - dose with unit noise must stay under 8. Only doses up to 9 can be set."""
    noise = np.random.default_rng(0).normal(size=4000)
    return advice.Plant(
        table=pd.DataFrame({"dose": [], "y": []}),
        target="y",
        readings=lambda dose: noise + (10 - dose if dose <= 9 else np.nan),
        covered={"dose": np.linspace(0, 9, 181)},
        usual={"dose": 6},
        objective="dose",
        at_most=8,
    )


@pytest.mark.parametrize(
    ("dose", "promise", "verdict", "benefit", "ending"),
    [
        (3.5, 6.5, "right", 1, "within the limit"),
        (4.8, 5.2, "right", 0.5, "within the limit"),
        (6.1, 3.9, "right", 0, "within the limit"),
        (3, 7, "wrong", 0, "breaks the limit"),
        (7, 3, "wrong", 0, "worse than usual"),
        (4.8, 7, "wrong", 0, "misses its promise"),
        (9.5, 0.5, "wrong", 0, "cannot be set"),
    ],
)
def test_verdicts(advice, plant, dose, promise, verdict, benefit, ending):
    judged = advice.judge(plant, pd.Series({"dose": dose, "y_low": promise - 1, "y_high": promise + 1}))
    assert judged[:2] == (verdict, pytest.approx(benefit, abs=0.03))
    assert judged[2].endswith(ending)


def test_a_refusal_has_no_benefit(advice, plant):
    assert advice.judge(plant, None)[:2] == ("refused", 0)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))])
def test_usual_operation_keeps_the_limit_and_leaves_a_gain(advice, seed):
    for name, build in advice.PLANTS.items():
        plant = build(np.random.default_rng(seed))
        setpoint.Study(name=name, data=plant.data, optimize=plant.optimize)
        usual, best = advice.outcomes(plant, [plant.usual]).iloc[0], advice.best_outcome(plant)
        assert usual.kept >= 0.99, name
        assert best.cost < usual.cost, name
        assert abs(usual[plant.target] - best[plant.target]) > 0.5 * plant.readings(**plant.usual).std(), name
