"""A guess at which inputs are set, which are given, and which only follow from the others."""

from typing import Literal

import numpy as np
import pandas as pd

from setpoint.commands.init.layout import change_rates
from setpoint.data import name_hints

Kind = Literal["decision", "condition", "consequence"]
BY_NAME = "by its name"
EXPLAINED = 0.95  # of a column's variance


def guess_kinds(inputs: pd.DataFrame, units: dict[str, str], ordered: bool) -> dict[str, tuple[Kind, str]]:
    """Each input's likely kind, and the reason."""
    rates, explained = change_rates(inputs), _explained(inputs.select_dtypes("number"))

    def guess(name: str) -> tuple[Kind, str]:
        label, cells = f"{name} {units.get(name, '')}", inputs[name].dropna()
        if name_hints.says(label, name_hints.SET):
            return "decision", BY_NAME
        if name_hints.says(label, name_hints.GIVEN):
            return "condition", BY_NAME
        if name not in explained:
            return "decision", "a choice among categories"
        if name_hints.says(label, name_hints.RESULTING) and cells.nunique() > 2:
            return "consequence", BY_NAME
        if cells.nunique() <= min(12, len(cells) / 3):
            return "decision", "takes only a few values"
        if rates[name] < 0.3 and _moves_in_steps(cells):
            return "decision", "moves in steps and plateaus"
        if name_hints.says(label, name_hints.FLOW):
            return "decision", "a flow, which is usually set"
        if ordered and _rests_at_a_limit(cells):
            return "decision", "often rests at the top of its range, as if held there"
        if explained[name] > EXPLAINED:
            return "consequence", f"the other inputs explain {np.floor(100 * explained[name]):.0f}% of it"
        if not ordered:
            return "decision", "varies freely from run to run"
        return "condition", "no sign of being set"

    return {name: guess(name) for name in inputs}


def _moves_in_steps(cells: pd.Series) -> bool:
    """A slow reading with a coarse resolution also stands still, but it moves a little at a time."""
    moves = cells.diff().abs()
    return bool(moves[moves > 0].median() > 0.2 * cells.std())


def _rests_at_a_limit(cells: pd.Series) -> bool:
    low, high = cells.quantile([0.01, 0.99])
    return bool((cells > high - 0.03 * (high - low)).mean() > 0.25)


def _explained(numbers: pd.DataFrame) -> dict[str, float]:
    """Each column's adjusted R² on all the others, which the inverse of their correlations gives at once."""
    rows, columns = numbers.shape
    if rows < 2 * columns + 2:
        return dict.fromkeys(numbers, 0.0)
    scaled = ((numbers - numbers.mean()) / numbers.std()).fillna(0).to_numpy()
    products = scaled.T @ scaled / rows + 1e-9 * np.eye(columns)
    unexplained = 1 / (np.diag(np.linalg.inv(products)) * np.diag(products))
    return dict(zip(numbers, 1 - unexplained * (rows - 1) / (rows - columns), strict=True))
