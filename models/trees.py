"""Ensembles of trees: a random forest, extremely randomised trees, and boosting with those."""

from typing import TYPE_CHECKING, Any

import numpy as np

from setpoint.common.arrays import evenly
from setpoint.models.base import Learned, Learner, Samples
from setpoint.models.settings import FactorLevels, TreeCount

if TYPE_CHECKING:
    from setpoint.predictor.cores.trees import Tree

MOST_ROWS = 40_000
_MOST_LEAVES = 1500  # of one tree; it keeps the saved model small
_ROOT = np.zeros(1, np.int32)


class _TreeEnsemble(Learner):
    """Each target gets trees of its own."""

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        from setpoint.predictor.cores.trees import Trees

        forests = []
        for values in samples.y.T:
            rows = np.flatnonzero(np.isfinite(values))
            rows = rows[evenly(len(rows), MOST_ROWS)]
            # Errors within a group are correlated, so a large group counts for less than its rows would.
            groups = np.arange(len(rows)) if samples.groups is None else samples.groups[rows]
            weight = np.bincount(groups)[groups] ** -0.5
            x = np.ascontiguousarray(samples.x[rows], np.float32)
            forests.append(self._grow(x, values[rows], weight / weight.mean(), rng) if len(rows) else [])
        return Learned(Trees.of(forests))

    def _grow(self, x: np.ndarray, y: np.ndarray, weight: np.ndarray, rng: np.random.Generator) -> list["Tree"]:
        raise NotImplementedError


class Forest(_TreeEnsemble):
    """Breiman's random forest, as scikit-learn grows it."""

    trees: TreeCount = 100
    """How many trees are grown for each target."""

    def _grow(self, x: np.ndarray, y: np.ndarray, weight: np.ndarray, rng: np.random.Generator) -> list["Tree"]:
        from sklearn.ensemble import RandomForestRegressor

        # Given a limit on leaves, it grows best first, which also numbers each pair of children in a row.
        forest = RandomForestRegressor(self.trees, max_leaf_nodes=_MOST_LEAVES, random_state=rng.integers(2**31))
        forest.fit(x, y, sample_weight=weight if np.ptp(weight) else None)
        return [from_scikit_learn(tree.tree_, 1 / self.trees) for tree in forest.estimators_]

    def factorial_levels(self) -> dict[str, FactorLevels]:
        return {"trees": FactorLevels(25, 400)}


class ExtraTrees(_TreeEnsemble):
    trees: TreeCount = 120

    def _grow(self, x: np.ndarray, y: np.ndarray, weight: np.ndarray, rng: np.random.Generator) -> list["Tree"]:
        from setpoint.models.kernels.tree import grow_tree

        columns, drawn = np.ascontiguousarray(x.T), min(len(x), 4 * _MOST_LEAVES)
        leaf, tries = drawn // (2 * _MOST_LEAVES) + 1, _tries(x.shape[1], 0.6)
        trees = (
            grow_tree(columns, y, weight, _draw(len(x), drawn, rng), tries, 60, leaf, 0.0, rng)
            for _ in range(self.trees)
        )
        return [(*tree[:3], tree[3] / self.trees) for tree in trees]


class Boosting(_TreeEnsemble):
    """Gradient boosting: each tree fits the residuals of those before it. Random cuts make the sum smooth."""

    trees: TreeCount = 400

    def _grow(self, x: np.ndarray, y: np.ndarray, weight: np.ndarray, rng: np.random.Generator) -> list["Tree"]:
        from setpoint.models.kernels.tree import grow_tree
        from setpoint.predictor.cores.trees import add_leaves

        columns, drawn, errors = np.ascontiguousarray(x.T), min(int(0.6 * len(x)) + 1, 5000), -y
        depth, rate = int(np.clip(np.log2(len(x)) - 3, 2, 7)), min(14 / self.trees, 0.5)
        trees = []
        for _ in range(self.trees):
            *shape, value = grow_tree(
                columns, -errors, weight, _draw(len(x), drawn, rng), _tries(x.shape[1], 0.5), depth, 2, 2.0, rng
            )
            trees.append((*shape, value * np.float32(rate)))
            add_leaves(errors, x, _ROOT, *trees[-1])
        return trees


def from_scikit_learn(tree: Any, factor: float) -> "Tree":
    feature, child = np.maximum(tree.feature, -1), tree.children_left
    threshold = tree.threshold.astype(np.float32)
    return feature, threshold, child, factor * tree.value[:, 0, 0]


def _draw(rows: int, drawn: int, rng: np.random.Generator) -> np.ndarray:
    return np.sort(rng.choice(rows, drawn, replace=False, shuffle=False))


def _tries(features: int, share: float) -> int:
    return int(np.clip(share * features + 1, 1, 20))
