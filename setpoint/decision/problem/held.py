"""The decisions whose effect the data cannot tell. They stay where they are, and the others are still optimised."""

from dataclasses import dataclass

import numpy as np

from setpoint.common import thresholds
from setpoint.common.arrays import evenly
from setpoint.common.wording import quoted
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.decision.problem.variables import Variable
from setpoint.effects.levels import only_noise
from setpoint.effects.plant import PlantModel
from setpoint.predictor.encoding import Encoder

_MOST_ROWS = 4000


@dataclass(frozen=True)
class Regression:
    """Of a decision on the other inputs."""

    others: np.ndarray  # their columns
    encoder: Encoder
    weights: np.ndarray

    def __call__(self, row: np.ndarray) -> float:
        return float(_terms(self.encoder(row[None, self.others]), len(self.weights))[0] @ self.weights)


@dataclass(frozen=True)
class HeldDecision:
    variable: Variable
    reason: str
    at: float | Regression  # a value, or else the relation that it kept
    never_moved: bool = False

    def value(self, row: np.ndarray) -> float:
        return self.at(row) if isinstance(self.at, Regression) else self.at


def held_decisions(spec: OptimizationSpec, plant: PlantModel) -> list[HeldDecision]:
    found = (_never_moved(v, plant) or _followed(spec, v, plant) or _unknown(spec, v, plant) for v in spec.variables)
    return [each for each in found if each]


def _never_moved(variable: Variable, plant: PlantModel) -> HeldDecision | None:
    sample, (low, high) = plant.sample, plant.seen[:, variable.column]
    values = sample.raw[:, variable.column]
    if not (stayed := (values >= low) & (values <= high)).any():
        return None
    apart = " apart from passing excursions" * bool((values[~stayed] == values[~stayed]).any())
    if low == high:
        return HeldDecision(variable, f"it never changed in the data{apart}, so its effect is unknown", low, True)
    if variable.categorical or variable.bands is not None:
        return None
    others = np.setdiff1d(np.flatnonzero(~plant.columns.text_sources), variable.column)
    if only_noise(values[stayed], sample.raw[stayed][:, others], sample.y[stayed], plant.record.is_log):
        reason = f"it never moved in the data{apart}, and its scatter is only measurement noise"
        return HeldDecision(variable, reason, float(np.median(values[stayed])), True)
    return None


def _followed(spec: OptimizationSpec, variable: Variable, plant: PlantModel) -> HeldDecision | None:
    raw, sources = plant.sample.raw, spec.columns.sources
    others = np.setdiff1d(np.arange(len(sources)), spec.decision_columns)
    known = raw[np.isfinite(raw[:, variable.column])]
    if not (len(others) and len(known) and _may_have_followed(spec, variable)):
        return None
    encoder = Encoder.fit(known[:, others], spec.columns.text_sources[others])
    known = known[evenly(len(known), _MOST_ROWS)]
    z, values = encoder(known[:, others]), known[:, variable.column]
    terms = _terms(z, 1 + z.shape[1] * (2 if len(z) > 10 * z.shape[1] else 1))
    weights, _, rank, _ = np.linalg.lstsq(terms, values, rcond=1e-6)
    freedom, most = len(values) - rank, thresholds.HELD_MAX_RESIDUAL_VARIANCE * values.var()
    if freedom <= thresholds.HELD_MIN_FREEDOM or np.sum((values - terms @ weights) ** 2) / freedom >= most:
        return None
    slopes = np.abs(weights[1 : 1 + len(encoder.numeric)])
    followed = [sources[others[c]] for c in encoder.numeric[slopes > 0.2 * slopes.max(initial=0)]]
    leaders = quoted(followed) if followed else "the other inputs"
    reason = f"in the data it only followed {leaders}, so its own effect is unknown"
    return HeldDecision(variable, reason, Regression(others, encoder, weights))


def _unknown(spec: OptimizationSpec, variable: Variable, plant: PlantModel) -> HeldDecision | None:
    """It stays at its current value, or else where the log ends, or else at its typical one."""
    matter = {*spec.targets_used(), ""}
    own = (each for each in plant.unknown if each.decision == variable.name)
    reasons = [each.reason for each in own if each.target in matter or each.verdict == "contradicted"]
    if variable.categorical and plant.horizon and not _matters(spec, variable, plant):
        reasons.append("changing it has shown no effect")  # the best of several levels would be luck
    rows = (spec.current, plant.present, spec.scenarios[0].row)
    values = [row[variable.column] for row in rows if row is not None]
    return HeldDecision(variable, reasons[0], next(filter(np.isfinite, values), variable.low)) if reasons else None


def _matters(spec: OptimizationSpec, variable: Variable, plant: PlantModel) -> bool:
    """Whether a formula names the category or one of its properties, or a target has answered it."""
    own = {variable.column}.union(*(table.columns for table in spec.tables if variable.column in table.columns))
    used = [each for name, each in zip(plant.targets, plant.effects, strict=True) if name in spec.targets_used()]
    return not own.isdisjoint(spec.inputs_used()) or any(each.decisions[variable.column].has_path for each in used)


def _may_have_followed(spec: OptimizationSpec, variable: Variable) -> bool:
    """A category's property is free to move with it, unless the category is given."""
    given = [*spec.fixed, *spec.scenarios[0].columns]
    pinned = any(variable.column in table.columns and table.columns[0] in given for table in spec.tables)
    return variable.options is None or variable.bands is not None or (pinned and not variable.categorical)


def _terms(z: np.ndarray, count: int) -> np.ndarray:
    return np.column_stack([np.ones(len(z)), z, z * z])[:, :count]
