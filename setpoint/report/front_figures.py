"""Figures of the advice: one scenario's front, and each setting and target against the scenario."""

from itertools import combinations, cycle

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from setpoint.common.wording import assignments
from setpoint.decision.explanation.recommendation import SUPPORTED, Setpoint
from setpoint.report import style
from setpoint.report.content import ObjectiveView

# The share of the front at which each band ends. Darker is better, so the order survives a grey print.
BANDS = [(0.1, "Best 10%", "#08306b"), (0.25, "10–25%", "#2171b5"), (0.5, "25–50%", "#6baed6"), (1, "Rest", "#c3cad2")]
MOST_OBJECTIVES_IN_ALL_PAIRS = 4
COLOURS = [style.BLUE, style.ORANGE, style.GREEN, style.VERMILION, style.SKY, style.GREY]
MOST_DECISIONS, MOST_TARGETS = 12, 6


def projections(front: pd.DataFrame, objectives: list[ObjectiveView]) -> list[go.Figure]:
    """The objectives two at a time; when they are many, each beside the first."""
    pairs = list(combinations(objectives, 2))
    if len(objectives) > MOST_OBJECTIVES_IN_ALL_PAIRS:
        pairs = pairs[: len(objectives) - 1]
    return [_by_rank(front, x.name, y.name, _title(x), _title(y)) for x, y in pairs]


def decision_space(front: pd.DataFrame, decisions: list[str], objective: ObjectiveView) -> list[go.Figure]:
    """The decisions two by two, so that each appears once; one left over stands beside the objective."""
    figures = [_by_rank(front, x, y, x, y) for x, y in zip(decisions[::2], decisions[1::2], strict=False)]
    if len(decisions) % 2:
        figures.append(_by_rank(front, decisions[-1], objective.name, decisions[-1], _title(objective)))
    return figures


def _title(objective: ObjectiveView) -> str:
    return f"{objective.name} ({'higher' if objective.goal == 'max' else 'lower'} is better)"


def _by_rank(front: pd.DataFrame, x: str, y: str, x_title: str, y_title: str) -> go.Figure:
    rank, xs, ys = (front[name].to_numpy() for name in ("rank", x, y))
    band = np.searchsorted([end for end, _, _ in BANDS], rank / rank.max())
    groups: list[tuple[np.ndarray, str, str, dict]] = [
        ((band == index) & (rank > 1), name, colour, {}) for index, (_, name, colour) in enumerate(BANDS)
    ]
    star = {"symbol": "star", "size": 16, "line": {"color": style.INK, "width": 1}}
    traces = [
        style.points(xs[chosen], ys[chosen], name, colour, **marker)
        | {"customdata": rank[chosen], "hovertemplate": "Rank %{customdata}: %{x}, %{y}<extra></extra>"}
        for chosen, name, colour, marker in [*reversed(groups), (rank == 1, "Champion", style.ORANGE, star)]
        if chosen.any()
    ]
    # The page shows one key for all these figures. Categories such as "1" and "2" must not become a scale.
    x_axis, y_axis = ({} if values.dtype.kind in "iuf" else {"type": "category"} for values in (xs, ys))
    return style.figure(traces, x_title, y_title, showlegend=False, xaxis=x_axis, yaxis=y_axis)


def scenario_curves(setpoints: list[Setpoint]) -> list[go.Figure]:
    solved = next((each for each in setpoints if each.decisions), None)
    if solved is None or len(setpoints) < 2:
        return []
    across = max(solved.scenario, key=lambda name: len({each.scenario[name] for each in setpoints}))
    lines: dict[str, list[Setpoint]] = {}
    for each in sorted(setpoints, key=lambda each: each.scenario[across]):
        lines.setdefault(assignments(item for item in each.scenario.items() if item[0] != across), []).append(each)
    joined = len(lines) <= len(COLOURS)
    if not joined:
        lines = {"": setpoints}
    names = [*list(solved.decisions)[:MOST_DECISIONS], *list(solved.targets)[:MOST_TARGETS]]
    return [_figure(lines, across, name, name in solved.targets, joined) for name in names]


def _figure(lines: dict[str, list[Setpoint]], across: str, name: str, is_target: bool, joined: bool) -> go.Figure:
    traces, axes = [], {}
    for (title, rows), colour in zip(lines.items(), cycle(COLOURS)):
        x = [each.scenario[across] for each in rows]
        symbols = ["circle" if each.status == SUPPORTED else "circle-open" for each in rows]
        trace = style.points(x, x, title or name, colour, size=9, symbol=symbols)
        # A scenario without a champion leaves a gap, so that no line suggests a setting for it.
        if is_target:
            ends = [list(vars(each.targets[name]).values()) if each.targets else [np.nan] * 3 for each in rows]
            y, low, high = np.array(ends).T
            trace |= {"y": y, "error_y": {"array": high - y, "arrayminus": y - low, "color": colour, "thickness": 1}}
        else:
            values = [each.decisions.get(name) for each in rows]
            trace["y"] = [style.label(value) if isinstance(value, str) else value for value in values]
        for axis in "xy":
            if any(isinstance(value, str) for value in trace[axis]):
                axes[f"{axis}axis"] = {"type": "category"}
        line = {"mode": "lines+markers", "line": {"color": colour, "width": 1.5}} if joined and not axes else {}
        traces.append(trace | line | {"text": [each.status for each in rows]})
    return style.figure(traces, across, f"{'Expect' if is_target else 'Set'} {name}", showlegend=len(lines) > 1, **axes)
