"""`setpoint suggest`: the next experiments, as a run sheet. It needs no Prefect."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from setpoint.experiments.proposal import propose
from setpoint.experiments.sheet import REASONS, SHEET
from setpoint.results.folder import choose_folder, inputs_of, publish, require_no_model, staging
from setpoint.results.manifest import SUMMARY
from setpoint.results.result import Result
from setpoint.study.loading import load_study
from setpoint.study.schema import Study
from setpoint.tracking.keys import METRIC_NAMES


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
    folder = choose_folder(out, [SUMMARY, SHEET, REASONS, METRIC_NAMES], inputs_of(study))
    proposal = propose(study, data, n)
    from setpoint.experiments.rounds import record_round  # only now, so that a mistake does not wait for MLflow

    with staging(folder) as draft:
        record_round(study, proposal, proposal.write_tables(draft), draft)
        return Result(publish(draft, folder, f"{study.name}-suggest"))
