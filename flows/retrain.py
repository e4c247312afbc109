"""Retraining: review the new rows, train a challenger, judge it, and refresh the recommendation."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from prefect import flow

from setpoint.flows.request import FlowRequest
from setpoint.flows.running import resumable, started
from setpoint.flows.study import begin_model, decide, finish_model
from setpoint.preflight import LoadedTable, load_table
from setpoint.results.manifest import summary_in
from setpoint.retraining.challenger import ChallengerVerdict, can_be_split, judge_alone
from setpoint.retraining.current import Current
from setpoint.retraining.fingerprints import fingerprints, windowed
from setpoint.retraining.identity import require_own_champion
from setpoint.retraining.review import Review, answers
from setpoint.retraining.summary import RetrainingSummary
from setpoint.retraining.unchanged import unchanged
from setpoint.tasks.challenge import Champion, duel, fetch_champion, for_duel, review_new_rows, tests_well
from setpoint.tasks.prepare import Prepared, clean_and_split, validate
from setpoint.tasks.promote import record_outcome, settle
from setpoint.tasks.read import read
from setpoint.tasks.report import Modelled
from setpoint.tasks.stage import Run
from setpoint.tracking.faults import explained
from setpoint.tracking.registry import Registered

Outcome = tuple[ChallengerVerdict, Modelled | None]


@flow(name="setpoint-retrain", validate_parameters=False, persist_result=False)
@explained()
def retrain_study(request: FlowRequest) -> Path:
    with Current.of(request.study.name).lock():
        loaded = request.loaded or load_table(request.study)
        require_own_champion(request.study, lambda: loaded)  # another study may have been first to the lock
        if folder := unchanged(request.study, loaded, request.out):
            return folder
        with (
            started(request, "retrain") as run,
            resumable(run, loaded) as run,
            tempfile.TemporaryDirectory() as scratch,
        ):
            return _retrain(run, read(run, windowed(loaded, run.study.retrain.window)), Path(scratch), request.out)


def _retrain(run: Run, loaded: LoadedTable, scratch: Path, out: Path | None) -> Path:
    standing = Registered(run.tracker.store, run.study.name).standing()
    last, now = standing.note, fingerprints(run.study, loaded)
    changed = now.recipe != last.tried
    champion = fetch_champion(standing, scratch) if standing.version else None
    seen = review_new_rows(run, loaded, champion, changed) if champion else Review(obsolete="There is no champion yet.")
    if seen.fault:
        verdict, modelled = ChallengerVerdict(False, seen.fault), None
    elif not (changed or seen.obsolete) and (now.data, now.rules) == (last.data, last.rules):
        verdict, modelled = (
            ChallengerVerdict(False, "Only `optimize` has changed, so it was put to the champion."),
            None,
        )
    else:
        verdict, modelled = _challenge(run, loaded, champion, seen, changed)

    advisor = modelled.delivered.predictor if modelled and verdict.promoted else None
    if champion and not verdict.promoted:
        modelled, advisor = None, champion.predictor if answers(champion.predictor, run.study) else None
        shutil.rmtree(run.draft / "model", ignore_errors=True)
        shutil.copytree(champion.folder / "model", run.draft / "model")
    news = RetrainingSummary(verdict, seen, summary_in(Current.of(run.study.name).folder), loaded.digest)
    record_outcome(run, modelled, decide(run, advisor), news)
    note = replace(
        now,
        tried=last.tried if seen.fault else now.recipe,
        results=run.tracker.run_id if advisor or not champion else standing.results,
        previous=last.previous,
        withdrawn=last.withdrawn,
    )
    return settle(run, standing, note, verdict.promoted, out)


def _challenge(run: Run, loaded: LoadedTable, champion: Champion | None, seen: Review, changed: bool) -> Outcome:
    validate(run, loaded)
    if seen.waiting and not changed:
        run.findings.extend(loaded.inspection.findings)
        return ChallengerVerdict(False, seen.waiting), None
    prepared = clean_and_split(run, loaded)
    if champion is None or seen.obsolete:
        return _alone(run, prepared, {}, seen.obsolete)
    if not can_be_split(prepared.plan.splitter, seen.rows) or seen.waiting:
        if not changed:
            return ChallengerVerdict(
                False, "Waiting for new measurements at more different settings, to judge by."
            ), None
        return _alone(run, prepared, champion.errors, "The study has changed, with too few new rows for a duel.")
    contest = for_duel(run, prepared, seen)
    searched, challengers = begin_model(run, contest)
    if not (verdict := duel(run, contest, seen, champion, challengers[0])).promoted:
        return verdict, None
    if tests_well(contest, prepared):
        run.tracker.log({f"rows.{name}": amount for name, amount in contest.rows.items()})
        return verdict, finish_model(run, contest, searched, challengers)
    return verdict, finish_model(run, prepared, *begin_model(run, prepared))


def _alone(run: Run, prepared: Prepared, rival: dict[str, float], why: str) -> Outcome:
    modelled = finish_model(run, prepared, *begin_model(run, prepared))
    errors = {name: scores["rmse"] for name, scores in modelled.assessment.metrics.items()}
    of_mean = {name: scores["mean"] for name, scores in modelled.assessment.baselines.items()}
    return judge_alone(errors, of_mean, rival, why), modelled
