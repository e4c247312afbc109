"""Evaluating checks with Great Expectations, and saving suites and their results in its own formats."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import great_expectations as gx
import numpy as np
import pandas as pd
from great_expectations.core import ExpectationSuiteValidationResult, ExpectationValidationResult
from great_expectations.core.batch import Batch
from great_expectations.execution_engine import PandasExecutionEngine
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
from great_expectations.validator.validation_statistics import calc_validation_statistics
from great_expectations.validator.validator import Validator

from setpoint.data.quality.checks import Check, Faults, Rows
from setpoint.expectations.custom import CUSTOM, description
from setpoint.expectations.data_docs import render
from setpoint.results.tables import write_json

SUITE_FILE, RESULTS_FILE, DOCS_FILE = "expectations.json", "validation.json", "validation.html"
_EVERY_POSITION = {
    "result_format": "COMPLETE",
    "exclude_unexpected_values": True,
    "return_unexpected_index_query": False,
}
_MOST_SAVED = 20  # positions of failing rows, as in Great Expectations' own partial lists

# It announces a temporary folder.
logging.getLogger("great_expectations.data_context.types.base").setLevel(logging.ERROR)


def quiet_context() -> Any:
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    return context


class SuiteRunner:
    """An `Evaluate` that keeps each result. The suite grows as it runs, since a check may depend on earlier results."""

    def __init__(self, name: str) -> None:
        self.name, self.context = name, quiet_context()
        self.results: list[ExpectationValidationResult] = []

    def __call__(self, frame: pd.DataFrame, rows: Rows, check: Check) -> Faults:
        # A data asset would hash the whole table for each batch, which takes longer than all the checks.
        batch = Batch(data=frame.reset_index(drop=True))
        validator = Validator(PandasExecutionEngine(), data_context=self.context, batches=[batch])
        runtime = {"rows": rows, "result_format": _EVERY_POSITION, "catch_exceptions": False}
        (result,) = validator.graph_validate([_configuration(check)], runtime)
        faults = {} if result.success else _faults(check, result.result, len(frame))
        _shorten(check, result.result)
        self.results.append(result)
        return faults

    def write(self, folder: Path, prefix: str, messages: Sequence[str]) -> None:
        suite = gx.ExpectationSuite(self.name, [result.expectation_config for result in self.results])
        statistics = calc_validation_statistics(self.results)._asdict()
        success, meta = statistics.pop("success"), {"great_expectations_version": gx.__version__}
        results = ExpectationSuiteValidationResult(success, self.results, self.name, statistics=statistics, meta=meta)
        write_results(suite, results, folder, prefix, messages)


def write_results(
    suite: gx.ExpectationSuite,
    results: ExpectationSuiteValidationResult,
    folder: Path,
    prefix: str,
    messages: Sequence[str],
) -> None:
    """`messages` say what was done about the failures."""
    write_json(suite.to_json_dict(), folder / f"{prefix}{SUITE_FILE}")
    write_json(document := results.to_json_dict(), folder / f"{prefix}{RESULTS_FILE}")
    (folder / f"{prefix}{DOCS_FILE}").write_text(render(document, messages), encoding="utf-8")


def save_checks(name: str, checks: Sequence[Check], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    write_json(gx.ExpectationSuite(name, list(map(_configuration, checks))).to_json_dict(), folder / SUITE_FILE)


def saved_checks(folder: Path) -> list[Check]:
    """Empty if the folder has no suite."""
    if not (folder / SUITE_FILE).exists():
        return []
    expectations = json.loads((folder / SUITE_FILE).read_text(encoding="utf-8"))["expectations"]
    return [Check(each["type"], each["kwargs"], each["severity"]) for each in expectations]


def _configuration(check: Check) -> ExpectationConfiguration:
    said = description(check.type, check.kwargs)
    return ExpectationConfiguration(check.type, dict(check.kwargs), description=said, severity=check.severity)


def _faults(check: Check, result: dict[str, Any], rows: int) -> Faults:
    def mask(positions: Any) -> np.ndarray:
        return np.bincount(positions, minlength=rows).astype(bool)

    if check.type in CUSTOM:
        return {name: mask(each) if isinstance(each, np.ndarray) else each for name, each in result["details"].items()}
    if "column_set" in check.kwargs:
        return dict.fromkeys(result["details"]["mismatched"]["missing"], "missing")
    positions = result.get("unexpected_index_list")
    return {check.kwargs["column"]: mask(positions) if positions else result["observed_value"]}


def _shorten(check: Check, result: dict[str, Any]) -> None:
    result.pop("unexpected_index_list", None)
    for name, each in result["details"].items() if check.type in CUSTOM else ():
        if isinstance(each, np.ndarray):
            first = each[:_MOST_SAVED].tolist()
            result["details"][name] = {"unexpected_count": len(each), "partial_unexpected_index_list": first}
