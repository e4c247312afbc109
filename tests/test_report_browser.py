from dataclasses import replace

import pytest
from report_content import make_content, make_effects, make_front, make_target

from setpoint.common.errors import Finding
from setpoint.report.page import render

pytestmark = pytest.mark.slow
WIDTH, HEIGHT = 1366, 768


def crowded(scenarios, objectives):
    names = [f'<b>Unit 4 / absorber "B" outlet temperature, {n} [°C] %{{y}}' for n in range(100)]
    front = make_front(names[:objectives], names[10:20], scenarios, size=20 if objectives > 1 else 1)
    return make_content(
        name=names[0] * 2,
        decision="Decision: promoted. " + "The challenger was better. " * 20,
        front=replace(front, held=dict.fromkeys(names[20:], 1.5)),
        setpoints=front.champions if scenarios else [],
        targets=[make_target(name, rows=60) for name in names[:4]],
        local_effects=make_effects(names[20:22], targets=4),
        warnings=[Finding("odd", f"{name} looks odd. " * 6) for name in names[:20]],
    )


CASES = {
    "plain": lambda: make_content(ordered=True, targets=[make_target(stamps=True)], local_effects=make_effects("TP")),
    "crowded": lambda: crowded(0, 8),
    "scenarios": lambda: crowded(60, 1),
    "refused": lambda: make_content(refusal="No setting meets it. " * 200, refusal_statuses={"infeasible"}, front=None),
}


@pytest.mark.parametrize("case", CASES)
def test_the_page_draws_offline_and_its_answer_fits_the_first_screen(browser, tmp_path, case):
    (report := tmp_path / "report.html").write_text(render(CASES[case]()), encoding="utf-8")
    page, errors, requests = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT}), [], []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    page.evaluate("document.querySelector('details:not([open])')?.setAttribute('open', '')")
    page.wait_for_function(
        """() => [...document.querySelectorAll('.figure:not(details:not([open]) *)')]
            .every(figure => figure.querySelector('.point, .js-line'))"""
    )
    assert page.locator(".figure .main-svg").count() > 0
    assert (errors, requests) == ([], [report.as_uri()])
    first_screen = ".cards" if case in ("plain", "refused") else ".card.answer:has(table)"
    assert page.locator(first_screen).first.evaluate("e => e.getBoundingClientRect().bottom") <= HEIGHT
    assert page.evaluate("document.documentElement.scrollWidth") <= WIDTH
    assert page.evaluate("[...document.querySelectorAll('.card .scroll')].every(e => e.scrollWidth <= e.clientWidth)")
    assert page.evaluate("[...document.querySelectorAll('a[href^=\"#\"]')].every(a => document.querySelector(a.hash))")
    page.close()
