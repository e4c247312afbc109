"""`setpoint compare`: two runs side by side."""

import re
import tempfile
from pathlib import Path

from setpoint.common.errors import InputError
from setpoint.common.store_location import DATABASE, default_root, named_uri
from setpoint.report.changes_page import render
from setpoint.results.changes import ComparedRun, cautions, changes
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
    a, b = _compared_run(str(first)), _compared_run(str(second))
    found, notes = changes(a, b), cautions(a, b)
    with page.writing() as file:
        file.write_text(render(a, b, found, notes), encoding="utf-8")
    lines = [f"A: {a.title}", f"B: {b.title}"]
    for subject, items in found.items():
        lines.append(f"{subject}:{'' if items else ' no change'}")
        lines += [f"  {item}" for item in items[:MOST_LINES]]
        if len(items) > MOST_LINES:
            lines.append(f"  ... and {len(items) - MOST_LINES} more on the page")
    return [*lines, *notes, f"Comparison: {output}"]


def _compared_run(address: str) -> ComparedRun:
    if Path(address).is_dir():
        return ComparedRun.read(Result(Path(address)), address)
    has_store = named_uri() or (default_root() / DATABASE).exists()
    if not (has_store and re.fullmatch(r"[0-9a-f]+|models:/.+", address)):
        raise InputError(f"'{address}' is neither a results folder nor a run in an MLflow store here.")
    from setpoint.tracking.registry import download_results  # MLflow takes seconds to import

    with tempfile.TemporaryDirectory() as scratch:
        return ComparedRun.read(Result(download_results(address, Path(scratch))), address)
