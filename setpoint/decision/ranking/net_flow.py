"""Net Flow: rank points by how far each outranks the others, less how far they outrank it.

Reconstructed from the text of the SO2 catalyst study. With Δ how much worse one point is than another on an objective,
and thresholds of indifference Q, preference P and veto V:

    concordance c = 1 up to Q, falling linearly to 0 at P
    discordance D = 0 up to P, rising linearly to 1 at V
    outranking  σ = (Σ weight · c) · Π (1 − D³)
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from setpoint.common.compiling import compiled
from setpoint.common.errors import InputError
from setpoint.evolution.method import numbers

Thresholds = Sequence[float | None] | np.ndarray | None

# Default thresholds, as shares of an objective's range over the front.
LEAST_INDIFFERENCE = 0.05
MOST_INDIFFERENCE = 0.20  # or a weak model would make the whole front indifferent
INDIFFERENCE_TO_PREFERENCE = 0.15
PREFERENCE_TO_VETO = 0.60


def net_flow(
    values: ArrayLike,
    goals: Sequence[str],
    weights: ArrayLike | None = None,
    indifference: Thresholds = None,
    preference: Thresholds = None,
    veto: Thresholds = None,
    *,
    exponent: float = 3,
) -> np.ndarray:
    """A score for each row of `values` (points by objectives); the highest ranks first.

    Each goal is "min" or "max". Thresholds are in the objectives' units; those left out, or None, come from
    `default_thresholds`, and an infinite veto never applies. Duplicate points count once and share their score.
    """
    points = _points(values)
    objectives = points.shape[1]
    costs = points * _signs(goals, objectives)
    shares = _shares(weights, objectives)
    q, p, v = default_thresholds(points, np.zeros(objectives), indifference, preference, veto)
    power = numbers(exponent, "exponent")
    if power.ndim or not 0 < power < np.inf:
        raise InputError(f"exponent must be a positive number, not {exponent!r}.")

    distinct, place = np.unique(costs, axis=0, return_inverse=True)
    scores = np.zeros(len(distinct))
    _add_flows(scores, np.ascontiguousarray(distinct.T), shares, q, p, v, float(power))
    return scores[place]


def default_thresholds(
    values: ArrayLike,
    errors: ArrayLike,
    indifference: Thresholds = None,
    preference: Thresholds = None,
    veto: Thresholds = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Indifference, preference and veto for each objective, with 0 <= Q <= P <= V and the user's values kept.

    The rest follow the front's range and the model's `errors`: a difference within the error is no difference.
    """
    points = _points(values)
    objectives = points.shape[1]
    span = np.ptp(points, axis=0) if len(points) else np.zeros(objectives)
    error = _per_objective(errors, "errors", objectives)
    if np.isnan(error).any():
        raise InputError("errors must hold a number for each objective; use 0 for an exact one.")
    q, p, v = _given_thresholds(indifference, preference, veto, objectives)

    # NaN stands for "left out", and fmin passes over it.
    ceiling = np.fmin(p, v)
    least = np.fmin(LEAST_INDIFFERENCE * span, ceiling / 4)
    within_error = np.fmin(np.minimum(error, MOST_INDIFFERENCE * span), ceiling)
    q = np.where(np.isnan(q), np.maximum(least, within_error), q)
    p = np.where(np.isnan(p), np.fmin(q + INDIFFERENCE_TO_PREFERENCE * span, (q + v) / 2), p)
    v = np.where(np.isnan(v), p + PREFERENCE_TO_VETO * span, v)
    return q, p, v


@compiled(error_model="numpy")
def _add_flows(
    scores: np.ndarray,
    costs: np.ndarray,
    weights: np.ndarray,
    q: np.ndarray,
    p: np.ndarray,
    v: np.ndarray,
    exponent: float,
) -> None:
    """Add up σ one row at a time, so that memory stays linear. `costs` is objectives by points."""
    objectives, points = costs.shape
    concordance, unopposed, discordance = np.empty(points), np.empty(points), np.empty(points)
    for i in range(points):
        for j in range(points):
            concordance[j], unopposed[j] = 0.0, 1.0
        for m in range(objectives):
            own, weight, indifferent, preferred = costs[m, i], weights[m], q[m], p[m]
            # Equal thresholds give an infinite slope, which the cap at 1 turns into a step.
            fall, rise = 1.0 / abs(p[m] - q[m]), 1.0 / abs(v[m] - p[m])
            for j in range(points):
                worse = own - costs[m, j]
                lost = min((worse - indifferent) * fall, 1.0) if worse > indifferent else 0.0
                concordance[j] += weight * (1.0 - lost)
                discordance[j] = min((worse - preferred) * rise, 1.0) if worse > preferred else 0.0
            if exponent == 3.0:  # the usual one; multiplying is far quicker than a general power
                for j in range(points):
                    unopposed[j] *= 1.0 - discordance[j] * discordance[j] * discordance[j]
            else:
                for j in range(points):
                    if discordance[j] > 0.0:
                        unopposed[j] *= 1.0 - discordance[j] ** exponent
        outflow = 0.0
        for j in range(points):
            outranking = concordance[j] * unopposed[j]
            outflow += outranking
            scores[j] -= outranking
        scores[i] += outflow


def _points(values: ArrayLike) -> np.ndarray:
    points = numbers(values, "values")
    if points.ndim != 2 or not points.shape[1]:
        raise InputError(f"values must have a row per point and a column per objective, not shape {points.shape}.")
    if not np.isfinite(points).all():
        row, objective = np.argwhere(~np.isfinite(points))[0]
        raise InputError(f"values[{row}, {objective}] is {points[row, objective]}; only finite values can be ranked.")
    return points


def _signs(goals: Sequence[str], objectives: int) -> np.ndarray:
    if np.shape(goals) != (objectives,):
        raise InputError(f"goals must list 'min' or 'max' for each of the {objectives} objectives, not {goals!r}.")
    for goal in goals:
        if goal not in ("min", "max"):
            raise InputError(f"A goal must be 'min' or 'max', not {goal!r}.")
    return np.array([1.0 if goal == "min" else -1.0 for goal in goals])


def _shares(weights: ArrayLike | None, objectives: int) -> np.ndarray:
    given = np.ones(objectives) if weights is None else _per_objective(weights, "weights", objectives)
    if not 0 < given.sum() < np.inf:
        raise InputError(f"weights must be finite numbers, not all zero; got {given.tolist()}.")
    return given / given.sum()


def _given_thresholds(
    indifference: Thresholds, preference: Thresholds, veto: Thresholds, objectives: int
) -> np.ndarray:
    """The user's Q, P and V as three rows, with NaN for those left out."""
    named = {"indifference": indifference, "preference": preference, "veto": veto}
    given = np.full((3, objectives), np.nan)
    for row, (name, thresholds) in enumerate(named.items()):
        if thresholds is not None:
            given[row] = _per_objective(thresholds, name, objectives)
    if np.isinf(given[:2]).any():
        raise InputError("indifference and preference must be finite; only veto may be infinite.")
    for objective, column in enumerate(given.T):
        stated = {name: value for name, value in zip(named, column, strict=True) if not np.isnan(value)}
        if list(stated.values()) != sorted(stated.values()):
            listed = ", ".join(f"{name} {value:g}" for name, value in stated.items())
            raise InputError(f"Objective {objective} has {listed}; they must keep indifference <= preference <= veto.")
    return given


def _per_objective(values: object, name: str, objectives: int) -> np.ndarray:
    array = numbers(values, name)
    if array.shape != (objectives,):
        raise InputError(f"{name} must hold one value for each of the {objectives} objectives, not {values!r}.")
    if (array < 0).any():
        raise InputError(f"{name} cannot be negative; got {array.tolist()}.")
    return array
