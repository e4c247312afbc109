import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from plant_logs import plant
from support import reactor, write_study

import setpoint
from setpoint.common.errors import InputError
from setpoint.results.tables import write_table


def summary(folder):
    return json.loads((folder / "summary.json").read_text(encoding="utf-8"))


def with_suite(folder, *expectations):
    (folder / "mine.json").write_text(json.dumps({"expectations": expectations}))
    return write_study(folder, reactor(60), {"targets": ["yield"], "expectations": "mine.json"})


def at_most(column, high, **more):
    return {"type": "expect_column_values_to_be_between", "kwargs": {"column": column, "max_value": high}} | more


@pytest.mark.slow
def test_the_command_accounts_for_every_row_without_prefect_or_mlflow(tmp_path):
    frame = plant(np.random.default_rng(0), 1000).assign(stamp=pd.date_range("2024-03-01", periods=1000, freq="h"))
    frame.loc[300:399, ["feed", "air", "temp", "pressure", "y"]] = [0, 0, 25, 1, 0]
    frame.loc[7, "y"] = np.nan
    study = write_study(tmp_path, frame.assign(spare=1, note="x"), {"targets": "y", "time": "stamp", "ignore": "note"})
    call = [sys.executable, "-X", "importtime", "-m", "setpoint", "check", study, "--out", "out"]
    done = subprocess.run(call, capture_output=True, encoding="utf-8", cwd=tmp_path)
    assert done.returncode == 0 and "stands still" in " ".join((done.stdout + done.stderr).split())
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "great_expectations" in imported and not {"prefect", "mlflow"} & imported

    out = tmp_path / "out"
    table, rejected = pd.read_csv(out / "table.csv"), pd.read_csv(out / "rejected.csv")
    assert list(table) == [*frame, "spare"] and table.stamp[1] == "2024-03-01T01:00:00"
    assert table.y.equals(frame.y)
    assert rejected.row.tolist() == [9, *range(302, 402)]
    assert (summary(out)["rows"]["read"], summary(out)["rows"]["used"]) == (1000, 899)
    assert {warning["code"] for warning in summary(out)["warnings"]} == {"shutdown", "dead_sensor"}
    assert pd.read_csv(out / "changed.csv").empty and '"reason": "shutdown"' in (out / "report.html").read_text("utf-8")
    results = json.loads((out / "validation.json").read_text(encoding="utf-8"))["results"]
    failed = {result["expectation_config"]["type"] for result in results if not result["success"]}
    assert failed == {"expect_plant_to_be_running", "expect_columns_to_vary", "expect_rows_to_have_a_value"}


def test_a_large_table_is_written_like_a_small_one(tmp_path):
    rows = pd.DataFrame({"=a": [0.1 + 0.2, None], "b": ['=x,"y"', None], "ok": [True, False], "n": [1, 2]})
    rows["at"] = pd.to_datetime(["2024-03-01 08:00", None])
    write_table(rows, tmp_path / "small.csv")
    write_table(pd.concat([rows] * 30_000), tmp_path / "large.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "large.csv", nrows=2), pd.read_csv(tmp_path / "small.csv"))


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    frame = reactor(60).rename(columns={"T": "=1+1"}).replace({"A": "=SUM(A1)", "B": "@cmd"})
    setpoint.check(write_study(tmp_path, frame.assign(P=-frame.P), {"targets": "yield"}), out=tmp_path / "out")
    table = pd.read_csv(tmp_path / "out/table.csv")
    assert "'=1+1" in table and set(table.catalyst) == {"'=SUM(A1)", "'@cmd", "C"} and (table.P < 0).all()


def test_a_check_that_stops_still_shows_the_table(tmp_path):
    with pytest.raises(InputError, match="at least 6 rows"):
        setpoint.check(write_study(tmp_path, reactor(4), {"targets": "yield"}), out=tmp_path / "out")
    assert summary(tmp_path / "out")["status"] == "stopped" and len(pd.read_csv(tmp_path / "out/table.csv")) == 4
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "at least 6 rows" in page and "Trend of yield" in page


def test_a_trained_model_is_not_replaced(tmp_path):
    (tmp_path / "out/model").mkdir(parents=True)
    (tmp_path / "out/summary.json").write_text("{}")
    with pytest.raises(InputError, match="--out"):
        setpoint.check(write_study(tmp_path, reactor(60), {"targets": "yield"}), out=tmp_path / "out")
    assert (tmp_path / "out/model").exists()


def test_an_own_expectation_stops_the_run_and_names_the_row(tmp_path):
    hot = np.flatnonzero(reactor(60)["T"] > 390)
    with pytest.raises(InputError, match=rf"'T' fails .* in {len(hot)} rows \(first: table.csv, row {hot[0] + 2}\)"):
        setpoint.check(with_suite(tmp_path, at_most("t ", 390)), out=tmp_path / "out")


def test_an_own_warning_is_reported(tmp_path):
    setpoint.check(with_suite(tmp_path, at_most("T", 390, severity="warning"), at_most("P", 9)), out=tmp_path / "out")
    (warning,) = summary(tmp_path / "out")["warnings"]
    assert warning["code"] == "own_expectation" and "'T'" in warning["message"]


@pytest.mark.parametrize(
    ("expectation", "why"),
    [
        (at_most("Tmep", 1), "Tmep"),
        (at_most("catalyst", 1), "cannot be evaluated"),
        ({"type": "expect_miracles", "kwargs": {}}, "mine.json"),
        ({"type": "expect_column_to_exist", "kwargs": {"column": "T", "row_condition": "P > 2"}}, "is not run"),
        ({"kwargs": {}}, "lacks 'type'"),
    ],
)
def test_a_faulty_suite_is_refused(tmp_path, expectation, why):
    with pytest.raises(InputError, match=why):
        setpoint.check(with_suite(tmp_path, expectation), out=tmp_path / "out")
