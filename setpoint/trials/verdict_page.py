"""The verdict on one page, for whoever must decide."""

import numpy as np
import plotly.graph_objects as go

from setpoint.common.captions import Captions
from setpoint.common.wording import number
from setpoint.report import style
from setpoint.report.tables import TableView, cell
from setpoint.report.templates import template
from setpoint.results.summary import Summary
from setpoint.trials import wording
from setpoint.trials.outcome import TrialOutcome

MOST_FIGURES = 2


def render(summary: Summary, outcome: TrialOutcome) -> str:
    document, captions, plan = summary.document(), summary.captions, outcome.plan
    followed = document["followed"]
    gains = [
        [captions.title(name), number(each["gain"]), _interval(each), number(each["promised"])]
        for name, each in document["gains"].items()
    ]
    effects = [
        [captions.label(each["decision"]), captions.title(each["target"]), number(each["change"]), _interval(each)]
        for each in document["effects"]
    ]
    moves = [
        [captions.title(name), *(cell(followed[side].get(name)) for side in ("base", "goal"))] for name in plan.varied
    ]
    shown = list(dict.fromkeys([*plan.claims, *plan.targets]))[:MOST_FIGURES] if outcome.followed.blocks else []
    return template("verdict.html").render(
        summary=document,
        title=wording.TITLES[plan.kind],
        gains=TableView(["Objective", "Gain", "90% interval", "Promised"], gains, [False, True, True, True]),
        effects=TableView(["A step in", "Changed", "By", "90% interval"], effects, [False, False, True, True]),
        moves=TableView(["Setting", "From", "To"], moves, [False, True, True]),
        limits={text: wording.limit_in_words(each) for text, each in document["limits"].items()},
        followed=wording.followed_line(followed, captions),
        figures=[_block_means(outcome, name, captions) for name in shown],
    )


def _interval(record: dict[str, float]) -> str:
    return f"{number(record['low'])} to {number(record['high'])}"


def _block_means(outcome: TrialOutcome, name: str, captions: Captions) -> go.Figure:
    means = outcome.block_values[name]
    numbers, is_new = np.arange(len(means)) + 1, outcome.doses.mean(axis=1) > 0.5
    names = ("present", "advised") if outcome.plan.kind == "confirm" else ("mostly from", "mostly to")
    traces = [
        style.points(numbers[own], means[own], title, colour, size=10, symbol=symbol)
        for own, title, colour, symbol in zip(
            (~is_new, is_new), names, (style.GREY, style.BLUE), ("circle-open", "circle"), strict=True
        )
    ]
    return style.figure(traces, "Block", f"Adjusted mean of {captions.title(name)}", showlegend=True)
