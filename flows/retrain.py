"""Retraining: review the new rows, train a challenger, judge it, and refresh the recommendation."""

import tempfile
from pathlib import Path

from prefect import flow

from setpoint.effects.catching_up import is_of_a_log, old_picture
from setpoint.flows.request import FlowRequest
from setpoint.flows.running import FLOW_OPTIONS, resumable, started, store_retries
from setpoint.flows.study import begin_model, decide, finish_model
from setpoint.preflight import LoadedTable
from setpoint.results.manifest import summary_in
from setpoint.retraining.challenger import ChallengerVerdict
from setpoint.retraining.current import Current
from setpoint.retraining.fingerprints import fingerprints, windowed
from setpoint.retraining.identity import require_own_champion
from setpoint.retraining.policy import NO_CHAMPION, RetrainingPolicy, can_test_on_new_rows, judge_by_test_error
from setpoint.retraining.review import Review, answers
from setpoint.retraining.summary import RetrainingSummary
from setpoint.retraining.unchanged import unchanged
from setpoint.tasks.challenge import (
    Champion,
    compare_with_champion,
    fetch_champion,
    has_enough_test_rows,
    hold_back_new_rows,
    review_new_rows,
)
from setpoint.tasks.prepare import Prepared, clean_and_split, validate
from setpoint.tasks.promote import apply_decision, deliver_champion, record_outcome
from setpoint.tasks.read import read, record_inputs
from setpoint.tasks.report import Modelled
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
            started(request, "retrain") as run,
            resumable(run, loaded) as run,
            tempfile.TemporaryDirectory() as scratch,
        ):
            return _retrain(run, windowed(loaded, study.retrain.window), Path(scratch), request.out)


def _retrain(run: Run, loaded: LoadedTable, scratch: Path, out: Path | None) -> Path:
    record_inputs(run, loaded)
    state = Registered(run.tracker.store, run.study.name).state()
    policy = RetrainingPolicy(state, fingerprints(run.study, loaded))
    champion = fetch_champion(state, scratch) if state.version else None
    review = review_new_rows(run, loaded, champion, policy.recipe_changed) if champion else NO_CHAMPION
    verdict, modelled = _challenge(run, loaded, champion, review, policy)

    advisor = modelled.delivered.predictor if modelled and verdict.promoted else None
    if champion and not verdict.promoted:
        deliver_champion(run, champion)
        modelled, advisor = None, champion.predictor if answers(champion.predictor, run.study) else None
        if advisor and run.study.optimize and is_of_a_log(advisor):
            run.findings.append(old_picture(advisor, "`setpoint optimize` advises from the table as it is now."))
    summary = RetrainingSummary(verdict, review, summary_in(Current.of(run.study.name).folder), loaded.digest)
    record_outcome(run, modelled, decide(run, advisor), summary)
    record = policy.record(review, run.tracker.run_id, recommends=advisor is not None)
    return apply_decision(run, state, record, verdict.promoted, out)


def _challenge(
    run: Run, loaded: LoadedTable, champion: Champion | None, review: Review, policy: RetrainingPolicy
) -> tuple[ChallengerVerdict, Modelled | None]:
    if reason := policy.reason_to_stop(review):
        return ChallengerVerdict(False, reason), None
    validate(run, loaded)
    if reason := policy.reason_to_wait_for_rows(review):
        run.findings.extend(loaded.inspection.findings)
        return ChallengerVerdict(False, reason), None
    prepared = clean_and_split(run, loaded)
    if reason := policy.reason_to_wait_for_groups(review, prepared.plan.splitter):
        return ChallengerVerdict(False, reason), None
    if champion and can_test_on_new_rows(review, prepared.plan.splitter):
        return _test_against_champion(run, prepared, champion, review)
    modelled = finish_model(run, prepared, *begin_model(run, prepared))
    return judge_by_test_error(review, modelled.assessment, champion.errors if champion else {}), modelled


def _test_against_champion(
    run: Run, prepared: Prepared, champion: Champion, review: Review
) -> tuple[ChallengerVerdict, Modelled | None]:
    held_back = hold_back_new_rows(run, prepared, review)
    searched, challengers = begin_model(run, held_back)
    if not (verdict := compare_with_champion(run, held_back, review, champion, challengers[0])).promoted:
        return verdict, None
    if has_enough_test_rows(held_back, prepared):
        run.tracker.log({f"rows.{name}": amount for name, amount in held_back.rows.items()})
        return verdict, finish_model(run, held_back, searched, challengers)
    return verdict, finish_model(run, prepared, *begin_model(run, prepared))
