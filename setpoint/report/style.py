"""The look that all figures share, and the escaping of users' names inside them."""

import html
import textwrap
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, VERMILION, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9"
INK, GREY, GRID = "#1c2530", "#7b8591", "#e6e9ed"
SERIES = [BLUE, ORANGE, GREEN, VERMILION, SKY, GREY]
INTERVAL = "rgba(0, 114, 178, 0.2)"
STAR = {"symbol": "star", "size": 16, "line": {"color": INK, "width": 1}}  # a champion's marker

AXIS_TITLE_CHARACTERS, BAR_NAME_CHARACTERS = 30, 26


def label(name: object) -> str:
    """A user's text as plotly must get it to show it unchanged: plotly reads tags, and `%{...}` in hovers."""
    return html.escape(str(name), quote=False).replace("%{", "%&#123;")


def short(text: str, most: int) -> str:
    """Cut in the middle, since tags often differ only at the end."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"


def bars(names: list[str], lengths: list[Any], colours: list[str], title: str) -> go.Figure:
    """Horizontal bars, the first on top. Names may repeat."""
    places = list(range(len(names)))
    trace = {"type": "bar", "orientation": "h", "x": lengths, "y": places, "marker": {"color": colours}}
    trace |= {"hovertext": list(map(label, names)), "hoverinfo": "x+text"}
    return figure([trace], title, "", yaxis=rows_axis(names))


def rows_axis(names: list[str]) -> dict[str, Any]:
    """For traces that stand at 0, 1, 2 and so on, the first on top."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [label(short(n, BAR_NAME_CHARACTERS)) for n in names]}
    return ticks | {"autorange": "reversed", "showgrid": False, "ticklabelstandoff": 4}


def figure(traces: list[dict[str, Any]], x: str, y: str, **layout: Any) -> go.Figure:
    """A small figure in the report's look. The axis titles `x` and `y` are plain text; `layout` is plotly's."""
    base: dict[str, Any] = {
        "template": {},  # plotly's own would add 7 kB to each figure
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "margin": {"l": 56, "r": 12, "t": 34, "b": 46},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "itemsizing": "constant"},
        "hovermode": "closest",
        "hoverlabel": {"namelength": -1},
        "xaxis": _axis(x) | {"nticks": 7},
        "yaxis": _axis(y),
    }
    for key, value in layout.items():
        base[key] = base[key] | value if key in ("xaxis", "yaxis") else value
    # Plotly's validation would take most of the time that a report needs; the tests run it instead.
    return go.Figure({"data": traces, "layout": base}, _validate=False)


def points(x: ArrayLike, y: ArrayLike, name: str, colour: str, **marker: Any) -> dict[str, Any]:
    """A trace of markers. `name` is plain text."""
    return _trace(x, y, name) | {"mode": "markers", "marker": {"color": colour, "size": 5, **marker}}


def line(x: ArrayLike, y: ArrayLike, name: str, colour: str, **stroke: Any) -> dict[str, Any]:
    """A trace of one line. `name` is plain text."""
    return _trace(x, y, name) | {"mode": "lines", "line": {"color": colour, "width": 1.5, **stroke}}


def band(x: ArrayLike, low: ArrayLike, high: ArrayLike) -> list[dict[str, Any]]:
    """The traces of a 90% interval."""
    return [
        line(x, low, "90% interval, low", INTERVAL, width=0) | {"showlegend": False},
        line(x, high, "90% interval", INTERVAL, width=0) | {"fill": "tonexty", "fillcolor": INTERVAL},
    ]


def _trace(x: ArrayLike, y: ArrayLike, name: str) -> dict[str, Any]:
    # SVG and not WebGL: browsers allow only a few WebGL figures on a page, and print them badly.
    return {"type": "scatter", "x": _coordinates(x), "y": _coordinates(y), "name": label(name)}


def _coordinates(values: ArrayLike) -> np.ndarray | list[str]:
    array = np.asarray(values)
    return array if array.dtype.kind in "iufM" else [label(value) for value in array]


def _axis(title: str) -> dict[str, Any]:
    lines = textwrap.wrap(short(title, 72), AXIS_TITLE_CHARACTERS, max_lines=3, placeholder="…")
    return {
        "title": {"text": "<br>".join(map(label, lines)), "standoff": 8},
        "automargin": True,
        "gridcolor": GRID,
        "linecolor": GREY,
        "zeroline": False,
        "zerolinecolor": GREY,
        "exponentformat": "power",
    }
