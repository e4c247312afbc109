"""Validating a table against the study's suite, and against the user's own."""

from dataclasses import dataclass, field
from pathlib import Path

from setpoint.common.errors import Finding, InputError
from setpoint.data.table import Table
from setpoint.expectations.own import describe_failure, load_suite
from setpoint.expectations.runner import SuiteRunner, quiet_context, write_results
from setpoint.preflight import LoadedTable
from setpoint.study.schema import Study


def validate_table(study: Study, loaded: LoadedTable, folder: Path) -> None:
    """Make `loaded.inspection` from Great Expectations' results, and write the suite and the results to `folder`."""
    loaded.inspect_with(runner := SuiteRunner(study.name))
    found = loaded.inspection
    runner.write(folder, "", [*filter(None, [found.error]), *(finding.message for finding in found.findings)])


@dataclass
class Validation:
    critical: list[str] = field(default_factory=list)  # why the run must stop
    findings: list[Finding] = field(default_factory=list)

    def require_success(self, table: Table) -> None:
        if self.critical:
            raise InputError(f"{table.label}: {' '.join(self.critical)}")


def validate_own_suite(study: Study, loaded: LoadedTable, folder: Path) -> Validation:
    """The suite that `data.expectations` names, if any, on the table before cleaning."""
    table, validation = loaded.table, Validation()
    if not loaded.data.expectations:
        return validation
    suite = load_suite(study.folder / loaded.data.expectations, table)
    asset = quiet_context().data_sources.add_pandas("study").add_dataframe_asset("table")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch(
        {"dataframe": table.frame.reset_index(drop=True)}
    )
    results = batch.validate(suite)
    for result in (result for result in results.results if not result.success):
        if result.expectation_config.severity == "critical":
            validation.critical.append(describe_failure(result, table))
        else:
            validation.findings.append(Finding("own_expectation", describe_failure(result, table)))
    write_results(
        suite, results, folder, "own-", [*validation.critical, *(each.message for each in validation.findings)]
    )
    return validation
