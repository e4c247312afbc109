"""Placing an RBF network's next node: the output layer's fit, three searches, and each feature's relevance."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular

from setpoint.evolution.immune import Immune
from setpoint.evolution.minimise import minimise
from setpoint.predictor.cores.rbf import gaussians, squared_distances

# A column with less than this share of its square outside the others' span is lost in single-precision rounding.
_LEAST_NEW = 1e-5
# Widths, as shares of the rows' distance from their mean.
_NARROWEST, _COMMON_WIDTH, _WIDEST = 0.3, 0.7, 3.0
_MARGIN = 0.1  # a centre may lie this share of the range outside the data, where its flank serves as a slope
_MOST_CANDIDATES = 300
_LLOYD_STEPS, _OVERLAP = 8, 2.5
# For the relevance of features.
_FEW_FEATURES = 4  # so few are left to the polish
_MOST_ROWS, _ROUNDS = 800, 5
_WIDTH, _RIDGE = 0.7, 0.1
_SOFTENING = 0.75  # a power below 1, so that a strong feature does not silence a weak one
_FAINT = 0.2


@dataclass(frozen=True)
class _Span:
    """The fit of some targets that were measured on the same rows."""

    rows: np.ndarray | slice
    targets: list[int]
    directions: np.ndarray  # (basis + targets, rows): the columns made orthonormal, then the residuals


class OutputLayer:
    """Minimises |columns @ weights - y|² + ridge |weights|², over the values of y that are not NaN."""

    def __init__(self, columns: np.ndarray, y: np.ndarray, ridge: float) -> None:
        self.ridge = ridge
        self.weights = np.zeros((columns.shape[1], y.shape[1]))
        self.freedom = 0.0  # the effective number of weights: the trace of the hat matrix
        self.cost = 0.0
        self._spans = []
        measured = ~np.isnan(y)
        alike: dict[bytes, list[int]] = {}
        for target in range(y.shape[1]):
            alike.setdefault(measured[:, target].tobytes(), []).append(target)
        for targets in alike.values():
            rows = slice(None) if measured[:, targets[0]].all() else np.flatnonzero(measured[:, targets[0]])
            known, wanted = columns[rows], y[rows][:, targets]
            inverse = _inverse_factor(known.T @ known, ridge)
            basis = inverse @ known.T
            self.weights[:, targets] = inverse.T @ (basis @ wanted)
            residuals = wanted - known @ self.weights[:, targets]
            self.freedom += len(targets) * float(np.vdot(basis, basis))
            self.cost += float(np.vdot(residuals, residuals))
            self._spans.append(_Span(rows, targets, np.vstack([basis, residuals.T], dtype=np.float32)))
        self.misfit = np.nansum((columns @ self.weights - y) ** 2, axis=1)  # by row
        self.cost += ridge * float(np.vdot(self.weights, self.weights))

    def cost_with(self, candidates: np.ndarray) -> np.ndarray:
        """The cost after a refit with each of the (rows, candidates) columns added alone.

        Only the part of a column that is orthogonal to those already there can lower it (Chen, Cowan and Grant 1991).
        """
        costs = np.full(candidates.shape[1], self.cost)
        for span in self._spans:
            columns = candidates[span.rows]
            along_basis, along_residuals = np.split((span.directions @ columns) ** 2, [-len(span.targets)])
            size = np.einsum("ij,ij->j", columns, columns)
            new = np.maximum(size - along_basis.sum(axis=0), 0) + _LEAST_NEW * size + self.ridge
            costs -= along_residuals.sum(axis=0) / new
        return costs


def _inverse_factor(products: np.ndarray, ridge: float) -> np.ndarray:
    identity = np.eye(len(products))
    return solve_triangular(cholesky(products + ridge * identity, lower=True), identity, lower=True)


# (features, the nodes so far, their fit, generator) -> the nodes, with one more
Placer = Callable[[np.ndarray, np.ndarray, OutputLayer, np.random.Generator], np.ndarray]


def activations(x: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    nodes = nodes.astype(x.dtype)
    return gaussians(x, nodes[:, :-1], np.exp(nodes[:, -1]))


def by_immune_search(
    x: np.ndarray, nodes: np.ndarray, fit: OutputLayer, rng: np.random.Generator, *, population: int, generations: int
) -> np.ndarray:
    """An antibody is a node, and its loss is the error that a refit with it would leave (Meng et al. 2015)."""
    radius, single = radius_of(x), x.astype(np.float32)
    margin = _MARGIN * np.ptp(x, axis=0) + 1e-6
    low = np.append(x.min(axis=0) - margin, np.log(_NARROWEST * radius))
    high = np.append(x.max(axis=0) + margin, np.log(_WIDEST * radius))
    # With many features a random point is far from every row, so antibodies start on rows that are fitted badly.
    need = fit.misfit + 1e-12
    starts = x[rng.choice(len(x), population, p=need / need.sum())]
    initial = np.column_stack([starts, rng.uniform(low[-1], high[-1], population)])

    def loss(candidates: np.ndarray, ceilings: np.ndarray) -> np.ndarray:
        return fit.cost_with(activations(single, candidates))

    best = minimise(Immune(), loss, np.column_stack([low, high]), population, generations, rng, initial=initial)
    return np.vstack([nodes, best.x])


def by_orthogonal_least_squares(
    x: np.ndarray, nodes: np.ndarray, fit: OutputLayer, rng: np.random.Generator
) -> np.ndarray:
    """The row that lowers the error most becomes a centre. All nodes have one width."""
    centres = x[rng.permutation(len(x))[:_MOST_CANDIDATES]]
    candidates = np.column_stack([centres, np.full(len(centres), np.log(_COMMON_WIDTH * radius_of(x)))])
    return np.vstack([nodes, candidates[fit.cost_with(activations(x.astype(np.float32), candidates)).argmin()]])


def by_k_means(x: np.ndarray, nodes: np.ndarray, fit: OutputLayer, rng: np.random.Generator) -> np.ndarray:
    """One more cluster, blind to the targets. Each node is wide enough to overlap its nearest neighbour."""
    radius = radius_of(x)
    if not len(nodes):
        return np.append(x.mean(axis=0), np.log(radius))[None]
    gaps = squared_distances(x, nodes[:, :-1]).min(axis=1) + 1e-12
    centres = np.vstack([nodes[:, :-1], x[rng.choice(len(x), p=gaps / gaps.sum())]])
    for _ in range(_LLOYD_STEPS):
        members = squared_distances(x, centres).argmin(axis=1) == np.arange(len(centres))[:, None]
        used = members.any(axis=1)
        centres[used] = members[used] @ x / members[used].sum(axis=1, keepdims=True)
    nearest = np.sqrt(np.sort(squared_distances(centres, centres), axis=1)[:, 1])
    return np.column_stack([centres, np.log(np.maximum(_OVERLAP * nearest, _NARROWEST * radius))])


def radius_of(x: np.ndarray) -> float:
    return max(float(np.sqrt(x.var(axis=0).sum())), 1e-3)


def relevance(x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each feature's inverse length scale, from 0 to 1.

    A kernel regression is fitted, each feature is scaled by the size of the fit's slope along it, and so on in turn:
    the diagonal form of the recursive feature machine (Radhakrishnan et al. 2024).
    """
    inverse_length_scales = np.ones(x.shape[1])
    if len(inverse_length_scales) <= _FEW_FEATURES:
        return inverse_length_scales
    rows_by_target = [rng.permutation(np.flatnonzero(measured))[:_MOST_ROWS] for measured in ~np.isnan(y.T)]
    tables = [(x[rows], y[rows, target]) for target, rows in enumerate(rows_by_target) if len(rows)]
    for _ in range(_ROUNDS):
        slopes = np.sqrt(np.sum([_squared_slopes(*table, inverse_length_scales) for table in tables], axis=0))
        if not slopes.max() > 0:
            break
        inverse_length_scales = (slopes / slopes.max()) ** _SOFTENING
    # A feature that acts weakly may still bend sharply, so all that stand clear of the noise count about alike.
    return inverse_length_scales**2 / (inverse_length_scales**2 + _FAINT**2)


def _squared_slopes(x: np.ndarray, y: np.ndarray, inverse_length_scales: np.ndarray) -> np.ndarray:
    scaled = x * inverse_length_scales
    width = _WIDTH * radius_of(scaled)
    kernel = gaussians(scaled, scaled, np.array([width]))
    pull = kernel * cho_solve(cho_factor(kernel + _RIDGE * np.eye(len(x))), y - y.mean())
    slopes = (pull @ scaled - scaled * pull.sum(axis=1, keepdims=True)) * inverse_length_scales / width**2
    return np.mean(slopes**2, axis=0)
