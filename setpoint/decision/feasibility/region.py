"""Where the search may go in one scenario."""

from dataclasses import dataclass, replace

import numpy as np

from setpoint.common import thresholds
from setpoint.decision.feasibility.repair import RepairOperator
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.spec import Scenario

_OTHER_ROWS, _PROBES = 15, 60


@dataclass(frozen=True)
class FeasibleRegion:
    problem: Problem
    scenario: Scenario
    repair_operator: RepairOperator
    alike: np.ndarray  # real rows, those most like the scenario first

    def seeds(self, count: int) -> np.ndarray:
        """The decisions of real rows. A search from random ones might never find a narrow region."""
        rows = self.alike[: 4 * count][:: max(min(len(self.alike) // max(count, 1), 4), 1)][:count]
        return self._genes(np.where(np.isnan(rows), np.nan_to_num(self.scenario.row), rows))

    def repair(self, genes: np.ndarray) -> np.ndarray:
        variables, bounds = self.problem.spec.variables, self.repair_operator.bounds
        raw = self.problem.spec.rows(genes, self.scenario)
        free = [place for place, variable in enumerate(variables) if variable.options is None]
        columns = np.array([variables[place].column for place in free], int)
        raw[:, columns] = np.clip(raw[:, columns], *bounds[:, free])
        if self.problem.spec.is_cautious and (moves := (bounds[0] < bounds[1])[free]).any():
            raw = self.problem.support.onto_relations(raw, columns[moves], bounds[:, free][:, moves])
        return self._genes(self.repair_operator.repair(raw))

    def excess(self, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Zero inside. Also gives each row's distance from the training rows."""
        unsupported, distance = self.problem.support.excess(raw)
        return unsupported * self.problem.spec.is_cautious + self.repair_operator.excess(raw), distance

    def _genes(self, raw: np.ndarray) -> np.ndarray:
        variables, bounds = self.problem.spec.variables, self.repair_operator.bounds.T
        return np.column_stack(
            [v.to_genes(np.clip(raw[:, v.column], *ends)) for v, ends in zip(variables, bounds, strict=True)]
        )


def find_region(problem: Problem, scenario: Scenario) -> FeasibleRegion:
    """Inputs are held at the typical row. If the data never had that with this scenario, at a real row instead."""
    spec = problem.spec
    given, scenario = [*spec.fixed, *scenario.columns], replace(scenario, row=problem.plant.as_now(scenario.row))
    alike = spec.most_alike(scenario.row, given)
    typical = _region(problem, scenario, alike)
    if not spec.is_cautious or _has_room(typical):
        return typical
    for real in alike[:_OTHER_ROWS]:
        row = np.where(np.isnan(real), scenario.row, real)
        row[given] = scenario.row[given]
        if _has_room(region := _region(problem, replace(scenario, row=row), alike)):
            return region
    return typical


def _region(problem: Problem, scenario: Scenario, alike: np.ndarray) -> FeasibleRegion:
    spec, bounds = problem.spec, problem.search_bounds()
    for held in problem.held:  # with no range left, low stays above high
        place, value = spec.decision_columns.index(held.variable.column), held.value(scenario.row)
        bounds[:, place] = np.clip(value, *bounds[:, place]) if bounds[0, place] <= bounds[1, place] else (1, 0)
    return FeasibleRegion(problem, scenario, RepairOperator.of(spec, scenario, bounds), alike)


def _has_room(region: FeasibleRegion) -> bool:
    if (region.repair_operator.bounds[0] > region.repair_operator.bounds[1]).any():
        return False
    raw = region.problem.spec.rows(region.repair(region.seeds(_PROBES)), region.scenario)
    return bool((region.excess(raw)[0] == 0).mean() > thresholds.SUPPORT_MIN_SEED_SHARE)
