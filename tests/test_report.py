import json
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from plotly.offline import get_plotlyjs

from setpoint.common.errors import Finding
from setpoint.decision.explanation.active_constraints import ActiveConstraint
from setpoint.decision.explanation.alternatives import Alternative
from setpoint.decision.explanation.benefit import Benefit
from setpoint.decision.explanation.nearby_rows import NearbyRows, RealRow
from setpoint.decision.explanation.recommendation import Expectation, Recommendation, Setpoint
from setpoint.decision.ranking.ranked import Stability
from setpoint.report import briefing, model_figures, style, tables
from setpoint.report.content import Content, Curve, FrontView, ObjectiveView, ReportSection, TargetView
from setpoint.report.page import pictures, render
from setpoint.results.result import Result
from setpoint.training.local_effects import LocalEffect


class Page(HTMLParser):
    """What a browser would find in the report."""

    def __init__(self, content):
        super().__init__()
        self.tags, self.figures, self.links, self.text = [], [], [], ""
        self.feed(render(content).replace(get_plotlyjs(), ""))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.figures += [json.loads(value) for key, value in attrs if key == "data-figure"]
        self.links += [value for key, value in attrs if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def make_champion(scenario, decisions, objectives, words="as reasoned"):
    target, expected = next(iter(objectives.items()))
    return Recommendation(
        scenario=scenario,
        decisions=decisions,
        targets={target: Expectation(expected, 81.25, 92.75)},
        objectives=objectives,
        status="supported",
        note=words,
        support=NearbyRows(12, 3, {target: 2.5}),
        held={},
        gain=Benefit("typical", decisions, [], {}, words),
        presses_on=[ActiveConstraint("constraint", words, words)],
        stability=Stability(1.0, 0.9, words),
        alternatives=[Alternative(7, decisions, objectives, objectives, words)],
        nearest=[RealRow(words, 17, 0.1, scenario | decisions, {target: 80.0})],
    )


def make_front(objectives=("X", "productivity", "cost"), decisions=("V", "K", "T", "WV"), scenarios=0, size=200):
    rng = np.random.default_rng(0)
    count = size * max(scenarios, 1)
    table = pd.DataFrame({name: rng.uniform(1, 90, count) for name in [*decisions, *objectives]})
    table["rank"] = np.arange(count) % size + 1
    table["score"] = -table["rank"] / size
    table["load"] = np.arange(count) // size * 100.0
    target = objectives[0]
    parts = (["load"] if scenarios else [], decisions, objectives)
    firsts = table[table["rank"] == 1].to_dict("records")
    champions = [make_champion(*({name: row[name] for name in part} for part in parts), target) for row in firsts]
    return FrontView(
        table=table,
        champions=champions,
        scenario_columns=["load"] if scenarios else [],
        decisions=list(decisions),
        targets=[target],
        objectives=[ObjectiveView(name, "min" if index else "max") for index, name in enumerate(objectives)],
        held={"P": 1.0, "support": "silica"},
        thresholds=pd.DataFrame({"objective": objectives, "weight": 1 / len(objectives), "veto": 10.0}),
    )


def make_target(name="X", rows=400, stamps=False):
    rng = np.random.default_rng(0)
    predicted = 50 + 40 * np.sin(np.arange(rows) / 15)
    predictions = pd.DataFrame(
        {
            "part": np.where(np.arange(rows) < 0.6 * rows, "validation", "test"),
            "position": pd.date_range("2024", periods=rows, freq="min", tz="Europe/Oslo") if stamps else range(rows),
            "measured": predicted + rng.normal(0, 3, rows),
            "predicted": predicted,
            "low": predicted - 5,
            "high": predicted + 5,
        }
    )
    metrics = {"rmse": 3.125, "mae": 2.4, "r2": 0.98, "coverage": 0.91}
    return TargetView(name, metrics, {"mean": 28.5, "linear": 19.75}, predictions)


def make_responses(names, targets=1):
    values = np.linspace(0, 1, 5)
    return [LocalEffect(name, values, np.outer(values**n, np.ones(targets))) for n, name in enumerate(names, 1)]


def make_content(**changes):
    falling = 1 / np.arange(1, 2001) + 0.01
    content = Content(
        name="catalyst",
        status="done",
        refusal="",
        warnings=[Finding("at_bound", "WV sits at its lowest allowed value.")],
        front=make_front(),
        targets=[make_target()],
        ordered=False,
        curves=[Curve(f"member {number}", falling * number, falling * number + 0.01) for number in range(1, 6)],
        leaderboard=pd.DataFrame({"model": ["mlp", "linear"], "rmse": [3.2, 19.0], "seconds": [1.5, np.nan]}),
        rows={"read": 1000, "used": 990},
        split="A fifth of the rows were kept for the test.",
        sections=[],
        reproduce={"command": "setpoint run study.yaml"},
    )
    return replace(content, **changes)


def test_the_answer_comes_before_the_evidence():
    content = make_content()
    first_screen = Page(content).text.split("The recommendation in full")[0]
    setting = tables.cell(content.front.champions[0].decisions["T"])
    for expected in (
        setting,
        "81.25 to 92.75",
        "3.125",
        "19.75 for a straight-line fit",
        "91%",
        "WV sits at its lowest",
    ):
        assert expected in first_screen


@pytest.mark.parametrize(
    ("objectives", "decisions", "scenarios", "size", "figures"),
    [(1, 1, 0, 1, 1), (2, 2, 3, 50, 6), (3, 5, 0, 2, 6), (6, 20, 0, 500, 15), (2, 1, 30, 20, 24)],
)
def test_fronts_of_any_shape(objectives, decisions, scenarios, size, figures):
    front = make_front([f"f{i}" for i in range(objectives)], [f"x{i}" for i in range(decisions)], scenarios, size)
    page = Page(make_content(front=front, targets=[], curves=[], setpoints=front.champions if scenarios else []))
    curves = decisions + 1 if scenarios else 0
    assert len(page.figures) == curves + figures
    assert all(figure["data"][-1]["name"] == "Champion" for figure in page.figures[curves:])
    assert page.text.count("81.25 to 92.75") >= max(scenarios, 1)


def test_a_scenario_without_a_champion_has_a_row_and_leaves_a_gap_in_the_curves():
    front = make_front(decisions=["T"], scenarios=2)
    gap = Setpoint(
        scenario={"load": 50.0}, status="infeasible", note="Too hot.", support=NearbyRows(0, 0, {"X": np.nan})
    )
    page = Page(make_content(front=front, setpoints=[*front.champions, gap]))
    assert "Too hot." in page.text
    setting, _ = (go.Figure(figure).data[0] for figure in page.figures[:2])
    assert [value is None for value in setting.y] == [False, True, False]
    assert "Too hot." in Page(make_content(status="no_recommendation", front=None, setpoints=[gap])).text


def test_a_refusal_gives_its_reason_and_no_settings():
    refused = {"refusal": "X is predicted by chance.", "obstacles": {"infeasible"}}
    text = Page(make_content(status="no_recommendation", front=None, **refused)).text
    assert "Relax a constraint" in text
    assert "X is predicted by chance." in text
    assert "What to set" not in text


def test_a_soft_sensor_alone_with_gaps_in_what_is_known():
    target = replace(make_target(), metrics={"rmse": 1.0, "mae": 1.0, "r2": None, "coverage": np.nan}, baselines={})
    curves = [Curve("only", np.ones(3), np.empty(0))]
    page = Page(make_content(front=None, targets=[target], curves=curves, leaderboard=None, warnings=[]))
    assert len(page.figures) == 4
    assert "nan" not in page.text
    assert "no warnings" in page.text


@pytest.mark.parametrize("stamps", [False, True])
def test_ordered_rows_add_a_time_plot_and_plotly_accepts_every_figure(stamps):
    page = Page(make_content(ordered=True, targets=[make_target(stamps=stamps)]))
    traces = [trace for figure in page.figures for trace in go.Figure(figure).data]
    assert {trace.type for trace in traces} == {"scatter", "bar"}
    assert sum(trace.name == "90% interval" for trace in traces) == 1


@pytest.mark.parametrize("name", ["<b>x</b>", "</script><b>", '"><b>', "=1+1", "%{y} &amp; {{ 1 }}"])
def test_names_stay_plain_text(name):
    front = make_front([name, "cost"], [f"{name} kind", "T"], scenarios=2)
    front.table[f"{name} kind"] = name
    content = make_content(
        name=name,
        front=replace(front, held={name: name}),
        targets=[replace(make_target(name), baselines={name: 1.0})],
        ordered=True,
        warnings=[Finding(name, name)],
        curves=[Curve(name, np.ones(3), np.ones(3))],
        sections=[ReportSection(name, name, pd.DataFrame({name: [name]}), [style.figure([], name, name)])],
        reproduce={name: name},
        setpoints=[replace(each, decisions=each.decisions | {f"{name} kind": name}) for each in front.champions],
    )
    page = Page(content)
    assert "b" not in page.tags
    assert page.tags.count("script") == 2
    assert f"{name} is typically off" in page.text
    drawn = json.dumps(page.figures)
    assert "<b>" not in drawn
    assert "%{y} &" not in drawn
    assert page.figures[4]["data"][-1]["x"] == [style.label(name)]


def test_plotly_is_inline_once_and_nothing_is_fetched():
    assert render(make_content()).count(get_plotlyjs()) == 1
    assert all(link.startswith(("#", "data:")) for link in Page(make_content()).links)


def test_what_the_figures_give_away_is_said_before_remarks_on_the_table():
    target = replace(make_target(), metrics={"rmse": 25.0, "mae": 20.0, "r2": 0.2, "coverage": 0.6})
    warnings = [Finding("blank_rows", "Blank."), Finding("extrapolation", "Outside.")]
    first, beaten, narrow, last = briefing.cautions(make_content(targets=[target], warnings=warnings, front=None))
    assert (first, last) == ("Outside.", "Blank.")
    assert "a straight-line fit predicts 'X' better" in beaten
    assert "held 60%" in narrow


def test_a_target_that_is_predicted_by_chance_gets_no_response_curves():
    content = make_content(local_effects=make_responses(["T"]))
    assert "inputs-1.svg" in pictures(content)
    assert "inputs-1.svg" not in pictures(replace(content, targets=[replace(make_target(), doubted=True)]))


def test_pictures_are_small_and_well_formed_whatever_the_names():
    name = "<b>&\x07"
    targets, responses = [make_target(name, stamps=True)], make_responses([name])
    drawn = pictures(make_content(targets=targets, local_effects=responses, ordered=True))
    assert set(drawn) == {f"{kind}.svg" for kind in ("front-1", "front-2", "front-3", "parity-1", "time-1", "inputs-1")}
    texts = {file: "".join(ElementTree.fromstring(svg).itertext()) for file, svg in drawn.items()}
    assert "<b>&" in texts["inputs-1.svg"]
    assert "2024-01-01" in texts["time-1.svg"]
    assert drawn["parity-1.svg"].count("h0") == 400
    assert max(map(len, drawn.values())) < 50_000


def test_a_result_displays_itself_with_names_as_text(tmp_path):
    summary = {"name": "<i>", "metrics": {}, "files": [], "warnings": [{"code": "odd", "message": "<script>"}]}
    (tmp_path / "summary.json").write_text(json.dumps(summary))
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures" / "front-1.svg").write_text("<svg/>")
    shown = Result(tmp_path)._repr_html_()
    assert all(part in shown for part in ("&lt;i&gt;", "&lt;script&gt;", "<img"))


def test_thinning_keeps_the_worst_miss():
    predictions = make_target(rows=20_000).predictions
    predictions.loc[15_001, "measured"] = 1e4
    drawn = model_figures.rows_to_draw(predictions, most=200)
    assert len(drawn) <= 400
    assert 15_001 in drawn.index


def test_a_million_rows_stay_under_15_megabytes():
    target = make_target(rows=1_000_000, stamps=True)
    front = make_front([f"f{i}" for i in range(6)], [f"x{i}" for i in range(20)], scenarios=30, size=500)
    page = render(make_content(targets=[target] * 7, ordered=True, front=front))
    assert len(page.encode()) < 15e6
