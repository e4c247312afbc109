"""The pipeline's outcomes, as the report and the summary show them."""

import numpy as np
import pandas as pd

from setpoint.common.wording import number
from setpoint.data.dataset import Dataset
from setpoint.decision.explanation.advice import Advice
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.report.content import FrontView, ObjectiveView, TargetView
from setpoint.training.evaluation import Assessment
from setpoint.training.search.selection import Selection

MOST_MODELS, MOST_TARGETS = 15, 3  # on the leaderboard


def target_views(dataset: Dataset, assessment: Assessment, validated: np.ndarray) -> list[TargetView]:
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
        views.append(TargetView(target, *scores, table, doubted=target in assessment.no_skill))
    return views


def front_view(spec: OptimizationSpec, advice: Advice) -> FrontView:
    held: dict[str, float | str] = {}
    for name in advice.held[0]:
        values = [each[name] for each in advice.held]
        held[name] = values[0] if len(set(values)) == 1 else "by scenario: " + ", ".join(map(number, values))
    return FrontView(
        table=advice.pareto,
        champions=advice.explained,
        scenario_columns=list(spec.scenarios[0].given),
        decisions=[variable.name for variable in spec.variables],
        targets=list(spec.targets),
        objectives=[ObjectiveView(name, objective.goal) for name, objective in spec.objectives.items()],
        held=held,
        thresholds=advice.thresholds,
    )


def leaderboard_view(board: pd.DataFrame, final: Selection, targets: tuple[str, ...]) -> pd.DataFrame:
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
