"""What a report says, as plain records. `assembly` fills them in and `page.render` lays them out."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from setpoint.common.captions import Captions

if TYPE_CHECKING:
    from numpy import ndarray
    from pandas import DataFrame
    from plotly.graph_objects import Figure

    from setpoint.common.errors import Finding
    from setpoint.decision.explanation.choices import Choices
    from setpoint.decision.explanation.recommendation import Recommendation, Setpoint
    from setpoint.decision.explanation.step_responses import StepResponse
    from setpoint.report.data_section import DataView
    from setpoint.training.local_effects import LocalEffect


@dataclass(frozen=True)
class ObjectiveView:
    name: str
    goal: str  # "min" or "max"

    def caption(self, captions: Captions) -> str:
        return f"{captions.title(self.name)}, {'higher' if self.goal == 'max' else 'lower'} is better"


@dataclass(frozen=True)
class FrontView:
    """The ranked operating points."""

    points: list[DataFrame]  # each scenario's front, best first
    champions: list[Recommendation]  # in the same order
    choices: list[Choices]
    decisions: list[str]
    targets: list[str]
    objectives: list[ObjectiveView]
    held: dict[str, float | str]  # the inputs that the optimiser did not move
    thresholds: DataFrame  # the weights and thresholds of the ranking, shown as they are
    limits: dict[str, tuple[float, float]] = field(default_factory=dict)  # of the columns that a constraint names alone
    limited: list[str] = field(default_factory=list)  # the targets behind any constraint
    behind_goals: list[str] = field(default_factory=list)  # and those behind any objective

    @property
    def outcomes(self) -> list[str]:
        """The objectives that are no decisions, then the other targets."""
        names = dict.fromkeys([*(objective.name for objective in self.objectives), *self.targets])
        return [name for name in names if name not in self.decisions]


@dataclass(frozen=True)
class TargetView:
    """How well one target is predicted."""

    name: str
    metrics: dict[str, float]  # rmse, mae, r2 and coverage (a fraction) on the test rows
    baselines: dict[str, float]  # test RMSE by name
    predictions: DataFrame  # part ("validation" or "test"), position, measured, predicted, low, high
    no_skill: bool = False  # predicted no better than by chance


@dataclass(frozen=True)
class Curve:
    """One network's mean squared error by epoch."""

    label: str
    training: ndarray
    validation: ndarray  # empty without early stopping's validation rows


@dataclass(frozen=True)
class ReportSection:
    """Further evidence that a stage adds. Pass users' names in its figures through `style.label`."""

    title: str
    text: str = ""
    table: DataFrame | None = None
    figures: list[Figure] = field(default_factory=list)
    wide: bool = False  # two figures in a row, not three


@dataclass(frozen=True, kw_only=True)
class Content:
    name: str
    warnings: list[Finding]  # the most serious first
    reproduce: dict[str, str]
    captions: Captions = field(default_factory=Captions)
    period: str = ""  # of the data
    # The model, if this run trained one
    targets: list[TargetView] = field(default_factory=list)
    ordered: bool = False
    curves: list[Curve] = field(default_factory=list)
    leaderboard: DataFrame | None = None
    sections: list[ReportSection] = field(default_factory=list)  # factorial search, comparisons and sweeps
    local_effects: list[LocalEffect] = field(default_factory=list)
    data: DataView | None = None
    split: str = ""  # a sentence on how the test rows were chosen
    # The recommendation, if the study asks for one
    goals: str = ""
    front: FrontView | None = None
    setpoints: list[Setpoint] = field(default_factory=list)  # one for each scenario, if the study has any
    gains: DataFrame | None = None
    from_moves: bool = False  # the advice does not use the soft sensor
    step_responses: list[StepResponse] = field(default_factory=list)
    refusal: str = ""  # why there is none
    refusal_statuses: frozenset[str] = frozenset()  # the scenarios' statuses, when none has a champion
    # A retraining
    decision: str = ""  # what it decided, and why
    retraining_sections: list[ReportSection] = field(default_factory=list)
