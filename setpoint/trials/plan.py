"""A trial's plan, as summary.json keeps it under `trial`. With the table, it is all that `verify` needs."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from setpoint.study.optimize import Objective, Value

TrialKind = Literal["confirm", "edge", "step test"]
Settings = dict[str, Value]


class PlannedBlock(BaseModel):
    start: float  # like every time here: seconds, or rows for a table without stamps
    end: float
    settings: Settings
    purpose: str


class ConditionEffect(BaseModel):
    """What a condition did to a target in the log before the trial."""

    condition: str
    target: str
    values: list[Value]
    changes: list[float]
    dead_time: int  # rows of the table
    time_constant: float


class TrialPlan(BaseModel):
    format: Literal[1] = 1
    kind: TrialKind
    why: str
    present: Settings  # where the plant stood
    base: Settings  # the gain is that of `goal` over this
    goal: Settings
    factors: list[list[str]]  # the decisions that move together between those two
    home: Settings  # where to go back to
    blocks: list[PlannedBlock]
    settling: float  # the readings of so long after a move do not count
    stop_if: list[str]
    objectives: dict[str, Objective]
    promised: dict[str, float]  # by objective; positive is better, whichever the goal
    shares: dict[str, list[float]]  # the same for each of the `varied` decisions, moved alone
    claims: list[str]  # the objectives whose gains must show. Without any, the trial is about effects or limits
    chance: float | None  # that they will, if the promise is true
    targets: list[str]  # those that an objective or a limit rests on
    limits: list[str]  # the constraints on them
    on_average: bool  # the limits are for the mean, and not for single readings
    conditions: list[str]  # the inputs that the trial leaves alone
    given: Settings  # those that the study fixes, or its scenario does
    adjustments: list[ConditionEffect]

    @property
    def length(self) -> float:
        """Of a block."""
        return self.blocks[0].end - self.blocks[0].start

    @property
    def varied(self) -> list[str]:
        return [name for factor in self.factors for name in factor]

    @property
    def moved(self) -> list[str]:
        """The decisions that leave their present settings at all."""
        return [name for name, now in self.present.items() if any(each.settings[name] != now for each in self.blocks)]

    def promise_for(self, objective: str, made: np.ndarray) -> float:
        """If each varied decision made only this share of its move."""
        alone = np.array(self.shares[objective])
        return float(alone @ made + (self.promised[objective] - alone.sum()) * made.prod())
