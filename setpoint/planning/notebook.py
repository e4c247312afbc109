"""The study's table, read more leniently than for training: it may have no measurement yet, or no row at all."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from setpoint.data.assembly import assemble
from setpoint.data.reading.request import NoRowsError
from setpoint.data.roles import Roles, assign_roles, derive
from setpoint.data.table import Table
from setpoint.study.data import Data
from setpoint.study.mentions import in_gains, in_optimize
from setpoint.study.names import matches
from setpoint.study.optimize import Optimize, Value
from setpoint.study.schema import Study


@dataclass(frozen=True)
class Notebook:
    header: list[str]  # the table's own columns
    table: Table  # with the derived ones too; an empty table has one blank row
    roles: Roles
    rows: int
    digest: str


def open_notebook(study: Study, data: Data, section: Optimize, frame: pd.DataFrame | None) -> Notebook:
    table = _read(study, data, section, frame)
    header, rows, digest = list(table.frame), len(table.frame), table.digest()
    if not rows:
        table = Table(pd.DataFrame(np.nan, [0], header), pd.DataFrame({"file": ["The table"], "row": [2]}))
    empty = [name for name, cells in table.frame.items() if cells.dtype == float and cells.isna().all()]
    words = {name for name, value in named_values(section, empty) if isinstance(value, str)}
    table = table.with_columns({name: table.frame[name].astype("str") for name in words})
    # Training refuses a target without a value, so numbers stand in while the names are matched.
    stand_ins = {name: np.full(len(table.frame), 2.0 + place) for place, name in enumerate(empty) if name not in words}
    roles, _ = assign_roles(data, table.with_columns({**stand_ins}), in_optimize(study), in_gains(study))
    return Notebook(header, derive(table, data.derived), roles, rows, digest)


def named_values(section: Optimize, known: list[str]) -> list[tuple[str, Value]]:
    """Each value that the study asks for in one of these columns."""
    asked = [(name, value) for name, decision in section.decisions.items() for value in decision.values or ()]
    asked += [item for given in (section.fixed, *section.scenarios) for item in given.items()]
    return [(column, value) for name, value in asked for column in matches(name, known)]


def _read(study: Study, data: Data, section: Optimize, frame: pd.DataFrame | None) -> Table:
    if frame is None and not (data.path or data.url):
        names = [*data.inputs, *section.scenarios[0], *section.decisions, *section.fixed, *data.targets]
        frame = pd.DataFrame(columns=[name for name in dict.fromkeys(names) if name not in data.derived])
    try:
        return assemble(data, study.folder, frame)
    except NoRowsError as error:
        if not error.header:
            raise
        return assemble(data, study.folder, pd.DataFrame(columns=error.header))
