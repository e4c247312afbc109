"""Each row says how far it can be trusted, and its interval holds, whatever the meters do."""

import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sensor_logs import sampled, scrubber, sensor
from support import model, reactor

from setpoint.commands.predict import predict_file
from setpoint.common.timeline import Timeline
from setpoint.predictor.bias_update import OFFSET
from setpoint.predictor.corrector import Corrector
from setpoint.results.terminal import history_lines

LOG = scrubber(7000)
PAST, NEW = LOG[:3000], LOG[3000:].reset_index(drop=True)
FAULT = 200  # the row at which it begins


@pytest.fixture(scope="module")
def corrected():
    return sensor(PAST, target_delay=3)


@pytest.fixture(scope="module")
def free(corrected):
    return replace(corrected, bias_updates=())


@pytest.fixture(params=["free", "corrected"])
def either(request):
    return request.getfixturevalue(request.param)


def scored(predicted, true):
    true = np.asarray(true)
    holds = (predicted["so2_out_low"] <= true) & (true <= predicted["so2_out_high"])
    return predicted.assign(holds=holds, error=predicted["so2_out"] - true)


def trials(predictor, column, change, rows, shown, is_true=False):
    """The same fault at twelve places in the log: the rows `shown`, counted from its beginning."""
    found = []
    for first in range(0, 3600, 300):
        true = NEW[first : first + 400].reset_index(drop=True)
        faulty = true.copy()
        faulty.loc[FAULT : FAULT + rows - 1, column] = change(true[column].to_numpy()[FAULT : FAULT + rows])
        predicted = scored(predictor.predict(faulty), (faulty if is_true else true)["so2_out"])
        found.append(predicted[FAULT:].reset_index(drop=True)[shown])
    return pd.concat(found)


def rmse(rows):
    return np.sqrt(np.mean(rows["error"] ** 2))


def test_healthy_rows_are_not_flagged(either):
    rows = scored(either.predict(NEW), NEW["so2_out"])[100:]
    assert (~rows["quality"].isin(["ok", "outside_data"])).mean() < 0.002
    assert rows["in_domain"].equals(rows["quality"] == "ok")
    assert 0.8 < rows["holds"].mean() < 0.96


@pytest.mark.parametrize("rows", [1, 5])
def test_a_few_rows_are_warming_up_and_their_interval_holds(either, rows):
    parts = [NEW[first : first + rows] for first in range(0, 4000, 50)]
    found = pd.concat([scored(either.predict(part), part["so2_out"]) for part in parts])
    assert set(found["quality"]) == {"warming_up"} and not found["in_domain"].any()
    assert found["holds"].mean() > 0.85
    assert (found["so2_out_high"] - found["so2_out_low"]).mean() < 3 * 2 * 1.645 * rmse(found)


def test_the_terminal_says_how_much_history_is_needed(free):
    rows = free.history_needed["rows"]
    assert 12 < rows < 60  # the dead time and a few lags
    assert (free.predict(NEW[:200])["quality"] == "warming_up").tolist() == [True] * rows + [False] * (200 - rows)
    assert f"needs the {rows} rows (" in next(history_lines(free.history_needed))
    assert sensor(PAST[:500], {"kind": "linear"}).history_needed is None


@pytest.mark.parametrize(
    ("column", "change"), [("so2_in", lambda v: 3 * v), ("so2_in", lambda v: v + 300), ("lime", lambda v: v + 20)]
)
def test_a_spike_is_flagged_for_as_long_as_the_model_remembers_it(either, column, change):
    found = trials(either, column, change, 5, slice(0, 150))
    assert set(found.loc[[0, 4], "quality"]) == {"input_fault"}
    assert not found.loc[range(15), "in_domain"].any()
    assert found.loc[range(35), "holds"].mean() > 0.88
    assert "input_fault" not in set(found.loc[range(80, 150), "quality"])


def test_a_spike_of_five_deviations_shows_in_an_input_that_is_all_noise():
    log = LOG.assign(draught=(draught := np.random.default_rng(0).normal(size=len(LOG))))
    log["so2_out"] += 20 * pd.Series(draught).ewm(alpha=1 / 8).mean()
    predictor, found = sensor(log[:3000]), []
    for first in range(3000, 6900, 100):
        rows = log[first : first + 100]
        spiked = rows.assign(draught=rows["draught"] + 5 * rows.index.isin(range(first + 70, first + 75)))
        found.append(scored(predictor.predict(spiked), rows["so2_out"])[75:90])
    assert pd.concat(found)["holds"].mean() > 0.8
    assert (predictor.predict(log[3000:])["quality"] == "input_fault").mean() < 0.005


def test_a_spike_far_outside_the_data_does_not_reach_the_prediction(free):
    spiked, healthy = (trials(free, "so2_in", change, 5, slice(0, 35)) for change in (lambda v: 9 * v, lambda v: v))
    assert rmse(spiked) < 1.1 * rmse(healthy)


def test_a_lasting_jump_of_an_input_is_believed(free):
    found = trials(free, "so2_in", lambda v: v + 900, 200, slice(100, 200))
    assert set(found["quality"]) == {"outside_data"}
    assert found["error"].mean() > 15


@pytest.mark.parametrize(
    ("column", "change"),
    [("so2_in", lambda v: v[0]), ("gas", lambda v: 0.0), ("so2_in", lambda v: np.nan), ("lime", lambda v: np.nan)],
    ids=["frozen", "dead", "missing", "missing-setting"],
)
def test_a_failed_input_is_flagged_and_the_interval_holds(either, column, change):
    found = trials(either, column, change, 200, slice(0, 200))
    assert (found["quality"] == "input_fault").mean() > 0.95
    assert found["holds"].mean() > 0.88


def test_an_input_that_is_dead_from_the_first_row(free):
    parts = [NEW[first : first + 100] for first in range(0, 4000, 400)]
    found = pd.concat([scored(free.predict(part.assign(gas=0.0)), part["so2_out"])[5:] for part in parts])
    assert set(found["quality"]) == {"input_fault"} and found["holds"].mean() > 0.88


def test_a_setting_that_stands_still_is_not_frozen(free):
    assert "input_fault" not in set(trials(free, "lime", lambda v: v[0], 200, slice(0, 200))["quality"])


def test_an_input_that_is_sampled_now_and_then_is_missing_only_when_it_is_late():
    log = LOG.assign(gas=LOG["gas"].where(LOG.index % 6 == 0))
    predictor, new = sensor(log[:3000]), log[3000:3400].copy()
    new.loc[3300:, "gas"] = np.nan
    flagged = predictor.predict(new)["quality"] == "input_fault"
    assert not flagged[:300].any() and flagged[300:].all()


@pytest.mark.parametrize(
    "change",
    [lambda v: v[0], lambda v: 0.0, lambda v: np.random.default_rng(0).normal(0, 0.3, len(v))],
    ids=["frozen", "zero", "noise"],
)
def test_a_failed_analyser_is_no_worse_than_none(corrected, free, change):
    found, without = (trials(each, "so2_out", change, 200, slice(0, 200)) for each in (corrected, free))
    assert (found["quality"] == "measurement_rejected").mean() > 0.9
    assert rmse(found) < 1.02 * rmse(without)
    assert found["holds"].mean() > 0.85
    back = trials(corrected, "so2_out", change, 100, slice(110, 200))
    assert rmse(back) < 0.7 * rmse(without)


@pytest.mark.parametrize(
    "change", [lambda v: v * 0.7 ** np.arange(len(v)), lambda v: 300 + 0 * v], ids=["decays", "pegged"]
)
def test_an_analyser_that_was_believed_is_given_up_when_it_shows_no_life(corrected, change):
    noise = np.random.default_rng(0).normal(0, 0.3, 200)
    found = trials(corrected, "so2_out", lambda v: change(v) + noise, 200, slice(120, 200))
    assert (found["quality"] == "measurement_rejected").mean() > 0.8
    assert found["holds"].mean() > 0.8


@pytest.mark.parametrize("every", [1, 20])
def test_a_mistyped_result_counts_as_none(every):
    predictor, rows = sensor(sampled(PAST, every), target_delay="1h"), sampled(NEW[:600], every)
    typed, blank = (rows.assign(so2_out=rows["so2_out"].mask(rows.index == 400, v)) for v in (1020.0, np.nan))
    found, wanted = predictor.predict(typed), predictor.predict(blank)
    pd.testing.assert_frame_equal(found.iloc[:, :3], wanted.iloc[:, :3])
    assert np.flatnonzero(found["quality"] == "measurement_rejected").tolist() == list(range(406, 406 + every))


def test_a_sample_that_the_export_holds_counts_once():
    predictor, rows = sensor(sampled(PAST, 20), target_delay="1h"), sampled(NEW[:600], 20)
    found, wanted = predictor.predict(rows.ffill()), predictor.predict(rows)
    pd.testing.assert_frame_equal(found.iloc[:, :5], wanted.iloc[:, :5])


@pytest.mark.parametrize("size", [-40, 60, 900])
def test_a_true_jump_is_accepted_once_it_is_confirmed(corrected, size):
    found = trials(corrected, "so2_out", lambda v: v + size, 200, slice(0, 200), is_true=True)
    assert set(found.loc[3, "quality"]) == {"measurement_rejected"}
    later, healthy = found.loc[range(12, 200)], trials(corrected, "so2_out", lambda v: v, 200, slice(12, 200))
    assert "measurement_rejected" not in set(later["quality"])
    assert rmse(later) < 1.25 * rmse(healthy)
    assert found.loc[range(4, 200), "holds"].mean() > 0.85


def test_an_upset_that_dies_away_leaves_no_offset(corrected):
    (update,) = corrected.bias_updates
    persistence = np.eye(len(update.weights))[0]  # adds the newest error, and so would cancel any offset
    predictor = replace(corrected, bias_updates=(replace(update, weights=persistence),))
    rows = NEW[:500].copy()
    rows.loc[100:199, "so2_out"] += np.linspace(200, 0, 100)
    free_run = predictor.forecast(predictor.columns.raw(rows), Timeline.unbroken(500)).mean[:, 0]
    given = np.column_stack([free_run, np.full(500, 1.6 * update.error), np.zeros(500), rows["so2_out"]])
    update = predictor.bias_updates[0]
    entries = update.entries(predictor.columns.raw(rows), given, Timeline.unbroken(500))
    offsets = Corrector(update).extend(entries)[:, OFFSET]
    assert offsets.max() > 150 and abs(offsets[399]) < 3 * update.error


def test_a_burst_that_was_believed_is_forgotten_when_it_ends(corrected):
    found = trials(corrected, "so2_out", lambda v: v + 500, 15, slice(30, 100))
    assert rmse(found) < 1.5 * rmse(trials(corrected, "so2_out", lambda v: v, 15, slice(30, 100)))


@pytest.mark.parametrize(("every", "rate"), [(1, 0.005), (1, 0.05), (20, 0.005), (20, 0.05)])
def test_the_interval_holds_under_slow_drift(every, rate):
    predictor = sensor(sampled(PAST, every), target_delay="1h")
    drifted = NEW.assign(so2_out=NEW["so2_out"] + rate * NEW.index)
    found, steady = (scored(predictor.predict(sampled(rows, every)), rows["so2_out"])[100:] for rows in (drifted, NEW))
    assert 0.85 <= found["holds"].mean() <= 0.95
    assert rmse(found) < 1.6 * rmse(steady)


def test_rows_that_were_learnt_from_narrow_no_interval(corrected):
    (update,) = corrected.bias_updates
    corrected = replace(corrected, bias_updates=(replace(update, weights=0 * update.weights),))
    exact = PAST.assign(so2_out=replace(corrected, bias_updates=()).predict(PAST)["so2_out"])
    later = exact.assign(time=exact["time"] + pd.Timedelta(days=400))
    widths = [
        (found["so2_out_high"] - found["so2_out_low"])[1500:2000].mean()
        for found in map(corrected.predict, (exact, later))
    ]
    assert widths[0] > 2 * widths[1]


def test_a_static_model_of_a_log_sees_a_freeze_only_in_rows_with_stamps():
    predictor, rows = sensor(PAST, {"kind": "linear"}), NEW[:100].assign(gas=101.5)
    assert set(predictor.predict(rows)["quality"][10:]) == {"input_fault"}
    for what_if in (rows.drop(columns="time"), rows.assign(time=rows["time"][0]), rows.assign(time="soon")):
        assert "input_fault" not in set(predictor.predict(what_if)["quality"])


def test_a_missing_input_of_a_table_is_flagged_and_the_interval_holds():
    predictor, rows = model(reactor(), {"targets": ["yield", "waste"]}).predictor, reactor(500, 1)
    for name in ("T", "P", "feed"):
        found = predictor.predict(rows.assign(**{name: np.nan}))
        assert set(found["quality"]) == {"input_fault"}
        for target in ("yield", "waste"):
            assert rows[target].between(found[f"{target}_low"], found[f"{target}_high"]).mean() > 0.85


def test_the_time_and_the_measurement_come_along(tmp_path):
    names = {"so2_out": "quality"}  # so setpoint's own column gives way
    data = {"time": "time", "targets": ["quality"]}
    predictor = model(PAST[:500].rename(columns=names), data, model={"kind": "linear", "members": 1}).predictor
    rows = NEW[:30].rename(columns=names).astype({"quality": object})
    rows.loc[4, "quality"] = "pending"
    rows.to_csv(tmp_path / "rows.csv", index=False)
    predictor = replace(predictor, reading={"time": "time"})
    for found in (predictor.predict(rows), predict_file(predictor, tmp_path / "rows.csv")[0]):
        assert list(found)[3:] == ["in_domain", "quality_", "time", "quality_measured"]
        assert found["time"].tolist() == rows["time"].tolist()
        np.testing.assert_array_equal(found["quality_measured"], NEW["so2_out"][:30].mask(rows.index == 4))
    assert list(predictor.predict(rows.drop(columns=["time", "quality"])))[3:] == ["in_domain", "quality_"]


@pytest.mark.slow
@pytest.mark.skipif("SETPOINT_DATA" not in os.environ, reason="SETPOINT_DATA is not set")
def test_under_one_percent_of_real_rows_are_flagged(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    benchmark = import_module("false_alarms")
    table = pd.DataFrame(map(benchmark.scored, benchmark.logs())).query("rows > 500")
    assert len(table) == 7 and (table["input_fault"] + table["measurement_rejected"]).max() < 0.01
