"""Each recommendation comes with its reasons, and each scenario with a row."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import advise, in_turn, model, reactor, reactor_yield, write_study

import setpoint
from setpoint.decision.explanation.advice import alternatives_table, nearest_table, rank_fronts, setpoints_table
from setpoint.decision.problem.problem import Problem
from setpoint.decision.ranking.fronts import Solution
from setpoint.results.result import closing_lines
from setpoint.study.optimize import Optimize
from setpoint.training import ensemble

SMOOTH = {"kind": "polynomial", "members": 3}
BOTH = {"yield": "max", "waste": "min"}
T_AND_P = {"T": "auto", "P": "auto"}


def delivered(frame, **data):
    """Refitted on all rows, so that it knows which were test rows."""
    done = model(frame, data, model=SMOOTH)
    everything = np.ones(len(done.dataset.y), bool)
    return ensemble.train(done.training_data, done.selection, everything, in_turn, done.assessment.free_run)[0]


def table_of(predictor, **section):
    advice = advise(predictor, **section)
    return setpoints_table(Problem.of(Optimize(**section), predictor, 0).spec, advice.setpoints), advice


@pytest.fixture(scope="module")
def predictor():
    return delivered(reactor(600), targets=["yield", "waste"])


def recommend(predictor, **section):
    (point,) = advise(predictor, **{"decisions": T_AND_P, "objectives": {"yield": "max"}} | section).explained
    return point


def test_the_benefit_is_the_true_one_and_names_its_basis(predictor):
    for section, over in [({}, "typical"), ({"current": {"T": 320, "P": 3}}, "current")]:
        point = recommend(predictor, **section)
        before, after = (reactor_yield(point.held | each.decisions) for each in (point.benefit, point))
        assert point.benefit.objectives["yield"].improvement == pytest.approx(after - before, abs=0.5)
        assert point.benefit.objectives["yield"].exceeds_error
        assert point.benefit.over == over
        assert f"{over} operation" in point.benefit.text
    assert point.benefit.decisions == {"T": 320, "P": 3}


def test_a_benefit_within_the_error_or_from_outside_the_data_is_not_claimed(predictor):
    slight = recommend(predictor, decisions={"T": "auto"}, current={"T": 347}).benefit
    assert slight.objectives["yield"].exceeds_error is False
    assert "within the model's error" in slight.text
    assert recommend(predictor, current={"T": 450, "P": 5}).benefit.objectives["yield"].exceeds_error is None


def test_typical_operation_ignores_the_bounds_and_may_break_a_limit(predictor):
    benefit = recommend(predictor, decisions={"T": [380, 400], "P": "auto"}, constraints=["P <= 3"]).benefit
    assert benefit.decisions["T"] == pytest.approx(350, abs=10)
    assert benefit.objectives["yield"].improvement < 0
    assert benefit.breaks == ["P <= 3"]


def test_typical_operation_of_a_recipe_is_a_recipe():
    frame = pd.DataFrame(100 * np.random.default_rng(0).dirichlet([1, 1, 1], 300), columns=list("abc"))
    frame["y"] = frame.eval("-(a - 40) ** 2 - (b - 30) ** 2") / 100 + np.random.default_rng(1).normal(0, 0.1, 300)
    made = delivered(frame, inputs=list("abc"), targets=["y"])
    point = recommend(made, decisions=dict.fromkeys("abc", "auto"), objectives={"y": "max"})
    assert sum(point.benefit.decisions.values()) == pytest.approx(100, abs=0.1)
    assert point.active_constraints == []


@pytest.mark.parametrize(
    ("section", "active"),
    [
        ({"decisions": {"T": "auto"}, "constraints": ["waste <= 50"]}, []),
        ({"decisions": {"T": "auto", "P": [2, 6]}}, [("bound", "P")]),
        ({"decisions": {"T": "auto", "P": [2, 60]}}, [("data", "P")]),
        ({"decisions": {"T": "auto", "P": {"move": 1, "step": 0.5}}, "current": {"P": 4}}, [("move", "P")]),
        ({"constraints": ["waste <= 11", "T <= 390"]}, [("constraint", "waste <= 11")]),
    ],
)
def test_only_the_active_constraints_are_named(predictor, section, active):
    assert [(limit.kind, limit.name) for limit in recommend(predictor, **section).active_constraints] == active


def test_one_point_has_no_stability_and_no_alternatives(predictor):
    point = recommend(predictor)
    assert (point.stability, point.alternatives) == (None, [])


def test_alternatives_differ_in_their_decisions_and_state_their_trade(predictor):
    point = recommend(predictor, objectives=BOTH)
    assert point.alternatives
    settings = np.array([list(each.decisions.values()) for each in (point, *point.alternatives)]) / [100, 8]
    apart = np.abs(settings[:, None] - settings).max(axis=2)
    assert (apart + np.eye(len(apart)) > 0.24).all()
    for other in point.alternatives:
        assert other.improvements["waste"] == pytest.approx(point.objectives["waste"] - other.objectives["waste"])
        assert other.improvements["waste"] * other.improvements["yield"] < 0
    assert point.stability == recommend(predictor, objectives=BOTH).stability


@pytest.mark.parametrize(("weight", "least", "most"), [(1, 0.25, 0.75), (3, 1, 1)])
def test_a_near_tie_is_unstable_and_a_clear_choice_is_not(predictor, weight, least, most):
    objectives = {"yield": {"goal": "max", "weight": weight}, "waste": {"goal": "min", "weight": 1}}
    problem = Problem.of(Optimize(decisions={"P": "auto"}, objectives=objectives), predictor, 0)
    scenario = problem.spec.scenarios[0]
    ends = problem.spec.rows(np.array([[2.0], [8.0]]), scenario)
    problem.spec.objectives |= {
        name: each.model_copy(update={"veto": np.inf}) for name, each in problem.spec.objectives.items()
    }
    (point,) = rank_fronts(problem, [Solution(scenario, ends)]).explained
    assert least <= point.stability.preferences <= most
    assert ("close call" in point.stability.text) == (weight == 1)


def test_members_that_disagree_count_by_their_weight(predictor):
    first = predictor.blend.members[0]
    scale = first.target_scale
    contrary = replace(first, target_scale=replace(scale, spread=scale.spread * [-1, 1]))
    blend = replace(predictor.blend, members=(first, contrary), weights=np.array([[0.99, 0.99], [0.01, 0.01]]))
    point = recommend(replace(predictor, blend=blend), objectives=BOTH, trust="box")
    assert point.stability.members == pytest.approx(0.99)


def test_every_scenario_has_a_row(predictor):
    spec = {"decisions": T_AND_P, "objectives": BOTH, "constraints": ["waste + 2 * feed <= 40"]}
    table, _ = table_of(predictor, **spec, scenarios={"feed": [12, 19, 40]})
    assert table["status"].tolist() == ["supported", "infeasible", "not covered"]
    assert table["T"].notna().tolist() == [True, False, False]
    assert (table["rows_near"] > 0).tolist() == [True, True, False]
    assert table["yield_error_near"][0] == pytest.approx(0.5, abs=0.3)
    refused, advice = table_of(predictor, **spec, scenarios={"feed": [19, 40]})
    assert advice.refusal
    assert (list(refused), len(refused)) == (list(table), 2)


def test_a_scenario_that_only_training_rows_cover_is_untested():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"load": np.r_[rng.uniform(100, 220, 450), rng.uniform(100, 150, 150)], "a": rng.random(600)})
    frame["y"] = frame.eval("load / 50 - 4 * (a - 0.5) ** 2") + rng.normal(0, 0.02, 600)
    made = delivered(frame, targets=["y"], ordered=True)
    table, advice = table_of(made, decisions={"a": "auto"}, objectives={"y": "max"}, scenarios={"load": [120, 210]})
    assert table["status"].tolist() == ["supported", "untested"]
    assert "scenario_untested" in [finding.code for finding in advice.findings]


@pytest.mark.slow
def test_the_coal_unit_is_untested_at_high_load(real_data):
    frame = pd.read_csv(real_data / "coal-unit-idaes" / "data_small.csv").rename(columns={"Unnamed: 0": "time"})
    frame["time"] = pd.to_datetime(frame["time"])
    made = delivered(frame, time="time", inputs=["1JT66801S", "BG3506A", "S831"], targets=["DGS3"])
    table, _ = table_of(
        made, decisions={"BG3506A": "auto"}, objectives={"DGS3": "min"}, scenarios={"1JT66801S": [210, 300]}
    )
    assert table["status"].tolist() == ["untested", "not covered"]
    assert table["rows_near"][0] > 0
    assert "to 154" in table["note"][0]


def test_users_columns_keep_their_names_and_values():
    names = {"T": "status", "P": "yield_low", "feed": "note", "catalyst": "file", "waste": "yield_gain"}
    made = delivered(reactor().rename(columns=names), targets=["yield", "yield_gain"])
    spec = {"decisions": {"status": "auto", "yield_low": "auto"}, "scenarios": {"note": [15]}}
    table, advice = table_of(made, **spec, objectives={"yield": "max", "yield_gain": "min"})
    theirs = ["note", "status", "yield_low", "yield", "yield_gain"]
    assert table[theirs].equals(advice.pareto[theirs][:1])
    assert table["yield_low_"][0] < table["yield"][0]
    assert "real rows" in table["note_"][0]
    others = alternatives_table(advice.explained)
    assert others[theirs].equals(advice.pareto[theirs].iloc[others["rank"] - 1].reset_index(drop=True))
    assert set(nearest_table(advice.explained)["file"]) <= set("ABC")


@pytest.mark.slow
def test_a_run_writes_the_tables_and_labels_extrapolation(project, tmp_path):
    frame = reactor()
    optimize = {"decisions": T_AND_P, "objectives": BOTH, "scenarios": {"feed": [12, 40]}, "trust": "box"}
    optimize |= {"population": 40, "generations": 20}
    study = write_study(tmp_path, frame, {"targets": ["yield", "waste"]}, model=SMOOTH, optimize=optimize)
    result = setpoint.run(study, out=tmp_path / "out")
    assert list(result.pareto) == ["rank", "score", "feed", "T", "P", "yield", "waste"]
    assert result.setpoints["status"].tolist() == ["extrapolation"] * 2
    assert [point["status"] for point in result.summary["champions"]] == ["extrapolation"] * 2
    assert "Champion at feed = 40 (extrapolation)" in "\n".join(closing_lines(result))
    assert "to expect (extrapolation)" in (result.folder / "report.html").read_text(encoding="utf-8")
    nearest = result.table("nearest")
    assert set(nearest["file"]) == {"table.csv"}
    assert nearest["yield"].tolist() == pytest.approx(frame["yield"][nearest["row"] - 2].tolist())
    assert len(result.table("alternatives"))
