"""Write the summary and the report, then hand all results to the user and to MLflow."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from setpoint.decision.explanation.advice import Advice
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.report import assembly, page, pictures
from setpoint.results.folder import publish
from setpoint.results.run_outcome import TrainingOutcome, summarise
from setpoint.results.tables import write_json
from setpoint.tasks.stage import Run, stage
from setpoint.tracking.keys import METRIC_NAMES
from setpoint.tracking.yardsticks import shared_axes

if TYPE_CHECKING:  # `optimize` does without these, and the libraries that they import
    from setpoint.retraining.summary import RetrainingSummary
    from setpoint.tasks.prepare import Prepared
    from setpoint.training.delivery import Delivered
    from setpoint.training.evaluation import Assessment
    from setpoint.training.search.study_search import Searched


@dataclass(frozen=True)
class Modelled:
    prepared: Prepared
    searched: Searched
    assessment: Assessment
    delivered: Delivered

    def outcome(self) -> TrainingOutcome:
        return TrainingOutcome(
            data_hash=self.prepared.loaded.digest,
            dataset=self.prepared.training_data.dataset,
            cleaning=self.prepared.cleaning,
            rows=self.prepared.rows,
            split=self.prepared.plan.description,
            selection=self.searched.final,
            other_trials=self.searched.others,
            sweeps=self.searched.sweeps,
            leaderboard=self.searched.leaderboard,
            assessment=self.assessment,
            predictor=self.delivered.predictor,
            members=self.delivered.members,
        )


@dataclass(frozen=True)
class Decided:
    spec: OptimizationSpec
    advice: Advice


@stage
def report(run: Run, modelled: Modelled | None, decided: Decided | None, out: Path | None) -> Path:
    write_report(run, modelled, decided)
    run.tracker.log_results(run.draft)  # first, so that earlier results stay if the store fails
    return publish(run.draft, out, run.study.name)


def write_report(
    run: Run, modelled: Modelled | None, decided: Decided | None, retraining: RetrainingSummary | None = None
) -> None:
    """These are the last files of the draft."""
    training, advice = modelled.outcome() if modelled else None, decided.advice if decided else None
    summary = summarise(run.study.name, run.tracker.run_id, run.findings, training, advice, run.captions)
    content = assembly.report_content(summary, run.study.seed, training, advice)
    if retraining:
        summary = retraining.add_to_summary(summary)
        content = retraining.add_to_report(content, summary)
    (run.draft / "report.html").write_text(page.render(content), encoding="utf-8")
    pictures.write(content, _shared_axes(run, advice), run.draft)
    write_json(run.tracker.key.by_name, run.draft / METRIC_NAMES)
    summary.write(run.draft)
    run.tracker.describe(summary)


def _shared_axes(run: Run, advice: Advice | None) -> dict[str, tuple[float, float]]:
    if not (advice and advice.fronts):
        return {}
    return shared_axes(run.tracker, advice.spec, advice.pareto[list(advice.spec.objectives)].to_numpy(float))
