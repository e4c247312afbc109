"""What a report says, as plain records. The pipeline fills them in and `page.render` lays them out."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numpy import ndarray
    from pandas import DataFrame
    from plotly.graph_objects import Figure

    from setpoint.common.errors import Finding
    from setpoint.decision.explanation.recommendation import Recommendation, Setpoint
    from setpoint.training.local_effects import LocalEffect


@dataclass(frozen=True)
class ObjectiveView:
    name: str
    goal: str  # "min" or "max"


@dataclass(frozen=True)
class FrontView:
    """The ranked operating points."""

    table: DataFrame  # pareto.csv; `rank` restarts at 1 in each scenario
    champions: list[Recommendation]
    scenario_columns: list[str]
    decisions: list[str]
    targets: list[str]
    objectives: list[ObjectiveView]
    held: dict[str, float | str]  # the inputs that the optimiser did not move
    thresholds: DataFrame  # the weights and thresholds of the ranking, shown as they are


@dataclass(frozen=True)
class TargetView:
    """How well one target is predicted."""

    name: str
    metrics: dict[str, float]  # rmse, mae, r2 and coverage (a fraction) on the test rows
    baselines: dict[str, float]  # test RMSE by name
    predictions: DataFrame  # part ("validation" or "test"), position, measured, predicted, low, high
    doubted: bool = False  # predicted no better than by chance


@dataclass(frozen=True)
class Curve:
    """One network's mean squared error by epoch."""

    label: str
    fitted: ndarray
    held: ndarray  # empty when no rows were held back


@dataclass(frozen=True)
class ReportSection:
    """Further evidence that a stage adds. Pass users' names in its figures through `style.label`."""

    title: str
    text: str = ""
    table: DataFrame | None = None
    figures: list[Figure] = field(default_factory=list)
    wide: bool = False  # two figures in a row, not three


@dataclass(frozen=True)
class Content:
    name: str
    status: str  # "done" or "no_recommendation"
    refusal: str  # why there is no recommendation, or ""
    warnings: list[Finding]
    front: FrontView | None
    targets: list[TargetView]  # empty when only optimising
    ordered: bool
    curves: list[Curve]
    leaderboard: DataFrame | None
    rows: dict[str, int]
    split: str  # a sentence on how the test rows were chosen
    sections: list[ReportSection]
    reproduce: dict[str, str]
    setpoints: list[Setpoint] = field(default_factory=list)  # one for each scenario, if the study has any
    decision: str = ""  # what a retraining decided, and why
    obstacles: frozenset[str] = frozenset()  # the scenarios' statuses, when none has a champion
    local_effects: list[LocalEffect] = field(default_factory=list)
    gains: DataFrame | None = None  # gains.csv
    rejected: dict[str, int] = field(default_factory=dict)  # rows left out, by reason
    dropped: dict[str, str] = field(default_factory=dict)  # columns left out, each with the reason
    upkeep: list[ReportSection] = field(default_factory=list)  # the grounds of a retraining's decision
