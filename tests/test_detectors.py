"""Each fault is put into a healthy table, and must be found in just the rows and columns where it was put."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plant_logs import codes, inspected, plant, steps, wander
from support import prepare, reactor

from setpoint.common.errors import InputError
from setpoint.data.cleaning import account_for, clean
from setpoint.data.quality.checks import evaluate_directly
from setpoint.preflight import load_table
from setpoint.study.schema import Study


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def log(rng):
    return plant(rng).assign(stamp=pd.date_range("2024-03-01", periods=2000, freq="min"))


def flagged(frame, **data):
    """The inspection, and the rows that each failed expectation names; rows without a target aside."""
    rows = {}

    def recording(frame, scope, check):
        faults = evaluate_directly(frame, scope, check)
        if faults and check.type != "expect_rows_to_have_a_value":
            rows.setdefault(check.type, []).extend(np.flatnonzero(np.any(list(faults.values()), axis=0)))
        return faults

    return inspected(frame, recording, **data), rows


def reasons(found):
    return account_for(found).rejected["reason"].value_counts().to_dict()


def message(found, code):
    return " ".join(finding.message for finding in found.findings if finding.code == code)


@pytest.mark.parametrize("reading", [21.5, np.nan, "open"])
def test_a_dead_input_is_dropped_with_a_warning(log, reading):
    found = inspected(log.assign(spare=reading), time="stamp", inputs=["feed", "spare"])
    assert found.inputs == ["feed"] and "'spare'" in message(found, "dead_sensor")


@pytest.mark.parametrize("reading", [None, 1370.0])
@pytest.mark.parametrize("order", [{"time": "stamp"}, {"ignore": "stamp"}])
def test_a_stuck_input_is_missing_and_its_rows_stay(log, reading, order):
    log.loc[500:699, "temp"] = reading or log.temp[500]
    found, rows = flagged(log, **order)
    assert rows == {"expect_columns_to_not_be_frozen": list(range(500, 700))}
    assert found.table.frame["temp"].isna().sum() == 200 and not reasons(found)


@pytest.mark.parametrize("reading", [None, 0.0])
def test_a_stuck_analyser_gives_no_measurements(log, reading):
    log.loc[1900:, "y"] = log.y[1900] if reading is None else reading
    assert reasons(inspected(log, time="stamp")) == {"the target's sensor is frozen": 100}


def test_a_factor_held_among_experiments_is_not_frozen(rng):
    temp = np.r_[np.tile(np.linspace(150, 400, 8), 20), np.full(40, 220), np.tile(np.linspace(160, 420, 8), 20)]
    frame = pd.DataFrame({"temp": temp} | {name: steps(rng, 360, 20) for name in "abc"})
    found = inspected(frame.assign(y=frame.temp / 50 + frame.a + rng.normal(size=360)))
    assert not found.findings


def test_a_reading_stuck_off_the_scale_is_missing_among_experiments_too():
    frame = reactor().rename(columns={"yield": "y"})
    frame.loc[100:149, "P"] = 432.1
    assert list(flagged(frame, inputs=["T", "P"])[1].values()) == [list(range(100, 150))]


def test_a_saturated_sensor_is_reported_and_kept(log):
    pinned = log.feed >= 110
    found, rows = flagged(log.assign(feed=log.feed.clip(upper=110)), time="stamp")
    assert rows == {"expect_columns_to_not_be_saturated": np.flatnonzero(pinned).tolist()}
    assert found.table.frame["feed"].notna().all()


def test_impossible_values_are_missing(log):
    log.loc[3, "feed"], log.loc[5, "air"], log.loc[7, "y"] = -4, np.inf, 900
    found, rows = flagged(log, time="stamp", ranges={"feed": (0, None), "y": (0, 200)})
    assert rows == {"expect_columns_to_be_finite": [5], "expect_column_values_to_be_between": [3, 7]}
    assert found.table.frame.isna().sum().sum() == 3
    assert account_for(found).rejected.to_numpy().tolist() == [["plant.csv", 9, "impossible value of the target"]]


def test_gaps_and_repeated_stamps_lose_no_row(log):
    log.loc[1000:, "stamp"] += pd.Timedelta(hours=5)
    log.loc[20, "stamp"] = log.stamp[19]
    found, rows = flagged(log, time="stamp")
    assert rows == {"expect_stamps_to_not_repeat": [20], "expect_stamps_to_have_no_gaps": [21, 1000]}
    assert "longest of 5 h" in message(found, "gaps") and not reasons(found)


def test_rows_exported_twice_or_without_a_stamp_are_listed(log):
    log.loc[4, "stamp"] = pd.NaT
    found = inspected(pd.concat([log, log[-30:]]), time="stamp")
    assert reasons(found) == {"exact duplicate of an earlier row": 30, "no time stamp": 1}


def test_rows_sorted_by_load_are_split_by_time(log):
    done = prepare(log.sort_values("feed"), {"targets": ["y"], "time": "stamp"})
    assert not done.cleaning.findings
    assert np.array_equal(done.dataset.y[:, 0], log.y)
    (part,) = done.plan.tests
    assert done.dataset.times[part.seen].max() < done.dataset.times[part.unseen].min()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("timetable", [True, False])
@pytest.mark.parametrize(("how", "digits"), [("held", 2), ("interpolated", 9), ("interpolated", 3)])
def test_only_real_lab_samples_count(how, digits, timetable, seed):
    rng = np.random.default_rng(seed)
    log = plant(rng, rows=7201)
    samples = np.arange(0, 7201, 480)
    samples[1:-1] += 0 if timetable else rng.integers(-90, 90, 14)
    lab = log.y.where(log.index.isin(samples))
    log["y"] = (lab.ffill() if how == "held" else lab.interpolate()).round(digits)
    log["assay"] = log.feed.where(lab.notna()).ffill()  # from the same sample
    found = inspected(log, ordered=bool(seed))
    assert f"{how}_target" in codes(found)
    kept = np.flatnonzero(found.measured)
    assert len(kept) >= len(samples) - 1 and len(kept) <= len(samples)
    assert np.abs(kept[:, None] - samples).min(axis=1).max() <= (3 if digits == 3 else 0)
    assert reasons(found) == {f"the target is {how}, not measured": 7201 - len(kept)}


def test_the_value_held_after_the_last_interpolated_sample_is_no_sample(log):
    log["y"] = log.y.where(log.index % 480 == 0).interpolate()
    assert np.flatnonzero(inspected(log, time="stamp").measured).tolist() == [0, 480, 960, 1440, 1920]


def test_rows_between_samples_stay_as_history_but_are_never_scored(log):
    log["y"] = log.y.where(log.index % 8 == 0).ffill()
    done = prepare(log, {"targets": ["y"], "time": "stamp"})
    assert len(done.dataset.x) == 2000
    assert np.flatnonzero(done.dataset.measured).tolist() == list(range(0, 2000, 8))


@pytest.mark.parametrize("order", [{"time": "stamp"}, {"ignore": "stamp"}])
@pytest.mark.parametrize("tags", ["frozen", "cold"])
def test_a_shutdown_is_left_out_and_listed(log, rng, tags, order):
    log.loc[800:999, ["feed", "air"]] = 0
    idle = log.loc[799, ["temp", "pressure", "y"]].to_numpy(float)
    log.loc[800:999, ["temp", "pressure", "y"]] = idle if tags == "frozen" else rng.normal([25, 1, 0], 0.1, (200, 3))
    found, rows = flagged(log, **order)
    assert rows == {"expect_plant_to_be_running": list(range(800, 1000))} and reasons(found) == {"shutdown": 200}
    dataset, _ = clean(found.table, found.roles, None, found)
    assert len(dataset.y) == 1800 and dataset.x[:, 0].min() > 50


def test_short_stops_on_a_timetable_are_shutdowns(log):
    log.loc[log.index % 250 >= 225, ["feed", "air", "y"]] = 0
    assert reasons(inspected(log, time="stamp")) == {"shutdown": 200}


def test_a_row_is_not_dropped_for_being_hard(log):
    log.loc[[1900, 1950], "y"] = [400, -300]
    found = inspected(log, time="stamp")
    assert found.measured.all() and not reasons(found)


LEAKS = ["y * 1.8 + 32", "log(y)", "y / P", "y * feed / 100", "y - P", "feed * (1 - y / 100)"]


@pytest.mark.parametrize("formula", LEAKS)
def test_an_input_computed_from_the_target_is_left_out(formula):
    frame = reactor(200).rename(columns={"yield": "y"}).drop(columns="waste")
    found = inspected(frame.assign(computed=frame.eval(formula).round(3)))
    assert list(found.dropped) == ["computed"] and "'computed'" in message(found, "leak")


def test_a_second_meter_is_told_from_tags_that_follow_the_load(rng):
    load = wander(rng, 1500)
    frame = pd.DataFrame({f"tag{i}": load + rng.normal(0, 0.012 * i, 1500) for i in range(1, 9)})
    frame = frame.assign(y=200 + 30 * load + rng.normal(0, 0.2, 1500), meter=200 + 30 * load + rng.normal(0, 0.2, 1500))
    assert list(inspected(frame, ordered=True).dropped) == ["meter"]


def test_clocks_in_disguise_are_left_out(log):
    hours = np.cumsum(log.feed > 97) + 5000
    clocks = {
        "row": np.arange(2000),
        "total": log.feed.cumsum(),
        "since_service": log.feed.groupby(log.index // 900).cumsum(),
        "hours": hours - 5 * (log.index > 1000),
        "date": log.stamp.dt.strftime("%Y%m%d").astype(int),
    }
    found = inspected(log.assign(**clocks), time="stamp")
    assert set(found.dropped) == set(clocks) and codes(found) == {"clock"}


def test_an_identifier_is_no_category(log):
    found = inspected(log.assign(sample=[f"S-{row}" for row in log.index]), time="stamp")
    assert list(found.dropped) == ["sample"] and codes(found) == {"identifier"}


@pytest.mark.parametrize(
    "naming",
    [
        {"data": {"inputs": ["feed", "air", "temp", "copy", "row"]}},
        {"optimize": {"decisions": {"copy": "auto"}, "fixed": {"row": 5}, "objectives": {"y": {"goal": "max"}}}},
    ],
)
def test_a_column_that_the_study_names_is_reported_and_stays(log, naming):
    frame = log.assign(copy=2 * log.y, row=log.index)
    sections = naming | {"data": {"targets": ["y"], "time": "stamp"} | naming.get("data", {})}
    cleaning = prepare(frame, **sections).cleaning
    assert not cleaning.dropped and {finding.code for finding in cleaning.findings} == {"leak", "clock"}


def test_a_suspect_stays_if_nothing_else_predicts_the_target(log, rng):
    y = rng.normal(size=2000)
    found = inspected(log.assign(y=y, copy=2 * y), time="stamp")
    assert not found.dropped and "do not predict" in message(found, "leak")
    found = inspected(log.assign(y=y + log.index / 50, age=log.index), time="stamp")
    assert not found.dropped and "do not predict" in message(found, "clock")


def test_the_terms_of_a_balance_stay(log):
    assert not inspected(log.assign(y=log.feed + log.air), time="stamp").dropped


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda log: log[:0], "no rows"),
        (lambda log: log.assign(y=np.nan), "no usable values in 'y'"),
        (lambda log: log[:5], "'y' has 5 usable rows"),
        (lambda log: log.assign(y=3.0), "never changes"),
        (lambda log: log[["y"]].assign(spare=1.0), "no column left"),
    ],
)
def test_a_table_with_nothing_to_learn_is_refused(log, change, why):
    with pytest.raises(InputError, match=why):
        prepare(change(log), {"targets": ["y"]})


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.sampled_from([1, 2, 7, 40, 200]), st.booleans())
def test_every_row_is_used_or_listed_once(seed, rows, timed):
    rng = np.random.default_rng(seed)
    frame = plant(rng)[:rows].round(rng.integers(-1, 3))
    for _ in range(rng.integers(6)):
        start, end = np.sort(rng.integers(0, rows + 1, 2))
        frame.iloc[start:end, rng.random(5) < 0.5] = rng.choice([0, np.nan, np.inf, 77, -1e30])
    stamps = pd.Series(pd.to_datetime(rng.integers(0, 2 * rows, rows), unit="m"))
    frame["stamp"] = stamps.mask(rng.random(rows) < rng.choice([0, 0.1, 1]))
    try:
        found = inspected(frame, time="stamp" if timed else None, keep=rng.choice(["feed > 90", None]))
        dataset, cleaning = clean(found.table, found.roles, None, found)
    except InputError:
        return
    listed = [*cleaning.places["row"][dataset.measured], *cleaning.rejected["row"]]
    assert sorted(listed) == list(range(2, rows + 2)) and cleaning.read == rows


@pytest.mark.parametrize(
    ("path", "data", "dropped", "expected"),
    [
        ("suzuki-reizman/*_1.csv", {"targets": ["yld"]}, {"ton", "NAME"}, {"leak", "clock", "saturated_sensor"}),
        ("wgs/wgs.csv", {"targets": ["CO Conversion"]}, {"Total # of Data"}, {"clock"}),
        ("gas-turbine/gt_2011.csv", {"targets": ["NOX"], "ordered": True}, set(), {"frozen_sensor"}),
        ("stackloss/stackloss.csv", {"targets": ["STACKLOSS"]}, set(), set()),
    ],
)
@pytest.mark.slow
def test_public_data(real_data, path, data, dropped, expected):
    loaded = load_table(Study(data={"path": str(real_data / path)} | data))
    assert set(loaded.inspection.dropped) == dropped
    assert codes(loaded.inspection) == expected


@pytest.mark.parametrize(("cooling", "ramp"), [(12, 60), (0, 60), (45, 0)])
def test_a_set_point_that_the_target_follows_is_no_leak(rng, cooling, ramp):
    wanted = np.r_[np.linspace(20, 500, ramp), np.repeat([500, 450, 500, 480, 500, 400], 40)]
    rows = len(wanted)
    gas, y = (
        np.repeat(rng.choice([0, 7.5, 20], 15), 20)[:rows] + rng.normal(0, 0.01, rows),
        wanted + rng.normal(0, 0.04, rows),
    )
    off = np.arange(rows - cooling, rows)
    wanted[off], y[off], gas[off] = 20, 20 + 380 * np.exp(-np.arange(1, cooling + 1) / 5), 0
    frame = pd.DataFrame({"y": y, "sp": wanted, "heater": wanted / 6 + rng.normal(size=rows), "gas": gas}).round(2)
    assert "leak" not in codes(inspected(frame, ordered=True))


@pytest.mark.parametrize("copy", [lambda y: (y * 2).round() / 2, lambda y: y.where(y.index % 6 == 0).ffill()])
def test_a_copy_that_stands_still_is_no_set_point(rng, copy):
    y = pd.Series(50 + 10 * np.sin(np.arange(4000) / 300) + rng.normal(0, 0.01, 4000))
    frame = pd.DataFrame({"y": y, "copy": copy(y), "feed": y + rng.normal(0, 1, 4000)})
    assert list(inspected(frame, ordered=True).dropped) == ["copy"]


@pytest.mark.parametrize("others_take_over", [False, True])
@pytest.mark.parametrize("targets", [["y"], ["y_a", "y_b", "y_c"]])
@pytest.mark.parametrize("hours", [3, 8])
def test_a_line_that_rests_beside_others_is_no_shutdown(rng, others_take_over, targets, hours):
    stamps = pd.date_range("2024-03-01 08:00", periods=432, freq="10min")
    night, frame = stamps.hour < hours, pd.DataFrame({"stamp": stamps, "y": 0.0})
    for line in "abc":
        flow = (50 + 3 * wander(rng, 432)) * np.where(night, 0 if line == "c" else 1 + 0.5 * others_take_over, 1)
        for tag, factor in {"flow": 1, "power": 2, "dp": 0.1, "y": 0.8}.items():
            frame[f"{tag}_{line}"] = flow * factor * rng.normal(1, 0.03, 432)
        frame["y"] += frame[f"y_{line}"]
    inputs = [name for name in frame if "_" in name and name[0] != "y"]
    assert not reasons(inspected(frame, time="stamp", targets=targets, inputs=inputs))
