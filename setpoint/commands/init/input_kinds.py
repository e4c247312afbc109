"""A guess at which inputs are set, which are given, and which only follow from the others."""

from typing import Literal

import numpy as np
import pandas as pd

from setpoint.commands.init.behaviour import Behaviour
from setpoint.commands.init.layout import change_rates
from setpoint.common.columns import Columns
from setpoint.data import name_hints
from setpoint.effects.properties import category_properties

Kind = Literal["decision", "condition", "consequence"]
Guess = tuple[Kind, str]
BY_NAME = "by its name"
NO_SIGN = "no sign of being set"
SET_POINT = "set point"
EXPLAINED = 0.95  # of a column's variance
FOLLOWS = 0.5  # of a tag's moves; less may be an operator's answer to it, and then its name decides


def guess_kinds(inputs: pd.DataFrame, units: dict[str, str], ordered: bool) -> dict[str, Guess]:
    """Each input's likely kind, and the reason. A name decides only what the data leave open."""
    numbers = inputs.select_dtypes("number")
    behaviour = Behaviour.of(numbers) if ordered else Behaviour()
    rates, explained = change_rates(inputs), _explained(numbers)
    shown = _properties(inputs) | _loop_tags(behaviour)

    def guess(name: str) -> Guess:
        label, cells = f"{name} {units.get(name, '')}", inputs[name].dropna()
        if name in shown:
            return shown[name]
        if behaviour.measurements and name in behaviour.still:
            return _still_beside_loops(label, cells)
        if behaviour.measurements or name in behaviour.sampled or behaviour.followers.get(name, 0) > FOLLOWS:
            return _not_set(name, label, behaviour)
        if name_hints.says(label, name_hints.SET):
            return "decision", BY_NAME
        if name_hints.says(label, name_hints.GIVEN):
            return "condition", BY_NAME
        if name not in numbers:
            return "decision", "a choice among categories"
        if name in behaviour.still:
            return "decision", "stands still and steps"
        if cells.nunique() <= min(12, len(cells) / 3) and not (ordered and _passes_through_every_value(cells)):
            return "decision", "takes only a few values"
        if name_hints.says(label, name_hints.RESULTING) and cells.nunique() > 2:
            return "consequence", BY_NAME
        if rates[name] < 0.3 and _moves_in_steps(cells) and not _passes_through_every_value(cells):
            return "decision", "moves in steps and plateaus"
        if name_hints.says(label, name_hints.FLOW):
            return "decision", "a flow, which is usually set"
        if ordered and _rests_at_a_limit(cells):
            return "decision", "often rests at the top of its range, as if held there"
        if explained[name] > EXPLAINED:
            return "consequence", f"the other inputs explain {np.floor(100 * explained[name]):.0f}% of it"
        if not ordered:
            return "decision", "varies freely from run to run"
        return _not_set(name, label, behaviour)

    return {name: guess(name) for name in inputs}


def _properties(inputs: pd.DataFrame) -> dict[str, Guess]:
    columns = Columns.of(inputs)
    found = category_properties(columns.raw(inputs), columns.text_sources)
    return {
        columns.sources[place]: ("consequence", f"a property of '{columns.sources[category]}'")
        for place, category in found.items()
    }


def _loop_tags(behaviour: Behaviour) -> dict[str, Guess]:
    tags: dict[str, Guess] = {}
    for measurement, set_point in behaviour.measurements.items():
        tags[set_point] = "decision", f"{SET_POINT} of '{measurement}'"
        tags[measurement] = "consequence", f"measurement that tracks '{set_point}'"
    for valve, set_point in behaviour.valves.items():
        tags[valve] = "consequence", f"moves as the valve or controller output for '{set_point}'"
    return tags


def _still_beside_loops(label: str, cells: pd.Series) -> Guess:
    """A set point whose measurement is not logged looks just like a load that is ordered in steps."""
    if not name_hints.says(label, name_hints.SET):
        if name_hints.says(label, name_hints.GIVEN):
            return "condition", BY_NAME
        if cells.nunique() == 2:
            return "condition", "a switch or a status"
    return "decision", f"{SET_POINT}: it stands still and steps, though no tag tracks it"


def _not_set(name: str, label: str, behaviour: Behaviour) -> Guess:
    sample = "a sample that is held; " if name in behaviour.sampled else ""
    given = name_hints.says(label, name_hints.GIVEN)
    if behaviour.followers.get(name, 0) > (FOLLOWS if given else 0):
        return "consequence", f"{sample}follows the tags that are set"
    if given or name_hints.says(label, name_hints.RESULTING):
        return "condition" if given else "consequence", sample + BY_NAME
    return "condition", sample + NO_SIGN


def _passes_through_every_value(cells: pd.Series) -> bool:
    """As a coarse reading does, where a setting jumps."""
    moves = cells.rank(method="dense").diff().abs()
    return bool(cells.nunique() > 3 and (moves > 0).sum() > 2 * cells.nunique() and moves[moves > 0].quantile(0.9) == 1)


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
