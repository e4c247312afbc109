"""Retraining: review the new rows, train a challenger, judge it, and refresh the recommendation."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from prefect import flow

from setpoint.flows.request import FlowRequest
from setpoint.flows.running import FLOW_OPTIONS, resumable, started, store_retries
from setpoint.flows.study import begin_model, decide, finish_model
from setpoint.preflight import LoadedTable
from setpoint.results.manifest import summary_in
from setpoint.retraining.belief import Belief
from setpoint.retraining.challenger import ChallengerVerdict
from setpoint.retraining.current import Current
from setpoint.retraining.fingerprints import fingerprints, windowed
from setpoint.retraining.following import Following
from setpoint.retraining.identity import require_own_champion
from setpoint.retraining.policy import (
    NO_CHAMPION,
    Outcome,
    RetrainingPolicy,
    can_test_on_new_rows,
    judge_by_test_error,
    reason_not_to_deliver,
)
from setpoint.retraining.review import Review, answers
from setpoint.retraining.rows_in_use import RowsInUse
from setpoint.retraining.summary import RetrainingSummary
from setpoint.retraining.unchanged import unchanged
from setpoint.tasks.challenge import (
    Champion,
    catch_up_champion,
    compare_with_champion,
    fetch_champion,
    has_enough_test_rows,
    hold_back_new_rows,
    review_new_rows,
    review_of_part,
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


@dataclass(frozen=True)
class _Challenge:
    verdict: ChallengerVerdict
    modelled: Modelled | None = None  # the new model, if it was finished
    waited: bool = False  # nothing was trained

    @classmethod
    def waiting(cls, reason: str) -> "_Challenge":
        return cls(ChallengerVerdict(False, reason), waited=True)


def _retrain(run: Run, table: LoadedTable, scratch: Path, out: Path | None) -> Path:
    record_inputs(run, table)
    state = Registered(run.tracker.store, run.study.name).state()
    policy = RetrainingPolicy(state, fingerprints(run.study, table))
    champion = fetch_champion(state, scratch) if state.version else None
    rows = RowsInUse.of(table, champion.folder / "model" if champion else None)
    review, following = review_new_rows(run, rows.loaded, champion, policy) if champion else (NO_CHAMPION, None)
    challenge = _challenge(run, rows, champion, review, following, policy)

    modelled, decided = challenge.modelled, None
    outcome: Outcome = "no recommendation"
    if modelled and challenge.verdict.promoted:
        outcome, decided = "promoted", decide(run, Belief(modelled.delivered.predictor))
    elif champion:
        deliver_champion(run, champion)
        modelled = None
        if answers(champion.predictor, run.study):
            outcome = "waited" if challenge.waited and not policy.question_changed else "recommended"
            decided = decide(run, catch_up_champion(run, rows.loaded, champion, review, following))
    before = summary_in(Current.of(run.study.name).folder)
    summary = RetrainingSummary(challenge.verdict, review, before, table.digest)
    record_outcome(run, modelled, decided, summary, in_brief=outcome == "waited")
    return apply_decision(run, state, policy.record(review, run.tracker.run_id, outcome), outcome == "promoted", out)


def _challenge(
    run: Run,
    rows: RowsInUse,
    champion: Champion | None,
    review: Review,
    following: Following | None,
    policy: RetrainingPolicy,
) -> _Challenge:
    if reason := policy.reason_to_stop(review):
        return _Challenge.waiting(reason)
    validate(run, rows.loaded)
    if reason := policy.reason_to_wait_for_rows(review) or (following.reason_to_wait() if following else ""):
        run.findings.extend(rows.loaded.inspection.findings)
        return _Challenge.waiting(reason)
    waited = True
    for part, findings in following.rows_to_try(rows) if following else [(rows, [])]:
        own = review_of_part(run, part.loaded, champion) if champion and part is not rows else review
        challenge = _train_and_judge(run, part.loaded, champion, own, policy)
        waited &= challenge.waited
        if challenge.modelled and challenge.verdict.promoted:
            part.save(run.draft / "model", challenge.modelled.delivered.predictor)
            run.findings.extend(findings)
            break
    return replace(challenge, waited=waited)


def _train_and_judge(
    run: Run, loaded: LoadedTable, champion: Champion | None, review: Review, policy: RetrainingPolicy
) -> _Challenge:
    if reason := policy.reason_to_wait_for_rows(review):
        return _Challenge.waiting(reason)
    prepared = clean_and_split(run, loaded)
    if reason := policy.reason_to_wait_for_groups(review, prepared.plan.splitter):
        return _Challenge.waiting(reason)
    if champion and can_test_on_new_rows(review, prepared.plan.splitter):
        return _test_against_champion(run, prepared, champion, review)
    modelled = finish_model(run, prepared, *begin_model(run, prepared))
    return _Challenge(judge_by_test_error(review, modelled.assessment, champion.errors if champion else {}), modelled)


def _test_against_champion(run: Run, prepared: Prepared, champion: Champion, review: Review) -> _Challenge:
    held_back = hold_back_new_rows(run, prepared, review)
    searched, challengers = begin_model(run, held_back)
    if not (verdict := compare_with_champion(run, held_back, review, champion, challengers[0])).promoted:
        return _Challenge(verdict)
    if has_enough_test_rows(held_back, prepared):
        run.tracker.log({f"rows.{name}": amount for name, amount in held_back.rows.items()})
        modelled = finish_model(run, held_back, searched, challengers)
    else:
        modelled = finish_model(run, prepared, *begin_model(run, prepared))
    objection = reason_not_to_deliver(run.study, modelled.delivered.predictor, modelled.assessment, champion.errors)
    return _Challenge(verdict.unless(objection), modelled)
