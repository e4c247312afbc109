"""Fetch the champion, validate the new rows against its training data, and test a challenger."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from setpoint.common.errors import Finding, InputError
from setpoint.data.cleaning import dataset_of
from setpoint.effects.catching_up import is_of_a_log, old_picture
from setpoint.expectations.runner import SuiteRunner, saved_checks
from setpoint.predictor.predictor import Predictor
from setpoint.preflight import LoadedTable
from setpoint.results.manifest import summary_in
from setpoint.results.tables import write_table
from setpoint.retraining.belief import Belief
from setpoint.retraining.challenger import NEAR_USUAL, ChallengerVerdict, hold_back, reason_not_good
from setpoint.retraining.champion_suite import ChampionSuite, learn_checks
from setpoint.retraining.drift import DRIFTED, with_drift_from_the_model
from setpoint.retraining.following import Following
from setpoint.retraining.free_run import FreeRun
from setpoint.retraining.held_back import HeldBackRows
from setpoint.retraining.policy import RetrainingPolicy
from setpoint.retraining.review import Review, measurements, review, with_enough
from setpoint.retraining.rollback import after_a_rollback
from setpoint.retraining.training_record import TrainingRecord
from setpoint.tasks.prepare import Prepared, validate_once
from setpoint.tasks.stage import Run, stage
from setpoint.tracking.champion import RegistryState, fetch_results, fetched_model


@dataclass(frozen=True)
class Champion:
    folder: Path  # a copy of its results
    predictor: Predictor
    record: TrainingRecord | None
    errors: dict[str, float]  # its test RMSE
    withdrawn: "Champion | None" = None  # the model that a rollback took back

    @property
    def usual(self) -> dict[str, float]:
        """Its usual RMSE: that of its test, which may be one calm season, or that of its free run out of fold."""
        pairs = zip(self.predictor.targets, self.predictor.rmse, strict=True)
        return {target: max(self.errors.get(target, 0.0), out_of_fold) for target, out_of_fold in pairs}

    @property
    def decided_on(self) -> TrainingRecord | None:
        """The rows that are not new: its own, and those of a withdrawn model."""
        later = self.withdrawn and self.withdrawn.record
        if self.record and later and set(later.targets) == set(self.record.targets):
            return self.record.with_rows_of(later)
        return self.record


@stage
def fetch_champion(registry: RegistryState, scratch: Path) -> Champion:
    champion, withdrawn = _fetched(registry.run_id, scratch / "champion"), registry.record.withdrawn
    return replace(champion, withdrawn=_fetched(withdrawn, scratch / "withdrawn")) if withdrawn else champion


def _fetched(run_id: str, folder: Path) -> Champion:
    fetch_results(run_id, folder)
    errors = {name: scores["rmse"] for name, scores in summary_in(folder).get("metrics", {}).items() if scores["rmse"]}
    return Champion(folder, fetched_model(run_id, folder), TrainingRecord.load(folder / "model"), errors)


@stage
def review_new_rows(
    run: Run, loaded: LoadedTable, champion: Champion, policy: RetrainingPolicy
) -> tuple[Review, Following | None]:
    """There is no `Following` if the champion cannot be held against this table."""
    validate_once(run, loaded)
    runner = SuiteRunner(f"{run.study.name}, new rows against the champion's")
    checks = saved_checks(champion.folder / "model")
    if not checks:  # models of earlier releases have only the profiles to learn a suite from
        profiles = champion.record.profiles if champion.record else {}
        checks = learn_checks(champion.predictor.columns.sources, champion.predictor.targets, profiles)
    suite = ChampionSuite(checks, runner)
    reviewed = review(run.study, loaded, champion.predictor, champion.decided_on, policy.recipe_changed, suite)
    following = _following(run, loaded, champion, policy.accept) if reviewed.new.size else None
    if following and reviewed.drift is not None:
        table = with_drift_from_the_model(reviewed.drift, champion.predictor, following.readings)
        table.loc[table["column"].isin([change.target for change in following.lasting]), "status"] = DRIFTED
        reviewed = replace(reviewed, drift=table)
        run.findings.extend(following.standing_acceptances())
    if reviewed.drift is not None:
        write_table(reviewed.drift, run.draft / "drift.csv")
    if reviewed.recent is not None:
        run.tracker.log(
            {f"recent.rmse.{run.tracker.key(row.target)}": row.rmse for row in reviewed.recent.itertuples()}
        )
    findings = [Finding("faulty_new_rows", reviewed.fault), *reviewed.findings] if reviewed.fault else reviewed.findings
    runner.write(run.draft, "champion-", [finding.message for finding in findings])
    run.findings.extend(findings)
    return reviewed, following


def _following(run: Run, loaded: LoadedTable, champion: Champion, accept: list[str]) -> Following | None:
    if (own := _free_run(champion, loaded)) is None:
        return None
    following, withdrawn = Following(champion.predictor, own, run.study.optimize, accept), champion.withdrawn
    if not withdrawn or set(withdrawn.predictor.targets) != set(champion.predictor.targets):
        return following
    its = _free_run(withdrawn, loaded)
    return after_a_rollback(following, withdrawn.predictor, its) if its else following


def _free_run(model: Champion, loaded: LoadedTable) -> FreeRun | None:
    """None if it cannot read the table."""
    found, predictor = loaded.inspection, model.predictor
    if found.error or not (model.record and model.record.can_read(loaded.table.frame)):
        return None
    try:
        raw = predictor.columns.raw(found.table.frame[found.kept])
    except InputError:
        return None
    y, new = measurements(loaded, model.record, predictor.targets)
    return FreeRun.of(predictor, raw, y, new, dataset_of(found, loaded.roles).timeline)


def review_of_part(run: Run, part: LoadedTable, champion: Champion, newest: int = 0) -> Review:
    """The new rows of a part of the table that was reviewed; with `newest`, only among so many at its end."""
    assert champion.decided_on
    if part.inspection.error:
        return Review(waiting=f"Waiting for more rows of the process as it is now. {part.inspection.error}")
    measured, new = measurements(part, champion.decided_on, champion.predictor.targets)
    new[:-newest] = False
    return with_enough(Review(new), run.study, part, measured)


def hold_back_new_rows(run: Run, prepared: Prepared, reviewed: Review) -> Prepared:
    """With the last of the new rows as the test part."""
    plan, study = prepared.plan, run.study
    part = hold_back(plan.splitter, reviewed.rows, study.split.test, study.retrain.min_rows)
    rows = prepared.cleaning.row_counts(prepared.training_data.dataset, part.unseen, out_of_fold=False)
    return replace(prepared, plan=replace(plan, tests=[part]), rows=rows)


def has_enough_test_rows(held_back: Prepared, ordinary: Prepared) -> bool:
    """Whether the rows of the challenger's test are enough to state the model's accuracy by."""
    held, usual = (each.plan.splitter.measured[each.plan.tested].sum(axis=0) for each in (held_back, ordinary))
    return bool((held >= np.minimum(usual / 2.2, 200)).all())


@stage
def compare_with_champion(
    run: Run,
    prepared: Prepared,
    reviewed: Review,
    champion: Champion,
    challenger: Predictor,
    to_explain: tuple[str, ...],
    rival: Predictor | None,
) -> ChallengerVerdict:
    """`to_explain` are targets on which the challenger's free run must be as good as the champion's used to be."""
    (part,), old = prepared.plan.tests, champion.predictor
    corrected = tuple(prepared.training_data.dataset.targets[place] for place in prepared.training_data.delays)
    rows = HeldBackRows(prepared.loaded, old.targets, corrected, part, reviewed.new, prepared.plan.splitter.position)
    predicted = rows.predicted_by(challenger)
    verdict = rows.judge(rows.predicted_by(old), predicted)
    keys = {name: f"rmse.{run.tracker.key(name)}" for name in old.targets}
    keys |= {rows.free_run(name): f"free_run_rmse.{run.tracker.key(name)}" for name in corrected}
    for row in [] if verdict.scores is None else verdict.scores.itertuples():
        key = keys[row.target]
        run.tracker.log({f"duel.champion.{key}": row.champion, f"duel.challenger.{key}": row.challenger})

    errors, shares = rows.scores(predicted)
    verdict = verdict.unless(reason_not_good({name: errors[name] for name in old.targets}, shares, champion.usual))
    if any(errors[rows.free_run(name)] > NEAR_USUAL * old.rmse[old.targets.index(name)] for name in to_explain):
        return replace(verdict.unless("A model of all rows does not explain the change."), unexplained=True)
    if rival and verdict.promoted and not rows.judge(rows.predicted_by(rival), predicted).promoted:
        return verdict.unless("A model of the rows since the change is not yet better than one of all rows.")
    return verdict


@stage
def catch_up_champion(
    run: Run, loaded: LoadedTable, champion: Champion, reviewed: Review, following: Following | None
) -> Belief:
    """What the advice of a champion that stays is to rest on."""
    predictor = champion.predictor
    if following:
        belief = following.belief(loaded, reviewed.refused)
    else:
        why = "The champion could not be held against the table as it is now."
        belief = Belief(predictor, (old_picture(predictor, why),) * is_of_a_log(predictor))
    run.findings.extend(each for each in belief.findings if run.study.optimize or each.code != "old_picture")
    return belief
