"""`setpoint suggest`: the next experiments, as a run sheet. It needs neither Prefect nor MLflow."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from setpoint.errors import Finding, InputError
from setpoint.planning.batch import Batch
from setpoint.planning.experience import Experience
from setpoint.planning.notebook import open_notebook
from setpoint.planning.reasons import explain
from setpoint.planning.sheet import REASONS, SHEET, reasons_table, run_sheet
from setpoint.results.expected import inputs_of
from setpoint.results.folder import choose_folder, publish, require_no_model, staging
from setpoint.results.manifest import SUMMARY, content_hash, write_summary
from setpoint.results.result import DONE, Result
from setpoint.results.tables import write_table
from setpoint.study.loading import load_study
from setpoint.study.schema import Study
from setpoint.wording import count, quoted

MOST_RUNS = 100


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
    notebook = open_notebook(study, study.data, study.optimize, data)
    rng = np.random.default_rng([study.seed, notebook.rows])
    with threadpool_limits(1):  # the same sheet on any number of cores
        experience = Experience.of(notebook, study.data, study.optimize)
        batch = Batch(experience, int(n), rng)
        runs = explain(batch, experience, rng)
    findings = [*batch.findings, *_doubts(experience, runs), *experience.findings]
    with staging(folder) as draft:
        write_table(run_sheet(runs, notebook.header, experience.constants), draft / SHEET)
        write_table(reasons_table(runs), draft / REASONS)
        summary = {
            "name": study.name,
            "status": DONE,
            "data_hash": notebook.digest,
            "sheet_hash": content_hash(draft / SHEET),
            "rows": {"read": notebook.rows, "measured": experience.measured, "under_way": len(experience.pending)},
            "held_out_r2": {name: each.r2 for name, each in batch.belief.targets.items()} if batch.belief else {},
            "suggestions": runs,
            "warnings": list(map(asdict, findings)),
        }
        write_summary(summary, draft)
        return Result(publish(draft, folder, f"{study.name}-suggest"))


def _doubts(experience: Experience, runs: list[dict[str, Any]]) -> Iterator[Finding]:
    if still := [variable.name for variable in experience.question.variables if variable.low == variable.high]:
        yield Finding("decision_held", f"{quoted(still)} has only one value to choose from. Give it bounds or values.")
    chances = [run["chance_in_limits"] for run in runs]
    if risky := sum(chance is not None and chance < 0.25 for chance in chances):
        message = f"{count(risky, 'run')} will probably break a limit on a target; see the chance beside each."
        yield Finding("limits_unlikely", message)
