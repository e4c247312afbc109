"""The table is found, whatever stands above, beside or below it, in a text file and in a workbook alike."""

from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from setpoint.common.errors import InputError
from setpoint.data.assembly import assemble
from setpoint.study.data import Data

START = datetime(2024, 3, 14, 6)
NAMES = ["time", "feed", "steam", "purity"]
LABVIEW = [
    *(["LabVIEW Measurement", ""], ["Writer_Version", "2"], ["Separator", "Tab"], ["Date", "2024/03/14"]),
    *(["***End_of_Header***", ""], ["", ""], ["Channels", "3", "", ""], ["Samples", "60", "60", "60"]),
    *(["X_Dimension", "Time", "Time", "Time"], ["X0", "0.0", "0.0", "0.0"], ["Delta_X", "1.0", "1.0", "1.0"]),
    ["***End_of_Header***", "", "", ""],
]
BLOCKS = {
    "nothing": [],
    "title": [["Unit 4 export"]],
    "words": [["Operator", "night shift"], ["Site", "north"], []],
    "wide words": [["Operator", "night shift", "Site", "north"], []],
    "prose": [[f"This export was made for line {n}; see the manual, page {n}."] for n in range(400)],
    "settings": [[f"Gain_{n}", f"{n}.5"] for n in range(700)],
    "mixed settings": [[f"Key_{n}", "auto" if n % 2 else f"{n}"] for n in range(1500)],
    "ini": [["[Rig]"], *([f"gain{n}={n}.5"] for n in range(500)), []],
    "calibration": [["Calibration"], ["raw", "true"], *([f"{n}", f"{n}.25"] for n in range(8)), []],
    "limits": [["Channel", "low", "high", "gain"], *([f"AI{n}", "0", "100", "1.5"] for n in range(4)), []],
    "statistics": [["Summary"], ["", *NAMES[1:]], ["Min", "1", "2", "3"], ["Range", "1", "2", "3"], []],
    "labview": LABVIEW,
}


def log(rows=30, seed=0, first="stamps", start=0):
    values = np.random.default_rng(seed).uniform(1, 90, (rows, 3)).round(2)
    places = range(start, start + rows)
    times = {
        "stamps": [START + timedelta(minutes=row) for row in places],
        "numbers": [row + 0.5 for row in places],
        "labels": [f"S{row}" for row in places],
    }[first]
    return pd.DataFrame(values, columns=NAMES[1:]).assign(time=times)[NAMES]


def cells(frame):
    return [list(frame), *frame.astype(str).to_numpy().tolist()]


def text(rows, separator=",", width=0):
    def cell(word):
        return f'"{word}"' if separator in word else word

    return "".join(separator.join(map(cell, [*row, *[""] * (width - len(row))])) + "\n" for row in rows)


def workbook(path, **sheets):
    def typed(cell):
        for convert in (float, datetime.fromisoformat) if isinstance(cell, str) else ():
            try:
                return convert(cell)
            except ValueError:
                continue
        return None if cell == "" else cell

    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(list(map(typed, row)))
    book.save(path)
    return book


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("layouts")


@pytest.fixture(scope="module")
def read(folder):
    def read(content, targets="purity", **keys):
        if isinstance(content, str):
            (folder / "t.csv").write_text(content, "utf-8")
        elif content is not None:
            workbook(folder / "t.xlsx", Log=content)
        return assemble(Data(path="t.csv" if isinstance(content, str) else "t.xlsx", targets=targets, **keys), folder)

    return read


def same(table, frame):
    pd.testing.assert_frame_equal(table.frame, frame.reset_index(drop=True), check_dtype=False)


def codes(table):
    return {finding.code for finding in table.findings}


@settings(max_examples=80)
@given(
    st.sampled_from(list(BLOCKS)),
    st.sampled_from(list(BLOCKS)),
    st.sampled_from(["stamps", "numbers", "labels"]),
    st.sampled_from([",,", ";;", "\t\t", "\t,", ",;", ";\t", "padded", "workbook"]),
)
def test_whatever_stands_above_and_below(read, above, below, first, style):
    frame, footer = log(first=first), [[], *BLOCKS[below]] * (first != "labels")
    rows = [*BLOCKS[above], *cells(frame), *footer]
    if len(style) == 2:
        table = read(text(BLOCKS[above], style[0]) + text(cells(frame), style[1]) + text(footer, style[0]))
    else:
        table = read(rows if style == "workbook" else text(rows, width=6))
    same(table, frame)
    assert table.places["row"].iloc[0] == len(BLOCKS[above]) + 2


@pytest.mark.parametrize("above", ["settings", "mixed settings", "ini", "labview", "prose"])
@pytest.mark.parametrize("first", ["stamps", "numbers"])
def test_a_table_without_a_header_below_settings(read, above, first):
    frame = log(first=first)
    same(read(text(BLOCKS[above], "\t") + text(cells(frame)[1:], "\t"), names=NAMES), frame)


def test_a_header_whose_last_column_the_rows_omit(read):
    frame = log(first="numbers")
    table = read(text([*LABVIEW, [*NAMES, "Comment"], *cells(frame)[1:]], "\t"))
    same(table, frame.assign(Comment=np.nan))
    assert "table_chosen" not in codes(table)


@pytest.mark.parametrize("first", ["stamps", "numbers"])
@pytest.mark.parametrize("between", [[], [[], ["Page 2"], ["Printed", "2024-03-15"]], [[], *LABVIEW[6:]]])
def test_a_table_goes_on_under_its_repeated_header(read, first, between):
    parts = [log(first=first, seed=page, start=30 * page) for page in range(3)]
    table = read(text([*cells(parts[0]), *between, *cells(parts[1]), *between, *cells(parts[2][NAMES[::-1]])]))
    same(table, pd.concat(parts))


@pytest.mark.parametrize("note", [["pump tripped", " restarted"], ["# event 12"], ["Operator", "Max", "", ""]])
def test_a_note_amid_the_rows_ends_nothing(read, note):
    rows = cells(frame := log())
    table = read(text([*rows[:12], note, *rows[12:]]))
    same(table, frame)
    assert table.rejected["row"].tolist() == [13]


def vessels(names):
    frames = [log(seed=unit).set_axis(own, axis=1) for unit, own in enumerate(names)]
    return frames, [row for unit, frame in enumerate(frames, 1) for row in ([f"[Vessel {unit}]"], *cells(frame), [])]


@pytest.mark.parametrize("save", [text, list])
def test_a_second_table_is_named_and_can_be_chosen(read, save):
    frames, rows = vessels([["time", f"feed {n}", f"air {n}", f"DO {n}"] for n in (1, 2)])
    same(table := read(save(rows), "DO 2", time="time"), frames[1])
    assert "2 tables: 1 ('Vessel 1', 30 rows), 2 ('Vessel 2', 30 rows). Table 2 is read" in table.findings[0].message
    same(read(save(rows), "column_9", table="vessel 1"), frames[0])
    with pytest.raises(InputError, match=r"holds 2 tables.*data.table"):
        read(save(rows), ["DO 1", "DO 2"])
    with pytest.raises(InputError, match=r"there is no '3'.*'Vessel 2'"):
        read(save(rows), table=3)


def test_two_units_under_one_header_are_not_merged_unasked(read):
    frames, rows = vessels([NAMES, NAMES])
    with pytest.raises(InputError, match="row 36: a second table begins"):
        read(text(rows))
    same(read(text(rows), table=2), frames[1])
    same(read(text(rows), table=[1, 2]), pd.concat(frames))
    labelled = [frame.assign(unit=unit) for frame, unit in zip(frames, "AB", strict=True)]
    same(read(text([*cells(labelled[0]), *cells(labelled[1])])), pd.concat(labelled))


def beside(rows, block, top=0):
    rows = [*rows, *[[""] * len(rows[0])] * (top + len(block) - len(rows))]
    return [[*row, "", *block[n - top]] if 0 <= n - top < len(block) else row for n, row in enumerate(rows)]


@pytest.mark.parametrize("save", [lambda rows: text(rows, width=8), list])
@pytest.mark.parametrize("top", [0, 3])
@pytest.mark.parametrize(
    "block", [[["Mean", "4.5"], ["Limit", "7"]], [["checked"], ["twice"]], BLOCKS["settings"][:50]]
)
def test_what_stands_beside_the_table_is_left_out(read, save, top, block):
    same(table := read(save(beside(cells(frame := log()), block, top))), frame)
    assert "beside_the_table" in codes(table)


def test_notes_beside_some_rows_lose_no_row(read):
    same(read(text(beside(cells(frame := log()), [["valve changed"]], 5))), frame)


def test_an_empty_column_may_part_inputs_from_results(read):
    frame = log()
    same(read(text(beside(cells(frame[NAMES[:2]]), cells(frame[NAMES[2:]])))), frame)


def test_a_table_with_other_stamps_beside_the_first_is_not_zipped_to_it(read):
    other = log(start=500).set_axis(["sampled", "a", "b", "sulphur"], axis=1)
    content = text(beside(cells(log()), cells(other)))
    same(read(content, time="time"), log())
    same(read(content, "sulphur", time="sampled"), other)
    with pytest.raises(InputError, match="side by side"):
        read(content, "sulphur", time="time", inputs=["feed"])


def test_rows_without_a_result_yet_stay_at_either_end(read):
    rows = [[f"L{n % 5}", "THF", f"{n}.5" if 60 < n < 70 else ""] for n in range(90)]
    frame = read(text([["Screen 4"], ["ligand", "solvent", "purity"], *rows])).frame
    assert frame.shape == (90, 3) and frame["purity"].count() == 9


def test_line_breaks_in_quoted_cells_and_stray_quotes(read):
    frame = read('"feed\nkg/h","note","purity"\n1,"two\nlines, 3",4\n5,2" pipe,6\n7,3" pipe,8\n').frame
    assert frame.to_dict("list") == {
        "feed kg/h": [1, 5, 7],
        "note": ["two lines, 3", '2" pipe', '3" pipe'],
        "purity": [4, 6, 8],
    }


def test_a_byte_order_mark_on_every_line(read):
    rows = cells(frame := log())
    same(read("".join(f'\ufeff"{row[0]}",{",".join(row[1:])}\n' for row in rows)), frame)


def test_a_workbook_counts_its_errors(read):
    rows = cells(log())
    rows[3][1], rows[4][3] = "#N/A", "#DIV/0!"
    table = read(rows)
    assert table.frame.isna().sum().sum() == 2
    assert "'#N/A' 1, '#DIV/0!' 1" in table.findings[0].message


def test_a_hidden_sheet_does_not_win(read, folder):
    book = workbook(folder / "t.xlsx", Old=cells(log(200, 1)), Log=cells(log()))
    book["Old"].sheet_state, book.active = "hidden", 1
    book.save(folder / "t.xlsx")
    same(read(None), log())
    same(read(None, sheet="old"), log(200, 1))


@pytest.mark.parametrize(
    ("sheet", "cell"), [("Notes", "XFD1048576"), ("Notes", "DZZ300"), ("Log", "DZZ9"), ("Log", "A900")]
)
def test_a_stray_far_cell(read, folder, sheet, cell):
    book = workbook(folder / "t.xlsx", Notes=[["see the log"]], Log=cells(log()))
    book[sheet][cell] = 1
    book.save(folder / "t.xlsx")
    same(read(None), log())


def test_a_sheet_that_cannot_be_loaded_is_not_replaced_by_another(read, folder):
    book = workbook(folder / "t.xlsx", Other=[["a", "b"], [1, 2]], Log=cells(log()))
    book["Log"]["XFD1048576"] = 1
    book.save(folder / "t.xlsx")
    with pytest.raises(InputError, match=r"sheet 'Log'.*far from the table"):
        read(None)


def test_elapsed_time_runs_on_past_a_day(read):
    hours = [0.5, 12, 23.75, 26, 150]
    in_book = [["time", "purity"], *([timedelta(hours=hour), hour] for hour in hours)]
    in_text = "time,purity\n" + "".join(f"{int(hour)}:{round(hour % 1 * 60):02}:00,{hour}\n" for hour in hours)
    for content in (in_book, in_text):
        assert (
            (read(content, time="time").frame["time"] - datetime(1970, 1, 1)) / timedelta(hours=1)
        ).tolist() == hours


@pytest.mark.parametrize(
    "labels", [["Mean", "SD", "%RSD"], ["Average", "Std. Dev.", "Skewness"], ["LOQ", "USL", "LSL"], ["Spec limit"]]
)
def test_summary_rows_at_the_head_or_the_foot_are_no_samples(read, labels):
    rows, summary = cells(frame := log(first="labels")), [[label, "1.5", "2.5", "3.5"] for label in labels]
    same(table := read(text([*rows, *summary])), frame)
    assert len(table.rejected) == len(labels)
    same(read(text([rows[0], *summary[:2], *rows[1:]])), frame)


def test_samples_that_only_sound_like_a_summary_stay(read):
    frame = log(first="labels").assign(time=["Min", "Max", "Ann"] * 9 + ["Target", "Bob", "Eve"])
    same(read(text(cells(frame))), frame)
    frame = log(4).assign(time=["N", "P", "S", "CV"])
    same(read(text(cells(frame))), frame)


@pytest.mark.parametrize("how", ["sum", "mean"])
def test_totals_without_a_label(read, how):
    frame = log()
    totals = ["", *frame[NAMES[1:]].agg(how).round(2).astype(str)]
    same(read(text([*cells(frame), [], totals, ["", "1", "2", "3"]])), frame)


def test_a_loggers_own_line_is_not_its_header(read):
    station = ["TOA5", "North", "CR1000", "1234", "Std.32", "CPU:log.CR1", "5678", "Hourly"]
    rows = cells(frame := log())
    same(read(text([station, rows[0], ["TS", "kg/h", "kg/h", "%"], ["", "Avg", "Avg", "Smp"], *rows[1:]])), frame)


def test_a_cell_that_is_merged_down_holds_for_each_row(read, folder):
    frame = log().assign(catalyst=np.repeat(["Pt", "Pd", "Ni"], 10))
    book = workbook(folder / "t.xlsx", Log=cells(frame))
    for top in (2, 12, 22):
        book["Log"].merge_cells(f"E{top}:E{top + 9}")
    book.save(folder / "t.xlsx")
    same(read(None), frame)


def test_typed_percentages_among_fractions_are_not_a_hundred_times_larger(read):
    rows = cells(log().assign(purity=np.linspace(0.2, 0.4, 30)))
    rows[5][3] = "31.3%"
    with pytest.raises(InputError, match=r"row 6: '31\.3%'"):
        read(rows)


@pytest.mark.parametrize("name", ["{} Time", "Time"])
def test_tags_with_stamps_of_their_own_are_matched_by_time(read, name):
    frame = log()
    slow = frame[::3].reset_index(drop=True)
    parts = [
        each[["time", tag]].rename(columns={"time": name.format(tag)})
        for tag, each in (("feed", slow), ("steam", frame), ("purity", frame))
    ]
    found = read(pd.concat(parts, axis=1).to_csv(index=False)).frame
    assert found["feed"].tolist() == slow["feed"].repeat(3).tolist()
    assert found["purity"].tolist() == frame["purity"].tolist()


def test_the_start_and_the_end_of_a_batch_are_no_such_pairs(read):
    frame = log()[["time", "feed"]].assign(end=log(start=9)["time"], purity=log()["purity"])
    same(read(text(cells(frame))), frame)


def test_one_row_is_not_passed_over_for_statistics_with_its_names(read):
    with pytest.raises(InputError, match="holds 2 tables"):
        read(text([*BLOCKS["statistics"], *cells(log(1))]))
