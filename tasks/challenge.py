"""Meet the champion, hold the new rows against it, and judge a challenger."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from setpoint.common.errors import Finding
from setpoint.predictor.predictor import Predictor
from setpoint.preflight import LoadedTable
from setpoint.results.manifest import summary_in
from setpoint.results.tables import write_table
from setpoint.retraining.challenger import ChallengerVerdict, hold_back, judge
from setpoint.retraining.review import Review, predictions, review
from setpoint.retraining.training_record import TrainingRecord
from setpoint.tasks.prepare import Prepared
from setpoint.tasks.stage import Run, stage
from setpoint.tracking.champion import RegistryState, fetch_results, fetched_model

_STILL_POOR = 2  # times the champion's test error


@dataclass(frozen=True)
class Champion:
    folder: Path  # a copy of its results
    predictor: Predictor
    ledger: TrainingRecord | None
    errors: dict[str, float]  # its test RMSE


@stage
def fetch_champion(standing: RegistryState, scratch: Path) -> Champion:
    folder = fetch_results(standing.run_id, scratch / "champion")
    ledger = TrainingRecord.load(folder / "model")
    if ledger and standing.note.withdrawn:
        later = TrainingRecord.load(fetch_results(standing.note.withdrawn, scratch / "withdrawn") / "model")
        if later and set(later.targets) == set(ledger.targets):
            ledger = replace(later, habits=ledger.habits)
    errors = {name: scores["rmse"] for name, scores in summary_in(folder).get("metrics", {}).items() if scores["rmse"]}
    return Champion(folder, fetched_model(standing.run_id, folder), ledger, errors)


@stage
def review_new_rows(run: Run, loaded: LoadedTable, champion: Champion, changed: bool) -> Review:
    seen = review(run.study, loaded, champion.predictor, champion.ledger, changed)
    if seen.drift is not None:
        write_table(seen.drift, run.draft / "drift.csv")
    if seen.recent is not None:
        run.tracker.log({f"recent.rmse.{run.tracker.key(row.target)}": row.rmse for row in seen.recent.itertuples()})
    if seen.fault:
        run.findings.append(Finding("faulty_new_rows", seen.fault))
    return seen


def for_duel(run: Run, prepared: Prepared, seen: Review) -> Prepared:
    """With the last of the new rows as the test part."""
    plan, study = prepared.plan, run.study
    part = hold_back(plan.splitter, seen.rows, study.split.test, study.retrain.min_rows)
    rows = prepared.cleaning.row_counts(prepared.training_data.dataset, part.unseen, out_of_fold=False)
    return replace(prepared, plan=replace(plan, tests=[part]), rows=rows)


def tests_well(duel: Prepared, ordinary: Prepared) -> bool:
    """Whether the duel's rows are enough to state the model's accuracy by."""
    held, usual = (each.plan.splitter.measured[each.plan.tested].sum(axis=0) for each in (duel, ordinary))
    return bool((held >= np.minimum(usual / 2.2, 200)).all())


@stage
def duel(run: Run, prepared: Prepared, seen: Review, champion: Champion, challenger: Predictor) -> ChallengerVerdict:
    dataset, (part,), targets = prepared.training_data.dataset, prepared.plan.tests, champion.predictor.targets
    y = pd.DataFrame(dataset.y, columns=dataset.targets)[list(targets)]
    theirs, units = predictions(challenger, prepared.loaded, targets), prepared.plan.splitter.position
    judged = y.where(seen.new & part.unseen[:, None])
    verdict = judge(judged, seen.predicted, theirs, units, y[part.seen].mean().to_numpy())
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
