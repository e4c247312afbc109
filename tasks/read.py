"""Read the table, unless the caller already has, and record what the run starts from."""

import yaml

from setpoint.data.source_errors import SourceConnectionError
from setpoint.preflight import LoadedTable, load_table
from setpoint.study.schema import Study
from setpoint.tasks.retries import run_with_retries
from setpoint.tasks.stage import Run


def read(study: Study, loaded: LoadedTable | None) -> LoadedTable:
    return run_with_retries(
        "read", lambda: loaded or load_table(study), lambda error: isinstance(error, SourceConnectionError)
    )


def record_inputs(run: Run, loaded: LoadedTable) -> None:
    record_study(run)
    run.tracker.log_table_source(loaded.table.label, loaded.digest)


def record_study(run: Run) -> None:
    document = run.study.model_dump(mode="json", exclude_unset=True)
    text = yaml.safe_dump(document, sort_keys=False, allow_unicode=True, default_flow_style=None)
    (run.draft / "study-as-run.yaml").write_text(text, encoding="utf-8")
    run.tracker.log_study(run.study)
