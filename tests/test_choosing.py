"""The report of real advice, used in Chromium as an engineer would."""

import csv
import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import model, reactor, tank

from setpoint.common.captions import Captions
from setpoint.decision.explanation.advice import rank_fronts
from setpoint.decision.problem.problem import Problem
from setpoint.decision.ranking.fronts import solve
from setpoint.decision.ranking.net_flow import net_flow
from setpoint.report.assembly import report_content
from setpoint.report.page import render
from setpoint.results.run_outcome import summarise
from setpoint.study.optimize import Optimize

pytestmark = pytest.mark.slow
FORMULA = '=HYPERLINK("x", 1)'
CAPTIONS = Captions({"T": "Bed temperature", "waste": "Tar", "level": "Tank level"}, {"T": "K", "waste": "kg/h"})
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}


def report(folder, predictor, **section):
    section = Optimize(**{"population": 60, "generations": 40} | section)
    problem = replace(Problem.of(section, predictor, 0), captions=CAPTIONS)
    advice = rank_fronts(problem, [solve(problem, place) for place in range(len(section.scenarios))])
    summary = summarise("study", "run", list(advice.findings), None, advice, CAPTIONS)
    (file := folder / "report.html").write_text(render(report_content(summary, 0, None, advice)), encoding="utf-8")
    return file.as_uri(), advice


@pytest.fixture(scope="module")
def fronts(tmp_path_factory):
    frame = reactor().replace({"catalyst": {"B": FORMULA}})
    return report(
        tmp_path_factory.mktemp("fronts"),
        model(frame, {"targets": ["yield", "waste"]}, model={"kind": "polynomial"}).predictor,
        decisions=dict.fromkeys(["T", "P", "catalyst"], "auto"),
        objectives={"yield": "max", "cost": {"goal": "min", "formula": "T / 50 + P"}},
        constraints=["waste <= 12"],
        scenarios={"feed": [12, 15, 18]},
    )


@pytest.fixture
def visit(browser):
    errors, contexts = [], []

    def open_page(address, **device):
        contexts.append(browser.new_context(permissions=["clipboard-read"], **device))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(address)
        page.wait_for_selector(".main-svg")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def aim_at(page, rank):
    marker = page.locator(".picker .figure").first.locator(".trace").first.locator(".point").nth(-rank)
    marker.evaluate("e => e.scrollIntoView({block: 'center'})")
    return centre(marker)


def chosen(page):
    rows = page.locator(".chosen").first.locator("tr:has(td)").all()
    return {name: cells for name, *cells in (row.locator("td").all_inner_texts() for row in rows)}


def field(page, column, kind):
    return page.locator("fieldset", has=page.locator(f"legend:text-is('{column}')")).first.get_by_label(kind)


def order(page):
    return page.evaluate("document.querySelector('.picker').picker.order")


def test_a_click_gives_a_point_s_settings_beside_the_champion_and_marks_it_in_every_chart(visit, fronts):
    page, front = visit(fronts[0]), fronts[1].fronts[0]
    rank = int(front.points["cost"].idxmin()) + 1
    page.mouse.click(*aim_at(page, rank))
    shown, both = chosen(page), front.points.iloc[[rank - 1, 0]]
    assert list(map(float, shown["Bed temperature (K)"])) == pytest.approx(both["T"].tolist(), abs=0.15)
    assert [float(cell.split()[0]) for cell in shown["Tar (kg/h)"]] == pytest.approx(both["waste"].tolist(), rel=1e-3)
    assert shown["catalyst"] == both["catalyst"].tolist()
    figures = page.locator(".picker").first.locator(".figure").all()
    assert len(figures) == 3
    for figure in figures:
        drawn = figure.evaluate(
            """(box, rank) => {
                const {x, y, customdata} = box._fullData[0], {xaxis, yaxis} = box._fullLayout;
                const {left, top} = box.getBoundingClientRect(), at = customdata.indexOf(rank);
                return [left + xaxis._offset + xaxis.d2p(x[at]), top + yaxis._offset + yaxis.d2p(y[at])];
            }""",
            rank,
        )
        assert centre(figure.locator(".ring")) == pytest.approx(drawn, abs=1.5)


def test_the_ranking_follows_weights_and_limits_as_net_flow_does(visit, fronts):
    page, front = visit(fronts[0]), fronts[1].fronts[0]
    costs, thresholds = front.choices.costs, front.choices.thresholds
    assert order(page) == list(range(len(costs)))
    field(page, "yield", "weight").fill("0.1")
    assert order(page) == np.argsort(-net_flow(costs, ["min"] * 2, [0.1, 0.5], *thresholds), kind="stable").tolist()
    assert order(page)[0] != 0

    field(page, "Tar (kg/h)", "at most").fill("8.0005")
    kept = np.flatnonzero(front.choices.margins["waste"][1] <= 8.0005)
    assert 0 < len(kept) < (front.points["waste"] <= 8.0005).sum()  # the margin counts
    assert order(page) == kept[np.argsort(-net_flow(costs[kept], ["min"] * 2, [0.1, 0.5], *thresholds))].tolist()
    assert f"{len(kept)} of {len(costs)} points" in page.locator(".count").first.inner_text()

    field(page, "yield", "at least").fill("99")
    assert "No point" in page.locator(".chosen").first.inner_text()
    assert page.get_by_role("button", name="Copy").first.is_disabled()
    page.get_by_role("button", name="Back to the study's").first.click()
    page.wait_for_function("document.querySelector('.picker').picker.chosen === 0")


def test_the_runners_up_differ_in_settings_and_in_outcomes(visit, fronts):
    rows = visit(fronts[0]).locator(".ranking").first.locator("tbody tr").all()
    cells = [row.locator("td").all_inner_texts() for row in rows]
    assert len({tuple(row[1:4]) for row in cells}) == len(cells) > 2
    assert np.diff(sorted(float(row[4]) for row in cells)).min() > 0.2


def test_the_choice_is_copied_and_downloaded_with_text_as_text(visit, fronts):
    page, champion = visit(fronts[0]), fronts[1].explained[0]
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").first.click()
    text = download.value.path().read_text(encoding="utf-8-sig")
    rows = pd.read_csv(io.StringIO(text), dtype=str).set_index("name")
    assert rows.loc["T", ["kind", "value", "unit"]].tolist() == ["set", f"{champion.rounded['T']:g}", "K"]
    assert rows.loc["feed", ["kind", "value"]].tolist() == ["when", "12"]
    assert rows.loc["catalyst", "value"] == f"'{FORMULA}"
    assert float(rows.loc["waste", "high"]) == pytest.approx(champion.targets["waste"].high, rel=1e-3)
    page.get_by_role("button", name="Copy").first.click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert list(csv.reader(io.StringIO(copied), delimiter="\t")) == list(csv.reader(io.StringIO(text)))


def test_the_first_screen_has_the_whole_answer_for_each_scenario(visit, fronts):
    page = visit(fronts[0], viewport={"width": 1366, "height": 768})
    assert "more yield, less cost; keep Tar ≤ 12 kg/h" in page.locator(".question").inner_text()
    assert page.locator(".cards").evaluate("e => e.getBoundingClientRect().bottom") <= 768
    assert "Tar (kg/h), limit ≤ 12" in page.locator(".cards thead").inner_text()
    for champion, shown in zip(fronts[1].explained, page.locator(".cards tbody").all_inner_texts(), strict=True):
        wanted = [f"{champion.rounded['T']:g}", f"typical {champion.benefit.decisions['T']:.4g}", "It presses on"]
        wanted += [f"{abs(change.improvement):.4g} " for change in champion.benefit.objectives.values()]
        wanted += [f"{champion.targets['waste'].high:.4g}", *(each.text for each in champion.active_constraints)]
        assert [text for text in wanted if text not in shown] == []


def test_on_a_phone_nothing_is_cut_a_swipe_scrolls_and_a_tap_chooses(visit, fronts):
    page = visit(fronts[0], **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator(".cards tbody").first.evaluate("e => e.getBoundingClientRect().bottom") <= 844
    cut = "e => e.clientWidth && (e.scrollWidth > e.clientWidth + 1 || e.scrollHeight > e.clientHeight + 1)"
    assert page.evaluate(f"[...document.querySelectorAll('.cards *, p, li')].filter({cut}).map(e => e.outerHTML)") == []
    rank = int(fronts[1].fronts[0].points["cost"].idxmin()) + 1
    page.touchscreen.tap(*(start := aim_at(page, rank)))
    page.wait_for_function(f"document.querySelector('.picker').picker.chosen === {rank - 1}")
    before, touch = page.evaluate("scrollY"), page.context.new_cdp_session(page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 10]):
        touch.send(
            "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": start[0], "y": start[1] - 20 * step}]}
        )
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function(f"scrollY > {before} + 100")


def test_print_has_every_scenario_and_crops_no_chart(visit, fronts):
    page = visit(fronts[0], viewport={"width": 1366, "height": 768})
    count = "[document.querySelectorAll('.picker .ring').length, document.querySelectorAll('.chosen td').length > 0]"
    page.evaluate(f"addEventListener('afterprint', () => window.printed = {count}, true)")
    page.pdf()
    assert page.evaluate("printed") == [3 * 3, True]
    assert page.locator("#front details[open]").count() == 1

    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 1000})  # A4 within its margins
    outside = """[...document.querySelectorAll('.main-svg text, .main-svg .point, table')].filter(e => {
        const own = e.getBoundingClientRect(), box = (e.closest('.figure') ?? document.body).getBoundingClientRect();
        return own.width && (own.right > box.right + 1 || own.left < box.left - 1 || own.bottom > box.bottom + 1);
    }).map(e => e.outerHTML)"""
    assert page.evaluate(outside) == []


def test_a_log_shows_its_step_response_and_the_replay(visit, tmp_path):
    predictor = model(tank(), {"targets": ["level"], "time": "stamp"}, model={"kind": "linear"}).predictor
    address, advice = report(
        tmp_path, predictor, decisions={"valve": "auto"}, objectives={"valve": "max"}, constraints=["level <= 6"]
    )
    (response,) = advice.step_responses
    truth = 2 * np.diff(response.step) * (1 - 0.8 ** np.maximum(response.rows - 2, 0))
    assert response.change == pytest.approx(truth, abs=0.05 * truth[-1])
    assert 0 < response.half_width[-1] < 0.05 * truth[-1]
    page = visit(address)
    assert "dead time 3 min" in page.locator("#effects .figure").text_content()
    assert "the model's log, up to 2024-03-01" in page.locator(".question").inner_text()
    replay = page.locator("#recommendation .figure")
    assert replay.locator(".box").count() == 2
    measured, advised = replay.evaluate("box => box.data.map(trace => trace.upperfence[0])")
    assert 5.9 < advised <= 6.01 < measured
    assert replay.evaluate("box => box.layout.shapes.map(shape => shape.x0)") == [6]
