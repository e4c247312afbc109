"""The main figures as SVG files, for MLflow, notebooks and slides. Plotly would need a browser to export them."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pandas as pd

from setpoint.common.captions import Captions
from setpoint.report import model_figures, style
from setpoint.report.canvas import Axes, Figure, drawing, printable, svg, titled
from setpoint.report.content import Content
from setpoint.report.front_pictures import AxisLimits, front_pictures

MOST_PICTURES = 3  # of each kind
MOST_ROWS = 500  # in each of the validation and test parts: a marker takes 100 bytes


def write(content: Content, shared: AxisLimits, folder: Path) -> None:
    for name, text in pictures(content, shared).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def pictures(content: Content, shared: AxisLimits) -> dict[str, str]:
    """SVG by path. Numbers stand for users' names, which a file name may not hold."""
    with drawing():
        return {f"{name}.svg": svg(figure) for name, figure in _figures(content, shared)}


def _figures(content: Content, shared: AxisLimits) -> Iterator[tuple[str, Figure]]:
    for number, figure in enumerate(islice(front_pictures(content, shared), MOST_PICTURES), 1):
        yield f"front-{number}", figure  # MLflow's Compare lists no file in a folder
    captions = content.captions
    for place, target in enumerate(content.targets[:MOST_PICTURES]):
        rows = model_figures.rows_to_draw(target.predictions, MOST_ROWS)
        yield f"figures/parity-{place + 1}", _parity(target.name, rows, captions)
        if content.ordered:
            yield f"figures/time-{place + 1}", _over_time(target.name, model_figures.in_test_order(rows), captions)
        if not target.no_skill and (effects := model_figures.strongest(content.local_effects, place)):
            swings = {each.name: each.swing[place] for each in effects}
            yield f"figures/inputs-{place + 1}", _importance(target.name, swings, captions)


def _parity(name: str, rows: pd.DataFrame, captions: Captions) -> Figure:
    title = captions.title(name)
    figure, axes = _blank(f"Predictions of {captions.label(name)}", f"{title}, measured", f"{title}, predicted")
    for part, colour, _ in model_figures.PARTS:
        if len(chosen := rows[rows["part"] == part]):
            axes.plot(chosen["measured"], chosen["predicted"], "o", color=colour, alpha=0.65, label=part)
    ends = [rows["measured"].min(), rows["measured"].max()]
    axes.plot(ends, ends, "--", color=style.INK, linewidth=1, label="no error")
    _legend(axes)
    return figure


def _over_time(name: str, test: pd.DataFrame, captions: Captions) -> Figure:
    when = test["position"].to_numpy()
    across = "Time" if when.dtype.kind == "M" else "Position"
    figure, axes = _blank(f"{captions.label(name)} on the test rows", across, captions.title(name))
    axes.fill_between(when, test["low"], test["high"], color=style.BLUE, alpha=0.2, linewidth=0, label="90% interval")
    axes.plot(when, test["predicted"], color=style.BLUE, linewidth=1, label="predicted")
    axes.plot(when, test["measured"], "o", color=style.INK, markersize=2.5, label="measured")
    _legend(axes)
    return figure


def _importance(name: str, swings: dict[str, float], captions: Captions) -> Figure:
    title = f"The inputs that matter to {captions.label(name)}"
    figure, axes = _blank(title, f"Swing in {captions.title(name)}", "", left=0.28)
    names = [printable(captions.label(each), style.BAR_NAME_CHARACTERS) for each in swings]
    axes.barh(range(len(swings)), list(swings.values()), height=0.6, color=style.BLUE, tick_label=names)
    axes.invert_yaxis()
    axes.grid(False, axis="y")
    return figure


def _blank(title: str, x_title: str, y_title: str, left: float = 0.12) -> tuple[Figure, Axes]:
    figure = titled(title)
    axes = figure.add_axes((left, 0.12, 0.97 - left, 0.75))
    axes.set(xlabel=printable(x_title, 70), ylabel=printable(y_title, 50))
    return figure, axes


def _legend(axes: Axes) -> None:
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=5, frameon=False, borderaxespad=0, handletextpad=0.3)
