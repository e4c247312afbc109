"""The radial basis function network, as a scikit-learn estimator."""

from dataclasses import replace
from functools import partial

import numpy as np
from threadpoolctl import ThreadpoolController

from setpoint.models.base import Learned, Regressor, Samples
from setpoint.models.linear import NO_PENALTY, PENALTIES, ridge
from setpoint.models.rbf import centres
from setpoint.models.rbf.centres import relevance
from setpoint.models.rbf.growth import grow, polish
from setpoint.models.trainers.settings import is_count, require
from setpoint.predictor.cores.rbf import Rbf

_MOST_ROWS = 2500  # for each target, in placing the nodes; the output weights then use every row
_THREAD_POOLS = ThreadpoolController()


class RBF(Regressor):
    """Gaussian nodes, added one at a time, with a linear output. A setting left at `None` suits the table.

    Args:
        trainer: how a node is placed. `immune` (also `auto`) searches for its centre and width; `ols` takes the best
            training row as its centre; `k-means` takes the centres of clusters.
        nodes: the most nodes.
        population: the antibodies of the immune search.
        epochs: its generations, for each node.
        refine: add a linear term and a ridge, weigh the inputs by their relevance, and finish with
            Levenberg-Marquardt. `False` gives each method as it was published.
        early_stopping: keep the number of nodes that predicts some held rows best; on a short table, the number
            with the least generalised cross-validation error.
        random_state: the seed.
    """

    def __init__(
        self,
        trainer: str = "auto",
        nodes: int | None = None,
        population: int | None = None,
        epochs: int | None = None,
        refine: bool = True,
        early_stopping: bool = True,
        random_state: int | None = None,
    ) -> None:
        self.trainer = trainer
        self.nodes = nodes
        self.population = population
        self.epochs = epochs
        self.refine = refine
        self.early_stopping = early_stopping
        self.random_state = random_state

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        for name, least in (("nodes", 1), ("epochs", 1), ("population", 4)):
            value = getattr(self, name)
            require(value is None or (is_count(value) and value >= least), name, value, f"a whole number from {least}")
        place, some = self._placer(), _subsample(samples, rng)
        most = self.nodes or int(np.clip(np.count_nonzero(~some.held) // 3, 1, 40 if self.refine else 80))
        # The matrices are small: more threads only fight over the cores, and would change the last bits.
        with _THREAD_POOLS.limit(limits=1, user_api="blas"):
            stretch = (
                relevance(some.x[~some.held], some.y[~some.held], rng) if self.refine else np.ones(samples.x.shape[1])
            )
            grown = grow(some, stretch, place, most, rng, self.refine, self.early_stopping)
            network = polish(grown.core, some) if self.refine else grown.core
            if len(some.x) < np.count_nonzero(~np.isnan(samples.y).all(axis=1)):
                network = _refitted(network, _rows(samples, ~samples.held), self.refine)
        return replace(grown, core=network)

    def _placer(self) -> centres.Placer:
        generations = self.epochs or (10 if self.refine else 30)  # the polish finishes what a short search begins
        immune = partial(centres.by_immune_search, population=self.population or 50, generations=generations)
        placers: dict[str, centres.Placer] = {
            "auto": immune,
            "immune": immune,
            "ols": centres.by_orthogonal_least_squares,
            "k-means": centres.by_k_means,
        }
        require(self.trainer in [*placers], "trainer", self.trainer, f"one of {', '.join(placers)}")
        return placers[self.trainer]


def _subsample(samples: Samples, rng: np.random.Generator) -> Samples:
    """Measured rows only, drawn target by target so that a rare laboratory value keeps all of its rows."""
    order = rng.permutation(len(samples.x))
    measured = ~np.isnan(samples.y[order])
    some = _rows(samples, np.sort(order[(measured & (measured.cumsum(axis=0) <= _MOST_ROWS)).any(axis=1)]))
    return replace(some, held=~some.held) if some.held.all() else some  # something must be fitted


def _rows(samples: Samples, rows: np.ndarray) -> Samples:
    blocks = None if samples.blocks is None else samples.blocks[rows]
    return Samples(samples.x[rows], samples.y[rows], samples.held[rows], samples.starts[rows], blocks)


def _refitted(network: Rbf, samples: Samples, refine: bool) -> Rbf:
    if not refine:
        weights, intercept = ridge(samples, network.activations, NO_PENALTY)
        return replace(network, weights=weights, intercept=intercept)
    weights, intercept = ridge(samples, lambda x: np.hstack([network.activations(x), x]), PENALTIES)
    of_nodes, slopes = np.split(weights, [len(network.widths)])
    return replace(network, weights=of_nodes, slopes=slopes, intercept=intercept)
