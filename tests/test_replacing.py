"""Only what setpoint wrote, unchanged since, and no input, is ever replaced."""

import json
import os
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
from support import reactor, suggested, tank, write_study
from typer.testing import CliRunner

import setpoint
from setpoint import InputError
from setpoint.cli import app
from setpoint.results.folder import publish, staging, written_by_run
from setpoint.results.manifest import SUMMARY, files_in, local_artifacts, write_summary
from setpoint.results.replacing import RECORD, Output, require_replaceable
from setpoint.study.loading import load_study

OPTIMIZE = {"decisions": {"T": "auto"}, "objectives": {"yield": "max"}, "population": 20, "generations": 5}
needs_links = pytest.mark.skipif(os.name == "nt", reason="symbolic links need a privilege")


@pytest.fixture(scope="module")
def study(project_folder):
    model, data = {"kind": "polynomial", "members": 1}, {"targets": ["yield"], "ignore": ["waste"]}
    return write_study(project_folder / "replacing", reactor(80), data, "replacing", model=model, optimize=OPTIMIZE)


@pytest.fixture(scope="module")
def result(study, project_folder):
    with chdir(project_folder):
        return setpoint.run(study)


@pytest.fixture
def out(result, project, tmp_path):
    return Path(shutil.copytree(result.folder, tmp_path / "out"))


def contents(folder):
    return {name: (folder / name).read_bytes() for name in files_in(folder)}


def append(file):
    file.write_bytes(file.read_bytes() + b"\n")


def publish_into(folder, *names):
    with staging(folder) as draft:
        for name in names:
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text("new")
        write_summary({"name": "new", "status": "done"}, draft)
        publish(draft, folder, "new")


def without_hashes(folder):
    summary = json.loads((folder / SUMMARY).read_text(encoding="utf-8"))
    del summary["hashes"]
    (folder / SUMMARY).write_text(json.dumps(summary), encoding="utf-8")


def predict(model, table, output):
    CliRunner().invoke(app, ["predict", str(model), str(table), "--output", str(output)], catch_exceptions=False)


def test_every_file_is_listed_and_foreseen(result, study):
    assert sorted(result.summary["hashes"]) == sorted(files_in(result.folder))
    assert json.loads((result.folder / "metric_names.json").read_text()) == {"yield": "yield", "T": "T"}
    unforeseen = set(result.summary["hashes"]) - set(written_by_run(load_study(study)))
    assert {Path(name).parent.as_posix() for name in unforeseen} <= {"figures", "model/seen"}


@pytest.mark.parametrize("name", [SUMMARY, "pareto.csv", "model/seen/model.json", "model/requirements.txt"])
def test_an_edited_result_stops_a_run_before_it_starts(study, out, name):
    append(out / name)
    before = contents(out)
    with pytest.raises(InputError, match=f"'{name}' was edited"):
        setpoint.run(study, out=out)
    assert contents(out) == before


def test_the_users_files_stay_in_any_subfolder(out):
    mine = ["notes.txt", "figures/mine-1.svg", "model/setpoint.whl", "model/seen/notes.txt"]
    for name in mine:
        (out / name).write_text("mine")
    publish_into(out, "model/model.json")
    assert sorted(files_in(out)) == sorted([*mine, "model/model.json", SUMMARY])


def test_a_filled_sheet_and_an_input_stay(study, tmp_path):
    suggested(study, n=1, out=tmp_path / "plan")
    append(tmp_path / "plan/suggestions.csv")
    with pytest.raises(InputError, match=r"'suggestions\.csv' was edited"):
        setpoint.check(study, out=tmp_path / "plan")
    setpoint.check(study, out=tmp_path / "work")
    os.link(tmp_path / "work/table.csv", tmp_path / "linked.csv")
    for path in ("work/table.csv", "plan/../work/t*.csv", "linked.csv"):
        for command in (setpoint.run, setpoint.check, setpoint.suggest, setpoint.retrain):
            with chdir(tmp_path), pytest.raises(InputError, match=r"'table\.csv' is an input"):
                command(study, out="work", overrides=[f"data.path={tmp_path / path}", "data.ignore=[]"])


def test_the_study_as_run_is_an_input_too(out):
    with pytest.raises(InputError, match=r"'study-as-run\.yaml' is an input"):
        setpoint.run(out / "study-as-run.yaml", reactor(80), out=out)


def test_the_stores_own_copy_is_no_results_folder(result, study, project):
    with pytest.raises(InputError, match="champion's files"):
        setpoint.run(study, out=local_artifacts(result.run_id))


def test_a_late_clash_keeps_both(out):
    (out / "late.csv").write_text("mine")
    before = contents(out)
    with pytest.raises(InputError, match="The new results are in"):
        publish_into(out, "late.csv")
    assert before.items() <= contents(out).items()
    assert [file.read_text() for file in out.glob("results-*/late.csv")] == ["new"]

    with pytest.raises(InputError, match="The new one is in"), Output(out / "p.csv", "predictions").writing() as file:
        file.write_text("new")
        (out / "p.csv").write_text("mine")
    assert sorted(file.read_text() for file in out.rglob("p.csv")) == ["mine", "new"]


@needs_links
def test_nothing_is_deleted_through_a_link(out, tmp_path):
    (out / "model").rename(tmp_path / "deployed")
    (out / "model").symlink_to(tmp_path / "deployed")
    before = contents(tmp_path / "deployed")
    with pytest.raises(InputError, match="'model' is a link"):
        publish_into(out, "new.csv")
    assert contents(tmp_path / "deployed") == before


def test_results_without_hashes_are_compared_with_the_store(out):
    without_hashes(out)
    shutil.copytree(out, local_artifacts(run_id := setpoint.Result(out).run_id), dirs_exist_ok=True)
    append(out / "report.html")
    with pytest.raises(InputError, match=r"'report\.html' was edited"):
        require_replaceable(out, [])
    shutil.copy(local_artifacts(run_id) / "report.html", out)
    publish_into(out, "new.csv")
    assert files_in(out) == ["new.csv", SUMMARY]


def test_results_that_cannot_be_verified_are_kept_aside(out, tmp_path):
    without_hashes(out)
    append(out / "pareto.csv")
    before = contents(out)
    with chdir(tmp_path):
        publish_into(out, "pareto.csv")
    (aside,) = out.glob("earlier-*")
    assert contents(aside) == before


def test_predictions_replace_only_unchanged_predictions(study, out, tmp_path):
    table, rows, output = study.with_name("table.csv"), tmp_path / "rows.csv", tmp_path / "predictions.csv"
    reactor(5).to_csv(rows, index=False)
    setpoint.compare(out, out, tmp_path / "page.html")
    for kept in (table, study, rows, out / "model/model.json", out / "pareto.csv", tmp_path / "page.html"):
        before = kept.read_bytes()
        with pytest.raises(InputError, match="would be lost"):
            predict(out, rows, kept)
        assert kept.read_bytes() == before
    predict(out, table, output)
    predict(out, rows, output)
    assert len(output.read_text().splitlines()) == 6
    with pytest.raises(InputError, match="is an input"):
        predict(out, output, output)
    append(output)
    with pytest.raises(InputError, match="was edited"):
        predict(out, rows, output)


@pytest.mark.parametrize("name", ["predictions.csv", "page.html", "model.onnx"])
def test_an_unrecorded_earlier_file_is_kept_aside_and_an_edited_one_stays(study, out, tmp_path, name):
    write = {
        "predictions.csv": lambda: predict(out, study.with_name("table.csv"), tmp_path / name),
        "page.html": lambda: setpoint.compare(out, out, tmp_path / name),
        "model.onnx": lambda: setpoint.export(out, tmp_path / name),
    }[name]
    write()
    append(tmp_path / name)
    edited = (tmp_path / name).read_bytes()
    with pytest.raises(InputError, match="was edited"):
        write()
    (tmp_path / RECORD).unlink()
    write()
    assert [file.read_bytes() for file in tmp_path.glob(f"earlier-*/{name}")] == [edited]


def test_force_replaces_no_table(tmp_path):
    reactor(60).to_csv(table := tmp_path / "table.yaml", index=False)
    with pytest.raises(InputError, match="is an input"):
        setpoint.init(table, "yield", output=table, force=True)


def test_init_takes_a_delay_for_rows_that_it_finds_in_order(tmp_path):
    tank(400).drop(columns="stamp").to_csv(table := tmp_path / "tank.csv", index=False)
    data = load_study(setpoint.init(table, "level", output=tmp_path / "a.yaml", overrides=["data.target_delay=8"])).data
    assert (data.ordered, data.target_delay) == (True, 8)
