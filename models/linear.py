"""The mean, and linear and polynomial ridge regression, from sums over blocks of rows."""

from collections.abc import Callable
from functools import partial, reduce
from itertools import combinations_with_replacement
from math import comb

import numpy as np
from pydantic import Field

from setpoint.common.arrays import evenly_measured
from setpoint.models.base import Learned, Learner, Samples
from setpoint.models.settings import FactorLevels
from setpoint.predictor.cores.polynomial import Polynomial, products

PENALTIES = np.logspace(-7, 2, 19)  # for each row, on features of about unit spread
NO_PENALTY = np.array([1e-10])
_BLOCKS, _CHUNK, _NEAR = 5, 4096, 0.02
MOST_PRODUCTS = 250
_SCREENING_ROWS = 20_000
# From the features' covariance, and that with the targets, to weights (fits, features, targets), the simplest last.
Path = Callable[[np.ndarray, np.ndarray], np.ndarray]


def ridge(
    samples: Samples, expand: Callable[[np.ndarray], np.ndarray], penalties: np.ndarray = PENALTIES
) -> tuple[np.ndarray, np.ndarray]:
    """Weights (features, targets) on `expand(x)` and intercepts, with each target's penalty cross-validated."""
    return cross_validated(samples, expand, partial(_ridge_path, penalties=penalties))


def cross_validated(
    samples: Samples, expand: Callable[[np.ndarray], np.ndarray], path: Path
) -> tuple[np.ndarray, np.ndarray]:
    """Each target's best fit on the path. Among those that do about as well, the simplest extrapolates best."""
    known = np.isfinite(samples.y)
    together = [np.arange(known.shape[1])] if (known == known[:, :1]).all() else np.arange(known.shape[1])[:, None]
    solutions = []
    for targets in together:
        rows = known[:, targets[0]]
        blocks = samples.blocks
        if blocks is None or len(np.unique(blocks[rows])) < 2:
            blocks = np.cumsum(rows) % _BLOCKS
        labels = np.unique(blocks[rows]) if rows.any() else [0]
        sums = np.array([_sums(samples, expand, np.flatnonzero(rows & (blocks == b)), targets) for b in labels])
        total = sums.sum(axis=0)
        fits = _solve(total, len(targets), path)
        errors = np.zeros((len(fits), len(targets))) + np.diag(total)[-len(targets) :]
        for block in sums if min(len(sums), len(fits)) > 1 else ():
            without, size = _solve(total - block, len(targets), path), fits.shape[1]
            errors += np.einsum("pft,pft->pt", without, block[:size, :size] @ without - 2 * block[:size, size:])
        is_near = errors <= errors.min(axis=0) + _NEAR * np.abs(errors.min(axis=0))
        solutions.append(fits[len(fits) - 1 - is_near[::-1].argmax(axis=0), :, np.arange(len(targets))].T)
    solution = np.hstack(solutions)
    return solution[1:], solution[0]


def _sums(
    samples: Samples, expand: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """All products of the columns [1, features, targets], summed over these rows."""
    chunks = np.array_split(rows, len(rows) // _CHUNK + 1)
    tables = (np.column_stack([np.ones(len(c)), expand(samples.x[c]), samples.y[np.ix_(c, targets)]]) for c in chunks)
    return reduce(np.add, (table.T @ table for table in tables))


def _solve(sums: np.ndarray, targets: int, path: Path) -> np.ndarray:
    """(fits, 1 + features, targets), with the intercept first and unpenalised."""
    rows = max(sums[0, 0], 1)
    means = sums[0, 1:] / rows
    covariance = sums[1:, 1:] / rows - np.outer(means, means)
    weights = path(covariance[:-targets, :-targets], covariance[:-targets, -targets:])
    return np.concatenate([(means[-targets:] - means[:-targets] @ weights)[:, None], weights], axis=1)


def _ridge_path(covariance: np.ndarray, with_targets: np.ndarray, penalties: np.ndarray = PENALTIES) -> np.ndarray:
    eigenvalues, axes = np.linalg.eigh(covariance)
    return axes @ (axes.T @ with_targets / (np.maximum(eigenvalues, 0) + penalties[:, None])[:, :, None])


def out_of_block_ridge(x: np.ndarray, y: np.ndarray, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights with no intercept, and each row's prediction by a fit without its block, at the best penalty."""
    own = [blocks == label for label in np.unique(blocks)]
    table = np.column_stack([np.ones(len(y)), x, y])
    sums = np.array([table[rows].T @ table[rows] for rows in own])
    sums[:, 0, 1:] = sums[:, 1:, 0] = 0  # means of zero leave no intercept
    total, predicted = sums.sum(axis=0), np.empty((len(y), len(PENALTIES)))
    for rows, block in zip(own, sums, strict=True):
        predicted[rows] = x[rows] @ _solve(total - block, 1, _ridge_path)[:, 1:, 0].T
    best = ((predicted - y[:, None]) ** 2).sum(axis=0).argmin()
    return _solve(total, 1, _ridge_path)[best, 1:, 0], predicted[:, best]


class Mean(Learner):
    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        mean = np.ma.masked_invalid(samples.y).mean(axis=0).filled(0.0)
        return Learned(Polynomial(np.empty((0, 1), int), np.empty((0, len(mean))), mean))


class Linear(Learner):
    reach = np.inf  # whoever asks for a straight line gets one

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        return _regress(samples, 1, NO_PENALTY)


class Ridge(Learner):
    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        return _regress(samples, 1, PENALTIES)


class PolynomialRidge(Learner):
    """Every feature, and the products of those that relate most to the targets."""

    random_space = {"degree": [1, 2, 3]}

    degree: int = Field(2, ge=1, le=4)
    """Polynomial: the most inputs in one product."""

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        return _regress(samples, self.degree, PENALTIES)

    def factorial_levels(self) -> dict[str, FactorLevels]:
        return {"degree": FactorLevels(1, 3, log=False)}


def _regress(samples: Samples, degree: int, penalties: np.ndarray) -> Learned:
    terms = _terms(samples, degree)
    return Learned(Polynomial(terms, *ridge(samples, lambda x: products(x, terms), penalties)))


def _terms(samples: Samples, degree: int) -> np.ndarray:
    features = samples.x.shape[1]
    terms: list[tuple[int, ...]] = [(feature,) for feature in range(features)]
    if degree > 1:
        rows = evenly_measured(np.isfinite(samples.y), _SCREENING_ROWS)
        x, y = samples.x[rows], samples.y[rows]
        measurements = np.maximum(np.isfinite(y).sum(axis=0), 1)
        relevance = np.abs((x - x.mean(axis=0)).T @ np.nan_to_num(y) / measurements).max(axis=1)
        room = max(n for n in range(1, features + 1) if comb(n + degree, degree) - n <= MOST_PRODUCTS)
        strongest = np.sort(np.argsort(-relevance, kind="stable")[:room])
        terms += [term for order in range(2, degree + 1) for term in combinations_with_replacement(strongest, order)]
    return np.array([term + (-1,) * (degree - len(term)) for term in terms])
