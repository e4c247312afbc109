"""A champion belongs to one study, and a store that cannot deliver it is a failure."""

import shutil
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from support import command, reactor

import setpoint
from setpoint import InputError
from setpoint.common.store_location import sqlite_uri
from setpoint.results.manifest import files_in, local_artifacts
from setpoint.retraining.current import Current
from setpoint.retraining.identity import identified, registry_state
from setpoint.study.loading import load_study
from setpoint.tracking.champion import RegistryState
from setpoint.tracking.faults import MachineError
from setpoint.tracking.registry import Registered
from setpoint.tracking.store import Store

pytestmark = pytest.mark.slow

STUDY = "data: {path: table.csv, targets: yield, ignore: waste}\nmodel: {kind: polynomial, members: 1}\n"
NORTH, SOUTH = "north/scrubber/study.yaml", "south/scrubber/study.yaml"
ROWS = reactor(80)
SAME_SETTINGS = ROWS.assign(**{"yield": ROWS["yield"] - 9})  # another plant, on the same plan of experiments


def write(study, frame):
    Path(study).parent.mkdir(parents=True, exist_ok=True)
    Path(study).write_text(STUDY)
    frame.to_csv(Path(study).with_name("table.csv"), index=False)
    return study


def name_of(study, *overrides):
    return identified(load_study(study, overrides)).name


def contents(folder):
    return {name: (folder / name).read_bytes() for name in files_in(folder)}


@pytest.fixture(scope="module")
def original(prefect_server, tmp_path_factory):
    with chdir(home := tmp_path_factory.mktemp("plants")):
        setpoint.retrain(write(NORTH, ROWS))
    return home


@pytest.fixture
def clone(original, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "clone"))
    return Path.cwd()


def change_record(**changes):
    Registered(Store.open(), "scrubber").write_record("1", replace(registry_state("scrubber").record, **changes))


@pytest.mark.parametrize("frame", [reactor(80, 1), SAME_SETTINGS, ROWS], ids=["other rows", "other results", "same"])
def test_a_namesake_is_asked_for_a_name(clone, frame):
    before = contents(clone / "results")
    for call in (setpoint.run, setpoint.retrain, setpoint.rollback, lambda s: setpoint.schedule(s, "0 6 * * *")):
        with pytest.raises(InputError, match=r"another study \(north/scrubber/study\.yaml\)\. Give this one a `name`"):
            call(write(SOUTH, frame))
    assert contents(clone / "results") == before
    assert (name_of(SOUTH, "name=south"), name_of(SOUTH, "name=scrubber")) == ("south", "scrubber")


def test_a_moved_project_finds_its_champion(clone):
    assert setpoint.retrain(NORTH).summary["decision"] == "unchanged"
    assert name_of(write(NORTH, reactor(80, 1))) == "scrubber"
    Path("north").rename("plant-1")
    assert name_of(write("plant-1/scrubber/study.yaml", pd.concat([ROWS[50:], reactor(80, 1)]))) == "scrubber"


def test_a_project_that_was_named_after_its_folder_keeps_the_name(clone):
    change_record(place="study.yaml")
    assert name_of(write("study.yaml", ROWS)) == "scrubber"
    assert name_of(write("study.yaml", SAME_SETTINGS)) == "clone"


def test_in_a_named_store_the_rows_tell_a_clone_from_a_namesake(clone, tmp_path, monkeypatch):
    Store.open().release()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", sqlite_uri(clone / "mlruns"))
    monkeypatch.chdir(tmp_path)
    assert name_of(write(NORTH, pd.concat([ROWS, reactor(20, 1)]))) == "scrubber"
    with pytest.raises(InputError, match="another study"):
        name_of(write(NORTH, SAME_SETTINGS))


def test_a_study_from_python_without_a_name_goes_by_its_rows(clone):
    study = setpoint.Study(data={"targets": "yield", "ignore": "waste"}, model={"kind": "polynomial", "members": 1})
    Store.open().client.rename_registered_model("scrubber", "study")
    with pytest.raises(InputError, match="another study"):
        setpoint.retrain(study, SAME_SETTINGS)
    assert setpoint.retrain(study, ROWS).summary["decision"] == "unchanged"


def test_the_last_copy_outlives_a_lost_store(clone):
    before = contents((current := Current.of("scrubber")).folder)
    current.follow(RegistryState())
    assert [contents(folder) for folder in current.home.glob("[!.]*")] == [before]


def test_a_champion_without_a_place_goes_by_its_rows(clone):
    change_record(place="")
    assert name_of(NORTH) == "scrubber"
    with pytest.raises(InputError, match="another study"):
        name_of(write(SOUTH, SAME_SETTINGS))


@pytest.mark.parametrize("lost", ["", "model", "summary.json", "model/arrays.npz"])
def test_lost_artifacts_are_a_failure_and_the_last_copy_stays(clone, lost):
    state, current = registry_state("scrubber"), Current.of("scrubber")
    before, path = contents(current.folder), local_artifacts(state.run_id) / lost
    shutil.rmtree(path) if path.is_dir() else path.write_bytes(path.read_bytes()[:100])
    change_record(previous="1")
    calls = [lambda: setpoint.retrain(NORTH), lambda: setpoint.rollback(NORTH)]
    calls += [lambda: setpoint.compare(state.run_id, current.folder)]
    calls += [lambda: setpoint.load("models:/scrubber@champion")] * (lost != "summary.json")
    for call in calls:
        with pytest.raises(MachineError, match="cannot deliver"):
            call()
    assert contents(current.folder) == before
    assert registry_state("scrubber").record.withdrawn == ""


def test_an_edited_recommendation_stays_and_the_users_files_move_along(clone):
    current = Current.of("scrubber")
    change_record(previous="1")
    (current.folder / "model/notes.txt").write_text("mine")
    setpoint.rollback(NORTH)
    assert (current.folder / "model/notes.txt").read_text() == "mine"
    (current.folder / "report.html").write_text("edited")
    for call in (lambda: setpoint.rollback(NORTH), lambda: setpoint.retrain(NORTH, reactor(200))):
        with pytest.raises(InputError, match=r"'report\.html' was edited"):
            call()
    with pytest.raises(InputError, match="champion's files"):
        setpoint.run(NORTH, out=current.folder)
    assert (current.folder / "report.html").read_text() == "edited"


def test_the_model_after_a_hundred_others_is_found(clone):
    client = Store.open().client
    for number in range(101):
        client.create_registered_model(f"a{number}")
    with pytest.raises(InputError, match="'scrubber' has no earlier champion"):
        setpoint.rollback("scrubber")


def test_the_command_ends_with_1_when_new_rows_meet_lost_artifacts(clone):
    shutil.rmtree(clone / "mlruns/artifacts")
    done = command("retrain", write(NORTH, reactor(200)))
    assert (done.returncode, "cannot deliver" in done.stderr) == (1, True)
    assert setpoint.load(Current.of("scrubber").folder).targets == ("yield",)
