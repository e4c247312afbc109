"""Review a table for retraining: which rows are new, whether they are valid, and the champion's error on them."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from setpoint.common.columns import sources_of
from setpoint.common.errors import Finding, InputError
from setpoint.common.names import find
from setpoint.common.statistics import rmse
from setpoint.common.wording import count, quoted
from setpoint.data.quality.column_profile import unit_change_by_residuals
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.effects.catching_up import is_of_a_log
from setpoint.predictor.predictor import Predictor
from setpoint.preflight import LoadedTable
from setpoint.retraining.challenger import FEWEST_UNITS
from setpoint.retraining.champion_suite import ChampionSuite
from setpoint.retraining.drift import drift
from setpoint.retraining.training_record import TrainingRecord, as_read
from setpoint.study.schema import Study
from setpoint.training.declared_gains import declared_signs

_CORRECTED = 0.5  # of the champion's RMSE: the root mean square of the corrections, over all its measurements


@dataclass(frozen=True)
class Review:
    # (the dataset's rows, the champion's targets): the measurements that are fit to judge by
    new: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), bool))
    drift: pd.DataFrame | None = None
    recent: pd.DataFrame | None = None
    fault: str = ""  # why nothing may be trained
    refused: tuple[str, ...] = ()  # the columns with that fault
    obsolete: str = ""  # why the champion is no model of this study, or of this table
    waiting: str = ""  # why a challenger cannot be tested yet
    findings: tuple[Finding, ...] = ()  # how the new rows differ from the champion's

    @property
    def rows(self) -> np.ndarray:
        return self.new.sum(axis=1) > 0


def predictions(predictor: Predictor, loaded: LoadedTable, targets: tuple[str, ...]) -> np.ndarray:
    """For the dataset's rows, as in use: with `target_delay`, from the measurements that had arrived."""
    found = loaded.inspection
    return predictor.predict(found.table.frame[found.kept])[list(targets)].to_numpy()


def answers(champion: Predictor, study: Study) -> bool:
    """Whether the study's `optimize` can be put to this model."""
    try:
        declared_signs(study.model.gains, champion.columns, champion.targets)
        return bool(
            not study.optimize or OptimizationSpec(study.optimize, champion.columns, champion.targets, champion.sample)
        )
    except InputError:
        return False


def review(
    study: Study,
    loaded: LoadedTable,
    champion: Predictor,
    record: TrainingRecord | None,
    changed: bool,
    suite: ChampionSuite,
) -> Review:
    """`changed`: the study asks for another model than at the last decision."""
    frame, found, targets = as_read(loaded), loaded.inspection, champion.targets
    known = list(dict.fromkeys([*frame, *champion.columns.sources]))
    accepted = {find(name, known, "retrain.accept") for name in study.retrain.accept}
    lost = suite.missing_columns(frame)
    if set(lost) - accepted and not changed:
        table = drift(record.profiles, frame).query("column in @lost") if record else None
        return Review(drift=table, fault=f"The table no longer has {quoted(lost)}. {_remedy(lost)}")
    if why := _obsolete(study, loaded, champion, changed or bool(lost)):
        return Review(obsolete=why)
    try:
        predicted, unreadable = predictions(champion, loaded, targets), ""
    except InputError as error:
        predicted = np.full((found.kept.sum(), len(targets)), np.nan)
        unreadable = f"The champion cannot read this table. {error}"
    if unreadable and changed:
        return Review(obsolete=unreadable)
    if record is None or not record.can_read(frame):
        return Review(obsolete="It is not known which of these rows the champion was fitted on.")
    if corrected := _corrected(frame, champion, record, accepted):
        return corrected
    unseen = record.unseen(frame)[:, [record.targets.index(name) for name in targets]]
    measured, new = measurements(loaded, record, targets)
    old = frame[list(targets)].notna().any(axis=1).to_numpy() & ~unseen.any(axis=1)
    later = np.arange(len(frame)) > np.flatnonzero(old).max(initial=-1)  # with those that await their lab values
    arrived = frame[(unseen.any(axis=1) | (later & found.ordered)) & found.remaining]
    free = predicted  # a bias update would follow the readings into their new unit
    if champion.bias_updates and not unreadable:
        free = predictions(replace(champion, bias_updates=()), loaded, targets)
    expected = pd.DataFrame(free, np.flatnonzero(found.kept), list(targets)).reindex(arrived.index)
    faults, findings = suite.validate(arrived, expected, champion.rmse, accepted)
    sentences = [f"'{name}' {words}." for name, words in faults.items()]
    fault = " ".join([*sentences[:5], _remedy(list(faults))]) if faults else unreadable
    recent = _recent(champion, np.where(new, measured, np.nan), predicted)
    result = Review(new, drift(record.profiles, arrived), recent, fault, tuple(faults), findings=findings)
    return with_enough(result, study, loaded, measured)


def measurements(
    loaded: LoadedTable, record: TrainingRecord, targets: tuple[str, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Each is (the dataset's rows, targets): their values, and which of them are new."""
    found = loaded.inspection
    unseen = record.unseen(as_read(loaded))[:, [record.targets.index(name) for name in targets]]
    measured = found.table.frame[list(targets)].to_numpy(float)[found.kept]
    return measured, unseen[found.kept] & np.isfinite(measured)


def _corrected(frame: pd.DataFrame, champion: Predictor, record: TrainingRecord, accepted: set[str]) -> Review | None:
    """If measurements that the champion was fitted on have been corrected by enough to matter."""
    corrected = []
    for target, then in zip(record.targets, record.before_correction(frame).T, strict=True):
        now, usual = frame[target].to_numpy(float), champion.rmse[champion.targets.index(target)]
        if rmse(now, then) > _CORRECTED * usual:
            differs = np.isfinite(then) & (now.astype(np.float32) != then)
            # In another unit, the study's limits would mean something else.
            if (words := unit_change_by_residuals(now[differs], then[differs], usual)) and target not in accepted:
                return Review(fault=f"'{target}' {words}. {_remedy([target])}")
            corrected.append(f"{count(int(differs.sum()), 'past measurement')} of '{target}'")
    return Review(obsolete=f"The table has corrections to {' and '.join(corrected)}.") if corrected else None


def _remedy(names: list[str]) -> str:
    return f"Correct the table; or, if it is right, name {quoted(names)} under retrain.accept."


def _obsolete(study: Study, loaded: LoadedTable, champion: Predictor, changed: bool) -> str:
    roles, used = loaded.roles, champion.columns
    if set(champion.targets) != set(roles.targets):
        return "The study has other targets than the champion."
    if study.optimize and not champion.record and is_of_a_log(champion):
        return "The champion was saved without the record of its log, which advice needs."
    if changed:
        if left := set(used.sources) - set(sources_of(roles.inputs, roles.derived, list(loaded.table.frame))):
            return f"The champion uses {quoted(sorted(left))}, which the study no longer does."
        if not used.derived.items() <= roles.derived.items():
            return "A derived column has changed since the champion was trained."
        if champion.reading.get("target_delay") != loaded.data.target_delay:
            return "target_delay has changed since the champion was trained."
    return "" if answers(champion, study) else "The study asks about columns or values that the champion does not know."


def _recent(champion: Predictor, measured: np.ndarray, predicted: np.ndarray) -> pd.DataFrame:
    errors = pd.DataFrame(measured - predicted)
    columns = {"rows": errors.count(), "rmse": np.sqrt((errors**2).mean()), "bias": errors.mean()}
    return pd.DataFrame({"target": champion.targets} | columns)


def with_enough(result: Review, study: Study, loaded: LoadedTable, measured: np.ndarray) -> Review:
    found, new, rows = loaded.inspection, result.new, result.rows
    short_of_groups = ""
    if group := list(loaded.roles.group):  # a group that the champion has met is no test of it
        labels = found.table.frame[found.kept].groupby(group, dropna=False).ngroup().to_numpy()
        rows = rows & ~np.isin(labels, labels[np.isfinite(measured).any(axis=1) & ~rows])
        if (groups := len(np.unique(labels[rows]))) < FEWEST_UNITS:
            short_of_groups = f"{count(groups, 'new group')} so far, and it takes {FEWEST_UNITS}"
    few = f"{count(int(rows.sum()), 'new row')} so far, and retrain.min_rows is {study.retrain.min_rows}"
    lack = short_of_groups or (few if rows.sum() < study.retrain.min_rows else "")
    waiting = lack and f"Waiting for enough new measurements to judge by: {lack}."
    return replace(result, new=new & rows[:, None], waiting=waiting)
