"""The GitHub workflow that `init --ci` writes, and this repository's own."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support import command, reactor, write_study

from setpoint import InputError
from setpoint.commands.init.workflow import install_source, write_workflow

ROOT = Path(__file__).parents[1]
ODD = "it's $(touch made) ${{ secrets.X }} #1 ü"
DATABASE = {"url": "postgresql://me@historian/plant", "query": "select * from hourly"}
needs_bash = pytest.mark.skipif(os.name == "nt", reason="the workflow's steps are for bash on Linux")


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)


def study_with(data, file="study.yaml"):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text(yaml.safe_dump({"name": "unit 7, a", "data": {"targets": "y"} | data}))
    return file


def read(path):
    document = yaml.load(Path(path).read_text(encoding="utf-8"), yaml.BaseLoader)
    return document | {"steps": {step.get("name"): step for step in document["jobs"]["retrain"]["steps"]}}


def run_step(step, temp, **values):
    """As a runner does. `values` stand for the step's expressions."""
    environment = os.environ | step["env"] | values
    environment |= {"RUNNER_TEMP": str(temp), "GITHUB_STEP_SUMMARY": str(temp / "summary.md")}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    temp.mkdir(exist_ok=True)
    call = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
    return subprocess.run(call, env=environment, capture_output=True, encoding="utf-8")


def test_it_watches_every_file_that_the_study_reads(tmp_path, monkeypatch):
    data = {"path": ["../exports/**/*.csv", "run [1]+?.csv"], "expectations": "suite.json"}
    study_with(data | {"time": "t", "join": {"url": "sqlite:///lab.db", "query": "select 1"}}, "plant/a b.yaml")
    monkeypatch.chdir("plant")
    path = write_workflow("a b.yaml")
    assert path == tmp_path / ".github/workflows/retrain-unit-7-a.yml"
    assert read(path)["on"]["push"]["paths"] == [
        "plant/a b.yaml",
        "plant/suite.json",
        "exports/**/*.csv",
        "plant/run *.csv",
        "plant/lab.db",
        ".github/workflows/retrain-unit-7-a.yml",
    ]
    assert read(path)["steps"]["Retrain"]["env"] == {"SETPOINT_STUDY": "./plant/a b.yaml"}


def test_a_database_gets_its_password_from_a_secret_and_is_read_daily():
    workflow = read(write_workflow(study_with(DATABASE | {"password_env": "PLANT_PASS"})))
    assert [name for name, step in workflow["steps"].items() if "PLANT_PASS" in str(step)] == ["Retrain"]
    assert workflow["steps"]["Retrain"]["env"]["PLANT_PASS"] == "${{ secrets.PLANT_PASS }}"
    assert workflow["on"]["schedule"][0]["cron"].endswith("* * *")


@pytest.mark.parametrize("name", ["GITHUB_TOKEN", "a }} b"])
def test_a_password_name_that_no_secret_can_have_is_refused(name):
    with pytest.raises(InputError, match=r"data\.password_env"):
        write_workflow(study_with(DATABASE | {"password_env": name}))


def test_a_table_outside_the_repository_is_pointed_out(capsys):
    workflow = read(write_workflow(study_with({"path": "../share/table.csv"})))
    assert "has no ../share/table.csv" in capsys.readouterr().out
    assert "share" not in str(workflow["on"])


def test_an_edited_workflow_is_replaced_only_by_force():
    path = write_workflow(study_with({"path": "table.csv"}))
    path.write_text("edited")
    with pytest.raises(InputError, match="--force"):
        write_workflow("study.yaml")
    assert path.read_text() == "edited"
    assert read(write_workflow("study.yaml", force=True))["permissions"] == {"contents": "read", "actions": "read"}


def test_the_source_is_one_that_a_runner_can_reach(tmp_path):
    git = {"vcs_info": {"vcs": "git", "commit_id": "abc123"}}
    for origin, source in [
        ({"url": "https://example.org/a/setpoint"} | git, "git+https://example.org/a/setpoint@abc123"),
        ({"url": "https://example.org/setpoint.whl"}, "https://example.org/setpoint.whl"),
        ({"url": "https://example.org/setpoint.whl?token=1"}, ""),
        ({"url": "https://me:secret@example.org/a"} | git, ""),
        ({"url": (tmp_path / "my tools" / "setpoint.whl").as_uri()}, "./my tools/setpoint.whl"),
        ({"url": tmp_path.parent.as_uri()}, ""),
        ({}, ""),
    ]:
        assert install_source(origin, tmp_path) == source


@needs_bash
@pytest.mark.parametrize("named", ["", "setpoint"])
def test_a_bare_name_is_never_installed(named, tmp_path):
    step = read(write_workflow(study_with({"path": "table.csv"})))["steps"]["Install"]
    done = run_step(step, tmp_path, NAMED=named, DEFAULT="", PIP_NO_INDEX="1")
    assert (done.returncode, done.stderr) == (1, "")
    assert "SETPOINT_SOURCE" in done.stdout


def test_the_repositorys_own_workflow_has_the_same_steps():
    ours = read(ROOT / ".github/workflows/retrain-catalyst.yml")["steps"]
    for name, step in read(write_workflow(study_with({"path": "table.csv"})))["steps"].items():
        assert (step.get("run"), step.get("uses")) == (ours[name].get("run"), ours[name].get("uses"))


@needs_bash
def test_the_summary_needs_only_the_result_files_and_keeps_names_as_text(tmp_path):
    path = write_workflow(study_with(DATABASE))
    assert not re.search(r"import .*setpoint|from setpoint|-m setpoint\.", path.read_text(encoding="utf-8"))
    (tmp_path / "outcome").mkdir()
    (tmp_path / "outcome/summary.json").write_text('{"decision": "kept"}')
    (tmp_path / "retrain.log").write_text("Drifted: '<b>'\n[a](b)\n")
    assert run_step(read(path)["steps"]["Write the summary"], tmp_path, RESTORED="key").returncode == 0
    assert (tmp_path / "summary.md").read_text() == "## Decision: kept\n\n    Drifted: '<b>'\n    [a](b)\n"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
@pytest.mark.parametrize("data", [{"path": [f"{ODD}.csv", "!a [b.csv ", "../x.csv"]}, DATABASE])
def test_actionlint_accepts_them(data):
    files = [write_workflow(study_with(data, f"{ODD}.yaml")), *(ROOT / ".github/workflows").iterdir()]
    done = subprocess.run(["actionlint", *files], capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stdout) == (0, "")


def test_no_rows_are_left_where_a_fork_can_read_them():
    steps = read(write_workflow(study_with(DATABASE)))["steps"].values()
    assert [s["with"]["path"] for s in steps if "cache/save" in s.get("uses", "")] == ["setpoint-store.gpg"]
    assert {s["with"]["fail-on-cache-miss"] for s in steps if "cache/restore" in s.get("uses", "")} == {"true"}
    assert ["repository.private" in s["if"] for s in steps if "upload-artifact" in s.get("uses", "")] == [True] * 2


@needs_bash
@pytest.mark.skipif(not shutil.which("gpg"), reason="gpg is not on PATH")
def test_the_store_comes_back_only_whole_and_with_its_key(tmp_path):
    steps, keys = read(write_workflow(study_with(DATABASE)))["steps"], tmp_path / "gnupg"
    keys.mkdir(mode=0o700)
    (keys / "gpg.conf").write_text("no-autostart\ns2k-count 65536\n")  # no agent is left behind

    def status(step, key="long and random"):
        return run_step(steps[step], tmp_path / "temp", STORE_KEY=key, GNUPGHOME=str(keys)).returncode

    Path("mlruns").mkdir()
    Path("mlruns/rows").write_text("real rows")
    assert status("Encrypt the store") == 0
    shutil.rmtree("mlruns")
    sealed = Path("setpoint-store.gpg").read_bytes()
    assert status("Decrypt the store", "another") != 0
    assert not Path("mlruns").exists()
    Path("setpoint-store.gpg").write_bytes(sealed[:-9])
    assert status("Decrypt the store") != 0
    Path("setpoint-store.gpg").write_bytes(sealed)
    assert (status("Decrypt the store"), Path("mlruns/rows").read_text()) == (0, "real rows")


@needs_bash
@pytest.mark.parametrize(
    ("values", "status", "last"),
    [
        ({}, 0, None),
        ({"OWN": "own.gpg", "MAIN": "main.gpg", "RUNS": "3"}, 0, "own.gpg"),
        ({"MAIN": "main.gpg"}, 0, "main.gpg"),
        ({"RUNS": "3"}, 1, None),
        ({"RUNS": "3", "NEW_STORE": "true"}, 0, None),
        ({"DOWN": "1"}, 1, None),
        ({"STORE_KEY": ""}, 1, None),
    ],
    ids=str,
)
def test_a_new_store_never_supersedes_one_unasked(tmp_path, values, status, last):
    step = read(write_workflow(study_with(DATABASE)))["steps"]["Find the store"]
    github = """gh() { case "$*" in
        api*) echo main;; run*) echo "${RUNS:-0}";; *heads/main*) echo "$MAIN";; *) echo "$OWN"; return "${DOWN:-0}";;
    esac; }
    """
    values = {"GITHUB_OUTPUT": str(tmp_path / "outputs"), "GITHUB_REF_NAME": "topic", "NEW_STORE": ""} | values
    (tmp_path / "outputs").touch()
    assert run_step(step | {"run": github + step["run"]}, tmp_path, **values).returncode == status
    assert dict(line.split("=", 1) for line in (tmp_path / "outputs").read_text().splitlines()).get("last") == last


@needs_bash
@pytest.mark.slow
def test_the_steps_retrain_and_write_the_summary(prefect_server, tmp_path):
    study = write_study(tmp_path / ODD, reactor(), {"targets": ["yield"]}, model={"kind": "polynomial"})
    assert command("init", "--ci", "--output", study).returncode == 0
    steps = read(tmp_path / ".github/workflows/retrain-study.yml")["steps"]
    path = steps["Retrain"]["env"]["SETPOINT_STUDY"]
    assert "${{" not in path.replace("${{ '$' }}", "$ ")

    def job(name, restored):
        done = run_step(steps["Retrain"], tmp_path / name, SETPOINT_STUDY=path.replace("${{ '$' }}", "$"))
        assert run_step(steps["Write the summary"], tmp_path / name, RESTORED=restored).returncode == 0
        return done.returncode, (tmp_path / name / "summary.md").read_text(encoding="utf-8").lower()

    status, summary = job("first", "")
    assert (status, "## decision: promoted" in summary, "no earlier store" in summary) == (0, True, True)
    status, summary = job("second", "key")
    assert (status, "## decision: unchanged" in summary, "no earlier store" in summary) == (0, True, False)
    assert list(tmp_path.glob(f"{steps['Upload the champion']['with']['path']}/summary.json"))
    (study.parent / "table.csv").unlink()
    status, summary = job("third", "key")
    assert (status, "there is no file 'table.csv'" in summary) == (2, True)
    assert not (tmp_path / "made").exists()
