"""What the inspection has found and decided so far."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from setpoint.common.columns import sources_of
from setpoint.common.errors import Finding
from setpoint.common.wording import count, quoted
from setpoint.data.roles import Roles
from setpoint.data.table import Table


class Inspection:
    """Masks are over the rows of `table`, which only ever loses rows before the first reading is judged."""

    def __init__(self, table: Table, roles: Roles, ordered: bool) -> None:
        self.table = table  # in time order, and with what is no reading made missing
        self.roles, self.ordered = roles, ordered
        self.read = len(table.frame) + len(table.rejected)
        self.origin = np.arange(len(table.frame))  # each row's position in the table as it was given
        self.seconds: np.ndarray | None = None
        self.findings: list[Finding] = []
        self.flags: dict[str, np.ndarray] = {}  # for each code, the rows of the given table that it is about
        self.dropped: dict[str, str] = {}  # inputs, each with the reason
        self.removed: dict[str, np.ndarray] = {}  # rows by reason; the first that applies is given
        self.unmeasured: dict[str, np.ndarray] = {}  # rows in which a target is no measurement, by reason
        self._given = table

    @property
    def label(self) -> str:
        return self._given.label

    @property
    def inputs(self) -> list[str]:
        return [name for name in self.roles.inputs if name not in self.dropped]

    @property
    def sources(self) -> list[str]:
        return sources_of(self.inputs, self.roles.derived, list(self.table.frame))

    @property
    def remaining(self) -> np.ndarray:
        return ~self.union(self.removed.values())

    @property
    def measured(self) -> np.ndarray:
        return self.union(map(np.isfinite, self.numeric(self.roles.targets).values()))

    @property
    def kept(self) -> np.ndarray:
        """The dataset's rows. In time order, those without a measurement stay as history."""
        return self.remaining & (self.ordered | self.measured)

    def numeric(self, names: Iterable[str]) -> dict[str, np.ndarray]:
        columns = ((name, self.table.frame[name]) for name in names)
        return {name: cells.to_numpy(float) for name, cells in columns if pd.api.types.is_numeric_dtype(cells)}

    def union(self, masks: Iterable[np.ndarray]) -> np.ndarray:
        either = np.zeros(len(self.origin), bool)
        for mask in masks:
            either |= mask
        return either

    def note(self, code: str, message: str, rows: np.ndarray | None = None) -> None:
        """Without `rows`, the finding is about whole columns."""
        self.findings.append(Finding(code, message))
        flags = self.flags.setdefault(code, np.zeros(len(self._given.frame), bool))
        flags[self.origin if rows is None else self.origin[rows]] = True

    def note_cells(self, code: str, masks: dict[str, np.ndarray], seen: str, done: str) -> None:
        """One finding for all the columns that have this fault."""
        if masks:
            rows = self.union(masks.values())
            self.note(code, f"{subject(list(masks))} {seen} in {self.counted(rows)}; {done}.", rows)

    def counted(self, rows: np.ndarray) -> str:
        return f"{count(int(rows.sum()), 'row')} (first: {self.table.place(int(rows.argmax()))})"

    def blank(self, masks: dict[str, np.ndarray], reason: str) -> None:
        """Make these cells missing. `reason` is given for a row that thereby loses its last measured target."""
        self.table = self.table.with_columns({name: self.table.frame[name].mask(masks[name]) for name in masks})
        if of_targets := [masks[name] for name in self.roles.targets if name in masks]:
            self.unmeasured[reason] = self.union(of_targets)


def subject(names: list[str]) -> str:
    return f"{quoted(names)} {'is' if len(names) == 1 else 'are'}"
