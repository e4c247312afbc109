"""`live` logs what `predict` gives for the same rows, however they arrive."""

import os
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from live_support import Site, append, assert_same, corrected, dynamic, in_pieces, lines_of, rounded, unstamped
from support import reactor, tank

from setpoint.common.errors import InputError
from setpoint.following import journal
from setpoint.following.feeds import files, query
from setpoint.following.feeds.choice import LOOK_BACK_STEPS
from setpoint.following.folder import only_one_in
from setpoint.predictor.stream import Stream
from setpoint.results.replacing import ClashError

ROWS = rounded(tank(330, seed=1))
LINES = lines_of(ROWS)


def quick_and_slow(cases, quick):
    return [pytest.param(case, marks=[pytest.mark.slow] * (place >= quick)) for place, case in enumerate(cases)]


def long_export(rows, jitter=False):
    rows = rows.assign(level=rows["level"].where(rows.index % 10 == 4))
    long = rows.melt("stamp", var_name="tag").dropna()
    if jitter:
        long["stamp"] -= pd.to_timedelta(long["tag"].map({"valve": 40, "feed": 25, "level": 10}), unit="s")
    return long.sort_values("stamp", kind="stable")


def autumn(rows):
    stamps = pd.date_range("2024-10-26 21:00", periods=len(rows), freq="min", tz="UTC").tz_convert("Europe/Berlin")
    return rows.assign(stamp=stamps.tz_localize(None))


def fine(rows):
    """Three readings a minute."""
    return rows.assign(stamp=pd.date_range("2024-03-01 00:00:20", periods=len(rows), freq="20s"))


GERMAN = ["Anlage 3; Füllstand\r\n", "\r\n"]
GERMAN += [line[:-1] + "\r\n" for line in lines_of(ROWS, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")]
DAY_FIRST = {"habits": {"data: dates with '.'": "day first"}}
SPELLINGS = {
    "plain": (LINES, "utf-8", {}),
    "german": (GERMAN, "cp1252", DAY_FIRST),
    "utf-16": (["\ufeff", *lines_of(ROWS, sep="\t")], "utf-16-le", {}),
    "no header": (LINES[1:], "utf-8", {"names": list(ROWS)}),
    "line breaks in cells": (lines_of(ROWS.assign(remark='a "b",\nc')), "utf-8", {}),
    "new header": (LINES[:150] + lines_of(ROWS[149:][["stamp", "feed", "level", "valve"]]), "utf-8", {}),
    "broken lines": ([*LINES[:90], "2024-03-01 01:29:00,1,2,3,4,5\n", *LINES[91:]], "utf-8", {}),
    "autumn": (lines_of(autumn(ROWS)), "utf-8", {"timezone": "Europe/Berlin"}),
    "long": (lines_of(long_export(ROWS[:120])), "utf-8", {}),
    "resampled": (lines_of(fine(ROWS)), "utf-8", {"resample": "1min"}),
}


@pytest.mark.parametrize("spelling", quick_and_slow(SPELLINGS, 1))
def test_a_file_that_grows_by_any_bytes_gives_what_predict_gives(tmp_path, spelling):
    lines, encoding, reading = SPELLINGS[spelling]
    site = Site(tmp_path, dynamic(), reading)
    for piece in in_pieces("".join(lines).encode(encoding), 9, seed=len(spelling)):
        append(site.file, piece)
        site.catch_up()
    assert_same(site.table(), site.predicted())


def test_half_a_line_and_half_a_step_are_no_rows(tmp_path):
    site, lines = Site(tmp_path, dynamic(), {"resample": "1min"}), lines_of(fine(ROWS))
    append(site.file, [*lines[:60], lines[60][:-3]])
    assert site.catch_up().stream.rows == 19
    assert len(site.table()) == 57
    append(site.file, lines[60][-3:])
    site.catch_up()
    assert_same(site.table(), site.predicted())


@pytest.mark.slow
def test_a_long_exports_first_result_needs_no_new_log(tmp_path):
    site, lines = Site(tmp_path, dynamic(), {"resample": "1min"}), lines_of(long_export(fine(ROWS[:90])))
    for piece in (lines[:7], lines[7:]):
        append(site.file, piece)
        site.catch_up()
    assert_same(site.table(), site.predicted())


@pytest.mark.slow
def test_tags_with_stamps_of_their_own_wait_for_their_step_to_end(tmp_path):
    site, lines = Site(tmp_path, dynamic()), lines_of(long_export(ROWS[:150], jitter=True))
    for piece in (lines[:50], lines[50:52], lines[52:]):
        append(site.file, piece)
        site.catch_up()
    assert_same(site.table(), site.predicted()[:-2])


@pytest.mark.parametrize(
    "order", quick_and_slow(["files named backwards", "rising", "by tag", "a file for each tag"], 1)
)
def test_a_backlog_is_read_in_chunks_and_in_time_order(tmp_path, monkeypatch, order):
    monkeypatch.setattr(files, "CHUNK", 4000)
    monkeypatch.setattr(files, "_PROBE", 200)
    site, long = Site(tmp_path, dynamic(), path="rows*.csv"), long_export(ROWS[:200])
    parts = {
        "rising": [ROWS],
        "by tag": [long.sort_values("tag", kind="stable")],
        "a file for each tag": [rows for _, rows in long.groupby("tag")],
        "files named backwards": [ROWS[200:], ROWS[:200]],
    }[order]
    for number, rows in enumerate(parts):
        append(tmp_path / f"rows{number}.csv", lines_of(rows))
    site.catch_up()
    tables = site.table(), site.predicted(lines_of(pd.concat(parts)))
    assert_same(*(table.sort_values("stamp") for table in tables))


@pytest.mark.slow
def test_only_what_is_new_is_read(tmp_path):
    site, lines = Site(tmp_path, corrected()), lines_of(tank(2500, seed=1))
    append(site.file, lines[:-1])
    site.catch_up()
    with site.file.open("r+b") as file:
        file.write(b"\0" * 100)  # reading this would fail
    append(site.file, lines[-1:])
    site.catch_up()
    assert len(site.table()) == 2500


def renamed(site):
    append(site.file, LINES[101:130])
    site.file.rename(site.file.with_name("rows.csv.1"))
    append(site.file, LINES[:1] + LINES[130:])


def renamed_within_the_glob(site):
    append(site.file, LINES[101:130])
    site.file.rename(site.file.with_name("rows-old.csv"))
    append(site.file, LINES[:1] + LINES[130:])


def truncated(site):
    site.file.write_text("".join(LINES[:1] + LINES[101:]))


def rolled_on(site):
    site.file.write_text("".join(LINES[:1] + LINES[60:]))


def caught_being_rewritten(site):
    site.file.write_text("".join(LINES[:40]))
    site.catch_up()
    append(site.file, LINES[40:80])
    site.catch_up()
    append(site.file, LINES[80:])


def exported_again_with_overlap(site):
    (site.folder / "rows2.csv").write_text("".join(LINES[:1] + LINES[50:]))


def newest_first(site):
    site.file.write_text("".join(LINES[:1] + LINES[:0:-1]))


def assert_every_row_once(site, change):
    append(site.file, LINES[:101])
    site.catch_up()
    change(site)
    site.catch_up()
    assert_same(site.table(), site.predicted(LINES))


CHANGES = [renamed, renamed_within_the_glob, truncated, rolled_on, caught_being_rewritten]


@pytest.mark.parametrize("change", quick_and_slow([*CHANGES, exported_again_with_overlap, newest_first], 1))
def test_a_file_that_is_replaced_loses_and_doubles_no_row(tmp_path, change):
    assert_every_row_once(Site(tmp_path, dynamic(), path="rows*.csv"), change)


@pytest.mark.parametrize("change", quick_and_slow(CHANGES[::-1], 1))
def test_rows_without_stamps_are_known_by_their_contents(tmp_path, monkeypatch, change):
    monkeypatch.setitem(globals(), "LINES", lines_of(reactor(150, seed=2)))
    assert_every_row_once(Site(tmp_path, unstamped(), path="rows*.csv"), change)


@pytest.mark.slow
def test_rows_that_share_a_stamp_are_not_taken_for_each_other(tmp_path):
    rows = rounded(reactor(60, seed=2)).assign(day="2024-03-01")
    site, lines = Site(tmp_path, unstamped(), time="day"), lines_of(rows)
    for part in (lines[1:21], lines[21:41], lines[31:]):
        site.file.write_text("".join([lines[0], *part]))
        site.catch_up()
    assert_same(site.table().drop(columns="day"), site.predicted(lines))


@pytest.mark.slow
def test_files_that_never_rest_are_caught_up_with(tmp_path):
    site = Site(tmp_path, dynamic(), path="rows*.csv")
    tags = {tag: lines_of(rows) for tag, rows in long_export(ROWS).groupby("tag") if tag != "level"}
    follower, behind = site.follower(), []
    for row in range(12):
        for tag, lines in tags.items():
            append(tmp_path / f"rows-{tag}.csv", lines[row])
        assert follower.poll() is None
        behind.append(follower.is_behind)
    assert not all(behind[-3:])
    site.catch_up(site.catch_up(follower))
    assert len(site.table()) == 22 and "input_fault" not in set(site.table()["quality"])


@pytest.mark.parametrize("name", quick_and_slow(["rows.parquet", "rows.xlsx", "rows.csv.gz"], 1))
def test_files_that_are_saved_whole(tmp_path, name):
    site, path = Site(tmp_path, dynamic(), path=name), tmp_path / name
    write = {".xlsx": "to_excel", ".parquet": "to_parquet", ".gz": "to_csv"}[path.suffix]
    getattr(ROWS[:50], write)(path, index=False)
    follower = site.catch_up()
    path.write_bytes(path.read_bytes()[:300])
    assert "rows." in str(follower.poll())
    getattr(ROWS[:80], write)(path, index=False)
    site.catch_up(follower)
    assert_same(site.table(), site.predicted(path))
    assert site.events() == ["source_error", "source_back"]


def test_an_illegible_cell_or_a_stamp_in_the_future_stops_nothing(tmp_path):
    site = Site(tmp_path, dynamic())
    append(site.file, LINES[:100])
    site.catch_up()
    append(site.file, ["2024-03-01 01:39:00,1.2.3,2,5\n", "2024-13-45 01:40:00,2,2,5\n", "2124-03-01 01:41:00,2,2,5\n"])
    site.catch_up()
    append(site.file, LINES[101:110])
    site.catch_up()
    assert site.table()["level"].isna().tolist() == [False] * 100 + [True] * 2 + [False] * 9
    assert site.table()["quality"][99] == "input_fault"
    assert {"unread_cells", "no_stamp"} <= set(site.events())
    assert "'1.2.3'" in "".join(site.said) and "DataFrame" not in "".join(site.said)


@pytest.mark.slow
def test_a_source_without_an_input_or_in_other_units_logs_nothing(tmp_path):
    site = Site(tmp_path, dynamic())
    append(site.file, lines_of(ROWS.drop(columns="feed")))
    with pytest.raises(InputError, match=r"rows\.csv has no column 'feed'"):
        site.catch_up()
    site.file.write_text("".join(lines_of(ROWS.assign(stamp="day 3"))))
    with pytest.raises(InputError, match="no stamp in 'stamp'"):
        site.catch_up()
    site.file.write_text("".join([LINES[0], ",%,t/h,m\n", *LINES[1:30]]))
    site.catch_up()
    site.file.write_text("".join([LINES[0], ",%,kg/h,m\n", *LINES[30:60]]))
    with pytest.raises(InputError, match="now gives 'feed' in kg/h"):
        site.catch_up()
    assert len(site.table()) == 29


def measured_late(site, rows, results):
    """What a stream gives for the last ten rows, if it gets the `results` (row: value) just before them."""
    stream = Stream(site.champion.predictor)
    stream.run(rows[:-10])
    for row, value in results.items():
        stream.measure(rows["stamp"][row] if "stamp" in rows else row, {"level": value})
    return stream.run(rows[-10:])["level"].to_numpy()


@pytest.mark.parametrize(
    "how", quick_and_slow(["second table", "filled in", "filled in, no stamps", "long export", "database"], 2)
)
def test_results_count_when_they_come_late_and_out_of_order(tmp_path, how):
    rows, results = ROWS[:110].assign(level=np.nan), {95: ROWS["level"][95] + 0.3, 92: ROWS["level"][92] + 0.2}
    filled, site = rows.assign(level=pd.Series(results)), Site(tmp_path, corrected())
    lab = filled.loc[list(results), ["stamp", "level"]]
    if how == "long export":
        lines = lines_of(long_export(rows))
        append(site.file, lines[:201])
        site.catch_up()
        append(site.file, lines_of(lab.melt("stamp", var_name="tag"))[1:] + lines[201:])
    elif how == "second table":
        site = Site(tmp_path, corrected(), {"join": {}}, join={"path": "lab.csv"})
        append(site.file, lines_of(rows.drop(columns="level"))[:101])
        append(tmp_path / "lab.csv", lines_of(lab)[:1])
        site.catch_up()
        append(tmp_path / "lab.csv", [*lines_of(lab)[1:], "2024-03-01 01:37:00,9"])
        append(site.file, lines_of(rows.drop(columns="level"))[101:])
    elif how == "database":
        site.point_at(url="sqlite:///plant.db", query="SELECT * FROM history")
        store(tmp_path, rows[:100])
        site.catch_up()
        store(tmp_path, filled)
    else:
        if "no stamps" in how:
            rows, filled = rows.drop(columns="stamp"), filled.drop(columns="stamp")
            site = Site(tmp_path, replace(corrected(), reading={"targets": ["level"], "ordered": True}))
        append(site.file, lines_of(rows[:100]))
        site.catch_up()
        site.file.write_text("".join(lines_of(filled)))
    follower = site.catch_up()
    expected = measured_late(site, rows, {row: round(value, 4) for row, value in results.items()})
    assert np.abs(expected - measured_late(site, rows, {})).min() > 0.01
    assert site.table()["level"].iloc[-1] == pytest.approx(expected[-1], abs=1e-3)
    assert follower.stream.rows == 110
    assert follower.view().log["level_measured"].dropna().index.tolist() == [92, 95]


@pytest.mark.slow
def test_a_second_table_gives_inputs_and_targets_as_in_predict(tmp_path):
    site = Site(tmp_path, dynamic(), {"join": {"delay": "2min"}}, join={"path": "lab.csv", "delay": "2min"})
    lab = ROWS.assign(stamp=ROWS["stamp"] + pd.Timedelta("40s"))[:-1:7][["stamp", "feed", "level"]]
    append(tmp_path / "lab.csv", lines_of(lab))
    lines = lines_of(ROWS[["stamp", "valve"]])
    for piece in (lines[:72], lines[72:73], lines[73:]):  # the sample of row 70 is nearer to row 71
        append(site.file, piece)
        site.catch_up()
    assert_same(site.table(), site.predicted(join=tmp_path / "lab.csv"))


def store(folder, rows):
    with closing(sqlite3.connect(folder / "plant.db")) as database:
        rows.to_sql("history", database, index=False, if_exists="replace")


@pytest.mark.parametrize("form", quick_and_slow(["wide", "long", "dates that do not sort", "no stamps"], 1))
def test_a_query_is_read_in_pages(tmp_path, monkeypatch, form):
    monkeypatch.setattr(query, "PAGE", 101)
    rows = {"long": long_export(ROWS[:150]), "no stamps": reactor(150, seed=2).round(4)}.get(form, ROWS)
    if form == "dates that do not sort":
        rows = rows.assign(stamp=(rows["stamp"] - pd.Timedelta("3h")).dt.strftime("%d.%m.%Y %H:%M"))
    text = "SELECT * FROM history WHERE ':a' LIKE ':%' -- all;"
    site = Site(tmp_path, unstamped() if form == "no stamps" else dynamic(), url="sqlite:///plant.db", query=text)
    for size in (0, 130, 130, 131, len(rows)):
        store(tmp_path, rows[:size])
        follower = site.catch_up()
    assert_same(site.table(), site.predicted(lines_of(rows)))
    if form in ("wide", "long"):
        assert 1 < follower.feed.read(follower.progress.position).cells["stamp"].nunique() <= LOOK_BACK_STEPS + 1


@pytest.mark.slow
def test_another_source_goes_on_where_the_first_ended(tmp_path):
    site = Site(tmp_path, dynamic())
    append(site.file, LINES[:101])
    site.catch_up()
    store(tmp_path, ROWS)
    site.point_at(url="sqlite:///plant.db", query="SELECT * FROM history")
    site.catch_up()
    assert_same(site.table(), site.predicted(LINES))


@pytest.mark.parametrize("while_running", [True, False])
def test_a_new_champion_takes_over_without_warming_up(tmp_path, while_running):
    site = Site(tmp_path, corrected())
    append(site.file, LINES[:201])
    follower, before = site.catch_up(), site.predicted()
    site.promote(dynamic())
    append(site.file, LINES[201:])
    site.catch_up(follower if while_running else None)
    log, after = site.table(), site.predicted()
    assert_same(log[:200], before)
    assert_same(log[200:][["stamp", "level"]], after[200:][["stamp", "level"]])
    assert "warming_up" not in set(log["quality"][200:])
    assert site.events() == ["takeover"] and "version 2, from row 201" in site.said[0]


@pytest.mark.slow
def test_a_log_with_other_columns_is_set_aside(tmp_path):
    site = Site(tmp_path, corrected())
    append(site.file, LINES[:31])
    site.catch_up()
    site.promote(replace(corrected(), targets=("=depth",), reading={"targets": ["=depth"], "time": "stamp"}))
    append(site.file, LINES[31:41])
    site.catch_up()
    (earlier,) = site.live.glob("log-until-*.csv")
    assert (len(pd.read_csv(earlier)), len(site.table())) == (30, 10)
    assert (site.live / "log.csv").read_text().startswith("'=depth,")


def test_gaps_are_marked_and_stale_data_shown(tmp_path):
    site = Site(tmp_path, dynamic())
    append(site.file, LINES[:101])
    follower = site.catch_up()
    assert not follower.view().stale
    follower.progress.last_row_at -= 200  # more than three steps
    assert site.catch_up(follower).view().stale
    append(site.file, LINES[121:140])
    assert not site.catch_up(follower).view().stale
    assert site.events() == ["gap"] and "between 2024-03-01 01:39:00 and 2024-03-01 02:00:00" in site.said[0]
    append(site.file, LINES[140:142])
    os.utime(site.file, (1e9, 1e9))  # the logger stopped years ago
    assert site.catch_up(follower).view().stale
    append(site.file, LINES[142:144])
    assert not site.catch_up(follower).view().stale
    site.file.unlink()
    assert follower.poll() and follower.view().stale and "no file 'rows.csv'" in follower.view().source_error


@pytest.mark.parametrize("written", quick_and_slow([0.4, 0, 1], 1))
def test_rows_that_were_committed_are_finished_after_a_crash(tmp_path, monkeypatch, written):
    site = Site(tmp_path, dynamic())
    append(site.file, LINES[:51])
    site.catch_up()
    append(site.file, LINES[51:101])

    def dying(self):
        if self.path.name != "log.csv":
            return
        append(self.path, self.pending[: int(written * len(self.pending))])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(journal.Journal, "flush", dying)
        site.catch_up()
    site.catch_up()
    assert_same(site.table(), site.predicted())


def test_an_edited_log_is_kept_and_a_moved_one_begins_anew(tmp_path):
    site, log = Site(tmp_path, dynamic()), tmp_path / "live" / "log.csv"
    append(site.file, LINES[:51])
    site.catch_up()
    append(log, "my remark\n")
    append(site.file, LINES[51:61])
    mine = log.read_bytes()
    with pytest.raises(ClashError, match=r"log\.csv was edited"):
        site.catch_up()
    assert log.rename(tmp_path / "mine.csv").read_bytes() == mine
    site.catch_up()
    assert_same(site.table(), site.predicted()[50:])
    (site.live / "state.npz").write_bytes(b"damaged")
    with pytest.raises(InputError, match="To begin afresh"):
        site.catch_up()
    (site.live / "state.npz").unlink()
    with pytest.raises(ClashError, match=r"no state\.npz"):
        site.catch_up()


def test_rows_wait_while_a_spreadsheet_locks_the_log(tmp_path, monkeypatch):
    site = Site(tmp_path, dynamic())
    append(site.file, LINES[:51])
    follower, opened = site.catch_up(), type(site.file).open

    def as_on_windows(path, mode="r", *rest, **options):
        if path.name == "log.csv" and mode == "ab":
            raise PermissionError
        return opened(path, mode, *rest, **options)

    append(site.file, LINES[51:61])
    with monkeypatch.context() as patch:
        patch.setattr(type(site.file), "open", as_on_windows)
        assert (site.catch_up(follower).stream.rows, len(site.table())) == (60, 50)
    site.catch_up()
    assert_same(site.table(), site.predicted())
    assert "Rows wait" in site.said[0]


def test_one_live_in_a_folder(tmp_path):
    with only_one_in(tmp_path), pytest.raises(InputError, match="Another `setpoint live`"), only_one_in(tmp_path):
        pass
    with only_one_in(tmp_path):
        pass
