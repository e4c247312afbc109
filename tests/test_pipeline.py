"""Whole runs, on the real Prefect, Great Expectations and MLflow."""

import json
import subprocess
import sys
from collections import Counter
from contextlib import chdir

import great_expectations as gx
import mlflow
import numpy as np
import pandas as pd
import pytest
from servers import recorded
from support import QUICK, command, reactor, write_study

import setpoint
from setpoint.common.wording import number
from setpoint.tracking.store import Store

DATA = {"targets": ["yield", "waste"], "ranges": {"yield": [0, 100]}}
OPTIMIZE = {
    "decisions": {"T": "auto", "P": [1, 8]},
    "objectives": {"yield": "max", "waste": "min"},
    "population": 40,
    "generations": 20,
}
SEARCH = {"space": {"hidden": [[6], [12]]}, "folds": 3}


@pytest.fixture(scope="module")
def study(project_folder):
    frame = reactor()
    frame.loc[5, ["yield", "waste"]] = np.nan
    return write_study(project_folder / "spine", frame, DATA, "spine", model=QUICK, search=SEARCH, optimize=OPTIMIZE)


@pytest.fixture(scope="module")
def result(study, project_folder):
    with chdir(project_folder):
        return setpoint.run(study)


def test_the_results_folder(result):
    assert result.folder.parent.name == "results"
    assert result.summary["rows"] == {"read": 400, "used": 399, "train": 319, "test": 80}
    assert result.table("rejected").to_numpy().tolist() == [["table.csv", 7, "no measured target"]]
    assert result.metrics["yield"]["r2"] > 0.95
    assert set(result.leaderboard["model"]) > {"mean", "linear", "ridge", "polynomial"}
    assert result.summary["champions"][0]["decisions"]["T"] == result.pareto["T"][0]
    suite = gx.ExpectationSuite(**json.loads((result.folder / "expectations.json").read_text()))
    assert any(getattr(each, "max_value", None) == 100 for each in suite.expectations)


def test_mlflow_holds_the_run_its_trials_and_its_files(result, project):
    client = Store.open().client
    run = client.get_run(result.run_id)
    assert run.info.status == "FINISHED"
    assert run.data.params["data_hash"] == result.summary["data_hash"]
    assert run.data.metrics["test.mae.yield"] == result.metrics["yield"]["mae"]
    assert number(result.metrics["yield"]["mae"]) in (result.folder / "report.html").read_text(encoding="utf-8")
    assert run.data.metrics["front.size"] == len(result.pareto)
    assert run.data.metrics["front.hypervolume"] > 0
    assert {file.path for file in client.list_artifacts(result.run_id)} >= set(result.summary["files"])
    children = client.search_runs([run.info.experiment_id], f"tags.mlflow.parentRunId = '{result.run_id}'")
    assert len(children) == len(result.leaderboard)
    trial = next(child for child in children if child.data.tags["setpoint.role"] == "trial")
    assert len(client.get_metric_history(trial.info.run_id, "loss")) > 10


def test_prefect_holds_the_stages(result):
    tasks, artifacts = recorded("spine", last_task="register")
    names = Counter(task.name for task in tasks)
    assert all(task.state.is_completed() for task in tasks)
    assert {
        "read",
        "validate",
        "clean and split",
        "search",
        "train",
        "test",
        "refit",
        "effects",
        "optimise",
        "rank",
    } <= set(names)
    trials = [f"Searching: mlp hidden={size} trainer=adam epochs=300" for size in (6, 12)]
    assert [names[name] for name in (*trials, "Comparing: ridge", "Optimising", "report")] == [1] * 5
    assert sum(name.startswith("Training: mlp") for name in names.elements()) == 2  # for the test, and on all rows
    retried = {task.name for task in tasks if task.empirical_policy.retries}
    assert {"read", "MLflow: log_artifacts", "MLflow: create_model_version"} <= retried
    assert not {"search", "report", "register"} & retried
    for name in ("leaderboard", "setpoints"):
        shown, written = pd.DataFrame(json.loads(artifacts[f"setpoint-{name}"].data)), result.table(name)
        assert list(shown) == list(written)
        numbers = written.select_dtypes("number").dropna(axis=1)
        pd.testing.assert_frame_equal(shown[list(numbers)], numbers, check_dtype=False, rtol=1e-4)


@pytest.mark.slow
def test_prefect_names_the_trainer_and_each_scenario_and_shows_a_category_as_text(project):
    odd = "![x](y) {B}"
    model = {"kind": "mlp", "trainer": "genetic", "hidden": [3], "epochs": 5, "members": 2}
    optimize = OPTIMIZE | {"scenarios": {"catalyst": ["A", odd]}}
    study = setpoint.Study(name="evolved", data=DATA, model=model, optimize=optimize)
    setpoint.run(study, data=reactor().replace({"B": odd}))
    tasks, artifacts = recorded("evolved", last_task="register")
    wanted = {"Training: mlp hidden=3 trainer=genetic epochs=5", *(f"Optimising: catalyst = {c}" for c in ("A", odd))}
    assert wanted <= {task.name for task in tasks}
    assert [row["catalyst"] for row in json.loads(artifacts["setpoint-setpoints"].data)] == ["A", f"` {odd} `"]


def test_every_interface_predicts_the_same(result, project, tmp_path):
    rows = reactor(20, seed=3).round().astype({"T": int})
    expected = setpoint.load(result.folder).predict(rows)
    assert list(expected)[:7] == ["yield", "yield_low", "yield_high", "waste", "waste_low", "waste_high", "in_domain"]
    pd.testing.assert_frame_equal(setpoint.load("models:/spine@champion").predict(rows), expected)
    pd.testing.assert_frame_equal(mlflow.pyfunc.load_model(str(result.folder / "model")).predict(rows), expected)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    script = (
        "import sys, setpoint.cli as cli; cli.app(sys.argv[1:], standalone_mode=False);"
        "assert not {'prefect', 'mlflow', 'great_expectations', 'sklearn'} & set(sys.modules)"
    )
    arguments = ["predict", result.folder, tmp_path / "rows.csv", "--output", tmp_path / "out.csv"]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), expected)


@pytest.mark.slow
def test_a_second_run_repeats_the_front_and_a_changed_cell_changes_the_hash(result, study, project, tmp_path):
    again = setpoint.run(study, out=tmp_path, workers=1)
    assert (again.folder / "pareto.csv").read_bytes() == (result.folder / "pareto.csv").read_bytes()
    (tmp_path / "notes.txt").write_text("mine")
    changed = pd.read_csv(study.parent / "table.csv")
    changed.loc[0, "P"] += 0.001
    third = setpoint.run(study, data=changed, out=tmp_path, overrides=["optimize=null", "search.method=none"])
    assert third.summary["data_hash"] != result.summary["data_hash"]
    assert not (tmp_path / "pareto.csv").exists()
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.slow
def test_optimize_ends_in_3_when_nothing_is_feasible(result, study, project, tmp_path):
    done = command(
        "optimize", study, "--model", result.folder, "--out", tmp_path, "--set", "optimize.constraints=yield>=99"
    )
    assert done.returncode == 3
    assert "No setting inside the data meets 'yield>=99'" in done.stdout
    assert setpoint.Result(tmp_path).status == "no_recommendation"


@pytest.mark.parametrize(
    ("override", "said"),
    [
        ("modle.kind=mlp", "Did you mean 'model'"),
        ("data.targets=[yeild]", "Did you mean 'yield'"),
        ("data.path=gone.csv", "gone.csv"),
        ("data.targets=[catalyst]", "in 'catalyst' is not a number"),
        ("optimize.decisions={Feeed: auto}", "Did you mean 'feed'"),
    ],
)
@pytest.mark.slow
def test_a_mistake_ends_in_2_and_leaves_earlier_results(result, study, project, override, said):
    before = {path: path.stat().st_mtime_ns for path in result.folder.rglob("*")}
    done = command("run", study, "--out", result.folder, "--set", override)
    assert (done.returncode, said in done.stderr, "Traceback" in done.stderr) == (2, True, False)
    assert {path: path.stat().st_mtime_ns for path in result.folder.rglob("*")} == before


def test_a_failed_expectation_stops_the_run_and_is_tracked(project, tmp_path):
    with pytest.raises(setpoint.InputError, match="'waste' never changes"):
        setpoint.run(setpoint.Study(name="flat", data=DATA), data=reactor().assign(waste=1.0), out=tmp_path / "out")
    client = Store.open().client
    (run,) = client.search_runs([client.get_experiment_by_name("flat").experiment_id])
    assert run.info.status == "FAILED"
    assert not list(tmp_path.iterdir())


def test_files_that_setpoint_did_not_write_are_never_replaced(study, project, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(setpoint.InputError, match="will not replace"):
        setpoint.run(study, out=tmp_path)


@pytest.mark.slow
def test_awkward_names_stay_distinct_and_stay_text(project):
    names = {"yield": "Yield (%)", "waste": "Yield [%]", "T": "TI-101:PV °C", "P": "=1+1", "feed": "<b>x</b>"}
    optimize = OPTIMIZE | {"decisions": {"=1+1": "auto"}, "objectives": {"Yield (%)": "max", "Yield [%]": "min"}}
    study = setpoint.Study(name="names", data={"targets": ["Yield (%)", "Yield [%]"]}, model=QUICK, optimize=optimize)
    result = setpoint.run(study, data=reactor().rename(columns=names))
    logged = Store.open().client.get_run(result.run_id).data.metrics
    assert {logged["test.rmse.Yield"], logged["test.rmse.Yield_2"]} == {
        each["rmse"] for each in result.metrics.values()
    }
    assert "=1+1" in result.pareto
    assert (result.folder / "pareto.csv").read_text(encoding="utf-8").startswith("rank,score,'=1+1,")
    assert "<b>x</b>" not in (result.folder / "report.html").read_text(encoding="utf-8")
