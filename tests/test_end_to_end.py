"""The commands as a user types them, each with a Prefect server and an MLflow store of its own."""

import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest
from mlflow import MlflowClient
from support import command, reactor, write_study

import setpoint
from setpoint.common.store_location import sqlite_uri
from setpoint.examples import catalog
from setpoint.results.result import closing_lines

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedded")
    environment = {key: value for key, value in os.environ.items() if key != "PREFECT_API_URL"}
    return {"cwd": folder, "env": environment | {"PREFECT_HOME": str(folder / "prefect")}}


@pytest.mark.parametrize("name", catalog.NAMES)
def test_each_demo(name, embedded, tmp_path):
    done = command("demo", name, "--out", tmp_path, **embedded)
    assert (done.returncode, done.stderr) == (0, "")
    result = setpoint.Result(tmp_path)
    assert min(scores["r2"] for scores in result.metrics.values()) > 0.8
    assert len(result.pareto) > 10
    assert (tmp_path / "platinum" / "pareto.csv").exists() == (name == "catalyst")


@pytest.mark.parametrize("name", ["gas-turbine", "wgs", "suzuki-reizman", "solar-thermal"])
def test_real_studies_run_as_they_are(name, real_data, embedded, tmp_path):
    done = command("run", real_data / name / "study.yaml", "--out", tmp_path, **embedded)
    assert done.returncode == 0, done.stdout + done.stderr
    result = setpoint.Result(tmp_path)
    assert all(scores["rmse"] < result.summary["baselines"][t]["mean"] for t, scores in result.metrics.items())
    assert name == "solar-thermal" or len(result.pareto) > 10


METHODS_ON_REAL_DATA = {
    "steamgen/steamgen.dat": {
        "data": {
            "names": ["t", "fuel", "air", "level_ref", "load", "pressure", "oxygen", "level", "steam"],
            "ordered": True,
            "ignore": "t",
            "targets": ["pressure", "oxygen", "level", "steam"],
        },
        "model": {"kind": "narx", "trainer": "firefly"},
    },
    "debutanizer/debutanizer_data.txt": {
        "data": {"names": ["u1", "u2", "u3", "u4", "u5", "u6", "u7", "butane"], "ordered": True, "targets": "butane"},
        "model": {"kind": "rbf", "trainer": "immune", "lags": 8, "dead_time": 10},
    },
    "suzuki-reizman/reizman_suzuki_case_4.csv": {
        "data": {"inputs": ["catalyst", "t_res", "temperature", "catalyst_loading"], "targets": "yld"},
        "model": {"kind": "mlp", "trainer": "momentum"},
        "search": {"method": "factorial"},
    },
    "gas-turbine/gt_*.csv": {
        "data": {"ordered": True, "inputs": ["AT", "AP", "AH", "TIT", "TAT"], "targets": ["TEY", "CO", "NOX"]},
        "model": {"kind": "mlp", "trainer": "genetic"},
    },
}


@pytest.mark.parametrize("path", METHODS_ON_REAL_DATA)
def test_the_papers_methods_beat_the_mean_on_real_data(path, real_data, project):
    sections = METHODS_ON_REAL_DATA[path]
    result = setpoint.run(setpoint.Study(**sections | {"data": sections["data"] | {"path": str(real_data / path)}}))
    print(*closing_lines(result), sep="\n")
    for target, scores in result.metrics.items():
        assert scores["rmse"] < result.summary["baselines"][target]["mean"]


def test_ctrl_c_ends_a_long_run_and_closes_it(embedded, tmp_path):
    settings = {"trainer": "adam", "epochs": 10**8, "early_stopping": False}
    study = write_study(tmp_path, reactor(), {"targets": ["yield"]}, "endless", model=settings)
    process = subprocess.Popen([sys.executable, "-m", "setpoint", "run", study, "--out", tmp_path / "out"], **embedded)
    try:
        while process.poll() is None and not list(tmp_path.glob(".setpoint-*/draft/rejected.csv")):
            time.sleep(0.2)
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    finally:
        process.kill()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["study.yaml", "table.csv"]
    client = MlflowClient(sqlite_uri(embedded["cwd"] / "mlruns"))
    (run,) = client.search_runs([client.get_experiment_by_name("endless").experiment_id])
    assert run.info.status == "KILLED"


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    folders = ["setpoint", "flows", "tasks", "models", "expectations"]
    for folder in folders:  # without the links, as on Windows
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__", *folders[1:]))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, tmp_path)
    files = {path.relative_to(tmp_path).as_posix() for folder in folders for path in (tmp_path / folder).rglob("*.*")}
    subprocess.run([os.environ.get("UV", "uv"), "build", "--quiet", "--wheel"], cwd=tmp_path, check=True)
    with zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))) as wheel:
        assert {name.removeprefix("setpoint/") for name in wheel.namelist()} >= {
            f.removeprefix("setpoint/") for f in files
        }
