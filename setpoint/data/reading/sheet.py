"""Named columns of cells that are not typed yet, from one file or several."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from setpoint.data.reading.cells import Cells, GrowingCells
from setpoint.data.reading.request import require_within_limits
from setpoint.errors import Finding, InputError
from setpoint.study.names import matches
from setpoint.wording import quoted


@dataclass
class Sheet:
    files: list[str]
    columns: dict[str, Cells]
    rows: np.ndarray  # as an editor numbers them
    units: dict[str, str] = field(default_factory=dict)
    rejected: list[tuple[str, int, str]] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    semicolons: bool = False  # they hint at decimal commas
    starts: tuple[int, ...] = (0,)  # where each table begins; a file may hold several
    descriptions: dict[str, str] = field(default_factory=dict)
    habits: dict[str, str] = field(default_factory=dict)

    def place(self, position: int) -> str:
        return f"{self.files[np.searchsorted(self.starts, position, 'right') - 1]}, row {self.rows[position]}"

    def places(self) -> pd.DataFrame:
        files = pd.Categorical(self.files, list(dict.fromkeys(self.files)))
        return pd.DataFrame({"file": files.repeat(np.diff([*self.starts, len(self.rows)])), "row": self.rows})

    def note(self, code: str, message: str) -> None:
        self.findings.append(Finding(code, message))


def stacked(sheets: list[Sheet]) -> Sheet:
    """One below the other, with columns matched by name. The sheets are emptied on the way."""
    if len(sheets) == 1:
        return sheets[0]
    whole = Sheet([sheet.files[0] for sheet in sheets], {}, np.concatenate([sheet.rows for sheet in sheets]))
    whole.starts = tuple(np.cumsum([0, *(len(sheet.rows) for sheet in sheets[:-1])]))
    names: list[str] = []
    for sheet in sheets:
        _adopt_spelling(sheet, names)
        if names and sheet.columns and not set(names) & set(sheet.columns):
            raise InputError(
                f"{sheet.files[0]} shares no column with {whole.files[0]}: it has {quoted(sheet.columns)}."
            )
        names += [name for name in sheet.columns if name not in names]
        whole.rejected += sheet.rejected
        whole.findings += [finding for finding in sheet.findings if finding not in whole.findings]
        whole.descriptions = sheet.descriptions | whole.descriptions
        whole.semicolons |= sheet.semicolons
        for name, unit in sheet.units.items():
            if len(matches(unit, [whole.units.setdefault(name, unit)])) == 0:
                raise InputError(
                    f"{sheet.files[0]} gives '{name}' in {unit}, and an earlier file in {whole.units[name]}."
                )
    require_within_limits(f"{whole.files[0]} with the other files", len(whole.rows), len(names))
    if lacking := [sheet for sheet in sheets if len(sheet.columns) < len(names)]:
        absent = [name for name in names if any(name not in sheet.columns for sheet in lacking)]
        files = quoted(dict.fromkeys(sheet.files[0] for sheet in lacking))
        whole.note("files_differ", f"Not every file has {quoted(absent)}; in {files} those cells count as missing.")
    for name in names:
        column = GrowingCells()
        for sheet in sheets:
            cells = sheet.columns.pop(name, None)
            column.add(cells or Cells.of_numbers(np.full(len(sheet.rows), np.nan)))
        whole.columns[name] = column.done()
    return whole


def _adopt_spelling(sheet: Sheet, names: list[str]) -> None:
    free = [name for name in names if name not in sheet.columns]
    for own in [name for name in sheet.columns if name not in names]:
        if found := matches(own, free):
            free.remove(found[0])
            sheet.columns[found[0]] = sheet.columns.pop(own)
            if own in sheet.units:
                sheet.units[found[0]] = sheet.units.pop(own)
