"""The `optimize` section."""

from itertools import pairwise, product
from math import isfinite, prod
from numbers import Real
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from setpoint.common.wording import quoted
from setpoint.study.section import Bounds, Duration, FormulaText, Section, Several, Word

MOST_SCENARIOS = 1000
Value = float | str


class Decision(Section):
    """Written `auto`, `[low, high]` or `{values: [...]}`. With neither bounds nor values, the data give them."""

    bounds: Bounds | None = None
    values: Annotated[Several[Value], Field(min_length=1)] | None = None
    step: PositiveFloat | None = None
    """Settings are multiples of this."""
    move: NonNegativeFloat | None = None
    """The largest change from `optimize.current`."""
    descriptors: Annotated[str, Field(min_length=1)] | None = None
    """For `suggest`: a file with a row of numbers for each level of this category."""
    same_in_batch: bool | None = None
    """For `suggest`: all runs of a sheet share one value."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.bounds and self.values:
            raise ValueError("give bounds or values, not both")
        if self.step and self.values:
            raise ValueError("give a step or values, not both")
        return self


def _decision(given: Any) -> Any:
    if isinstance(given, list | tuple):
        if any(isinstance(value, str) for value in given) or len(given) != 2:
            raise ValueError("write a range as [low, high], and a list of choices as {values: [...]}")
        return {"bounds": given}
    return {} if given is None or str(given).lower() == "auto" else given


class Recipe(Section):
    of: Annotated[Several[str], Field(min_length=1)]
    """Decisions that are amounts of components."""
    at_most: PositiveInt | None = None
    """How many of them may be above zero."""
    least: PositiveFloat | None = None
    """The smallest amount worth adding: each is 0, or at least this."""

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if not (self.at_most or self.least):
            raise ValueError("give at_most, least or both. A recipe's sum goes under optimize.constraints")
        return self


def _current(given: Any) -> Any:
    if isinstance(given, str) and given.strip().lower() == "last":
        return "last"
    if not (isinstance(given, dict) and given):
        raise ValueError("write `last` for the table's last row, or values such as {lime: 5}")
    for name, value in given.items():
        if not (isinstance(value, str) or (isinstance(value, Real) and isfinite(value))):
            raise ValueError(f"'{name}' needs one number or category")
    return given


class Objective(Section):
    goal: Word[Literal["min", "max"]]
    formula: FormulaText | None = None
    """Default: the column of this name."""
    weight: NonNegativeFloat | None = None
    """Default: equal weights."""
    indifference: NonNegativeFloat | None = None
    """A difference up to this size does not matter."""
    preference: NonNegativeFloat | None = None
    """A difference of this size clearly matters."""
    veto: NonNegativeFloat | None = None
    """A point that is worse by this much cannot be preferred, however good it is otherwise."""

    @model_validator(mode="after")
    def _thresholds_rise(self) -> Self:
        given = [value for value in (self.indifference, self.preference, self.veto) if value is not None]
        if any(lower > upper for lower, upper in pairwise(given)):
            raise ValueError("thresholds must rise: indifference <= preference <= veto")
        return self


def _objective(given: Any) -> Any:
    return {"goal": given} if isinstance(given, str) else given


def _scenario_rows(given: Any) -> Any:
    """A grid, written as a list of values for each input, becomes its rows."""
    if not isinstance(given, dict):
        return given
    axes = [values if isinstance(values, list | tuple) else [values] for values in given.values()]
    if not 0 < (size := prod(map(len, axes))) <= MOST_SCENARIOS:
        raise ValueError(f"the grid has {size:,} scenarios; it must have from 1 to {MOST_SCENARIOS:,}")
    return [dict(zip(given, row, strict=True)) for row in product(*axes)]


class Optimize(Section):
    decisions: dict[str, Annotated[Decision, BeforeValidator(_decision, json_schema_input_type=Any)]] = Field(
        min_length=1
    )
    """The inputs that may be set."""
    objectives: dict[str, Annotated[Objective, BeforeValidator(_objective, Objective | str)]] = Field(min_length=1)
    constraints: Several[FormulaText] = ()
    scenarios: Annotated[tuple[dict[str, Value], ...], BeforeValidator(_scenario_rows, json_schema_input_type=Any)] = (
        Field(({},), min_length=1, max_length=MOST_SCENARIOS)
    )
    """Conditions that each get a front of their own: a grid, or a list of rows."""
    fixed: dict[str, Value] = {}
    """Inputs that have this value in every scenario."""
    recipes: Several[Recipe] = ()
    candidates: Annotated[str, Field(min_length=1)] | None = None
    """For `suggest`: a file that lists the runs that are possible, with a column for each decision."""
    current: Annotated[dict[str, Value] | Literal["last"], BeforeValidator(_current)] | None = None
    """Where the process stands now: values of inputs, or `last` for the table's last row."""
    where: FormulaText | None = None
    """The rows that give `auto` its ranges, and the typical row at which other inputs are held."""
    trust: Word[Literal["data", "box"]] = "data"
    """`box`: search all of the bounds and take the model at its word, as the papers do. That is extrapolation."""
    limits: Word[Literal["on_readings", "on_average"]] = "on_readings"
    """Whether single readings, or only their average, must meet a limit on a target."""
    horizon: PositiveInt | Duration | None = None
    """How long the advice will stand, in rows or as a duration. Default: chosen from the log."""
    population: int = Field(300, ge=4, le=100_000)
    generations: int = Field(120, ge=1)

    @property
    def files(self) -> list[str]:
        return list(filter(None, [self.candidates, *(decision.descriptors for decision in self.decisions.values())]))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if any(row.keys() != self.scenarios[0].keys() for row in self.scenarios):
            raise ValueError("every scenario must set the same inputs")
        if self.current is None and (moved := [name for name, d in self.decisions.items() if d.move is not None]):
            raise ValueError(f"the move of {quoted(moved)} needs a start: set `current` to its value, or to `last`")
        weights = {name: objective.weight for name, objective in self.objectives.items()}
        if (open_ := [name for name, weight in weights.items() if weight is None]) and len(open_) < len(weights):
            raise ValueError(f"give every objective a weight, or none; {quoted(open_)} has none")
        if not open_ and not any(weights.values()):
            raise ValueError("at least one objective needs a weight above 0")
        return self
