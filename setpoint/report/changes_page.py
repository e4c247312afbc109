"""The page of `setpoint compare`: two runs' fronts on the same axes, and what changed."""

import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from setpoint.common.arrays import evenly
from setpoint.report import style
from setpoint.report.content import ObjectiveView
from setpoint.report.front_figures import objective_pairs
from setpoint.report.page import MOST_SCENARIOS_DRAWN
from setpoint.report.templates import figure_json, template
from setpoint.results.changes import ComparedRun, Difference

_MARKERS = {"A": (style.BLUE, "circle"), "B": (style.VERMILION, "diamond-open")}


def render(a: ComparedRun, b: ComparedRun, changes: dict[str, list[Difference]], notes: list[str]) -> str:
    in_both = a.fronts.keys() & b.fronts.keys()
    scenarios = sorted(a.fronts | b.fronts, key=lambda each: each not in in_both)
    drawn = [scenarios[place] for place in evenly(len(scenarios), MOST_SCENARIOS_DRAWN)]
    fronts = {scenario: list(map(figure_json, overlays(a, b, scenario))) for scenario in drawn}
    return template("changes.html").render(
        a=a, b=b, changes=changes, notes=notes, fronts=fronts, scenarios=len(scenarios), plotly_js=get_plotlyjs()
    )


def overlays(a: ComparedRun, b: ComparedRun, scenario: str) -> list[go.Figure]:
    """The shared objectives two at a time, and then each shared decision beside the first of them."""
    runs = {name: run for name, run in (("A", a), ("B", b)) if scenario in run.fronts}
    first, last = ([*runs.values()][end] for end in (0, -1))
    if not (objectives := [name for name in first.objectives if name in last.objectives]):
        return []
    pairs = objective_pairs(objectives)
    moved = [run.summary["champions"][0]["decisions"] for run in (first, last)]
    pairs += [(name, objectives[0]) for name in moved[0] if name in moved[1] and name not in objectives]
    titles = {
        name: ObjectiveView(name, first.objectives[name].goal).title
        for name in objectives
        if first.objectives[name].goal == last.objectives[name].goal
    }
    figures = []
    for x, y in pairs:
        clouds, stars = [], []
        for name, run in runs.items():
            front, (colour, symbol) = run.fronts[scenario], _MARKERS[name]
            clouds.append(style.points(front[x], front[y], name, colour, symbol=symbol, opacity=0.7))
            champion = style.points(front[x][:1], front[y][:1], f"Champion of {name}", colour, **style.STAR)
            stars.append(champion | {"showlegend": False})
        figures.append(style.figure(clouds + stars, titles.get(x, x), titles.get(y, y), showlegend=True))
    return figures
