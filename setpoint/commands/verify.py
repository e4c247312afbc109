"""`setpoint verify`: what a trial showed. It needs no Prefect, and no model."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from pydantic import ValidationError

from setpoint.common.errors import InputError
from setpoint.preflight import load_table
from setpoint.results.folder import choose_folder, inputs_of, publish, require_no_model, staging
from setpoint.results.manifest import SUMMARY, summary_in
from setpoint.results.result import Result
from setpoint.results.summary import Summary
from setpoint.study.loading import load_study
from setpoint.study.schema import Study
from setpoint.tracking.keys import METRIC_NAMES
from setpoint.trials import verdict_page
from setpoint.trials.calendar import Calendar
from setpoint.trials.outcome import TrialOutcome
from setpoint.trials.plan import TrialPlan
from setpoint.trials.verdict import departures, how_followed, judge

PAGE = "report.html"


def verify(
    study: str | Path | Study,
    trial: str | Path | Result,
    data: pd.DataFrame | None = None,
    *,
    out: str | Path | None = None,
    overrides: Sequence[str] = (),
) -> Result:
    """`trial` is what `setpoint.trial` gave, or its folder. The goals and limits are those of the plan."""
    study, planned = load_study(study, overrides), Path(trial.folder if isinstance(trial, Result) else trial)
    if not (document := summary_in(planned)).get("trial"):
        raise InputError(f"--trial {planned}: no plan is there. Give the folder that `setpoint trial` wrote.")
    try:
        plan = TrialPlan(**document["trial"])
    except ValidationError:
        raise InputError(f"--trial {planned}: its summary.json was edited, or a newer setpoint wrote it.") from None
    require_no_model(out, "a verdict")
    folder = choose_folder(out, [SUMMARY, PAGE, METRIC_NAMES], [*inputs_of(study), planned / SUMMARY])
    loaded = load_table(study, data)
    outcome = TrialOutcome.of(plan, Calendar.of(loaded))
    judgement = judge(outcome, loaded.captions)
    summary = Summary(
        name=study.name,
        data_hash=loaded.digest,
        followed=how_followed(outcome),
        warnings=[*departures(outcome, judgement, loaded.captions), *loaded.inspection.findings],
        **judgement.as_summary(),
    ).captioned(loaded.captions)
    from setpoint.trials.records import record_verdict  # only now, so that a mistake does not wait for MLflow

    with staging(folder) as draft:
        (draft / PAGE).write_text(verdict_page.render(summary, outcome), encoding="utf-8")
        record_verdict(study, judgement, summary, draft, document.get("run_id"))
        return Result(publish(draft, folder, f"{study.name}-verify"))
