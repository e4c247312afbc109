"""What the blocks show: the gains, and each decision's effects."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from setpoint.common.errors import InputError
from setpoint.common.wording import quoted
from setpoint.data.cleaning import dataset_of
from setpoint.data.dataset import Dataset
from setpoint.decision.problem.spec import OptimizationSpec, Values
from setpoint.predictor.domain import Sample
from setpoint.study.optimize import Optimize
from setpoint.trials.adjustment import part_of, rescaled
from setpoint.trials.calendar import Calendar
from setpoint.trials.contrast import Contrast
from setpoint.trials.followed import NEAR, Followed
from setpoint.trials.plan import Settings, TrialPlan

_FOLLOWS = 0.01  # two-sided: a condition that goes with the plan so surely is one of its consequences


@dataclass(frozen=True)
class TrialOutcome:
    plan: TrialPlan
    calendar: Calendar
    dataset: Dataset
    spec: OptimizationSpec
    values: Values  # for each row
    followed: Followed

    @classmethod
    def of(cls, plan: TrialPlan, calendar: Calendar) -> "TrialOutcome":
        dataset = dataset_of(calendar.loaded.inspection, calendar.loaded.roles)
        known = (*dataset.columns.sources, *dataset.targets)
        if absent := [name for name in (*plan.varied, *plan.targets) if name not in known]:
            raise InputError(f"The trial is about {quoted(absent)}, which this study does not read.")
        section = Optimize(decisions={plan.varied[0]: {}}, objectives=plan.objectives, constraints=plan.limits)
        spec = OptimizationSpec(section, dataset.columns, dataset.targets, Sample(dataset.raw, dataset.y))
        values = spec.values(dataset.raw, dataset.y)
        return cls(plan, calendar, dataset, spec, values, Followed.of(plan, values, calendar.times, calendar.step))

    @cached_property
    def doses(self) -> np.ndarray:
        """(blocks, factors)."""
        own = self._own_doses
        return np.column_stack([own[:, np.isin(self.plan.varied, factor)].mean(axis=1) for factor in self.plan.factors])

    @cached_property
    def sides(self) -> np.ndarray:
        """(blocks, factors): a mask of the blocks that lie in the upper half of what each factor really covered."""
        return self.doses > (self.doses.min(axis=0, initial=1) + self.doses.max(axis=0, initial=0)) / 2

    @cached_property
    def made(self) -> np.ndarray:
        """For each factor, the share of its planned move that was really made."""
        return _spans(self.doses, self.sides)

    @cached_property
    def made_by_decision(self) -> np.ndarray:
        return _spans(self._own_doses, np.repeat(self.sides, list(map(len, self.plan.factors)), axis=1))

    @cached_property
    def _own_doses(self) -> np.ndarray:
        """(blocks, varied decisions)."""
        means = [self.followed.doses[block].mean(axis=0) for block in self.followed.blocks]
        return np.reshape(means, (-1, len(self.plan.varied)))

    def tried(self) -> tuple[Settings, Settings]:
        """The usual settings of the blocks on either side."""
        ends: tuple[Settings, Settings] = ({}, {})
        for factor, is_far in zip(self.plan.factors, self.sides.T, strict=True):
            for name, (side, settings) in product(factor, enumerate(ends)):
                if len(own := self._block_values(self.values[name])[is_far == side]):
                    settings[name] = _usual(own)
        return ends

    @cached_property
    def adjusted_for(self) -> list[str]:
        named = {each.condition for each in self.plan.adjustments}
        named |= {self.dataset.columns.sources[column] for column in self.spec.inputs_used()}
        known = [name for name in self.plan.conditions if name in named and name in self.values]
        return [name for name in known if name in self.plan.given or not self._follows_the_plan(name)]

    @cached_property
    def block_values(self) -> Values:
        """Each block's means, as if the conditions had been the same in all."""
        sources, blocks = self.dataset.columns.sources, self.followed.blocks
        table = dict(zip((*sources, *self.dataset.targets), (*self.dataset.raw.T, *self.dataset.y.T), strict=True))
        rows = np.concatenate([np.arange(0), *(np.arange(block.start, block.stop) for block in blocks)])
        for target in self.plan.targets if blocks else ():
            table[target] = self._adjusted(target, rows)
        means = {name: self._block_values(own, name in self.dataset.columns.levels) for name, own in table.items()}
        for name in self.adjusted_for if blocks else ():
            means[name] = np.full(len(blocks), middle(table[name][rows], name in self.dataset.columns.levels))
        raw, y = (np.array([means[name] for name in names]).T for names in (sources, self.dataset.targets))
        return self.spec.values(raw, y)

    def gain(self, objective: str) -> Contrast | None:
        """Of the move that was made; positive is better."""
        sign = -1 if self.plan.objectives[objective].goal == "min" else 1
        return self._contrast(
            sign * self.block_values[objective], self.made, self.spec.targets_used([f"`{objective}`"])
        )

    def effects(self) -> Iterator[tuple[str, str, Contrast]]:
        """Of each decision's step on each target. In a confirmation, they did not move apart."""
        for (name, *_), wanted in zip(self.plan.factors, np.diag(self.made), strict=True):
            for target in () if self.plan.kind == "confirm" else self.plan.targets:
                if found := self._contrast(self.block_values[target], wanted, [target]):
                    yield name, target, found

    def _adjusted(self, target: str, rows: np.ndarray) -> np.ndarray:
        """Its readings, with the conditions' part as it was on average in these rows."""
        effects = (
            each for each in self.plan.adjustments if each.target == target and each.condition in self.adjusted_for
        )
        parts = [part_of(each, self.values[each.condition]) for each in effects]
        readings, scales = self.values[target], np.ones(len(parts))
        centred = np.reshape([part - part[rows].mean() for part in parts], (-1, len(readings))).T
        if parts and self.plan.kind == "step test":  # the log has mixed the decision's effect into the conditions'
            scales = rescaled(centred, readings, self.followed.blocks)
        return readings - centred @ scales

    def _follows_the_plan(self, name: str) -> bool:
        if name in self.dataset.columns.levels:
            return False
        means = self._block_values(self.values[name])
        found = [self._contrast(means, wanted, []) for wanted in np.diag(self.made)]
        return any(abs(each.chance_below(0) - 0.5) > 0.5 - _FOLLOWS / 2 for each in found if each and np.ptp(means))

    def _contrast(self, values: np.ndarray, wanted: np.ndarray, targets: list[str]) -> Contrast | None:
        blocks, times = self.followed.blocks, self.calendar.times
        known = np.isfinite([np.zeros(len(times)), *(self.values[name] for name in targets)])
        readings = np.array([known[:, block].sum(axis=1).min() for block in blocks])
        middles = np.array([times[block].mean() for block in blocks]) / self.plan.length
        return Contrast.of(values, self.doses, middles, readings, wanted) if wanted.any() else None

    def _block_values(self, values: np.ndarray, is_category: bool = False) -> np.ndarray:
        if values.dtype.kind == "O":
            return np.array([values[(block.start + block.stop) // 2] for block in self.followed.blocks], object)
        return np.array([middle(values[block], is_category) for block in self.followed.blocks])


def _spans(doses: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """For each column, from its usual dose on the near side to that on the far one; 0 if that is no real move."""
    spans = [
        _usual(own[is_far]) - _usual(own[~is_far]) if 0 < is_far.sum() < len(own) else 0.0
        for own, is_far in zip(doses.T, sides.T, strict=True)
    ]
    return np.where(np.array(spans) > NEAR / 2, spans, 0.0)


def _usual(values: np.ndarray) -> Any:
    """A median that is one of the values, which may be categories."""
    return np.sort(values).tolist()[len(values) // 2]


def middle(values: np.ndarray, is_category: bool = False) -> float:
    """The mean, or the commonest code."""
    known = pd.Series(values).dropna()
    return float(known.mode().iloc[0] if is_category and len(known) else known.mean())
