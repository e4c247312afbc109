"""False alarms: tables in which nothing is wrong must come through whole, and without a finding."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from plant_logs import inspected, lagged, plant, steps, wander

from setpoint.examples import catalog
from setpoint.preflight import load_table
from setpoint.study.loading import load_study

HEALTHY = {"plant": (plant, True)}


def healthy(ordered):
    def register(make):
        HEALTHY[make.__name__] = (make, ordered)
        return make

    return register


def grid(*levels):
    return pd.DataFrame(product(*levels), columns=list("abcdef")[: len(levels)])


@healthy(ordered=False)
def law_without_noise(rng):
    x = pd.DataFrame(rng.uniform(1, 5, (rng.choice([20, 40, 300]), 4)), columns=list("abcd"))
    return x.assign(y=[x.a * x.b, x.a / x.b, x.a + 2 * x.b - x.c, x.a * x.b / x.c, x.a * x.b + x.c][rng.integers(5)])


@healthy(ordered=False)
def one_strong_input(rng):
    x = pd.DataFrame(rng.uniform(1, 5, (200, 3)), columns=list("abc"))
    return x.assign(y=10 * x.a + x.b + rng.normal(0, 0.3, 200))


@healthy(ordered=False)
def factorial(rng):
    x = grid(*[np.arange(rng.integers(2, 6)) * 10 for _ in range(rng.integers(3, 6))])
    return x.assign(y=5 + x.a + 0.02 * x.a * x.b + rng.choice([0, 1]) * (x.c + rng.normal(size=len(x))))


@healthy(ordered=False)
def sweep_with_idle_factor(rng):
    x = grid(rng.uniform(1, 9, 6), rng.uniform(1, 9, 5), np.linspace(0, 1, rng.choice([4, 12, 40])))
    return x.assign(y=np.exp(x.a / 5) * np.sin(x.b))


@healthy(ordered=False)
def sweep_of_a_linear_factor(rng):
    x = grid(rng.uniform(1, 9, 4), rng.uniform(1, 9, 3), np.linspace(0, 1, rng.choice([6, 12, 40])))
    return x.assign(y=np.sqrt(x.a) + x.b * x.c)


@healthy(ordered=False)
def sorted_by_a_factor(rng):
    x = pd.DataFrame(rng.uniform(1, 5, (150, 3)), columns=list("abc")).sort_values("a")
    return x.assign(y=np.sin(x.a) + x.b + rng.normal(0, 0.1, 150))


@healthy(ordered=False)
def sorted_by_load(rng):
    load = np.sort(rng.uniform(100, 220, 600)).round(2)
    x = pd.DataFrame({"load": load} | {name: load * rng.normal(1, 0.05, 600) for name in ("air", "fuel")})
    return x.assign(y=load + 0.2 * x.air + rng.normal(0, 2, 600))


@healthy(ordered=False)
def sorted_by_a_rounded_target(rng):
    x = pd.DataFrame(rng.uniform(1, 5, (400, 3)), columns=list("abc"))
    return x.assign(y=(6 * x.a + 3 * x.b + rng.normal(size=400)).round()).sort_values("y")


@healthy(ordered=False)
def counts(rng):
    x = pd.DataFrame(rng.integers(0, 6, (300, 3)), columns=list("abc"))
    return x.assign(y=rng.poisson(rng.choice([0.05, 1]) * (0.2 + x.a + x.b)))


@healthy(ordered=False)
def sparse_recipes(rng):
    recipes = rng.uniform(0.5, 5, (40, 12)) * (rng.random((40, 12)) < rng.choice([0.2, 0.7]))
    x = pd.DataFrame(np.repeat(recipes, rng.integers(3, 25, 40), axis=0)).add_prefix("part")
    x["temp"] = rng.uniform(150, 450, len(x))
    return x.assign(y=(x.part0 + x.part1) * x.temp / 100 + rng.normal(0, 0.2, len(x)))


@healthy(ordered=True)
def coarse_target(rng):
    x = plant(rng)
    digit = rng.choice([0.2, 0.5, 1, 2])
    return x.assign(y=(lagged(x.y, rng.choice([1, 10, 50])) / digit).round() * digit)


@healthy(ordered=True)
def coarse_inputs(rng):
    x = plant(rng)
    return x.assign(temp=lagged(x.temp, 20).round(), pressure=x.pressure.round(), air=(x.air / 2).round())


@healthy(ordered=True)
def smooth_slow_target(rng):
    x = plant(rng)
    return x.assign(y=lagged(lagged(x.y, rng.choice([20, 100])), 40).round(rng.choice([1, 2, 3, 6])))


@healthy(ordered=True)
def set_points_held_for_hours(rng):
    x = plant(rng).assign(a=steps(rng, 2000, 240), b=steps(rng, 2000, 400, [0, 50, 100, 25, 75]))
    x.loc[1900:, "b"] = 60
    return x.assign(y=x.y + lagged(3 * x.a + x.b / 20, 10))


@healthy(ordered=True)
def step_tests_without_noise(rng):
    x = pd.DataFrame({"a": steps(rng, 2000, 100), "b": steps(rng, 2000, 150)})
    return x.assign(y=lagged(x.a + np.sqrt(x.b), rng.choice([1, 3, 20])).round(rng.choice([2, 4, 12])))


@healthy(ordered=True)
def steps_beside_a_noisy_bystander(rng):
    return step_tests_without_noise(rng).assign(ambient=20 + wander(rng, 2000))


@healthy(ordered=True)
def level_that_integrates(rng):
    x = pd.DataFrame({"a": steps(rng, 2000, 60), "b": steps(rng, 2000, 90)})
    return x.assign(y=(x.a - x.b).cumsum(), ambient=20 + wander(rng, 2000))


@healthy(ordered=True)
def pumps(rng):
    x = plant(rng)
    on = steps(rng, 2000, rng.choice([30, 200]), [0, 1, 1, 1])
    on[:20], on[-20:] = 0, 1
    flow, current = (on * (level + rng.normal(0, 0.5, 2000)) for level in (20, 35))
    return x.assign(pump=on, flow=flow, current=current, y=x.y + lagged(flow, 10) / 5)


@healthy(ordered=True)
def dosing_line(rng):
    on = steps(rng, 2000, 100, [0, 1, 1, 1, 1, 1])
    on[:20], on[-20:] = 0, 1
    x = plant(rng)[["feed"]].assign(pump=on, flow=on * (20 + rng.normal(0, 0.5, 2000)))
    return x.assign(y=x.feed - lagged(x.flow, 5) + rng.normal(0, 0.3, 2000))


@healthy(ordered=True)
def batches(rng):
    age = np.tile(np.arange(80), 25)
    heat = np.repeat(rng.uniform(60, 90, 25), 80)
    x = pd.DataFrame({"age": age, "heat": heat, "dose": (age > 20) * (5 + rng.normal(0, 0.1, 2000))})
    x["temp"] = 20 + (heat - 20) * (1 - np.exp(-age / 10)) + rng.normal(0, 0.2, 2000)
    return x.assign(y=100 * (1 - np.exp(-age * heat / 3000)) + rng.normal(0, rng.choice([0, 0.5]), 2000))


@healthy(ordered=True)
def smooth_simulation(rng):
    t = np.arange(3000)
    x = pd.DataFrame({name: 5 + np.sin(t / rng.uniform(20, 400) + rng.uniform(0, 6)) for name in "abc"})
    return x.assign(y=lagged(x.a * x.b + np.sqrt(x.c), 15)).round(rng.choice([3, 5, 12]))


def plant_that_follows_its_load(rng):
    load = wander(rng, 1500)
    x = pd.DataFrame({f"tag{i}": 9 * i + load + rng.normal(0, 0.012 * i, 1500) for i in range(1, 9)})
    return x.assign(y=200 + 30 * load + rng.normal(0, 0.2, 1500))


@pytest.mark.parametrize("seeds", [[0], pytest.param(range(1, 6), marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_table_has_no_finding(name, seeds):
    make, ordered = HEALTHY[name]
    for seed in seeds:
        found = inspected(make(np.random.default_rng(seed)), ordered=ordered)
        assert not found.findings, seed
        assert found.remaining.all() and found.measured.all() and not found.dropped


@pytest.mark.parametrize("name", catalog.NAMES)
def test_an_example_keeps_its_inputs(name, tmp_path):
    found = load_table(load_study(catalog.write(name, tmp_path)[0], ())).inspection
    assert not found.dropped
    assert not {"leak", "clock"} & {finding.code for finding in found.findings}
