"""Fetch the champion, validate the new rows against its training data, and test a challenger."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from setpoint.common.errors import Finding
from setpoint.expectations.runner import SuiteRunner, saved_checks
from setpoint.predictor.predictor import Predictor
from setpoint.preflight import LoadedTable
from setpoint.results.manifest import summary_in
from setpoint.results.tables import write_table
from setpoint.retraining.challenger import ChallengerVerdict, hold_back, judge
from setpoint.retraining.champion_suite import ChampionSuite, learn_checks
from setpoint.retraining.review import Review, predictions, review
from setpoint.retraining.training_record import TrainingRecord
from setpoint.tasks.prepare import Prepared, validate_once
from setpoint.tasks.stage import Run, stage
from setpoint.tracking.champion import RegistryState, fetch_results, fetched_model

_STILL_POOR = 2  # times the champion's test error


@dataclass(frozen=True)
class Champion:
    folder: Path  # a copy of its results
    predictor: Predictor
    record: TrainingRecord | None
    errors: dict[str, float]  # its test RMSE


@stage
def fetch_champion(registry: RegistryState, scratch: Path) -> Champion:
    folder = fetch_results(registry.run_id, scratch / "champion")
    record = TrainingRecord.load(folder / "model")
    if record and registry.record.withdrawn:
        later = TrainingRecord.load(fetch_results(registry.record.withdrawn, scratch / "withdrawn") / "model")
        if later and set(later.targets) == set(record.targets):
            record = replace(later, profiles=record.profiles)
    errors = {name: scores["rmse"] for name, scores in summary_in(folder).get("metrics", {}).items() if scores["rmse"]}
    return Champion(folder, fetched_model(registry.run_id, folder), record, errors)


@stage
def review_new_rows(run: Run, loaded: LoadedTable, champion: Champion, changed: bool) -> Review:
    validate_once(run, loaded)
    runner = SuiteRunner(f"{run.study.name}, new rows against the champion's")
    checks = saved_checks(champion.folder / "model")
    if not checks:  # models of earlier releases have only the profiles to learn a suite from
        profiles = champion.record.profiles if champion.record else {}
        checks = learn_checks(champion.predictor.columns.sources, champion.predictor.targets, profiles)
    reviewed = review(run.study, loaded, champion.predictor, champion.record, changed, ChampionSuite(checks, runner))
    if reviewed.drift is not None:
        write_table(reviewed.drift, run.draft / "drift.csv")
    if reviewed.recent is not None:
        run.tracker.log(
            {f"recent.rmse.{run.tracker.key(row.target)}": row.rmse for row in reviewed.recent.itertuples()}
        )
    findings = [Finding("faulty_new_rows", reviewed.fault), *reviewed.findings] if reviewed.fault else reviewed.findings
    runner.write(run.draft, "champion-", [finding.message for finding in findings])
    run.findings.extend(findings)
    return reviewed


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
    run: Run, prepared: Prepared, reviewed: Review, champion: Champion, challenger: Predictor
) -> ChallengerVerdict:
    dataset, (part,), targets = prepared.training_data.dataset, prepared.plan.tests, champion.predictor.targets
    y = pd.DataFrame(dataset.y, columns=dataset.targets)[list(targets)]
    predicted, units = predictions(challenger, prepared.loaded, targets), prepared.plan.splitter.position
    judged = y.where(reviewed.new & part.unseen[:, None])
    verdict = judge(judged, reviewed.predicted, predicted, units, y[part.seen].mean().to_numpy())
    for row in [] if verdict.scores is None else verdict.scores.itertuples():
        key = run.tracker.key(row.target)
        run.tracker.log({f"duel.champion.rmse.{key}": row.champion, f"duel.challenger.rmse.{key}": row.challenger})
        if min(row.champion, row.challenger) > _STILL_POOR * champion.errors.get(row.target, np.inf):
            message = (
                f"On the newest rows, both models miss '{row.target}' by more than twice the usual error. "
                "If the process has changed for good, set retrain.window so that the old rows are left out."
            )
            run.findings.append(Finding("process_changed", message))
    return verdict
