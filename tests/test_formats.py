"""Model folders, studies and stores of every released format still open. fixtures/make.py writes a new set."""

import json
import shutil
import zipfile
from pathlib import Path

import mlflow
import pandas as pd
import pytest

import setpoint
from setpoint.common import storage
from setpoint.common.store_location import sqlite_uri
from setpoint.study.loading import load_study
from setpoint.tracking.store import Store

FIXTURES = Path(__file__).parent / "fixtures"
MODELS = sorted(file.parent for file in FIXTURES.glob("format-*/*/model.json"))
STORES = sorted(FIXTURES.glob("format-*/store"))


def name(folder):
    return folder.relative_to(FIXTURES).as_posix()


def assert_predicts_as_it_did(model, folder):
    predicted, expected = model.predict(pd.read_csv(folder / "rows.csv")), pd.read_csv(folder / "expected.csv")
    pd.testing.assert_frame_equal(predicted.iloc[:, : expected.shape[1]], expected, rtol=1e-5)  # float32 kernels


@pytest.fixture(params=STORES, ids=name)
def restored(request, tmp_path, monkeypatch):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    shutil.unpack_archive(tmp_path / "mlruns.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    return tmp_path


@pytest.mark.parametrize("folder", MODELS, ids=name)
def test_a_model_predicts_as_it_did(folder):
    assert_predicts_as_it_did(setpoint.load(folder), folder)


def test_a_store_and_its_study_open(restored, monkeypatch):
    assert load_study("study.yaml").name == "reactor"
    assert_predicts_as_it_did(setpoint.load("models:/reactor@champion"), restored)
    (run,) = Store.open().runs("tags.`setpoint.command` LIKE '%'")
    assert "Study: no change" in setpoint.compare(run.info.run_id, "models:/reactor@champion")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", sqlite_uri(restored / "mlruns"))
    assert_predicts_as_it_did(mlflow.pyfunc.load_model("models:/reactor@champion"), restored)


@pytest.mark.slow
def test_retraining_goes_on_from_a_store(prefect_server, restored):
    with (restored / "table.csv").open("a") as table:
        table.write("350,5,15,A,80,10.5\n")
    assert setpoint.retrain("study.yaml").summary["decision"] == "kept"


def test_every_stored_class_and_field_is_in_a_fixture():
    held = set()

    def note(item):
        if item.keys() == {"class", "fields"}:
            held.update((item["class"], field) for field, value in item["fields"].items() if value is not None)
        return item

    documents = [(folder / "model.json").read_bytes() for folder in MODELS]
    for store in STORES:
        with zipfile.ZipFile(store / "mlruns.zip") as archive:
            documents += [archive.read(name) for name in archive.namelist() if name.endswith("model.json")]
    for document in documents:
        json.loads(document, object_hook=note)
    kept = storage.CLASSES.keys() - {"Fitted", "Learned"}  # only an unfinished run of the same version reads those
    fields = {(name, field) for name in kept for field in storage.stored_fields(storage.stored_class(name)).values()}
    assert fields - held == set(), "add the kind to fixtures/make.py, and run that"
    assert {name for name, _ in held} == kept
    assert list(FIXTURES.glob(f"format-{storage.FORMAT_VERSION}-*/store"))
