"""What is advised at one moment, or why nothing is."""

from dataclasses import dataclass, field
from typing import Any

from setpoint.common.wording import exact, number
from setpoint.decision.explanation.recommendation import Expectation
from setpoint.study.optimize import Value

# The other statuses are those of a refused scenario, and `extrapolation`.
ADVISED, PARTIAL, STALE, INPUT_FAULT = "advised", "partial", "stale", "input_fault"


@dataclass(frozen=True, kw_only=True)
class AdviceNow:
    """Whatever the status, each mapping has the same names. A value that is not known or not advised is None."""

    time: Any  # of the newest row; None without stamps
    status: str
    note: str
    decisions: dict[str, Value | None]
    present: dict[str, Value | None]  # the decisions, and the conditions that the study names
    targets: dict[str, Expectation | None]
    objectives: dict[str, float | None] = field(default_factory=dict)  # those with a formula
    held: frozenset[str] = frozenset()  # the decisions that were not free to move
    changed: bool = False  # the status or a set point differs from the advice before

    @property
    def is_given(self) -> bool:
        return any(value is not None for value in self.decisions.values())

    @property
    def settings(self) -> dict[str, str]:
        """As text. The choice has rounded each within its limits, but for those that are held at their reading."""
        given = {name: value for name, value in self.decisions.items() if value is not None}
        return {name: number(value) if name in self.held else exact(value) for name, value in given.items()}

    @property
    def row(self) -> dict[str, Any]:
        """A line of advice.csv. A column that setpoint adds gives way to a user's column of the same name."""
        taken = {*self.decisions, *self.targets, *self.objectives}

        def added(name: str) -> str:
            return added(f"{name}_") if name in taken else name

        row: dict[str, Any] = {added("time"): self.time, added("status"): self.status, **self.decisions}
        row |= {added(f"{name}_now"): value for name, value in self.present.items()}
        for name, target in self.targets.items():
            values = (target.expected, target.low, target.high) if target else (None, None, None)
            row |= zip((name, added(f"{name}_low"), added(f"{name}_high")), values, strict=True)
        return row | self.objectives | {added("note"): self.note}
