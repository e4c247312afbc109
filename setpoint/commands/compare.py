"""`setpoint compare`: two runs side by side."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from setpoint.common.errors import InputError
from setpoint.common.store_location import DATABASE, default_root, named_uri
from setpoint.report.changes_page import render
from setpoint.results.changes import Changes, changed
from setpoint.results.changes_in_words import comparability
from setpoint.results.compared_run import ComparedRun
from setpoint.results.replacing import Output
from setpoint.results.result import Result

MOST_LINES = 12  # of each kind of change; the page has all


def compare(first: str | Path, second: str | Path, output: str | Path = Path("comparison.html")) -> list[str]:
    """Write the page, and return what changed. Each run is a results folder, a run id or its start, or `models:/…`."""
    output = Path(output)
    if output.suffix.lower() not in (".html", ".htm") or output.is_dir():
        raise InputError(f"--output {output}: the comparison is a page, so give a file that ends in .html.")
    page = Output(output, "comparison")
    page.require_replaceable()
    changes = Changes(_compared_run(str(first)), _compared_run(str(second)))
    with page.writing() as file:
        file.write_text(render(changes), encoding="utf-8")
    return [*_lines(changes), f"Comparison: {output}"]


def _lines(changes: Changes) -> Iterator[str]:
    yield from (f"A: {changes.a.title}", f"B: {changes.b.title}")
    is_comparable = set(changes.same_test_rows.values()) == {True}
    subjects = {
        "Study": changed(changes.study),
        "Data": changed(changes.data),
        f"Test errors{', on the same rows' * is_comparable}": changed(changes.errors),
        "Recommendation": changed(changes.recommendation),
    }
    for subject, items in subjects.items():
        yield f"{subject}:{'' if items else ' no change'}"
        yield from (f"  {item}" for item in items[:MOST_LINES])
        if len(items) > MOST_LINES:
            yield f"  ... and {len(items) - MOST_LINES} more on the page"
    if not is_comparable:
        yield from comparability(changes)
    yield from changes.cautions


def _compared_run(address: str) -> ComparedRun:
    if Path(address).is_dir():
        return ComparedRun.read(Result(Path(address)), address)
    has_store = named_uri() or (default_root() / DATABASE).exists()
    if not (has_store and re.fullmatch(r"[0-9a-f]+|models:/.+", address)):
        raise InputError(f"'{address}' is neither a results folder nor a run in an MLflow store here.")
    from setpoint.tracking.registry import download_results  # MLflow takes seconds to import

    with tempfile.TemporaryDirectory() as scratch:
        return ComparedRun.read(Result(download_results(address, Path(scratch))), address)
