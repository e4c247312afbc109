"""The templates in this folder. They escape all text."""

from functools import cache

import jinja2
import plotly.graph_objects as go
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from setpoint.report import tables


def figure_json(figure: go.Figure) -> str:
    """The figure as JSON. A template puts it in an attribute, escaped like any other text."""
    return to_json_plotly(figure.to_dict(), engine="json")


def template(name: str) -> jinja2.Template:
    return _environment().get_template(name)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("setpoint.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"figure_json": figure_json, "cell": tables.cell}
    environment.globals |= {"plotly_js": get_plotlyjs, "tables": tables}
    return environment
