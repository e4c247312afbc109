"""Tracking a command that has no flow: one call, when its work is done."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from setpoint.common.credentials import masked
from setpoint.common.errors import Finding
from setpoint.results.summary import Summary
from setpoint.results.tables import write_json
from setpoint.study.schema import Study
from setpoint.tracking.display import RunText
from setpoint.tracking.keys import METRIC_NAMES
from setpoint.tracking.runs import Tracker, tracked


def record(
    command: str,
    study: Study,
    summary: Summary,
    draft: Path,
    text: RunText,
    metrics: Callable[[Tracker], Mapping[str, float]],
) -> None:
    """Finish the draft with its summary and `METRIC_NAMES`, and store it as a run. Its `rows` become metrics too.

    `metrics` gets the tracker for `tracker.key(column)`, and for what runs share. If tracking fails, the draft is
    finished all the same: its summary then has a warning, and no `run_id`.
    """
    try:
        with tracked(study.name, command) as tracker:
            tracker.log_study(study)
            rows = {f"rows.{name}": amount for name, amount in (summary.rows or {}).items()}
            tracker.log(rows | dict(metrics(tracker)), {"data_hash": summary.data_hash} if summary.data_hash else {})
            write_json(tracker.key.by_name, draft / METRIC_NAMES)
            replace(summary, run_id=tracker.run_id).write(draft)
            tracker.log_results(draft)
            tracker.describe(summary, text)
    except Exception as error:  # whatever it is, the results matter more than their record
        warning = Finding(
            "not_tracked", masked(f"These results are complete, but MLflow has no record of them. {error}")
        )
        replace(summary, warnings=[*summary.warnings, warning]).write(draft)
