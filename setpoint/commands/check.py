"""`setpoint check`: read and validate, and train nothing. It needs neither Prefect nor MLflow."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from setpoint.common.columns import sources_of
from setpoint.common.errors import Finding, InputError
from setpoint.common.formula import formula
from setpoint.common.names import matches
from setpoint.data.changed_cells import CHANGED_COLUMNS, listing
from setpoint.data.cleaning import account_for, clean
from setpoint.data.splitting import plan_split
from setpoint.preflight import LoadedTable, load_table
from setpoint.results.folder import choose_folder, inputs_of, publish, require_no_model, staging, written_by_check
from setpoint.results.result import Result, check_files
from setpoint.results.summary import Summary
from setpoint.results.tables import write_parts, write_table
from setpoint.results.terminal import warning_lines
from setpoint.study.categories import absent_categories
from setpoint.study.loading import load_study
from setpoint.study.schema import Study
from setpoint.study.unused import unused_settings


def check(
    study: str | Path | Study,
    data: pd.DataFrame | None = None,
    *,
    out: str | Path | None = None,
    overrides: Sequence[str] = (),
) -> Result:
    """What a run would make of the table. If it would stop, the files are written and then `InputError` is raised."""
    study = load_study(study, overrides)
    require_no_model(out, "a check")
    folder = choose_folder(out, written_by_check(study), inputs_of(study))
    loaded = load_table(study, data)
    from setpoint.expectations.validation import validate_table  # slow to import: a mistake in the study need not wait
    from setpoint.report import check_page

    with staging(folder) as draft:
        validate_table(study, loaded, draft)
        cleaning = account_for(loaded.inspection)
        findings = [*cleaning.findings, *absent_categories(loaded.data, loaded.table.frame), *unused_settings(study)]
        rows = {"read": cleaning.read, "used": cleaning.read - len(cleaning.rejected), "train": 0, "test": 0}
        write_table(_as_understood(loaded), draft / "table.csv")
        write_table(cleaning.rejected, draft / "rejected.csv")
        write_parts(CHANGED_COLUMNS, listing(loaded.inspection.table.changes), draft / "changed.csv")
        try:
            rows, error = _dry_run(study, loaded, draft, findings), None
        except InputError as fault:
            error = str(fault)
        summary = Summary(
            name=study.name,
            status="done" if error is None else "stopped",
            error=error,
            data_hash=loaded.digest,
            rows=rows,
            inputs=loaded.inspection.inputs,
            dropped=cleaning.dropped,
            warnings=findings,
        ).captioned(loaded.captions)
        (draft / "report.html").write_text(check_page.render(summary, cleaning), encoding="utf-8")
        summary.write(draft)
        folder = publish(draft, folder, f"{study.name}-check")
    if error is not None:
        raise InputError("\n".join([error, *warning_lines(Result(folder).warnings), *check_files(folder)]))
    return Result(folder)


def _dry_run(study: Study, loaded: LoadedTable, draft: Path, findings: list[Finding]) -> dict[str, int]:
    """The remaining stages of a run before training. Returns the counts of rows."""
    from setpoint.expectations.validation import validate_own_suite

    validation = validate_own_suite(study, loaded, draft)
    findings += validation.findings
    validation.require_success(loaded.table)
    dataset, cleaning = clean(loaded.table, loaded.roles, loaded.data, loaded.inspection)
    plan = plan_split(dataset, study.split.test, study.search.folds, study.seed)
    return cleaning.row_counts(dataset, plan.tested, plan.out_of_fold)


def _as_understood(loaded: LoadedTable) -> pd.DataFrame:
    """Every column that the study uses, in the table's own order."""
    roles, known = loaded.roles, list(loaded.table.frame)
    filtering = formula(loaded.data.keep).names if loaded.data.keep else []
    used = {roles.time, *roles.group, *roles.ranges, *roles.inputs, *roles.targets, *roles.derived}
    used |= {*sources_of(roles.derived, roles.derived, known), *(matches(name, known)[0] for name in filtering)}
    return loaded.table.frame[[name for name in known if name in used]]
