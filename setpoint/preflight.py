"""All that can be read and checked without a framework, so that a mistake is reported at once."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from setpoint.common.arrays import evenly
from setpoint.common.captions import Captions
from setpoint.common.errors import InputError
from setpoint.data.assembly import assemble
from setpoint.data.quality.checks import Evaluate
from setpoint.data.quality.column_profile import ColumnProfile
from setpoint.data.quality.inspection import Inspection
from setpoint.data.quality.steps import inspect
from setpoint.data.roles import Roles, assign_roles
from setpoint.data.table import Table
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.predictor.domain import MOST_ROWS, Sample
from setpoint.study.captions import checked_captions
from setpoint.study.data import Data
from setpoint.study.schema import Study, in_gains, in_optimize
from setpoint.training.declared_gains import declared_signs


@dataclass(frozen=True)
class LoadedTable:
    data: Data
    table: Table
    roles: Roles
    digest: str
    captions: Captions

    @cached_property
    def inspection(self) -> Inspection:
        """What the checks found, and the table as they left it. They run directly, unless `inspect_with` came first."""
        return inspect(self.table, self.roles, self.data)

    def inspect_with(self, evaluate: Evaluate) -> None:
        """Make `inspection` from this evaluator's results."""
        vars(self)["inspection"] = inspect(self.table, self.roles, self.data, evaluate)

    @cached_property
    def profiles(self) -> dict[str, ColumnProfile]:
        """Of the columns that a model reads, and of its targets: in the rows that remain, with no cell blanked."""
        found = self.inspection
        rows = found.origin[found.remaining]
        return {name: ColumnProfile.of(self.table.frame[name].iloc[rows]) for name in (*found.sources, *found.targets)}


def load_table(study: Study, frame: pd.DataFrame | None = None) -> LoadedTable:
    if study.data is None:
        raise InputError("data: this is required. A study with only `optimize` goes to `setpoint optimize --model`.")
    table = assemble(study.data, study.folder, frame)
    digest = table.digest()
    roles, table = assign_roles(study.data, table, in_optimize(study), in_gains(study))
    if study.model.gains:
        declared_signs(study.model.gains, roles.columns(table.frame), roles.targets)
    if study.optimize:
        columns, sample = roles.columns(table.frame), table.frame.iloc[evenly(len(table.frame), MOST_ROWS)]
        real = Sample(columns.raw(sample), sample[list(roles.targets)].to_numpy())
        OptimizationSpec(study.optimize, columns, roles.targets, real)
    return LoadedTable(study.data, table, roles, digest, checked_captions(study, table.frame, table.label))
