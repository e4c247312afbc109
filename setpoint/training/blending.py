"""Weights for averaging models, from the errors that each made out of fold."""

import numpy as np
import scipy  # its parts load on first use

_RESAMPLES, _CONCENTRATION = 60, 0.4  # below 1, since neighbouring blocks are alike
_LEAST_SHARE = 0.04  # below this, a model costs more time than it is worth
_COMPLEXITY_PENALTY = 4.0  # on n rows, a model of complexity 1 must be better by about this over n


def blend_weights(errors: np.ndarray, blocks: np.ndarray, complexity: np.ndarray) -> np.ndarray:
    """Non-negative weights that sum to 1, for errors (rows, models).

    Stacking, averaged over a Bayesian bootstrap of the blocks, since one fit to a short table would overfit. Complex
    models carry a penalty that fades with the number of rows.
    """
    products = np.array([errors[blocks == label].T @ errors[blocks == label] for label in np.unique(blocks)])
    block_weights = np.random.default_rng(0).gamma(_CONCENTRATION, size=(_RESAMPLES, len(products)))
    penalty = np.sqrt(1 + _COMPLEXITY_PENALTY * complexity / len(errors))
    mixtures = np.tensordot(block_weights, products, 1) * np.outer(penalty, penalty)
    weights = np.mean([_least_error(mixture) for mixture in mixtures], axis=0)
    weights[weights < min(_LEAST_SHARE, weights.max())] = 0
    return weights / weights.sum()


def _least_error(products: np.ndarray) -> np.ndarray:
    """Minimises w' P w over w >= 0 with sum 1."""
    sizes = np.diag(products)
    if sizes.min() <= 0:
        return np.eye(len(sizes))[sizes.argmin()]
    products = (products + 1e-3 * np.diag(sizes)) / sizes.min()  # models that agree share their weight
    root = np.linalg.cholesky(products).T
    weights = scipy.optimize.nnls(np.vstack([root, np.ones(len(sizes))]), np.eye(len(sizes) + 1)[-1])[0]
    return weights / weights.sum()
