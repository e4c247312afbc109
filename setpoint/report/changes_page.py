"""The page of `setpoint compare`: what changed, and the two runs' fronts on the same axes."""

from dataclasses import dataclass

import plotly.graph_objects as go

from setpoint.common.arrays import evenly
from setpoint.report import style
from setpoint.report.front_figures import objective_pairs
from setpoint.report.templates import template
from setpoint.results.changes import Changes, Difference, changed
from setpoint.results.changes_in_words import comparability, paragraphs

_MARKERS = {"A": (style.BLUE, "circle"), "B": (style.VERMILION, "diamond-open")}
_MOST_FIGURES = 120  # a browser draws them in a few seconds


@dataclass(frozen=True)
class ScenarioView:
    words: str
    advice: list[Difference]
    figures: list[go.Figure]


def render(changes: Changes) -> str:
    """Every scenario has its table. The more there are, the fewer figures each gets."""
    keys = list(changes.scenarios)
    drawn = [keys[place] for place in evenly(len(keys), _MOST_FIGURES)]
    figures = {key: overlays(changes, key)[: _MOST_FIGURES // len(drawn)] for key in drawn}
    return template("changes.html").render(
        changes=changes,
        paragraphs=paragraphs(changes),
        comparability=comparability(changes),
        study=changed(changes.study),
        scenarios=[ScenarioView(changes.scenarios[key], changes.advice(key), figures.get(key, [])) for key in keys],
        undrawn=len(keys) - len(drawn),
    )


def overlays(changes: Changes, scenario: str) -> list[go.Figure]:
    """The shared objectives two at a time, and then each shared decision beside the first of them."""
    runs = {name: run for name, run in (("A", changes.a), ("B", changes.b)) if scenario in run.fronts}
    if not runs:
        return []
    first, last = ([*runs.values()][end] for end in (0, -1))
    if not (objectives := [name for name in first.objectives if name in last.objectives]):
        return []
    pairs = objective_pairs(objectives)
    moved = [run.summary["champions"][0]["decisions"] for run in (first, last)]
    pairs += [(name, objectives[0]) for name in moved[0] if name in moved[1] and name not in objectives]

    def title(name: str) -> str:
        goals = {run.objectives[name].goal for run in runs.values() if name in objectives}
        better = f", {'higher' if 'max' in goals else 'lower'} is better" * (len(goals) == 1)
        return changes.captions.title(name) + better

    figures = []
    for x, y in pairs:
        clouds, stars = [], []
        for name, run in runs.items():
            front, (colour, symbol) = run.fronts[scenario], _MARKERS[name]
            clouds.append(style.points(front[x], front[y], name, colour, symbol=symbol, opacity=0.7))
            champion = style.points(front[x][:1], front[y][:1], f"Champion of {name}", colour, **style.STAR)
            stars.append(champion | {"showlegend": False})
        figures.append(style.figure(clouds + stars, title(x), title(y), showlegend=True))
    return figures
