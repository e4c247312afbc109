"""A stream gives what `predict` gives, however its rows and results come, and whenever it is saved."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sensor_logs import sampled, scrubber, sensor
from support import model, reactor
from test_export import assert_same, feed, session_of

import setpoint
from setpoint.common.errors import InputError
from setpoint.predictor.record import most_rows
from setpoint.predictor.stream import Stream

LOG = scrubber(2400)
PAST, NEW = LOG[:1500], LOG[1500:].reset_index(drop=True)
NUMBERS = ["so2_out", "so2_out_low", "so2_out_high"]


@pytest.fixture(scope="module")
def dense():
    return sensor(PAST, target_delay=3)


@pytest.fixture(scope="module")
def lab():
    return sensor(sampled(PAST, 10), target_delay="2h")


@pytest.fixture(scope="module")
def static():
    return sensor(PAST, {"kind": "linear"})


def troubled(frame):
    """A spike, a freeze, a hole, a typo, a dead analyser, a true jump and a gap."""
    frame = frame.copy()
    frame.loc[60:64, "so2_in"] *= 3
    frame.loc[110:130, "gas"] = frame.loc[110, "gas"]
    frame.loc[160:170, "lime"] = np.nan
    frame.loc[220, "so2_out"] *= 10
    frame.loc[240:260, "so2_out"] *= 0
    frame.loc[290:, "so2_out"] += 70
    return frame[:420].drop(range(380, 390)).reset_index(drop=True)


def stepped(stream, frame):
    return pd.DataFrame([stream.step(row) for row in frame.to_dict("records")])


def assert_equal(found, wanted):
    pd.testing.assert_frame_equal(found, wanted.reset_index(drop=True), rtol=1e-9)


@pytest.mark.parametrize("name", ["dense", "lab", "static"])
def test_stream_batch_and_onnx_agree_on_troubled_rows(name, request):
    predictor = request.getfixturevalue(name)
    rows = sampled(troubled(NEW), 10 if name == "lab" else 1)
    whole = predictor.predict(rows)
    assert {"ok", "input_fault"} | ({"warming_up", "measurement_rejected"} if name != "static" else set()) <= {
        *whole["quality"]
    }
    assert_equal(stepped(Stream(predictor), rows), whole)
    assert_equal(Stream(predictor).run(rows), whole)
    session = session_of(predictor)
    for given_rows in (rows, rows.drop(columns="time")):
        assert_same(session.run(None, feed(session, given_rows)), predictor, given_rows, 1e-7)


def test_they_agree_on_an_analyser_that_is_pegged(dense):
    rows = NEW.assign(so2_out=NEW["so2_out"].where(NEW.index < 100, 300 + np.sin(NEW.index) / 2))[:400]
    assert dense.predict(rows)["quality"].iloc[-1] == "measurement_rejected"
    assert_same((session := session_of(dense)).run(None, feed(session, rows)), dense, rows, 1e-7)


def test_a_tables_model_streams_too():
    predictor = model(reactor(), {"targets": ["yield", "waste"]}, model={"kind": "linear", "members": 1}).predictor
    rows = reactor(40, 1).drop(columns="waste").rename(columns={"T": " t"})
    rows.loc[3, "P"], rows.loc[5, "catalyst"] = np.nan, "new"
    assert_equal(stepped(Stream(predictor), rows), predictor.predict(rows))


def deliver(predictor, rows, waits):
    """Each result is given so many rows after its own. Gives the predictions, and what was known on each row."""
    stream, found, results = Stream(predictor), [], rows["so2_out"].dropna()
    arrival = pd.Series(results.index + np.resize(waits, len(results)), results.index)
    for place, row in enumerate(rows.drop(columns="so2_out").to_dict("records")):
        for sample in arrival.index[arrival == place]:
            stream.measure(rows["time"][sample] + pd.Timedelta("3min"), {"SO2_out": results[sample]})
        found.append(stream.step(row))
    return pd.DataFrame(found), arrival


def test_results_that_come_on_time_give_what_predict_gives(lab):
    rows = sampled(troubled(NEW)[:380], 10)
    assert_equal(deliver(lab, rows, [12])[0], lab.predict(rows).drop(columns="so2_out_measured"))


@settings(max_examples=5)
@given(st.lists(st.integers(12, 330), min_size=3, max_size=8))
def test_late_results_count_from_when_they_arrive_in_any_order(lab, waits):
    rows = sampled(NEW[:400], 10)
    found, arrival = deliver(lab, rows, waits)
    for place in (150, 333, 399):
        known = rows.assign(so2_out=rows["so2_out"].where(rows.index.isin(arrival.index[arrival <= place])))
        np.testing.assert_allclose(found.loc[place, NUMBERS].astype(float), lab.predict(known)[NUMBERS].loc[place])


def test_a_result_counts_at_once_if_it_comes_early_and_waits_if_its_row_has_not_come(lab):
    rows = NEW[:140].assign(so2_out=NEW["so2_out"].where(NEW.index == 100) + 8)
    without = lab.predict(rows.drop(columns="so2_out"))["so2_out"]
    for wait, first in ((2, 102), (-5, 101), (30, 130)):
        assert np.argmax(~np.isclose(deliver(lab, rows, [wait])[0]["so2_out"], without)) == first


def test_a_result_can_be_put_right(dense):
    stream = Stream(dense)
    stream.run(NEW[:100].assign(so2_out=NEW["so2_out"].mask(NEW.index == 90, 999.0)))
    assert np.flatnonzero(stream.kept.rejected).tolist() == [90]
    stream.measure(str(NEW["time"][90]), {"so2_out": NEW["so2_out"][90]})
    assert not stream.kept.rejected.any()
    with pytest.raises(InputError, match="in the future"):
        stream.measure("2204-01-11", {"so2_out": 100.0})
    assert_equal(stepped(stream, NEW[100:110]), dense.predict(NEW[:110])[100:])


def test_without_stamps_a_result_goes_by_its_row(dense):
    stream, rows = Stream(dense), NEW[:50].drop(columns="time")
    stream.run(rows[:49].drop(columns="so2_out"))
    for place in range(46, -1, -1):
        stream.measure(place, {"so2_out": rows["so2_out"][place]})
    assert_equal(stepped(stream, rows[49:]), dense.predict(rows)[49:])
    with pytest.raises(InputError, match="its row's number"):
        stream.measure("2024-01-01", {"so2_out": 1.0})


@pytest.mark.parametrize("name", ["dense", "static"])
def test_a_saved_stream_goes_on_as_if_it_had_not_stopped(name, request, tmp_path):
    predictor, rows, found = request.getfixturevalue(name), troubled(NEW), []
    predictor.save(tmp_path)
    setpoint.load(tmp_path).stream().save(tmp_path / "state")
    for first in range(0, len(rows), 63):
        stream = setpoint.load(tmp_path).stream(tmp_path / "state")
        assert stream.rows == first
        found.append(stream.run(rows[first : first + 63]))
        stream.save(tmp_path / "state")
    assert_equal(pd.concat(found), predictor.predict(rows))


def test_a_result_may_come_after_a_restart(lab, tmp_path):
    rows, stream = sampled(NEW[:400], 10), Stream(lab)
    stream.run(rows[:399].assign(so2_out=rows["so2_out"].mask(rows.index == 350)))
    stream.save(tmp_path / "state", extra={"line": 7})
    stream = Stream.opened(lab, tmp_path / "state")
    stream.measure(rows["time"][350], {"so2_out": rows["so2_out"][350]})
    assert stream.extra == {"line": 7}
    assert_equal(stepped(stream, rows[399:]), lab.predict(rows)[399:])


def test_another_model_takes_over_without_warming_up(dense, lab, tmp_path):
    stream = Stream(lab)
    stream.run(NEW[:200])
    stream.save(tmp_path / "state")
    with pytest.raises(InputError, match="another model"):
        Stream.opened(dense, tmp_path / "state")
    for successor in (stream.handed_to(dense), Stream.opened(dense, tmp_path / "state", any_model=True)):
        found = successor.run(NEW[200:230])
        assert successor.rows == 230 and "warming_up" not in set(found["quality"])
        np.testing.assert_allclose(found["so2_out"], dense.predict(NEW[:230])["so2_out"][200:])


def test_only_a_state_is_replaced_or_read(dense, tmp_path):
    (notes := tmp_path / "notes.csv").write_text("mine")
    with pytest.raises(InputError, match="is not the state of a stream"):
        Stream(dense).save(notes)
    assert notes.read_text() == "mine"
    for path, why in ((notes, "is not the state of a stream"), (tmp_path / "gone", "no saved stream")):
        with pytest.raises(InputError, match=why):
            Stream.opened(dense, path)


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"time": NEW["time"][3]}, "older than the one before"),
        ({"time": "2204-01-11 13:20"}, "leaps into the future"),
        ({"time": None}, "has no stamp"),
        ({"time": "02/03/2024"}, "must hold dates"),
        ({"time": 5.0}, "must hold dates"),
        ({"gas": "high"}, "'gas' must hold numbers"),
        ({"gas": [1, 2]}, "must be one value"),
    ],
)
def test_a_bad_row_is_refused_and_changes_nothing(dense, change, why):
    stream = Stream(dense)
    stream.run(NEW[:20])
    with pytest.raises(InputError, match=why):
        stream.step(NEW.iloc[20].to_dict() | change)
    assert_equal(stepped(stream, NEW[20:30]), dense.predict(NEW[:30])[20:])


def test_rows_at_another_step_are_refused(dense):
    with pytest.raises(InputError, match="not 600 s apart"):
        stepped(Stream(dense), NEW[:100:3])


def test_each_input_has_its_health(dense):
    stream, rows = Stream(dense), NEW[:60].copy()
    rows.loc[50:, "gas"], rows.loc[59, "so2_in"], rows.loc[59, "lime"] = 99.0, 9000.0, np.nan
    rows.loc[:49, "gas"] += 99.5 - rows.loc[49, "gas"]
    stream.run(rows[:45])
    assert set(stream.health.values()) <= {"ok", "outside_data"}
    stream.run(rows[45:])
    assert stream.health == {"gas": "frozen", "so2_in": "spike", "lime": "missing"}
    pd.testing.assert_frame_equal(stream.recent()[list(rows)], rows, check_dtype=False)


def test_a_model_from_before_screening_streams(dense):
    old = replace(dense, screening=None, bias_updates=(replace(dense.bias_updates[0], check=None, tracking=0),))
    assert_equal(Stream(old).run(rows := troubled(NEW)), old.predict(rows))


@pytest.mark.slow
def test_a_long_stream_keeps_no_more_than_its_newest_rows_and_still_agrees(dense, tmp_path):
    rows, stream, sizes, found = scrubber(39_020), Stream(dense), [], []
    for first in range(0, 39_000, 13_000):
        found.append(stream.run(rows[first : first + 13_000]))
        stream.save(tmp_path / "state")
        stream = Stream.opened(dense, tmp_path / "state")
        sizes.append((tmp_path / "state").stat().st_size)
    assert max(sizes) < 1.1 * min(sizes) and len(stream.recent()) == most_rows(3)
    stream.measure(rows["time"][5], {"so2_out": 1.0})  # too old to matter
    assert_equal(pd.concat([*found, stream.run(rows[39_000:])]), dense.predict(rows))
