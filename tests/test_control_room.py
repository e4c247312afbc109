"""The control-room page: what its server answers, and what Chromium then shows."""

import html
import http.client
import re
import socket
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from running_plant import DATA, Scrubber, study, trained
from servers import free_port
from support import write_study

import setpoint
from setpoint.common.captions import Captions
from setpoint.common.errors import InputError
from setpoint.following.advice import Adviser
from setpoint.following.advice_now import AdviceNow
from setpoint.following.control_room import ControlRoom, LiveView
from setpoint.following.page_charts import SIDE, Trace, control_chart, trend_chart
from setpoint.following.page_content import LiveContent
from setpoint.predictor.stream import Stream

MARKUP = '<img src=x onerror="document.title=1"> {{ 7 * 7 }} & a long tail of words, as a historian writes them'
PATIENCE = 120_000  # milliseconds, for a loaded machine
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def predictor():
    return trained(Scrubber().history(400), DATA | {"target_delay": 1})


def watched(predictor, rows, **more):
    stream = Stream(predictor)
    return LiveView(**{"stream": stream, "log": stream.run(rows), "model": "version 3", "every": 600} | more)


def later(count, seed=1):
    plant = Scrubber(seed)
    plant.time = pd.Timestamp("2024-03-01")
    return plant.rows(count)


def get(room, path="/now", host=None):
    connection = http.client.HTTPConnection("127.0.0.1", room.port)
    connection.request("GET", path, headers={"Host": host} if host else {})
    answer = connection.getresponse()
    body = answer.read().decode()
    connection.close()
    return answer.status, body


def text_of(room):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", get(room)[1])).split())


def test_it_answers_only_on_loopback_and_to_loopback_names():
    with ControlRoom("scrubber") as room:
        assert room._server.socket.getsockname()[0] == "127.0.0.1"
        hosts = [f"localhost:{room.port}", "127.0.0.1:9000", "plant.example", f"localhost.example:{room.port}"]
        assert [get(room, "/", host)[0] for host in hosts] == [200, 200, 403, 403]
        assert [get(room, path)[0] for path in ("/page.css", "/../log.csv", "/now?1")] == [404, 404, 200]
        assert "Waiting for the first row" in text_of(room)


def test_a_setting_has_its_label_its_tag_its_unit_and_all_its_digits(predictor):
    advice = AdviceNow(
        time=None, status="advised", note="", decisions={"lime": 1100.9}, present={"lime": 4.0}, targets={}
    )
    captions = Captions({"lime": MARKUP, "so2": "Outlet"}, {"lime": "<t/h>", "so2": "ppm"})
    with ControlRoom("scrubber") as room:
        room.show(watched(predictor, later(30), advice=advice, captions=captions))
        assert f"{MARKUP} lime 4 <t/h> 1100.9 <t/h>" in text_of(room)
        assert re.search(r"Outlet so2 Predicted [\d.]+ ppm", text_of(room))


def test_a_port_that_cannot_be_used_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for port in (taken.getsockname()[1], 70_000):
            with pytest.raises(InputError, match=f"port {port}: .*--port"), ControlRoom("scrubber", port):
                pass


def test_late_lab_results_are_shown_at_their_rows(predictor):
    rows = later(30)
    view = watched(predictor, rows.drop(columns="so2"))
    assert LiveContent.of(view).targets[0].measured is None
    view.stream.measure(rows["time"][20], {"so2": 81.5})
    assert LiveContent.of(view).targets[0].measured == (81.5, "2024-03-01 21:00")


def test_rows_without_stamps_go_by_their_number(predictor):
    view = watched(predictor, later(30).drop(columns="time"))
    content = LiveContent.of(replace(view, log=view.log[-10:]))
    assert content.targets[0].x_labels == ("row 21", "row 30")
    assert content.targets[0].measured == (later(30)["so2"].iloc[-1], "row 30")


def test_failed_inputs_come_first_and_a_rejected_measurement_is_counted(predictor):
    rows = later(60)
    rows.loc[40, "so2"], rows.loc[59, "ambient"] = 800, np.nan
    content = LiveContent.of(watched(predictor, rows))
    assert [(name, health) for name, _, health in content.inputs][:2] == [("ambient", "missing"), ("lime", "ok")]
    assert (content.targets[0].rejected, content.targets[0].measurements) == (1, 59)
    assert max(float(label) for _, label in content.targets[0].trend.ticks) < 120


@pytest.mark.parametrize("rows", [0, 1])
def test_the_page_can_be_shown_from_the_start(predictor, rows):
    with ControlRoom("scrubber") as room:
        room.show(watched(predictor, later(1)[:rows]))
        assert ("Predicted" in text_of(room)) == bool(rows)


def test_stale_data_and_a_stuck_loop_are_both_stale(predictor):
    content = LiveContent.of(watched(predictor, later(5), last_row_at=time.time() - 7200))
    assert content.why_stale(content.taken_at + 600) == ""
    assert replace(content, stale=True).why_stale(content.taken_at) == "The last new row came 2 h ago."
    assert "has not finished a poll for 60 min" in content.why_stale(content.taken_at + 3600)


def test_the_charts_break_at_a_gap_and_mark_what_is_out_of_control():
    ones, places = np.ones(5), np.arange(5)
    measured = np.array([10, 10.5, np.nan, 12, 10])
    trace = Trace(places / 4, places == 3, 10 * ones, 9 * ones, 11 * ones, measured, places < 0)
    assert trend_chart(trace).paths["line"].count("M") == trend_chart(trace).paths["band"].count("M") == 2
    assert control_chart(trace).paths["out"] == f"M750.0,{SIDE * (5 - 2 * 1.645) / 10:.0f}h0"
    assert control_chart(trace).paths["dots"].count("M") == 3
    assert trend_chart(trace).ticks[-1][1] == "11"  # the lone 12 is drawn at the edge


@pytest.mark.slow
def test_the_page_updates_itself_and_withdraws_its_advice_when_stale(browser, predictor):
    rows, adviser, page, requests = later(61), Adviser(study()), browser.new_page(), set()
    page.on("request", lambda request: requests.add(request.url))
    view = watched(predictor, rows[:60])
    view = replace(view, advice=adviser.update(view.stream))
    advised, alarm = page.locator(".advised"), page.locator(".alarm:visible")
    with ControlRoom("scrubber") as room:
        page.goto(room.url)
        room.show(view)
        expect(advised).to_have_text(f"{view.advice.decisions['lime']:.4g}")
        room.show(view := replace(view, log=pd.concat([view.log, view.stream.run(rows[60:])])))
        expect(page.locator("#newest")).to_have_text("2024-03-03 13:00")
        assert (alarm.count(), advised.is_visible()) == (0, True)

        room.show(replace(view, stale=True, source_error="the file is locked"))
        expect(alarm).to_contain_text("No new row has come")
        assert not advised.is_visible()
        assert "the file is locked" in page.inner_text("body")
        room.show(view)
        expect(advised).to_be_visible()
    expect(alarm).to_contain_text("setpoint live has not answered")
    assert not advised.is_visible()

    with ControlRoom("scrubber", room.port) as again:
        again.show(view)
        expect(advised).to_be_visible()
        assert alarm.count() == 0
    assert requests == {room.url, f"{room.url}now"}
    page.close()


@pytest.mark.slow
@pytest.mark.parametrize("width", [1366, 375])
def test_names_stay_text_and_the_page_fits_its_width(browser, width):
    def renamed(rows):
        return rows.rename(columns={"so2": MARKUP, "lime": f"lime {MARKUP}"}).assign(
            coal=np.resize([MARKUP, "B"], len(rows))
        )

    predictor = trained(renamed(Scrubber().history(400)), DATA | {"targets": [MARKUP]})
    view = watched(predictor, renamed(later(61)), model=MARKUP, source_error=MARKUP)
    question = study(decisions={f"lime {MARKUP}": "auto"}, objectives={MARKUP: "min"}, constraints=[])
    page, errors = browser.new_page(viewport={"width": width, "height": 768}), []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    with ControlRoom(MARKUP) as room:
        room.show(replace(view, advice=Adviser(question).update(view.stream)))
        page.goto(room.url)
        page.evaluate("refresh()")
        assert (page.locator("img").count(), errors) == (0, [])
        assert page.title() == f"{MARKUP}: live"
        assert page.inner_text("#inputs").count(MARKUP) == 2  # the input's name, and the category
        assert page.inner_text("#advice").count(MARKUP) == 3
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator(".trend path.band").bounding_box()["width"] > width / 2
    page.close()


@pytest.mark.slow
def test_the_page_of_the_real_command_follows_the_file_and_outlives_it(browser, project):
    plant, port, page = Scrubber(), free_port(), browser.new_page()
    settings = {"model": {"kind": "ridge", "members": 1}, "search": {"folds": 2}, "compare": []}
    optimize = study().optimize.model_dump(mode="json", exclude_unset=True)
    path = write_study(project / "room", plant.history(), DATA, "room", optimize=optimize, **settings)
    setpoint.run(path)

    def arrive(rows):
        rows.to_csv(path.with_name("table.csv"), mode="a", header=False, index=False)
        expect(page.locator("#newest")).to_have_text(f"{plant.time:%Y-%m-%d %H:%M}")

    call = [sys.executable, "-m", "setpoint", "live", path, "--every", "1s", "--port", str(port)]
    with subprocess.Popen(call, stdout=subprocess.PIPE, encoding="utf-8") as live:
        try:
            page.goto(next(found[0] for line in live.stdout if (found := re.search(r"http://\S+", line))))
            expect(page.locator("#newest")).to_be_visible()
            for plant.load in (85.0, 120.0):
                arrive(plant.rows(12))
                plant.lime = float(page.locator(".advised").inner_text())
                assert 85 < plant.settles_at < 100
            arrive(plant.rows(5, load=np.nan))
            assert "'load' has no reading" in page.inner_text("#advice")
            assert page.inner_text("#inputs .tag") == "missing"
        finally:
            live.kill()
    expect(page.locator(".alarm:visible")).to_contain_text("setpoint live has not answered")
    page.close()
