"""Figures of what moves do: step responses, and the advice replayed on the recent rows."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from setpoint.common.arrays import evenly
from setpoint.common.captions import Captions
from setpoint.common.wording import number, time_unit
from setpoint.decision.explanation.step_responses import StepResponse
from setpoint.report import style
from setpoint.report.content import FrontView
from setpoint.study.optimize import Value

MOST_RESPONSES, MOST_REPLAYS, MOST_SCENARIOS = 36, 6, 8


def step_responses(responses: list[StepResponse], captions: Captions) -> list[go.Figure]:
    return [_step_response(each, captions) for each in responses[:MOST_RESPONSES]]


def replays(front: FrontView, captions: Captions) -> list[go.Figure]:
    """For each target that matters, its recent readings beside those that the advice would have given."""
    replayed = [(each.scenario, each.replay) for each in front.champions if each.replay]
    replayed = [replayed[place] for place in evenly(len(replayed), MOST_SCENARIOS)]
    figures = []
    for target in [name for name in front.targets if name in front.limited or name in front.behind_goals]:
        boxes = [
            (_advised(scenario, captions), replay.readings[target], style.BLUE)
            for scenario, replay in replayed
            if target in replay.readings
        ]
        if boxes and (measured := replayed[0][1].measured.get(target)):
            boxes.insert(0, ("As measured", measured, style.GREY))
            figures.append(_boxes(boxes, captions.title(target), front.limits.get(target, ())))
    return figures[:MOST_REPLAYS]


def _advised(scenario: dict[str, Value], captions: Captions) -> str:
    at = ", ".join(captions.amount(name, value) for name, value in scenario.items())
    return f"Advised at {at}" if at else "Advised"


def _step_response(response: StepResponse, captions: Captions) -> go.Figure:
    unit, a_row = "rows", 1.0
    if response.seconds_a_row:
        unit, seconds = time_unit(response.rows[-1] * response.seconds_a_row)
        a_row = response.seconds_a_row / seconds
    time, dead, settled = response.rows * a_row, response.dead_time * a_row, response.settling_time * a_row
    band = style.band(time, response.change - response.half_width, response.change + response.half_width)
    before, after = number(response.step[0]), captions.amount(response.decision, response.step[1])
    heading = [
        style.label(f"{style.short(captions.label(response.decision), 26)}: {before} → {after}"),
        f"dead time {dead:.3g} {unit}, settled after {settled:.3g} {unit}",
    ]
    return style.figure(
        [*band, style.line([0, *time], [0, *response.change], "change", style.BLUE)],
        f"Time since the step ({unit})",
        f"Change in {captions.title(response.target)}",
        title={"text": "<br>".join(heading), "font": {"size": 12}, "x": 0.04, "y": 0.94, "yanchor": "top"},
        margin={"l": 56, "r": 12, "t": 54, "b": 46},
        shapes=[_upright(dead, style.GREY), _upright(settled, style.GREY)],
        showlegend=False,
        yaxis={"zeroline": True, "rangemode": "tozero"},
    )


def _boxes(boxes: list[tuple[str, list[float], str]], title: str, limits: tuple[float, ...]) -> go.Figure:
    traces = [
        {"type": "box", "orientation": "h", "y": [place], "name": style.label(name), "line": {"color": colour}}
        | {key: [value] for key, value in zip(("lowerfence", "q1", "median", "q3", "upperfence"), ends, strict=True)}
        | {"hoverinfo": "skip"}
        for place, (name, ends, colour) in enumerate(boxes)
    ]
    shapes = [_upright(limit, style.VERMILION) for limit in limits if np.isfinite(limit)]
    return style.figure(
        traces, title, "", yaxis=style.rows_axis([name for name, *_ in boxes]), shapes=shapes, showlegend=False
    )


def _upright(x: float, colour: str) -> dict[str, Any]:
    line = {"color": colour, "dash": "dash", "width": 1.5}
    return {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": line}
