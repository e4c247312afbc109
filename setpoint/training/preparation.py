"""Preparing the inputs: screening by forward selection, and the papers' steps. Each sees training rows only."""

from dataclasses import replace

import numpy as np
import scipy  # its parts load on first use

from setpoint.common.arrays import evenly
from setpoint.models.base import Samples
from setpoint.models.forward_selection import ForwardSelection
from setpoint.models.mlp.learner import MlpLearner
from setpoint.predictor.cores.network import Network
from setpoint.predictor.encoding import Encoder, Scale
from setpoint.study.model import Model

_SCREENING_ROWS, _MOST_TERMS = 10_000, 40
MOST_ROWS = 20_000  # enough to fit any of these steps
MOST_RELATED = 120  # inputs; every member would carry the square of their number
HIDDEN_SHARE = 0.2  # of the cells, which the auto-associative network must restore


def relevant(z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The columns of the standardised `z` that explain more of some target than the best of so many would by luck."""
    found: set[int] = set()
    for values in y.T:
        rows = np.flatnonzero(np.isfinite(values))
        rows = rows[evenly(len(rows), _SCREENING_ROWS)]
        found |= _select(np.clip(z[rows], -3, 3).astype(np.float32), values[rows])
    return np.array(sorted(found), int)


def _select(z: np.ndarray, y: np.ndarray) -> set[int]:
    rows, size = z.shape
    if rows < 10 or not y.std() > 0:
        return set()
    curves = np.hstack([z, np.abs(z), np.sin(2 * z)])
    curves -= curves.mean(axis=0)
    standardised, constant = ((y - y.mean()) / y.std()).astype(np.float32), np.full((1, rows), rows**-0.5, np.float32)
    selection, found = ForwardSelection(curves.T, standardised, constant), set[int]()
    least, products = 1e-3 * selection.sizes + 1e-6, (z * z).T @ (z * z) + 1e-6
    for _ in range(min(_MOST_TERMS, rows // 4)):
        # Each is a squared t value, less what the best of so many would reach by chance.
        deviation = (np.linalg.norm(selection.residual) + 1e-20) / rows**0.5
        alone = selection.gains(least) / deviation**2 - 2 * np.log(3 * size)
        paired = ((z.T * (selection.residual / deviation)) @ z) ** 2 / products - 5 * np.log(size) - 4
        if max(alone.max(), paired.max()) < 1 and found:
            break
        if alone.max() >= paired.max():
            term, columns = curves[:, alone.argmax()], [alone.argmax() % size]
        else:
            columns = list(np.unravel_index(paired.argmax(), paired.shape))
            term = z[:, columns].prod(axis=1)
        selection.add(term)
        found.update(map(int, columns))
    return found


def outlying(x: np.ndarray, y: np.ndarray, categorical: np.ndarray, limit: float) -> np.ndarray:
    """Rows with a number more than `limit` robust standard deviations from its column's median."""
    found = np.zeros(len(x), bool)
    for column in (*x.T[~categorical], *y.T):
        known = column[np.isfinite(column)]
        # A column that mostly holds one value, such as a rare promoter, has no such spread, and no outliers.
        if len(known) and (spread := scipy.stats.median_abs_deviation(known, scale="normal")) > 0:
            found |= np.abs(column - np.median(known)) > limit * spread
    return found if found.mean() < 0.5 else np.zeros(len(x), bool)


def fit_encoder(x: np.ndarray, categorical: np.ndarray, model: Model, rng: np.random.Generator) -> Encoder:
    encoder = Encoder.fit(x, categorical, model.unskew != "none")
    ends = np.array([np.fmin.reduce(x), np.fmax.reduce(x)])[:, encoder.numeric]
    if model.scale == "min-max":
        encoder = replace(encoder, scale=Scale.standard(ends, encoder.scale.asinh))  # to -1..1, where tanh works
    encoder = replace(encoder, seen=widened(encoder.scale.apply(ends), model.learner.reach))
    sample = x[evenly(len(x), MOST_ROWS)]
    if model.fill == "network" and len(encoder.numeric) > 1:
        encoder = replace(encoder, imputer=_auto_associative(encoder, sample, rng))
    if model.fill == "linear" and 1 < len(encoder.numeric) <= MOST_RELATED:
        encoder = replace(encoder, precision=_precision(encoder, sample))
    if model.pca:
        encoder = replace(encoder, axes=principal_axes(encoder(sample), model.pca))
    return encoder


def widened(ends: np.ndarray, reach: float) -> np.ndarray | None:
    """The range (2, columns) beyond which values level off, if there is one."""
    return None if np.isinf(reach) else ends + reach * np.array([[-1], [1]]) * (ends[1] - ends[0])


def idle_inputs(x: np.ndarray, y: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    encoder = Encoder.fit(x, categorical, unskew=True)
    return encoder.numeric[~np.isin(np.arange(len(encoder.numeric)), relevant(encoder(x), y))]


def average_repeats(samples: Samples) -> Samples:
    _, first, owner = np.unique(samples.x, axis=0, return_index=True, return_inverse=True)
    known = np.isfinite(samples.y)
    sums, counts = np.zeros((2, len(first), known.shape[1]))
    np.add.at(sums, owner, np.where(known, samples.y, 0))
    np.add.at(counts, owner, known)
    return replace(samples[first], y=sums / np.where(counts > 0, counts, np.nan))


def _precision(encoder: Encoder, x: np.ndarray) -> np.ndarray:
    """The inverse of the pairwise covariance, with a ridge against chance relations in a short table."""
    z = encoder.scale.apply(x[evenly(len(x), MOST_ROWS // 4)][:, encoder.numeric])
    known, z = np.isfinite(z).astype(float), np.nan_to_num(z)
    variances, axes = np.linalg.eigh(z.T @ z / np.maximum(known.T @ known, 1))
    return axes / (np.maximum(variances, 0) + 0.01 + z.shape[1] / len(z)) @ axes.T


def _auto_associative(encoder: Encoder, x: np.ndarray, rng: np.random.Generator) -> Network:
    """A network that learns to restore hidden cells, set to their medians, from the rest of their row."""
    whole = np.tile(x[:, encoder.numeric], (int(np.clip(MOST_ROWS // len(x), 1, 10)), 1))
    hidden = rng.random(whole.shape) < HIDDEN_SHARE
    known = ~hidden & np.isfinite(whole)
    given = np.hstack([encoder.scale.apply(np.where(known, whole, encoder.fill)), known])
    wanted = np.where(hidden, encoder.scale.apply(whole), np.nan)
    nothing, width = np.zeros(len(whole), bool), int(np.clip(2 * whole.shape[1], 8, 64))
    network = MlpLearner(hidden=(width, width // 2, width), trainer="adam", weight_decay=0.01)
    return network.learn(Samples(given, wanted, nothing, nothing), rng).core


def principal_axes(z: np.ndarray, share: float) -> np.ndarray:
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(z.T)))
    explained = np.cumsum(variances[::-1]) / max(variances.sum(), 1e-300)
    return axes[:, ::-1][:, : np.searchsorted(explained, share - 1e-12) + 1].copy()
