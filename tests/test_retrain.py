"""Retraining through the real flow. Its judgement alone is in test_review.py."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from dataclasses import replace

import pandas as pd
import pytest
from support import command, reactor, tank, write_study

import setpoint
from setpoint.flows.embedded import run_flow
from setpoint.flows.request import FlowRequest
from setpoint.results.manifest import summary_in
from setpoint.retraining.current import Current
from setpoint.retraining.identity import registry_state
from setpoint.retraining.outcome import outcome_lines, outcome_markdown
from setpoint.study.loading import load_study
from setpoint.tracking.registry import Registered
from setpoint.tracking.store import Store

DATA = {"targets": ["yield"], "ignore": ["waste"]}
MODEL = {"kind": "polynomial"}
OPTIMIZE = {"decisions": {"T": "auto"}, "objectives": {"yield": "max"}, "population": 20, "generations": 10}


def changed(rows, seed):
    """The best temperature is 20 degrees higher."""
    frame = reactor(rows, seed)
    return frame.assign(**{"yield": frame["yield"] + 0.32 * (frame["T"] - 350) - 3.2})


def study_of(project, name, *frames, **sections):
    return write_study(project / name, pd.concat(frames), DATA, name, **{"model": MODEL} | sections)


def decision(result):
    return result.summary["decision"]


def current_run(name):
    return summary_in(Current.of(name).folder).get("run_id")


@pytest.mark.slow
def test_a_changed_process_is_promoted_and_can_be_rolled_back(project, tmp_path):
    first = setpoint.run(study_of(project, "life", reactor(250), optimize=OPTIMIZE))
    idle = setpoint.retrain(project / "life/study.yaml", out=tmp_path / "idle")
    assert (decision(idle), current_run("life")) == ("unchanged", first.run_id)

    study = study_of(project, "life", reactor(250), changed(300, 1), optimize=OPTIMIZE)
    (Current.of("life").folder / "notes.txt").write_text("mine")
    second = setpoint.retrain(study)
    assert (decision(second), current_run("life")) == ("promoted", second.run_id)
    assert second.pareto["T"][0] > first.pareto["T"][0] + 5
    assert second.summary["moved"][0].startswith("The recommendation moved: T from")
    assert len(setpoint.load("models:/life@champion").sample.y) == 300  # the rows since the change
    assert registry_state("life") == Registered(Store.open(), "life").state()

    assert "Version 1 of 'life' is the champion again" in setpoint.rollback(study)
    assert (Current.of("life").folder / "pareto.csv").read_bytes() == (first.folder / "pareto.csv").read_bytes()
    assert (Current.of("life").folder / "notes.txt").read_text() == "mine"
    assert decision(setpoint.retrain(study)) == "unchanged"
    with pytest.raises(setpoint.InputError, match="no earlier champion"):
        setpoint.rollback("life")

    study = study_of(project, "life", reactor(250), changed(300, 1), changed(3, 2), optimize=OPTIMIZE)
    waiting = setpoint.retrain(study)
    assert (decision(waiting), registry_state("life").version) == ("kept", "1")
    assert "3 new rows so far" in next(outcome_lines(waiting))
    assert decision(setpoint.retrain(study)) == "unchanged"


@pytest.fixture(scope="module")
def with_champion(project_folder):
    """Each call gives a study of its own, with a champion."""

    def train(name, **sections):
        with chdir(project_folder):
            study = study_of(project_folder, name, reactor(250), **sections)
            assert decision(setpoint.retrain(study)) == "promoted"
        return study

    return train


@pytest.mark.slow
def test_five_replays_train_once_and_an_idle_one_loads_no_framework(project, tmp_path):
    study = study_of(project, "replays", reactor(250))
    with ThreadPoolExecutor(5) as pool:
        done = list(pool.map(lambda n: command("retrain", study, "--out", tmp_path / str(n)), range(5)))
    assert [each.returncode for each in done] == [0] * 5, done
    assert sorted(summary_in(tmp_path / str(n))["decision"] for n in range(5)) == ["promoted", *["unchanged"] * 4]
    imported = command("retrain", study, env=dict(os.environ, PYTHONPROFILEIMPORTTIME="1")).stderr
    assert "pandas" in imported
    assert not {"prefect", "mlflow", "great_expectations"} & set(imported.split())


@pytest.mark.slow
def test_faulty_and_drifting_rows_keep_the_champion_and_are_reported(project, with_champion):
    study, new = with_champion("faults"), reactor(60, 1)
    frozen = setpoint.retrain(study, pd.concat([reactor(250), new.assign(**{"yield": 71.3})]))
    assert (decision(frozen), "'yield' is frozen at 71.3" in frozen.summary["reason"]) == ("kept", True)
    moved = setpoint.retrain(study, pd.concat([reactor(250), new.assign(P=None, T=new["T"] + 145)[:15]]))
    statuses = moved.table("drift").set_index("column")["status"]
    assert list(statuses[["P", "T", "feed"]]) == ["no data", "drifted", "stable"]
    assert "Drift in the new rows" in (moved.folder / "report.html").read_text(encoding="utf-8")
    alike = setpoint.retrain(study, pd.concat([reactor(250), new]))
    assert (decision(alike), alike.summary["duel"][0]["rows"]) == ("kept", 30)
    assert registry_state("faults").version == "1"


@pytest.mark.slow
def test_a_changed_study(project, with_champion):
    study = with_champion("edits", optimize=OPTIMIZE)
    narrow = setpoint.retrain(study, overrides=["optimize.decisions.T=[300, 330]"])
    assert (decision(narrow), current_run("edits")) == ("kept", narrow.run_id)
    assert narrow.pareto["T"][0] <= 330
    assert "clearly above" in setpoint.retrain(study, overrides=["model.kind=ridge"]).summary["reason"]
    assert setpoint.load(Current.of("edits").folder).rmse[0] < 1
    assert decision(setpoint.retrain(study, overrides=["data.ignore=[waste, catalyst]"])) == "promoted"
    assert decision(setpoint.retrain(study, overrides=["retrain.window=220"])) == "promoted"
    assert len(setpoint.load("models:/edits@champion").sample.y) == 220
    assert [setpoint.rollback("edits")[:9] for _ in range(2)] == ["Version 2", "Version 1"]


@pytest.mark.slow
def test_a_deployment_reads_for_itself_and_a_lost_champion_is_noticed(project, with_champion):
    study = with_champion("lost")
    shutil.rmtree(Current.of("lost").folder)
    request = FlowRequest(load_study(study), None, 1)
    assert summary_in(run_flow("retrain", "retrain_study", request))["decision"] == "unchanged"
    assert current_run("lost") == registry_state("lost").run_id
    Store.open().client.delete_registered_model_alias("lost", "champion")
    assert summary_in(run_flow("retrain", "retrain_study", request))["decision"] == "promoted"

    state = registry_state("lost")
    with pytest.raises(OSError, match="disk"), Current.of("lost").replaced(state.results):
        raise OSError("disk")
    assert current_run("lost") == state.run_id
    Current.of("lost").follow(replace(state, version=None))
    assert current_run("lost") is None


@pytest.mark.slow
def test_a_first_model_of_noise_is_not_promoted(project):
    study = study_of(project, "<b>noise", reactor(250).assign(**{"yield": reactor(250, 9)["feed"]}))
    result = setpoint.retrain(study)
    assert (decision(result), registry_state("<b>noise").version) == ("kept", None)
    assert outcome_markdown(result).startswith(r"## \<b\>noise: kept")
    assert decision(setpoint.retrain(study)) == "unchanged"


@pytest.mark.slow
def test_a_soft_sensor_with_delayed_measurements_follows_a_new_gain(project):
    frame = tank(1600)
    frame.loc[800:, "level"] += 0.9 * (frame["feed"] - 2)
    data = {"targets": ["level"], "time": "stamp", "target_delay": "30min"}
    study = setpoint.Study(name="tank", data=data, model={"kind": "ridge", "lags": 12}, retrain={"window": "800min"})
    assert decision(setpoint.retrain(study, frame[:800])) == "promoted"
    result = setpoint.retrain(study, frame)
    assert (decision(result), result.summary["new_rows"]) == ("promoted", 800)
