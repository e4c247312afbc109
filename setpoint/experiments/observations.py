"""What has been run so far. The table is read more leniently than for training: it may have no row at all."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from setpoint.common.arrays import evenly
from setpoint.common.captions import Captions
from setpoint.common.columns import UNSEEN, Columns, level_name, sources_of
from setpoint.common.errors import Finding
from setpoint.common.formula import formula
from setpoint.common.names import matches
from setpoint.common.wording import number
from setpoint.data.assembly import assemble
from setpoint.data.periods import excluded, meets_keep
from setpoint.data.quality.steps import FEWEST_ROWS, inspect
from setpoint.data.reading.options import NoRowsError
from setpoint.data.roles import Roles, assign_roles, derive
from setpoint.data.table import Table
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.experiments.candidates import CandidateList
from setpoint.experiments.descriptors import read_descriptors
from setpoint.predictor.domain import Sample
from setpoint.study.captions import checked_captions
from setpoint.study.categories import absent_categories
from setpoint.study.data import Data
from setpoint.study.optimize import Optimize, Value
from setpoint.study.schema import Study, in_gains, in_optimize

_MOST_PENDING = 500
_DENSE = 0.8  # in time order, a table with a smaller share of measured rows is a log with lab values


@dataclass(frozen=True)
class ExperimentTable:
    header: list[str]  # the table's own columns
    table: Table  # with the derived ones too; an empty table has one blank row
    roles: Roles
    rows: int
    digest: str
    captions: Captions
    section: Optimize  # with what `auto` takes from the candidates
    candidates: CandidateList | None
    folder: Path


def read_experiments(study: Study, data: Data, section: Optimize, frame: pd.DataFrame | None) -> ExperimentTable:
    if candidates := CandidateList.read(section, study.folder):
        section = candidates.completed(section)
    table = _read(study, data, section, frame)
    header, rows, digest = list(table.frame), len(table.frame), table.digest()
    if not rows:
        table = Table(pd.DataFrame(np.nan, [0], header), pd.DataFrame({"file": ["The table"], "row": [2]}))
    empty = [name for name, cells in table.frame.items() if cells.dtype == float and cells.isna().all()]
    words = {name for name, value in named_values(section, empty) if isinstance(value, str)}
    table = table.with_columns({name: table.frame[name].astype("str") for name in words})
    # Training refuses a target without a value, so placeholders fill it while the names are matched.
    placeholders = {
        name: np.full(len(table.frame), 2.0 + place) for place, name in enumerate(empty) if name not in words
    }
    roles, _ = assign_roles(data, table.with_columns({**placeholders}), in_optimize(study), in_gains(study))
    captions = checked_captions(study, [*header, *data.derived], table.label)
    return ExperimentTable(
        header, derive(table, data.derived), roles, rows, digest, captions, section, candidates, study.folder
    )


def named_values(section: Optimize, known: list[str]) -> list[tuple[str, Value]]:
    """Each value that the study asks for in one of these columns."""
    asked = [(name, value) for name, decision in section.decisions.items() for value in decision.values or ()]
    asked += [item for given in (section.fixed, *section.scenarios) for item in given.items()]
    return [(column, value) for name, value in asked for column in matches(name, known)]


def _read(study: Study, data: Data, section: Optimize, frame: pd.DataFrame | None) -> Table:
    if frame is None and not (data.path or data.url):
        names = [*data.inputs, *section.scenarios[0], *section.decisions, *section.fixed, *data.targets]
        frame = pd.DataFrame(columns=[name for name in dict.fromkeys(names) if name not in data.derived])
    try:
        return assemble(data, study.folder, frame)
    except NoRowsError as error:
        if not error.header:
            raise
        return assemble(data, study.folder, pd.DataFrame(columns=error.header))


@dataclass(frozen=True)
class Observations:
    spec: OptimizationSpec
    raw: np.ndarray  # the measured runs, or an even sample of very many
    y: np.ndarray
    measured: int
    pending: np.ndarray
    tried: pd.DataFrame  # every row of the table that is about this study, whatever came of it
    constants: dict[str, object]  # columns beside the model's that a new row must share with the others
    findings: list[Finding]
    candidates: CandidateList | None
    descriptors: dict[str, np.ndarray]  # by category: its levels' coordinates

    @classmethod
    def of(cls, experiment_table: ExperimentTable, data: Data) -> "Observations":
        table, roles, section = experiment_table.table, experiment_table.roles, experiment_table.section
        frame, findings = table.frame, list(table.findings)
        blank = frame[list(roles.targets)].isna().all(axis=1).to_numpy()
        in_period = ~np.any([np.zeros(len(frame), bool), *excluded(table, data).values()], axis=0)
        kept = meets_keep(table, data) & in_period
        keys = [matches(name, list(frame))[0] for name in (formula(data.keep).names if data.keep else ())]
        keys = sources_of(keys, roles.derived, list(frame))
        # If `keep` reads a target, the rows that it drops (pending or failed runs) still count as tried.
        on_results = set(keys) & set(sources_of(roles.targets, roles.derived, list(frame)))
        unstamped = frame[keys].select_dtypes(["datetime", "datetimetz"]).isna().any(axis=1).to_numpy()
        tried = (kept | bool(on_results) | unstamped) & in_period & bool(experiment_table.rows)
        done, inputs = frame[kept & ~blank], list(roles.inputs)
        if len(done) >= FEWEST_ROWS:
            found = inspect(table, roles, data)
            done, inputs = found.table.frame[found.remaining & found.measured], found.inputs
            findings += [each for each in found.findings if each.code not in ("blank_stamps", "gaps", "unused_stamps")]
        inputs = [name for name in inputs if name in roles.named or not _names_the_runs(frame[name])] or inputs
        columns = _with_new_levels(Columns.of(frame, inputs, roles.derived, roles.ranges), section)
        pending = columns.raw(frame[tried & _is_pending(frame, blank, roles.time, data.ordered)].tail(_MOST_PENDING))
        raw, y = columns.raw(done), columns.measured(done, roles.targets)
        rows = Sample.choose(raw, np.ones(len(raw), bool))
        spec = _optimization_spec(section, columns, roles.targets, Sample(raw[rows], y[rows]), pending)
        findings += [*absent_categories(data, frame), *_bounds_outside_data(spec, raw)]
        sample = done.iloc[evenly(len(done), len(rows))] if len(done) else frame[tried]
        others = [name for name in (*roles.inputs, *keys) if name not in (*columns.sources, *roles.targets)]
        constants = {name: sample[name].iloc[0] for name in others if sample[name].nunique(dropna=False) == 1}
        files = experiment_table.candidates, read_descriptors(section, columns, experiment_table.folder)
        return cls(spec, raw[rows], y[rows], len(done), pending, frame[tried], constants, findings, *files)


def _bounds_outside_data(spec: OptimizationSpec, raw: np.ndarray) -> Iterator[Finding]:
    for variable in (each for each in spec.variables if not each.categorical):
        seen = raw[np.isfinite(raw[:, variable.column]), variable.column]
        if len(seen) and (variable.low > seen.max() or variable.high < seen.min()):
            yield Finding(
                "bounds_outside_data",
                f"'{variable.name}' may go from {number(variable.low)} to {number(variable.high)}, but the measured "
                f"runs have only {number(seen.min())} to {number(seen.max())}. Check the bounds and their unit: "
                "any prediction there is extrapolation.",
            )


def _is_pending(frame: pd.DataFrame, blank: np.ndarray, time: str | None, ordered: bool) -> np.ndarray:
    """Which rows with blank targets are runs under way. Those between a log's lab values are not."""
    if not (time or ordered) or blank.all():
        return blank
    when = frame[time] if time else pd.Series(np.arange(len(frame)))
    last = when[~blank].max()
    earlier = blank[(when < last).to_numpy()]
    dense = earlier.sum() <= (1 - _DENSE) * (len(earlier) + 1)
    return blank & (when.isna() | ((when >= last) & dense)).to_numpy()


def _names_the_runs(cells: pd.Series) -> bool:
    """A run's number or name, which no sheet should repeat. Three rows suffice here; the data checks need eight."""
    cells = cells.dropna()
    if pd.api.types.is_numeric_dtype(cells):
        return len(cells) > 2 and min(np.mean(np.diff(cells) == 1), cells.nunique() / len(cells)) > 0.8
    return len(cells) > 2 and cells.is_unique


def _with_new_levels(columns: Columns, section: Optimize) -> Columns:
    for name, value in dict.fromkeys(named_values(section, list(columns.levels))):
        if columns.codes(name, [level_name(value)])[0] == UNSEEN:
            columns = replace(columns, levels=columns.levels | {name: (*columns.levels[name], level_name(value))})
    return columns


def _optimization_spec(
    section: Optimize, columns: Columns, targets: tuple[str, ...], done: Sample, pending: np.ndarray
) -> OptimizationSpec:
    """While few runs are measured, those under way help to give `auto` its ranges and held inputs their values."""
    if len(done.raw) >= FEWEST_ROWS:
        return OptimizationSpec(section, columns, targets, done)
    if not len(done.raw):
        section = section.model_copy(update={"where": None})
        pending = pending if len(pending) else np.where(columns.text_sources, 0, np.nan)[None]
    y = np.vstack([np.full((len(pending), len(targets)), np.nan), done.y])
    return OptimizationSpec(section, columns, targets, Sample(np.vstack([pending, done.raw]), y))
