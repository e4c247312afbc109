"""The trends, on the page that `check` writes. The report includes the same section."""

import json
import re
from base64 import b64decode

import numpy as np
import pandas as pd
import pytest
from plant_logs import plant

from setpoint.common.captions import Captions
from setpoint.data.cleaning import account_for
from setpoint.preflight import load_table
from setpoint.report import check_page
from setpoint.report.trends import TrendsView
from setpoint.results.summary import Summary
from setpoint.study.loading import load_study
from setpoint.study.schema import Study

ROWS = 120
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


def log(time, rows=ROWS):
    return plant(np.random.default_rng(0), rows).assign(time=time)


def stamps(start="2024-03-01", step="10min", rows=ROWS, zone=None):
    return pd.date_range(start, periods=rows, freq=step, tz=zone)


def inspection(folder, frame, settings):
    """`settings` are lines under `data:`, as a user types or pastes them."""
    frame.to_csv(folder / "log.csv", index=False)
    lines = ["data:", "path: log.csv", "targets: y", *settings]
    (folder / "study.yaml").write_text("\n  ".join(lines), encoding="utf-8")
    return load_table(load_study(folder / "study.yaml")).inspection


@pytest.fixture
def opened(browser, tmp_path):
    pages, errors = [], []

    def open_page(found, **device):
        text = check_page.render(Summary(name="log", warnings=found.findings), account_for(found))
        (tmp_path / "report.html").write_text(text, encoding="utf-8")
        pages.append(page := browser.new_page(**device))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert errors == []


def point_at(page, row, chart=0):
    """`row` counts evenly spaced rows, and has its middle at + 0.5."""
    plot = page.locator(".trend-plot").nth(chart)
    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()
    page.mouse.move(box["x"] + box["width"] * row / ROWS, box["y"] + 40)


def drag(page, start, end):
    point_at(page, start)
    page.mouse.down()
    point_at(page, end)
    page.mouse.up()


def excluded_rows(found):
    return np.flatnonzero(found.union(rows for why, rows in found.removed.items() if "excluded" in why)).tolist()


def test_thinning_loses_no_spike_and_no_mark():
    frame = log(stamps(rows=20_000), 20_000)
    frame.loc[[7001, 7002, 13_003], "temp"] = [400, -30, -9999]
    found = load_table(Study(data={"targets": "y", "time": "time"}), frame).inspection
    view = TrendsView.of(found, Captions({"temp": "Bed"}, {"temp": "°C"}))
    tag = view.drawing["tags"][view.titles.index("Bed (°C)")]
    low, high = (np.frombuffer(b64decode(tag[end]), "<f4") for end in ("low", "high"))
    (mark,) = tag["marks"]
    marked = np.unpackbits(np.frombuffer(b64decode(mark["buckets"]), "u1"), bitorder="little")
    assert view.titles[0] == "y" and view.rows_in_a_bucket == 4 and (low[7001 // 4], high[7001 // 4]) == (-30, 400)
    assert mark["kind"] == "blanked" and np.flatnonzero(marked).tolist() == [13_003 // 4]


@pytest.mark.slow
def test_hundreds_of_dirty_tags_take_under_two_megabytes():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((6000, 450)) < 0.05, -9999, rng.normal(size=(6000, 450)))
    frame = pd.DataFrame(values).add_prefix("tag ").assign(time=stamps(rows=6000))
    found = load_table(Study(data={"targets": "tag 0", "time": "time"}), frame).inspection
    text = check_page.render(Summary(name="wide", warnings=[]), account_for(found))
    assert len(text.encode()) < 2e6 and "Tags not shown: 50." in text


AUTUMN = stamps("2024-10-26 18:00", zone="Europe/Berlin")  # rows 48 to 53 and 54 to 59 show the same clock
CLOCKS = {
    "plain": (stamps(), []),
    "milliseconds": (stamps(step="125ms"), []),
    "days": (stamps(step="D").strftime("%d.%m.%Y"), ["time_format: '%d.%m.%Y'"]),
    "autumn": (AUTUMN.strftime("%d.%m.%Y %H:%M"), ["timezone: Europe/Berlin", "time_format: '%d.%m.%Y %H:%M'"]),
    "offsets": (AUTUMN, []),
    "one offset": (stamps(zone="America/St_Johns"), []),
    "seconds that look like Excel's days": (np.arange(ROWS) * 1000.5, []),
    "hours, for over a year": (np.arange(ROWS) * 100.1, ["time_format: hours"]),
    "since 1970": (1.7e9 + 60 * np.arange(ROWS), ["timezone: Asia/Kolkata"]),
    "Excel's days": (45_000 + np.arange(ROWS) / 24, []),
    "time of day": (stamps("2024-03-01 18:00").strftime("%H:%M:%S"), []),
    "resampled, in spring": (
        stamps("2024-02-03 01:00", "6h", 4 * ROWS - 1).astype(str),
        ["timezone: Europe/Berlin", "resample: 1d"],
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("clock", CLOCKS)
def test_the_pasted_line_excludes_exactly_the_selected_rows(opened, tmp_path, clock):
    time, settings = CLOCKS[clock]
    frame, settings = log(time, len(time)), ["time: time", *settings]
    pasted, expected = [], []
    for start, end in ((56, 57), (51, 30)):  # the second keeps the first, and is dragged backwards
        page = opened(inspection(tmp_path, frame, settings + pasted))
        drag(page, start, end)
        assert page.inner_text("[role=status]").startswith(f"{abs(end - start)} row")
        pasted = [page.inner_text(".trend-line code")]
        expected += range(min(start, end), max(start, end))
    assert excluded_rows(inspection(tmp_path, frame, settings + pasted)) == sorted(expected)


@pytest.mark.slow
def test_a_thinned_selection_is_exact_and_is_copied(opened, tmp_path):
    frame = log(stamps(rows=24_000), 24_000)
    page = opened(inspection(tmp_path, frame, ["time: time"]))
    drag(page, 10, 20)
    page.evaluate("addEventListener('copy', event => window.copied = event.clipboardData.getData('text/plain'))")
    page.click("[name=copy]")
    rows = excluded_rows(inspection(tmp_path, frame, ["time: time", page.evaluate("copied")]))
    assert page.inner_text("[role=status]") == f"{len(rows):,} rows selected." and abs(rows[0] - 2000) < 30
    page.click("[name=zoom]")
    assert str(frame.time[rows[0]])[:16] in page.inner_text(".trend-axis")


@pytest.mark.slow
def test_each_mark_gives_its_reason_and_names_stay_text(opened, tmp_path):
    name = "</script><b>feed"
    frame = log(stamps()).astype({"y": object}).rename(columns={"feed": name})
    frame.loc[[20, 30], "y"] = ["Bad Input", "<0.5"]
    frame = pd.concat([frame, frame[90:91]])
    periods = "exclude: [2024-03-01 10:00, 2024-03-01 11:00]"
    page = opened(inspection(tmp_path, frame, ["time: time", periods, f"keep: {json.dumps(f'`{name}` > 0')}"]))
    reasons = {20: "Cell blanked: a status word", 30: "Cell replaced: a detection limit", 62: "excluded: 2024-03-01 10"}
    for row, reason in (reasons | {90: "Row left out: exact duplicate"}).items():
        point_at(page, row + 0.5)
        assert reason in page.inner_text(".trend-tip")
    point_at(page, 40.5)
    assert page.inner_text(".trend-tip").splitlines() == ["2024-03-01 06:40", f"{frame.y.iloc[40]:.6g}"]
    assert page.locator(".trend h4").all_inner_texts()[:2] == ["y", name]
    assert all(page.locator(f".trend-plot .{kind}").first.is_visible() for kind in ("excluded", "rejected", "blanked"))


@pytest.mark.slow
def test_on_a_phone_a_swipe_scrolls_and_two_fields_choose_the_period(opened, tmp_path):
    frame, settings = log(AUTUMN), ["time: time", "timezone: Europe/Berlin"]
    page = opened(inspection(tmp_path, frame, settings), **PHONE)
    box = page.locator(".trend-plot").first.bounding_box()
    touch = page.context.new_cdp_session(page)
    for kind, up in (("touchStart", 0), ("touchMove", 40), ("touchMove", 120), ("touchEnd", None)):
        points = [] if up is None else [{"x": 200, "y": box["y"] + 20 - up}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    page.wait_for_function("scrollY > 50")
    assert page.inner_text(".trend-line code") == ""

    page.fill("[name=from]", "2024-02-30")
    assert "Write both like" in page.inner_text("[role=status]")
    page.fill("[name=from]", "2024-10-27")
    page.fill("[name=to]", "2024-10-27 02:10")
    line = page.inner_text(".trend-line code")
    assert excluded_rows(inspection(tmp_path, frame, [*settings, line])) == list(range(36, 56))
    assert page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.slow
def test_without_stamps_the_page_says_why_there_is_no_line_and_prints_every_trend(opened, tmp_path):
    rng = np.random.default_rng(1)
    page = opened(inspection(tmp_path, log(0).assign(**{f"x{n}": rng.random(ROWS) for n in range(9)}), []))
    drag(page, 10, 20)
    assert page.input_value("[name=from]") == "12" and page.locator(".trend-line").count() == 0
    assert re.search("no exclude line, because .* time stamps", page.inner_text("#trends"))
    page.set_viewport_size({"width": 700, "height": 900})
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    rights = page.locator(".trend svg").evaluate_all("all => all.map(each => each.getBoundingClientRect().right)")
    assert len(rights) == page.locator(".trend").count() > 8 and 600 < min(rights) <= max(rights) <= 700
