"""The study file as a whole, and the column names that it mentions."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, NonNegativeInt, PrivateAttr, ValidationError, field_validator, model_validator

from setpoint.common.credentials import masked
from setpoint.common.formula import formula
from setpoint.study.data import CAPTIONS, Data, Split
from setpoint.study.model import HISTORY, PREPARATION, Model
from setpoint.study.optimize import Optimize
from setpoint.study.search import TRAINING_SHARE, Search, Sweep
from setpoint.study.section import Duration, Section, Several


class Retrain(Section):
    min_rows: int = Field(20, ge=10)
    """How many new measurements it takes to train and judge a challenger."""
    window: Annotated[int, Field(ge=10)] | Duration | None = None
    """Train on the last so many rows, or on a time such as 90d. Default: on all since the last lasting change."""
    accept: Several[str] = ()
    """Columns whose new readings are right, though they look frozen, in other units, or suddenly too good."""


def describe(error: ValidationError) -> str:
    """Pydantic's complaints, one a line, each behind the key that it is about."""
    lines: dict[str, str] = {}
    for problem in error.errors():
        parts = [str(part) for part in problem["loc"] if not str(part).startswith(("function-", "constrained-"))]
        key = ".".join(part for part in parts if "[" not in part or " " in part)
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] in ("model_type", "dict_type"):
            message = "expected keys with values"
        elif problem["type"] == "missing":
            message = "this is required"
        if problem["type"] not in ("value_error", "missing"):
            message += f" (found {masked(str(problem['input']))[:60]})"
        lines.setdefault(key, f"{key}: {message}" if key else message)
    return "\n".join(list(lines.values())[:10])


class Study(Section):
    """A table, what to predict from it, and what to optimise."""

    model_config = ConfigDict(hide_input_in_errors=True)  # it may hold a password

    name: str = Field("study", min_length=1, max_length=100)
    """Names the MLflow experiment and the registered model. Default: the study file's name or folder."""
    seed: NonNegativeInt = 0
    data: Data | None = None
    """Required, except by `setpoint optimize`."""
    split: Split = Split()
    model: Model = Model()
    search: Search = Search()
    compare: tuple[Model, ...] = ()
    """More models for the leaderboard. They share `model`'s preparation, unless they set their own."""
    sweeps: tuple[Sweep, ...] = ()
    optimize: Optimize | None = None
    retrain: Retrain = Retrain()

    _folder: Path = PrivateAttr(default_factory=Path.cwd)
    _file: Path | None = PrivateAttr(None)
    _has_default_name: bool = PrivateAttr(False)

    @property
    def file(self) -> Path | None:
        """None for a study that was made in Python."""
        return self._file

    @property
    def is_named(self) -> bool:
        """Whether the user chose the name."""
        return "name" in self.model_fields_set and not self._has_default_name

    @property
    def folder(self) -> Path:
        """Where relative paths start."""
        return self._folder

    @property
    def substance(self) -> dict[str, Any]:
        """All that results depend on: the settings, without labels and units."""
        return self.model_dump(mode="json", exclude={"data": CAPTIONS})

    @field_validator("name")
    @classmethod
    def _usable_name(cls, name: str) -> str:
        if set(name) & set("/\\:@") or not name.isprintable() or not name.strip(". "):
            raise ValueError("it names a registered model, so it cannot hold / \\ : or @")
        return name

    @property
    def rivals(self) -> list[Model]:
        shared = self.model.model_dump(include=PREPARATION, exclude_unset=True)
        return [Model(**shared | rival.model_dump(exclude_unset=True)) for rival in self.compare]

    def swept(self, sweep: Sweep, point: dict[str, Any]) -> Model:
        return self.model.changed(**sweep.model | {name: point[name] for name in point if name != TRAINING_SHARE})

    @model_validator(mode="after")
    def _every_model_is_possible(self) -> Self:
        models, key = [self.model], "compare"
        try:
            models += self.rivals
            key = "sweeps"
            models += [self.swept(sweep, point) for sweep in self.sweeps for point in sweep.points]
            key = "search.space"
            models += [self.model.changed(**point) for point in self.search.probes]
        except ValidationError as error:
            raise ValueError(f"{key}: {describe(error)}") from None
        if self.data and not self.data.time:
            if isinstance(self.retrain.window, str):
                raise ValueError(
                    "retrain.window: a duration needs time stamps. Set data.time, or give a number of rows"
                )
            if any(model.season for model in models):
                raise ValueError("model.season needs time stamps: set data.time")
            if not self.data.ordered and any(m.recurrent or HISTORY & m.settings.keys() for m in models):
                raise ValueError(
                    "a dynamic model, lags and dead time need rows in time order: set data.time or data.ordered"
                )
        return self


def in_optimize(study: Study) -> list[str]:
    if not (section := study.optimize):
        return []
    texts = [*section.constraints, section.where, *(objective.formula for objective in section.objectives.values())]
    in_formulas = [name for text in texts if text for name in formula(text).names]
    return [*section.decisions, *section.objectives, *section.fixed, *section.scenarios[0], *in_formulas]


def in_gains(study: Study) -> list[str]:
    return list(study.model.gains or ())
