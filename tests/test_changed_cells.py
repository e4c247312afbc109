"""changed.csv against the files that were read."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plant_logs import plant
from support import prepare

from setpoint.data.changed_cells import CHANGED_COLUMNS, listing
from setpoint.preflight import load_table
from setpoint.results.tables import read_result_table, write_parts
from setpoint.study.schema import Study

ROWS = 200
STAMPS = pd.date_range("2024-03-01", periods=ROWS, freq="min")
TAGS = ["feed", "air", "temp", "y"]
FAULTS = ["Bad Input", "-9999", "gone", "-77", "inf", "5000", "<0.5", "", "frozen", "flagged", "spelling", "null"]


def inspected(folder, files, **data):
    """The inspection, and changed.csv as a user would read it."""
    for name, frame in files.items():
        frame.to_csv(folder / name, index=False)
    found = load_table(Study(data={"path": str(folder / "log.csv"), "targets": "y"} | data)).inspection
    write_parts(CHANGED_COLUMNS, listing(found.table.changes), folder / "changed.csv")
    return found, read_result_table(folder / "changed.csv")


def log():
    frame = plant(np.random.default_rng(0), ROWS)[TAGS].round(4).astype(str)
    return frame.assign(time=STAMPS.astype(str), grade=["Alpha", "Beta"] * (ROWS // 2), **{"air quality": "Good"})


def meaning(cell):
    try:
        return None if pd.isna(cell) or cell == "" or np.isnan(float(cell)) else float(cell)
    except ValueError:
        return cell


@pytest.mark.slow
@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.sampled_from(FAULTS), st.sampled_from(TAGS), st.integers(0, ROWS - 1)), min_size=8, max_size=25
    ),
    st.booleans(),
)
def test_the_listed_changes_and_no_others_lead_from_the_file_to_the_table_used(tmp_path_factory, faults, reverse):
    written = log()
    for fault, tag, row in faults:
        if fault == "frozen":
            written.loc[row : row + 30, tag] = log().loc[row, tag]
        else:
            special = {"flagged": ("air quality", "Bad"), "spelling": ("grade", "ALPHA"), "null": ("grade", "null")}
            column, cell = special.get(fault, (tag, fault))
            written.loc[row, column] = cell
    written = written[::-1] if reverse else written
    data = {"time": "time", "missing": ["gone", -77], "ranges": {"temp": [0, 1000], "y": [None, 1000]}}
    found, changed = inspected(tmp_path_factory.mktemp("log"), {"log.csv": written}, **data)

    written = written.set_axis(range(2, ROWS + 2))
    cells = {(row, name): meaning(cell) for name in (*TAGS, "grade") for row, cell in written[name].items()}
    for change in changed.itertuples():
        assert cells[change.row, change.column] == meaning(change.was) != meaning(change.became)
        assert pd.Timestamp(change.time) == pd.Timestamp(written.time[change.row]) and change.reason
        cells[change.row, change.column] = meaning(change.became)
    used = found.table.frame.set_axis(found.table.places["row"])
    assert cells == {(row, name): meaning(used.loc[row, name]) for row, name in cells}


def listed(changed):
    return {
        (each.file, each.row, each.column, meaning(each.was), meaning(each.became)) for each in changed.itertuples()
    }


@pytest.mark.parametrize("with_words", [False, True])
def test_a_long_export_lists_each_reading_under_its_tag_and_own_row(tmp_path, with_words):
    long = log()[:30].melt("time", TAGS + ["grade"] * with_words, "tag").assign(quality="Good")
    long.loc[[3, 35, 36, 64], "value"] = ["Bad Input", "<0.5", "<LOD", "7"]
    long.loc[64, "quality"] = "Bad"
    _, changed = inspected(tmp_path, {"log.csv": long}, time="time")
    assert listed(changed) == {
        ("log.csv", 5, "feed", "Bad Input", None),
        ("log.csv", 37, "air", "<0.5", 0.5),
        ("log.csv", 38, "air", "<LOD", 0.5),
        ("log.csv", 66, "temp", 7, None),
    }
    assert len(changed) == 4


def test_a_joined_and_resampled_table_lists_the_cells_of_both_files(tmp_path):
    historian = log().drop(columns="y")
    historian.loc[11, "temp"] = "5000"
    lab = pd.DataFrame({"time": STAMPS[[20, 20, 40, 60, 80]], "y": ["1", "2", "Bad", "4", "5"]})
    join = {"path": str(tmp_path / "lab.csv")}
    data = {"time": "time", "join": join, "resample": "2min", "ranges": {"temp": [0, 1000]}}
    _, changed = inspected(tmp_path, {"log.csv": historian, "lab.csv": lab}, **data)
    assert listed(changed) == {
        ("log.csv", 13, "temp", 5000, None),
        ("lab.csv", 2, "y", 1, 1.5),
        ("lab.csv", 3, "y", 2, 1.5),
        ("lab.csv", 4, "y", "Bad", None),
    }


def test_held_targets_and_what_is_derived_from_a_blanked_cell_are_listed(tmp_path):
    written = log().assign(y=np.repeat(log().y[::20].to_numpy(), 20))
    written.loc[5, "temp"] = "5000"
    _, changed = inspected(
        tmp_path, {"log.csv": written}, time="time", ranges={"temp": [0, 1e3]}, derived={"t2": "2 * temp"}
    )
    assert changed.groupby(["column", "reason"]).size().to_dict() == {
        ("temp", "outside the declared range"): 1,
        ("t2", "derived from a blanked cell"): 1,
        ("y", "held between samples"): 190,
    }


def test_words_stay_text_and_numbers_stay_numbers_in_a_spreadsheet(tmp_path):
    written = log()
    written.loc[[3, 4], "feed"] = ["=cmd", "-9999"]
    inspected(tmp_path, {"log.csv": written}, time="time")
    assert set(pd.read_csv(tmp_path / "changed.csv").was) == {"'=cmd", "-9999.0"}


def test_a_derived_input_outside_its_range_is_missing_in_the_table_and_to_the_model():
    table = pd.DataFrame({"a": np.arange(40.0) % 7 + 1, "b": np.arange(40.0) % 3 + 1, "y": np.sin(np.arange(40))})
    table.loc[5, "b"] = 0.001
    derived = {"ratio": "a / b", "twice": "2 * ratio"}
    done = prepare(
        table, {"targets": ["y"], "inputs": ["a", *derived], "derived": derived, "ranges": {"ratio": [0, 9]}}
    )
    assert np.argwhere(np.isnan(done.dataset.x)).tolist() == [[5, 1], [5, 2]]
    assert [(each.column, each.reason, len(each.cells)) for each in done.cleaning.inspection.table.changes] == [
        ("ratio", "outside the declared range", 1),
        ("twice", "derived from a blanked cell", 1),
    ]
