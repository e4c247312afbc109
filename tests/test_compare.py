import html
import json
import re
from contextlib import chdir

import plotly.graph_objects as go
import pytest
from support import reactor, write_study

import setpoint
from setpoint.common.wording import number
from setpoint.report.changes_page import overlays
from setpoint.results.changes import ComparedRun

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
    data = {"targets": ["yield", WASTE]}
    study = write_study(project_folder / "compared", frame, data, "compared", model=model, optimize=OPTIMIZE)
    overrides = ["optimize.decisions.P=[1, 4]", "optimize.scenarios.feed=[17]", "seed=0"]
    with chdir(project_folder):
        return setpoint.run(study), setpoint.run(study, frame[:280], overrides=overrides)


def test_what_changed_is_listed(runs, tmp_path):
    a, b = runs
    lines = setpoint.compare(a.folder, b.folder, tmp_path / "page.html")
    assert "  optimize.decisions.P.bounds: [1.0, 8.0] -> [1.0, 4.0]" in lines
    assert not [line for line in lines if line.startswith("  seed")]
    assert f"  hash: {a.summary['data_hash']} -> {b.summary['data_hash']}" in lines
    assert "  rows read: 300 -> 280" in lines
    assert f"  yield RMSE: {number(a.metrics['yield']['rmse'])} -> {number(b.metrics['yield']['rmse'])}" in lines
    assert any("different rows" in line for line in lines)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    before, after = (number(run.summary["champions"][-1]["decisions"]["P"]) for run in runs)
    assert f"<td>set P at feed = 17</td><td>{before}</td><td>{after}</td>" in page
    assert WASTE not in page
    figures = [go.Figure(json.loads(html.unescape(text))) for text in re.findall(r'data-figure="([^"]*)"', page)]
    assert [len(figure.data) for figure in figures] == [4, 4, 4, 2, 2, 2]


def test_fronts_are_overlaid_by_scenario(runs):
    figure = overlays(*(ComparedRun.read(run, "") for run in runs), "feed = 17")[0]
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
