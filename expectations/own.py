"""The user's own suite: reading it, and saying in plain words what failed."""

import json
from pathlib import Path
from typing import Any

import great_expectations as gx

from setpoint.common.errors import InputError
from setpoint.common.names import find
from setpoint.common.wording import count, number, quoted
from setpoint.data.table import Table

_COLUMN_KEYS = ("column", "column_A", "column_B")


def load_suite(path: Path, table: Table) -> gx.ExpectationSuite:
    """Its column names are matched to the table's, as the study's are."""
    where = f"data.expectations: {path.name}"
    try:
        document = json.loads(path.read_text(encoding="utf-8-sig"))
        for expectation in document["expectations"]:
            settings = expectation["kwargs"]
            if settings.get("row_condition"):  # pandas would evaluate it as code
                raise InputError(f"{where}: row_condition is not run. Test a column from data.derived instead.")
            if expectation["type"] != "expect_column_to_exist":
                for key in settings.keys() & _COLUMN_KEYS:
                    settings[key] = find(settings[key], list(table.frame), where)
        suite = gx.ExpectationSuite(**{"name": path.stem} | document)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"data.expectations: cannot read {path}: {error.strerror}.") from None
    except Exception as error:  # Great Expectations has no common class for what it dislikes
        why = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())[:300]
        raise InputError(f"{where} is not a Great Expectations suite in JSON: {why}") from None
    if len(suite.expectations) < len(document["expectations"]):
        raise InputError(f"{where} holds an expectation that Great Expectations does not know.")
    return suite


def describe_failure(outcome: Any, table: Table) -> str:
    config, result = outcome.expectation_config, outcome.result
    columns = [config.kwargs[key] for key in _COLUMN_KEYS if key in config.kwargs] or config.kwargs.get("column_list")
    failure = f"{quoted(columns) if columns else 'The table'} fails your expectation {config.type}"
    if config.description:
        failure += f" ({config.description.rstrip('.')})"
    if result.get("unexpected_count"):
        places = result.get("partial_unexpected_index_list")
        first = f" (first: {table.place(places[0])})" if places else ""
        return f"{failure} in {count(result['unexpected_count'], 'row')}{first}."
    if "observed_value" in result:
        return f"{failure}: found {number(result['observed_value'])[:200]}."
    errors = [info["exception_message"] for info in outcome.exception_info.values() if isinstance(info, dict)]
    return f"{failure}: it cannot be evaluated ({errors[0][:200]})." if errors else f"{failure}."
