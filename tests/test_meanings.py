"""Quality flags, detection limits, labels and periods are read by what they mean."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import model, reactor, suggested, tank, write_study

import setpoint
from setpoint.commands.predict import predict_file
from setpoint.common.errors import InputError
from setpoint.data.assembly import assemble, reading_options
from setpoint.preflight import load_table
from setpoint.study.data import Data
from setpoint.study.loading import load_study

BAD_ROWS = [20, 21, 22]


def plant(rows=60):
    values = np.random.default_rng(0).uniform(2, 60, (rows, 3)).round(2)
    stamps = pd.date_range("2024-01-24 22:00", periods=rows, freq="h")
    return pd.DataFrame(values, columns=["feed", "steam", "purity"]).assign(time=stamps)


def read(folder, frame, targets="purity", **data):
    frame.to_csv(folder / "t.csv", index=False)
    return assemble(Data(path="t.csv", targets=targets, **data), folder)


def loaded(folder, frame, targets="purity", **data):
    return load_table(load_study(write_study(folder, frame, {"targets": targets} | data)))


def said(findings, code):
    return " ".join(finding.message for finding in findings if finding.code == code)


def with_gaps(frame):
    return frame.assign(**{name: frame[name].mask(frame.index.isin(BAD_ROWS)) for name in ("feed", "purity")})


def long_form(frame, name, good, bad, stand_in=0):
    rows = with_gaps(frame).melt("time", var_name="VarName", value_name="VarValue")
    flags = rows["VarValue"].isna().map({True: bad, False: good})
    return rows.fillna(stand_in).assign(**{name: flags})


FLAGS = [
    *(("Validity", 1, 0), ("Quality", "", "Bad"), ("IsGood", True, False), ("Questionable", False, True)),
    *(("Status", "No error", "Error"), ("Status", "Good_NoError", "BadNoCommunication"), ("Q", "valid", "not valid")),
    *(("Status", "Fehlerfrei", "Störung"), ("State", "Failsafe ok", "No data"), ("Flag", "", "Comm lost")),
    *(("Quality", 192, 24), ("Quality", "0xC0", "0x18"), ("StatusCode", 0, 0x80000000), ("Quality", 0, 1)),
    *(("dataintegrity", 192, 500),),
    *(("Quality", 192, "Bad"), ("OPC Quality", "G", "B"), ("Status", "Approved", "Rejected")),
]


@pytest.mark.parametrize(("name", "good", "bad"), FLAGS)
def test_readings_marked_bad_in_a_long_export_are_missing(tmp_path, name, good, bad):
    rows = long_form(plant(), name, good, bad)
    rows["Time_ms"], rows["Id"] = rows["time"].astype("int64") / 1e3, np.arange(len(rows))
    table = read(tmp_path, rows)
    pd.testing.assert_frame_equal(table.frame[list(plant())], with_gaps(plant()))
    assert "6 readings" in said(table.findings, "bad_quality")


@pytest.mark.parametrize(("name", "good", "bad"), [("Validity", 1, 0), ("Quality", 1, 0), ("Quality", "OK", "Bad")])
def test_most_readings_may_be_bad(tmp_path, name, good, bad):
    rows = plant().melt("time", var_name="tag")
    wrong = rows.index % 60 >= 20
    frame = read(tmp_path, rows.assign(value=rows["value"] * ~wrong, **{name: np.where(wrong, bad, good)})).frame
    np.testing.assert_array_equal(frame["feed"], plant()["feed"].where(lambda cells: cells.index < 20))


def test_an_unknown_mark_on_real_readings_is_reported_and_not_obeyed(tmp_path):
    table = read(tmp_path, long_form(plant(), "Status", "Good", "Manual", stand_in=7.5))
    assert table.frame.notna().all().all() and "'Manual'" in said(table.findings, "unknown_quality")


@pytest.mark.parametrize("form", ["{} Quality", "{}.Status", "Q_{}", "{}Valid", "Quality"])
@pytest.mark.parametrize(("good", "bad"), [("Good", "Bad"), ("", "Bad"), (192, 0)])
def test_a_flag_beside_each_tag(tmp_path, form, good, bad):
    gaps = with_gaps(plant())
    columns = [gaps["time"]]
    for name in ("feed", "steam", "purity"):
        columns += [gaps[name].fillna(0), gaps[name].isna().map({True: bad, False: good}).rename(form.format(name))]
    frame = read(tmp_path, pd.concat(columns, axis=1)).frame
    pd.testing.assert_frame_equal(frame[list(gaps)], gaps)


def test_a_quality_or_a_status_of_the_process_is_no_flag(tmp_path):
    frame = plant().assign(
        **(
            {"steam quality": np.linspace(0.9, 1, 60), "feed status": [0.0, 1] * 30, "Quality": ["Good", "Bad"] * 30}
            | {"Q1": [0.0, 1] * 30, "Q2": [1.0, 0, 0] * 20, "Q_feed": [1.0, 0] * 30}
        )
    )
    pd.testing.assert_frame_equal(read(tmp_path, frame).frame, frame, check_dtype=False)


def test_predict_obeys_the_flags_too(tmp_path):
    predictor = model(reactor(60), {"targets": ["yield"], "ignore": ["waste"]}, model={"kind": "ridge"}).predictor
    rows = reactor(3, 1)
    rows.assign(P=[0, *rows["P"][1:]], P_quality=["Bad", "Good", "Good"]).to_csv(tmp_path / "new.csv", index=False)
    wanted = predictor.predict(rows.assign(P=[np.nan, *rows["P"][1:]]))
    pd.testing.assert_frame_equal(predict_file(predictor, tmp_path / "new.csv")[0], wanted)


def lab(word, rows=30):
    heat, dose = np.random.default_rng(0).uniform([40, 1], [90, 5], (rows, 2)).round(1).T
    left = np.exp(3.2 - 0.03 * heat - 0.45 * dose).round(2)
    written = [str(value) if value >= 0.6 else word for value in left]
    return pd.DataFrame({"T": heat, "dose": dose, "impurity": written}), np.maximum(left, 0.6)


@pytest.mark.parametrize(
    "word",
    ["<LOD", "< LOQ", "BDL", "b.d.l.", "n.d.", "ND", "not detected", "Below detection limit", "trace", "n.n.", "<NWG"],
)
def test_a_result_below_a_limit_that_is_not_stated_needs_one(tmp_path, word):
    frame, wanted = lab(word)
    with pytest.raises(InputError, match=r"row \d+: .* in 'impurity' .*data.detection_limit"):
        read(tmp_path, frame, "impurity")
    np.testing.assert_array_equal(
        read(tmp_path, frame, "impurity", detection_limit={"Impurity": 0.6}).frame["impurity"], wanted
    )
    assert read(tmp_path, frame, "impurity", missing=[word]).frame["impurity"].count() == np.sum(wanted > 0.6)


@pytest.mark.parametrize(
    "word", ["<0.6", "ND (0.6)", "ND<0.6", "<LOD (0.6)", "<0.6 (LOQ)", "less than 0.6", "<0.6*", "0.6 U", "＜0.6"]
)
def test_a_stated_limit_is_the_result(tmp_path, word):
    frame, wanted = lab(word)
    frame.loc[frame["impurity"].eq(word).idxmax(), "impurity"] = "<LOD"
    np.testing.assert_array_equal(read(tmp_path, frame, "impurity").frame["impurity"], wanted)


def test_an_unknown_word_for_a_lab_result_is_not_dropped(tmp_path):
    with pytest.raises(InputError, match="'spotless' in 'impurity' is not a number"):
        read(tmp_path, lab("spotless")[0], "impurity")


def test_an_input_below_its_limit_is_low_and_not_missing(tmp_path):
    frame, wanted = lab("<LOD")
    lowest = wanted[wanted > 0.6].min()
    np.testing.assert_array_equal(read(tmp_path, frame, "dose").frame["impurity"], np.maximum(wanted, lowest))


def test_each_tag_of_a_long_export_has_its_own_limit(tmp_path):
    frame, wanted = lab("<LOD")
    rows = frame.assign(time=plant(30)["time"]).melt("time", var_name="tag")
    with pytest.raises(InputError, match=r"t.csv.*'<LOD' in 'impurity'"):
        read(tmp_path, rows, "impurity")
    table = read(tmp_path, rows, "impurity", detection_limit={"impurity": 0.6})
    np.testing.assert_array_equal(table.frame["impurity"], wanted)


SUGGEST = {"decisions": {"T": [40, 90], "dose": [1, 5]}, "objectives": {"impurity": "min"}}


def test_suggest_counts_a_run_below_the_limit_as_finished(tmp_path):
    data = {"targets": ["impurity"], "detection_limit": {"impurity": 0.6}}
    result = suggested(write_study(tmp_path, lab("<LOD")[0], data, optimize=SUGGEST), n=1, out=tmp_path / "plan")
    assert result.summary["rows"] == {"read": 30, "measured": 30, "under_way": 0}


def test_suggest_starts_from_a_parquet_file_with_only_a_header(tmp_path):
    pd.DataFrame(columns=["dose", "T", "impurity"], dtype=float).to_parquet(tmp_path / "runs.parquet")
    study = setpoint.Study(data={"path": str(tmp_path / "runs.parquet"), "targets": "impurity"}, optimize=SUGGEST)
    sheet = suggested(study, n=3, out=tmp_path / "plan").table("suggestions")
    assert list(sheet) == ["dose", "T", "impurity"] and len(sheet) == 3


@pytest.mark.parametrize(
    ("typed", "wanted"),
    [
        (["Alpha", "Alpha", "ALPHA", "alpha ", "Beta"], ["Alpha"] * 4 + ["Beta"]),
        (["MeCN", "MeCN", "mecn", "THF", "THF", "thf"], ["MeCN"] * 3 + ["THF"] * 3),
        (["Pt / C", "Pt/C", "Pt/C", "pt/c"], ["Pt/C"] * 4),
        (["No", "No", "NO", "Yes"], ["No"] * 3 + ["Yes"]),
    ],
)
def test_spellings_of_one_label_are_one_category(tmp_path, typed, wanted):
    table = read(tmp_path, plant(len(typed)).assign(grade=typed))
    assert table.frame["grade"].tolist() == wanted and "'grade'" in said(table.findings, "labels_merged")


@pytest.mark.parametrize("pair", [["CO", "Co"], ["Na", "NA"], ["c1ccccc1", "C1CCCCC1"], ["CoO/SiO2", "COO/SiO2"]])
def test_where_case_may_matter_the_user_is_asked(tmp_path, pair):
    frame = plant(4).assign(agent=[*pair, pair[0], "water"])
    with pytest.raises(InputError, match=r"row 3: in 'agent'.*data.match_case"):
        read(tmp_path, frame)
    for keys, levels in (
        ({"match_case": {"agent": True}}, 2),
        ({"match_case": {"agent": False}}, 1),
        ({"ignore": "agent"}, 2),
    ):
        assert read(tmp_path, frame, **keys).frame["agent"].nunique() == levels + 1


def test_keep_meets_every_spelling(tmp_path):
    found = loaded(tmp_path, plant().assign(grade=["Alpha", "Alpha", "ALPHA", "Beta"] * 15), keep="grade == 'ALPHA'")
    assert found.inspection.remaining.sum() == 45


def test_single_precision_reads_as_the_numbers_that_were_meant(tmp_path):
    frame = plant().assign(feed=lambda rows: rows["feed"].mask(rows.index.isin(BAD_ROWS), 12.3))
    single = frame.astype(dict.fromkeys(["feed", "steam", "purity"], "float32"))
    single.to_parquet(tmp_path / "t.parquet")
    table = assemble(Data(path="t.parquet", targets="purity", missing=[12.3]), tmp_path)
    assert table.digest() == read(tmp_path, frame, missing=[12.3]).digest()
    widened = read(tmp_path, single.astype({"feed": float}), missing=[12.3])
    assert table.frame["feed"].isna().sum() == widened.frame["feed"].isna().sum() == 3


def kept(folder, frame=None, **data):
    found = loaded(folder, plant() if frame is None else frame, time="time", **data).inspection
    return np.flatnonzero(found.remaining).tolist()


@pytest.mark.parametrize(
    ("data", "rows"),
    [
        ({"keep": "time > '2024-01-25 08:00'"}, range(11, 60)),
        ({"keep": "'25.01.2024' <= time < '26 Jan 2024' and feed > 0"}, range(2, 26)),
        ({"keep": "time >= '2024-01-25T07:00Z'", "timezone": "Europe/Berlin"}, range(10, 60)),
        ({"exclude": [["2024-01-24 23:00", "2024-01-25 08:00"]]}, [0, *range(11, 60)]),
        ({"exclude": ["2024-01-25", "2024-01-26"]}, [0, 1, *range(50, 60)]),
        ({"exclude": [[None, "2024-01-25 00:00"], ["2024-01-26 00:00", None]]}, range(3, 26)),
        ({"exclude": [["2024-01-25 01:00", "2024-01-25 01:00"]], "resample": "2h"}, [0, 1, *range(3, 31)]),
    ],
)
def test_periods_are_kept_and_excluded(tmp_path, data, rows):
    assert kept(tmp_path, **data) == list(rows)


def test_a_time_in_the_study_is_read_like_the_tables(tmp_path):
    with_offset = plant().assign(time=lambda rows: rows["time"].dt.strftime("%Y-%m-%dT%H:%M+05:00"))
    assert kept(tmp_path, with_offset, keep="time > '2024-01-25 08:00'") == list(range(11, 60))
    in_hours = plant().assign(time=np.arange(60))
    assert kept(tmp_path, in_hours, time_format="hours", keep="time < 50", exclude=[[0, 9]]) == list(range(10, 50))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"keep": "time > '01/02/2024'"}, "data.keep: '01/02/2024' is no time"),
        ({"keep": "time > '08:00'"}, "no time like"),
        ({"keep": "time > 2024"}, "no time like"),
        ({"keep": "time + 1 > 5"}, "times can only be compared"),
        ({"keep": "time > '2024-01-25 08:00+01:00'"}, "data.timezone"),
        ({"exclude": [["2024-01-26", "2024-01-25"]]}, "ends before it starts"),
        ({"exclude": [["soon", None]]}, "data.exclude: 'soon'"),
    ],
)
def test_a_time_that_is_not_clear_is_refused(tmp_path, data, message):
    with pytest.raises(InputError, match=message):
        kept(tmp_path, **data)


def test_excluded_rows_are_listed_and_are_still_predicted(tmp_path):
    data = {
        "targets": ["purity"],
        "time": "time",
        "exclude": [["2024-01-25", "2024-01-25"], ["2023-01-01", "2023-02-01"]],
    }
    result = setpoint.check(write_study(tmp_path, plant(), data), out=tmp_path / "out")
    reasons = result.table("rejected")["reason"].value_counts().to_dict()
    assert reasons == {"excluded: 2024-01-25 to 2024-01-25": 24}
    assert [warning["code"] for warning in result.summary["warnings"]] == ["period_empty"]
    assert "exclude" not in reading_options(Data(**data))


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M", "%a %b %d %H:%M:%S EST %Y", "[%d/%m/%Y %H:%M]", "%H:%M:%S"])
def test_stamps_are_never_dropped_silently(tmp_path, form):
    frame = plant().assign(time=lambda rows: rows["time"].dt.strftime(form))
    assert "'time'" in said(loaded(tmp_path, frame).inspection.findings, "unused_stamps")
    frame.to_csv(tmp_path / "t.csv", index=False)
    try:
        study = setpoint.init(tmp_path / "t.csv", "purity", output=tmp_path / "first.yaml")
    except InputError as error:
        assert "data.time_format" in str(error)
    else:
        assert load_study(study).data.time == "time"


def test_newest_first_stamps_across_the_autumn_change(tmp_path):
    data = {"targets": ["level"], "time": "stamp", "timezone": "Europe/Berlin"}
    every = {"freq": "10min", "tz": "Europe/Berlin"}
    frame = tank(300).assign(stamp=pd.date_range("2024-01-01", periods=300, **every))
    done = model(frame, data, model={"kind": "ridge", "lags": 3, "members": 2}, search={"folds": 2})
    predictor = replace(done.predictor, reading=reading_options(done.study.data))
    rows = tank(37, 1).assign(stamp=pd.date_range("2024-10-27", periods=37, **every))
    for stamps in (rows["stamp"].dt.tz_localize(None), rows["stamp"].astype(str)):
        found = predictor.predict(rows.assign(stamp=stamps)[::-1])[::-1]
    pd.testing.assert_frame_equal(found.drop(columns="stamp"), predictor.predict(rows).drop(columns="stamp"))


def test_a_flag_finds_a_tag_whose_name_has_a_unit(tmp_path):
    frame = plant(3).rename(columns={"feed": "feed [kg/h]"}).assign(**{"feed Quality": ["Good", "Bad", "Good"]})
    assert read(tmp_path, frame).frame["feed [kg/h]"].isna().tolist() == [False, True, False]


def test_long_exports_with_more_columns_and_a_count_at_the_end(tmp_path):
    rows = plant().melt("time", var_name="TagName", value_name="Value")
    rows = rows.assign(vValue=rows["Value"], ServerTime=rows["time"] + pd.Timedelta("1s"), Quality=192)
    (tmp_path / "t.csv").write_text(
        rows[["TagName", *rows.columns.drop("TagName")]].to_csv(index=False) + "$COUNT$,180,,,,\n"
    )
    pd.testing.assert_frame_equal(
        assemble(Data(path="t.csv", targets="purity"), tmp_path).frame[list(plant())], plant()
    )
    with pytest.raises(InputError, match=r"'TagName' holds the study's names.*data.long.*data.time"):
        read(tmp_path, rows.drop(columns="ServerTime").assign(time=np.arange(180)))


def test_the_unit_of_a_numeric_time_is_asked_for_where_it_matters(tmp_path):
    frame = plant().drop(columns="time").assign(**{"Time (min)": np.arange(1, 61)})
    with pytest.raises(InputError, match=r"data\.time_format"):
        read(tmp_path, frame, time="Time (min)", resample="5min")
    assert len(read(tmp_path, frame, time="Time (min)", resample="5min", time_format="minutes").frame) == 12


@pytest.mark.parametrize("key", ["inputs", "ignore"])
def test_a_flag_that_the_study_names_is_obeyed_too(tmp_path, key):
    frame = plant(3).assign(feed_quality=["Good", "Bad", "Good"])
    found = read(tmp_path, frame, **{key: ["feed_quality"]}).frame
    assert found["feed"].isna().tolist() == [False, True, False] and "feed_quality" in found
