"""A saved model advises for the plant as it is now, if it is given the table as it is now."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from setpoint.common.errors import Finding, InputError
from setpoint.common.signals import is_log
from setpoint.common.storage import fingerprint
from setpoint.common.wording import duration
from setpoint.data.cleaning import dataset_of
from setpoint.data.quality.inspection import Inspection
from setpoint.data.roles import Roles
from setpoint.effects.narrowing import domain_of
from setpoint.predictor.domain import Sample
from setpoint.predictor.predictor import Predictor
from setpoint.predictor.record import Record
from setpoint.training.recording import record_of

_LEAST_SHARE = 0.5  # of the saved readings: a much shorter table would tell less about the effects than those


def is_of_a_log(predictor: Predictor) -> bool:
    if predictor.record:
        return predictor.record.is_log
    return bool(
        predictor.clock or predictor.needs_history or predictor.feedback_loops or is_log(predictor.sample.raw.T)
    )


def caught_up(predictor: Predictor, found: Inspection, roles: Roles) -> Predictor:
    """With this table's rows in place of those that it was saved with. Raises `InputError` if they cannot serve."""
    if found.error:
        raise InputError(found.error)
    frame, columns = found.table.frame[found.kept], predictor.columns
    raw, y = columns.raw(frame), columns.measured(frame, predictor.targets)
    dataset = replace(dataset_of(found, roles), columns=columns, targets=predictor.targets, raw=raw, y=y, ordered=True)
    record, saved = record_of(dataset, True, np.ones(len(y), bool)), predictor.record or predictor.sample
    if (np.isfinite(record.y).sum(axis=0) < _LEAST_SHARE * np.isfinite(saved.y).sum(axis=0)).any():
        raise InputError("It has fewer than half the readings that the model was saved with.")
    if fingerprint(record) == fingerprint(saved):
        return predictor
    return _with_rows(predictor, record, Sample(raw, y).found_at(found.table.places[found.kept]))


def with_record(predictor: Predictor, record: Record) -> Predictor:
    """With the rows of this record alone."""
    return _with_rows(predictor, record, Sample(record.raw, record.y))


def row_hashes(rows: Sample | Record) -> pd.Series:
    return pd.util.hash_pandas_object(pd.DataFrame(np.hstack([rows.raw, rows.y])), index=False)


def _with_rows(predictor: Predictor, record: Record, table: Sample) -> Predictor:
    rows, table = Sample.choose(table.raw, np.isfinite(table.y)), _recognised(table, predictor.sample)
    places = table.places[rows] if table.files else table.places
    sample = replace(table, raw=table.raw[rows], y=table.y[rows], tested=table.tested[rows], places=places)
    domain, distance = domain_of(sample.raw, predictor.columns)
    return replace(predictor, record=record, sample=sample, domain=domain, neighbour_distance=distance)


def _recognised(table: Sample, before: Sample) -> Sample:
    """A log's rows, with what an earlier sample knows of them: which were test rows, and where they stand."""
    hashes = row_hashes(before)
    hashes = hashes[~hashes.duplicated(keep=False)]  # coarse readings repeat by chance
    twins = np.append(hashes.index, -1)[pd.Index(hashes).get_indexer(row_hashes(table))]
    was_tested = before.tested[twins] if len(before.tested) else False
    marks = pd.Series(np.where(twins >= 0, was_tested, np.nan))
    # The sample may be thinned, and the test rows are stretches.
    table = replace(table, tested=((marks.ffill() == 1) & (marks.bfill() == 1)).to_numpy())
    if table.files or not before.files:
        return table
    return replace(table, files=before.files, places=np.where(twins[:, None] >= 0, before.places[twins], -1))


def old_picture(predictor: Predictor, why: str) -> Finding:
    when = "when the model was trained"
    if predictor.record and predictor.record.step:
        end = datetime.fromtimestamp(0, UTC) + timedelta(seconds=predictor.record.end)
        when = f"at {end:%Y-%m-%d %H:%M}, about {duration(max((datetime.now(UTC) - end).total_seconds(), 0))} ago"
    return Finding("old_picture", f"The advice is for the plant as it was {when}. {why}")
