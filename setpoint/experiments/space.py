"""The runs that one scenario allows: the declared bounds, and the constraints that need no model."""

from dataclasses import replace
from math import prod

import numpy as np
import pandas as pd

from setpoint.common.formula import formula
from setpoint.decision.feasibility.repair import RepairOperator
from setpoint.decision.feasibility.rounding import rounded
from setpoint.decision.problem.spec import OptimizationSpec, Scenario
from setpoint.effects.properties import with_properties

_DRAWS, _FEWEST, _DESCENTS = 4096, 256, 25
_MOST_COMBINATIONS = 8192  # a grid up to this size is searched in full


class DesignSpace:
    def __init__(
        self, spec: OptimizationSpec, scenario: Scenario, listed: np.ndarray | None, shared: dict[int, float]
    ) -> None:
        """`listed`: the only rows that are possible, if any. `shared`: the batch's own value in these columns."""
        self.spec, self.scenario = spec, scenario
        self.columns, declared = spec.decision_columns, spec.bounds
        possible = np.array([spec.columns.limits(variable.name) for variable in spec.variables]).T
        bounds = np.array([np.maximum(declared[0], possible[0]), np.minimum(declared[1], possible[1])])
        self.variables = list(spec.variables)
        for column, value in shared.items():
            place = self.columns.index(column)
            bounds[:, place] = value
            self.variables[place] = replace(self.variables[place], options=np.array([value]))
        self.repair_operator = RepairOperator.of(spec, scenario, bounds).for_variables(self.variables)
        self.low, self.high = self.repair_operator.bounds
        self.listed = self._grid() if listed is None else listed
        self.input_constraints = []
        for text in spec.section.constraints:  # of `a < 5 and yield > 80`, the first part needs no model
            parts = formula(text).conditions() if spec.targets_used([text]) else [text]
            self.input_constraints += [part for part in parts if not spec.targets_used([part])]

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Different allowed runs, all over the space and in random order. None if there are none."""
        raw = np.tile(self.scenario.row, (_DRAWS, 1))
        if (self.low > self.high).any():
            return raw[:0]
        if self.listed is not None:
            return rng.permutation(self._allowed(self.listed))
        raw[:, self.columns] = self._random(_DRAWS, rng)
        raw = self._repaired(raw)
        excess = self.excess(raw)
        for _ in range(_DESCENTS):  # random draws miss a narrow region, so the closest are mutated
            if (excess == 0).sum() >= _FEWEST or not excess.any():
                break
            best = raw[np.argsort(excess, kind="stable")[:_FEWEST]]
            raw = _distinct(np.vstack([best, self._repaired(self._mutated(np.repeat(best, 4, axis=0), rng))]))
            excess = self.excess(raw)
        return rng.permutation(self._weighable(raw))

    def near(self, raw: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Allowed runs around these; steps of all sizes reach the bounds too."""
        return self._weighable(self._repaired(self._mutated(raw, rng)))

    def moved_here(self, raw: np.ndarray) -> np.ndarray:
        """The rows' decisions, under this scenario's conditions."""
        moved = np.tile(self.scenario.row, (len(raw), 1))
        moved[:, self.columns] = np.where(np.isnan(raw[:, self.columns]), self.low, raw[:, self.columns])
        return with_properties(self._within_bounds(moved), self.scenario.tables)

    def excess(self, raw: np.ndarray) -> np.ndarray:
        return self.input_violation(raw) + self.repair_operator.excess(raw)

    def input_violation(self, raw: np.ndarray) -> np.ndarray:
        values = self.spec.values(raw, np.full((len(raw), len(self.spec.targets)), np.nan))
        return sum((self.spec.excess(text, values) for text in self.input_constraints), np.zeros(len(raw)))

    def _grid(self) -> np.ndarray | None:
        """Every combination, if all decisions have listed values and there are not too many."""
        axes = [variable.options for variable in self.variables if variable.options is not None]
        if len(axes) < len(self.variables) or prod(map(len, axes)) > _MOST_COMBINATIONS or (self.low > self.high).any():
            return None
        settings = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))
        raw = np.tile(self.scenario.row, (len(settings), 1))
        raw[:, self.columns] = settings
        return with_properties(raw, self.scenario.tables)

    def _allowed(self, raw: np.ndarray) -> np.ndarray:
        offered = [np.isin(raw[:, each.column], each.options) for each in self.variables if each.options is not None]
        return _distinct(raw[np.all([self.excess(raw) == 0, *offered], axis=0)])

    def _repaired(self, raw: np.ndarray) -> np.ndarray:
        return _distinct(self.repair_operator.repair(self._within_bounds(raw)))

    def _weighable(self, raw: np.ndarray) -> np.ndarray:
        """The allowed ones, with as few digits as keep every sum and limit."""
        if not len(raw := self._allowed(raw)):
            return raw
        return self._allowed(rounded(self.repair_operator, raw, lambda rows: self.input_violation(rows)[:, None]))

    def _within_bounds(self, raw: np.ndarray) -> np.ndarray:
        raw = raw.copy()
        for variable, low, high in zip(self.variables, self.low, self.high, strict=True):
            raw[:, variable.column] = variable.to_raw(variable.to_genes(np.clip(raw[:, variable.column], low, high)))
        return raw

    def _random(self, count: int, rng: np.random.Generator) -> np.ndarray:
        values = rng.uniform(self.low, self.high, (count, len(self.columns)))
        for place, variable in enumerate(self.variables):
            if variable.options is not None:
                values[:, place] = rng.choice(variable.options, count)
        return values

    def _mutated(self, raw: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        raw, own = raw.copy(), raw[:, self.columns]
        size = 10 ** rng.uniform(-2, -0.3, (len(raw), 1))
        moves = rng.random(own.shape) < np.clip(4 / len(self.columns), 0.1, 0.7)
        stepped = own + moves * size * (self.high - self.low) * rng.normal(size=own.shape)
        listed = np.array([variable.options is not None for variable in self.variables])
        swapped = np.where(rng.random(own.shape) < 0.2, self._random(len(raw), rng), own)
        raw[:, self.columns] = np.where(listed, swapped, stepped)
        return raw


def _distinct(raw: np.ndarray) -> np.ndarray:
    return raw[~pd.DataFrame(raw).duplicated().to_numpy()]
