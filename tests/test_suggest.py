import itertools
import json
import subprocess
import sys

import moocore
import numpy as np
import pandas as pd
import pytest
from support import suggested

import setpoint
from setpoint.common.errors import InputError
from setpoint.experiments.acquisition import HypervolumeImprovement
from setpoint.experiments.progress import CampaignProgress
from setpoint.experiments.proposal import propose
from setpoint.results.manifest import damaged_files
from setpoint.tracking.store import Store

DECISIONS = {"T": [20, 120], "time": [1, 9]}


def truth(frame):
    return 90 * np.exp(-(((frame["T"] - 85) / 40) ** 2) - ((frame["time"] - 6) / 5) ** 2)


def lab(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"run": np.arange(rows) + 1, "T": rng.uniform(20, 120, rows).round(1)})
    frame = frame.assign(time=rng.uniform(1, 9, rows).round(2), pressure=2.5)
    return frame.assign(y=(truth(frame) + rng.normal(0, 1, rows)).round(2))


@pytest.fixture
def suggest(tmp_path):
    numbers = itertools.count()

    def call(frame, n=4, data=None, seed=0, **optimize):
        optimize = {"decisions": DECISIONS, "objectives": {"y": "max"}} | optimize
        study = {"seed": seed, "data": {"targets": ["y"]} | (data or {}), "optimize": optimize}
        (tmp_path / "study.yaml").write_text(json.dumps(study))
        result = suggested(tmp_path / "study.yaml", frame, n, out=tmp_path / str(next(numbers)))
        return result.table("suggestions"), result.summary

    return call


def codes(summary):
    return {warning["code"] for warning in summary["warnings"]}


def purposes(summary):
    return [run["purpose"] for run in summary["suggestions"]]


def test_the_sheet_has_the_tables_columns_and_finds_the_peak(suggest):
    table = lab(20)
    sheet, summary = suggest(table)
    assert list(sheet) == list(table) and len(sheet) == 4
    assert sheet["y"].isna().all() and sheet["run"].isna().all() and (sheet["pressure"] == 2.5).all()
    assert truth(sheet).max() > 89 > truth(table).max()
    first = summary["suggestions"][0]["targets"]["y"]
    assert first["low"] < truth(sheet)[0] < first["high"] < first["low"] + 25


def test_the_seed_decides_the_sheet(suggest):
    assert suggest(lab(8), 2)[0].equals(suggest(lab(8), 2)[0])
    assert not suggest(lab(8), 2)[0].equals(suggest(lab(8), 2, seed=1)[0])


@pytest.mark.parametrize("rows", [0, 1, 3])
def test_a_handful_of_rows_gives_space_filling_runs(suggest, rows):
    sheet, summary = suggest(lab(rows), 8, constraints=["y >= 10"])
    assert "no_model" in codes(summary) and set(purposes(summary)) == {"space_filling"}
    both = pd.concat([lab(rows), sheet])
    assert len(set(zip(both["T"] > 70, both["time"] > 5, strict=True))) == 4 and sheet["T"].nunique() > 6


@pytest.mark.parametrize("data", [{}, {"path": "runs.csv"}])
def test_a_campaign_can_start_from_a_header_or_from_no_table(suggest, tmp_path, data):
    (tmp_path / "runs.csv").write_text("base;T;time;y\n")
    decisions = {"base": {"values": ["KOH", "NaOH", "none"]}} | DECISIONS
    sheet, _ = suggest(None, 6, data, decisions=decisions)
    assert list(sheet) == ["base", "T", "time", "y"] and sheet["base"].value_counts().tolist() == [2, 2, 2]
    again, summary = suggest(sheet, 6, decisions=decisions)
    assert summary["rows"]["under_way"] == 6 and not pd.concat([sheet, again]).duplicated().any()


def test_runs_under_way_push_the_next_ones_elsewhere(suggest):
    aims = {"y": "max", "cost": {"formula": "T * time", "goal": "min"}}
    first, before = suggest(lab(20), 6, objectives=aims)
    second, after = suggest(pd.concat([lab(20), first]), 2, objectives=aims)
    assert after["rows"] == {"read": 26, "measured": 20, "under_way": 6}
    assert after["suggestions"][0]["expected_gain"] < before["suggestions"][0]["expected_gain"] / 2
    assert not pd.concat([first, second]).duplicated().any()


def test_in_time_order_only_a_table_of_experiments_has_runs_under_way(suggest):
    log = lab(120).assign(at=pd.date_range("2024-01-01", periods=120, freq="h"))
    sparse = log.assign(y=log["y"].where(log.index % 10 == 0))
    assert suggest(sparse, 1, {"time": "at"})[1]["rows"]["under_way"] == 0
    experiment_table = log[:20].assign(y=log["y"].where(log.index < 17))
    sheet, summary = suggest(experiment_table, 1, {"time": "at"})
    assert summary["rows"]["under_way"] == 3
    pasted = pd.concat([sparse, sheet.drop(columns=["at", "y", "run"])])
    assert suggest(pasted, 1, {"time": "at"})[1]["rows"]["under_way"] == 1


def test_new_categories_and_ranges_are_tried_and_named(suggest):
    table = lab(40).query("T < 70").assign(base=lambda f: np.where(f["run"] % 2, "KOH", "NaOH")).drop(columns="run")
    sheet, summary = suggest(table, decisions=DECISIONS | {"base": {"values": ["koh", "NaOH", "=CsOH"]}})
    assert "=CsOH" in set(sheet["base"]) <= {"KOH", "NaOH", "=CsOH"} and sheet["T"].max() > 70
    for run in summary["suggestions"]:
        new, hot = run["decisions"]["base"] == "=CsOH", run["decisions"]["T"] > table["T"].max()
        assert bool(run["new_categories"]) == new != bool(run["targets"])
        assert any(text.startswith("T is above") for text in run["outside"]) == hot
        assert not (run["in_domain"] and (new or hot))


def test_constraints_hold_and_scenarios_share_the_runs(suggest):
    rules = ["T + 10 * time <= 140", "y <= 60"]
    sheet, _ = suggest(lab(40), 5, decisions={"T": [20, 120]}, scenarios={"time": [4, 6, 13]}, constraints=rules)
    assert sorted(sheet["time"].value_counts()) == [2, 3] and (sheet["T"] + 10 * sheet["time"] <= 140).all()
    assert truth(sheet).max() < 63 and truth(sheet).groupby(sheet["time"]).max().min() > 55


def test_a_recipe_keeps_its_sum(suggest):
    parts = pd.DataFrame(100 * np.random.default_rng(0).dirichlet([1, 1, 1], 12), columns=list("abc"))
    table = parts.assign(y=parts["a"] * parts["b"])
    sheet, _ = suggest(table, decisions={name: [0, 100] for name in "abc"}, constraints=["a + b + c == 100"])
    assert np.allclose(sheet[list("abc")].sum(axis=1), 100, atol=1e-9) and (sheet["a"] * sheet["b"]).max() > 2300


def test_steps_and_few_components_are_kept(suggest):
    decisions = {name: {"bounds": [0, 1], "step": 0.125} for name in "abcd"}
    limits = {"recipes": [{"of": list("abcd"), "at_most": 2}], "constraints": ["a + b + c + d == 1"]}
    parts = suggest(None, 8, decisions=decisions, **limits)[0][list("abcd")]
    assert (
        (parts.sum(axis=1) == 1).all() and ((parts > 0).sum(axis=1) <= 2).all() and not (parts % 0.125).any(axis=None)
    )
    assert not parts.duplicated().any()


def test_repeats_come_only_when_the_space_is_exhausted(suggest):
    grid = pd.DataFrame(itertools.product([40, 70, 100], [2, 5, 8]), columns=["T", "time"])
    decisions = {name: {"values": sorted(set(grid[name].tolist()))} for name in grid}
    sheet, summary = suggest(grid.assign(y=truth(grid))[:7], 4, decisions=decisions)
    assert sorted(sheet[:2][["T", "time"]].to_numpy().tolist()) == [[100, 5], [100, 8]]
    assert purposes(summary)[2:] == ["repeat"] * 2 and "space_exhausted" in codes(summary)


def test_noise_and_unreachable_limits_are_reported(suggest):
    _, summary = suggest(lab(30).assign(y=np.random.default_rng(1).normal(size=30)))
    assert "weak_model" in codes(summary)
    sheet, summary = suggest(lab(30), 2, constraints=["y >= 500"])
    assert "limits_unlikely" in codes(summary) and truth(sheet).min() > 60


def test_mistakes_are_named(suggest):
    for cause, more in {"1 to 100": {"n": 101}, "T >= 500": {"constraints": ["T >= 500"]}}.items():
        with pytest.raises(InputError, match=cause):
            suggest(lab(3), **more)


def test_progress_counts_only_measured_runs_within_the_limits():
    table = pd.DataFrame({"T": [30, 40, 50, 110, 20], "time": 2, "y": [10, 30, 20, 80, np.nan]})
    aims = {"y": "max", "cost": {"formula": "T * time", "goal": "min"}}
    optimize = {"decisions": DECISIONS, "objectives": aims, "constraints": ["T <= 100"]}
    study = setpoint.Study(data={"targets": ["y"]}, optimize=optimize)
    progress = CampaignProgress.of(propose(study, table, 1).observations.spec)
    assert progress.best == {"y": 30, "cost": 60} and len(progress.scores) == 3 and not progress.has_reference
    assert CampaignProgress.of(propose(study, table[:0], 1).observations.spec).best == {}


@pytest.mark.parametrize("objectives", [2, 3])
def test_the_improvement_agrees_with_the_exact_hypervolume(objectives):
    rng = np.random.default_rng(0)
    points = rng.dirichlet(np.ones(objectives), 30)
    costs, broken = np.repeat(points[:, None], 512, axis=1), np.zeros((30, 512))
    improvement = HypervolumeImprovement(costs, broken, rng)
    volumes = improvement.volumes(costs, broken)
    improvement.add(volumes[:2])
    exact = [moocore.hypervolume(points[[0, 1, last]], ref=improvement.reference) for last in range(1, 30)]
    shares = improvement.expected(volumes[1:]) / improvement.front.mean()
    assert np.allclose(shares, np.divide(exact, exact[0]) - 1, atol=0.03)


@pytest.mark.slow
def test_the_command_needs_no_prefect(suggest, tmp_path):
    lab(3000).to_csv(tmp_path / "runs.csv", index=False)
    suggest(lab(0), 1, {"path": "runs.csv"})
    call = [sys.executable, "-X", "importtime", "-m", "setpoint", "suggest", "study.yaml", "-n", "3", "--out", "out"]
    done = subprocess.run(call, capture_output=True, encoding="utf-8", cwd=tmp_path)
    assert done.returncode == 0 and "Run 3: T = " in done.stdout and "expect y " in done.stdout
    assert "prefect" not in {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert truth(pd.read_csv(tmp_path / "out" / "suggestions.csv")).max() > 89
    assert len(pd.read_csv(tmp_path / "out" / "reasons.csv")) == 3


@pytest.fixture
def campaign(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    optimize = {"decisions": DECISIONS, "objectives": {"y": "max", "T": "min"}, "constraints": ["y >= 1"]}
    return setpoint.Study(name="campaign", data={"targets": ["y"]}, optimize=optimize)


@pytest.mark.slow
def test_each_round_is_a_run_and_an_edited_sheet_stays(campaign):
    results = [setpoint.suggest(campaign, lab(20)[:rows], 2, out="out").summary for rows in (0, 8, 20)]
    client = Store.open().client
    empty, early, late = (client.get_run(summary["run_id"]).data for summary in results)
    assert [run.metrics["rows.measured"] for run in (empty, early, late)] == [0, 8, 20]
    assert "measured.hypervolume" not in empty.metrics and "no_model" in empty.tags["setpoint.warnings"]
    assert late.params["front.reference"] == early.params["front.reference"]
    assert late.metrics["measured.hypervolume"] > early.metrics["measured.hypervolume"] > 0
    assert late.metrics["best.y"] == lab(20)["y"].max() and late.metrics["held_out_r2.y"] > 0.5
    assert "20 measured" in late.tags["mlflow.runName"] and "    Run 2: T = " in late.tags["mlflow.note.content"]
    assert sorted(each.path for each in client.list_artifacts(results[-1]["run_id"])) == results[-1]["files"]
    lab(3).to_csv("out/suggestions.csv")
    with pytest.raises(InputError, match="was edited"):
        setpoint.suggest(campaign, lab(3), out="out")


@pytest.mark.slow
def test_a_damaged_store_costs_the_record_and_not_the_sheet(campaign, tmp_path):
    (tmp_path / "mlruns").mkdir()
    (tmp_path / "mlruns" / "mlflow.db").write_text("This is no database. " * 100)
    result = setpoint.suggest(campaign, lab(8), 2)
    assert len(result.table("suggestions")) == 2 and damaged_files(result.folder) == []
    assert "not_tracked" in codes(result.summary) and "run_id" not in result.summary
