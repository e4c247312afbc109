"""A model is never flattered, and carries no recommendation unless it beats chance."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from support import QUICK, advise, model, reactor, tank

from setpoint.common.timeline import Timeline
from setpoint.predictor.delay import Delay
from setpoint.predictor.predictor import Predictor
from setpoint.training.blending import blend_weights

LINEAR = {"kind": "linear", "members": 1}


def walks(seed):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(2000, 4)).cumsum(axis=0), columns=list("abcy"))


def test_a_random_walk_gives_no_recommendation():
    done = model(walks(0), {"targets": ["y"]})
    assert done.assessment.metrics["y"]["r2"] < 0.1
    assert (
        "no better than by chance" in advise(done.predictor, decisions={"a": "auto"}, objectives={"y": "max"}).refusal
    )


@pytest.mark.slow
def test_random_walks_and_pure_noise_seldom_pass():
    passed = [not model(walks(seed), {"targets": ["y"]}, model=LINEAR).assessment.no_skill for seed in range(40)]
    noise = [pd.DataFrame(np.random.default_rng(s).normal(size=(25, 4)), columns=list("abcy")) for s in range(40)]
    passed += [not model(frame, {"targets": ["y"]}, model=LINEAR).assessment.no_skill for frame in noise]
    assert sum(passed) <= 2


def test_a_drifting_target_passes_on_its_changes():
    frame = walks(1).assign(a=np.random.default_rng(0).normal(size=2000))
    frame["y"] = 2 * frame["a"] + 4 * np.sin(np.arange(2000) / 90)
    done = model(frame, {"inputs": ["a"], "targets": ["y"], "ordered": True}, model=LINEAR)
    assert done.assessment.metrics["y"]["r2"] < 0.5
    assert not done.assessment.no_skill


@pytest.mark.parametrize(
    "sections",
    [
        {"model": {"kind": "auto"}},
        {"model": {"kind": "narx", "members": 1, "hidden": [2]}},
        {"model": {"kind": "rbf", "trainer": "ols", "nodes": 4, "lags": 3, "pca": 0.9, "outliers": 3, "members": 1}},
        {"model": QUICK | {"epochs": 20}, "search": {"method": "factorial", "space": {"hidden": [2, 6]}, "folds": 2}},
    ],
    ids=["auto", "narx", "rbf", "factorial"],
)
@pytest.mark.slow
def test_nothing_is_fitted_on_the_test_rows(sections):
    data, frame = {"targets": ["level"], "time": "stamp", "target_delay": 5}, tank(400)
    spoilt = frame.copy()
    spoilt.loc[320:, ["valve", "level"]] *= 1.2
    first, second = (model(table, data, **{"search": {"folds": 2}} | sections).predictor for table in (frame, spoilt))
    pd.testing.assert_frame_equal(first.predict(frame), second.predict(frame), check_exact=True)


def test_one_factorial_design_is_enough_and_gets_a_simple_model():
    frame = pd.DataFrame([*product([-1, 1], repeat=3), *[(0, 0, 0)] * 3], columns=list("abc"))
    frame["y"] = 50 + 8 * frame["a"] - 5 * frame["b"] + np.random.default_rng(0).normal(0, 0.5, len(frame))
    done = model(frame, {"targets": ["y"]}, model={"kind": "auto"})
    assert done.assessment.metrics["y"]["r2"] > 0.9
    assert not done.assessment.no_skill
    between = pd.DataFrame(product([-0.5, 0.5], repeat=3), columns=list("abc"))
    straight = 50 + 8 * between["a"] - 5 * between["b"]
    assert done.predictor.predict(between)["y"].to_numpy() == pytest.approx(straight.to_numpy(), abs=0.6)


def test_blending_favours_the_accurate_and_between_equals_the_simple():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(4000, 3)) * [1, 2, 30]
    assert blend_weights(errors, np.arange(4000) // 200, np.zeros(3)) == pytest.approx([0.8, 0.2, 0], abs=0.03)
    assert blend_weights(np.tile(errors[:20, :1], 2), np.arange(20), np.array([1.0, 0])).tolist() == [0, 1]


def test_a_delay_in_rows_and_in_time():
    measured = np.array([1, np.nan, 3, np.nan, np.nan, np.nan])
    timeline = Timeline(np.arange(6) == 0, np.array([0, 60, 120, 600, 660, 720.0]))
    assert Delay(2).arrivals(measured, timeline).known.tolist() == [0, 0, 1, 1, 2, 2]
    assert Delay(3, 180).arrivals(measured, timeline).known.tolist() == [0, 0, 0, 2, 2, 2]


def drifting(seed, every=1):
    frame = reactor(3000, seed)[["T", "P", "waste"]]
    frame["waste"] = frame.eval("0.05 * T + P") + np.random.default_rng(seed).normal(0, 0.05, 3000).cumsum()
    return frame.assign(waste=frame["waste"][::every])


@pytest.mark.parametrize("every", [1, 20])
def test_measurements_correct_drift_once_they_have_arrived_and_no_sooner(every, tmp_path):
    done = model(drifting(0, every), {"targets": ["waste"], "ordered": True, "target_delay": 8}, model=LINEAR)
    assert done.assessment.metrics["waste"]["rmse"] < 0.3 * done.assessment.baselines["waste"]["last value"]
    done.predictor.save(tmp_path)
    predictor, frame = Predictor.load(tmp_path), drifting(1, every)
    informed, free = predictor.predict(frame), predictor.predict(frame.drop(columns="waste"))
    assert (informed["waste"] - frame["waste"]).std() < 0.5 * (free["waste"] - frame["waste"]).std()
    assert 0.8 < frame["waste"].between(informed["waste_low"], informed["waste_high"]).sum() * every / 3000 < 0.98
    frame.loc[1000:, "waste"] += 5
    changed = (predictor.predict(frame) != informed).drop(columns="waste_measured").any(axis=1)
    assert changed.idxmax() == 1008
