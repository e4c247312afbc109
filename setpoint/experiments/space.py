"""The runs that one scenario allows: the declared bounds, and the constraints that need no model."""

import numpy as np

from setpoint.common.formula import formula
from setpoint.decision.feasibility.repair import RepairOperator
from setpoint.decision.problem.spec import OptimizationSpec, Scenario
from setpoint.effects.properties import with_properties

_DRAWS, _FEWEST, _DESCENTS = 4096, 256, 25
_RESOLUTION = 200  # a setting is rounded to a power of ten that leaves at least so many values in its range


class DesignSpace:
    def __init__(self, spec: OptimizationSpec, scenario: Scenario) -> None:
        self.spec, self.scenario = spec, scenario
        self.columns, declared = spec.decision_columns, spec.bounds
        possible = np.array([spec.columns.limits(variable.name) for variable in spec.variables]).T
        bounds = np.array([np.maximum(declared[0], possible[0]), np.minimum(declared[1], possible[1])])
        self.repair_operator = RepairOperator.of(spec, scenario, bounds)
        self.low, self.high = self.repair_operator.bounds
        self.input_constraints = []
        for text in spec.section.constraints:  # of `a < 5 and yield > 80`, the first part needs no model
            parts = formula(text).conditions() if spec.targets_used([text]) else [text]
            self.input_constraints += [part for part in parts if not spec.targets_used([part])]

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Different allowed runs, all over the space and in random order. None if there are none."""
        raw = np.tile(self.scenario.row, (_DRAWS, 1))
        if (self.low > self.high).any():
            return raw[:0]
        raw[:, self.columns] = self._random(_DRAWS, rng)
        raw = self.settable(raw)
        excess = self.excess(raw)
        for _ in range(_DESCENTS):  # random draws miss a narrow region, so the closest are mutated
            if (excess == 0).sum() >= _FEWEST or not excess.any():
                break
            best = raw[np.argsort(excess, kind="stable")[:_FEWEST]]
            raw = _distinct(np.vstack([best, self.settable(self._mutated(np.repeat(best, 4, axis=0), rng))]))
            excess = self.excess(raw)
        return rng.permutation(self._prefer_round(raw[excess == 0]))

    def near(self, raw: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Allowed runs around these; steps of all sizes reach the bounds too."""
        raw = self.settable(self._mutated(raw, rng))
        return self._prefer_round(raw[self.excess(raw) == 0])

    def moved_here(self, raw: np.ndarray) -> np.ndarray:
        """The rows' decisions, under this scenario's conditions."""
        moved = np.tile(self.scenario.row, (len(raw), 1))
        moved[:, self.columns] = np.where(np.isnan(raw[:, self.columns]), self.low, raw[:, self.columns])
        return with_properties(self._within_bounds(moved), self.scenario.tables)

    def settable(self, raw: np.ndarray) -> np.ndarray:
        raw = self.repair_operator.repair(self._within_bounds(raw))
        return _distinct(self.repair_operator.repair(self._within_bounds(self._rounded(raw))))

    def excess(self, raw: np.ndarray) -> np.ndarray:
        return self.input_violation(raw) + self.repair_operator.excess(raw)

    def input_violation(self, raw: np.ndarray) -> np.ndarray:
        values = self.spec.values(raw, np.full((len(raw), len(self.spec.targets)), np.nan))
        return sum((self.spec.excess(text, values) for text in self.input_constraints), np.zeros(len(raw)))

    def _prefer_round(self, raw: np.ndarray) -> np.ndarray:
        """Repairing a sum after rounding can give thirds. Runs with round amounts are easier to weigh out."""
        rounded = self._rounded(raw, finer=2)
        is_round = np.isclose(raw, rounded, rtol=1e-12, atol=1e-14, equal_nan=True).all(axis=1)
        return _distinct(rounded[is_round]) if is_round.sum() > 0.1 * len(raw) else raw

    def _rounded(self, raw: np.ndarray, finer: int = 0) -> np.ndarray:
        raw = raw.copy()
        for variable, low, high in zip(self.spec.variables, self.low, self.high, strict=True):
            if variable.options is None and not variable.step and high > low:
                digits, values = finer - int(np.floor(np.log10((high - low) / _RESOLUTION))), raw[:, variable.column]
                raw[:, variable.column] = np.where((values == low) | (values == high), values, values.round(digits))
        return raw + 0.0

    def _within_bounds(self, raw: np.ndarray) -> np.ndarray:
        raw = raw.copy()
        for variable, low, high in zip(self.spec.variables, self.low, self.high, strict=True):
            raw[:, variable.column] = variable.to_raw(variable.to_genes(np.clip(raw[:, variable.column], low, high)))
        return raw

    def _random(self, count: int, rng: np.random.Generator) -> np.ndarray:
        values = rng.uniform(self.low, self.high, (count, len(self.columns)))
        for place, variable in enumerate(self.spec.variables):
            if variable.options is not None:
                values[:, place] = rng.choice(variable.options, count)
        return values

    def _mutated(self, raw: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        raw, own = raw.copy(), raw[:, self.columns]
        size = 10 ** rng.uniform(-2, -0.3, (len(raw), 1))
        moves = rng.random(own.shape) < np.clip(4 / len(self.columns), 0.1, 0.7)
        stepped = own + moves * size * (self.high - self.low) * rng.normal(size=own.shape)
        listed = np.array([variable.options is not None for variable in self.spec.variables])
        swapped = np.where(rng.random(own.shape) < 0.2, self._random(len(raw), rng), own)
        raw[:, self.columns] = np.where(listed, swapped, stepped)
        return raw


def _distinct(raw: np.ndarray) -> np.ndarray:
    return raw[np.sort(np.unique(np.nan_to_num(raw), axis=0, return_index=True)[1])]
