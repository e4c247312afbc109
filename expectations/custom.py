"""Each detector as a custom expectation. Importing this module registers them with Great Expectations."""

from inspect import getdoc, signature
from typing import Any

import great_expectations.expectations as gxe
import numpy as np
from great_expectations.compatibility.pydantic import create_model
from great_expectations.expectations.expectation import BatchExpectation

from setpoint.common.wording import count, quoted
from setpoint.data.quality import detectors
from setpoint.data.quality.checks import ALL_ROWS, DETECTORS, WHOLE_ROWS, Faults

_MOST_NAMED = 12  # columns in an observed value


class DetectorExpectation(BatchExpectation):
    """Under `details`, its result has for each failing column the positions of the rows, or what was observed.

    The runtime configuration may hold a mask of the `rows` in scope, which spares a copy of the table.
    """

    @classmethod
    def is_abstract(cls) -> bool:
        return not cls.__name__.startswith("Expect")

    def _validate(self, metrics: dict, runtime_configuration: Any = None, execution_engine: Any = None) -> dict:
        frame = execution_engine.get_domain_records({"batch_id": self.batch_id})
        rows = (runtime_configuration or {}).get("rows", ALL_ROWS)
        kwargs = self.dict(include=self.__fields__.keys() - DetectorExpectation.__fields__.keys())
        faults = DETECTORS[self.expectation_type](frame, rows, **kwargs)
        details = {
            name: np.flatnonzero(each) if isinstance(each, np.ndarray) else each for name, each in faults.items()
        }
        return {"success": not faults, "result": {"observed_value": _summary(faults), "details": details}}


def description(kind: str, kwargs: dict[str, Any]) -> str | None:
    """For Data Docs. Great Expectations words its own expectations."""
    if kind not in CUSTOM:
        return None
    names = kwargs.get("column_list")
    return f"{getdoc(getattr(detectors, kind))}{f' Checked: {quoted(names)}.' if names else ''}"


def _summary(faults: Faults) -> str:
    parts = []
    for name, fault in list(faults.items())[:_MOST_NAMED]:
        if isinstance(fault, np.ndarray):
            rows = count(int(fault.sum()), "row")
            parts.append(rows if list(faults) == [WHOLE_ROWS] else f"'{name}': {rows}")
        else:
            parts.append(f"'{name}': {fault['kind'] if isinstance(fault, dict) else fault}")
    more = f"; and {len(faults) - _MOST_NAMED} more" if len(faults) > _MOST_NAMED else ""
    return "; ".join(parts) + more or "no fault"


def _class_name(kind: str) -> str:
    return kind.title().replace("_", "")


def _expectation_class(kind: str) -> type[DetectorExpectation]:
    """Its fields are the detector's parameters, after the frame and the rows."""
    parameters = list(signature(DETECTORS[kind]).parameters.values())[2:]
    fields: dict[str, Any] = {parameter.name: (parameter.annotation, ...) for parameter in parameters}
    return create_model(_class_name(kind), __base__=DetectorExpectation, __module__=__name__, **fields)


CUSTOM = {kind: _expectation_class(kind) for kind in DETECTORS if not hasattr(gxe, _class_name(kind))}
