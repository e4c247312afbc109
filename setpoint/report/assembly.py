"""Assemble the report's content from what the stages returned."""

from dataclasses import replace

import numpy as np
import pandas as pd

from setpoint import __version__
from setpoint.common.wording import number
from setpoint.data.dataset import Dataset
from setpoint.decision.explanation.advice import Advice
from setpoint.report import briefing, comparison_figures, factorial_figures
from setpoint.report.content import Content, Curve, FrontView, ObjectiveView, ReportSection, TargetView
from setpoint.report.data_section import DataView
from setpoint.results.ranks import most_serious_first
from setpoint.results.run_outcome import TrainingOutcome
from setpoint.results.summary import Summary
from setpoint.training.evaluation import Assessment
from setpoint.training.local_effects import local_effects
from setpoint.training.search.selection import Selection

MOST_MODELS, MOST_TARGETS = 15, 3  # on the leaderboard


def report_content(summary: Summary, seed: int, training: TrainingOutcome | None, advice: Advice | None) -> Content:
    command = "setpoint run study-as-run.yaml" if training else "setpoint optimize study-as-run.yaml --model MODEL"
    reproduce = {"command": command, "setpoint": __version__, "MLflow run": str(summary.run_id)}
    reproduce["seed"] = str(seed)
    warnings = most_serious_first(summary.warnings)
    content = Content(name=summary.name, warnings=warnings, reproduce=reproduce, captions=summary.captions)
    if training:
        content = _with_model(content, training)
    if advice:
        content = _with_advice(content, advice)
    return content


def _with_model(content: Content, training: TrainingOutcome) -> Content:
    dataset = training.dataset
    histories = [member.learned for member in training.members if len(member.learned.curve)]
    return replace(
        content,
        targets=_target_views(dataset, training.assessment, training.selection.validated.mean),
        ordered=dataset.ordered,
        period=briefing.period(dataset.times, training.rows["used"]),
        curves=[Curve(f"member {n}", each.curve, each.validation_curve) for n, each in enumerate(histories, 1)],
        sections=_search_sections(training),
        leaderboard=_leaderboard_view(training.leaderboard, training.selection, dataset.targets),
        local_effects=local_effects(training.predictor),
        data=DataView.of(training.cleaning, training.rows, content.captions),
        split=training.split,
        reproduce=content.reproduce | {"data hash": training.data_hash},
    )


def _with_advice(content: Content, advice: Advice) -> Content:
    content = replace(content, gains=advice.gains, setpoints=[each for each in advice.setpoints if each.scenario])
    content = replace(
        content, goals=briefing.goals(advice.spec, content.captions), step_responses=[*advice.step_responses]
    )
    if advice.log_end and not content.period:
        content = replace(content, period=f"the model's log, up to {pd.Timestamp(advice.log_end, unit='s'):%Y-%m-%d}.")
    if advice.refusal:
        statuses = frozenset(each.status for each in advice.setpoints)
        return replace(content, refusal=advice.refusal, refusal_statuses=statuses)
    return replace(content, front=_front_view(advice), from_moves=advice.from_moves)


def _search_sections(training: TrainingOutcome) -> list[ReportSection]:
    sections = []
    if experiment := training.selection.experiment:
        sections += factorial_figures.sections(
            experiment.design, experiment.analysis, experiment.response, experiment.confirmed
        )
    if compared := [trial for trial in training.other_trials if trial.role == "comparison"]:
        chosen = [trial for trial, _ in training.selection.chosen]
        sections.append(comparison_figures.comparison(training.dataset, chosen + compared))
    return sections + [comparison_figures.sweep(swept) for swept in training.sweeps]


def _target_views(dataset: Dataset, assessment: Assessment, validated: np.ndarray) -> list[TargetView]:
    estimate, views = assessment.estimate, []
    for place, target in enumerate(dataset.targets):
        tested = np.isfinite(estimate.expected[:, place])
        table = pd.DataFrame(
            {
                "part": pd.Categorical.from_codes(tested.astype(int), ["validation", "test"]),
                "position": np.arange(len(tested)) + 1 if dataset.times is None else dataset.times,
                "measured": dataset.y[:, place],
                "predicted": np.where(tested, estimate.expected[:, place], validated[:, place]),
                "low": estimate.low[:, place],
                "high": estimate.high[:, place],
            }
        ).dropna(subset=["measured", "predicted"])
        scores = assessment.metrics[target], assessment.baselines[target]
        views.append(TargetView(target, *scores, table, no_skill=target in assessment.no_skill))
    return views


def _front_view(advice: Advice) -> FrontView:
    held: dict[str, float | str] = {}
    for name in advice.held[0]:
        values = [each[name] for each in advice.held]
        held[name] = values[0] if len(set(values)) == 1 else "by scenario: " + ", ".join(map(number, values))
    spec = advice.spec
    return FrontView(
        points=[front.points for front in advice.fronts],
        champions=advice.explained,
        choices=[front.choices for front in advice.fronts],
        decisions=[variable.name for variable in spec.variables],
        targets=list(spec.targets),
        objectives=[ObjectiveView(name, objective.goal) for name, objective in spec.objectives.items()],
        held=held,
        thresholds=advice.thresholds,
        limits=spec.limits_by_column(),
        limited=spec.targets_used(spec.limits_on_targets),
        behind_goals=spec.objective_targets,
    )


def _leaderboard_view(board: pd.DataFrame, final: Selection, targets: tuple[str, ...]) -> pd.DataFrame:
    """The best models, with every one that is delivered and the baselines."""
    chosen = board["status"] == "chosen"
    # The board is sorted by error, and keeps the order of equals.
    shares = [f"{share.mean():.0%}" for _, share in sorted(final.chosen, key=lambda pair: pair[0].error)]
    board = board.assign(share=pd.Series(shares, board.index[chosen]), seconds=board["seconds"].round(2))
    board["role"] = board["role"].mask(board["status"] == "diverged", "diverged")
    titles = {"model": "Model", "form": "Form", "role": "Role", "share": "Share of the blend"}
    titles |= {"validation_error": "Validation error"} | {f"{n} rmse": f"RMSE, {n}" for n in targets[:MOST_TARGETS]}
    titles |= {"seconds": "Seconds", "found": "Found"}
    shown = board.loc[chosen | (board["role"] == "baseline") | (board.index < MOST_MODELS), list(titles)]
    return shown.rename(columns=titles).replace("", None).dropna(axis=1, how="all")
