"""The state of a table's inspection: what the checks have found so far, and what was done about it."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd

from setpoint.common.columns import sources_of
from setpoint.common.errors import Finding
from setpoint.common.wording import count
from setpoint.data.quality.checks import ALL_ROWS, Check, Detector, Evaluate, Faults, Rows, numeric_columns
from setpoint.data.roles import Roles
from setpoint.data.table import Table
from setpoint.study.data import Data

NO_TARGET = "no measured target"


class Inspection:
    """Masks are over the rows of `table`, which loses rows only while its time stamps are checked."""

    def __init__(self, table: Table, roles: Roles, data: Data, evaluate: Evaluate) -> None:
        self.table = table  # in time order, and with invalid readings made missing
        self.roles, self.data, self.label = roles, data, table.label
        self.ordered = data.ordered or roles.time is not None
        self.read = len(table.frame) + len(table.rejected)
        self.origin = np.arange(len(table.frame))  # each row's position in the table as it was given
        self.seconds: np.ndarray | None = None
        self.findings: list[Finding] = []
        self.dropped: dict[str, str] = {}  # inputs, each with the reason
        self.removed: dict[str, np.ndarray] = {}  # rows by reason; the first that applies is given
        self.unmeasured: dict[str, np.ndarray] = {}  # rows in which a target is no measurement, by reason
        self.error = ""  # why no model can be trained on this table
        self._evaluate = evaluate

    def check(
        self,
        expectation: Detector,
        rows: Rows = ALL_ROWS,
        severity: Literal["warning", "critical"] = "warning",
        **kwargs: Any,
    ) -> Faults:
        """Evaluate one expectation on the table as the earlier steps have left it."""
        return self._evaluate(self.table.frame, rows, Check(expectation.__name__, kwargs, severity))

    @property
    def inputs(self) -> list[str]:
        return [name for name in self.roles.inputs if name not in self.dropped]

    @property
    def targets(self) -> list[str]:
        return list(self.roles.targets)

    @property
    def sources(self) -> list[str]:
        return sources_of(self.inputs, self.roles.derived, list(self.table.frame))

    @property
    def remaining(self) -> np.ndarray:
        return ~self.union(self.removed.values())

    @property
    def measured(self) -> np.ndarray:
        """The rows with a target. It is known once the inspection is over."""
        return ~self.unmeasured[NO_TARGET]

    @property
    def kept(self) -> np.ndarray:
        """The dataset's rows. In time order, those without a measurement stay as history."""
        return self.remaining & (self.ordered | self.measured)

    def rejected(self) -> pd.DataFrame:
        """Every row that was read and is not used, with one reason."""
        masks = self.removed | {reason: rows & ~self.measured for reason, rows in self.unmeasured.items()}
        unused = self.union(masks.values())
        first = np.argmax([rows[unused] for rows in masks.values()], axis=0)
        listed = self.table.places[unused].assign(reason=np.array(list(masks), object)[first])
        return pd.concat([self.table.rejected, listed], ignore_index=True)

    def numeric(self, names: Iterable[str]) -> dict[str, np.ndarray]:
        return numeric_columns(self.table.frame, names)

    def union(self, masks: Iterable[np.ndarray]) -> np.ndarray:
        either = np.zeros(len(self.origin), bool)
        for mask in masks:
            either |= mask
        return either

    def counted(self, faults: Faults) -> str:
        rows = self.union(faults.values())
        return f"{count(int(rows.sum()), 'row')} (first: {self.table.place(int(rows.argmax()))})"

    def warn(self, code: str, message: str) -> None:
        self.findings.append(Finding(code, message))

    def blank(self, masks: Faults, fault: str, reason: str) -> None:
        """Make these cells missing for their `fault`. `reason` is for a row that thereby loses its last target."""
        self.table = self.table.blanking(masks, fault)
        if of_targets := [masks[name] for name in self.roles.targets if name in masks]:
            self.unmeasured[reason] = self.union(of_targets) | self.unmeasured.get(reason, False)

    def delete(self, faults: Faults, reason: str) -> None:
        """For rows that leave no gap in time, and so must go before the timeline is drawn."""
        rows = self.union(faults.values())
        self.table, self.origin = self.table.rejecting(rows, reason), self.origin[~rows]

    def take(self, positions: np.ndarray) -> None:
        self.table, self.origin = self.table.taking(positions), self.origin[positions]
