"""The `search` and `sweeps` sections: which other settings are tried."""

from itertools import product
from math import prod
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from setpoint.study.section import Section, Word

Options = Annotated[list[Any], Field(min_length=1)]
TRAINING_SHARE = "training_share"
MOST_POINTS = 10_000


class Span(Section):
    """A range of numbers to draw from; whole numbers if both ends are whole."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _drawable(self) -> Self:
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("low must not be above high, and must be above 0 with `log`")
        return self


class Search(Section):
    method: Word[Literal["random", "factorial", "none"]] | None = None
    """Default: random if a space is given, otherwise none."""
    space: dict[str, Options | Span] = {}
    """For each model setting, the values to try. A factorial design takes two: its low and its high level."""
    trials: int = Field(6, ge=1, le=MOST_POINTS)
    folds: int | None = Field(None, ge=2, le=50)
    """Default: 5, or 3 on a long table."""
    centre_points: int = Field(3, ge=0, le=50)
    """Factorial: repeated runs midway between the levels. They measure the noise, and test for curvature."""
    fraction: Literal[1, 2, 4, 8, 16] = 1
    """Factorial: 2 for a half of the full design, 4 for a quarter, and so on."""

    @property
    def chosen_method(self) -> str:
        return self.method or ("random" if self.space else "none")

    @property
    def probes(self) -> list[dict[str, Any]]:
        """Points that hold each listed value of the space, and each end of a span, at least once."""
        space = {name: [v.low, v.high] if isinstance(v, Span) else v for name, v in self.space.items()}
        firsts = {name: values[0] for name, values in space.items()}
        return [firsts | {name: value} for name in space for value in space[name]]

    @model_validator(mode="after")
    def _two_levels(self) -> Self:
        if self.method != "factorial":
            return self
        for name, levels in self.space.items():
            ends = [levels.low, levels.high] if isinstance(levels, Span) else levels
            if len(ends) != 2 or ends[0] == ends[1]:
                raise ValueError(f"a factorial design needs two different levels of '{name}'")
        if self.space and not len(self.space) < 2 ** len(self.space) // self.fraction <= 1024:
            raise ValueError("the design must have more runs than factors, and at most 1,024. Change `fraction`")
        return self


class Sweep(Section):
    """Every combination of some settings, each scored on validation rows. A sweep never changes what is delivered."""

    over: dict[str, Options] = Field(min_length=1)
    """Model settings, or `training_share`, each with its values."""
    model: dict[str, Any] = {}
    """Changes to the study's model, for this sweep alone."""

    @property
    def points(self) -> list[dict[str, Any]]:
        return [dict(zip(self.over, values, strict=True)) for values in product(*self.over.values())]

    @model_validator(mode="after")
    def _sensible(self) -> Self:
        if (size := prod(map(len, self.over.values()))) > MOST_POINTS:
            raise ValueError(f"the grid has {size:,} points; the limit is {MOST_POINTS:,}")
        if not all(isinstance(share, float) and 0.05 <= share <= 0.95 for share in self.over.get(TRAINING_SHARE, [])):
            raise ValueError(f"{TRAINING_SHARE} takes fractions from 0.05 to 0.95")
        return self
