import html
import json
import re
from contextlib import chdir
from dataclasses import replace

import plotly.graph_objects as go
import pytest
from support import reactor, write_study

import setpoint
from setpoint.common.wording import exact, number
from setpoint.report.changes_page import overlays
from setpoint.results.changes import Changes
from setpoint.results.changes_in_words import paragraphs
from setpoint.results.compared_run import ComparedRun
from setpoint.results.result import closing_lines

WASTE = "<b>waste</b>"
OPTIMIZE = {
    "decisions": {"T": "auto", "P": [1, 8]},
    "objectives": {"yield": "max", WASTE: "min"},
    "scenarios": {"feed": [13, 17]},
    "population": 20,
    "generations": 10,
}


@pytest.fixture(scope="module")
def runs(project_folder):
    frame, model = reactor(300).rename(columns={"waste": WASTE}), {"kind": "polynomial", "degree": 2, "members": 2}
    data = {"targets": ["yield", WASTE], "labels": {"P": "<i>Pressure</i>"}, "units": {"P": "bar", "yield": "%"}}
    study = write_study(project_folder / "compared", frame, data, "compared", model=model, optimize=OPTIMIZE)
    overrides = ["optimize.decisions.P=[1, 4]", "optimize.scenarios.feed=[17]", "seed=0"]
    with chdir(project_folder):
        return setpoint.run(study), setpoint.run(study, frame[:280], overrides=overrides)


def changes_of(*results):
    return Changes(*(ComparedRun.read(result, "") for result in results))


def edited(changes, *removed, **keys):
    """With another summary for B."""
    summary = {key: value for key, value in changes.b.summary.items() if key not in removed} | keys
    return replace(changes, b=replace(changes.b, summary=summary))


def test_the_terminal_has_labels_tags_units_and_rounded_settings(runs):
    text, champion = "\n".join(closing_lines(runs[0])), runs[0].summary["champions"][0]
    assert f"<i>Pressure</i> (P) = {exact(champion['rounded']['P'])} bar" in text
    assert f"expect yield {number(champion['targets']['yield']['expected'])} % (" in text
    assert "P" in runs[0].pareto


def test_a_few_sentences_say_what_changed(runs):
    said = paragraphs(changes_of(*runs))
    assert "2 settings: optimize.decisions.P.bounds went from [1.0, 8.0] to [1.0, 4.0]" in said["Study"]
    assert said["Data"] == "The tables differ. A's model rests on 300 rows, and B's on 280."
    assert "different rows, so their errors are not comparable" in said["Accuracy"]
    assert not re.search("fell|rose", said["Accuracy"])
    assert re.search(r"At feed = 17, B moves .*\(P\) from [\d.]+ bar to [\d.]+ bar", said["Advice"])
    assert said["Advice"].endswith("Only A gives advice at feed = 13.")


def test_test_rows_are_compared_target_by_target(runs):
    same = changes_of(runs[0], runs[0])
    better = {name: scores | {"rmse": scores["rmse"] / 2} for name, scores in runs[0].metrics.items()}
    digests = runs[0].summary["test_digests"] | {WASTE: "other"}
    said = paragraphs(edited(same, metrics=better, test_digests=digests, data_hash="other"))["Accuracy"]
    assert "same rows for 'yield', so their errors are comparable" in said
    assert f"different rows for '{WASTE}'" in said
    assert said.count("fell") == said.count("by 50%") == 1


def test_an_older_result_is_compared_as_far_as_it_goes(runs):
    champions = [{key: each[key] for key in each if key != "rounded"} for each in runs[0].summary["champions"]]
    said = paragraphs(edited(changes_of(runs[0], runs[0]), "test_digests", "labels", "units", champions=champions))
    assert "does not record its test rows" in said["Accuracy"]
    assert said["Advice"] == "The advised settings are the same."


def test_a_run_on_a_saved_model_is_not_said_to_have_other_training_settings(runs):
    changes = edited(changes_of(runs[0], runs[0]), "rows", "data_hash", metrics={})
    changes = replace(changes, b=replace(changes.b, study=setpoint.Study(name="compared", optimize=OPTIMIZE)))
    said = paragraphs(changes)
    assert said["Study"] == "The studies have the same settings."
    assert said["Data"].startswith("B used a saved model")


def test_other_units_are_a_caution(runs):
    changes = edited(changes_of(runs[0], runs[0]), units={"P": "kPa"})
    assert changes.cautions == ["The runs give 'P' in different units, and nothing is converted."]
    assert changes.captions.units == {"yield": "%"}


@pytest.mark.slow
def test_another_model_on_fewer_inputs_has_the_same_test_rows(runs, project):
    overrides = ["optimize=null", "model.degree=1", "data.ignore=feed", "name=plainer"]
    said = paragraphs(changes_of(runs[0], setpoint.run(project / "compared" / "study.yaml", overrides=overrides)))
    assert said["Accuracy"].startswith("The runs were tested on the same rows, so their errors are comparable.")
    assert said["Advice"] == "B gives no advice."


@pytest.mark.slow
@pytest.mark.parametrize(("width", "media"), [(390, "screen"), (718, "print")])
def test_the_page_opens_with_what_changed_and_crops_nothing(runs, browser, tmp_path, width, media):
    setpoint.compare(runs[0].folder, runs[1].folder, tmp_path / "page.html")
    page, errors = browser.new_page(viewport={"width": 1366 if media == "print" else width, "height": 800}), []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto((tmp_path / "page.html").as_uri())
    page.wait_for_function("() => document.querySelectorAll('.figure:has(.main-svg[viewBox])').length == 6")
    page.emulate_media(media=media)
    page.set_viewport_size({"width": width, "height": 800})
    assert page.locator("#changed").bounding_box()["y"] < 400
    assert page.locator(".scenario h3").all_inner_texts() == ["At feed = 17", "At feed = 13"]
    cut = """all => all.filter(each => each.getBoundingClientRect().right > innerWidth
        || (each.matches("p, td") && each.scrollWidth > each.clientWidth)).map(each => each.outerHTML.slice(0, 80))"""
    assert page.eval_on_selector_all("p, td, .figure, .main-svg", cut) == []
    assert not errors


def test_what_changed_is_listed(runs, tmp_path):
    a, b = runs
    lines = setpoint.compare(a.folder, b.folder, tmp_path / "page.html")
    assert "  optimize.decisions.P.bounds: [1.0, 8.0] -> [1.0, 4.0]" in lines
    assert not [line for line in lines if line.startswith("  seed")]
    assert f"  hash: {a.summary['data_hash']} -> {b.summary['data_hash']}" in lines
    assert "  rows read: 300 -> 280" in lines
    assert f"  yield RMSE: {number(a.metrics['yield']['rmse'])} % -> {number(b.metrics['yield']['rmse'])} %" in lines
    assert any("different rows" in line for line in lines)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    before, after = (exact(run.summary["champions"][-1]["rounded"]["P"]) for run in runs)
    assert f"  set <i>Pressure</i> (P) at feed = 17: {before} bar -> {after} bar" in lines
    assert f"(P)</td><td>{before} bar</td><td>{after} bar</td>" in page
    assert WASTE not in page
    assert "<i>Pressure" not in page
    figures = [go.Figure(json.loads(html.unescape(text))) for text in re.findall(r'data-figure="({[^"]*)"', page)]
    assert [len(figure.data) for figure in figures] == [4, 4, 4, 2, 2, 2]


def test_fronts_are_overlaid_by_scenario(runs):
    figure = overlays(changes_of(*runs), "feed = 17")[0]
    for trace, run in zip(figure.data[:2], runs, strict=True):
        assert list(trace.x) == list(run.pareto.query("feed == 17")["yield"])


def test_every_kind_of_address_finds_the_same_run(runs, project, tmp_path):
    first = runs[0]
    for address in (first.run_id, first.run_id[:7], "models:/compared@champion", "models:/compared/1"):
        lines = setpoint.compare(address, first.folder, tmp_path / "page.html")
        assert [line.endswith("no change") for line in lines[2:-1]] == [True] * 4


@pytest.mark.parametrize("address", ["gone", "0" * 20, "models:/compared@nobody", "models:/compared", "."])
def test_an_address_that_is_no_run_is_named(runs, project, address):
    with pytest.raises(setpoint.InputError, match=re.escape(address)):
        setpoint.compare(runs[0].folder, address)


@pytest.mark.parametrize("name", ["report.html", "pareto.csv"])
def test_results_are_never_overwritten(runs, name):
    with pytest.raises(setpoint.InputError, match="--output"):
        setpoint.compare(runs[0].folder, runs[1].folder, runs[0].folder / name)
