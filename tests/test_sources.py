import sqlite3
from contextlib import chdir, closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import model, reactor, tank, write_study
from typer.testing import CliRunner

import setpoint
from setpoint.cli import app
from setpoint.commands.predict import predict_file
from setpoint.common.errors import InputError
from setpoint.data.assembly import assemble, reading_options
from setpoint.study.data import Data

SECRET = "s3cr3t/p@ss"
TINY = {"kind": "mlp", "trainer": "adam", "hidden": [4], "epochs": 30, "members": 2}


def minutes(rows, start="2024-03-01 08:00"):
    return pd.date_range(start, periods=rows, freq="min")


def assembled(folder, frame, lab=None, **data):
    frame.to_csv(folder / "plant.csv", index=False)
    if lab is not None:
        lab.to_csv(folder / "lab.csv", index=False)
        data["join"] = {"path": "lab.csv"} | data.get("join", {})
    return assemble(Data(path="plant.csv", **data), folder)


def codes(table):
    return {finding.code for finding in table.findings}


def long_form(wide, time="stamp"):
    return wide.melt(time, var_name="Tag", value_name="Value")


def trained(frame, data, **sections):
    done = model(frame, data, **{"model": TINY, "search": {"method": "none"}} | sections)
    return replace(done.predictor, reading=reading_options(done.study.data))


@pytest.mark.parametrize("time", [{}, {"time": "stamp"}])
def test_a_long_export_gives_one_column_for_each_tag(tmp_path, time):
    wide = tank(40)
    table = assembled(tmp_path, long_form(wide).sample(frac=1, random_state=0), targets="level", **time)
    pd.testing.assert_frame_equal(table.frame[list(wide)], wide, check_dtype=False)
    assert "long_export" in codes(table)


def test_a_long_export_keeps_text_tags_drops_bad_readings_and_invents_no_target(tmp_path):
    wide = tank(40).assign(grade=["A", "B"] * 20)
    wide.loc[wide.index % 10 > 0, "level"] = np.nan
    rows = long_form(wide).dropna().assign(Quality="Good")
    rows.loc[0, "Quality"] = "Bad"
    frame = assembled(tmp_path, rows, targets="level", time="stamp").frame
    assert frame["grade"].tolist() == wide["grade"].tolist()
    np.testing.assert_allclose(frame["level"], wide["level"])
    np.testing.assert_allclose(frame["valve"], [np.nan, *wide["valve"][1:]])


def test_tags_stamped_at_different_instants_share_rows_without_looking_ahead(tmp_path):
    parts = [
        pd.DataFrame({"stamp": minutes(30) + pd.Timedelta(seconds=late), "Tag": tag, "Value": np.arange(30.0)})
        for tag, late in {"a": 5, "b": 20, "y": 40}.items()
    ]
    frame = assembled(tmp_path, pd.concat(parts), targets="y", time="stamp").frame
    assert frame["stamp"].tolist() == list(minutes(30, "2024-03-01 08:01"))
    assert frame["a"].tolist() == frame["b"].tolist() == frame["y"].tolist() == list(range(30))


def test_a_table_with_a_category_is_no_long_export(tmp_path):
    wide = pd.DataFrame({"stamp": minutes(10).repeat(2), "line": ["a", "b"] * 10, "value": np.arange(20.0)})
    assert list(assembled(tmp_path, wide, targets="value", time="stamp").frame) == list(wide)


@pytest.fixture
def plant():
    return pd.DataFrame({"stamp": minutes(240), "flow": np.arange(240.0)})


@pytest.fixture
def lab():
    sampled = minutes(240)[[10, 70, 130, 190]] + pd.Timedelta(seconds=10)
    return pd.DataFrame({"Sampled": sampled, "purity": [91.0, 92, 93, 94], "sulphur": [1.0, 2, 3, 4]})


def test_a_joined_target_stands_at_its_sampling_time_and_an_input_waits_for_its_delay(tmp_path, plant, lab):
    frame = assembled(tmp_path, plant, lab, targets="purity", time="stamp", join={"delay": "30min"}).frame
    assert frame["purity"].dropna().to_dict() == {10: 91, 70: 92, 130: 93, 190: 94}
    assert frame["sulphur"].dropna().drop_duplicates().to_dict() == {41: 1, 101: 2, 161: 3, 221: 4}
    assert frame["sulphur"][41:].notna().all()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("resample", [None, "10min"])
def test_no_result_is_an_input_before_it_arrives(tmp_path, plant, lab, seed, resample):
    lab["Reported"] = lab["Sampled"] + pd.to_timedelta(np.random.default_rng(seed).integers(1, 6000, 4), "s")
    options = {"time": "stamp", "join": {"arrived": "Reported"}, "resample": resample}
    frame = assembled(tmp_path, plant, lab[::-1], targets="purity", **options).frame
    newest = [lab["sulphur"][lab["Reported"] <= now].max() for now in frame["stamp"]]
    np.testing.assert_array_equal(frame["sulphur"], newest)


def test_without_a_delay_lab_columns_are_inputs_only_by_name_and_with_a_warning(tmp_path, plant, lab):
    assert "sulphur" not in assembled(tmp_path, plant, lab, targets="purity", time="stamp").frame
    table = assembled(tmp_path, plant, lab, targets="purity", time="stamp", inputs=["flow", "sulphur"])
    assert table.frame["sulphur"].first_valid_index() == 11
    assert "join_delay_unknown" in codes(table)


def test_samples_that_match_no_row_are_listed_and_a_join_without_any_match_is_refused(tmp_path, plant, lab):
    table = assembled(tmp_path, plant[:150], lab, targets="purity", time="stamp")
    assert table.rejected[["file", "row"]].to_numpy().tolist() == [["lab.csv", 5]]
    with pytest.raises(InputError, match="Check both tables' dates and zones"):
        assembled(tmp_path, plant[:5], lab, targets="purity", time="stamp")


def test_resampling_averages_the_past_step_keeps_gaps_and_leaves_impossible_readings_out(tmp_path):
    frame = pd.DataFrame({"stamp": minutes(40, "2024-03-01 08:01"), "x": np.arange(40.0), "y": np.arange(40.0)})
    frame.loc[9, "x"] = 5000
    options = {"targets": "y", "time": "stamp", "ranges": {"x": [0, 100]}}
    table = assembled(tmp_path, frame.drop(range(10, 30))[::-1], resample="10min", **options)
    assert table.frame["stamp"].dt.strftime("%H:%M").tolist() == ["08:10", "08:40"]
    assert table.frame[["x", "y"]].to_numpy().tolist() == [[4, 4.5], [34.5, 34.5]]
    with pytest.raises(InputError, match="invent readings"):
        assembled(tmp_path, frame, resample="10s", **options)


@pytest.fixture
def database(tmp_path, monkeypatch):
    monkeypatch.setenv("SETPOINT_SQL_PASSWORD", SECRET)
    with closing(sqlite3.connect(tmp_path / "plant.db")) as connection:
        long_form(tank(300)).to_sql("history", connection, index=False)
    return {"url": "sqlite:///plant.db", "query": "SELECT * FROM history WHERE Tag NOT LIKE '%:x'", "targets": "level"}


def test_a_query_is_a_table_and_its_password_is_in_no_result(tmp_path, database):
    overrides = [f"data.{key}={database[key]}" for key in ("url", "query")]
    study = setpoint.init([], "level", output=tmp_path / "study.yaml", overrides=overrides)
    result = setpoint.check(study, out=tmp_path / "out")
    np.testing.assert_allclose(pd.read_csv(result.folder / "table.csv")["level"], tank(300)["level"])
    assert not [path for path in (study, *result.folder.iterdir()) if b"s3cr3t" in path.read_bytes()]
    assert reading_options(Data(**database)) == {"targets": ["level"]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"url": "sqlite://me:s3cr3t@/plant.db"}, "holds a password"),
        ({"url": "sqlite:///plant.db?PWD=s3cr3t"}, "holds a password"),
        ({"url": "me:s3cr3t"}, "write it like"),
        ({"url": "nosuchdriver:///plant"}, "not installed"),
        ({"url": "sqlite:///other.db"}, "no database file"),
        ({"query": f"SELECT * FROM `{SECRET}`"}, r"no such table: \*\*\*"),
        ({"query": "DELETE FROM history"}, "readonly"),
        ({"query": "SELECT * FROM history WHERE 0"}, "no rows"),
        ({"password_env": "SETPOINT_UNSET"}, "not set"),
    ],
)
def test_a_faulty_database_source_is_explained_without_the_password(tmp_path, database, change, message):
    with pytest.raises(InputError, match=message) as caught:
        assemble(Data(**database | change), tmp_path)
    assert "s3cr3t" not in str(caught.value)
    assert caught.value.__context__ is None or caught.value.__suppress_context__


@pytest.fixture(scope="module")
def static():
    frame = reactor(250).round(2).assign(stamp=minutes(250))
    options = {"time": "stamp", "time_format": "%d.%m.%Y %H:%M", "separator": ";", "decimal": ","}
    return frame, trained(frame, {"targets": "yield", "inputs": ["T", "P", "catalyst"]} | options)


@pytest.mark.parametrize(
    "spelling",
    [
        {},
        {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M"},
        {"sep": ";"},
        {"sep": "\t", "encoding": "utf-16"},
    ],
)
@pytest.mark.parametrize("columns", [["catalyst", "P", "T"], ["stamp", "yield", "T", "P", "catalyst"]])
def test_predict_reads_any_spelling_and_needs_only_the_inputs(tmp_path, static, spelling, columns):
    frame, predictor = static
    frame = frame[::-1].reset_index(drop=True)
    frame[columns].rename(columns=str.upper).to_csv(tmp_path / "new.csv", index=False, **spelling)
    pd.testing.assert_frame_equal(predict_file(predictor, tmp_path / "new.csv")[0], predictor.predict(frame[columns]))


def test_predict_keeps_the_place_of_an_unusable_row_and_names_a_missing_column(tmp_path, static):
    frame, predictor = static
    lines = frame[["T", "P", "catalyst"]][:9].to_csv(index=False).splitlines()
    lines = ["Monday's export", *lines[:4], "# sampler changed", *lines[5:7], "", *lines[7:], "Total,3000,"]
    (tmp_path / "new.csv").write_text("\n".join(lines))
    predictions, findings = predict_file(predictor, tmp_path / "new.csv")
    assert "1 blank line" in findings[-1].message
    np.testing.assert_allclose(predictions["yield"].drop(3), predictor.predict(frame[:9])["yield"].drop(3))
    assert not predictions["in_domain"][3]
    frame.rename(columns={"catalyst": "catalist"}).to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(InputError, match=r"no column 'catalyst'.*Did you mean 'catalist'"):
        predict_file(predictor, tmp_path / "new.csv")


@pytest.mark.parametrize("shape", [pd.DataFrame, long_form])
def test_each_row_gets_the_prediction_of_its_step(tmp_path, static, shape):
    predictor = replace(static[1], reading=static[1].reading | {"resample": "10min"})
    frame = static[0][["stamp", "T", "P"]][:60].assign(catalyst="B")
    steps = frame.groupby(frame["stamp"].dt.ceil("10min"))[["T", "P"]].mean().assign(catalyst="B")
    rows = shape(frame).sample(frac=1, random_state=0)
    rows.to_csv(tmp_path / "new.csv", index=False)
    expected = predictor.predict(steps)["yield"][rows["stamp"].dt.ceil("10min")]
    np.testing.assert_allclose(predict_file(predictor, tmp_path / "new.csv")[0]["yield"], expected)


def test_predict_takes_the_second_table(tmp_path):
    frame = reactor(300).assign(stamp=minutes(300))
    frame[["stamp", "feed"]][::5].to_csv(lab := tmp_path / "lab.csv", index=False)
    data = {"targets": "waste", "inputs": ["T", "feed"], "time": "stamp", "join": {"path": str(lab), "delay": "3min"}}
    predictor = trained(frame.drop(columns="feed"), data)
    predictor.save(tmp_path / "model")
    write_study(tmp_path, frame[["stamp", "T"]], {})
    with chdir(tmp_path):
        assert CliRunner().invoke(app, ["predict", "model", "table.csv", "--join", "lab.csv"]).exit_code == 0
    known = frame.assign(feed=frame["feed"][::5].reindex(frame.index).ffill().shift(3))
    np.testing.assert_allclose(pd.read_csv(tmp_path / "predictions.csv")["waste"], predictor.predict(known)["waste"])
    with pytest.raises(InputError, match=r"no column 'feed'.*--join"):
        predict_file(predictor, tmp_path / "table.csv")


def test_a_lab_result_corrects_predictions_only_once_it_is_due(tmp_path):
    frame = tank(900)
    frame["level"] += np.cumsum(np.random.default_rng(1).normal(0, 0.05, 900))  # a drift that only the lab can see
    samples, lab = frame[["stamp", "level"]][::5], tmp_path / "lab.csv"
    samples.to_csv(lab, index=False)
    data = {"targets": "level", "time": "stamp", "target_delay": "8min", "join": {"path": str(lab)}}
    predictor = trained(frame.drop(columns="level"), data)
    frame.drop(columns="level").to_csv(table := tmp_path / "new.csv", index=False)
    before = predict_file(predictor, table, lab)[0]["level"]
    samples.assign(level=samples["level"] + (samples.index == 500)).to_csv(lab, index=False)
    assert (predict_file(predictor, table, lab)[0]["level"] != before).idxmax() == 508
    assert predict_file(predictor, table)[0]["level"].count() == 900


def test_one_ambiguous_day_is_predicted_as_training_read_its_dates(tmp_path):
    wide = tank(300).assign(stamp=pd.date_range("2017-06-01", periods=300, freq="h"))
    halves = {"Datum": wide["stamp"].dt.strftime("%d.%m.%Y"), "Zeit": wide["stamp"].dt.strftime("%H:%M")}
    export = pd.DataFrame(halves).join(wide.drop(columns="stamp"))
    table = assembled(tmp_path, export, targets="level", time="Datum")
    done = model(
        table.frame, {"targets": ["level"], "time": "Datum"}, model=TINY | {"lags": 3}, search={"method": "none"}
    )
    predictor = replace(done.predictor, reading=reading_options(done.study.data, table))
    export[:24].to_csv(tmp_path / "day.csv", index=False)
    predictions, findings = predict_file(predictor, tmp_path / "day.csv")
    np.testing.assert_allclose(predictions["level"], predictor.predict(table.frame[:24])["level"])
    assert [finding.code for finding in findings] == ["date_order"]
    with pytest.raises(InputError, match=r"day\.csv, row 2: .* may be day first"):
        predict_file(replace(predictor, reading=reading_options(done.study.data)), tmp_path / "day.csv")


@pytest.mark.parametrize(
    "as_trained",
    [
        {"sheet": "Log", "table": [2]},
        {"names": ["a", "b"]},
        {"long": {"tag": "Tag", "value": "Value"}},
        {"encoding": "cp1251"},
        {"separator": " "},
        {"resample": "10s"},
        {"time_format": "hours"},
    ],
)
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_the_training_files_settings_give_way_to_a_new_file(tmp_path, static, as_trained, suffix):
    frame, predictor = static[0][:20], replace(static[1], reading=static[1].reading | as_trained)
    save = frame.to_csv if suffix == "csv" else frame.to_excel
    save(path := tmp_path / f"new.{suffix}", index=False)
    pd.testing.assert_frame_equal(predict_file(predictor, path)[0], predictor.predict(frame))


def test_they_hold_for_a_file_like_the_training_file(tmp_path, static):
    as_trained = {"names": ["catalyst", "T", "P", "ток"], "encoding": "cp1251", "separator": "!", "decimal": ","}
    (tmp_path / "new.csv").write_text("Журнал\nA!350!5!1\nB!1.350!5!1\n", "cp1251")
    predictor = replace(static[1], reading=static[1].reading | as_trained)
    rows = pd.DataFrame({"catalyst": ["A", "B"], "T": [350, 1350], "P": 5})
    pd.testing.assert_frame_equal(predict_file(predictor, tmp_path / "new.csv")[0], predictor.predict(rows))
