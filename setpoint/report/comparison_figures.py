"""The study's comparisons and sweeps, as sections of the report."""

from itertools import cycle

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from setpoint.common.arrays import evenly
from setpoint.data.dataset import Dataset
from setpoint.report import style
from setpoint.report.content import ReportSection
from setpoint.training.search.comparison import Swept
from setpoint.training.search.leaderboard import label, spelt
from setpoint.training.search.trials import Trial

ERROR = "Validation RMSE over spread"
MOST_PANELS, MOST_CURVE_POINTS = 12, 300


def comparison(dataset: Dataset, trials: list[Trial]) -> ReportSection:
    """The delivered settings and those that the study compares them with, with the measures that the papers use."""
    trials = sorted((trial for trial in trials if not trial.diverged), key=lambda trial: trial.error)
    rows = [
        {"model": label(trial.model), "target": target, "MAE": trial.mae[place], "MSE": trial.rmse[place] ** 2}
        | _deviations(dataset.y[:, place], trial.predicted[:, place])
        for trial in trials
        for place, target in enumerate(dataset.targets)
    ]
    names = [label(trial.model) for trial in trials]
    figures = [style.bars(names, [trial.error for trial in trials], [style.BLUE] * len(trials), ERROR)]
    if iterative := [trial for trial in trials if len(trial.learned.curve) > 1]:
        figures.append(_convergence(iterative))
    text = "Each model on the same validation folds. A deviation is an error as a percentage of the measured value."
    return ReportSection("The models compared", text, pd.DataFrame(rows), figures, wide=True)


def sweep(swept: Swept) -> ReportSection:
    table = swept.table.map(lambda cell: "-".join(map(str, cell)) if isinstance(cell, list) else cell)
    *outer, last = names = list(swept.sweep.over)
    if not outer:
        line = style.line(table[last], table["validation_error"], last, style.BLUE) | {"mode": "lines+markers"}
        figures = [style.figure([line], last, ERROR)]
    else:
        *panels, across = outer
        groups = list(table.groupby(panels, sort=False, dropna=False)) if panels else [((), table)]
        limits = table["validation_error"].quantile([0, 0.95]).tolist()
        figures = [
            _surface(rows, across, last, spelt(dict(zip(panels, values, strict=True))), limits)
            for values, rows in (groups[place] for place in evenly(len(groups), MOST_PANELS))
        ]
    text = "One fit for each point, scored on validation rows: RMSE over the target's spread, so lower is better."
    return ReportSection(f"Sweep of {', '.join(names)}", text, table.nsmallest(5, "validation_error"), figures)


def _deviations(measured: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    known = np.isfinite(measured + predicted)
    if not known.any() or (measured[known] <= 0).any():
        return {}  # a percentage of zero means nothing
    deviation = 100 * np.abs(predicted[known] / measured[known] - 1)
    root_mean_square = np.sqrt(np.mean(deviation**2))
    return {"mean deviation, %": deviation.mean(), "standard, %": root_mean_square, "largest, %": deviation.max()}


def _convergence(trials: list[Trial]) -> go.Figure:
    lines = []
    for trial, colour in zip(trials, cycle([*style.SERIES, style.INK])):
        epochs = evenly(len(trial.learned.curve), MOST_CURVE_POINTS)
        lines.append(style.line(epochs + 1, trial.learned.curve[epochs], style.short(label(trial.model), 40), colour))
    logarithmic = {"type": "log", "dtick": 1, "minor": {"showgrid": True}}
    return style.figure(
        lines, "Epoch, generation or node", "MSE, standardised", xaxis=logarithmic, yaxis={"type": "log"}
    )


def _surface(rows: pd.DataFrame, across: str, up: str, title: str, limits: list[float]) -> go.Figure:
    grid = rows.pivot_table("validation_error", up, across, sort=False, dropna=False)
    heat = {
        "type": "heatmap",
        "z": grid.to_numpy(),
        "x": list(map(style.label, grid.columns)),
        "y": list(map(style.label, grid.index)),
        "zmin": limits[0],
        "zmax": limits[1],
        "colorscale": "Viridis",
        "colorbar": {"thickness": 10},
    }
    heading = {"text": style.label(title), "font": {"size": 13}}
    return style.figure([heat], across, up, title=heading, xaxis={"type": "category"}, yaxis={"type": "category"})
