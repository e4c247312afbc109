"""One round of a campaign: from the study and its table to a run sheet."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from setpoint.common.errors import Finding, InputError
from setpoint.common.wording import count, quoted
from setpoint.experiments.batch import plan_batch
from setpoint.experiments.observations import Observations, read_experiments
from setpoint.experiments.sheet import REASONS, SHEET, explain, reasons_table, run_sheet
from setpoint.results.manifest import content_hash
from setpoint.results.summary import Summary
from setpoint.results.tables import write_table
from setpoint.study.captions import captions_of
from setpoint.study.schema import Study

MOST_RUNS = 100
_UNLIKELY = 0.25  # a run's chance of meeting the limits, below which the user is warned


@dataclass(frozen=True)
class Proposal:
    sheet: pd.DataFrame
    reasons: pd.DataFrame
    summary: Summary
    observations: Observations

    def write_tables(self, folder: Path) -> Summary:
        """Returns the summary that goes with them."""
        write_table(self.sheet, folder / SHEET)
        write_table(self.reasons, folder / REASONS)
        return replace(self.summary, sheet_hash=content_hash(folder / SHEET))


def propose(study: Study, data: pd.DataFrame | None, n: int) -> Proposal:
    """The next `n` experiments. `data` stands in for the study's table."""
    if not isinstance(n, Integral) or not 1 <= int(n) <= MOST_RUNS:
        raise InputError(f"-n {n}: ask for 1 to {MOST_RUNS} runs. For more, add these to the table and ask again.")
    if study.data is None:
        raise InputError("data: this is required, with at least `targets`.")
    if study.optimize is None:
        raise InputError("optimize: this is required, with `decisions` and `objectives`.")
    experiment_table = read_experiments(study, study.data, study.optimize, data)
    rng = np.random.default_rng([study.seed, experiment_table.rows])
    with threadpool_limits(1):  # the same sheet on any number of cores
        observations = Observations.of(experiment_table, study.data)
        batch = plan_batch(observations, int(n), rng)
        runs = explain(batch, observations)
    findings = [*batch.findings, *_sheet_findings(observations, runs), *observations.findings]
    summary = Summary(
        name=study.name,
        data_hash=experiment_table.digest,
        rows={"read": experiment_table.rows, "measured": observations.measured, "under_way": len(observations.pending)},
        held_out_r2={name: each.r2 for name, each in batch.surrogate.targets.items()} if batch.surrogate else {},
        suggestions=runs,
        warnings=findings,
    )
    summary = summary.captioned(captions_of(study, experiment_table.table.frame))
    sheet = run_sheet(runs, experiment_table.header, observations.constants)
    return Proposal(sheet, reasons_table(runs), summary, observations)


def _sheet_findings(observations: Observations, runs: list[dict[str, Any]]) -> Iterator[Finding]:
    if fixed := [variable.name for variable in observations.spec.variables if variable.low == variable.high]:
        yield Finding("decision_held", f"{quoted(fixed)} has only one value to choose from. Give it bounds or values.")
    chances = [run["chance_in_limits"] for run in runs]
    if risky := sum(chance is not None and chance < _UNLIKELY for chance in chances):
        message = f"{count(risky, 'run')} will probably break a limit on a target; see the chance beside each."
        yield Finding("limits_unlikely", message)
