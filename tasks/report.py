"""Write the summary and the report, then hand all results to the user and to MLflow."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from setpoint import __version__
from setpoint.data.dataset import Dataset
from setpoint.decision.explanation.advice import Advice
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.report import comparison_figures, factorial_figures, views
from setpoint.report.content import Content, Curve, ReportSection
from setpoint.report.page import pictures, render
from setpoint.results.folder import publish
from setpoint.results.manifest import write_summary
from setpoint.results.result import DONE, NO_RECOMMENDATION
from setpoint.results.tables import read_result_table, write_json
from setpoint.retraining.outcome import headline
from setpoint.retraining.summary import RetrainingSummary
from setpoint.tasks.prepare import Prepared
from setpoint.tasks.search import Searched
from setpoint.tasks.stage import Run, stage
from setpoint.tasks.train import Delivered
from setpoint.training.evaluation import Assessment
from setpoint.training.local_effects import local_effects


@dataclass(frozen=True)
class Modelled:
    prepared: Prepared
    searched: Searched
    assessment: Assessment
    delivered: Delivered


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
    run: Run, modelled: Modelled | None, decided: Decided | None, news: RetrainingSummary | None = None
) -> None:
    """Into the draft, which is then whole."""
    refusal = decided.advice.refusal if decided else ""
    status = NO_RECOMMENDATION if refusal else DONE
    command = "setpoint run study-as-run.yaml" if modelled else "setpoint optimize study-as-run.yaml --model MODEL"
    reproduce = {"command": command, "setpoint": __version__, "MLflow run": run.tracker.run_id}
    reproduce["seed"] = str(run.study.seed)
    content = Content(run.study.name, status, refusal, run.findings, None, [], False, [], None, {}, "", [], reproduce)
    summary: dict[str, Any] = {"name": run.study.name, "status": status, "run_id": run.tracker.run_id, "metrics": {}}
    if modelled:
        content = _with_model(content, modelled)
        summary |= {"data_hash": modelled.prepared.loaded.digest, "rows": content.rows, "split": content.split}
        summary |= {"metrics": modelled.assessment.metrics, "baselines": modelled.assessment.baselines}
    if decided and decided.spec.scenarios[0].given:
        setpoints = decided.advice.setpoints
        content = replace(content, setpoints=setpoints)
        summary["scenarios"] = [{"scenario": each.scenario, "status": each.status} for each in setpoints]
    if (gains := run.draft / "gains.csv").exists():
        content = replace(content, gains=read_result_table(gains))
    if decided and refusal:
        content = replace(content, obstacles=frozenset(each.status for each in decided.advice.setpoints))
        summary["refusal"] = refusal
    elif decided:
        content = replace(content, front=views.front_view(decided.spec, decided.advice))
        summary["champions"] = list(map(asdict, decided.advice.explained))
    if news:
        summary = news.told_in(summary)
        sections = [ReportSection(*section) for section in news.sections]
        decision = f"{headline(summary)} {' '.join(summary['moved'])}"
        content = replace(content, decision=decision, upkeep=sections)
    (run.draft / "report.html").write_text(render(content), encoding="utf-8")
    for name, picture in pictures(content).items():
        (run.draft / "figures").mkdir(exist_ok=True)
        (run.draft / "figures" / name).write_text(picture, encoding="utf-8")
    write_json(run.tracker.key.by_name, run.draft / "metric_names.json")
    write_summary(summary | {"warnings": list(map(asdict, run.findings))}, run.draft)


def _with_model(content: Content, modelled: Modelled) -> Content:
    prepared = modelled.prepared
    records = [fitted.learned for fitted in modelled.delivered.members if len(fitted.learned.curve)]
    dataset = prepared.training_data.dataset
    return replace(
        content,
        targets=views.target_views(dataset, modelled.assessment, modelled.searched.final.validated.mean),
        ordered=dataset.ordered,
        curves=[Curve(f"member {n}", each.curve, each.held_curve) for n, each in enumerate(records, 1)],
        sections=_sections(dataset, modelled.searched),
        leaderboard=views.leaderboard_view(modelled.searched.leaderboard, modelled.searched.final, dataset.targets),
        local_effects=local_effects(modelled.delivered.predictor),
        rejected=prepared.cleaning.rejected["reason"].value_counts().to_dict(),
        dropped=prepared.cleaning.dropped,
        rows=prepared.rows,
        split=prepared.plan.description,
        reproduce=content.reproduce | {"data hash": prepared.loaded.digest},
    )


def _sections(dataset: Dataset, searched: Searched) -> list[ReportSection]:
    sections = []
    if experiment := searched.final.experiment:
        sections += factorial_figures.sections(
            experiment.design, experiment.analysis, experiment.response, experiment.confirmed
        )
    if rivals := [trial for trial in searched.others if trial.role == "comparison"]:
        sections.append(comparison_figures.comparison(dataset, [trial for trial, _ in searched.final.chosen] + rivals))
    return sections + [comparison_figures.sweep(swept) for swept in searched.sweeps]
