"""Recommendations stay inside the data, allow for the model's error, and move only what the data support."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import advise, model, reactor

from setpoint.predictor.domain import ApplicabilityDomain, Corners

SMOOTH = {"kind": "polynomial", "members": 3}


def trained(frame, formula, noise=0.1, **data):
    frame = frame.assign(y=frame.eval(formula) + np.random.default_rng(1).normal(0, noise, len(frame)))
    return model(frame, {"inputs": list(frame)[:-1], "targets": ["y"]} | data, model=SMOOTH).predictor


def uniform(rows, names, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).uniform(size=(rows, len(names))), columns=list(names))


@pytest.mark.parametrize("others", [0, 18])
def test_no_point_is_in_the_empty_corner_of_an_l(others):
    frame = uniform(900, ["a", "b", *(f"x{n}" for n in range(others))]).query("a < 0.5 or b < 0.5")
    predictor, spec = trained(frame, "3 * a + 3 * b"), {"decisions": {"a": "auto", "b": "auto"}}
    (best,) = advise(predictor, **spec, objectives={"y": "max"}).pareto.to_dict("records")
    assert min(best["a"], best["b"]) < 0.53
    assert best["y"] > 4.2
    rows = pd.DataFrame([frame.median()] * 2).assign(a=[0.8, 0.2], b=0.8)
    assert predictor.predict(rows)["in_domain"].tolist() == [False, True]
    boxed = advise(predictor, **spec, objectives={"y": "max"}, trust="box")
    assert boxed.pareto[["a", "b"]].min(axis=None) > 0.95
    assert {finding.code for finding in boxed.findings} - {"unlike_nearest_rows"} == {"extrapolation"}


def test_no_point_is_in_the_hole_of_a_ring_or_at_a_lone_spike():
    frame = (2 * uniform(1500, "ab") - 1).query("a * a + b * b > 0.4")
    frame.iloc[0] = 0.0
    best = advise(trained(frame, "a * a + b * b", 0.02), decisions={"a": "auto", "b": "auto"}, objectives={"y": "min"})
    assert best.pareto.eval("a * a + b * b")[0] > 0.13


def test_decisions_that_moved_together_keep_their_ratio():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"fuel": rng.uniform(2, 10, 500), "other": rng.uniform(size=500)})
    predictor = trained(frame.assign(air=10 * frame["fuel"] * rng.normal(1, 0.01, 500)), "fuel + 0.1 * air")
    objectives = {"y": "max", "air": "min"}
    front = advise(predictor, decisions={"fuel": "auto", "air": "auto"}, objectives=objectives).pareto
    assert (front["air"] / front["fuel"]).between(9.7, 10.3).all()
    assert np.ptp(front["fuel"]) > 7


def test_the_parts_of_a_recipe_keep_their_sum_unasked():
    frame = pd.DataFrame(100 * np.random.default_rng(0).dirichlet([2, 2, 2, 2], 300), columns=list("abcd"))
    predictor = trained(frame, "a + 0.5 * b", 1)
    advice = advise(predictor, decisions=dict.fromkeys("abc", "auto"), objectives={"y": "max", "a": "min"})
    assert advice.pareto.eval("a + b + c").to_numpy() + advice.held[0]["d"] == pytest.approx(100, abs=1e-3)
    assert len(advice.pareto) > 20
    assert "No decision is left" in advise(predictor, decisions={"a": "auto"}, objectives={"y": "max"}).refusal


def test_a_constant_decision_and_one_that_follows_a_condition_are_held():
    frame = uniform(400, ["load", "free"]).eval("air = 5 * load + 2").assign(speed=7.0)
    frame["y"] = frame.eval("load + free") + np.random.default_rng(1).normal(0, 0.05, 400)
    spec = {"decisions": dict.fromkeys(["free", "air", "speed"], "auto"), "objectives": {"y": "max"}}
    predictor = model(frame, {"targets": ["y"]}, model=SMOOTH, optimize=spec).predictor
    advice = advise(predictor, **spec, scenarios={"load": [0.2, 0.8]})
    assert advice.pareto[["air", "speed"]].to_numpy() == pytest.approx(np.array([[3, 7], [6, 7]]), abs=1e-3)
    assert advice.pareto["free"].min() > 0.95
    said = " ".join(finding.message for finding in advice.findings if finding.code == "decision_held")
    assert "followed 'load'" in said
    assert "'speed' is held" in said


def test_promoters_that_never_met_are_not_mixed():
    rng = np.random.default_rng(0)
    loadings = np.eye(30)[rng.choice(30, 900, p=[0.25, 0.25, *[0.5 / 28] * 28])] * rng.uniform(1, 5, (900, 1))
    predictor = trained(pd.DataFrame(loadings).add_prefix("m"), "m0 + 2 * m1")
    best = advise(predictor, decisions={"m0": "auto", "m1": "auto"}, objectives={"y": "max"}).pareto
    assert (best["m0"][0], best["m1"][0]) == pytest.approx((0, 5), abs=0.2)


def test_a_scenario_beyond_the_data_says_so_and_spares_the_others():
    predictor = trained(uniform(300, ["a", "load"]), "a + load")
    advice = advise(predictor, decisions={"a": "auto"}, objectives={"y": "max"}, scenarios={"load": [0.5, 3]})
    assert advice.pareto["load"].tolist() == [0.5]
    assert any("do not cover load = 3" in finding.message for finding in advice.findings)


@pytest.mark.parametrize(("limits", "least", "most"), [("on_readings", 0.92, 0.985), ("on_average", 0.5, 0.85)])
def test_readings_meet_an_active_limit(limits, least, most):
    predictor = trained(uniform(1500, ["lime", "other"]), "300 - 200 * lime", noise=10)
    spec = {"decisions": {"lime": "auto"}, "objectives": {"lime": "min"}, "constraints": ["y <= 200"]}
    lime = advise(predictor, **spec, limits=limits).pareto["lime"][0]
    assert least < np.mean(300 - 200 * lime + np.random.default_rng(2).normal(0, 10, 20_000) <= 200) < most


def test_a_limit_keeps_its_margin_beside_an_equality_and_a_sum_out_of_reach_is_named():
    predictor, spec = (
        trained(uniform(500, "ab"), "a"),
        {"decisions": {"a": "auto", "b": "auto"}, "objectives": {"a": "max"}},
    )
    assert advise(predictor, **spec, constraints=["a + b == 1 and y <= 0.6"]).pareto["a"][0] < 0.47
    assert "'a + b == 5'" in advise(predictor, **spec, constraints=["a + b == 5"]).refusal


def test_a_limit_that_only_the_average_meets_is_refused_with_the_way_out():
    predictor = trained(uniform(500, "ab"), "a", noise=0.1)
    advice = advise(predictor, decisions={"a": "auto"}, objectives={"a": "min"}, constraints=["y >= 0.9"])
    assert "no room for error" in advice.refusal
    assert "on_average" in advice.refusal


@pytest.mark.parametrize(("rows", "inputs"), [(60, 3), (400, 10), (600, 80)])
def test_ordinary_new_rows_are_in_the_domain(rows, inputs):
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(inputs, inputs)) * 0.7 ** np.arange(inputs).clip(max=6)[:, None]
    frame = pd.DataFrame(rng.normal(size=(rows + 1000, inputs)) @ mixing).add_prefix("x")
    frame["y"] = frame["x0"] + rng.normal(size=len(frame))
    predictor = model(frame[:rows], {"inputs": list(frame)[:-1], "targets": ["y"]}, model={"kind": "ridge"}).predictor
    assert predictor.predict(frame[rows:])["in_domain"].mean() > 0.8


def test_every_recommended_point_is_in_the_domain():
    predictor = model(reactor(), {"targets": ["yield", "waste"]}, model=SMOOTH).predictor
    decisions = {"T": [200, 500], "P": [0, 20], "catalyst": "auto"}
    advice = advise(predictor, decisions=decisions, objectives={"yield": "max", "waste": "min"})
    assert predictor.predict(advice.pareto.assign(**advice.held[0]))["in_domain"].all()


@settings(max_examples=25)
@given(st.integers(2, 300), st.integers(1, 5), st.integers(0, 3), st.integers(0, 99))
def test_no_real_row_lies_in_a_corner_or_outside_the_box(rows, columns, digits, seed):
    rng = np.random.default_rng(seed)
    raw = (rng.normal(size=(rows, columns)) @ rng.normal(size=(columns, columns))).round(digits)
    assert not ApplicabilityDomain.of(raw, np.zeros(columns, bool), np.ones(3)).beyond_range(raw).any()
    raw[rng.random(raw.shape) < 0.05] = np.nan
    assert not Corners.find(raw, np.arange(columns), np.arange(columns), 1.0, 0.0).excess(raw).any()
