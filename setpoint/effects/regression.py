"""Bayesian regression on whitened terms. Each group of terms has a prior size that the data set (MacKay's updates)."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve

from setpoint.effects.terms import Kind, Terms

# Prior standard deviations, for a target of unit spread and inputs in -1..1. Feedback keeps a target's spread small
# beside an input's effect, so a path's prior is wide.
_PATH, _UNSEEN, _NUISANCE, _FIRST_GUESS = 20.0, 1.0, 10.0, 0.3
_TAIL, _LEAST_BEND = 0.07, 0.05  # of the input's gain: a slow remainder and a slight bend are never ruled out
_SATURATION = 0.3  # of all effects together: returns diminish in most plants
_SET: tuple[Kind, ...] = ("path", "unseen", "tail", "lag", "saturation")  # the other kinds' sizes are learnt
_POOLING = 0.5  # in terms: how far a group's size leans on the others of its kind
_SCEPTICISM = 3.0  # a group fades unless its squared t value exceeds this; plain evidence asks only for 1
_UPDATES = 12
BLOCKS = 8


@dataclass(frozen=True)
class TermPosterior:
    mean: np.ndarray  # the terms, then the nuisance columns
    covariance: np.ndarray
    without_block: np.ndarray  # (blocks, columns): the mean, had a block of time been left out


def blocks_of(readings: int) -> list[slice]:
    edges = np.linspace(0, readings, BLOCKS + 1).astype(int)
    return [slice(*ends) for ends in pairwise(edges)]


def regress(terms: Terms, design: np.ndarray, errors: np.ndarray, readings: int) -> TermPosterior:
    """`design` is (terms and nuisance columns, rows), and `errors` the whitened target."""
    blocks = blocks_of(len(errors))
    grams = np.array([design[:, rows] @ design[:, rows].T for rows in blocks])
    moments = np.array([design[:, rows] @ errors[rows] for rows in blocks])
    gram, moment, prior = grams.sum(axis=0), moments.sum(axis=0), _Prior(terms, len(design))
    variance = errors @ errors / readings + 1e-12
    for update in range(_UPDATES + 1):
        sizes = prior.sizes()
        factor = cho_factor(sizes[:, None] * gram * sizes / variance + np.eye(len(sizes)), check_finite=False)
        inverse = cho_solve(factor, np.eye(len(sizes)), check_finite=False)
        mean, determined = sizes * (inverse @ (sizes * moment)) / variance, 1 - inverse.diagonal()
        left = max(errors @ errors - 2 * mean @ moment + mean @ gram @ mean, 1e-8 * errors @ errors, 1e-12)
        if update < _UPDATES:
            variance = left / max(readings - determined.sum(), 0.2 * readings)
            prior.update(mean, determined)
    scaled = sizes[:, None] * (gram - grams) * sizes + variance * np.eye(len(sizes))
    without_block = sizes * np.linalg.solve(scaled, (sizes * (moment - moments))[..., None])[..., 0]
    return TermPosterior(mean, sizes[:, None] * inverse * sizes, without_block)


class _Prior:
    def __init__(self, terms: Terms, columns: int) -> None:
        self.nuisance = np.full(columns - len(terms.terms), _NUISANCE)
        keys = [f"{term.kind} {term.inputs} {term.path is None}" for term in terms.terms]
        self.group = pd.factorize(np.array(keys))[0]
        self.kind = pd.factorize(np.array([term.kind for term in terms.terms]))[0]
        self.input = np.array([term.inputs[0] for term in terms.terms])
        self.relative = np.array([term.size for term in terms.terms])
        self.is_path, self.is_bend = terms.of_kind("path"), terms.of_kind("bend")
        self.is_set = [terms.of_kind(kind) for kind in _SET]
        self.learnt, self.gain = np.full(len(keys), _FIRST_GUESS), np.full(len(keys), _FIRST_GUESS)

    def sizes(self) -> np.ndarray:
        own = np.maximum(self.learnt, _LEAST_BEND * self.gain * self.is_bend) * self.relative
        own = np.select(self.is_set, [_PATH, _UNSEEN, _TAIL * self.gain, self.gain, _SATURATION * self.relative], own)
        return np.concatenate([np.maximum(own, 1e-5), self.nuisance])

    def update(self, mean: np.ndarray, determined: np.ndarray) -> None:
        mean, determined = mean[: len(self.group)], np.maximum(determined[: len(self.group)], 1e-9)
        squares = (mean / self.relative) ** 2 / _SCEPTICISM
        own = [np.bincount(self.group, each)[self.group] for each in (squares, determined)]
        typical = pd.Series(own[0] / own[1]).groupby(self.kind).transform("median").to_numpy()
        self.learnt = np.minimum(np.sqrt((own[0] + _POOLING * typical) / (own[1] + _POOLING)), _PATH)
        self.gain = np.abs(np.bincount(self.input, mean * self.is_path))[self.input]
