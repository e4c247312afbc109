"""Enter a model in the registry. A retraining stores its results first, and only then changes the champion."""

from dataclasses import replace
from pathlib import Path

from setpoint.common.errors import InputError
from setpoint.preflight import LoadedTable
from setpoint.results.folder import publish
from setpoint.results.replacing import ClashError
from setpoint.retraining.current import Current
from setpoint.retraining.fingerprints import fingerprints
from setpoint.retraining.summary import RetrainingSummary
from setpoint.tasks.report import Decided, Modelled, write_report
from setpoint.tasks.stage import Run, stage
from setpoint.tracking import registry
from setpoint.tracking.champion import DecisionRecord, RegistryState
from setpoint.training.evaluation import Assessment


@stage
def register(run: Run, loaded: LoadedTable, assessment: Assessment) -> None:
    """A study's first sound model becomes its champion. A later run never displaces one."""
    version = registry.register(run.tracker, replace(fingerprints(run.study, loaded), results=run.tracker.run_id))
    model = registry.Registered(run.tracker.store, run.study.name)
    if not assessment.no_skill and model.standing().version is None:
        model.crown(version)


@stage
def record_outcome(run: Run, modelled: Modelled | None, decided: Decided | None, news: RetrainingSummary) -> None:
    write_report(run, modelled, decided, news)
    run.tracker.log_results(run.draft)
    run.tracker.log(params={"decision": news.decision, "reason": news.verdict.reason})


@stage
def settle(run: Run, standing: RegistryState, note: DecisionRecord, promoted: bool, out: Path | None) -> Path:
    """`note.results` is this run, if its recommendation is to be the current one."""
    model = registry.Registered(run.tracker.store, run.study.name)
    if model.standing().version != standing.version:
        raise InputError(f"The champion of '{model.name}' was changed meanwhile, and stays. Retrain again.")
    try:
        _change_registry(run, model, standing, note, promoted)
    except ClashError as error:  # a file in `current/` was edited while this ran
        raise ClashError(f"{error} The new results are in MLflow run {run.tracker.run_id}.") from None
    return publish(run.draft, out, run.study.name)  # after the promotion, so that no summary claims one that failed


def _change_registry(
    run: Run, model: registry.Registered, standing: RegistryState, note: DecisionRecord, promoted: bool
) -> None:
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
