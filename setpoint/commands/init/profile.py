"""Looking at a table, and settling the `data` section of its first study."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from setpoint.commands.init import layout
from setpoint.commands.init.captions import found_captions
from setpoint.commands.init.remarks import remarks
from setpoint.common.errors import InputError
from setpoint.common.names import matches
from setpoint.common.wording import count, quoted
from setpoint.data.assembly import assemble, read_second_table, read_source
from setpoint.data.cleaning import clean
from setpoint.data.dataset import Cleaning, Dataset
from setpoint.data.reading.options import ExpectedColumns
from setpoint.data.roles import Roles, assign_roles
from setpoint.data.splitting import plan_split
from setpoint.data.table import Table
from setpoint.study.data import Data, Source, Split
from setpoint.study.loading import checked

NEARLY_EMPTY = 0.1  # the share of cells that are filled
MOST_CATEGORIES = 50
MOST_LISTED = 200


@dataclass(frozen=True)
class Profile:
    settings: dict[str, Any]  # the `data` section
    reasons: dict[str, str]  # for each setting that was guessed
    left_out: dict[str, str]
    notes: list[str]
    rows: int
    inputs: pd.DataFrame  # the table's own columns behind the inputs, after cleaning
    targets: pd.DataFrame
    units: dict[str, str]
    descriptions: dict[str, str]

    @property
    def ordered(self) -> bool:
        return bool(self.settings.get("time") or self.settings.get("ordered"))


def profile(given: dict[str, Any], folder: Path) -> Profile:
    """What the user has `given` stands; the rest is guessed."""
    settings, reasons = _with_targets_and_time(given, folder), {}
    data = checked(Data, settings, "data")
    table = assemble(data, folder)
    if unknown := [name for name in data.targets if not matches(name, [*table.frame, *data.derived])]:
        raise InputError(f"--target: {table.label} has no column {quoted(unknown)}. {_listing(table.frame)}")
    roles, derived = assign_roles(data, table)
    frame = derived.frame
    settings["targets"] = list(roles.targets)

    left_out = {} if data.inputs else _unusable(frame, roles)
    if "group" not in given and (label := layout.label_column(frame[list(roles.inputs)])):
        settings["group"], reasons["group"] = label, "it seems to name batches; each stays on one side of every split"
        left_out.pop(label, None)

    def attempt() -> tuple[Dataset, Cleaning]:
        return _clean(checked(Data, settings | {"ignore": [*data.ignore, *left_out]}, "data"), table)

    dataset, cleaning = attempt()
    if not (data.time or data.ordered):
        usable = [name for name in dataset.columns.inputs if name in table.frame]
        recipe = layout.recipe_columns(frame[usable])
        clock = layout.even_clock(frame.drop(columns=list(roles.targets)))
        if "ordered" not in given and (why := layout.why_in_time_order(dataset, clock, bool(recipe))):
            settings["ordered"], reasons["ordered"] = True, f"the rows seem to be in time order: {why}"
            if clock and not data.inputs and len(roles.inputs) > len(left_out) + 1:
                left_out[clock] = "it rises evenly: a clock, not a cause"
            dataset, cleaning = attempt()
        elif recipe and "group" not in settings:
            blocks = count(len(frame[list(recipe)].drop_duplicates()), "combination")
            settings["group"] = list(recipe)
            reasons["group"] = f"the rows come in blocks that share these columns; each of {blocks} is tested unseen"
            dataset, cleaning = attempt()
    plan_split(dataset, Split().test, None, 0)  # a study that cannot run is not written

    if not data.inputs:
        left_out |= cleaning.dropped
        settings["inputs"] = [name for name in dataset.columns.inputs if name not in left_out]
    left_out |= {name: "more time stamps" for name in frame if frame[name].dtype.kind == "M" and name != roles.time}
    inputs = pd.DataFrame(dataset.columns.named(dataset.raw))
    inputs = inputs.drop(columns=[name for name in left_out if name in inputs])
    targets = pd.DataFrame(dataset.y, columns=list(dataset.targets))
    notes = [*(finding.message for finding in cleaning.findings), *remarks(table, dataset, inputs, targets)]
    found = found_captions(table, [*inputs, *targets])
    for key, guessed in (("labels", found.labels), ("units", found.units)):
        stated = getattr(data, key)
        settings[key] = {name: text for name, text in guessed.items() if not matches(name, stated)} | stated
    return Profile(
        settings, reasons, left_out, notes, len(frame), inputs, targets, dict(found.units), table.descriptions
    )


def _with_targets_and_time(given: dict[str, Any], folder: Path) -> dict[str, Any]:
    source = checked(Source, {key: value for key, value in given.items() if key in Source.model_fields}, "data")
    wanted = given.get("targets") or []
    targets = [str(name) for name in (wanted if isinstance(wanted, list) else [wanted])]
    table = read_source(source, folder, expected := ExpectedColumns(targets, targets))
    if not targets:
        raise InputError(f"--target: say which column of {table.label} to predict. {_listing(table.frame)}")
    settings = given | {"targets": [_meant(name, table.frame) for name in targets]}
    if "time" not in given and not given.get("ordered") and (time := layout.stamp_column(table.frame)):
        settings["time"] = time
    if given.get("join"):
        second = read_second_table(checked(Data, settings, "data"), folder, None, expected)
        settings["targets"] = [_meant(name, table.frame, second.frame) for name in targets]
    return settings


def _listing(frame: pd.DataFrame) -> str:
    return f"The columns are {quoted(frame, MOST_LISTED)}."


def _meant(target: str, first: Iterable[str], second: Iterable[str] = ()) -> str:
    """`8` is the first table's eighth column, and `SO2` is the only `SO2 [ppm]`, unless a column has that very name."""
    names = list(dict.fromkeys([*first, *second]))
    if matches(target, names):
        return target
    with_unit = [name for name in names if matches(target, [re.sub(r"[(\[].*[)\]]$", "", name)])]
    by_place = {str(place): name for place, name in enumerate(first, 1)}
    return by_place.get(target, with_unit[0] if len(with_unit) == 1 else target)


def _clean(data: Data, table: Table) -> tuple[Dataset, Cleaning]:
    roles, table = assign_roles(data, table)
    return clean(table, roles, data)


def _unusable(frame: pd.DataFrame, roles: Roles) -> dict[str, str]:
    measured = frame[list(roles.targets)].notna().any(axis=1)
    reasons = {}
    for name in roles.inputs:
        cells = frame[name].dropna()
        if cells.empty:
            reasons[name] = "it has no readings"
        elif frame[name][measured].notna().mean() < NEARLY_EMPTY:
            reasons[name] = f"nearly empty: {count(len(cells), 'value')} in {len(frame):,} rows"
        elif cells.dtype.kind != "f" and _is_free_text(cells):
            reasons[name] = f"free text or labels, not categories: {count(cells.nunique(), 'different value')}"
    return reasons


def _is_free_text(cells: pd.Series) -> bool:
    distinct = cells.nunique()
    many = distinct > max(8, len(cells) / 2) or distinct > max(MOST_CATEGORIES, len(cells) / 10)
    return many or distinct == len(cells) or cells.drop_duplicates().astype(str).str.split().str.len().mean() > 4
