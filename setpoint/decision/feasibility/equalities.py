"""The constraints' linear equalities: finding them, and projecting settings onto them."""

import ast
from dataclasses import dataclass

import numpy as np

from setpoint.common.formula import formula
from setpoint.decision.problem.spec import OptimizationSpec, Scenario, is_text

_EXACT = 1e-12  # of the size of an equality's terms
_RIDGE = 1e-14  # equalities may repeat each other, or have nothing left to move
_MOST_PASSES = 12


@dataclass(frozen=True)
class Equalities:
    """`settings @ weights == totals`, scaled so that each equality's terms are of size 1."""

    texts: list[str]
    weights: np.ndarray  # (decisions, equalities)
    totals: np.ndarray
    mobility: np.ndarray  # each decision's squared range: its share in a correction

    @classmethod
    def of(cls, spec: OptimizationSpec, scenario: Scenario, bounds: np.ndarray) -> "Equalities":
        """A plane is fitted to random settings, so an equality may name derived columns, objectives and held inputs."""
        texts, planes = [], []
        equalities = [
            (text, left, right)
            for text in spec.section.constraints
            for left, kind, right in formula(text).comparisons()
            if kind is ast.Eq and not (is_text(left) or is_text(right))
        ]
        if equalities:
            raw, values = spec.probes(scenario, bounds)
            settings = raw[:, spec.decision_columns]
        for text, *sides in equalities:
            left, right = (np.broadcast_to(formula(text).side(side, values), len(raw)) for side in sides)
            if (plane := _plane(settings, left, right)) is not None:
                texts.append(text)
                planes.append(plane)
        table = np.reshape(planes, (len(planes), bounds.shape[1] + 1)).T
        return cls(texts, table[1:], -table[0], (bounds[1] - bounds[0]) ** 2)

    def excess(self, settings: np.ndarray) -> np.ndarray:
        """(rows, equalities): zero where one holds."""
        return np.maximum(np.abs(settings @ self.weights - self.totals) - _EXACT, 0)

    def project(self, settings: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Active-set projection within each row's own `low` and `high`. A row that cannot meet them ends close."""
        if not self.texts:
            return settings
        settings, free = settings.copy(), (low < high) & self.weights.any(axis=1)
        # What is left out of a recipe stays out, unless the rest cannot make up the sum.
        for movable in (free & (settings != 0), free):
            rows = np.arange(len(settings))
            for _ in range(_MOST_PASSES):
                misses = self.totals - settings[rows] @ self.weights
                open_ = (np.abs(misses) > _EXACT / 10).any(axis=1) & movable[rows].any(axis=1)
                if not len(rows := rows[open_]):
                    break
                wanted = settings[rows] + self._correction(misses[open_], movable[rows] * self.mobility)
                settings[rows] = reached = np.clip(wanted, low[rows], high[rows])
                stopped = wanted != reached
                movable[rows] &= ~stopped
                rows = rows[stopped.any(axis=1)]
        return settings

    def _correction(self, misses: np.ndarray, mobility: np.ndarray) -> np.ndarray:
        """The minimum-norm change that removes the misses, counted in shares of the decisions' ranges."""
        count = len(self.totals)
        pairs = (self.weights[:, :, None] * self.weights[:, None]).reshape(-1, count * count)
        gram = (mobility @ pairs).reshape(-1, count, count)
        gram = gram * (1 + _RIDGE * np.eye(count)) + 1e-100 * np.eye(count)
        multipliers = misses / gram[:, 0] if count == 1 else np.linalg.solve(gram, misses[..., None])[..., 0]
        return mobility * (multipliers @ self.weights.T)


def _plane(settings: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray | None:
    """The constant and the weights of a linear form that is zero just where the sides are equal, if there is one."""
    varied = np.ptp(settings, axis=0) > 0
    if not (np.isfinite([left, right]).all() and varied.any()):
        return None
    centre, span = settings[:, varied].mean(axis=0), np.ptp(settings[:, varied], axis=0)
    terms = np.column_stack([np.ones(len(settings)), (settings[:, varied] - centre) / span])
    size = np.median(np.abs(left) + np.abs(right)) + 1e-300
    gap = (left - right) / size
    linear = np.linalg.lstsq(terms, gap)[0]
    is_linear = np.abs(terms @ linear - gap).max() < _EXACT * (1 + np.abs(gap).max())
    if (fit := linear if is_linear else _numerator(terms, gap)) is None:
        return None
    weights = np.zeros(len(varied))
    weights[varied] = np.where(np.abs(fit[1:]) > _EXACT, fit[1:], 0) / span
    plane = np.array([fit[0] - weights[varied] @ centre, *weights])
    return plane / (1 + np.abs(weights) @ np.abs(settings).max(axis=0)) if weights.any() else None


def _numerator(terms: np.ndarray, gap: np.ndarray) -> np.ndarray | None:
    """If the gap is one linear form over another, as in `air / fuel == 10`, the upper one."""
    both = np.column_stack([terms, -gap[:, None] * terms]) / (1 + np.abs(gap[:, None]))
    _, singular, directions = np.linalg.svd(both, full_matrices=False)
    upper, lower = np.split(directions[-1], 2)
    below = terms @ lower
    return upper if singular[-1] < 1e-14 * singular[0] and (below * below[0] > 1e-12).all() else None
