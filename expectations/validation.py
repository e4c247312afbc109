"""Running the study's suite, and the user's own, on a table in memory."""

import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import great_expectations as gx
import pandas as pd

from setpoint.common.errors import Finding, InputError
from setpoint.data.table import Table
from setpoint.expectations.own import describe_failure, load_suite
from setpoint.expectations.suite import build_suite, flagged_frame
from setpoint.preflight import LoadedTable
from setpoint.results.tables import write_json
from setpoint.study.schema import Study

# It announces a temporary folder.
logging.getLogger("great_expectations.data_context.types.base").setLevel(logging.ERROR)


@dataclass
class Validation:
    critical: list[str] = field(default_factory=list)  # why the run must stop
    findings: list[Finding] = field(default_factory=list)  # the warnings of the user's own suite

    def require_success(self, table: Table) -> None:
        if self.critical:
            raise InputError(f"{table.label}: {' '.join(self.critical)}")


def validate(study: Study, loaded: LoadedTable, folder: Path) -> Validation:
    """Each suite and its result are written to `folder`, in Great Expectations' own JSON forms."""
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    batches = context.data_sources.add_pandas("study").add_dataframe_asset("table")
    whole = batches.add_batch_definition_whole_dataframe("all")

    def failures(suite: gx.ExpectationSuite, frame: pd.DataFrame, prefix: str = "") -> list[Any]:
        result = whole.get_batch({"dataframe": frame}).validate(suite)
        write_json(suite.to_json_dict(), folder / f"{prefix}expectations.json")
        write_json(result.to_json_dict(), folder / f"{prefix}validation.json")
        return [outcome for outcome in result.results if not outcome.success]

    table, validation = loaded.table, Validation()
    for outcome in failures(build_suite(study.name, loaded.inspection), flagged_frame(table, loaded.inspection)):
        if outcome.expectation_config.severity == "critical":
            validation.critical.append(outcome.expectation_config.description)
    if loaded.data.expectations:
        suite = load_suite(study.folder / loaded.data.expectations, table)
        for outcome in failures(suite, table.frame.reset_index(drop=True), "own-"):
            if outcome.expectation_config.severity == "critical":
                validation.critical.append(describe_failure(outcome, table))
            else:
                validation.findings.append(Finding("own_expectation", describe_failure(outcome, table)))
    return validation
