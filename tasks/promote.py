"""Enter a model in the registry. A retraining stores its results first, and only then changes the champion."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from setpoint.common.errors import InputError
from setpoint.preflight import LoadedTable
from setpoint.results.folder import publish
from setpoint.results.manifest import copy_files, summary_in, write_summary
from setpoint.results.replacing import ClashError
from setpoint.retraining.current import Current
from setpoint.retraining.fingerprints import fingerprints
from setpoint.retraining.summary import RetrainingSummary
from setpoint.tasks.challenge import Champion
from setpoint.tasks.report import Decided, Modelled, write_report
from setpoint.tasks.stage import Run, stage
from setpoint.tracking import registry
from setpoint.tracking.champion import DecisionRecord, RegistryState
from setpoint.tracking.keys import METRIC_NAMES
from setpoint.training.evaluation import Assessment

_BRIEF = ("study-as-run.yaml", METRIC_NAMES, "drift.csv", "setpoints.csv")


@stage
def register(run: Run, loaded: LoadedTable, assessment: Assessment) -> None:
    """A study's first sound model becomes its champion. A later run never displaces one."""
    version = registry.register(run.tracker, replace(fingerprints(run.study, loaded), results=run.tracker.run_id))
    model = registry.Registered(run.tracker.store, run.study.name)
    if not assessment.no_skill and model.state().version is None:
        model.promote(version)


def deliver_champion(run: Run, champion: Champion) -> None:
    """A run that keeps the champion has that model among its results, and not the challenger."""
    shutil.rmtree(run.draft / "model", ignore_errors=True)
    shutil.copytree(champion.folder / "model", run.draft / "model")


@stage
def record_outcome(
    run: Run, modelled: Modelled | None, decided: Decided | None, summary: RetrainingSummary, in_brief: bool
) -> None:
    """`in_brief`: the store gets the decision and the set points alone, or a frequent schedule would fill it."""
    write_report(run, modelled, decided, summary)
    with tempfile.TemporaryDirectory() as scratch:
        if in_brief:
            copy_files((name for name in _BRIEF if (run.draft / name).exists()), run.draft, Path(scratch))
            write_summary(summary_in(run.draft), Path(scratch))
        run.tracker.log_results(Path(scratch) if in_brief else run.draft)
    run.tracker.log(params={"decision": summary.decision, "reason": summary.verdict.reason})


@stage
def apply_decision(run: Run, state: RegistryState, record: DecisionRecord, promoted: bool, out: Path | None) -> Path:
    """`record` names this run, if its recommendation is to be the current one."""
    model = registry.Registered(run.tracker.store, run.study.name)
    if model.state().version != state.version:
        raise InputError(f"The champion of '{model.name}' was changed meanwhile, and stays. Retrain again.")
    try:
        _change_registry(run, model, state, record, promoted)
    except ClashError as error:  # a file in `current/` was edited while this ran
        raise ClashError(f"{error} The new results are in MLflow run {run.tracker.run_id}.") from None
    return publish(run.draft, out, run.study.name)  # after the promotion, so that no summary claims one that failed


def _change_registry(
    run: Run, model: registry.Registered, state: RegistryState, record: DecisionRecord, promoted: bool
) -> None:
    current = Current.of(run.study.name)
    if promoted:
        with current.replaced(run.draft):
            model.promote(registry.register(run.tracker, replace(record, previous=state.version or "", withdrawn="")))
    elif state.version is None:
        registry.register(run.tracker, record)
        model.write_record(None, record)
    elif run.tracker.run_id in (record.results, record.waiting):
        with current.replaced(run.draft):
            model.write_record(state.version, record)
    else:
        model.write_record(state.version, record)
