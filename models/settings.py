"""How a kind or a trainer declares a setting: as a field, with its type, range, default and docstring.

The study's `model` section, its JSON schema and the estimators' arguments are all derived from these fields. Every
study imports the modules that declare them, so those import compiled code and large libraries only when they train.
"""

from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic.fields import FieldInfo

from setpoint.evolution.minimise import SMALLEST_POPULATION

# Settings of one name share one key in a study, and so one range.
Layers = tuple[Annotated[int, Field(ge=1, le=2000)], ...]
PopulationSize = Annotated[int | None, Field(ge=SMALLEST_POPULATION, le=100_000)]
TreeCount = Annotated[int, Field(ge=1, le=2000)]


class FactorLevels(NamedTuple):
    low: float
    high: float
    log: bool = True  # the centre point is their geometric mean


class Settings(BaseModel):
    """A setting that is `None` is chosen to suit the table."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    def given(self, names: Iterable[str]) -> dict[str, Any]:
        """Those of these settings that were not left out."""
        return {name: getattr(self, name) for name in names if name in self.model_fields_set}

    def unused_settings(self) -> dict[str, str]:
        """The settings that have no effect beside the others, each with the reason."""
        return {}

    def factorial_levels(self) -> dict[str, FactorLevels]:
        """What a factorial search varies if the study names nothing."""
        return {}


class HistorySettings(Settings):
    """Every kind takes these in a study. One that does not inherit them is given lagged inputs as its columns."""

    lags: int | None = Field(None, ge=1, le=500)
    """On ordered rows: how many successive values of each input the model sees."""
    dead_time: int | None = Field(None, ge=0, le=5000)
    """On ordered rows: how many rows old the newest of them is."""
    memory: int | None = Field(None, ge=2, le=5000)
    """On ordered rows: the model sees each input smoothed over several lengths, up to about this many rows."""


def declarations(classes: Iterable[type[Settings]]) -> dict[str, list[FieldInfo]]:
    """Each setting's field in every class that has it, in the order of first mention."""
    found: dict[str, list[FieldInfo]] = {}
    for each in classes:
        for name, field in each.model_fields.items():
            found.setdefault(name, []).append(field)
    return found


def with_fields(base: type[BaseModel], fields: dict[str, Any]) -> Any:
    """A subclass with more fields, each given as its type and its default."""
    return create_model(f"{base.__name__}WithFields", __base__=base, **fields)
