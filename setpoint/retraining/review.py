"""The table as the champion sees it: which rows are new, whether they can be trusted, and how it fares on them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from setpoint.common.columns import sources_of
from setpoint.common.errors import InputError
from setpoint.common.names import find, matches
from setpoint.common.signals import present
from setpoint.common.wording import count, quoted
from setpoint.data.quality import column_profile
from setpoint.data.quality.column_profile import ColumnProfile
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.predictor.predictor import Predictor
from setpoint.preflight import LoadedTable
from setpoint.retraining.challenger import FEWEST_UNITS
from setpoint.retraining.training_record import TrainingRecord, as_read
from setpoint.study.schema import Study
from setpoint.training.declared_gains import declared_signs

NO_DATA, DRIFTED, STABLE = "no data", "drifted", "stable"
_SURE = 3.3  # standard errors
_LEAST_SHIFT, _LEAST_WIDENING, _LEAST_SHARE = 0.5, 2.0, 0.2
_COLUMNS = ["column", "status", "readings", "mean before", "mean now", "shift", "spread ratio"]


def drift(habits: dict[str, ColumnProfile], new: pd.DataFrame) -> pd.DataFrame:
    """`shift` is in standard deviations; for text, it is the largest change in a category's share."""
    rows = [{"column": name} | _compared(before, new.get(name)) for name, before in habits.items()]
    return pd.DataFrame(rows, columns=_COLUMNS)


def _compared(before: ColumnProfile, cells: pd.Series | None) -> dict[str, Any]:
    if cells is None or cells.isna().all() or not (now := ColumnProfile.of(cells)).readings:
        return {"status": NO_DATA, "readings": 0}
    # A slow signal's readings are worth fewer than their number, and a short stretch of it may lie anywhere.
    worth = max(now.readings / before.memory, 1)
    error = np.sqrt(1 / worth + 1 / max(before.readings / before.memory, 1))
    if before.shares or now.shares:
        pairs = np.array([[each.shares.get(name, 0) for each in (before, now)] for name in before.shares | now.shares])
        moves, usual = np.abs(pairs[:, 1] - pairs[:, 0]), pairs.mean(axis=1)
        moved = (moves > np.maximum(_LEAST_SHARE, _SURE * error * np.sqrt(usual * (1 - usual)))).any()
        return {"status": DRIFTED if moved else STABLE, "readings": now.readings, "shift": moves.max()}
    scale = before.spread or 1e-9 * abs(before.mean) or 1e-9
    shift, ratio = (now.mean - before.mean) / scale, (now.spread + 1e-3 * scale) / (before.spread + 1e-3 * scale)
    moved = abs(shift) > max(_LEAST_SHIFT, _SURE * error)
    widened = worth >= 30 and abs(np.log(ratio)) > max(np.log(_LEAST_WIDENING), 2 * _SURE * error)
    status = DRIFTED if moved or widened else STABLE
    return dict(zip(_COLUMNS[1:], [status, now.readings, before.mean, now.mean, shift, ratio], strict=True))


@dataclass(frozen=True)
class Review:
    """Arrays are (the dataset's rows, the champion's targets)."""

    new: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), bool))  # measurements fit to judge by
    predicted: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    drift: pd.DataFrame | None = None
    recent: pd.DataFrame | None = None
    fault: str = ""  # why nothing may be trained
    obsolete: str = ""  # why the champion is no model of this study
    waiting: str = ""  # why there can be no duel yet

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
    study: Study, loaded: LoadedTable, champion: Predictor, ledger: TrainingRecord | None, changed: bool
) -> Review:
    """`changed`: the study asks for another model than at the last decision."""
    frame, found, targets = as_read(loaded), loaded.inspection, champion.targets
    known = list(dict.fromkeys([*frame, *champion.columns.sources]))
    accepted = {find(name, known, "retrain.accept") for name in study.retrain.accept}
    lost = [name for name in champion.columns.sources if not matches(name, list(frame))]
    if set(lost) - accepted and not changed:
        table = drift(ledger.habits, frame).query("column in @lost") if ledger else None
        return Review(drift=table, fault=f"The table no longer has {quoted(lost)}. {_way_out(lost)}")
    if why := _obsolete(study, loaded, champion, changed or bool(lost)):
        return Review(obsolete=why)
    try:
        predicted, unreadable = predictions(champion, loaded, targets), ""
    except InputError as error:
        predicted, unreadable = np.full((found.kept.sum(), len(targets)), np.nan), str(error)
    if unreadable and changed:
        return Review(obsolete=f"The champion cannot read this table. {unreadable}")
    if ledger is None or not ledger.can_read(frame):
        return Review(obsolete="It is not known which of these rows the champion was fitted on.")
    unseen = ledger.unseen(frame)[:, [ledger.targets.index(name) for name in targets]]
    measured = found.table.frame[list(targets)].to_numpy(float)[found.kept]
    new = unseen[found.kept] & np.isfinite(measured)
    old = frame[list(targets)].notna().any(axis=1).to_numpy() & ~unseen.any(axis=1)
    later = np.arange(len(frame)) > np.flatnonzero(old).max(initial=-1)  # with those that await their lab values
    arrived = frame[(unseen.any(axis=1) | (later & found.ordered)) & found.remaining]
    beside = pd.DataFrame(predicted, np.flatnonzero(found.kept), list(targets)).reindex(arrived.index)
    fault = _fault(arrived, beside, champion, ledger, accepted)
    if unreadable and not fault:
        fault = f"The champion cannot read this table. {unreadable}"
    recent = _recent(champion, np.where(new, measured, np.nan), predicted)
    return _with_enough(Review(new, predicted, drift(ledger.habits, arrived), recent, fault), study, loaded, measured)


def _obsolete(study: Study, loaded: LoadedTable, champion: Predictor, changed: bool) -> str:
    roles, used = loaded.roles, champion.columns
    if set(champion.targets) != set(roles.targets):
        return "The study has other targets than the champion."
    if changed:
        if left := set(used.sources) - set(sources_of(roles.inputs, roles.derived, list(loaded.table.frame))):
            return f"The champion uses {quoted(sorted(left))}, which the study no longer does."
        if not used.derived.items() <= roles.derived.items():
            return "A derived column has changed since the champion was trained."
        if champion.reading.get("target_delay") != loaded.data.target_delay:
            return "target_delay has changed since the champion was trained."
    return "" if answers(champion, study) else "The study asks about columns or values that the champion does not know."


def _fault(
    new: pd.DataFrame, predicted: pd.DataFrame, champion: Predictor, ledger: TrainingRecord, accepted: set[str]
) -> str:
    seen: dict[str, str] = {}
    for name, before in ledger.habits.items():  # inputs first: the champion misses a target if they are wrong
        if name in accepted or name not in new or before.shares or not pd.api.types.is_numeric_dtype(new[name]):
            continue
        values, is_target = new[name].to_numpy(float), name in champion.targets
        words = column_profile.frozen(present(values), before, is_target) or column_profile.out_of_scale(
            present(values), before
        )
        if is_target and not (words or seen):
            both = np.isfinite(values + (expected := predicted[name].to_numpy()))
            words = column_profile.misread(values[both], expected[both], champion.rmse[champion.targets.index(name)])
        if words:
            seen[name] = f"'{name}' {words}."
    return " ".join([*list(seen.values())[:5], _way_out(list(seen))]) if seen else ""


def _way_out(names: list[str]) -> str:
    return f"Correct the table; or, if it is right, name {quoted(names)} under retrain.accept."


def _recent(champion: Predictor, measured: np.ndarray, predicted: np.ndarray) -> pd.DataFrame:
    errors = pd.DataFrame(measured - predicted)
    columns = {"rows": errors.count(), "rmse": np.sqrt((errors**2).mean()), "bias": errors.mean()}
    return pd.DataFrame({"target": champion.targets} | columns)


def _with_enough(seen: Review, study: Study, loaded: LoadedTable, measured: np.ndarray) -> Review:
    found, new, rows = loaded.inspection, seen.new, seen.rows
    short_of_groups = ""
    if group := list(loaded.roles.group):  # a group that the champion has met is no test of it
        labels = found.table.frame[found.kept].groupby(group, dropna=False).ngroup().to_numpy()
        rows = rows & ~np.isin(labels, labels[np.isfinite(measured).any(axis=1) & ~rows])
        if (groups := len(np.unique(labels[rows]))) < FEWEST_UNITS:
            short_of_groups = f"{count(groups, 'new group')} so far, and it takes {FEWEST_UNITS}"
    few = f"{count(int(rows.sum()), 'new row')} so far, and retrain.min_rows is {study.retrain.min_rows}"
    lack = short_of_groups or (few if rows.sum() < study.retrain.min_rows else "")
    waiting = lack and f"Waiting for enough new measurements to judge by: {lack}."
    return replace(seen, new=new & rows[:, None], waiting=waiting)
