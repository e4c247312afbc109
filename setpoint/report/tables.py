"""Tables as the page shows them: text, ready for the template to escape."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from setpoint.common.captions import Captions
from setpoint.common.wording import assignments, exact, number
from setpoint.report.content import FrontView, TargetView

if TYPE_CHECKING:  # `check` has tables too, and does without the optimiser's libraries
    from setpoint.decision.explanation.recommendation import Recommendation, Setpoint

MOST_ROWS = 200
MISSING = "–"


@dataclass(frozen=True)
class TableView:
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]  # by column; numbers are set flush right
    left_out: int = 0


def cell(value: object) -> str:
    if pd.isna(value) is True:
        return MISSING
    if isinstance(value, bool):
        return "yes" if value else "no"
    return number(value)


def from_frame(frame: pd.DataFrame) -> TableView:
    if frame.index.name is not None or not pd.api.types.is_integer_dtype(frame.index):  # an index that says something
        frame = frame.reset_index(names=frame.index.name or "", allow_duplicates=True)
    rows = [[cell(value) for value in row] for row in frame.head(MOST_ROWS).itertuples(index=False, name=None)]
    numeric = [dtype.kind in "iuf" for dtype in frame.dtypes]
    return TableView([str(name) for name in frame.columns], rows, numeric, len(frame) - len(rows))


def support(rows: list[Setpoint], captions: Captions) -> TableView:
    """How well the data back each scenario."""
    header = ["When", *(f"RMSE nearby, {captions.title(name)}" for name in rows[0].support.errors), "Note"]
    cells = [
        [captions.assignments(each.scenario.items()), *map(cell, each.support.errors.values()), each.note]
        for each in rows[:MOST_ROWS]
    ]
    return TableView(header, cells, [False, *[True] * (len(header) - 2), False], len(rows) - len(cells))


def gains(frame: pd.DataFrame, setpoints: list[Setpoint], captions: Captions) -> TableView:
    titles = {"gain": "Change for one unit", "over_range": "Change over the range", "agreement": "Models that agree"}
    titles |= {"gain_low": "At least (90%)", "gain_high": "At most (90%)"}
    shown = frame.assign(agreement=frame["agreement"].map("{:.0%}".format, na_action="ignore"))
    shown = shown.assign(decision=frame["decision"].map(captions.title), target=frame["target"].map(captions.title))
    when = {assignments(each.scenario.items()): captions.assignments(each.scenario.items()) for each in setpoints}
    shown = shown.replace({"declared": {"": None}, "scenario": when}).dropna(axis=1, how="all")
    return from_frame(shown.rename(columns=lambda name: titles.get(name, name.replace("_", " ").capitalize())))


def thresholds(front: FrontView, captions: Captions) -> TableView:
    frame = front.thresholds
    of_objectives = frame.columns[-5]  # after the scenario's own columns
    shown = frame.assign(**{of_objectives: frame[of_objectives].map(captions.title)})
    return from_frame(shown.rename(columns={name: captions.title(name) for name in frame.columns[:-5]}))


def pairs(values: dict[str, int] | dict[str, str], *header: str) -> TableView:
    return from_frame(pd.DataFrame(list(values.items()), columns=list(header)))


def nearest(champion: Recommendation, captions: Captions) -> TableView:
    inputs = [*champion.scenario, *champion.decisions]
    header = [
        "File",
        "Row",
        *map(captions.title, inputs),
        *(f"Measured {captions.title(name)}" for name in champion.targets),
    ]
    rows = [[real.file, real.row, *map(real.inputs.get, inputs), *real.targets.values()] for real in champion.nearest]
    return TableView(header, [list(map(cell, row)) for row in rows], [place > 0 for place in range(len(header))])


def alternatives(champion: Recommendation, settings: dict[str, np.ndarray], captions: Captions) -> TableView:
    """`settings` are those of the whole front, rounded."""
    header = ["Rank", *(f"Set {captions.title(name)}" for name in settings), "Beside the champion"]
    rows = [
        [other.rank, *(exact(own[other.rank - 1]) for own in settings.values()), other.text]
        for other in champion.alternatives
    ]
    return TableView(header, [list(map(cell, row)) for row in rows], [True] * (len(header) - 1) + [False])


def accuracy(targets: list[TargetView], captions: Captions) -> TableView:
    header = [
        "Target",
        "Typical error (RMSE)",
        "Baselines' RMSE",
        "Average miss (MAE)",
        "R²",
        "Inside the 90% interval",
    ]
    rows = []
    for target in targets:
        rmse, mae, r2, coverage = (target.metrics.get(key) for key in ("rmse", "mae", "r2", "coverage"))
        best_first = sorted(target.baselines.items(), key=lambda baseline: baseline[1])
        baselines = ", ".join(f"{name} {cell(error)}" for name, error in best_first) or MISSING
        inside = MISSING if pd.isna(coverage) else f"{coverage:.0%}"
        rows.append(
            [
                captions.title(target.name),
                cell(rmse),
                baselines,
                cell(mae),
                MISSING if pd.isna(r2) else f"{r2:.3f}",
                inside,
            ]
        )
    for key, title in {"free_run_rmse": "RMSE with no measurements", "one_step_rmse": "RMSE one step ahead"}.items():
        if key in targets[0].metrics:
            header.append(title)
            rows = [[*row, cell(target.metrics[key])] for row, target in zip(rows, targets, strict=True)]
    return TableView(header, rows, [place not in (0, 2) for place in range(len(header))])
