"""The store when it moves, when runs die, when it is a server, and when the machine fails."""

import errno
import shutil
import sqlite3
from contextlib import chdir, closing
from pathlib import Path

import mlflow
import pandas as pd
import pytest
import requests
from servers import free_port, serving
from support import command, reactor, write_study

import setpoint
from setpoint.common.ownership import Owner, home_of_runs
from setpoint.common.store_location import sqlite_uri
from setpoint.tracking.faults import MachineError, explained
from setpoint.tracking.runs import tracked
from setpoint.tracking.store import Store
from setpoint.tracking.tidying import tidy_default_store

CHAMPION = "models:/kept@champion"
ROWS = reactor(10, seed=1)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    model = {"kind": "polynomial", "degree": 2, "members": 2}
    return write_study(tmp_path_factory.mktemp("study"), reactor(250), {"targets": ["yield"]}, "kept", model=model)


@pytest.fixture(scope="module")
def first(study, prefect_server, tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("first é")):
        return setpoint.run(study, out="out")


@pytest.fixture
def copied(first, tmp_path, monkeypatch):
    """Another working folder, with a copy of the store that lacks the database's log."""
    home = tmp_path / "new home ü"
    shutil.copytree(first.folder.parent / "mlruns", home / "mlruns", ignore=shutil.ignore_patterns("*-wal", "*-shm"))
    monkeypatch.chdir(home)
    return home / "mlruns"


@pytest.mark.slow
def test_a_copy_stands_alone_and_leaves_the_old_place_alone(first, study, copied):
    old = first.folder.parent / "mlruns"
    before = sorted((old / "artifacts").rglob("*"))
    again = setpoint.run(study)
    assert sorted((old / "artifacts").rglob("*")) == before
    assert (copied / "artifacts" / again.run_id / "artifacts" / "model").is_dir()
    assert Store.open().client.get_run(first.run_id).info.status == "FINISHED"
    pd.testing.assert_frame_equal(setpoint.load(CHAMPION).predict(ROWS), first.predict(ROWS))
    with closing(sqlite3.connect(copied / "mlflow.db")) as database:
        assert [line for line in database.iterdump() if "/first" in line] == []


@pytest.mark.slow
def test_after_any_command_plain_mlflow_reads_the_copy(first, copied, monkeypatch):
    assert command("--help").returncode == 0
    monkeypatch.setenv("MLFLOW_TRACKING_URI", sqlite_uri(copied))
    assert Path(mlflow.artifacts.download_artifacts(run_id=first.run_id)).is_relative_to(copied)
    assert mlflow.MlflowClient().get_model_version_download_uri("kept", "1").startswith(copied.as_uri())
    pd.testing.assert_frame_equal(mlflow.pyfunc.load_model(CHAMPION).predict(ROWS), first.predict(ROWS))


@pytest.mark.slow
def test_a_finished_run_says_its_outcome(first, copied):
    run = Store.open().client.get_run(first.run_id)
    assert f"RMSE {first.metrics['yield']['rmse']:.4g}" in run.info.run_name
    assert "    yield: test RMSE" in run.data.tags["mlflow.note.content"]


def dead_owner(store):
    with Owner.alive(home_of_runs(store.root)) as owner:
        return owner


@pytest.mark.slow
def test_only_dead_runs_of_this_host_are_closed(copied):
    with tracked("kept", "run") as live:
        (elsewhere := dead_owner(live.store)).folder.joinpath("host").write_text("elsewhere")
        (unseen := dead_owner(live.store)).remove()  # its lock is in another container
        owners = [(dead_owner(live.store).tags, "KILLED"), ({}, "RUNNING")]
        owners += [(owner.tags, "RUNNING") for owner in (live.owner, elsewhere, unseen)]
        ids = [live.client.create_run(live.experiment_id, tags=tags).info.run_id for tags, _ in owners]
        live.log_child("child", "trial", {}, {}, ok=True)
        store = Store.open()
        assert [store.client.get_run(each).info.status for each in ids] == [status for _, status in owners]
        assert store.client.get_run(live.run_id).info.status == "RUNNING"
        (child,) = store.runs(f"tags.mlflow.parentRunId = '{live.run_id}'")
        assert Owner.from_tags(child.data.tags) == live.owner


@pytest.mark.slow
def test_a_command_that_opens_no_run_closes_dead_ones_too(copied):
    store = Store.open()
    dead = store.client.create_run(store.experiment("kept"), tags=dead_owner(store).tags)
    tidy_default_store()
    assert store.client.get_run(dead.info.run_id).info.status == "KILLED"


def test_an_unreachable_server_is_named_without_its_password(monkeypatch):
    port = free_port()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:hunter2@127.0.0.1:{port}")
    with pytest.raises(MachineError, match=f"http://127.0.0.1:{port} does not answer") as caught:
        Store.open()
    assert "hunter2" not in str(caught.value)


def test_a_damaged_database_is_reported_and_left_as_it_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    (tmp_path / "mlruns").mkdir()
    (tmp_path / "mlruns" / "mlflow.db").write_text("some text " * 100)
    with pytest.raises(MachineError, match="not a database"):
        Store.open()
    assert (tmp_path / "mlruns" / "mlflow.db").read_text() == "some text " * 100


def test_a_wrapped_fault_is_explained_and_a_bug_is_not():
    with pytest.raises(MachineError, match=r"disk is full: a\.csv"), explained():
        raise RuntimeError from OSError(errno.ENOSPC, "No space left on device", "a.csv")
    with pytest.raises(KeyError), explained():
        raise KeyError


@pytest.mark.slow
@pytest.mark.parametrize("room", [50_000, 3_000_000], ids=["for the database", "for the report"])
def test_a_full_disk_is_a_clear_error_and_changes_nothing(first, study, copied, room):
    resource = pytest.importorskip("resource")
    shutil.copytree(first.folder, "out")
    done = command(
        "run", study, "--out", "out", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    )
    assert (done.returncode, "full" in done.stderr, "Traceback" in done.stderr) == (1, True, False), done.stderr
    assert sorted(path.name for path in Path("out").iterdir()) == first.summary["files"]
    assert setpoint.Result(Path("out")).run_id == first.run_id
    pd.testing.assert_frame_equal(setpoint.load(CHAMPION).predict(ROWS), first.predict(ROWS))
    assert Store.open().runs("attributes.status = 'RUNNING'") == []


@pytest.mark.slow
def test_a_remote_server_holds_everything_and_its_loss_is_a_clear_error(first, study, copied, tmp_path, monkeypatch):
    arguments = ["mlflow", "server", "--host", "127.0.0.1", "--workers", "1"]
    arguments += ["--backend-store-uri", sqlite_uri(copied), "--artifacts-destination", str(tmp_path / "proxied")]
    with serving(free_port(), *arguments) as address:
        (tmp_path / "client").mkdir()
        monkeypatch.chdir(tmp_path / "client")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        result = setpoint.run(study, overrides=["name=remote"])
        assert list((tmp_path / "proxied").rglob("model.json"))
        pd.testing.assert_frame_equal(setpoint.load("models:/remote@champion").predict(ROWS), result.predict(ROWS))
        assert "Study: no change" in setpoint.compare(result.run_id[:8], result.folder)
        assert not Path("mlruns/mlflow.db").exists()
    done = command("run", study, timeout=180)
    assert (done.returncode, "does not answer" in done.stderr, "Traceback" in done.stderr) == (1, True, False), (
        done.stderr
    )


@pytest.mark.slow
def test_the_ui_serves_a_copy(first, copied):
    with serving(free_port(), "setpoint", "ui") as address:
        file = requests.get(f"{address}/get-artifact", {"run_id": first.run_id, "path": "summary.json"}, timeout=60)
        run = requests.get(f"{address}/api/2.0/mlflow/runs/get", {"run_id": first.run_id}, timeout=60)
    assert file.json() == first.summary
    assert run.json()["run"]["info"]["artifact_uri"].startswith(copied.as_uri())
