"""Tables as the page shows them: text, ready for the template to escape."""

from dataclasses import dataclass, field

import pandas as pd

from setpoint.common.wording import assignments, number
from setpoint.decision.explanation.recommendation import Expectation, Recommendation, Setpoint
from setpoint.report.content import FrontView, TargetView

MOST_ROWS = 200
MISSING = "–"


@dataclass(frozen=True)
class TableView:
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]  # by column; numbers are set flush right
    left_out: int = 0
    groups: list[tuple[str, int]] = field(default_factory=list)  # titles above the header, each with its columns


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


def outcomes(front: FrontView) -> list[str]:
    """The targets, then the objectives that are neither targets nor decisions."""
    names = dict.fromkeys([*front.targets, *(objective.name for objective in front.objectives)])
    return [name for name in names if name not in front.decisions]


def setpoints(rows: list[Setpoint], front: FrontView | None) -> TableView:
    """What to set and to expect, one row a scenario."""
    shown = rows[:MOST_ROWS]
    groups: dict[str, list[tuple[str, list]]] = {
        "When": [(name, [each.scenario[name] for each in shown]) for name in rows[0].scenario]
    }
    if front:
        groups["Set"] = [(name, [each.decisions.get(name) for each in shown]) for name in front.decisions]
        groups["Expect (90% interval)"] = [(n, [with_interval(each, n) for each in shown]) for n in outcomes(front)]
    groups[""] = [("Status", [each.status for each in shown])]
    columns = [column for group in groups.values() for column in group]
    cells = [[cell(value) for value in row] for row in zip(*(values for _, values in columns), strict=True)]
    spans = [(title, len(group)) for title, group in groups.items() if group]
    return TableView([title for title, _ in columns], cells, [False] * len(columns), len(rows) - len(shown), spans)


def support(rows: list[Setpoint]) -> TableView:
    """How well the data back each scenario."""
    header = ["When", *(f"RMSE nearby, {name}" for name in rows[0].support.errors), "Note"]
    cells = [
        [assignments(each.scenario.items()), *map(cell, each.support.errors.values()), each.note]
        for each in rows[:MOST_ROWS]
    ]
    return TableView(header, cells, [False, *[True] * (len(header) - 2), False], len(rows) - len(cells))


def gains(frame: pd.DataFrame) -> TableView:
    titles = {"gain": "Change for one unit", "over_range": "Change over the range", "agreement": "Models that agree"}
    titles |= {"gain_low": "At least (90%)", "gain_high": "At most (90%)"}
    shown = frame.assign(agreement=frame["agreement"].map("{:.0%}".format, na_action="ignore"))
    shown = shown.replace({"declared": {"": None}}).dropna(axis=1, how="all")
    return from_frame(shown.rename(columns=lambda name: titles.get(name, name.replace("_", " ").capitalize())))


def pairs(values: dict[str, int] | dict[str, str], *header: str) -> TableView:
    return from_frame(pd.DataFrame(list(values.items()), columns=list(header)))


def nearest(champion: Recommendation) -> TableView:
    inputs = [*champion.scenario, *champion.decisions]
    header = ["File", "Row", *inputs, *(f"Measured {name}" for name in champion.targets)]
    rows = [[real.file, real.row, *map(real.inputs.get, inputs), *real.targets.values()] for real in champion.nearest]
    return TableView(header, [list(map(cell, row)) for row in rows], [place > 0 for place in range(len(header))])


def alternatives(champion: Recommendation) -> TableView:
    header = ["Rank", *(f"Set {name}" for name in champion.decisions), "Beside the champion"]
    rows = [[other.rank, *other.decisions.values(), other.text] for other in champion.alternatives]
    return TableView(header, [list(map(cell, row)) for row in rows], [True] * (len(header) - 1) + [False])


def accuracy(targets: list[TargetView]) -> TableView:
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
        rows.append([target.name, cell(rmse), baselines, cell(mae), MISSING if pd.isna(r2) else f"{r2:.3f}", inside])
    for key, title in {"free_run_rmse": "RMSE with no measurements", "one_step_rmse": "RMSE one step ahead"}.items():
        if key in targets[0].metrics:
            header.append(title)
            rows = [[*row, cell(target.metrics[key])] for row, target in zip(rows, targets, strict=True)]
    return TableView(header, rows, [place not in (0, 2) for place in range(len(header))])


def expected(setpoint: Setpoint, name: str) -> float | None:
    return setpoint.targets[name].expected if name in setpoint.targets else setpoint.objectives.get(name)


def with_interval(setpoint: Setpoint, name: str) -> str:
    value = cell(expected(setpoint, name))
    return f"{value} ({interval(setpoint.targets[name])})" if name in setpoint.targets else value


def interval(expectation: Expectation | None) -> str:
    return f"{cell(expectation.low)} to {cell(expectation.high)}" if expectation else MISSING
