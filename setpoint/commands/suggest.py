"""`setpoint suggest`: the next experiments, as a run sheet. It needs neither Prefect nor MLflow."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from setpoint.common.errors import Finding, InputError
from setpoint.common.wording import count, quoted
from setpoint.experiments.batch import Batch
from setpoint.experiments.observations import Observations, read_experiments
from setpoint.experiments.sheet import REASONS, SHEET, explain, reasons_table, run_sheet
from setpoint.results.folder import choose_folder, inputs_of, publish, require_no_model, staging
from setpoint.results.manifest import SUMMARY, content_hash
from setpoint.results.result import Result
from setpoint.results.summary import Summary
from setpoint.results.tables import write_table
from setpoint.study.loading import load_study
from setpoint.study.schema import Study

MOST_RUNS = 100
_UNLIKELY = 0.25  # a run's chance of meeting the limits, below which the user is warned


def suggest(
    study: str | Path | Study,
    data: pd.DataFrame | None = None,
    n: int = 8,
    *,
    out: str | Path | None = None,
    overrides: Sequence[str] = (),
) -> Result:
    """The next `n` experiments. The run sheet is `result.table("suggestions")`."""
    study = load_study(study, overrides)
    require_no_model(out, "a run sheet")
    folder = choose_folder(out, [SUMMARY, SHEET, REASONS], inputs_of(study))
    if not isinstance(n, Integral) or not 1 <= int(n) <= MOST_RUNS:
        raise InputError(f"-n {n}: ask for 1 to {MOST_RUNS} runs. For more, add these to the table and ask again.")
    if study.data is None:
        raise InputError("data: this is required, with at least `targets`.")
    if study.optimize is None:
        raise InputError("optimize: this is required, with `decisions` and `objectives`.")
    experiment_table = read_experiments(study, study.data, study.optimize, data)
    rng = np.random.default_rng([study.seed, experiment_table.rows])
    with threadpool_limits(1):  # the same sheet on any number of cores
        observations = Observations.of(experiment_table, study.data, study.optimize)
        batch = Batch(observations, int(n), rng)
        runs = explain(batch, observations, rng)
    findings = [*batch.findings, *_sheet_findings(observations, runs), *observations.findings]
    with staging(folder) as draft:
        write_table(run_sheet(runs, experiment_table.header, observations.constants), draft / SHEET)
        write_table(reasons_table(runs), draft / REASONS)
        Summary(
            name=study.name,
            data_hash=experiment_table.digest,
            sheet_hash=content_hash(draft / SHEET),
            rows={
                "read": experiment_table.rows,
                "measured": observations.measured,
                "under_way": len(observations.pending),
            },
            held_out_r2={name: each.r2 for name, each in batch.surrogate.targets.items()} if batch.surrogate else {},
            suggestions=runs,
            warnings=findings,
        ).captioned(experiment_table.captions).write(draft)
        return Result(publish(draft, folder, f"{study.name}-suggest"))


def _sheet_findings(observations: Observations, runs: list[dict[str, Any]]) -> Iterator[Finding]:
    if fixed := [variable.name for variable in observations.spec.variables if variable.low == variable.high]:
        yield Finding("decision_held", f"{quoted(fixed)} has only one value to choose from. Give it bounds or values.")
    chances = [run["chance_in_limits"] for run in runs]
    if risky := sum(chance is not None and chance < _UNLIKELY for chance in chances):
        message = f"{count(risky, 'run')} will probably break a limit on a target; see the chance beside each."
        yield Finding("limits_unlikely", message)
