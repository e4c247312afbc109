"""matplotlib, set up so that a picture is the same on every machine and shows any name as it is.

It is imported with the flows, so its import overlaps the start of Prefect's server.
"""

import io
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from setpoint.common.environment import scratch_folder
from setpoint.report import style

# Without a writable home, matplotlib would warn on import, and list the machine's fonts again in every run.
if not (os.path.isdir(_home := os.path.expanduser("~")) and os.access(_home, os.W_OK)):  # noqa: PTH111, PTH112
    os.environ.setdefault("MPLCONFIGDIR", str(scratch_folder() / "matplotlib"))

import matplotlib
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

__all__ = ["Axes", "Figure", "colour_scale", "drawing", "printable", "svg", "titled"]

_SETTINGS: dict[Any, Any] = {  # on top of matplotlib's defaults, so that the user's matplotlibrc has no effect
    **{key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"},
    "svg.fonttype": "none",  # text stays text, in the viewer's fonts
    "svg.hashsalt": "setpoint",  # or the elements' ids are random
    "text.parse_math": False,  # a $ in a name is a $
    "date.converter": "concise",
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


@contextmanager
def drawing() -> Iterator[None]:
    with _SETTINGS_LOCK, matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the font only measures the text
        yield


def titled(title: str, width: float = 7.5, height: float = 4.6) -> Figure:
    """Give its axes fixed margins: fitting them to the text would draw each figure twice."""
    figure = Figure((width, height))
    figure.text(0.015, 1 - 0.21 / height, printable(title, 70), fontsize=11, fontweight="bold")
    return figure


def colour_scale(count: int) -> list[str]:
    """Viridis, whose order survives a grey print, less its palest end."""
    return [to_hex(matplotlib.colormaps["viridis"](0.9 * place / count)) for place in range(count)]


def printable(text: str, most: int) -> str:
    """XML cannot hold a control character."""
    return "".join(each if each.isprintable() else " " for each in style.short(text, most))


def svg(figure: Figure) -> str:
    figure.savefig(file := io.StringIO(), format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return file.getvalue()
