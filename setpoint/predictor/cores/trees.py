"""Regression trees as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, singledispatch

import numpy as np

from setpoint.common.arrays import in_blocks
from setpoint.common.compiling import compiled
from setpoint.common.storage import stored
from setpoint.common.tracing import Traced
from setpoint.predictor.cores.tree_lanes import LaneTrees

Tree = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # each node's feature, threshold, first child and value
_NODE = np.dtype([("feature", "u4"), ("threshold", "f4"), ("child", "u4"), ("value", "f4")])
_WALKERS = 32
_MANY_ROWS = 64  # fewer would not pay for bringing each whole tree into the processor's cache


@stored
@dataclass(frozen=True)
class Trees:
    """Each target's prediction is the sum of one leaf from each of its trees. A leaf has the feature -1."""

    targets: int
    owners: np.ndarray  # each tree's target
    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    child: np.ndarray  # where a row goes if it is at most the threshold; the next node, if it is above
    value: np.ndarray

    @classmethod
    def of(cls, forests: Sequence[Sequence[Tree]]) -> "Trees":
        """From one list of trees for each target."""
        sizes = [len(tree[0]) for forest in forests for tree in forest]
        roots = np.cumsum([0, *sizes])[:-1].astype(np.int32)
        parts = zip(*(tree for forest in forests for tree in forest), strict=True)
        feature, threshold, child, value = map(np.concatenate, parts)
        owners = np.repeat(np.arange(len(forests)), [len(forest) for forest in forests])
        child = (child + np.repeat(roots, sizes)).astype(np.int32)
        return cls(len(forests), owners, roots, feature.astype(np.int32), threshold, child, value.astype(np.float32))

    def predict(self, x: np.ndarray) -> np.ndarray:
        return in_blocks(lambda rows: sum_of_leaves(rows, self), x)

    @cached_property
    def nodes(self) -> np.ndarray:
        return _packed(self.feature, self.threshold, self.child, self.value)

    @cached_property
    def lanes(self) -> LaneTrees | None:
        return LaneTrees.of(self.roots, self.feature, _rounded_down(self.threshold), self.child)


@singledispatch
def sum_of_leaves(x: np.ndarray | Traced, trees: Trees) -> np.ndarray:
    rows = np.ascontiguousarray(x, dtype=np.float32)  # the precision that the trees were grown in
    if len(rows) >= _MANY_ROWS and trees.lanes:
        return trees.lanes.sum_of_leaves(rows, trees.value, trees.owners, trees.targets).T
    total = np.zeros((trees.targets, len(rows)))
    _add_leaves(total, rows, trees.owners, trees.roots, trees.nodes)
    return total.T


def add_leaves(total: np.ndarray, x: np.ndarray, roots: np.ndarray, *nodes: np.ndarray) -> None:
    """Add each row's leaves to `total`, for trees of one target. `nodes` are as in `Tree`."""
    _add_leaves(total[None], x, np.zeros(len(roots), int), roots, _packed(*nodes))


def _packed(feature: np.ndarray, threshold: np.ndarray, child: np.ndarray, value: np.ndarray) -> np.ndarray:
    """Each node in one piece of memory. A leaf leads to itself."""
    nodes, leaf = np.empty(len(feature), _NODE), feature < 0
    nodes["feature"], nodes["threshold"] = np.maximum(feature, 0), np.where(leaf, np.inf, _rounded_down(threshold))
    nodes["child"], nodes["value"] = np.where(leaf, np.arange(len(nodes)), child), value
    return nodes


def _rounded_down(threshold: np.ndarray) -> np.ndarray:
    """In float32, where it parts the rows in the same place."""
    if threshold.dtype == np.float32:
        return threshold
    single = threshold.astype(np.float32)
    return np.nextafter(single, -np.inf, out=single, where=single > threshold)


@compiled()
def _add_leaves(total: np.ndarray, x: np.ndarray, owners: np.ndarray, roots: np.ndarray, nodes: np.ndarray) -> None:
    """Pairs of a tree and a row walk in step and without branching.

    The processor has no branch to mispredict, and fetches their nodes side by side, whether the rows are many or one.
    """
    places, rows, targets = np.empty(_WALKERS, np.uint32), np.empty(_WALKERS, np.uint32), np.empty(_WALKERS, np.uint32)
    tree = row = 0
    for left in range(len(roots) * len(x), 0, -_WALKERS):
        walkers = min(_WALKERS, left)
        for i in range(walkers):
            places[i], rows[i], targets[i] = roots[tree], row, owners[tree]
            row += 1
            if row == len(x):
                tree, row = tree + 1, 0
        moved = np.uint32(1)
        while moved:
            moved = np.uint32(0)
            for i in range(walkers):
                node = nodes[places[i]]
                onward = np.uint32(node.child + np.uint32(x[rows[i], node.feature] > node.threshold))
                moved |= onward ^ places[i]
                places[i] = onward
        for i in range(walkers):
            total[targets[i], rows[i]] += nodes[places[i]].value
