"""Which levels of a category with properties the study allows, so that a level and its properties move as one."""

from dataclasses import replace

import numpy as np

from setpoint.common.columns import UNSEEN, Columns
from setpoint.common.errors import InputError
from setpoint.common.wording import assignments, quoted
from setpoint.decision.problem.variables import Variable
from setpoint.effects.properties import PropertyTable, category_properties


def property_tables(raw: np.ndarray, columns: Columns) -> list[PropertyTable]:
    found, tables = category_properties(raw, columns.text_sources), []
    for category in sorted(set(found.values())):
        properties = [column for column in found if found[column] == category]
        tables.append(PropertyTable.of(raw, category, properties, len(columns.levels[columns.sources[category]])))
    return tables


def at_levels(variable: Variable, tables: list[PropertyTable], columns: Columns) -> Variable:
    """A decision that is a property takes only the values that some level has."""
    for table in (table for table in tables if variable.column in table.columns[1:]):
        values = table.values(variable.column)
        if not len(options := np.unique(values[variable.allows(values)])):
            category = columns.sources[table.columns[0]]
            raise InputError(
                f"optimize.decisions.{variable.name}: it is a property of '{category}', and no '{category}' has a "
                "value that it may take. Widen its range, or write `auto`."
            )
        return replace(variable, low=options[0], high=options[-1], options=options, step=0.0, bands=None)
    return variable


def allowed_levels(
    table: PropertyTable, given: dict[int, float], variables: list[Variable], columns: Columns
) -> PropertyTable:
    """Those that agree with the `given` values, fixed or of a scenario, and with the decisions' ranges."""
    category = table.columns[0]
    decided = [variable for variable in variables if variable.column in table.columns]
    given = {column: value for column, value in given.items() if column in table.columns}
    moved = [variable.column for variable in decided]
    levels = table.levels.copy()
    if category in (*moved, *given):  # for a level that was never run, the study's word stands
        for column, value in (given | {variable.column: variable.low for variable in decided}).items():
            levels[np.isnan(table.values(column)), table.columns.index(column)] = value
    levels[np.isnan(levels) & columns.text_sources[table.columns]] = UNSEEN
    filled = replace(table, levels=levels, leading=moved if moved and category not in moved else [category])
    agrees = [np.isclose(filled.values(column), value, atol=0) for column, value in given.items()]
    agrees += [variable.allows(filled.values(variable.column)) for variable in decided]
    if not (kept := np.all([np.ones(len(levels), bool), *agrees], axis=0)).any():
        raise InputError(_contradiction(table, given, decided, columns))
    return filled.only(kept)


def _contradiction(table: PropertyTable, given: dict[int, float], decided: list[Variable], columns: Columns) -> str:
    def shown(settings: dict[int, float]) -> str:
        names = [columns.sources[column] for column in settings]
        pairs = zip(names, settings.values(), strict=True)
        return assignments((n, columns.levels[n][int(v)] if n in columns.levels else v) for n, v in pairs)

    category, *properties = (columns.sources[column] for column in table.columns)
    asked = [shown(given)] * bool(given) + [f"a setting that '{variable.name}' may take" for variable in decided]
    message = f"optimize: in the data '{category}' fixes {quoted(properties)}, and none has {' with '.join(asked)}."
    if table.columns[0] in given:
        level = table.levels[table.levels[:, 0] == given[table.columns[0]]][0]
        message += f" They have {shown({c: v for c, v in zip(table.columns, level, strict=True) if np.isfinite(v)})}."
    return f"{message} Set only '{category}', and the rest follows."
