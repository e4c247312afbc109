"""The page of `setpoint check`: the verdict, the warnings, and the data."""

from setpoint.data.dataset import Cleaning
from setpoint.report.data_section import DataView
from setpoint.report.templates import template
from setpoint.results.ranks import most_serious_first
from setpoint.results.summary import Summary


def render(summary: Summary, cleaning: Cleaning) -> str:
    rows = {name: amount for name, amount in (summary.rows or {}).items() if amount or name == "used"}
    data = DataView.of(cleaning, rows, summary.captions)
    return template("check.html").render(summary=summary, warnings=most_serious_first(summary.warnings), data=data)
