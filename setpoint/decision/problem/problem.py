"""An optimisation put to a model: what all its scenarios share, and the decisions that are held."""

from dataclasses import dataclass

import numpy as np

from setpoint.common.arrays import evenly
from setpoint.common.errors import Finding
from setpoint.common.wording import quoted
from setpoint.decision.problem.identifiability import Identifiability, vet
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.decision.problem.support import SupportedRegion
from setpoint.decision.problem.variables import Variable
from setpoint.predictor.encoding import Encoder
from setpoint.predictor.predictor import Predictor
from setpoint.study.optimize import Optimize

_OWN_SHARE = 0.005  # of its variance: a decision with less of its own only followed the other inputs
_MOST_ROWS = 4000


@dataclass(frozen=True)
class Held:
    variable: Variable
    reason: str
    others: np.ndarray  # the columns that it follows, and how
    encoder: Encoder
    weights: np.ndarray

    def value(self, row: np.ndarray) -> float:
        """Where it stood under these other inputs."""
        return float(_terms(self.encoder(row[None, self.others]), len(self.weights))[0] @ self.weights)


def held_decisions(spec: OptimizationSpec, raw: np.ndarray) -> list[Held]:
    categorical, sources = spec.columns.text_sources, spec.columns.sources
    others = np.setdiff1d(np.arange(len(sources)), [variable.column for variable in spec.variables])
    held = []
    for variable in spec.variables:
        known = raw[np.isfinite(raw[:, variable.column])]
        if not len(known):
            continue
        encoder = Encoder.fit(known[:, others], categorical[others])
        if not np.ptp(known[:, variable.column]):
            held.append(Held(variable, "it never changed in the data", others, encoder, known[:1, variable.column]))
        elif variable.options is None and len(others):
            known = known[evenly(len(known), _MOST_ROWS)]
            z, values = encoder(known[:, others]), known[:, variable.column]
            terms = _terms(z, 1 + z.shape[1] * (2 if len(z) > 10 * z.shape[1] else 1))
            weights, _, rank, _ = np.linalg.lstsq(terms, values, rcond=1e-6)
            left = np.sum((values - terms @ weights) ** 2) / max(len(values) - rank, 1)
            if len(values) > rank + 5 and left < _OWN_SHARE * values.var():
                pulls = np.abs(weights[1 : 1 + len(encoder.numeric)])
                leaders = [sources[others[c]] for c in encoder.numeric[pulls > 0.2 * pulls.max(initial=0)]]
                reason = f"in the data it only followed {quoted(leaders) if leaders else 'the other inputs'}"
                held.append(Held(variable, reason, others, encoder, weights))
    return held


def _terms(z: np.ndarray, count: int) -> np.ndarray:
    return np.column_stack([np.ones(len(z)), z, z * z])[:, :count]


@dataclass(frozen=True)
class Problem:
    spec: OptimizationSpec
    predictor: Predictor
    seed: int
    support: SupportedRegion
    held: list[Held]
    verdict: Identifiability

    @classmethod
    def of(cls, section: Optimize, predictor: Predictor, seed: int) -> "Problem":
        spec = OptimizationSpec(section, predictor.columns, predictor.targets, predictor.sample)
        held = held_decisions(spec, predictor.sample.raw) if section.trust == "data" else []
        notes = [f"'{each.variable.name}' is held: {each.reason}, so its own effect is unknown." for each in held]
        findings = [Finding("decision_held", note) for note in notes]
        if section.trust == "box":
            findings.append(Finding("extrapolation", _EXTRAPOLATION))
        moving = [variable for variable in spec.variables if all(variable is not h.variable for h in held)]
        vetted = vet(spec, predictor, moving)
        refusal = vetted.refusal if moving else f"No decision is left. {' '.join(notes)} {_STEP_TEST}"
        verdict = Identifiability(refusal, (*findings, *vetted.findings))
        return cls(spec, predictor, seed, SupportedRegion.of(spec, predictor), held, verdict)


_EXTRAPOLATION = (
    "With `trust: box`, the points are extrapolation: they may lie where there are no data, and they allow nothing "
    "for the model's error. Try them before you rely on them."
)
_STEP_TEST = "Move it on its own, up and down, while the other inputs stay as they are, and run again with those rows."
