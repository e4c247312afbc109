"""What the blocks show: the gains, each decision's effects, and how the limits fared."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

from setpoint.common.errors import InputError
from setpoint.common.signals import stretches
from setpoint.common.statistics import effective_sample_size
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
from setpoint.trials.stopping import IN_A_ROW

_FOLLOWS = 0.01  # two-sided: a condition that goes with the plan so surely is one of its consequences
_LEAST_WITHIN, _SURE = 0.9, 0.05  # advice aims at 95% of readings, and is wrong at twice the breaches


@dataclass(frozen=True)
class LimitRecord:
    """At the settings that were tried."""

    readings: int
    within: float | None  # their share
    held: bool | None  # None if they cannot tell
    stop_reached: bool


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
        if absent := [
            n for n in (*plan.varied, *plan.targets) if n not in (*dataset.columns.sources, *dataset.targets)
        ]:
            raise InputError(f"The trial is about {quoted(absent)}, which this study does not read.")
        section = Optimize(decisions={plan.varied[0]: {}}, objectives=plan.objectives, constraints=plan.limits)
        spec = OptimizationSpec(section, dataset.columns, dataset.targets, Sample(dataset.raw, dataset.y))
        values = spec.values(dataset.raw, dataset.y)
        return cls(plan, calendar, dataset, spec, values, Followed.of(plan, values, calendar.times, calendar.step))

    @cached_property
    def doses(self) -> np.ndarray:
        """(blocks, factors)."""
        means = [self.followed.doses[block].mean(axis=0) for block in self.followed.blocks]
        own = np.reshape(means, (-1, len(self.plan.varied)))
        return np.column_stack([own[:, np.isin(self.plan.varied, factor)].mean(axis=1) for factor in self.plan.factors])

    @cached_property
    def sides(self) -> np.ndarray:
        """(blocks, factors): a mask of the blocks that lie in the upper half of what each factor really covered."""
        return self.doses > (self.doses.min(axis=0, initial=1) + self.doses.max(axis=0, initial=0)) / 2

    @cached_property
    def made(self) -> np.ndarray:
        """For each factor, the share of its planned move that was really made."""
        spans = [
            np.median(own[is_far]) - np.median(own[~is_far]) if 0 < is_far.sum() < len(own) else 0.0
            for own, is_far in zip(self.doses.T, self.sides.T, strict=True)
        ]
        return np.where(np.array(spans) > NEAR, spans, 0.0)

    def tried(self) -> tuple[Settings, Settings]:
        """The usual settings of the blocks on either side."""
        ends: tuple[Settings, Settings] = ({}, {})
        for factor, is_far in zip(self.plan.factors, self.sides.T, strict=True):
            for name, (side, settings) in product(factor, enumerate(ends)):
                if len(own := self._block_values(self.values[name])[is_far == side]):
                    settings[name] = np.sort(own)[len(own) // 2 :].tolist()[0]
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
            effects = [each for each in self.plan.adjustments if each.target == target]
            parts = [
                part_of(each, self.values[each.condition]) for each in effects if each.condition in self.adjusted_for
            ]
            if parts:
                centred = np.array([part - part[rows].mean() for part in parts]).T
                # The log that could not show a decision's effect has mixed it into those of the conditions.
                scales = (
                    rescaled(centred, table[target], blocks) if self.plan.kind == "step test" else np.ones(len(parts))
                )
                table[target] = table[target] - centred @ scales
        means = {name: self._block_values(own, name in self.dataset.columns.levels) for name, own in table.items()}
        for name in self.adjusted_for if blocks else ():
            means[name] = np.full(len(blocks), _middle(table[name][rows], name in self.dataset.columns.levels))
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

    def limit(self, text: str) -> LimitRecord:
        """On the readings as they were. Those of a block that was cut short count too: it may be the reason."""
        times, rows = self.calendar.times, np.zeros(len(self.calendar.times), bool)
        for spell in self.followed.spells:
            if self.plan.kind == "step test" or spell.doses.max() > NEAR:
                start = spell.start + min(self.plan.settling, (spell.end - spell.start) / 2)
                end = min(spell.end, spell.start + len(self.plan.blocks) * self.plan.length)
                rows |= (start <= times) & (times < end)
        used = [
            *self.spec.targets_used([text]),
            *(self.dataset.columns.sources[c] for c in self.spec.inputs_used([text])),
        ]
        rows &= pd.DataFrame({name: self.values[name] for name in used}).notna().all(axis=1).to_numpy()
        if not rows.any():
            return LimitRecord(0, None, None, False)
        broken = self.spec.excess(text, self.values)[rows] > 0
        held = self._holds_on_average(text, rows) if self.plan.on_average else _holds(broken)
        reached = not self.plan.on_average and bool(len(stretches(broken, IN_A_ROW)))
        return LimitRecord(len(broken), float(1 - broken.mean()), held, reached)

    def _holds_on_average(self, text: str, rows: np.ndarray) -> bool:
        levels = self.dataset.columns.text_sources
        raw = [_middle(own, is_text) for own, is_text in zip(self.dataset.raw[rows].T, levels, strict=True)]
        y = [_middle(own) for own in self.dataset.y[rows].T]
        return bool(self.spec.excess(text, self.spec.values(np.array([raw]), np.array([y])))[0] == 0)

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
        return np.array([_middle(values[block], is_category) for block in self.followed.blocks])


def _middle(values: np.ndarray, is_category: bool = False) -> float:
    """The mean, or the commonest code."""
    known = pd.Series(values).dropna()
    return float(known.mode().iloc[0] if is_category and len(known) else known.mean())


def _holds(broken: np.ndarray) -> bool | None:
    """Breaches come in runs, so the binomial test counts fewer readings than there are."""
    if broken.mean() <= 1 - _LEAST_WITHIN:
        return True
    centred = broken - broken.mean()
    autocorrelation = centred[1:] @ centred[:-1] / (centred @ centred) if centred.any() else 0.0
    independent = max(effective_sample_size(len(broken), max(autocorrelation, 0)), 1)
    breaches = broken.mean() * independent
    return False if stats.beta.cdf(1 - _LEAST_WITHIN, breaches, independent - breaches + 1) < _SURE else None
