"""What all sections of the study file share."""

import re
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from setpoint.common.errors import suggestion
from setpoint.common.formula import formula

T = TypeVar("T")
_UNITS = {
    "ms": 0.001,
    "s sec second seconds": 1,
    "min mins minute minutes": 60,
    "h hr hour hours": 3600,
    "d day days": 86_400,
    "w week weeks": 604_800,
}


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, use_attribute_docstrings=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for key in given:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggestion(key, cls.model_fields, most=40)}")
        return {key: value for key, value in given.items() if value is not None}  # `inputs:` with nothing after it


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def seconds(duration: str) -> float:
    """The length of a duration such as `40min`, `8 h` or `7d`."""
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*([a-z]+)\s*", duration.lower())
    unit = next((size for names, size in _UNITS.items() if match and match[2] in names.split()), 0)
    if not (match and 0 < float(match[1]) * unit < 1e9):
        raise ValueError(f"'{duration}' is not a duration. Write it like 30s, 10min, 8h or 7d")
    return float(match[1]) * unit


def _duration(text: str) -> str:
    seconds(text)
    return text


def _rising(pair: tuple[float | None, float | None]) -> tuple[float | None, float | None]:
    if pair[0] is not None and pair[1] is not None and pair[0] > pair[1]:
        raise ValueError(f"the lower limit {pair[0]:g} is above the upper limit {pair[1]:g}")
    return pair


Several = Annotated[tuple[T, ...], BeforeValidator(_listed, json_schema_input_type=Any)]  # one value, or a list
Word = Annotated[T, BeforeValidator(_lower)]  # a choice among words, in any letter case
FormulaText = Annotated[str, AfterValidator(lambda text: formula(text).text)]
Duration = Annotated[str, AfterValidator(_duration)]
Bounds = Annotated[tuple[float, float], AfterValidator(_rising)]
OpenBounds = Annotated[tuple[float | None, float | None], AfterValidator(_rising)]
