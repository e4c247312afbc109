"""Whether the data can show each decision's effect.

They cannot if a target has no skill, a declared gain is contradicted, the decision was under closed-loop control, or
a held input is its consequence (a mediator): the model credits that input with the effect, and holding it hides it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from setpoint.common import thresholds
from setpoint.common.arrays import evenly
from setpoint.common.errors import Finding
from setpoint.common.wording import count, duration, number, quoted
from setpoint.data import name_hints
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.decision.problem.variables import Variable
from setpoint.predictor.domain import Sample
from setpoint.predictor.encoding import Encoder
from setpoint.predictor.gains import FeedbackLoop
from setpoint.predictor.predictor import Predictor
from setpoint.training.declared_gains import describe_gain

_MOST_ROWS = 4000


@dataclass(frozen=True)
class Identifiability:
    refusal: str = ""
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Confounding:
    """A reason why the fitted effect of one decision on one target may not be the causal one."""

    target: str
    code: str
    message: str
    refuses: bool  # to move the decision


def check_identifiability(spec: OptimizationSpec, predictor: Predictor, moving: list[Variable]) -> Identifiability:
    """`moving` are the decisions that are not held."""
    unskilled = [target for target in spec.targets_used() if target in predictor.no_skill]
    reasons = [f"'{name}' is predicted no better than by chance: {predictor.no_skill[name]}." for name in unskilled]
    findings = []
    for variable in spec.variables:
        found, moves = list(confounding(spec, predictor, variable)), any(variable is other for other in moving)
        if moves:
            reasons += [each.message for each in found if each.refuses][:1]
        # A consequence is reported for a held decision too, since it may be why the decision is held.
        warned = [each for each in found if each.code == "consequence" or (moves and not each.refuses)]
        findings += [Finding(each.code, each.message) for each in warned]
    return Identifiability(" ".join(reasons), tuple(findings))


def confounding(spec: OptimizationSpec, predictor: Predictor, variable: Variable) -> Iterator[Confounding]:
    """The likeliest root cause comes first."""
    name, targets = variable.name, predictor.targets
    for each in consequences(spec, predictor.sample, variable):
        step = _step_size(predictor, variable)
        message = (
            f"{quoted(each.followers)} moves with '{name}' and seems to be its consequence. Holding it still hides "
            f"about {each.hidden:.0%} of the effect of '{name}' on '{each.target}'. Leave it out of data.inputs, or "
            f"make it a target. To be sure, step '{name}' by about {step} and see whether it "
            "follows. If it does not, it is a condition: give it a value under optimize.scenarios."
        )
        yield Confounding(each.target, "consequence", message, each.hidden > thresholds.CONSEQUENCE_REFUSED)
    gains = {gain.target: gain for gain in predictor.gains if gain.column == variable.column}
    for place, target in enumerate(targets):
        gain, loop = gains.get(place), _feedback_loop(predictor, variable, place)
        if gain and gain.verdict == "contradicted":
            cause = "Either the declaration is wrong, or the input was moved in answer to something not in the table."
            cause = _describe_loop(predictor, loop) if loop else cause
            test = _step_test(predictor, variable, target, loop)
            yield Confounding(target, "gain_contradicted", f"{describe_gain(predictor, gain)} {cause} {test}", True)
        elif loop and target in spec.targets_used():
            shown = gain is not None and gain.effect > thresholds.LOOP_MIN_EFFECT * predictor.rmse[place]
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
            message = f"{_describe_loop(predictor, loop)} {outcome} {_step_test(predictor, variable, target, loop)}"
            yield Confounding(target, "closed_loop", message, not shown)


def _feedback_loop(predictor: Predictor, variable: Variable, target: int) -> FeedbackLoop | None:
    """From this target, or else from one whose errors correlate with its own, as under a shared disturbance."""
    errors = pd.DataFrame(predictor.sample.errors)
    own = [each for each in predictor.feedback_loops if each.column == variable.column]
    for each in sorted(own, key=lambda each: each.target != target):
        if each.target == target:
            return each
        correlation = errors[target].corr(errors[each.target], min_periods=thresholds.LOOP_MIN_ERROR_PAIRS)
        if abs(correlation) > thresholds.LOOP_MIN_ERROR_CORRELATION:
            return each
    return None


def _describe_loop(predictor: Predictor, loop: FeedbackLoop) -> str:
    name, target = predictor.columns.sources[loop.column], predictor.targets[loop.target]
    if loop.at_once:
        seen = f"its changes explain {loop.share:.0%} of that target and its level hardly any"
    else:
        seen = f"earlier readings foretell {loop.share:.0%} of its otherwise unexplained moves"
    return f"'{name}' moved in answer to '{target}', as under an operator or a controller: {seen}."


def _step_test(predictor: Predictor, variable: Variable, target: str, loop: FeedbackLoop | None) -> str:
    step, hold = _step_size(predictor, variable), f"until '{target}' has settled"
    if loop:
        rows, clock = loop.settling, predictor.clock
        hold = f"for {duration(rows * clock.step) if clock else count(rows, 'row')} or more"
    return (
        f"To settle it, put '{variable.name}' in manual and step it up and down by about {step}, "
        f"five times each way, at times fixed beforehand. Hold each step {hold}, and train on those rows."
    )


def _step_size(predictor: Predictor, variable: Variable) -> str:
    """The decision's standard deviation, to two digits: a move that the plant is used to."""
    return f"{float(f'{np.nanstd(predictor.sample.raw[:, variable.column]):.2g}'):g}"


@dataclass(frozen=True)
class Consequence:
    followers: list[str]
    target: str
    hidden: float  # the share of the decision's effect that goes when they are held


def consequences(spec: OptimizationSpec, sample: Sample, variable: Variable) -> list[Consequence]:
    rows = np.flatnonzero(np.isfinite(sample.raw[:, variable.column]))
    if variable.categorical or len(rows) < thresholds.CONSEQUENCE_MIN_ROWS:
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
        if hidden := _hidden_share(y[known], _cubic(z[known][:, [own]]), _cubic(z[known][:, followers]), rest[known]):
            found.append(Consequence(names, target, hidden))
    return found


def _followers(spec: OptimizationSpec, z: np.ndarray, numeric: list[int], own: int) -> list[int]:
    """The held inputs that go with the decision, but for those that the study or their names show to be given."""
    least, given = {}, [*spec.decision_columns, *spec.scenarios[0].columns]
    for place, column in enumerate(numeric):
        name = spec.columns.sources[column]
        if column in given or len(np.unique(z[:, place])) < thresholds.CONSEQUENCE_MIN_VALUES:
            continue
        if name_hints.says(name, name_hints.GIVEN):
            continue
        if name_hints.says(name, name_hints.RESULTING):
            least[place] = thresholds.CONSEQUENCE_MIN_R2_BY_NAME
        elif column not in spec.fixed:
            least[place] = thresholds.CONSEQUENCE_MIN_R2
    if not least:
        return []
    held, lag = list(least), len(z) // 100 + 1
    # Two slow drifts correlate by chance, so their differences must correlate too.
    r2 = np.minimum(*(_squared_partial_correlations(each, own, held) for each in (z, z[lag:] - z[:-lag])))
    chance = thresholds.CONSEQUENCE_CHANCE_R2 / len(z)
    return [place for place, own_r2 in zip(held, r2, strict=True) if own_r2 > least[place] + chance]


def _squared_partial_correlations(z: np.ndarray, own: int, held: list[int]) -> np.ndarray:
    """With the decision: the larger of those with and without the other held inputs, which may be collinear."""
    residuals = _residuals(z[:, [own, *held]], np.delete(z, [own, *held], axis=1))
    products = residuals.T @ residuals + 1e-6 * len(z) * np.eye(residuals.shape[1])
    matrices = [products, np.linalg.inv(products)] if len(z) > 5 * z.shape[1] else [products]
    return np.max([each[0, 1:] ** 2 / (each[0, 0] * each.diagonal()[1:]) for each in matrices], axis=0)


def _hidden_share(y: np.ndarray, decision: np.ndarray, followers: np.ndarray, rest: np.ndarray) -> float:
    """How much of the decision's effect goes when the followers are held too; 0 if little does."""
    freedom = len(y) - decision.shape[1] - followers.shape[1] - rest.shape[1] - 1
    if freedom < thresholds.CONSEQUENCE_MIN_FREEDOM:
        return 0.0
    y, decision = _residuals(y, rest), _residuals(decision, rest)
    effect = decision @ np.linalg.lstsq(decision, y, rcond=1e-6)[0]
    if effect @ effect <= (thresholds.CONSEQUENCE_MIN_EFFECT + thresholds.CONSEQUENCE_CHANCE_R2 / freedom) * (y @ y):
        return 0.0
    y, effect = _residuals(np.column_stack([y, effect]), np.hstack([rest, followers])).T
    kept = effect @ y / (effect @ effect + 1e-300)
    error = np.sqrt(np.sum((y - kept * effect) ** 2) / freedom / (effect @ effect + 1e-300))
    # If the effect reverses, and does not just fade, the followers are a disturbance that the decision answers.
    reverses = kept < -thresholds.DISTURBANCE_REVERSAL - thresholds.DISTURBANCE_STANDARD_ERRORS * error
    return 0.0 if reverses or kept > 1 - thresholds.CONSEQUENCE_WARNED else float(min(1 - kept, 1))


def _cubic(z: np.ndarray) -> np.ndarray:
    return np.hstack([z, z**2, z**3])


def _residuals(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    known = np.column_stack([np.ones(len(known)), known])
    return values - known @ np.linalg.lstsq(known.T @ known, known.T @ values, rcond=1e-11)[0]
