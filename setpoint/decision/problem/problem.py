"""An optimisation put to a model: what all its scenarios share, and the decisions that are held."""

from dataclasses import dataclass

import numpy as np

from setpoint.common import thresholds
from setpoint.common.arrays import evenly
from setpoint.common.errors import Finding
from setpoint.common.wording import quoted
from setpoint.decision.problem.identifiability import Identifiability, check_identifiability
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.decision.problem.support import SupportedRegion
from setpoint.decision.problem.variables import Variable
from setpoint.effects.levels import only_noise
from setpoint.predictor.domain import Sample
from setpoint.predictor.encoding import Encoder
from setpoint.predictor.predictor import Predictor
from setpoint.study.optimize import Optimize

_MOST_ROWS = 4000
_EXTRAPOLATION = (
    "With `trust: box`, the points are extrapolation: they may lie where there are no data, and they allow nothing "
    "for the model's error. Try them before you rely on them."
)
_STEP_TEST = "Move it on its own, up and down, while the other inputs stay as they are, and run again with those rows."


@dataclass(frozen=True)
class HeldDecision:
    """One that was constant, or collinear with the other inputs, so that the data cannot show its own effect."""

    variable: Variable
    reason: str
    others: np.ndarray  # the other inputs' columns, on which `weights` regress it
    encoder: Encoder
    weights: np.ndarray

    def value(self, row: np.ndarray) -> float:
        """That regression's value at this row."""
        return float(_terms(self.encoder(row[None, self.others]), len(self.weights))[0] @ self.weights)


def held_decisions(spec: OptimizationSpec, sample: Sample, ordered: bool) -> list[HeldDecision]:
    raw, categorical, sources = sample.raw, spec.columns.text_sources, spec.columns.sources
    others = np.setdiff1d(np.arange(len(sources)), spec.decision_columns)
    held = []
    for variable in spec.variables:
        known = raw[np.isfinite(raw[:, variable.column])]
        if not len(known):
            continue
        encoder = Encoder.fit(known[:, others], categorical[others])
        if not np.ptp(known[:, variable.column]):
            held.append(
                HeldDecision(variable, "it never changed in the data", others, encoder, known[:1, variable.column])
            )
        elif _never_moved(variable, sample, categorical, ordered):
            reason = "it never moved in the data, and its scatter is only measurement noise"
            held.append(HeldDecision(variable, reason, others, encoder, np.median(known[:, [variable.column]], axis=0)))
        elif len(others) and _may_have_followed(spec, variable):
            known = known[evenly(len(known), _MOST_ROWS)]
            z, values = encoder(known[:, others]), known[:, variable.column]
            terms = _terms(z, 1 + z.shape[1] * (2 if len(z) > 10 * z.shape[1] else 1))
            weights, _, rank, _ = np.linalg.lstsq(terms, values, rcond=1e-6)
            freedom, most = len(values) - rank, thresholds.HELD_MAX_RESIDUAL_VARIANCE * values.var()
            if freedom > thresholds.HELD_MIN_FREEDOM and np.sum((values - terms @ weights) ** 2) / freedom < most:
                slopes = np.abs(weights[1 : 1 + len(encoder.numeric)])
                followed = [sources[others[c]] for c in encoder.numeric[slopes > 0.2 * slopes.max(initial=0)]]
                reason = f"in the data it only followed {quoted(followed) if followed else 'the other inputs'}"
                held.append(HeldDecision(variable, reason, others, encoder, weights))
    return held


def _never_moved(variable: Variable, sample: Sample, categorical: np.ndarray, ordered: bool) -> bool:
    if variable.categorical or variable.bands is not None:
        return False
    others = np.setdiff1d(np.flatnonzero(~categorical), variable.column)
    return only_noise(sample.raw[:, variable.column], sample.raw[:, others], sample.y, ordered)


def _may_have_followed(spec: OptimizationSpec, variable: Variable) -> bool:
    """A category's property is free to move with it, unless the category is given."""
    given = [*spec.fixed, *spec.scenarios[0].columns]
    pinned = any(variable.column in table.columns and table.columns[0] in given for table in spec.tables)
    return variable.options is None or variable.bands is not None or (pinned and not variable.categorical)


def _terms(z: np.ndarray, count: int) -> np.ndarray:
    return np.column_stack([np.ones(len(z)), z, z * z])[:, :count]


@dataclass(frozen=True)
class Problem:
    spec: OptimizationSpec
    predictor: Predictor
    seed: int
    support: SupportedRegion
    held: list[HeldDecision]
    identifiability: Identifiability

    @classmethod
    def of(cls, section: Optimize, predictor: Predictor, seed: int) -> "Problem":
        spec = OptimizationSpec(section, predictor.columns, predictor.targets, predictor.sample)
        held = held_decisions(spec, predictor.sample, predictor.clock is not None) if spec.is_cautious else []
        notes = [f"'{each.variable.name}' is held: {each.reason}, so its own effect is unknown." for each in held]
        findings = [Finding("decision_held", note) for note in notes]
        if not spec.is_cautious:
            findings.append(Finding("extrapolation", _EXTRAPOLATION))
        moving = [variable for variable in spec.variables if all(variable is not h.variable for h in held)]
        checked = check_identifiability(spec, predictor, moving)
        refusal = checked.refusal if moving else f"No decision is left. {' '.join(notes)} {_STEP_TEST}"
        identifiability = Identifiability(refusal, (*findings, *checked.findings))
        return cls(spec, predictor, seed, SupportedRegion.of(spec, predictor), held, identifiability)

    def search_bounds(self) -> np.ndarray:
        """(2, decisions): the declared bounds, cut to the data's range unless `trust` is `box`."""
        low, high = self.spec.bounds
        if self.spec.is_cautious:
            seen = self.predictor.sample.raw[:, self.spec.decision_columns]
            least = np.fmin.reduce(seen)
            for place, variable in enumerate(self.spec.variables):  # off is 0, whatever the instrument read
                least[place] = min(least[place], variable.nearest_band(least[[place]])[1, 0])
            low, high = np.fmax(low, least), np.fmin(high, np.fmax.reduce(seen))
        return np.array([low, high])

    def search_spans(self) -> np.ndarray:
        return np.maximum(np.diff(self.search_bounds(), axis=0)[0], 0)
