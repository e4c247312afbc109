import gzip
import zipfile
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from setpoint.common.errors import InputError
from setpoint.data.reading import read_table
from setpoint.data.reading.options import ExpectedColumns
from setpoint.study.data import Source

NAN = np.nan
CLEAN = pd.DataFrame({"a": [1.5, 2.5, 3.25], "b": [10.0, 20.0, 35.0], "c": [7.0, 8.0, 9.5]})
BODY = "1.5,10,7\n2.5,20,8\n3.25,35,9.5\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reading")

    def read(content, name="log [1].csv", **keys):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        expected = {key: keys.pop(key) for key in ("numeric", "text", "only", "named", "dialect") if key in keys}
        return read_table(Source(path=name, **keys), folder, None, ExpectedColumns(**expected))

    return read


def column(*cells):
    return "x;n\n" + "".join(f"{cell};{row}\n" for row, cell in enumerate(cells))


def said(table, code):
    return next(finding.message for finding in table.findings if finding.code == code)


@pytest.mark.parametrize(
    "content",
    [
        "Plant 4\nExported,2024-01-01\n\na,b,c\n" + BODY,
        "Plant 4,,\n,,\na,b,c\n°C,kg/h,%\n" + BODY + ",,\nTotal,65,24.5\nEnd of report,,\n",
        "# logger 7, site 2\na,b,c\nDATA,DATA,DATA\n" + BODY.replace("\n", "\n\n"),
        "a,b,c\n" + BODY.replace("\n", ",\r\n"),
        "a,b,c\n1.5,10,7\na,b,c\n2.5,20,8\n3.25,35,9.5",
        "sep=;\na;b;c\n" + BODY.replace(",", ";").replace(".", ","),
        "a  b  c\n" + BODY.replace(",", "   "),
        ("a,b,c\n" + BODY).replace(",", "\t").encode("utf-16"),
        ("a,b,c\n" + BODY).replace("\n", "\r").encode("utf-8-sig"),
    ],
)
def test_other_layouts_give_the_clean_table(read, content):
    pd.testing.assert_frame_equal(read(content).frame, CLEAN)


def test_any_header_row_names_a_column_and_rows_keep_their_numbers(read):
    content = "Report\nTI-1,FI-2,AI-3\nInlet,Flow,SO2 out\n°C,kg/h,ppm\n" + BODY + "Average,21.7,8.2\n"
    table = read(content.encode("cp1252"), numeric=["so2  OUT"])
    assert table.units == {"TI-1": "°C", "FI-2": "kg/h", "SO2 out": "ppm"}
    assert table.place(0) == "log [1].csv, row 5"
    assert table.rejected["row"].tolist() == [8]


def test_names_stay_as_written(read):
    names = ["Yield (%)", "Yield [%]", "TI-101:PV °C", "=1+1", "<b>x</b>"]
    assert list(read(",".join(names) + "\n1,2,3,4,5\n").frame) == names
    assert list(read(",x,x\n" + BODY).frame) == ["column_1", "x", "x (2)"]


@pytest.mark.parametrize(
    ("cells", "values", "code"),
    [
        (["2,5", "31,75", "1.250,5", "Bad Input"], [2.5, 31.75, 1250.5, NAN], "status_words"),
        (["<0.5", "12 %", "1 250", "−3"], [0.5, 12, 1250, -3], "detection_limit"),
        (["888,8"] * 3, [NAN] * 3, "sentinels"),
        (["20,5", "-9999", "-9999", "21"], [20.5, NAN, NAN, 21], "sentinels"),
        (["+ 37.5", "-  2", "-7999", "12"], [37.5, -2, NAN, 12], "sentinels"),
        (["950", "999", "1020", "700"], [950, 999, 1020, 700], None),
    ],
)
def test_numbers(read, cells, values, code):
    table = read(column(*cells), numeric=["x"])
    np.testing.assert_array_equal(table.frame["x"], values)
    assert [finding.code for finding in table.findings] == ([code] if code else [])


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        (column("1,250", "2,500"), {}, "row 2: '1,250' in 'x'.*data.decimal"),
        (column("1.5", "1.2.x", "2"), {"numeric": ["x"]}, "row 3: '1.2.x'"),
        (column("01/02/2024", "03/04/2024", "05/09/2024"), {"time": "x"}, "time_format"),
        (column("13/02/2024", "02/14/2024"), {"time": "x"}, "row 3"),
        (column("2024-03-31 02:30"), {"time": "x", "timezone": "Europe/Berlin"}, "never came"),
        ("a,b,c\n", {}, "no rows"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", {}, "header has 2 cells"),
        ('a,b\n1,"2\n3,4\n5,6\n', {}, "quotation mark"),
        ("a,b,c\n" + BODY + "d,e,f\n" + BODY, {}, "holds 2 tables"),
        (",".join(["1"] * 2001), {}, "limit is 2,000"),
    ],
    ids=range(10),
)
def test_refusals_name_the_cause(read, content, keys, message):
    with pytest.raises(InputError, match=message):
        read(content, **keys)


def test_too_many_rows_are_refused(read):
    with pytest.raises(InputError, match="20,000,000 rows"):
        read(gzip.compress(b"a\n" + b"1\n" * 20_000_001, 1), "long.csv.gz")


def test_faults_of_unused_columns_do_not_stop_the_read(read):
    assert list(read(column("1,250", "2,500"), only=["N"]).frame) == ["n"]


def test_ragged_rows_are_listed_and_never_shifted(read):
    table = read("a,b,c\n1,2\n" + BODY + "1,2,3,4\n")
    pd.testing.assert_frame_equal(table.frame, CLEAN)
    assert table.rejected["row"].tolist() == [2, 6]


def test_faults_deep_in_a_long_file(read):
    lines = [f"{row}.5,{row % 7}" for row in range(30_000)]
    lines[20_000], lines[25_000] = "I/O Timeout,3", ""
    table = read("a,b\n" + "\n".join(lines))
    assert "row 20002" in said(table, "status_words")
    assert (len(table.frame), table.frame["a"].iloc[-1], table.places["row"].iloc[-1]) == (29_999, 29_999.5, 30_001)


@pytest.mark.parametrize(
    "spelling",
    ["%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d-%b-%y %H:%M:%S", "%B %d, %Y %H:%M", "%Y%m%d%H%M", "%d.%m.%Y;%H:%M"],
)
def test_one_format_for_the_whole_column(read, spelling):
    stamps = [datetime(2024, 2, day, hour) for day, hour in ((1, 8), (2, 0), (13, 20))]
    content = column(*(stamp.strftime(spelling) for stamp in stamps))
    content = content.replace("x;", "x;clock;") if ";" in spelling else content
    assert read(content, time="x").frame["x"].tolist() == stamps


@pytest.mark.parametrize(
    ("cells", "keys"),
    [
        (["01/02/2024 12:00", "02/02/2024 12:00", "03/02/2024 12:00"], {}),
        (["02/01/2024 12:00"], {"time_format": "%m/%d/%Y %H:%M"}),
        (["45323.5"], {}),
        (["1706788800000"], {}),
    ],
)
def test_other_spellings_of_noon_on_the_first_of_february(read, cells, keys):
    assert read(column(*cells), time="x", **keys).frame["x"][0] == datetime(2024, 2, 1, 12)


def test_the_repeated_autumn_hour(read):
    content = column(*(f"2024-10-27 {clock}" for clock in ("01:30", "02:00", "02:30", "02:00", "02:30", "03:00")))
    steps = read(content, time="x", timezone="Europe/Berlin").frame["x"].diff()[1:]
    assert steps.tolist() == [pd.Timedelta(minutes=30)] * 5
    assert len(read(content, time="x").frame) == 6


def test_several_files_are_matched_by_name_in_natural_order(tmp_path):
    (tmp_path / "day2.csv").write_text("a;b\n1,250;1\n")
    (tmp_path / "day10.csv").write_text("B;A\n2;2,5\n")
    assert read_table(Source(path="day*.csv"), tmp_path).frame.to_dict("list") == {"a": [1.25, 2.5], "b": [1, 2]}


def test_a_workbook_and_parquet(tmp_path):
    book, stamps = openpyxl.Workbook(), [datetime(2024, 2, day) for day in (1, 5, 7)]
    rows = [
        ["Lab book"],
        [],
        ["Time", "Inlet", None],
        [None, "T", "P"],
        *zip(stamps, [1.5, "Bad", "2,5"], [4, 5, 6], strict=True),
    ]
    for row in rows:
        book.active.append(row)
    book.active.merge_cells("B3:C3")
    book.save(tmp_path / "lab.xlsx")
    frame = read_table(
        Source(path="lab.xlsx", time="time"), tmp_path, None, ExpectedColumns(named=["Inlet T", "P"])
    ).frame
    expected = pd.DataFrame({"Time": stamps, "Inlet T": [1.5, NAN, 2.5], "P": [4.0, 5, 6]})
    pd.testing.assert_frame_equal(frame, expected)
    expected.to_parquet(tmp_path / "lab.parquet")
    pd.testing.assert_frame_equal(read_table(Source(path="lab.parquet"), tmp_path).frame, expected)


@given(st.binary(max_size=80) | st.text('01.,;\t\n" -:/ab%<#', max_size=60), st.sampled_from([None, "a", "column_1"]))
def test_any_bytes_give_a_table_or_a_refusal(read, content, time):
    try:
        table = read(content, time=time)
    except InputError:
        return
    assert len(table.frame) == len(table.places) > 0


@given(
    st.lists(st.tuples(*[st.integers(-8000, 80_000)] * 3), min_size=1, max_size=8),
    st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|,", " .", " ,"]),
    st.sampled_from(["", "Unit 4 export\n", "Unit 4, line 2\n\n"]),
    st.sampled_from(["utf-8", "utf-16", "cp1252"]),
)
def test_any_table_survives_any_spelling(read, rows, marks, title, encoding):
    frame = pd.DataFrame(rows, columns=["T°", "flow", "Wärme"]) / 100
    content = title + frame.to_csv(sep=marks[0], decimal=marks[1], index=False)
    pd.testing.assert_frame_equal(read(content.encode(encoding)).frame, frame)


@pytest.mark.parametrize(
    ("path", "shape"),
    [
        ("gas-turbine/*.csv", (36_733, 11)),
        ("sru/*.txt", (10_081, 7)),
        ("steamgen/*.dat", (9_600, 9)),
        ("cascaded-tanks/*.csv", (1_024, 5)),
        ("wgs/*.csv", (4_185, 81)),
        ("debutanizer/*.txt", (2_394, 8)),
        ("suzuki-reizman/*1.csv", (96, 7)),
        ("stackloss/*.csv", (21, 4)),
        ("solar-thermal/*.csv", (10_051, 28)),
        ("coal-unit-idaes/data_small.csv", (1_846, 100)),
    ],
)
@pytest.mark.slow
def test_public_sets_read_as_they_are(real_data, path, shape):
    frame = read_table(Source(path=path), real_data).frame
    assert frame.shape == shape
    assert frame.select_dtypes("str").shape[1] == path.startswith(("suzuki", "solar"))


@pytest.mark.parametrize(
    "last_line", ["", "7,8,9\n", "7,Bad Input,9\n", "7,8\n", "\n7,8,9\n", "7,8,9,10\n", "7,-9999,9\n"]
)
def test_the_quick_way_through_a_large_file_reads_the_same(last_line, tmp_path, monkeypatch):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 3)), columns=list("abc"))
    (tmp_path / "t.csv").write_text("A title\n" + rows.to_csv(index=False) + last_line + "1,2,3\n")
    monkeypatch.setattr("setpoint.data.reading.streams.BLOCK", 2**13)
    quick = read_table(Source(path="t.csv"), tmp_path)
    monkeypatch.setattr("setpoint.data.reading.streams.BLOCK", 2**22)
    monkeypatch.setattr("setpoint.data.reading.delimited.MOST_ROWS", 2000)  # all rows are read as text
    careful = read_table(Source(path="t.csv"), tmp_path)
    assert (quick.digest(), quick.findings) == (careful.digest(), careful.findings)
    assert quick.places.equals(careful.places)
    assert quick.rejected.equals(careful.rejected)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_compressed_text_reads_as_plain_text(tmp_path, suffix):
    CLEAN.to_csv(path := tmp_path / f"t.csv.{suffix}", index=False)
    pd.testing.assert_frame_equal(read_table(Source(path=path.name), tmp_path).frame, CLEAN)
    path.write_bytes(path.read_bytes()[:30])
    with pytest.raises(InputError, match="Cannot read"):
        read_table(Source(path=path.name), tmp_path)


def test_an_opendocument_sheet(tmp_path):
    def row(cells, form):
        return f"<table:table-row>{''.join(form.format(cell) for cell in cells)}</table:table-row>"

    word = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    number = '<table:table-cell office:value-type="float" office:value="{}"/>'
    rows = row(["Plant 4"], word) + row(CLEAN, word) + "".join(row(cells, number) for cells in CLEAN.to_numpy())
    urn = "urn:oasis:names:tc:opendocument:xmlns"
    spaces = " ".join(f'xmlns:{name}="{urn}:{name}:1.0"' for name in ("office", "table", "text"))
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", f'<manifest:manifest xmlns:manifest="{urn}:manifest:1.0"/>')
        book.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="Log">'
            f"{rows}</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    pd.testing.assert_frame_equal(read_table(Source(path="t.ods"), tmp_path).frame, CLEAN)


@pytest.mark.parametrize(
    ("listed", "named", "names"),
    [
        ("u1,u2,y1", [], ["u1", "u2", "y1"]),
        ("u1,u2,y1", ["column_3"], ["u1", "u2", "column_3"]),
        ("u1,u2", [], ["column_1", "column_2", "column_3"]),
        ("°C,bar,%", [], ["column_1", "column_2", "column_3"]),
    ],
)
def test_a_title_names_the_columns_if_its_list_fits(read, listed, named, names):
    assert list(read(f"Scaled plant data ({listed})\n" + BODY.replace(",", "  "), named=named).frame) == names


@pytest.mark.parametrize(("time", "only"), [("Datum", None), ("Datum", ["x"]), ("Zeit", ["x"])])
def test_date_and_time_columns_become_one_whichever_columns_are_wanted(read, time, only):
    frame = read("Datum;Zeit;x\n13.06.2017;08:00;1\n13.06.2017;08:30;2\n", time=time, only=only).frame
    assert list(frame) == [time, "x"]
    assert frame[time].tolist() == [datetime(2017, 6, 13, 8), datetime(2017, 6, 13, 8, 30)]


def test_the_training_dialect_settles_only_doubts_in_a_file_of_the_same_style(read):
    dialect = read("t;x\n13.06.2017 08:00;2,5\n14.06.2017 08:00;3\n", time="t").dialect

    def first_row(row, separator=";"):
        return read(f"t;x\n{row}\n{row}\n".replace(";", separator), time="t", dialect=dialect).frame.iloc[0].tolist()

    assert first_row("01.06.2017 08:00;1,250") == [datetime(2017, 6, 1, 8), 1.25]
    assert first_row("01.26.2017 08:00;1,250.5") == [datetime(2017, 1, 26, 8), 1250.5]
    with pytest.raises(InputError, match="time_format"):
        first_row("01/06/2017 08:00;1")
    with pytest.raises(InputError, match="decimal"):
        first_row("01.06.2017 08:00;1,250", "\t")
