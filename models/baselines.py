"""The simple models that every error is set beside."""

from itertools import combinations_with_replacement
from math import comb

import numpy as np

from setpoint.models.base import Regressor
from setpoint.models.contract import Learned, Samples
from setpoint.models.least_squares import NO_PENALTY, PENALTIES, ridge
from setpoint.predictor.blocks import evenly_measured
from setpoint.predictor.polynomial import Polynomial, products

MOST_PRODUCTS = 250
_SCREENING_ROWS = 20_000


class Mean(Regressor):
    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        mean = np.ma.masked_invalid(samples.y).mean(axis=0).filled(0.0)
        return Learned(Polynomial(np.empty((0, 1), int), np.empty((0, len(mean))), mean))


class Linear(Regressor):
    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        return _regress(samples, 1, NO_PENALTY)


class Ridge(Regressor):
    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        return _regress(samples, 1, PENALTIES)


class PolynomialRidge(Regressor):
    """Every feature, and the products of those that relate most to the targets."""

    def __init__(self, degree: int = 2) -> None:
        self.degree = degree

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        return _regress(samples, self.degree, PENALTIES)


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
