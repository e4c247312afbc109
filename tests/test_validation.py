"""Great Expectations' results decide what is cleaned and reported, and are saved in its own formats."""

import json
import re
from dataclasses import replace

import great_expectations as gx
import numpy as np
import pandas as pd
import pytest
from plant_logs import codes, inspected, plant
from support import reactor, write_study

import setpoint
from setpoint.data.cleaning import clean
from setpoint.expectations.runner import SuiteRunner

DATA = {"targets": ["y"], "time": "stamp", "ranges": {"y": [0, 200]}}
MARKUP = "<img src=x onerror=alert(1)> $5"


@pytest.fixture(scope="module")
def log():
    frame = plant(np.random.default_rng(0), 600).assign(stamp=pd.date_range("2024-03-01", periods=600, freq="h"))
    frame.loc[300:349, ["feed", "air", "temp", "pressure", "y"]] = [0, 0, 25, 1, 0]
    frame.loc[100:159, "temp"] = frame.temp[100]
    frame.loc[4, "stamp"], frame.loc[7, "y"], frame.loc[9, "air"] = pd.NaT, 900, np.inf
    return pd.concat([frame, frame[-3:]], ignore_index=True).assign(spare=1.0)


def cleaned(log, kind="", **changes):
    """By Great Expectations, with one type of expectation changed, or without `changes` left out."""
    runner = SuiteRunner("plant")

    def evaluate(frame, rows, check):
        if check.type != kind:
            return runner(frame, rows, check)
        return runner(frame, rows, replace(check, kwargs=check.kwargs | changes)) if changes else {}

    found = inspected(log, evaluate, **DATA)
    return found, *clean(found.table, found.roles, None, found)


def test_the_checks_give_the_same_with_and_without_great_expectations(log):
    direct, (validated, _, cleaning) = inspected(log, **DATA), cleaned(log)
    assert codes(direct) == {
        *("blank_stamps", "duplicate_rows", "gaps", "impossible_values", "shutdown", "frozen_sensor", "dead_sensor")
    }
    assert (validated.findings, validated.dropped) == (direct.findings, direct.dropped)
    assert validated.table.frame.equals(direct.table.frame) and cleaning.rejected.equals(direct.rejected())


@pytest.mark.parametrize(
    ("kind", "changes", "code", "gained"),
    [
        ("expect_plant_to_be_running", {}, "shutdown", (50, 0)),  # the next check finds the target frozen
        ("expect_rows_to_not_be_exported_twice", {}, "duplicate_rows", (3, 3)),
        ("expect_column_values_to_be_between", {"max_value": 1000}, "outside the declared range", (0, 1)),
        (
            "expect_column_values_to_be_between",
            {"mostly": 0.9},
            "outside the declared range",
            (0, 1),
        ),  # only GX knows it
    ],
)
def test_changing_or_removing_an_expectation_changes_rows_and_warnings(log, kind, changes, code, gained):
    (_, old, before), (_, new, after) = cleaned(log), cleaned(log, kind, **changes)
    assert code in str(before.findings) and code not in str(after.findings)
    assert (len(new.y) - len(old.y), new.measured.sum() - old.measured.sum()) == gained


def test_a_column_left_out_of_an_expectation_keeps_its_cells(log):
    found, dataset, _ = cleaned(log, "expect_columns_to_not_be_frozen", column_list=["feed"])
    assert "frozen_sensor" not in codes(found)
    assert np.isnan(cleaned(log)[1].raw).sum() - np.isnan(dataset.raw).sum() == 60


@pytest.fixture(scope="module")
def checked(log, tmp_path_factory):
    folder = tmp_path_factory.mktemp("checked")
    own = {"type": "expect_column_values_to_be_in_set", "kwargs": {"column": "grade", "value_set": ["a"]}}
    own |= {"severity": "warning", "description": MARKUP}
    (folder / "own.json").write_text(json.dumps({"expectations": [own]}))
    frame = log.rename(columns={"temp": MARKUP}).assign(grade=MARKUP)
    return setpoint.check(write_study(folder, frame, DATA | {"expectations": "own.json"}), out=folder / "out").folder


def test_the_saved_suite_runs_on_the_real_columns(checked):
    suite = gx.ExpectationSuite(**json.loads((checked / "expectations.json").read_text(encoding="utf-8")))
    table = pd.read_csv(checked / "table.csv", parse_dates=["stamp"]).sort_values("stamp")
    source = gx.get_context(mode="ephemeral").data_sources.add_pandas("plant")
    results = source.read_dataframe(table).validate(suite).results
    assert len(results) == len(suite.expectations) > 15
    assert not any("exception_message" in json.dumps(each.exception_info) and not each.result for each in results)
    assert {"expect_plant_to_be_running", "expect_columns_to_not_be_frozen", "expect_column_values_to_be_between"} < {
        each.expectation_config.type for each in results if not each.success
    }


@pytest.mark.parametrize("name", ["validation.html", "own-validation.html"])
def test_data_docs_are_small_and_escaped_and_refer_to_nothing(checked, name):
    page = (checked / name).read_text(encoding="utf-8")
    assert len(page) < 20_000 and "&lt;img src=x onerror=alert(1)&gt; $5" in page
    assert not re.search(r"<(img|script|link)|https?:|url\(", page)


@pytest.mark.slow
def test_data_docs_in_a_browser(browser, checked):
    with browser.new_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.set_viewport_size({"width": 390, "height": 800})
        page.goto(address := (checked / "validation.html").as_uri())
        assert requests == [address] and page.evaluate("document.documentElement.scrollWidth") <= 390
        assert f"'{MARKUP}': 60 rows" in page.locator("tr.failed", has_text="frozen").inner_text()


@pytest.mark.slow
def test_retraining_validates_new_rows_with_the_suite_saved_with_the_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old, data = reactor(120), {"targets": ["yield"], "ignore": ["waste"]}
    first = setpoint.retrain(write_study(tmp_path, old, data, model={"kind": "ridge"}))
    saved = json.loads((first.folder / "model/expectations.json").read_text(encoding="utf-8"))
    assert ["A", "B", "C"] in [getattr(each, "value_set", None) for each in gx.ExpectationSuite(**saved).expectations]

    grown = pd.concat([old, reactor(4, 1).assign(catalyst="D", feed=np.nan)])
    second = setpoint.retrain(write_study(tmp_path, grown, data, model={"kind": "ridge"}))
    assert "Waiting" in second.summary["reason"]
    assert {each["code"] for each in second.summary["warnings"]} == {"new_categories", "more_missing"}
    assert {"validation.html", "champion-validation.html"} <= set(second.summary["files"])
