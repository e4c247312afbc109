"""Figures of the operating points: a scenario's front, and the champions across the scenarios."""

from itertools import combinations, cycle
from typing import TypeVar

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from setpoint.common.captions import Captions
from setpoint.decision.explanation.recommendation import SUPPORTED, Setpoint
from setpoint.report import style
from setpoint.report.content import ObjectiveView

# The share of the front at which each band ends. Darker is better, so the order survives a grey print.
BANDS = [(0.1, "Best 10%", "#08306b"), (0.25, "10–25%", "#2171b5"), (0.5, "25–50%", "#6baed6"), (1, "Rest", "#c3cad2")]
MOST_OBJECTIVES_IN_ALL_PAIRS = 4
MOST_DECISIONS, MOST_TARGETS = 12, 6  # drawn across the scenarios

T = TypeVar("T")


def objective_pairs(objectives: list[T]) -> list[tuple[T, T]]:
    """All pairs of a few objectives; of many, each beside the first."""
    pairs = list(combinations(objectives, 2))
    return pairs[: len(objectives) - 1] if len(objectives) > MOST_OBJECTIVES_IN_ALL_PAIRS else pairs


def rank_bands(rank: np.ndarray) -> list[tuple[np.ndarray, str, str]]:
    """Each band's points but the champion, its name and its colour. The best is last, to be drawn on top."""
    band = np.searchsorted([end for end, _, _ in BANDS], rank / rank.max())
    bands = [((band == index) & (rank > 1), name, colour) for index, (_, name, colour) in enumerate(BANDS)]
    return [each for each in reversed(bands) if each[0].any()]


def projections(front: pd.DataFrame, objectives: list[ObjectiveView], captions: Captions) -> list[go.Figure]:
    return [_by_rank(front, x, y, captions) for x, y in objective_pairs(objectives)]


def decision_space(
    front: pd.DataFrame, decisions: list[str], objective: ObjectiveView, captions: Captions
) -> list[go.Figure]:
    """The decisions two by two, so that each appears once; one left over stands beside the objective."""
    axes: list[str | ObjectiveView] = [*decisions, objective]
    return [_by_rank(front, x, y, captions) for x, y in zip(axes[::2], axes[1::2], strict=False)]


def scenario_curves(setpoints: list[Setpoint], captions: Captions) -> list[go.Figure]:
    """Each decision and target against the condition with the most values; the other conditions make the lines."""
    solved = next((each for each in setpoints if each.decisions), None)
    if solved is None or len(setpoints) < 2:
        return []
    across = max(solved.scenario, key=lambda name: len({each.scenario[name] for each in setpoints}))
    lines: dict[str, list[Setpoint]] = {}
    for each in sorted(setpoints, key=lambda each: each.scenario[across]):
        lines.setdefault(captions.assignments(item for item in each.scenario.items() if item[0] != across), []).append(
            each
        )
    joined = len(lines) <= len(style.SERIES)
    if not joined:
        lines = {"": setpoints}
    names = [*list(solved.decisions)[:MOST_DECISIONS], *list(solved.targets)[:MOST_TARGETS]]
    return [_scenario_curve(lines, across, name, name in solved.targets, joined, captions) for name in names]


def _by_rank(front: pd.DataFrame, x: str | ObjectiveView, y: str | ObjectiveView, captions: Captions) -> go.Figure:
    """All points in one trace, the best last and so on top. picker.js colours them, and counts on that order."""
    names = [axis if isinstance(axis, str) else axis.name for axis in (x, y)]
    x_title, y_title = (captions.title(a) if isinstance(a, str) else a.caption(captions) for a in (x, y))
    rank, xs, ys = (front[name].to_numpy()[::-1] for name in ("rank", *names))
    lines = [f"{style.label(captions.title(name))}: %{{{axis}}}" for name, axis in zip(names, "xy", strict=True)]
    hover = {"hovertemplate": "<br>".join(["Rank %{customdata}", *lines, "Click for all its settings<extra></extra>"])}
    traces = [
        style.points(xs, ys, "Points", style.BLUE, size=7) | hover | {"customdata": rank.tolist()},
        style.points(xs[-1:], ys[-1:], "Champion", style.ORANGE, **style.STAR) | hover | {"customdata": [1]},
    ]
    # The page shows one key for all these figures. Categories such as "1" and "2" must not become a scale.
    x_axis, y_axis = (
        {"hoverformat": ".6~r"} if values.dtype.kind in "iuf" else {"type": "category"} for values in (xs, ys)
    )
    return style.figure(traces, x_title, y_title, showlegend=False, xaxis=x_axis, yaxis=y_axis)


def _scenario_curve(
    lines: dict[str, list[Setpoint]], across: str, name: str, is_target: bool, joined: bool, captions: Captions
) -> go.Figure:
    traces, axes = [], {}
    for (title, rows), colour in zip(lines.items(), cycle(style.SERIES)):
        x = [each.scenario[across] for each in rows]
        symbols = ["circle" if each.status == SUPPORTED else "circle-open" for each in rows]
        trace = style.points(x, x, title or captions.label(name), colour, size=9, symbol=symbols)
        # A scenario without a champion leaves a gap, so that no line suggests a setting for it.
        if is_target:
            ends = [list(vars(each.targets[name]).values()) if each.targets else [np.nan] * 3 for each in rows]
            y, low, high = np.array(ends).T
            trace |= {"y": y, "error_y": {"array": high - y, "arrayminus": y - low, "color": colour, "thickness": 1}}
        else:
            values = [each.rounded.get(name) for each in rows]
            trace["y"] = [style.label(value) if isinstance(value, str) else value for value in values]
        for axis in "xy":
            if any(isinstance(value, str) for value in trace[axis]):
                axes[f"{axis}axis"] = {"type": "category"}
        line = {"mode": "lines+markers", "line": {"color": colour, "width": 1.5}} if joined and not axes else {}
        traces.append(trace | line | {"text": [each.status for each in rows]})
    up = f"{'Expect' if is_target else 'Set'} {captions.title(name)}"
    return style.figure(traces, captions.title(across), up, showlegend=len(lines) > 1, **axes)
