"""What advice may believe of the rows that the champion has not seen.

Drift is followed. After a sudden change, the advice rests on the readings before it, and on a `Shift` that is fitted to
those since. If the change would relax a limit and is not accepted, the limit is kept under both.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from setpoint.common.errors import Finding, InputError
from setpoint.common.timeline import Timeline
from setpoint.decision.problem.problem import Problem
from setpoint.effects.catching_up import caught_up, is_of_a_log, old_picture, row_hashes, with_record
from setpoint.effects.plant import PlantModel
from setpoint.effects.shift import Shift
from setpoint.predictor.predictor import Predictor
from setpoint.predictor.record import Record
from setpoint.preflight import LoadedTable
from setpoint.retraining.changes import Change, sudden_changes, too_soon_to_tell
from setpoint.retraining.free_run import FreeRun
from setpoint.study.optimize import Optimize
from setpoint.study.schema import Study

_LEAST_SHARE = 0.5  # of the champion's readings: with fewer before a change, its own record serves better
_OTHER_PLANT = 1.5  # times its RMSE: rows from before its own that it misses by so much


@dataclass(frozen=True)
class Belief:
    """Pose the problem to `predictor`, and solve what `guarded` makes of it."""

    predictor: Predictor
    findings: tuple[Finding, ...] = ()
    changes: tuple[Change, ...] = ()  # those that last
    readings: FreeRun | None = None

    def guarded(self, problem: Problem) -> Problem:
        if not self.changes:
            return problem
        plant = problem.plant
        for change in self.changes:
            plant = replace(plant, shifts=[*plant.shifts, self._shift(plant, change)])
        # The readings since a change are no part of the record, but they are there.
        findings = tuple(finding for finding in problem.findings if finding.code != "old_picture")
        return replace(problem, plant=plant, findings=findings)

    def _shift(self, plant: PlantModel, change: Change) -> Shift:
        """On top of the plant's earlier ones."""
        assert self.readings
        target, sources = plant.targets.index(change.target), self.predictor.columns.sources
        raw = self.readings.raw[:, [sources.index(name) for name in plant.columns.sources]]
        if plant.record.is_log:
            raw = plant.surface.felt(pd.DataFrame(raw).ffill().bfill().to_numpy(), target)
        raw, y = raw[change.rows], self.readings.y[change.rows, target]
        errors = y - plant.surface.mean(raw, target)
        known, guarded = np.isfinite(errors), change.limited & (not change.accepted)
        features = plant.shift_features(raw[known])
        for earlier in (each for each in plant.shifts if each.target == target and each.is_believed):
            errors[known] -= earlier.at(features)[0]
        sizes = plant.rmse[target], np.nanstd(plant.record.y[:, target])
        return Shift.fit(target, features, errors[known], *sizes, not change.is_doubted, guarded)


def belief_now(study: Study, predictor: Predictor, table: Callable[[], LoadedTable]) -> Belief:
    """For a saved model of a log: the study's table as it is now, or else a warning of how old the picture is."""
    if not is_of_a_log(predictor) or (study.optimize and study.optimize.trust == "box"):
        return Belief(predictor)
    why = "Give the study its table, under `data`, for advice that is current."
    if study.data:
        try:
            loaded = table()
            present = caught_up(predictor, loaded.inspection, loaded.roles)
            belief = believed(predictor, present, study.optimize, study.retrain.accept)
            of_the_table = () if present is predictor else loaded.inspection.findings
            return replace(belief, findings=(*of_the_table, *belief.findings))
        except InputError as error:
            why = f"The study's table was not used. {error}"
    return Belief(predictor, (old_picture(predictor, why),))


def believed(champion: Predictor, present: Predictor, section: Optimize | None, accept: Collection[str]) -> Belief:
    """`present` is the champion with a caught-up record, and `accept` the study's `retrain.accept`."""
    if present is champion or not (champion.record and present.record):
        return Belief(present)
    readings = readings_of(champion, present.record)
    asked = champion, readings, section, accept
    return belief_in(champion, present, readings, sudden_changes(*asked), too_soon_to_tell(*asked))


def readings_of(champion: Predictor, record: Record) -> FreeRun:
    new = np.arange(len(record.y)) >= _first_new_row(champion, record)
    seconds = record.end - record.step * np.arange(len(new))[::-1] if record.step else None
    timeline = Timeline(np.arange(len(new)) == 0, seconds)
    return FreeRun.of(champion, record.raw, record.y, new[:, None], timeline, record.stride)


def belief_in(
    champion: Predictor, present: Predictor, readings: FreeRun, changes: Sequence[Change], unconfirmed: np.ndarray
) -> Belief:
    """`readings` are the rows of `present`'s record."""
    assert champion.record and present.record
    lasting = tuple(change for change in changes if change.end is None)
    findings = tuple(_finding(change, readings) for change in lasting)
    y, last = np.where(unconfirmed, np.nan, readings.y), len(readings.y)
    sound = readings.y.copy()
    for change in changes:
        if change.end is not None:  # it may lie within one that lasts
            sound[change.rows, champion.targets.index(change.target)] = np.nan
        if change.end is None or change.is_doubted:
            y[change.rows, champion.targets.index(change.target)] = np.nan
        if change.end is None and change.swapped and not change.accepted:  # the inputs are in doubt too
            last = min(last, change.start)
    rows = slice(_first_own_row(champion, readings), last)
    is_short = np.isfinite(y[rows]).sum(axis=0) < _LEAST_SHARE * np.isfinite(champion.record.y).sum(axis=0)
    if not present.record.is_log or (lasting and is_short.any()):
        return Belief(champion, findings, lasting, replace(readings, y=sound))
    if changes or rows.start or unconfirmed.any():
        record = present.record
        end = record.end - (len(y) - last) * record.step
        present = with_record(
            present, replace(record, raw=record.raw[rows], y=y[rows], groups=record.groups[rows], end=end)
        )
    return Belief(present, findings, lasting, replace(readings, y=sound))


def _first_new_row(champion: Predictor, record: Record) -> int:
    """By the stamps, or else where the rows stop being ones that the champion has kept."""
    assert champion.record
    if record.step and champion.record.step:
        return max(len(record.y) - round((record.end - champion.record.end) / record.step), 0)
    kept = pd.concat([row_hashes(champion.record), row_hashes(champion.sample)])
    is_kept = row_hashes(record).isin(kept).to_numpy()
    # Coarse readings repeat by chance, so the last match will not do.
    return int(np.append(0, np.cumsum(is_kept - is_kept.mean() / 2)).argmax())


def _first_own_row(champion: Predictor, readings: FreeRun) -> int:
    """A champion that was trained on the rows since a change is no model of those before it."""
    assert champion.record
    is_new = readings.new.any(axis=1)
    seen = int(is_new.argmax()) if is_new.any() else len(readings.y)
    first = max(seen - len(champion.record.y) * champion.record.stride // readings.stride, 0)
    misses = np.sqrt(np.ma.masked_invalid(readings.errors[:first] ** 2).mean(axis=0)) if first else 0.0
    return first if np.ma.any(misses > _OTHER_PLANT * champion.rmse) else 0


def _finding(change: Change, readings: FreeRun) -> Finding:
    said = change.described(readings)
    if change.is_doubted:
        message = f"{said} Any advice keeps its limits whether that is true or not. {change.remedy}"
        return Finding("change_not_accepted", message)
    return Finding("process_changed", f"{said} Any advice allows for that, until a retrained model has learnt it.")
