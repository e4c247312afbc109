from dataclasses import replace

import moocore
import pytest
from support import advise, model, reactor

from setpoint.common.errors import InputError

BOTH = {"yield": "max", "waste": "min"}


@pytest.fixture(scope="module")
def predictor():
    data = {"targets": ["yield", "waste"], "derived": {"squeeze": "P / feed", "net": "yield - waste"}}
    return model(reactor(600), data).predictor


def test_one_objective_gives_one_best_point(predictor):
    advice = advise(
        predictor, decisions={"T": "auto", "P": {"values": [2, 4]}, "catalyst": "auto"}, objectives={"yield": "max"}
    )
    (best,) = advice.pareto.to_dict("records")
    assert (best["rank"], best["P"], best["catalyst"]) == (1, 4, "B")
    assert best["T"] == pytest.approx(350, abs=6)
    assert advice.held == [{"feed": pytest.approx(15, abs=1)}]


def test_advice_keeps_a_derived_input_within_its_range(predictor):
    limited = replace(predictor, columns=replace(predictor.columns, ranges={"squeeze": (None, 0.3)}))
    advice = advise(limited, decisions={"P": "auto"}, objectives={"yield": "max"}, fixed={"feed": 15})
    assert advice.pareto["P"].tolist() == pytest.approx([4.5], abs=0.01)


def test_a_tiny_search_still_exports_only_feasible_non_dominated_points(predictor):
    front = advise(
        predictor, decisions={"T": "auto", "P": "auto"}, objectives=BOTH, constraints=["T + 10 * P <= 400"],
        population=20, generations=2,
    ).pareto  # fmt: skip
    assert (front["T"] + 10 * front["P"] <= 400).all()
    assert moocore.is_nondominated(front[["yield", "waste"]].to_numpy(), maximise=[True, False]).all()
    assert front["score"].is_monotonic_decreasing


def test_each_scenario_has_its_own_front_and_shows_what_predict_gives(predictor):
    objectives = BOTH | {"cost": {"formula": "3 * P + net / 100", "goal": "min"}}
    front = advise(
        predictor, decisions={"T": "auto", "P": "auto"}, objectives=objectives, scenarios={"feed": [12, 18]},
        fixed={"catalyst": "C"}, constraints=["cost <= 20"],
    ).pareto  # fmt: skip
    assert list(front) == ["rank", "score", "feed", "T", "P", "yield", "waste", "cost"]
    assert front.query("rank == 1")["feed"].tolist() == [12, 18]
    assert front["yield"].tolist() == pytest.approx(predictor.predict(front.assign(catalyst="C"))["yield"].tolist())
    assert front["cost"].max() <= 20


def test_a_limit_out_of_reach_is_named_with_the_closest_value(predictor):
    advice = advise(predictor, decisions={"T": "auto", "P": "auto"}, objectives=BOTH, constraints=["yield >= 99"])
    assert "'yield >= 99'" in advice.refusal
    assert "the closest has yield = " in advice.refusal
    assert advice.pareto.empty


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"decisions": {"Feeed": "auto"}}, "Did you mean 'feed'"),
        ({"decisions": {"yield": "auto"}}, "is a target"),
        ({"decisions": {"squeeze": "auto"}}, "is derived"),
        ({"decisions": {"catalyst": {"values": ["Z"]}}}, "never 'Z'"),
        ({"fixed": {"T": 300}}, "also a decision"),
        ({"objectives": {"profit": "max"}}, "no column 'profit'"),
        ({"constraints": ["T + P"]}, "compares nothing"),
        ({"where": "T > 1000"}, "no row meets"),
    ],
)
def test_mistakes_are_named(predictor, change, said):
    with pytest.raises(InputError, match=said):
        advise(predictor, **{"decisions": {"T": "auto"}, "objectives": BOTH} | change)
