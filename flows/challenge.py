"""The part of a retraining that trains a challenger and judges it, unless there is a reason to wait."""

from dataclasses import dataclass, field

from setpoint.common.errors import Finding
from setpoint.flows.study import begin_model, finish_model
from setpoint.predictor.predictor import Predictor
from setpoint.retraining.challenger import ChallengerVerdict
from setpoint.retraining.following import Following
from setpoint.retraining.policy import (
    RetrainingPolicy,
    can_test_on_new_rows,
    judge_by_test_error,
    reason_not_to_deliver,
)
from setpoint.retraining.review import Review
from setpoint.retraining.rows_in_use import RowsInUse
from setpoint.tasks.challenge import (
    Champion,
    compare_with_champion,
    has_enough_test_rows,
    hold_back_new_rows,
    review_of_part,
)
from setpoint.tasks.prepare import Prepared, clean_and_split, validate
from setpoint.tasks.report import Modelled
from setpoint.tasks.stage import Run


@dataclass(frozen=True)
class Challenged:
    verdict: ChallengerVerdict
    modelled: Modelled | None = None  # the new model, if it was finished
    challenger: Predictor | None = None  # as it stood in the champion/challenger test

    @classmethod
    def waiting(cls, reason: str) -> "Challenged":
        return cls(ChallengerVerdict(False, reason))

    @property
    def trained_nothing(self) -> bool:
        return not (self.modelled or self.challenger)


@dataclass(frozen=True)
class _Attempt:
    """The rows that a challenger learns from, and what it must do besides beating the champion."""

    rows: RowsInUse
    review: Review
    findings: list[Finding] = field(default_factory=list)  # they go with its promotion
    to_explain: tuple[str, ...] = ()  # targets whose sudden change must be gone from its errors
    rival: Predictor | None = None


def challenge(
    run: Run,
    rows: RowsInUse,
    champion: Champion | None,
    review: Review,
    following: Following | None,
    policy: RetrainingPolicy,
) -> Challenged:
    if reason := policy.reason_to_stop(review):
        return Challenged.waiting(reason)
    validate(run, rows.loaded)
    if reason := policy.reason_to_wait_for_rows(review) or (following.reason_to_wait() if following else ""):
        run.findings.extend(rows.loaded.inspection.findings)
        return Challenged.waiting(reason)
    if champion and following and following.changes:
        return _after_changes(run, rows, champion, following, policy)
    return _attempt(run, _Attempt(rows, review), champion, policy)


def _after_changes(
    run: Run, rows: RowsInUse, champion: Champion, following: Following, policy: RetrainingPolicy
) -> Challenged:
    """If a model of all rows fits those since a change as usual, the errors were the champion's and not the plant's.

    Only if it does not are the older rows given up, and only for a model that is better for it.
    """
    sound, findings = following.without_passing_faults(rows)
    if not following.lasting:
        return _attempt(run, _Attempt(sound, review_of_part(run, sound.loaded, champion), findings), champion, policy)
    since, finding = following.since_the_change(rows)
    review, rival = review_of_part(run, sound.loaded, champion, newest=following.rows_since_the_change), None
    if not review.waiting:
        changed = tuple(change.target for change in following.lasting)
        on_all_rows = _attempt(run, _Attempt(sound, review, findings, changed), champion, policy)
        if not on_all_rows.verdict.unexplained:
            return on_all_rows
        rival = on_all_rows.challenger
    attempt = _Attempt(since, review_of_part(run, since.loaded, champion), [finding], rival=rival)
    return _attempt(run, attempt, champion, policy)


def _attempt(run: Run, attempt: _Attempt, champion: Champion | None, policy: RetrainingPolicy) -> Challenged:
    if reason := policy.reason_to_wait_for_rows(review := attempt.review):
        return Challenged.waiting(reason)
    prepared = clean_and_split(run, attempt.rows.loaded)
    if reason := policy.reason_to_wait_for_groups(review, prepared.plan.splitter):
        return Challenged.waiting(reason)
    if champion and can_test_on_new_rows(review, prepared.plan.splitter):
        outcome = _test_against_champion(run, prepared, champion, attempt)
    else:
        modelled = finish_model(run, prepared, *begin_model(run, prepared))
        verdict = judge_by_test_error(review, modelled.assessment, champion.errors if champion else {})
        outcome = Challenged(verdict, modelled)
    if outcome.modelled and outcome.verdict.promoted:
        attempt.rows.save(run.draft / "model", outcome.modelled.delivered.predictor)
        run.findings.extend(attempt.findings)
    return outcome


def _test_against_champion(run: Run, prepared: Prepared, champion: Champion, attempt: _Attempt) -> Challenged:
    held_back = hold_back_new_rows(run, prepared, attempt.review)
    searched, (challenger,) = begin_model(run, held_back)
    demands = attempt.to_explain, attempt.rival
    verdict = compare_with_champion(run, held_back, attempt.review, champion, challenger, *demands)
    if not verdict.promoted:
        return Challenged(verdict, None, challenger)
    if has_enough_test_rows(held_back, prepared):
        run.tracker.log({f"rows.{name}": amount for name, amount in held_back.rows.items()})
        modelled = finish_model(run, held_back, searched, [challenger])
    else:
        modelled = finish_model(run, prepared, *begin_model(run, prepared))
    objection = reason_not_to_deliver(run.study, modelled.delivered.predictor, modelled.assessment, champion.usual)
    return Challenged(verdict.unless(objection), modelled, challenger)
