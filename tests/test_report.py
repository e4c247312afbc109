import json
from dataclasses import replace
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from plotly.offline import get_plotlyjs
from report_content import make_content, make_front, make_target

from setpoint.common.captions import Captions
from setpoint.common.errors import Finding
from setpoint.decision.explanation.nearby_rows import NearbyRows
from setpoint.decision.explanation.recommendation import Setpoint
from setpoint.report import briefing, model_figures, style
from setpoint.report.content import Curve, ReportSection
from setpoint.report.page import render
from setpoint.results.caveats import offset_caveats
from setpoint.results.result import Result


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


def test_the_answer_comes_before_the_evidence():
    content = make_content()
    first_screen = Page(content).text.split("The recommendation in full")[0]
    setting = f"{content.front.champions[0].rounded['T']:g}"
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
    [(1, 1, 0, 1, 0), (2, 2, 3, 50, 6), (3, 5, 0, 2, 6), (6, 20, 0, 500, 15), (2, 1, 30, 20, 60)],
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
    assert "Too hot." in Page(make_content(refusal="None.", front=None, setpoints=[gap])).text


def test_a_refusal_gives_its_reason_and_no_settings():
    refused = {"refusal": "X is predicted by chance.", "refusal_statuses": {"infeasible"}}
    text = Page(make_content(front=None, **refused)).text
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
    for choices in front.choices:
        choices.settings[f"{name} kind"] = np.full(200, name, object)
    content = make_content(
        name=name,
        captions=Captions({"cost": name}, {"cost": name, "T": name}),
        front=replace(front, held={name: name}),
        targets=[replace(make_target(name), baselines={name: 1.0})],
        ordered=True,
        warnings=[Finding(name, name)],
        curves=[Curve(name, np.ones(3), np.ones(3))],
        sections=[ReportSection(name, name, pd.DataFrame({name: [name]}), [style.figure([], name, name)])],
        reproduce={name: name},
        setpoints=[replace(each, rounded=each.rounded | {f"{name} kind": name}) for each in front.champions],
    )
    page = Page(content)
    assert "b" not in page.tags
    assert page.tags.count("script") == Page(make_content()).tags.count("script")
    assert f"{name} is typically off" in page.text
    drawn = json.dumps(page.figures)
    assert "<b>" not in drawn
    assert "%{y} &" not in drawn
    assert page.figures[4]["data"][-1]["x"] == [style.label(name)]


def test_plotly_is_inline_once_and_nothing_is_fetched():
    assert render(make_content()).count(get_plotlyjs()) == 1
    assert all(link.startswith(("#", "data:")) for link in Page(make_content()).links)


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


@pytest.mark.slow
def test_a_million_rows_stay_under_15_megabytes():
    target = make_target(rows=1_000_000, stamps=True)
    front = make_front([f"f{i}" for i in range(6)], [f"x{i}" for i in range(20)], scenarios=30, size=500)
    page = render(make_content(targets=[target] * 7, ordered=True, front=front))
    assert len(page.encode()) < 15e6


@pytest.mark.parametrize(
    ("late_offset", "ordered", "said"),
    [(3, True, "X too high in 100%, by 3"), (-3, True, "X too low in 100%"), (0, True, ""), (3, False, "")],
)
def test_the_first_screen_says_when_the_model_reads_off_on_the_newest_rows(late_offset, ordered, said):
    y = np.random.default_rng(0).normal(0, 0.5, (400, 1))
    expected = np.where(np.arange(400)[:, None] >= 300, late_offset, 0.0)
    dataset = SimpleNamespace(targets=("X",), y=y, ordered=ordered)
    assessment = SimpleNamespace(estimate=SimpleNamespace(expected=expected), no_skill={})
    found = list(offset_caveats(dataset, assessment, Captions()))
    assert len(found) == bool(said)
    others = [Finding("weak_model", f"Warning {number}.") for number in range(5)]
    assert said in Page(make_content(warnings=others + found)).text.split("The recommendation in full")[0]


def test_the_period_is_given_in_the_table_s_own_terms():
    stamps = pd.date_range("2024-03-01", periods=40, freq="D", tz="Asia/Tokyo").to_numpy()
    assert briefing.period(stamps, 40) == "40 rows, from 2024-03-01 to 2024-04-09."
    assert briefing.period(np.array([0.5, 7200.25]), 2) == "2 rows, from time 0.5 to 7200.25."


def test_a_long_reason_is_cut_only_between_sentences():
    assert briefing.opening("It is 1.5 too hot. " * 100).endswith("too hot.")
    assert briefing.opening(long := "very " * 200 + "hot") == long
