"""MLflow's real UI in Chromium, on one store that `setpoint ui` serves."""

import re
import subprocess
import sys
from contextlib import chdir
from types import SimpleNamespace
from urllib.request import urlopen
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect
from servers import free_port
from support import reactor, write_study

import setpoint

pytestmark = pytest.mark.slow
FEEDS, PATIENCE = [12, 15.5, 18], 60_000
GOALS = {"decisions": {"T": "auto", "P": "auto"}, "objectives": {"yield": "max", "waste": "min"}}
DATA = {"targets": ["yield", "waste"], "labels": {"waste": "Waste to landfill"}, "units": {"feed": "t/h"}}


@pytest.fixture(scope="module")
def runs(prefect_server, tmp_path_factory):
    """Two rounds of a campaign, a run on a plant, and a later front that leaves the axes of that run."""
    with chdir(folder := tmp_path_factory.mktemp("ui")):
        campaign = setpoint.Study(name="campaign", data=DATA, optimize=GOALS)
        rounds = [setpoint.suggest(campaign, reactor(30)[:rows], 2) for rows in (10, 30)]
        optimize = GOALS | {"scenarios": {"feed": FEEDS}, "population": 20, "generations": 10}
        sections = {"model": {"kind": "polynomial", "degree": 2, "members": 2}, "search": {"folds": 2}}
        study = write_study(folder, reactor(), DATA, "plant", optimize=optimize, **sections)
        first = setpoint.run(study, workers=1)
        bolder = ["optimize.trust=box", "optimize.decisions.P=[1, 20]"]
        later = setpoint.optimize(study, first.folder, overrides=bolder, workers=1)
    return SimpleNamespace(folder=folder, rounds=rounds, first=first, later=later)


@pytest.fixture(scope="module")
def ui(runs):
    """The addresses that it printed, and what the server answered at that very moment."""
    port = free_port()
    call = [sys.executable, "-m", "setpoint", "ui", "--port", str(port)]
    with subprocess.Popen(call, cwd=runs.folder, stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            newest = process.stdout.readline().split()[-1]
            with urlopen(f"http://127.0.0.1:{port}/health") as answer:
                status = answer.status
            studies = dict(process.stdout.readline().strip().split(": ") for _ in range(2))
            yield SimpleNamespace(newest=newest, studies=studies, status=status, home=f"http://127.0.0.1:{port}/#")
        finally:
            process.terminate()


@pytest.fixture
def visit(ui, browser):
    """`ui` comes first, because no flow runs while Playwright does."""
    page = browser.new_page()
    page.set_default_timeout(PATIENCE)

    def go(address, width=1440):
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(address)
        page.get_by_role("button", name="Close", exact=True).click()  # MLflow's assistant opens on a first visit
        return page

    yield go
    page.close()


def cells_under(page, header):
    """A column of the table of runs, the newest first."""
    page.locator(".ag-center-cols-container .ag-row").nth(1).wait_for()
    title = page.get_by_text(header, exact=True)
    assert page.locator(".ag-header-cell", has=title).bounding_box()["width"] > 6 * len(header)  # it can be read
    column = f"metrics.`{header}`"
    return [float(page.locator(f'[row-index="{row}"] [col-id="{column}"]').inner_text()) for row in range(2)]


def test_the_address_answers_at_once_and_shows_each_scenarios_champion(runs, ui, visit):
    assert ui.status == 200 and ui.newest == ui.studies["plant"]
    page = visit(ui.newest, width=3000)  # the table draws only the columns in sight
    for place, feed in enumerate(FEEDS):
        champions = [each.summary["champions"][place]["objectives"]["yield"] for each in (runs.later, runs.first)]
        assert cells_under(page, f"champion.yield.feed {feed}") == pytest.approx(champions)
    assert not page.get_by_text("Send your first trace").count()


def shared_panel(svg):
    """Each text of the upper panel's two axes, and where it stands."""
    axes = ElementTree.fromstring(svg).findall(".//*[@id='axes_1']/*[@id]")
    texts = [text for each in axes if "axis" in each.get("id") for text in each.findall(".//{*}text")]
    return [(text.text, text.get("x"), text.get("y"), text.get("transform")) for text in texts]


def test_compare_shows_all_scenarios_fronts_side_by_side_on_the_same_axes(ui, visit):
    page = visit(ui.newest)
    for row in range(2):
        page.locator(f'[row-index="{row}"] .ag-selection-checkbox input').check()
    page.get_by_role("button", name="Compare", exact=True).click()
    page.get_by_text("front-1.svg").click()
    images = page.get_by_alt_text("front-1.svg")
    expect(images).to_have_count(2, timeout=PATIENCE)
    for image in images.all():
        image.evaluate("image => image.decode()")
    left, right = (image.bounding_box() for image in images.all())
    assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"] and left["width"] == right["width"] > 400
    later, first = (image.evaluate("async image => (await fetch(image.src)).text()") for image in images.all())
    assert shared_panel(later) == shared_panel(first) and len(shared_panel(first)) > 8
    assert "points outside" in later and "points outside" not in first
    for svg in (first, later):
        assert "Waste to landfill" in svg and all(f"feed = {feed} t/h" in svg for feed in FEEDS)
    page.get_by_text("setpoints.csv").click()  # the pictures have left room for the list
    expect(images).to_have_count(0, timeout=PATIENCE)


def test_gains_are_labelled_by_scenario(runs, ui, visit):
    page = visit(f"{ui.newest.partition('?')[0]}/{runs.first.run_id}")
    page.get_by_placeholder("Search metrics").fill("effects.gain.P.waste")
    keys = page.get_by_role("link", name="effects.gain.P.waste")
    expect(keys).to_have_text([f"effects.gain.P.waste.feed {feed}" for feed in FEEDS], timeout=PATIENCE)


def test_the_reports_links_work_in_the_frame(runs, ui, visit):
    page = visit(f"{ui.newest.partition('?')[0]}/{runs.first.run_id}/artifacts/report.html")
    report = page.frame_locator("iframe")
    for section in ("reproduce", "accuracy"):
        expect(report.locator(f"#{section}")).not_to_be_in_viewport(timeout=PATIENCE)
        report.locator(f'a[href="#{section}"]').first.click()
        expect(report.locator(f"#{section} h2").first).to_be_in_viewport(timeout=PATIENCE)


def test_a_version_has_its_runs_description(ui, visit):
    page = visit(f"{ui.home}/models/plant/versions/1")
    expect(page.get_by_text(re.compile("yield: test RMSE.*Champion at", re.S))).to_be_visible(timeout=PATIENCE)


def test_a_campaigns_rounds_stand_in_one_table(runs, ui, visit):
    page = visit(ui.studies["campaign"], width=3000)
    assert cells_under(page, "rows.measured") == [30, 10]
    assert cells_under(page, "best.yield") == pytest.approx([reactor(30)["yield"][:rows].max() for rows in (30, 10)])
    late, early = cells_under(page, "measured.hypervolume")
    assert late > early > 0
    page.get_by_role("link", name=f"suggest {runs.rounds[1].run_id[:6]} · 30 measured").click()
    expect(page.get_by_text("Run 2: T = ")).to_be_visible(timeout=PATIENCE)
