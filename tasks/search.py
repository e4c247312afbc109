"""Choose the model's settings, and score what the study wants compared, without the test rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from setpoint.common.errors import Finding
from setpoint.common.wording import count
from setpoint.results.tables import write_table
from setpoint.tasks.prepare import Prepared
from setpoint.tasks.stage import Run, stage
from setpoint.training.search.comparison import Swept, compare, run_sweep
from setpoint.training.search.leaderboard import label, leaderboard, spelt
from setpoint.training.search.selection import Selection, select
from setpoint.training.search.trials import Trial


@dataclass(frozen=True)
class Searched:
    for_tests: list[Selection]  # one for each test part, made without it
    final: Selection
    others: list[Trial]
    sweeps: list[Swept]
    leaderboard: pd.DataFrame


@stage
def search(run: Run, prepared: Prepared) -> Searched:
    training_data, plan, study = prepared.training_data, prepared.plan, run.study
    for_tests = [select(training_data, study, part.seen, plan.folds, run.map) for part in plan.tests]
    rows = np.ones(len(training_data.dataset.y), bool) if plan.out_of_fold else plan.tests[0].seen
    final = select(training_data, study, rows, plan.folds, run.map) if plan.out_of_fold else for_tests[0]
    others = compare(training_data, study, rows, plan.folds, run.map)
    sweeps = [run_sweep(training_data, study, sweep, rows, run.map) for sweep in study.sweeps]
    return Searched(for_tests, final, others, sweeps, leaderboard(training_data.dataset, final, others))


def record_search(run: Run, targets: tuple[str, ...], searched: Searched) -> None:
    """Apart from the search itself: a retraining may search twice, and records the one that it delivers."""

    def log(trial: Trial, name: str, point: dict[str, Any]) -> None:
        metrics = {f"validation.rmse.{run.tracker.key(t)}": error for t, error in zip(targets, trial.rmse, strict=True)}
        metrics |= {"validation.error": trial.error, "seconds": trial.seconds}
        metrics |= {"loss": trial.learned.curve, "held_loss": trial.learned.held_curve}
        params = {"kind": trial.model.estimator} | trial.model.settings | point
        run.tracker.log_child(name, trial.role, metrics, params, ok=not trial.diverged)

    final = searched.final
    write_table(searched.leaderboard, run.draft / "leaderboard.csv")
    for trial in [*final.trials, *searched.others]:
        log(trial, label(trial.model), {})
    for number, swept in enumerate(searched.sweeps, 1):
        write_table(swept.table, run.draft / f"sweep-{number}.csv")
        for trial, point in zip(swept.trials, swept.sweep.points, strict=True):
            log(trial, f"sweep {number}: {spelt(point)}", point)
    if final.experiment:
        write_table(final.experiment.analysis.effects, run.draft / "effects.csv")
        write_table(final.experiment.analysis.anova, run.draft / "anova.csv")
    if diverged := sum(trial.diverged for trial in final.trials):
        run.findings.append(Finding("diverged", f"Training diverged in {count(diverged, 'trial')}, which cannot win."))
    run.tracker.log(params={"chosen": " + ".join(label(trial.model) for trial, _ in final.chosen)})
