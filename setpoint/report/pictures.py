"""The main figures as SVG files, for MLflow, notebooks and slides. Plotly would need a browser to export them.

matplotlib is imported with the flows, so its import overlaps the start of Prefect's server.
"""

import io
import os
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from setpoint.common.environment import scratch_folder
from setpoint.common.wording import assignments
from setpoint.report import front_figures, model_figures, style
from setpoint.report.content import Content, ObjectiveView

# Without a writable home, matplotlib would warn on import, and list the machine's fonts again in every run.
if not (os.path.isdir(_home := os.path.expanduser("~")) and os.access(_home, os.W_OK)):  # noqa: PTH111, PTH112
    os.environ.setdefault("MPLCONFIGDIR", str(scratch_folder() / "matplotlib"))

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

MOST_PICTURES = 3  # of each kind
MOST_ROWS = 500  # in each of the validation and test parts: a marker takes 100 bytes
_SETTINGS: dict[Any, Any] = {  # on top of matplotlib's defaults, so that the user's matplotlibrc has no effect
    **{key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"},
    "svg.fonttype": "none",  # text stays text, in the viewer's fonts
    "svg.hashsalt": "setpoint",  # or the elements' ids are random
    "text.parse_math": False,  # a $ in a name is a $
    "date.converter": "concise",
    "figure.figsize": (7.5, 4.6),
    "font.sans-serif": ["DejaVu Sans", "Verdana"],  # each is written into every text element
    "font.size": 9,
    "axes.axisbelow": True,
    "axes.edgecolor": style.GREY,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": style.GRID,
    "lines.markeredgewidth": 0,
    "lines.markersize": 4,
}
_SETTINGS_LOCK = threading.Lock()  # matplotlib takes some of them only from `rcParams`, which all threads share


def write(content: Content, folder: Path) -> None:
    for name, svg in pictures(content).items():
        folder.mkdir(exist_ok=True)
        (folder / name).write_text(svg, encoding="utf-8")


def pictures(content: Content) -> dict[str, str]:
    """SVG by file name. Numbers stand for users' names, which a file name may not hold."""
    with _SETTINGS_LOCK, matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the font only measures the text
        return {f"{name}.svg": _svg(figure) for name, figure in _figures(content)}


def _figures(content: Content) -> Iterator[tuple[str, Figure]]:
    if front := content.front:
        scenario = assignments(front.champions[0].scenario.items())
        title = f"The trade-offs at {scenario}" if scenario else "The trade-offs"
        for number, (x, y) in enumerate(front_figures.objective_pairs(front.objectives)[:MOST_PICTURES], 1):
            yield f"front-{number}", _front(title, front.points[0], x, y)
    for place, target in enumerate(content.targets[:MOST_PICTURES]):
        rows = model_figures.rows_to_draw(target.predictions, MOST_ROWS)
        yield f"parity-{place + 1}", _parity(target.name, rows)
        if content.ordered:
            yield f"time-{place + 1}", _over_time(target.name, model_figures.in_test_order(rows))
        if not target.no_skill and (effects := model_figures.strongest(content.local_effects, place)):
            yield f"inputs-{place + 1}", _importance(target.name, {each.name: each.swing[place] for each in effects})


def _front(title: str, points: pd.DataFrame, x: ObjectiveView, y: ObjectiveView) -> Figure:
    figure, axes = _blank(title, x.title, y.title)
    rank, xs, ys = (points[name].to_numpy() for name in ("rank", x.name, y.name))
    for chosen, band, colour in front_figures.rank_bands(rank):
        axes.plot(xs[chosen], ys[chosen], "o", color=colour, label=band)
    axes.plot(xs[0], ys[0], "*", color=style.ORANGE, markersize=14, mec=style.INK, mew=0.8, label="Champion")
    _legend(axes)
    return figure


def _parity(name: str, rows: pd.DataFrame) -> Figure:
    figure, axes = _blank(f"Predictions of {name}", f"{name}, measured", f"{name}, predicted")
    for part, colour, _ in model_figures.PARTS:
        if len(chosen := rows[rows["part"] == part]):
            axes.plot(chosen["measured"], chosen["predicted"], "o", color=colour, alpha=0.65, label=part)
    ends = [rows["measured"].min(), rows["measured"].max()]
    axes.plot(ends, ends, "--", color=style.INK, linewidth=1, label="no error")
    _legend(axes)
    return figure


def _over_time(name: str, test: pd.DataFrame) -> Figure:
    when = test["position"].to_numpy()
    figure, axes = _blank(f"{name} on the test rows", "Time" if when.dtype.kind == "M" else "Position", name)
    axes.fill_between(when, test["low"], test["high"], color=style.BLUE, alpha=0.2, linewidth=0, label="90% interval")
    axes.plot(when, test["predicted"], color=style.BLUE, linewidth=1, label="predicted")
    axes.plot(when, test["measured"], "o", color=style.INK, markersize=2.5, label="measured")
    _legend(axes)
    return figure


def _importance(name: str, swings: dict[str, float]) -> Figure:
    figure, axes = _blank(f"The inputs that matter to {name}", f"Swing in {name}", "", left=0.28)
    names = [_printable(each, style.BAR_NAME_CHARACTERS) for each in swings]
    axes.barh(range(len(swings)), list(swings.values()), height=0.6, color=style.BLUE, tick_label=names)
    axes.invert_yaxis()
    axes.grid(False, axis="y")
    return figure


def _blank(title: str, x_title: str, y_title: str, left: float = 0.12) -> tuple[Figure, Axes]:
    """With fixed margins: fitting them to the text would draw each figure twice."""
    figure = Figure()
    figure.text(0.015, 0.955, _printable(title, 70), fontsize=11, fontweight="bold")
    axes = figure.add_axes((left, 0.12, 0.97 - left, 0.75))
    axes.set(xlabel=_printable(x_title, 70), ylabel=_printable(y_title, 50))
    return figure, axes


def _legend(axes: Axes) -> None:
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=5, frameon=False, borderaxespad=0, handletextpad=0.3)


def _printable(text: str, most: int) -> str:
    """XML cannot hold a control character."""
    return "".join(each if each.isprintable() else " " for each in style.short(text, most))


def _svg(figure: Figure) -> str:
    figure.savefig(file := io.StringIO(), format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return file.getvalue()
