"""End a retraining: store its results, and only then change the registry."""

from dataclasses import replace
from pathlib import Path

from setpoint.errors import InputError
from setpoint.results.folder import publish
from setpoint.results.replacing import ClashError
from setpoint.tasks.report import Decided, Modelled, write_report
from setpoint.tasks.stage import Run, stage
from setpoint.tracking import registry
from setpoint.tracking.standing import Note, Standing
from setpoint.upkeep.current import Current
from setpoint.upkeep.news import News


@stage
def record_outcome(run: Run, modelled: Modelled | None, decided: Decided | None, news: News) -> None:
    write_report(run, modelled, decided, news)
    run.tracker.log_results(run.draft)
    run.tracker.log(params={"decision": news.decision, "reason": news.verdict.reason})


@stage
def settle(run: Run, standing: Standing, note: Note, promoted: bool, out: Path | None) -> Path:
    """`note.results` is this run, if its recommendation is to be the current one."""
    model = registry.Registered(run.tracker.store, run.study.name)
    if model.standing().version != standing.version:
        raise InputError(f"The champion of '{model.name}' was changed meanwhile, and stays. Retrain again.")
    try:
        _change_registry(run, model, standing, note, promoted)
    except ClashError as error:  # a file in `current/` was edited while this ran
        raise ClashError(f"{error} The new results are in MLflow run {run.tracker.run_id}.") from None
    return publish(run.draft, out, run.study.name)  # after the promotion, so that no summary claims one that failed


def _change_registry(run: Run, model: registry.Registered, standing: Standing, note: Note, promoted: bool) -> None:
    current = Current.of(run.study.name)
    if promoted:
        with current.replaced(run.draft):
            model.crown(registry.register(run.tracker, replace(note, previous=standing.version or "", withdrawn="")))
    elif standing.version is None:
        registry.register(run.tracker, note)
        model.write(None, note)
    elif note.results == run.tracker.run_id:
        with current.replaced(run.draft):
            model.write(standing.version, note)
    else:
        model.write(standing.version, note)
