"""Validate and clean the table, and set the test rows aside."""

from dataclasses import dataclass

from setpoint.common.errors import Finding
from setpoint.common.wording import count
from setpoint.data.changed_cells import CHANGED_COLUMNS, listing
from setpoint.data.cleaning import clean
from setpoint.data.dataset import Cleaning
from setpoint.data.splitting import Plan, plan_split
from setpoint.expectations.runner import RESULTS_FILE, save_checks
from setpoint.expectations.validation import validate_own_suite, validate_table
from setpoint.preflight import LoadedTable
from setpoint.results.tables import write_parts, write_table
from setpoint.retraining.champion_suite import checks_of_training
from setpoint.study.categories import absent_categories
from setpoint.study.unused import unused_settings
from setpoint.tasks.stage import Run, stage
from setpoint.training.data import TrainingData
from setpoint.training.preparation import outlying


@stage
def validate(run: Run, loaded: LoadedTable) -> None:
    validate_once(run, loaded)
    outcome = validate_own_suite(run.study, loaded, run.draft)
    outcome.require_success(loaded.table)
    run.findings.extend(outcome.findings)


def validate_once(run: Run, loaded: LoadedTable) -> None:
    """In a retraining, the review of the new rows has needed the study's suite already."""
    if not (run.draft / RESULTS_FILE).exists():
        validate_table(run.study, loaded, run.draft)


@dataclass(frozen=True)
class Prepared:
    loaded: LoadedTable
    training_data: TrainingData
    plan: Plan
    rows: dict[str, int]
    cleaning: Cleaning


@stage
def clean_and_split(run: Run, loaded: LoadedTable) -> Prepared:
    study = run.study
    dataset, cleaning = clean(loaded.table, loaded.roles, loaded.data, loaded.inspection)
    plan = plan_split(dataset, study.split.test, study.search.folds, study.seed)
    rows = cleaning.row_counts(dataset, plan.tested, plan.out_of_fold)
    run.findings.extend([*cleaning.findings, *absent_categories(loaded.data, loaded.table.frame)])
    run.findings.extend(unused_settings(study))
    if limit := study.model.outliers:
        outliers = dataset.measured & outlying(dataset.x, dataset.y, dataset.columns.categorical, limit)
        if outliers.any():
            message = f"{count(outliers.sum(), 'row')} hold outliers, and are scored but not fitted; see outliers.csv."
            run.findings.append(Finding("outliers", message))
            write_table(cleaning.places[outliers], run.draft / "outliers.csv")
    write_table(cleaning.rejected, run.draft / "rejected.csv")
    write_parts(CHANGED_COLUMNS, listing(loaded.inspection.table.changes), run.draft / "changed.csv")
    save_checks(study.name, checks_of_training(loaded), run.draft / "model")
    run.tracker.log({f"rows.{name}": amount for name, amount in rows.items()})
    return Prepared(loaded, TrainingData.of(dataset, plan.splitter, study), plan, rows, cleaning)
