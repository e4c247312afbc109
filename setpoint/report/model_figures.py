"""Figures of the model: its predictions, its loss curves, and the inputs' accumulated local effects."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from setpoint.common.arrays import evenly
from setpoint.report import style
from setpoint.report.content import Curve, TargetView
from setpoint.training.local_effects import LocalEffect

# Test rows are drawn last, on top. The symbols tell the two apart without colour.
PARTS = [("validation", style.ORANGE, "circle-open"), ("test", style.BLUE, "circle")]
CLOSE_UP_ROWS = 200
MOST_LOSS_CURVES, MOST_EPOCHS_DRAWN = 5, 300
MOST_BARS, MOST_INPUT_CURVES = 10, 5


def rows_to_draw(predictions: pd.DataFrame, most: int) -> pd.DataFrame:
    """At most `most` rows of each part, evenly spread; its worst misses are always among them."""
    miss = (predictions["measured"] - predictions["predicted"]).abs().to_numpy(float)
    chosen = []
    for part, _, _ in PARTS:
        rows = np.flatnonzero((predictions["part"] == part).to_numpy() & np.isfinite(miss))
        if len(rows) > most:
            worst = np.argpartition(-miss[rows], most // 100)[: most // 100]
            rows = rows[np.union1d(evenly(len(rows), most - len(worst)), worst)]
        chosen.append(rows)
    return predictions.iloc[np.concatenate(chosen)]


def in_test_order(rows: pd.DataFrame) -> pd.DataFrame:
    """The test rows by position. Times are the plant's clock, without a zone, which plotly could not show."""
    test = rows[rows["part"] == "test"].sort_values("position")
    if isinstance(test["position"].dtype, pd.DatetimeTZDtype):
        return test.assign(position=test["position"].dt.tz_localize(None))
    return test


def parity(name: str, rows: pd.DataFrame) -> go.Figure:
    ends = [rows["measured"].min(), rows["measured"].max()]
    traces = [*_by_part(rows, rows["measured"], rows["predicted"]), _guide(ends, ends)]
    return style.figure(traces, f"{name}, measured", f"{name}, predicted", showlegend=True)


def residuals(name: str, rows: pd.DataFrame) -> go.Figure:
    ends = [rows["predicted"].min(), rows["predicted"].max()]
    traces = [*_by_part(rows, rows["predicted"], rows["measured"] - rows["predicted"]), _guide(ends, [0, 0])]
    return style.figure(traces, f"{name}, predicted", "Measured − predicted", showlegend=True)


def beside_baselines(target: TargetView) -> go.Figure:
    errors = {"this model": target.metrics.get("rmse"), **target.baselines}
    colours = [style.BLUE] + [style.GREY] * len(target.baselines)
    return style.bars(list(errors), list(errors.values()), colours, "Test RMSE (lower is better)")


def over_time(name: str, rows: pd.DataFrame, which: str = "Test rows") -> go.Figure:
    """The test rows in their order, with the interval."""
    test = in_test_order(rows)
    when = test["position"]
    traces = [
        *style.band(when, test["low"], test["high"]),
        style.line(when, test["predicted"], "predicted", style.BLUE),
        style.points(when, test["measured"], "measured", style.INK, size=3),
    ]
    return style.figure(traces, f"{which}, by {'number' if when.dtype.kind in 'iuf' else 'time'}", name)


def close_up(name: str, target: TargetView) -> list[go.Figure]:
    """The last test rows with none skipped, where the whole test is too long to show any detail."""
    test = np.flatnonzero(target.predictions["part"] == "test")
    if len(test) < 3 * CLOSE_UP_ROWS:
        return []
    return [over_time(name, target.predictions.iloc[test[-CLOSE_UP_ROWS:]], f"Last {CLOSE_UP_ROWS} rows")]


def losses(curves: list[Curve]) -> list[go.Figure]:
    """The error by epoch: one figure for the training rows, and one for the validation rows."""
    shown = curves[:MOST_LOSS_CURVES]
    figures = [
        _loss_figure([(curve.label, curve.training) for curve in shown], "MSE, fitted rows"),
        _loss_figure([(curve.label, curve.validation) for curve in shown], "MSE, rows held back"),
    ]
    return [figure for figure in figures if figure is not None]


def strongest(effects: list[LocalEffect], target: int) -> list[LocalEffect]:
    """The inputs with the largest swing in this target, largest first."""
    moving = [each for each in effects if each.swing[target] > 0]
    return sorted(moving, key=lambda each: -each.swing[target])[:MOST_BARS]


def importance(ranked: list[LocalEffect], target: int, name: str) -> go.Figure:
    names, swings = [each.name for each in ranked], [each.swing[target] for each in ranked]
    return style.bars(names, swings, [style.BLUE] * len(ranked), f"Swing in {name}")


def effect_curves(ranked: list[LocalEffect], target: int, name: str) -> list[go.Figure]:
    """All on one scale, so that a weak input looks weak."""
    changes = np.concatenate([each.change[:, target] for each in ranked[:MOST_INPUT_CURVES]])
    low, high = np.nanmin(changes), np.nanmax(changes)
    scale = {"range": [low - 0.06 * (high - low), high + 0.06 * (high - low)], "zeroline": True}
    figures = []
    for each in ranked[:MOST_INPUT_CURVES]:
        trace = style.points(each.values, each.change[:, target], each.name, style.BLUE, size=9)
        across = {"type": "category"}
        if each.values.dtype.kind == "f":
            trace, across = style.line(each.values, each.change[:, target], each.name, style.BLUE), {}
            trace |= {"mode": "lines+markers", "marker": {"size": 4}}
        figures.append(style.figure([trace], each.name, f"Change in {name}", xaxis=across, yaxis=scale))
    return figures


def _loss_figure(histories: list[tuple[str, np.ndarray]], title: str) -> go.Figure | None:
    traces = []
    for (name, errors), colour in zip(histories, style.SERIES, strict=False):
        if len(errors):
            epochs = evenly(len(errors), MOST_EPOCHS_DRAWN)
            traces.append(style.line(epochs + 1, errors[epochs], name, colour))
    logarithmic = {"type": "log", "dtick": "D2", "minorloglabels": "complete", "tickformat": ".3~g"}
    return style.figure(traces, "Epoch", title, yaxis=logarithmic) if traces else None


def _by_part(rows: pd.DataFrame, x: pd.Series, y: pd.Series) -> list[dict[str, Any]]:
    return [
        style.points(x[chosen], y[chosen], part, colour, symbol=symbol, opacity=0.65)
        for part, colour, symbol in PARTS
        if (chosen := (rows["part"] == part).to_numpy()).any()
    ]


def _guide(x: list[float], y: list[float]) -> dict[str, Any]:
    return style.line(x, y, "no error", style.INK, dash="dash", width=1) | {"hoverinfo": "skip", "showlegend": False}
