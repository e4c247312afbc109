"""What retraining makes of new rows, and how it judges a challenger."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from support import model, reactor, tank

from setpoint.data.quality.column_profile import ColumnProfile, unit_change, unit_change_by_residuals
from setpoint.expectations.runner import SuiteRunner
from setpoint.preflight import load_table
from setpoint.retraining.challenger import judge
from setpoint.retraining.champion_suite import ChampionSuite, checks_of_training
from setpoint.retraining.drift import drift
from setpoint.retraining.fingerprints import fingerprints, windowed
from setpoint.retraining.review import review
from setpoint.retraining.training_record import TrainingRecord
from setpoint.study.schema import Study

OLD, NEW = reactor(250), reactor(80, 1)


def reviewer(frame, data, kind):
    done = model(frame, data, model={"kind": kind})
    trained_on = load_table(done.study, frame)
    record, checks = TrainingRecord.of(trained_on, done.predictor), checks_of_training(trained_on)

    def look(*frames, warnings=True, **retrain):
        study = Study(data=data, retrain=retrain)
        loaded = load_table(study, pd.concat(frames, ignore_index=True))
        suite = ChampionSuite([each for each in checks if warnings or each.severity == "critical"], SuiteRunner("new"))
        return review(study, loaded, done.predictor, record, False, suite)

    return look


@pytest.fixture(scope="module")
def look():
    return reviewer(OLD, {"targets": ["yield"], "ignore": ["waste"]}, "polynomial")


def edited(column):
    frame = OLD.copy()
    frame.loc[7, column] += 0.5
    return frame


@pytest.mark.parametrize(
    ("frames", "new"),
    [
        ([OLD, NEW], 80),
        ([OLD[100:], NEW], 80),
        ([pd.concat([OLD, NEW]).sample(frac=1, random_state=0)], 80),
        *(([edited(column)], 0) for column in ("T", "P", "yield")),
        ([OLD, OLD[:30].assign(**{"yield": OLD["yield"] + 0.1})], 30),
    ],
)
def test_new_rows_are_found(look, frames, new):
    seen = look(*frames, warnings=False)
    assert (seen.new.sum(), seen.fault) == (new, "")


def test_late_lab_values_are_new_and_a_corrected_one_is_not():
    frame = tank(600)
    early = frame.assign(level=frame["level"].where(frame.index < 560))
    frame.loc[5, "level"] += 0.1
    assert reviewer(early, {"targets": ["level"], "time": "stamp"}, "ridge")(frame[::-1]).new.sum() == 40


def test_corrections_that_matter_make_the_champion_obsolete(look):
    assert "250 past measurements of 'yield'" in look(OLD.assign(**{"yield": 1.3 * OLD["yield"]})).obsolete
    assert "1 past measurement " in look(OLD.assign(**{"yield": OLD["yield"].mask(OLD.index == 7, 7.0)})).obsolete
    assert not look(OLD.round({"yield": 1})).obsolete


def test_a_trace_gas_near_zero_or_in_a_plume_is_not_in_other_units():
    rng = np.random.default_rng(0)
    usual = ColumnProfile.of(pd.Series(np.exp(0.25 * wandering(rng, 5000))))
    readings = np.exp(0.25 * wandering(rng, 600))
    for factor, is_a_unit in ((0.07, False), (12, False), (0.001, True), (1000, True)):
        spell = np.append(readings, factor * rng.uniform(0.8, 1.2, 40))
        assert bool(unit_change(spell, usual)) == is_a_unit
    plume, predicted = rng.uniform(15, 25, 40), rng.uniform(2, 3, 40)
    assert not unit_change_by_residuals(plume, predicted, 1.0)
    assert unit_change_by_residuals(8 * predicted, predicted, 1.0)


def test_three_new_values_wait(look):
    assert "3 new rows so far" in look(OLD, NEW[:3]).waiting
    assert not look(OLD, NEW[:20]).waiting


@pytest.mark.parametrize(
    ("column", "values", "said"),
    [
        ("yield", 71.3, "frozen"),
        ("feed", 14.2, "frozen"),
        ("yield", NEW["yield"] * 1000, "other units"),
        ("yield", NEW["yield"] / 100, "other units"),
        ("yield", NEW["yield"] * 2.86, "other units"),
        ("yield", NEW["yield"] * np.where(NEW.index < 65, 1, 10), "other units"),
        ("P", NEW["P"] * 14.5, "other units"),
        ("T", NEW["T"] * 1.8 + 32, "°F"),
        ("T", NEW["T"] - 273.15, "°C in place of K"),
    ],
)
def test_faulty_readings_are_named(look, column, values, said):
    faulty = NEW.assign(**{column: values})
    fault = look(OLD, faulty, warnings=False).fault
    assert (fault.startswith(f"'{column}'"), said in fault) == (True, True), fault
    assert f"'{column}'" not in look(OLD, faulty, warnings=False, accept=[column]).fault


@pytest.mark.parametrize("change", [{"yield": NEW["yield"] + 30}, {"yield": NEW["yield"] * 0.7}, {"P": NEW["P"] + 12}])
def test_a_real_change_is_no_fault(look, change):
    assert look(OLD, NEW.assign(**change), warnings=False).fault == ""


@pytest.mark.parametrize(
    ("change", "warnings"),
    [
        ({}, []),
        ({"P": NEW["P"] + 12}, [("outside_training_range", "'P'")]),
        ({"catalyst": NEW["catalyst"].replace("C", "D")}, [("new_categories", "'catalyst'")]),
        ({"feed": NEW["feed"].where(NEW.index < 30)}, [("more_missing", "'feed'")]),
    ],
)
def test_the_champions_suite_warns_of_drift_and_refuses_none(look, change, warnings):
    seen = look(OLD, NEW.assign(**change))
    assert [(each.code, re.search("'\\w+'", each.message)[0]) for each in seen.findings] == warnings
    assert not seen.fault and not look(OLD, NEW.assign(**change), accept=list(change)).findings


def test_numbers_that_turn_to_text_are_named(look):
    seen = look(OLD.assign(P="low"), NEW.assign(P="high"))
    assert [each.code for each in seen.findings] == ["changed_type"] and "cannot read" in seen.fault


def test_a_lost_column_is_a_fault_and_a_respelt_one_is_not(look):
    assert "no longer has 'P'" in look(pd.concat([OLD, NEW]).drop(columns="P")).fault
    assert not look(pd.concat([OLD, NEW]).rename(columns={"feed": "Feed"})).fault


def test_drift_of_each_column(look):
    seen = look(OLD, NEW.assign(P=np.nan, T=NEW["T"] + 5 * OLD["T"].std()))
    assert list(seen.drift["status"][:4]) == ["drifted", "no data", "stable", "stable"]
    assert seen.fault == ""


def wandering(rng, rows):
    return lfilter([1], [1, -0.95], rng.normal(size=rows + 100))[100:]


def test_a_wandering_signal_seldom_counts_as_drifted():
    rng = np.random.default_rng(0)
    series = [pd.Series(wandering(rng, 1200)) for _ in range(100)]
    statuses = [drift({"x": ColumnProfile.of(x[:1000])}, x[1000:].to_frame("x"))["status"][0] for x in series]
    assert statuses.count("drifted") <= 3


def wins(y, champion, challenger, units=None):
    y = pd.DataFrame(y)
    units = np.arange(len(y)) if units is None else units
    return judge(y, champion.reshape(y.shape), challenger.reshape(y.shape), units, np.zeros(y.shape[1])).promoted


@pytest.mark.slow
def test_luck_seldom_promotes_a_challenger_on_wandering_or_grouped_errors():
    rng = np.random.default_rng(0)
    y, groups = 50 * rng.normal(size=300), np.arange(300) % 10
    assert sum(wins(y, y + wandering(rng, 300), y + wandering(rng, 300)) for _ in range(100)) <= 5
    assert sum(wins(y, *(y + rng.normal(size=(2, 10))[:, groups]), groups) for _ in range(100)) <= 4
    assert sum(wins(y, y + 12 + wandering(rng, 300), y + wandering(rng, 300)) for _ in range(20)) >= 19


def test_no_target_may_be_much_worse():
    y, a, b = np.random.default_rng(0).normal(size=(3, 200, 2))
    assert wins(50 * y, 50 * y + a * [9, 1], 50 * y + b)
    assert not wins(50 * y, 50 * y + a * [9, 1], 50 * y + b * [1, 2])


@pytest.mark.parametrize("window", [90, "90min"])
def test_a_window_keeps_the_latest_rows(window):
    study = Study(data={"targets": ["level"], "time": "stamp"})
    loaded = load_table(study, tank(300)[::-1])
    table = windowed(loaded, window).table
    assert (table.frame["stamp"].min(), len(table.rejected)) == (tank(300)["stamp"][210], 210)
    assert fingerprints(study, loaded) != fingerprints(Study(data=study.data, retrain={"window": window}), loaded)
