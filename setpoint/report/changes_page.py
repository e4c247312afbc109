"""The page of `setpoint compare`: two runs' fronts on the same axes, and what changed."""

from itertools import combinations

import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from setpoint.common.arrays import evenly
from setpoint.report import style
from setpoint.report.front_figures import MOST_OBJECTIVES_IN_ALL_PAIRS
from setpoint.report.page import MOST_SCENARIOS_DRAWN
from setpoint.report.templates import figure_json, template
from setpoint.results.changes import Difference, Side

_LOOKS = {"A": (style.BLUE, "circle"), "B": (style.VERMILION, "diamond-open")}


def render(a: Side, b: Side, changes: dict[str, list[Difference]], notes: list[str]) -> str:
    scenarios = sorted(
        a.fronts | b.fronts, key=lambda each: each not in a.fronts or each not in b.fronts
    )  # shared first
    drawn = [scenarios[place] for place in evenly(len(scenarios), MOST_SCENARIOS_DRAWN)]
    fronts = {scenario: list(map(figure_json, overlays(a, b, scenario))) for scenario in drawn}
    return template("changes.html").render(
        a=a, b=b, changes=changes, notes=notes, fronts=fronts, scenarios=len(scenarios), plotly_js=get_plotlyjs()
    )


def overlays(a: Side, b: Side, scenario: str) -> list[go.Figure]:
    """The shared objectives two at a time, and then each shared decision beside the first of them."""
    sides = {name: side for name, side in (("A", a), ("B", b)) if scenario in side.fronts}
    first, last = ([*sides.values()][end] for end in (0, -1))
    if not (objectives := [name for name in first.objectives if name in last.objectives]):
        return []
    pairs = list(combinations(objectives, 2))
    if len(objectives) > MOST_OBJECTIVES_IN_ALL_PAIRS:
        pairs = pairs[: len(objectives) - 1]
    moved = [side.summary["champions"][0]["decisions"] for side in (first, last)]
    pairs += [(name, objectives[0]) for name in moved[0] if name in moved[1] and name not in objectives]
    titles = {
        name: f"{name} ({'higher' if first.objectives[name].goal == 'max' else 'lower'} is better)"
        for name in objectives
        if first.objectives[name].goal == last.objectives[name].goal
    }
    figures = []
    for x, y in pairs:
        clouds, stars = [], []
        for name, side in sides.items():
            front, (colour, symbol) = side.fronts[scenario], _LOOKS[name]
            clouds.append(style.points(front[x], front[y], name, colour, symbol=symbol, opacity=0.7))
            star = {"symbol": "star", "size": 16, "line": {"color": style.INK, "width": 1}}
            champion = style.points(front[x][:1], front[y][:1], f"Champion of {name}", colour, **star)
            stars.append(champion | {"showlegend": False})
        figures.append(style.figure(clouds + stars, titles.get(x, x), titles.get(y, y), showlegend=True))
    return figures
