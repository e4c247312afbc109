"""`optimize.candidates`: a list of the runs that are possible."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from setpoint.common.errors import InputError
from setpoint.common.names import find, matches
from setpoint.data.reading.options import ExpectedColumns
from setpoint.data.table import Table
from setpoint.decision.problem.spec import OptimizationSpec, Scenario
from setpoint.effects.properties import with_properties
from setpoint.experiments.side_tables import read_side_table
from setpoint.study.optimize import Decision, Optimize

_KEY = "optimize.candidates"


@dataclass(frozen=True)
class CandidateList:
    table: Table

    @classmethod
    def read(cls, section: Optimize, folder: Path) -> "CandidateList | None":
        if not section.candidates:
            return None
        table = read_side_table(section.candidates, folder, _KEY, ExpectedColumns(named=list(section.decisions)))
        for name in section.decisions:
            cells = table.frame[find(name, list(table.frame), f"{_KEY} ({table.label} needs every decision)")]
            if len(blank := np.flatnonzero(cells.isna())):
                raise InputError(
                    f"{_KEY}: {table.place(int(blank[0]))} has no '{name}'. Fill it in, or remove the row."
                )
        return cls(table)

    def completed(self, section: Optimize) -> Optimize:
        """The section without the list. `auto` stands for what the list holds, whether or not it has been run."""
        decisions = {
            name: decision if decision.bounds or decision.values else _spanning(decision, self._cells(name))
            for name, decision in section.decisions.items()
        }
        return section.model_copy(update={"decisions": decisions, "candidates": None})

    def rows(self, spec: OptimizationSpec, scenario: Scenario) -> np.ndarray:
        """The raw rows that agree with the scenario and the fixed inputs. A blank cell agrees with anything."""
        frame, columns = self.table.frame, spec.columns
        listed = np.full((len(frame), len(columns.sources)), np.nan)
        for column, name in enumerate(columns.sources):
            if matches(name, list(frame)):
                cells = self._cells(name)
                if name not in columns.levels and not pd.api.types.is_numeric_dtype(cells):
                    raise InputError(f"{_KEY}: '{name}' holds numbers in the table, but not in {self.table.label}.")
                listed[:, column] = np.where(
                    cells.isna(), np.nan, columns.codes(name, cells) if name in columns.levels else cells
                )
        given = [*scenario.columns, *spec.fixed]
        agrees = np.isnan(listed[:, given]) | np.isclose(listed[:, given], scenario.row[given], atol=0)
        listed = listed[agrees.all(axis=1)]
        held = with_properties(np.where(np.isnan(listed), scenario.row, listed), scenario.tables)
        return np.where(np.isnan(listed), held, listed)

    def _cells(self, name: str) -> pd.Series:
        return self.table.frame[find(name, list(self.table.frame), _KEY)]


def _spanning(decision: Decision, cells: pd.Series) -> Decision:
    if pd.api.types.is_numeric_dtype(cells) and cells.nunique() > 1:
        return decision.model_copy(update={"bounds": (float(cells.min()), float(cells.max()))})
    return decision.model_copy(update={"values": tuple(cells.unique().tolist())})
