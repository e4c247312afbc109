"""Where the search may go in one scenario."""

from dataclasses import dataclass, replace

import numpy as np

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

    @property
    def trusts_data(self) -> bool:
        return self.problem.spec.section.trust == "data"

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
        if self.trusts_data and (moves := (bounds[0] < bounds[1])[free]).any():
            raw = self.problem.support.onto_relations(raw, columns[moves], bounds[:, free][:, moves])
        return self._genes(self.repair_operator.repair(raw))

    def excess(self, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Zero inside. Also gives each row's distance from the training rows."""
        unsupported, distance = self.problem.support.excess(raw)
        own = raw[:, [variable.column for variable in self.problem.spec.variables]]
        out_of_bounds = (own != np.clip(own, *self.repair_operator.bounds)).sum(axis=1)
        return unsupported * self.trusts_data + out_of_bounds + self.repair_operator.excess(raw), distance

    def _genes(self, raw: np.ndarray) -> np.ndarray:
        variables, bounds = self.problem.spec.variables, self.repair_operator.bounds.T
        return np.column_stack(
            [v.to_genes(np.clip(raw[:, v.column], *ends)) for v, ends in zip(variables, bounds, strict=True)]
        )


def find_region(problem: Problem, scenario: Scenario) -> FeasibleRegion:
    """Inputs are held at the typical row. If the data never had that with this scenario, a real row stands in."""
    spec = problem.spec
    given = [*spec.fixed, *(spec.columns.sources.index(name) for name in scenario.given)]
    alike = spec.most_alike(scenario.row, given)
    typical = _region(problem, scenario, alike)
    if not typical.trusts_data or _has_room(typical):
        return typical
    for real in alike[:_OTHER_ROWS]:
        row = np.where(np.isnan(real), scenario.row, real)
        row[given] = scenario.row[given]
        if _has_room(region := _region(problem, replace(scenario, row=row), alike)):
            return region
    return typical


def _region(problem: Problem, scenario: Scenario, alike: np.ndarray) -> FeasibleRegion:
    spec, seen = problem.spec, problem.predictor.sample.raw
    bounds = np.array([(variable.low, variable.high) for variable in spec.variables], float).T
    if spec.section.trust == "data":
        seen = seen[:, [variable.column for variable in spec.variables]]
        bounds = np.array([np.fmax(bounds[0], np.fmin.reduce(seen)), np.fmin(bounds[1], np.fmax.reduce(seen))])
        for held in problem.held:
            place, value = [v.column for v in spec.variables].index(held.variable.column), held.value(scenario.row)
            bounds[:, place] = np.clip(value, *bounds[:, place]) if bounds[0, place] <= bounds[1, place] else (1, 0)
    return FeasibleRegion(problem, scenario, RepairOperator.of(spec, scenario, bounds), alike)


def _has_room(region: FeasibleRegion) -> bool:
    if (region.repair_operator.bounds[0] > region.repair_operator.bounds[1]).any():
        return False
    raw = region.problem.spec.rows(region.repair(region.seeds(_PROBES)), region.scenario)
    return bool((region.excess(raw)[0] == 0).mean() > 0.05)
