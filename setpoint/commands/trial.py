"""`setpoint trial`: a plan that a shift can follow. It needs no Prefect."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import get_args

import pandas as pd
from threadpoolctl import threadpool_limits

from setpoint.commands.load import load
from setpoint.common.errors import InputError
from setpoint.common.wording import quoted
from setpoint.predictor.predictor import Predictor
from setpoint.preflight import load_table
from setpoint.results.folder import choose_folder, inputs_of, publish, require_no_model, staging
from setpoint.results.manifest import SUMMARY
from setpoint.results.result import Result
from setpoint.results.summary import Summary
from setpoint.results.tables import write_table
from setpoint.study.loading import load_study
from setpoint.study.schema import Study
from setpoint.tracking.keys import METRIC_NAMES
from setpoint.trials import sheet
from setpoint.trials.aim import NothingToTryError
from setpoint.trials.calendar import Calendar
from setpoint.trials.plan import TrialKind
from setpoint.trials.planning import plan_trial
from setpoint.trials.posing import problem_now


def trial(
    study: str | Path | Study,
    model: str | Path | Predictor,
    data: pd.DataFrame | None = None,
    *,
    start: str | float | date | None = None,
    kind: TrialKind | None = None,
    out: str | Path | None = None,
    overrides: Sequence[str] = (),
) -> Result:
    """The plan is `result.table("trial")`. `data` stands in for `data.path`."""
    study = load_study(study, overrides)
    if kind not in (None, *get_args(TrialKind)):
        raise InputError(f"--kind {kind}: choose among {quoted(get_args(TrialKind))}.")
    require_no_model(out, "a trial's plan")
    folder = choose_folder(out, [SUMMARY, sheet.SHEET, sheet.PAGE, METRIC_NAMES], inputs_of(study))
    predictor = model if isinstance(model, Predictor) else load(model)
    calendar = Calendar.of(loaded := load_table(study, data))
    first = None if start is None else calendar.start_at(str(start) if isinstance(start, date) else start)
    summary, plan = Summary(name=study.name, data_hash=loaded.digest, warnings=[]).captioned(loaded.captions), None
    with threadpool_limits(1):  # the same plan on any number of cores
        problem, findings = problem_now(study, predictor, loaded)
        try:
            plan, cautions = plan_trial(problem, calendar, first, kind)
            summary = replace(summary, trial=plan.model_dump(), schedule=sheet.schedule(plan, calendar))
            summary = replace(summary, warnings=[*findings, *cautions])
        except NothingToTryError as reason:
            summary = replace(summary, status="no_recommendation", refusal=str(reason), warnings=findings)
    from setpoint.trials.records import record_plan  # only now, so that a mistake does not wait for MLflow

    with staging(folder) as draft:
        if plan:
            write_table(sheet.sheet(plan, calendar), draft / sheet.SHEET)
            (draft / sheet.PAGE).write_text(sheet.page(plan, calendar, summary), encoding="utf-8")
        record_plan(study, plan, summary, draft)
        return Result(publish(draft, folder, f"{study.name}-trial"))
