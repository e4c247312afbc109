"""What a retraining makes of sudden changes: whether it waits, which rows a challenger learns from, and the advice."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from setpoint.common.errors import Finding, InputError
from setpoint.common.wording import quoted
from setpoint.effects.catching_up import caught_up, is_of_a_log, old_picture
from setpoint.predictor.predictor import Predictor
from setpoint.preflight import LoadedTable
from setpoint.retraining.belief import Belief, belief_in, readings_of
from setpoint.retraining.changes import Change, is_named, limited_sides, sudden_changes, too_soon_to_tell
from setpoint.retraining.free_run import FreeRun
from setpoint.retraining.rows_in_use import RowsInUse
from setpoint.study.optimize import Optimize

_READINGS_AN_INPUT = 10  # since a change, before a model is trained on them alone; or half the champion's
_MOST_FACTOR = 5  # readings that are refused, and so many times what was expected, are no plant's


@dataclass(frozen=True)
class Following:
    champion: Predictor
    readings: FreeRun  # the dataset's rows
    section: Optimize | None
    accept: Collection[str]
    on_hold: Collection[str] = ()  # targets, after a rollback
    withdrawn_saw: int = 0  # rows

    @cached_property
    def changes(self) -> list[Change]:
        found = self._changes_in(self.readings)
        return [replace(each, rolled_back=each.rolled_back or each.start < self.withdrawn_saw) for each in found]

    @property
    def lasting(self) -> list[Change]:
        return [change for change in self.changes if change.end is None]

    def reason_to_wait(self) -> str:
        """Empty if a challenger may be trained."""
        for change in self.lasting:
            if change.is_doubted:
                return f"Waiting for retrain.accept. {change.described(self.readings)} {change.remedy}"
        for change in (change for change in self.lasting if change.until is None):
            had = np.isfinite(self.champion.sample.y[:, self.champion.targets.index(change.target)]).sum()
            if change.readings < (least := min(_READINGS_AN_INPUT * len(self.champion.columns.sources), had // 2)):
                return f"Waiting for {least} readings of the changed process. {change.described(self.readings)}"
        return ""

    def without_passing_faults(self, rows: RowsInUse) -> tuple[RowsInUse, list[Finding]]:
        gone, findings = np.zeros(len(self.readings.y), bool), []
        for change in self.changes:
            if change.is_doubted:
                gone[change.rows] = True
                findings.append(Finding("passing_change", f"{change.described(self.readings)} Those are left out."))
        return rows.without(gone), findings

    @property
    def rows_since_the_change(self) -> int:
        return len(self.readings.y) - self._latest.start

    def since_the_change(self, rows: RowsInUse) -> tuple[RowsInUse, Finding]:
        message = f"{self._latest.described(self.readings)} The new model rests on the rows since then alone."
        return rows.without(np.arange(len(self.readings.y)) < self._latest.start), Finding("process_changed", message)

    @property
    def _latest(self) -> Change:
        return max(self.lasting, key=lambda change: change.start)

    def belief(self, loaded: LoadedTable, refused: Collection[str]) -> Belief:
        """For the advice of a champion that stays. `refused` are the columns that failed its suite."""
        champion, present, readings, changes = self.champion, self.champion, self.readings, self.changes
        if not champion.record:
            return Belief(champion)
        if is_of_a_log(champion):
            try:
                present = caught_up(champion, loaded.inspection, loaded.roles)
            except InputError as error:
                return Belief(champion, (old_picture(champion, f"The table was not used. {error}"),))
            assert present.record
            changes = self._changes_in(readings := readings_of(champion, present.record))
        unconfirmed = too_soon_to_tell(champion, readings, self.section, self.accept)
        belief = belief_in(champion, present, readings, changes, unconfirmed)
        if refused and not all(self._may_be_real(name) for name in refused):
            why = "The newer rows were refused."
            if belief.changes:  # it ends where the fault begins
                return Belief(belief.predictor)
            return Belief(champion, (old_picture(champion, why),) * is_of_a_log(champion))
        return belief

    def standing_acceptances(self) -> list[Finding]:
        names = [
            target
            for place, target in enumerate(self.champion.targets)
            if is_named([target], self.accept) and limited_sides(self.champion, self.section, place).any()
        ]
        message = (
            f"retrain.accept names {quoted(names)}, so any sudden change there is "
            "believed, an analyser's fault too. Take it out once the change has been promoted."
        )
        return [Finding("change_accepted", message)] if names else []

    def _may_be_real(self, name: str) -> bool:
        """A process that doubles looks like a change of units."""
        if name not in self.champion.targets:
            return False
        place = self.champion.targets.index(name)
        changes = [change for change in self.lasting if change.target == name]
        y, errors = (
            part[changes[0].rows if changes else slice(0), place] for part in (self.readings.y, self.readings.errors)
        )
        if len(np.unique(y[np.isfinite(y)])) < 2:
            return False
        return bool(np.nanmedian(np.abs(y)) < _MOST_FACTOR * np.nanmedian(np.abs(y - errors)))

    def _changes_in(self, readings: FreeRun) -> list[Change]:
        changes = sudden_changes(self.champion, readings, self.section, self.accept)
        for target in self.on_hold:
            place = self.champion.targets.index(target)
            lasting = [each for each, change in enumerate(changes) if change.target == target and change.end is None]
            if lasting:
                changes[lasting[0]] = replace(changes[lasting[0]], rolled_back=True)
            elif len(rows := np.flatnonzero(readings.new[:, place])):  # it came on too slowly to be dated
                size, limited = (
                    np.nanmedian(readings.errors[rows, place]),
                    limited_sides(self.champion, self.section, place),
                )
                changes.append(Change(target, rows[0], None, len(rows), size, limited, False, rolled_back=True))
        return changes
