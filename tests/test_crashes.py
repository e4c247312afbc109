"""Commands that are killed, and commands that run at once."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import command, reactor, write_study

import setpoint
from setpoint.results.folder import choose_folder, publish, staging
from setpoint.results.manifest import SUMMARY, write_summary
from setpoint.tracking.store import Store

# It dies, with no clean-up, just before its nth rename.
DYING = """
import itertools, os, sys
from setpoint.results.folder import choose_folder, publish, staging
from setpoint.results.manifest import write_summary

renames = itertools.count()
sys.addaudithook(lambda event, _: event == "os.rename" and next(renames) == int(sys.argv[2]) and os._exit(9))
with staging(folder := choose_folder(sys.argv[1])) as draft:
    (draft / "model").mkdir()
    for name in ("model/both", "new.csv"):
        (draft / name).write_text("new")
    write_summary({"name": "study", "status": "done"}, draft)
    publish(draft, folder, "study")
"""


def die(folder, at, before=()):
    return subprocess.run([*before, sys.executable, "-c", DYING, folder, str(at)]).returncode


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_text() for path in folder.rglob("*")}


@pytest.fixture
def earlier(tmp_path):
    (tmp_path / "model").mkdir()
    for name in ("model/both", "old.csv"):
        (tmp_path / name).write_text("old")
    write_summary({"name": "study", "status": "done"}, tmp_path)
    (tmp_path / "notes").write_text("mine")
    return tmp_path


@pytest.mark.parametrize("deaths", [[0], [2], [4], [6], [6, 3]], ids=str)
@pytest.mark.slow
def test_the_next_start_undoes_a_publication_that_was_cut_short(earlier, deaths):
    before = contents(earlier)
    assert [die(earlier, at) for at in deaths] == [9] * len(deaths)  # a second death comes while undoing the first
    assert contents(earlier) != before
    choose_folder(earlier)
    assert contents(earlier) == before


@pytest.mark.parametrize("before", [[], ["unshare", "-Urpf", "--mount-proc"]], ids=["here", "other PID namespace"])
@pytest.mark.slow
def test_a_live_draft_is_left_alone(earlier, before):
    if before and (not shutil.which("unshare") or subprocess.run([*before, "true"]).returncode):
        pytest.skip("no PID namespace can be made")
    with staging(earlier) as draft:
        write_summary({"name": "live", "status": "done"}, draft)
        assert die(earlier, 99, before) == 0
        publish(draft, earlier, "study")
    assert contents(earlier).keys() == {SUMMARY, "notes"}


@pytest.mark.slow
def test_four_first_runs_at_once_agree(prefect_server, tmp_path, monkeypatch):
    optimize = {"decisions": {"T": "auto", "P": "auto"}, "objectives": {"yield": "max", "P": "min"}, "generations": 10}
    model = {"kind": "polynomial", "degree": 2, "members": 2}
    study = write_study(tmp_path, reactor(250), {"targets": ["yield"]}, "four", model=model, optimize=optimize)
    monkeypatch.chdir(tmp_path)
    with ThreadPoolExecutor(4) as pool:
        done = list(pool.map(lambda _: command("run", study), range(4)))
    assert [(each.returncode, each.stderr) for each in done] == [(0, "")] * 4
    fronts = [file.read_bytes() for file in tmp_path.glob("results/*/pareto.csv")]
    assert fronts == fronts[:1] * 4
    store = Store.open()
    assert {run.info.status for run in store.runs("")} == {"FINISHED"}
    assert len(store.client.search_model_versions()) == 4
    assert setpoint.load("models:/four@champion").targets == ("yield",)


@pytest.mark.slow
def test_three_kills_and_ctrl_c_lose_nothing(prefect_server):
    script = Path(__file__).parents[1] / "benchmarks" / "crashes.py"
    done = subprocess.run([sys.executable, script, "3"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "KILLED" in done.stdout
