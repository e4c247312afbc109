import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import mlflow.pyfunc
import numpy as np
import pandas as pd
import psutil
import pytest
from mlflow.exceptions import MlflowException
from support import model, tank

from setpoint.tracking.flavour import describe_for_mlflow


def plant(rows, seed):
    frame = tank(rows, seed).assign(grade=np.resize(["A", "A", "B"], rows), pumps=np.arange(rows) // 7 % 3)
    drift = np.sin(np.arange(rows) / 40)  # only measurements reveal it
    return frame.assign(level=frame["level"] + (frame["grade"] == "B") + 0.3 * frame["pumps"] + drift)


@pytest.fixture(scope="module")
def predictor():
    data = {"targets": ["level"], "time": "stamp", "target_delay": 3}
    return model(plant(500, 0), data, model={"kind": "ridge", "lags": 6, "members": 2}, search={"folds": 2}).predictor


@pytest.fixture(scope="module")
def folder(predictor, tmp_path_factory):
    predictor.save(folder := tmp_path_factory.mktemp("served") / "model")
    describe_for_mlflow(predictor, folder, "0" * 32)
    return folder


@pytest.fixture
def rows():
    """Newest first, with a gap, whole numbers, nulls, a new category and a column too many."""
    frame = plant(60, 1).drop(range(20, 26)).assign(note="none")
    frame.loc[5, "valve"], frame.loc[6, "grade"], frame.loc[7, "grade"], frame.loc[30:35, "level"] = (
        np.nan,
        None,
        "C",
        np.nan,
    )
    return frame[::-1].reset_index(drop=True)


def test_pyfunc_reads_stamps_and_measurements_if_they_are_there(predictor, folder, rows):
    served = mlflow.pyfunc.load_model(str(folder))
    pd.testing.assert_frame_equal(served.predict(rows), whole := predictor.predict(rows))
    pd.testing.assert_frame_equal(served.predict(rows.set_index("stamp")), whole.set_index("stamp"))
    for optional in ("stamp", "level"):
        fewer = rows.drop(columns=optional)
        pd.testing.assert_frame_equal(served.predict(fewer), predictor.predict(fewer))
        assert not np.allclose(served.predict(fewer)["level"], whole["level"])
    with pytest.raises(MlflowException, match="Column 'feed' must hold numbers"):
        served.predict(rows.assign(feed="Bad"))


def test_no_index_is_asked_for_setpoint(folder):
    requirements = Path(mlflow.pyfunc.get_model_dependencies(str(folder))).read_text(encoding="utf-8")
    (wheel,) = (line for line in requirements.splitlines() if not line.startswith("#"))
    assert wheel.startswith("./setpoint-")
    assert wheel.endswith(".whl")


@pytest.fixture
def champion(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{(tmp_path / 'mlflow.db').as_posix()}")
    monkeypatch.chdir(tmp_path)
    client = mlflow.MlflowClient()
    client.create_registered_model("tank")
    client.set_registered_model_alias("tank", "champion", client.create_model_version("tank", folder.as_uri()).version)
    return "models:/tank@champion"


@pytest.fixture
def server(champion):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    call = f"-m mlflow models serve -m {champion} --env-manager local -h 127.0.0.1 -p {port}".split()
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])  # MLflow looks there for uvicorn
    process = psutil.Popen([sys.executable, *call], env=os.environ | {"PATH": path}, stdout=subprocess.DEVNULL)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client:
            for _ in range(600):
                assert process.poll() is None
                with suppress(httpx.ConnectError):
                    client.get("/ping")
                    break
                time.sleep(0.2)
            yield client
    finally:
        with suppress(psutil.NoSuchProcess):
            for own in [*process.children(recursive=True), process]:
                own.kill()
        process.wait()


@pytest.mark.slow
def test_the_champion_is_served_over_rest(predictor, champion, server, rows):
    expected = predictor.predict(rows)
    pd.testing.assert_frame_equal(mlflow.pyfunc.load_model(champion).predict(rows), expected)

    def as_json(orient):
        return json.loads(rows.to_json(orient=orient, date_format="iso", double_precision=15))

    records = as_json("records")
    requests = [
        {"json": {"dataframe_split": as_json("split")}},
        {"json": {"dataframe_records": records}},
        {"json": {"inputs": records}},
        {"json": {"inputs": {name: [record[name] for record in records] for name in rows}}},
        {"json": {"instances": records}},
        {"content": rows.to_csv(index=False), "headers": {"Content-Type": "text/csv"}},
    ]
    for request in requests:
        answer = server.post("/invocations", **request)
        assert answer.status_code == 200, answer.text
        assert "NaN" not in answer.text and "null" in answer.text
        served = pd.DataFrame(answer.json()["predictions"]).astype({"stamp": expected["stamp"].dtype})
        pd.testing.assert_frame_equal(served, expected, rtol=1e-9)

    mistakes = {
        "Column 'feed' must hold numbers": records[0] | {"feed": "Bad"},
        "Column 'level' must hold numbers": records[0] | {"level": "<5"},
        "Column 'stamp' must hold dates": records[0] | {"stamp": "yesterday"},
        "Column 'grade' must hold one value": records[0] | {"grade": ["A"]},
        "missing inputs ['valve']": {name: value for name, value in records[0].items() if name != "valve"},
    }
    for message, record in mistakes.items():
        answer = server.post("/invocations", json={"dataframe_records": [record]})
        assert answer.status_code == 400
        assert message in answer.json()["message"]
