"""All scenarios' fronts in one picture, twice: on the axes that the study's runs share, and on its own.

A finished run's files never change, so the shared axes cannot grow. A point beyond them is marked at their edge and
counted, and the run's own axes always hold every point.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from setpoint.common.arrays import evenly
from setpoint.report import front_figures, style
from setpoint.report.canvas import Axes, Figure, colour_scale, printable, titled
from setpoint.report.content import Content, FrontView, ObjectiveView

AxisLimits = Mapping[str, tuple[float, float]]  # by objective
MOST_POINTS, FEWEST_OF_A_FRONT = 600, 5  # a marker takes 100 bytes
MOST_IN_LEGEND = 10
# In inches. Two wider pictures would squeeze the list of files out of MLflow's Compare on a laptop.
_WIDTH, _HEIGHT, _LEGEND_LINE = 5.2, 6.8, 0.18
_PANELS = [(3.3, 2.75), (6.05, 1.9)]  # each one's lower edge from the top, and its height
_AXIS_TITLE_CHARACTERS = {"x": 60, "y": 36}
_DOT: dict[str, Any] = {"marker": "o", "linestyle": ""}
_AT_THE_EDGE: dict[str, Any] = {"marker": "x", "mew": 1, "markersize": 6, "linestyle": "", "clip_on": False}
_CHAMPION: dict[str, Any] = {
    "marker": "*",
    "markersize": 13,
    "mec": style.INK,
    "mew": 0.8,
    "linestyle": "",
    "zorder": 3,
}


@dataclass(frozen=True)
class PointGroup:
    label: str
    colour: str
    points: pd.DataFrame  # with their `rank`; empty for a scenario that was refused
    row: int = 0  # where it is drawn if there is one objective


def front_pictures(content: Content, shared: AxisLimits) -> Iterator[Figure]:
    """One for each pair of objectives, or for the only one."""
    if front := content.front:
        groups = _by_scenario(content, front) if front.champions[0].scenario else _by_rank(front.points[0])
        pairs: list[tuple[ObjectiveView, ...]] = [*front_figures.objective_pairs(front.objectives)]
        for objectives in pairs or [tuple(front.objectives)]:
            yield _picture(content, groups, objectives, shared)


def _by_scenario(content: Content, front: FrontView) -> list[PointGroup]:
    """A refused scenario keeps its colour, so that the others have the same ones in every run."""
    fronts = {tuple(each.scenario.items()): points for each, points in zip(front.champions, front.points, strict=True)}
    scenarios = [tuple(each.scenario.items()) for each in content.setpoints or front.champions]
    colours = style.SERIES if len(scenarios) <= len(style.SERIES) else colour_scale(len(scenarios))
    groups = []
    for row, (scenario, colour) in enumerate(zip(scenarios, colours, strict=False)):
        label = content.captions.assignments(scenario) + ": no advice" * (scenario not in fronts)
        groups.append(PointGroup(label, colour, fronts.get(scenario, front.points[0][:0]), row))
    return groups


def _by_rank(points: pd.DataFrame) -> list[PointGroup]:
    bands = front_figures.rank_bands(points["rank"].to_numpy())
    groups = [PointGroup(name, colour, points[chosen]) for chosen, name, colour in bands]
    return [*groups, PointGroup("", style.ORANGE, points[:1])]


def _picture(
    content: Content, groups: list[PointGroup], objectives: tuple[ObjectiveView, ...], shared: AxisLimits
) -> Figure:
    names = [each.name for each in objectives]
    labelled = [group for group in groups if group.label]
    height = _HEIGHT + _LEGEND_LINE * min(len(labelled), MOST_IN_LEGEND + 1)
    figure = titled("The trade-offs" if len(names) > 1 else "The best points", _WIDTH, height)
    above, below = (figure.add_axes((0.2, 1 - end / height, 0.77, tall / height)) for end, tall in _PANELS)
    limits = np.array([shared[name] for name in names]).T
    beyond, total = 0, sum(len(group.points) for group in groups)
    for group in groups:
        values = group.points[names].to_numpy(float)
        beyond += (values != values.clip(*limits)).any(axis=1).sum()
        drawn = _thinned(group.points, names, max(MOST_POINTS * len(values) // total, FEWEST_OF_A_FRONT))
        _draw(above, group, drawn, names, limits)
        _draw(below, group, drawn, names, np.array([-np.inf, np.inf]))
    for side, objective in zip("xy", objectives, strict=False):
        title, most = content.captions.title(objective.name), _AXIS_TITLE_CHARACTERS[side]
        better = f"{'higher' if objective.goal == 'max' else 'lower'} is better"
        above.set(**{f"{side}lim": shared[objective.name], f"{side}label": f"{printable(title, most)}\n{better}"})
        below.set(**{f"{side}label": printable(title, most)})
    if len(names) == 1:
        for axes in (above, below):
            axes.set(yticks=[], ylim=(max(group.row for group in groups) + 1, -1))
    above.set_title("Same axes in all runs", loc="left", fontsize=9)
    below.set_title("This run's own axes", loc="left", fontsize=9)
    if beyond:
        note = f"× {beyond:,} of {total:,} points outside"
        above.set_title(note, loc="right", fontsize=9, color=style.VERMILION, fontweight="bold")
    _legend(below, labelled)
    return figure


def _thinned(points: pd.DataFrame, names: list[str], most: int) -> pd.DataFrame:
    """Evenly along the front, with the champion and both ends of each objective."""
    if len(points) <= most:
        return points
    values = points[names].to_numpy(float)
    along = np.argsort(values[:, 0], kind="stable")[evenly(len(points), most)]
    return points.iloc[np.unique([0, *along, *values.argmin(axis=0), *values.argmax(axis=0)])]


def _draw(axes: Axes, group: PointGroup, points: pd.DataFrame, names: list[str], limits: np.ndarray) -> None:
    values = points[names].to_numpy(float)
    shown = values.clip(*limits)
    inside, best = (shown == values).all(axis=1), points["rank"].to_numpy() == 1
    x, y = shown.T if len(names) > 1 else (shown[:, 0], np.full(len(shown), group.row))
    for chosen, look in ((inside & ~best, _DOT), (inside & best, _CHAMPION), (~inside, _AT_THE_EDGE)):
        if chosen.any():
            axes.plot(x[chosen], y[chosen], color=group.colour, **look)


def _legend(axes: Axes, groups: list[PointGroup]) -> None:
    """Of many scenarios it names some, evenly along the colour scale."""
    named = [groups[place] for place in evenly(len(groups), MOST_IN_LEGEND)]
    handles = [axes.plot([], [], "o" if len(group.points) else " ", color=group.colour)[0] for group in named]
    handles += axes.plot([], [], color="white", **_CHAMPION)
    axes.legend(
        handles,
        [*(printable(group.label, 66) for group in named), "Champion"],
        title=f"{len(named)} of the {len(groups)} scenarios" if len(named) < len(groups) else None,
        loc="upper left",
        bbox_to_anchor=(-0.22, -0.22),
        frameon=False,
        handletextpad=0.3,
        alignment="left",
    )
