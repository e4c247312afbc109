"""What the effects are wanted for. Which inputs belong in the model depends on it."""

from dataclasses import dataclass

import numpy as np

from setpoint.common.columns import Columns


@dataclass(frozen=True)
class Question:
    """Inputs go by name, since the model for advice may have fewer of them than the soft sensor."""

    decisions: tuple[str, ...]
    conditions: tuple[str, ...]  # those that the study calls so, by fixing them or naming them in scenarios
    row: dict[str, float]  # a raw row of the first scenario
    steady: frozenset[str]  # the inputs that will not vary: those, the decisions, current values, and properties
    named: frozenset[str]  # the inputs that its formulas need
    targets: tuple[str, ...]  # those that an objective or a limit rests on
    limited: dict[str, np.ndarray]  # those under a limit, with whether it bounds them from below and from above
    signs: dict[tuple[str, str], int]  # declared, by input and target
    eligible: np.ndarray  # a mask of the record's rows: those that meet `optimize.where`
    horizon: int | None = None  # rows of the record
    # For advice that is revised as the plant changes: the least and the most rows before a new move acts. The
    # conditions are then the present ones, and stray from those as they have done in that time.
    answers_within: tuple[int, int] | None = None

    def places(self, names: tuple[str, ...] | frozenset[str], columns: Columns) -> list[int]:
        return [place for place, name in enumerate(columns.sources) if name in names]

    def asked_about(self, columns: Columns) -> list[int]:
        return self.places((*self.decisions, *self.conditions), columns)

    def raw_row(self, columns: Columns) -> np.ndarray:
        return np.array([self.row[name] for name in columns.sources])
