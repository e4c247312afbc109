"""Why a scenario has no operating point, in the user's words."""

from typing import NamedTuple

import numpy as np

from setpoint.common.captions import Captions
from setpoint.common.formula import formula
from setpoint.common.wording import number, quoted
from setpoint.decision.feasibility.region import FeasibleRegion
from setpoint.decision.problem.risk import RiskAdjustedPrediction

NOT_COVERED, INFEASIBLE, REFUSED = "not covered", "infeasible", "refused"
_WAY_OUT = "`setpoint suggest` plans experiments there, and `optimize.trust: box` extrapolates."


class Refusal(NamedTuple):
    text: str
    kind: str = INFEASIBLE


def refusal_before_search(region: FeasibleRegion) -> Refusal | None:
    """For a decision with no setting left, or a scenario beyond the data's range."""
    problem, (low, high) = region.problem, region.repair_operator.bounds
    spec, reasons = problem.spec, []
    for variable in (variable for variable, empty in zip(spec.variables, low > high, strict=True) if empty):
        reasons.append(f"No allowed setting of '{variable.name}' is left; {_data_range(region, variable.column)}.")
    beyond = problem.plant.domain.beyond_range(region.scenario.row[None])[0] > 0
    beyond[spec.decision_columns] = False
    uncovered = np.flatnonzero(beyond & spec.is_cautious).tolist()
    for column in uncovered:
        name = spec.columns.sources[column]
        value = spec.columns.named(region.scenario.row[None])[name][0]
        reasons.append(f"The data do not cover {name} = {number(value)}; {_data_range(region, column)}. {_WAY_OUT}")
    return Refusal(" ".join(reasons), NOT_COVERED if uncovered else INFEASIBLE) if reasons else None


def why_infeasible(region: FeasibleRegion, closest: np.ndarray) -> Refusal:
    if region.repair_operator.excess(closest)[0] > 0:
        return Refusal(region.repair_operator.why_unmet(closest))
    if region.excess(closest)[0][0] > 0:
        why = _why_unsupported(region, closest)
        return Refusal(f"The data do not cover this question: {why}. {_WAY_OUT}", NOT_COVERED)
    return Refusal(_why_predicted_to_fail(region, closest))


def _why_predicted_to_fail(region: FeasibleRegion, closest: np.ndarray) -> str:
    spec, plant = region.problem.spec, region.problem.plant
    adjusted = RiskAdjustedPrediction.at(spec, plant, closest)
    if np.isnan(adjusted.estimate.expected).any():
        return "The dynamic model does not settle at any setting that was tried, so it has no steady state to offer."
    broken = [text for text in spec.section.constraints if adjusted.excess(text)[0] > 0]
    reasons = [_unmet(text, adjusted) for text in broken]
    return " ".join(reasons) or "No setting gives every objective a finite value. Does a formula divide by zero?"


def _unmet(text: str, adjusted: RiskAdjustedPrediction) -> str:
    spec, values = adjusted.spec, adjusted.values()
    names = [name for name in formula(text).names if name not in spec.columns.levels]
    reached = ", ".join(f"{name} = {number(np.ravel(formula(f'`{name}`')(values))[0])}" for name in names)
    reach = "within the largest moves " * any(np.isfinite(each.reach).any() for each in spec.variables)
    message = f"No setting {'inside the data ' * spec.is_cautious}{reach}meets '{text}'; the closest has {reached}"
    if spec.excess(text, values)[0] > 0:
        return f"{message}."
    hint = " If the average is what counts, set `optimize.limits: on_average`." * (spec.section.limits != "on_average")
    return f"{message}, which leaves no room for error: {adjusted.describe_margin(text, Captions())}.{hint}"


def _why_unsupported(region: FeasibleRegion, closest: np.ndarray) -> str:
    support, sources = region.problem.support, region.problem.spec.columns.sources
    for corners in (support.corners, support.plant.domain.corners):
        if corners.excess(closest)[0] > 0:
            worst = np.nanargmax(((closest[0, corners.columns] * corners.signs - corners.edges) / corners.units).min(0))
            sides = zip(corners.columns[:, worst], corners.signs[:, worst], corners.edges[:, worst], strict=True)
            both = " with ".join(f"{sources[c]} {'above' if s > 0 else 'below'} {number(s * e)}" for c, s, e in sides)
            return f"they never had {both}"
    for relations in (support.relations, support.plant.domain.relations):
        if relations.excess(closest)[0] > 0:
            axis = relations.axes[:, np.abs(relations.misses(closest)[0]).argmax()]
            loadings = np.abs(axis) * np.nanstd(support.plant.sample.raw[:, relations.columns], axis=0)
            together = [sources[column] for column in relations.columns[loadings > 0.3 * loadings.max()]]
            return f"in them {quoted(together)} always moved together, and no allowed setting keeps that relation"
    return "no real rows lie near any allowed setting"


def _data_range(region: FeasibleRegion, column: int) -> str:
    columns, values = region.problem.spec.columns, region.problem.plant.sample.raw[:, column]
    if columns.text_sources[column] or not np.isfinite(values).any():
        return "no measured row has it"
    low, high = region.problem.plant.seen[:, column]
    said = "the data run" if (low, high) == (np.nanmin(values), np.nanmax(values)) else "it has been held"
    return f"{said} from {number(low)} to {number(high)}"
