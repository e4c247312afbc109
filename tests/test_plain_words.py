"""Slips that are caught, and doubts that are said aloud."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from support import advise, model, reactor, suggested, write_study

import setpoint
from setpoint.common.errors import InputError
from setpoint.common.formula import formula
from setpoint.decision.explanation.gains import MOST_SCENARIOS, gains
from setpoint.decision.problem.problem import Problem
from setpoint.results.result import closing_lines
from setpoint.study.categories import absent_categories
from setpoint.study.data import Data
from setpoint.study.optimize import Optimize

SMOOTH = {"kind": "polynomial", "members": 3}
ASK = {"decisions": {"T": "auto", "catalyst": "auto"}, "objectives": {"yield": "max"}, "generations": 10}


@pytest.fixture(scope="module")
def predictor():
    frame = reactor().replace({"catalyst": {"A": "P1-L3", "B": "P1-L4", "C": "P2"}})
    return model(frame, {"targets": ["yield", "waste"]}, model=SMOOTH).predictor


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"constraints": ["catalyst != 'P1L4'"]}, "Did you mean 'P1-L4'"),
        ({"where": "T > 0 and not 'P1L4' == Catalyst"}, "Did you mean 'P1-L4'"),
        ({"objectives": {"cost": {"goal": "min", "formula": "where(catalyst == 'P1L4', 2, T)"}}}, "mean 'P1-L4'"),
        ({"constraints": ["catalyst != P1-L4"]}, "in quotes: 'P1-L4'"),
    ],
)
def test_a_misspelt_category_is_refused(predictor, section, message):
    with pytest.raises(InputError, match=message):
        Problem.of(Optimize(**ASK | section), predictor, 0)


def test_a_category_is_matched_despite_case_and_spaces(predictor):
    assert advise(predictor, **ASK).champions["catalyst"].item() == "P1-L4"
    assert advise(predictor, **ASK, constraints=["catalyst != 'p1 - l4'"]).champions["catalyst"].item() != "P1-L4"


def test_keep_and_derived_warn_of_a_category_that_is_absent():
    data = Data(targets=["yield"], keep="catalyst != 'a'", derived={"b": "catalyst == 'B'", "d": "catalyst == 'D'"})
    found = [each.message.split(":")[0] for each in absent_categories(data, reactor())]
    assert found == ["data.keep", "data.derived.d"]


def test_a_percent_sign_gets_its_own_hint():
    with pytest.raises(InputError, match="Leave out the % sign") as error:
        formula("yld >= 90%")
    assert "backticks" not in str(error.value)


def test_gains_are_measured_in_each_scenario_and_only_where_there_are_data():
    rng = np.random.default_rng(0)
    load = rng.uniform(100, 200, 500)
    air = 10 * load + rng.uniform(-100, 100, 500)
    frame = pd.DataFrame({"load": load, "air": air, "o2": air * load / 1e4 + rng.normal(0, 0.02, 500)})
    predictor = model(frame, {"targets": ["o2"]}, model=SMOOTH).predictor

    def table(loads):
        section = Optimize(decisions={"air": "auto"}, objectives={"o2": "min"}, scenarios={"load": loads})
        return gains(Problem.of(section, predictor, 0)).set_index("scenario")

    found = table([120, 180, 400])
    assert found["gain"].tolist() == pytest.approx([0.012, 0.018, np.nan], rel=0.05, nan_ok=True)
    assert found.loc["load = 120", ["from", "to"]].tolist() == pytest.approx([1100, 1300], abs=40)
    assert found.loc["load = 400", "verdict"] == "not covered"
    assert len(table(list(range(110, 190, 4)))) <= MOST_SCENARIOS


def test_nearest_rows_that_disagree_are_a_warning(predictor):
    lowered = replace(predictor, sample=replace(predictor.sample, y=predictor.sample.y - [30, 0]))
    codes = [[each.code for each in advise(own, **ASK).findings] for own in (predictor, lowered)]
    assert ["unlike_nearest_rows" in each for each in codes] == [False, True]


def test_a_doubt_says_that_it_is_without_measurements():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=400), "y": rng.normal(size=400).cumsum()})
    for delay in ({}, {"target_delay": 1}):
        no_skill = model(
            frame, {"targets": ["y"], "ordered": True} | delay, model={"kind": "linear"}
        ).predictor.no_skill
        assert ("no measurements" in no_skill["y"]) == bool(delay)


def test_typical_operation_may_miss_a_limit_by_the_margin_alone(predictor):
    ask = ASK | {"decisions": {"P": "auto"}}
    usual = advise(predictor, **ask | {"objectives": {"waste": "min"}}).explained[0].benefit.objectives["waste"].before
    gain = advise(predictor, **ask, constraints=[limit := f"waste <= {usual + 0.01}"]).explained[0].benefit
    assert gain.objectives["yield"].improvement < 0
    assert gain.breaks == [limit]
    assert "once the margin for error is counted" in gain.text


def test_a_held_decision_is_not_said_to_be_set(tmp_path):
    frame = reactor().assign(air=lambda frame: 3 * frame["feed"])
    predictor = model(frame, {"targets": ["yield"], "ignore": ["waste"]}, model=SMOOTH).predictor
    (champion,) = advise(predictor, **ASK | {"decisions": {"T": "auto", "air": "auto"}}).explained
    summary = {"metrics": {}, "files": [], "champions": [champion.as_summary()]}
    setting, holding, *_ = closing_lines(SimpleNamespace(summary=summary, warnings=[], folder=tmp_path))
    assert "air" not in setting
    assert holding.startswith("  holding air = ")


@pytest.mark.parametrize(("bounds", "warned"), [([30, 120], True), ([250, 320], False)])
def test_suggest_warns_of_bounds_that_miss_the_data(tmp_path, bounds, warned):
    optimize = {"decisions": {"T": bounds, "catalyst": {"values": ["A", "new"]}}, "objectives": {"yield": "max"}}
    study = {"data": {"targets": ["yield"]}, "optimize": optimize | {"constraints": ["catalyst == 'NEW'"]}}
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    result = suggested(tmp_path / "study.yaml", reactor(12)[["T", "catalyst", "yield"]], 1, out=tmp_path / "out")
    assert ("bounds_outside_data" in [each["code"] for each in result.warnings]) == warned
    assert result.table("suggestions")["catalyst"].item() == "new"


def test_export_names_its_optional_inputs(tmp_path):
    pytest.importorskip("onnx")
    from setpoint.commands.export import export

    data = {"targets": ["waste"], "inputs": ["T", "P"], "ordered": True, "target_delay": 1}
    model(reactor(), data, model={"kind": "linear"}).predictor.save(tmp_path / "model")
    assert "optionally 'waste'" in export(tmp_path / "model", tmp_path / "a.onnx")


def test_init_takes_no_marker_for_a_unit_and_owns_up_to_a_guessed_goal(tmp_path):
    header, rows = reactor(60).rename_axis("NAME").to_csv(lineterminator="\n").split("\n", 1)
    (tmp_path / "table.csv").write_text(f"{header}\nTYPE{',DATA' * 6}\n{rows}")
    setpoint.init(tmp_path / "table.csv", ["waste"], output=tmp_path / "study.yaml")
    text = (tmp_path / "study.yaml").read_text(encoding="utf-8")
    assert " DATA;" not in text
    assert "waste: {goal: min}  # a guess" in text


@pytest.mark.slow
def test_a_run_without_scenarios_writes_its_champion_as_a_setpoint(project, tmp_path):
    data = {"targets": ["yield", "waste"], "keep": "catalyst != 'c'"}
    study = write_study(tmp_path, reactor(), data, model=SMOOTH, optimize=ASK)
    result = setpoint.run(study, out=tmp_path / "out", workers=1)
    (row,) = result.setpoints.to_dict("records")
    assert row["T"] == pytest.approx(result.pareto["T"][0])
    assert row["yield_low"] < row["yield"] < row["yield_high"]
    assert "category_absent" in [each["code"] for each in result.warnings]
