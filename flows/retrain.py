"""Retraining: review the new rows, train a challenger, judge it, and refresh the recommendation."""

import tempfile
from pathlib import Path

from prefect import flow

from setpoint.flows.challenge import challenge
from setpoint.flows.optimize import decide
from setpoint.flows.request import FlowRequest
from setpoint.flows.running import FLOW_OPTIONS, resumable, started, store_retries
from setpoint.preflight import LoadedTable
from setpoint.results.manifest import summary_in
from setpoint.retraining.belief import Belief
from setpoint.retraining.current import Current
from setpoint.retraining.fingerprints import fingerprints, windowed
from setpoint.retraining.identity import require_own_champion
from setpoint.retraining.policy import (
    NO_CHAMPION,
    Outcome,
    RetrainingPolicy,
)
from setpoint.retraining.review import answers
from setpoint.retraining.rows_in_use import RowsInUse
from setpoint.retraining.summary import RetrainingSummary
from setpoint.retraining.unchanged import unchanged
from setpoint.tasks.challenge import (
    catch_up_champion,
    fetch_champion,
    review_new_rows,
)
from setpoint.tasks.promote import apply_decision, deliver_champion, record_outcome
from setpoint.tasks.read import read, record_inputs
from setpoint.tasks.stage import Run
from setpoint.tracking.faults import explained
from setpoint.tracking.registry import Registered


@flow(name="setpoint-retrain", **FLOW_OPTIONS)
@explained()
@store_retries()
def retrain_study(request: FlowRequest) -> Path:
    study = request.study
    with Current.of(study.name).lock():
        loaded = read(study, request.loaded)
        require_own_champion(study, lambda: loaded)  # another study may have taken the lock first
        if folder := unchanged(study, loaded, request.out):
            return folder
        with (
            started(request, "retrain", loaded.captions) as run,
            resumable(run, loaded) as run,
            tempfile.TemporaryDirectory() as scratch,
        ):
            return _retrain(run, windowed(loaded, study.retrain.window), Path(scratch), request.out)


def _retrain(run: Run, table: LoadedTable, scratch: Path, out: Path | None) -> Path:
    record_inputs(run, table)
    state = Registered(run.tracker.store, run.study.name).state()
    policy = RetrainingPolicy(state, fingerprints(run.study, table))
    champion = fetch_champion(state, scratch) if state.version else None
    rows = RowsInUse.of(table, champion.folder / "model" if champion else None)
    review, following = review_new_rows(run, rows.loaded, champion, policy) if champion else (NO_CHAMPION, None)
    challenged = challenge(run, rows, champion, review, following, policy)

    modelled, decided = challenged.modelled, None
    outcome: Outcome = "no recommendation"
    if modelled and challenged.verdict.promoted:
        outcome, decided = "promoted", decide(run, Belief(modelled.delivered.predictor))
    elif champion:
        deliver_champion(run, champion)
        modelled = None
        if answers(champion.predictor, run.study):
            outcome = "waited" if challenged.trained_nothing and not policy.question_changed else "recommended"
            decided = decide(run, catch_up_champion(run, rows.loaded, champion, review, following))
    before = summary_in(Current.of(run.study.name).folder)
    summary = RetrainingSummary(challenged.verdict, review, before, table.digest)
    record_outcome(run, modelled, decided, summary, in_brief=outcome == "waited")
    return apply_decision(run, state, policy.record(review, run.tracker.run_id, outcome), outcome == "promoted", out)
