"""Whether the data can show each decision's effect: closed loops, contradicted signs, and held consequences."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from setpoint.common.arrays import evenly
from setpoint.common.errors import Finding
from setpoint.common.wording import count, number, quoted
from setpoint.data import name_hints
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.decision.problem.variables import Variable
from setpoint.predictor.domain import Sample
from setpoint.predictor.encoding import Encoder
from setpoint.predictor.gains import FeedbackLoop
from setpoint.predictor.predictor import Predictor
from setpoint.training.declared_gains import statement

_MOST_ROWS, _FEWEST_VALUES = 4000, 12  # an input with fewer values is set, not measured
_FOLLOWS, _FOLLOWS_BY_NAME = 0.25, 0.05  # squared correlations
_LEAST_EFFECT, _LEAST_HIDDEN = 0.1, 0.25  # of the target's unexplained variance, and of that effect
_MOSTLY_HIDDEN = 0.5
_FAINT = 2.5  # times the model's error: feedback alone can leave an effect of this size
_SHARED_ERRORS = 0.3  # a correlation


@dataclass(frozen=True)
class Consequence:
    followers: list[str]
    target: str
    hidden: float  # the share of the decision's effect that goes when they are held


def consequences(spec: OptimizationSpec, sample: Sample, variable: Variable) -> list[Consequence]:
    rows = np.flatnonzero(np.isfinite(sample.raw[:, variable.column]))
    if variable.categorical or len(rows) < 20:
        return []
    rows = rows[evenly(len(rows), _MOST_ROWS)]
    encoder = Encoder.fit(sample.raw[rows], spec.columns.text_sources)
    z, numeric = encoder(sample.raw[rows]), encoder.numeric.tolist()
    if variable.column not in numeric:
        return []
    own = numeric.index(variable.column)
    if not (followers := _followers(spec, z, numeric, own)):
        return []
    names, found = [spec.columns.sources[numeric[place]] for place in followers], []
    rest = np.delete(z, [own, *followers], axis=1)
    for target in spec.targets_used():
        y = sample.y[rows, spec.targets.index(target)]
        known = np.isfinite(y)
        if hidden := _hidden(y[known], _curved(z[known][:, [own]]), _curved(z[known][:, followers]), rest[known]):
            found.append(Consequence(names, target, hidden))
    return found


def _followers(spec: OptimizationSpec, z: np.ndarray, numeric: list[int], own: int) -> list[int]:
    """The held inputs that go with the decision, but for those that the study or their names show to be given."""
    decided = [variable.column for variable in spec.variables]
    bars = {}
    for place, column in enumerate(numeric):
        name = spec.columns.sources[column]
        if column in decided or name in spec.scenarios[0].given or len(np.unique(z[:, place])) < _FEWEST_VALUES:
            continue
        if name_hints.says(name, name_hints.GIVEN):
            continue
        if name_hints.says(name, name_hints.RESULTING):
            bars[place] = _FOLLOWS_BY_NAME
        elif column not in spec.fixed:
            bars[place] = _FOLLOWS
    if not bars:
        return []
    held, lag = list(bars), len(z) // 100 + 1
    # Two slow drifts go together by luck; their changes do not.
    ties = np.minimum(_ties(z, own, held), _ties(z[lag:] - z[:-lag], own, held))
    return [place for place, tie in zip(held, ties, strict=True) if tie > bars[place] + 10 / len(z)]


def _ties(z: np.ndarray, own: int, held: list[int]) -> np.ndarray:
    """Squared partial correlations with the decision: given the other held inputs, or else not, as two may be twins."""
    left = _unexplained(z[:, [own, *held]], np.delete(z, [own, *held], axis=1))
    products = left.T @ left + 1e-6 * len(z) * np.eye(left.shape[1])
    matrices = [products, np.linalg.inv(products)] if len(z) > 5 * z.shape[1] else [products]
    return np.max([each[0, 1:] ** 2 / (each[0, 0] * each.diagonal()[1:]) for each in matrices], axis=0)


def _hidden(y: np.ndarray, decision: np.ndarray, followers: np.ndarray, rest: np.ndarray) -> float:
    """How much of the decision's effect goes when the followers are held too; 0 if little does."""
    if (freedom := len(y) - decision.shape[1] - followers.shape[1] - rest.shape[1] - 1) < 10:
        return 0.0
    y, decision = _unexplained(y, rest), _unexplained(decision, rest)
    whole = decision @ np.linalg.lstsq(decision, y, rcond=1e-6)[0]
    if whole @ whole <= (_LEAST_EFFECT + 10 / freedom) * (y @ y):
        return 0.0
    y, whole = _unexplained(np.column_stack([y, whole]), np.hstack([rest, followers])).T
    kept = whole @ y / (whole @ whole + 1e-300)
    error = np.sqrt(np.sum((y - kept * whole) ** 2) / freedom / (whole @ whole + 1e-300))
    # An effect that turns round, and does not just fade, marks a decision that answers a disturbance.
    return 0.0 if kept > 1 - _LEAST_HIDDEN or kept < -0.05 - 3 * error else float(min(1 - kept, 1))


def _curved(z: np.ndarray) -> np.ndarray:
    return np.hstack([z, z**2, z**3])


def _unexplained(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    known = np.column_stack([np.ones(len(known)), known])
    return values - known @ np.linalg.lstsq(known.T @ known, known.T @ values, rcond=1e-11)[0]


@dataclass(frozen=True)
class Objection:
    target: str
    code: str
    message: str
    fatal: bool  # the decision may not be moved on the model's word


def objections(spec: OptimizationSpec, predictor: Predictor, variable: Variable) -> Iterator[Objection]:
    """The likeliest root cause comes first."""
    name, targets = variable.name, predictor.targets
    for each in consequences(spec, predictor.sample, variable):
        message = (
            f"{quoted(each.followers)} moves with '{name}' and seems to be its consequence. Holding it still hides "
            f"about {each.hidden:.0%} of the effect of '{name}' on '{each.target}'. Leave it out of data.inputs, or "
            f"make it a target. To be sure, step '{name}' by about {_step(predictor, variable)} and see whether it "
            "follows. If it does not, it is a condition: give it a value under optimize.scenarios."
        )
        yield Objection(each.target, "consequence", message, each.hidden > _MOSTLY_HIDDEN)
    gains = {gain.target: gain for gain in predictor.gains if gain.column == variable.column}
    for place, target in enumerate(targets):
        gain, reaction = gains.get(place), _reaction(predictor, variable, place)
        if gain and gain.verdict == "contradicted":
            cause = "Either the declaration is wrong, or the input was moved in answer to something not in the table."
            cause = _loop(predictor, reaction) if reaction else cause
            test = _step_test(predictor, variable, target, reaction)
            yield Objection(target, "gain_contradicted", f"{statement(predictor, gain)} {cause} {test}", True)
        elif reaction and target in spec.targets_used():
            shown = gain is not None and gain.effect > _FAINT * predictor.rmse[place]
            if gain is None:
                outcome = f"Even the sign of its effect on '{target}' may be wrong; if you know it, set model.gains."
            elif shown:
                outcome = (
                    f"Its effect on '{target}' has the declared sign, and over all the data it is "
                    f"{number(gain.effect)}, against a model error of {number(predictor.rmse[place])}. "
                    "Its size is in doubt: likely too small."
                )
            else:
                outcome = f"Its declared gain on '{target}' hardly shows, so the model would take it to do nothing."
            message = f"{_loop(predictor, reaction)} {outcome} {_step_test(predictor, variable, target, reaction)}"
            yield Objection(target, "closed_loop", message, not shown)


def _reaction(predictor: Predictor, variable: Variable, target: int) -> FeedbackLoop | None:
    """To this target, or else to one that the same unknown disturbances move."""
    errors = pd.DataFrame(predictor.sample.errors)
    own = [each for each in predictor.feedback_loops if each.column == variable.column]
    for each in sorted(own, key=lambda each: each.target != target):
        if each.target == target or abs(errors[target].corr(errors[each.target], min_periods=50)) > _SHARED_ERRORS:
            return each
    return None


def _loop(predictor: Predictor, reaction: FeedbackLoop) -> str:
    name, target = predictor.columns.sources[reaction.column], predictor.targets[reaction.target]
    if reaction.at_once:
        seen = f"its changes explain {reaction.share:.0%} of that target and its level hardly any"
    else:
        seen = f"earlier readings foretell {reaction.share:.0%} of its otherwise unexplained moves"
    return f"'{name}' moved in answer to '{target}', as under an operator or a controller: {seen}."


def _step_test(predictor: Predictor, variable: Variable, target: str, reaction: FeedbackLoop | None) -> str:
    if reaction is None:
        hold = f"until '{target}' has settled"
    else:
        rows, clock = reaction.settling, predictor.clock
        hold = f"for {_duration(rows * clock.step) if clock else count(rows, 'row')} or more"
    return (
        f"To settle it, put '{variable.name}' in manual and step it up and down by about {_step(predictor, variable)}, "
        f"five times each way, at times fixed beforehand. Hold each step {hold}, and train on those rows."
    )


def _step(predictor: Predictor, variable: Variable) -> str:
    """A move of the size that the plant is used to."""
    return f"{float(f'{np.nanstd(predictor.sample.raw[:, variable.column]):.2g}'):g}"


def _duration(seconds: float) -> str:
    units = (("day", 86_400), ("hour", 3600), ("minute", 60))
    unit, size = next(((unit, size) for unit, size in units if seconds >= 2 * size), ("second", 1))
    return count(int(np.ceil(seconds / size)), unit)


@dataclass(frozen=True)
class Identifiability:
    refusal: str = ""
    findings: tuple[Finding, ...] = ()


def vet(spec: OptimizationSpec, predictor: Predictor, moving: list[Variable]) -> Identifiability:
    """`moving` are the decisions that are not held."""
    doubted = [target for target in spec.targets_used() if target in predictor.no_skill]
    reasons = [f"'{name}' is predicted no better than by chance: {predictor.no_skill[name]}." for name in doubted]
    findings = []
    for variable in spec.variables:
        raised = list(objections(spec, predictor, variable))
        if any(variable is other for other in moving):
            reasons += [each.message for each in raised if each.fatal][:1]
            raised = [each for each in raised if each.code == "consequence" or not each.fatal]
        else:  # a held decision leads nobody astray, but a consequence may be why it is held
            raised = [each for each in raised if each.code == "consequence"]
        findings += [Finding(each.code, each.message) for each in raised]
    return Identifiability(" ".join(reasons), tuple(findings))
