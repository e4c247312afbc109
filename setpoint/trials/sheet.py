"""The plan for a shift: trial.csv, and the page to print."""

import pandas as pd

from setpoint.common.names import unused_name
from setpoint.common.wording import count, exact
from setpoint.report.templates import template
from setpoint.results.ranks import most_serious_first
from setpoint.results.summary import Summary
from setpoint.trials import wording
from setpoint.trials.calendar import Calendar
from setpoint.trials.plan import Settings, TrialPlan

SHEET, PAGE = "trial.csv", "trial.html"


def schedule(plan: TrialPlan, calendar: Calendar) -> str:
    start, end = plan.blocks[0].start, plan.blocks[-1].end
    blocks = f"{count(len(plan.blocks), 'block')} of {calendar.span(plan.length)}"
    return f"{blocks}, {calendar.span(end - start)} in all, from {calendar.written(start)} to {calendar.written(end)}."


def sheet(plan: TrialPlan, calendar: Calendar) -> pd.DataFrame:
    start, end, purpose, stop_if = (unused_name(name, plan.base) for name in ("start", "end", "purpose", "stop_if"))
    return pd.DataFrame(
        {start: calendar.written(block.start), end: calendar.written(block.end)}
        | block.settings
        | {purpose: block.purpose, stop_if: wording.stop_condition(plan)}
        for block in plan.blocks
    )


def page(plan: TrialPlan, calendar: Calendar, summary: Summary) -> str:
    captions, shown = summary.captions, plan.moved
    befores: list[Settings] = [{}, *(block.settings for block in plan.blocks)]
    rows = [
        {
            "start": calendar.written(block.start),
            "end": calendar.written(block.end),
            "cells": [(exact(block.settings[name]), block.settings[name] != before.get(name)) for name in shown],
            "purpose": block.purpose,
        }
        for block, before in zip(plan.blocks, befores, strict=False)
    ]
    return template("trial.html").render(
        summary=summary,
        title=wording.TITLES[plan.kind],
        aims=list(wording.aim_lines(plan, captions)),
        stop=wording.stop_line(plan, captions),
        unmoved=wording.settings({name: at for name, at in plan.base.items() if name not in shown}, captions),
        columns=[(captions.title(name), captions.tag(name)) for name in shown],
        rows=rows,
        warnings=most_serious_first(summary.warnings),
    )
