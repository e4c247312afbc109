"""Choose the model's settings, and score what the study wants compared, without the test rows."""

from typing import Any

from setpoint.common.errors import Finding
from setpoint.common.wording import count
from setpoint.results.tables import write_table
from setpoint.tasks.artifacts import publish_leaderboard
from setpoint.tasks.prepare import Prepared
from setpoint.tasks.stage import Run, stage
from setpoint.training.search.leaderboard import label, spelt
from setpoint.training.search.study_search import Searched, search_study
from setpoint.training.search.trials import Trial


@stage
def search(run: Run, prepared: Prepared) -> Searched:
    return search_study(prepared.training_data, run.study, prepared.plan, run.map)


@stage
def record_search(run: Run, targets: tuple[str, ...], searched: Searched) -> None:
    """Apart from the search itself: a retraining may search twice, and records the one that it delivers."""

    def log(trial: Trial, name: str, point: dict[str, Any]) -> None:
        metrics = {f"validation.rmse.{run.tracker.key(t)}": error for t, error in zip(targets, trial.rmse, strict=True)}
        metrics |= {"validation.error": trial.error, "seconds": trial.seconds}
        metrics |= {"loss": trial.learned.curve, "held_loss": trial.learned.validation_curve}
        params = {"kind": trial.model.estimator} | trial.model.settings | point
        run.tracker.log_child(name, trial.role, metrics, params, ok=not trial.diverged)

    final = searched.final
    write_table(searched.leaderboard, run.draft / "leaderboard.csv")
    publish_leaderboard(searched.leaderboard)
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
