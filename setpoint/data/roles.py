"""Which column plays which part: the study's names, matched to the table's."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from setpoint.common.columns import Columns, sources_of
from setpoint.common.errors import InputError
from setpoint.common.formula import formula
from setpoint.common.names import find, matches
from setpoint.common.wording import quoted
from setpoint.data.periods import excluded, meets_keep
from setpoint.data.table import Table
from setpoint.study.data import Data


@dataclass(frozen=True)
class Roles:
    """Every name is spelt as in the table."""

    inputs: tuple[str, ...]
    targets: tuple[str, ...]
    time: str | None
    group: tuple[str, ...]
    derived: dict[str, str]
    ranges: dict[str, tuple[float | None, float | None]]
    named: frozenset[str] = frozenset()  # what the study asks for by name is never dropped on suspicion
    optimised: frozenset[str] = frozenset()  # what `optimize` needs is never dropped at all

    def columns(self, frame: pd.DataFrame) -> Columns:
        return Columns.of(frame, self.inputs, self.derived, self.ranges)


def _evaluate(text: str, table: Table, where: str) -> np.ndarray:
    """A formula's value on each row."""
    names = [find(name, list(table.frame), f"{where}, in {table.label}") for name in formula(text).names]
    return np.broadcast_to(formula(text)({name: table.frame[name].to_numpy() for name in names}), len(table.frame))


def derive(table: Table, derived: dict[str, str]) -> Table:
    for name, text in derived.items():
        values = _evaluate(text, table, f"data.derived.{name}")
        table = table.with_columns({name: np.where(np.isfinite(values), values, np.nan)})
    return table


def assign_roles(
    data: Data, table: Table, in_optimize: Iterable[str] = (), in_gains: Iterable[str] = ()
) -> tuple[Roles, Table]:
    """The roles, and the table with its derived columns. The last two are names that the rest of the study uses."""
    if table.frame.empty:
        raise InputError(f"{table.label} has no rows.")
    if taken := [name for name in data.derived if matches(name, list(table.frame))]:
        raise InputError(f"data.derived: {table.label} already has a column {quoted(taken)}. Choose another name.")
    table = derive(table, data.derived)
    known = list(table.frame)

    def named(key: str, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(find(name, known, f"data.{key}, in {table.label}") for name in names))

    targets, group, ignored = named("targets", data.targets), named("group", data.group), named("ignore", data.ignore)
    time = named("time", (data.time,))[0] if data.time else None
    ranges = {named("ranges", (name,))[0]: limits for name, limits in data.ranges.items()}
    for target in targets:
        _require_numbers(table, target)

    def reads_target(name: str) -> bool:
        parts = formula(data.derived[name]).names if name in data.derived else []
        return name in targets or any(reads_target(find(part, known, name)) for part in parts)

    if inputs := named("inputs", data.inputs):
        if circular := [name for name in inputs if reads_target(name)]:
            raise InputError(f"data.inputs: {quoted(circular)} is a target, or is derived from one.")
        if stamps := [name for name in sources_of(inputs, data.derived, known) if _is_stamp(table, name)]:
            raise InputError(f"data.inputs: {quoted(stamps)} holds time stamps. Name it under data.time instead.")
    else:
        # A lone group column is a label, such as a batch number. Several describe a recipe, and stay inputs.
        others = {*ignored, time, *(group if len(group) == 1 else ())}
        inputs = tuple(name for name in known if not (name in others or reads_target(name) or _is_stamp(table, name)))
    if not inputs:
        raise InputError(f"{table.label} has no column left to predict {quoted(targets)} from.")
    if texts := [name for name in ranges if not pd.api.types.is_numeric_dtype(table.frame[name])]:
        raise InputError(f"data.ranges: {quoted(texts)} holds text, so it has no range.")
    named("match_case", tuple(data.match_case))
    meets_keep(table, data)  # a mistake in either shows before anything starts
    excluded(table, data)

    def with_sources(names: Iterable[str]) -> frozenset[str]:
        columns = [column for name in names for column in matches(name, known)]
        return frozenset([*columns, *sources_of(columns, data.derived, known)])

    optimised = with_sources(in_optimize)
    asked_for = optimised | with_sources([*data.inputs, *in_gains, *(name for name in inputs if name in data.derived)])
    return Roles(inputs, targets, time, group, data.derived, ranges, asked_for, optimised), table


def _is_stamp(table: Table, name: str) -> bool:
    return pd.api.types.is_datetime64_any_dtype(table.frame[name])


def _require_numbers(table: Table, target: str) -> None:
    cells = table.frame[target]
    if cells.isna().all():
        raise InputError(f"{table.label} has no usable values in '{target}': every cell is empty.")
    if not pd.api.types.is_float_dtype(cells):
        first = int(np.argmax(cells.notna() & pd.to_numeric(cells.astype(str), errors="coerce").isna()))
        raise InputError(
            f"There are no usable values in '{target}': a target must hold numbers, "
            f"and {table.place(first)} has '{cells.iloc[first]}'."
        )
