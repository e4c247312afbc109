"""Many rows through one tree at a time, eight abreast, which is three times as fast as pair by pair.

A tree takes 8 bytes a node, so it stays in the processor's first cache. The rows' places stay in registers, and
numbers are compared as integers: a step is five instructions, with no branch (Asadi, Lin and de Vries 2014).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64 as unsigned  # as an index, it spares the check for a negative one

from setpoint.common.compiling import compiled, shared

_LANES = 8
_NODE = np.dtype([("threshold", "u4"), ("offset", "u2"), ("child", "u2")])  # `child` counts from the tree's root
_LEAF = 0xFFFFFFFF  # as a threshold, which no row is above
_STEPS_A_ROUND = 2


class LaneTrees(NamedTuple):
    nodes: np.ndarray
    edges: np.ndarray  # where each tree's nodes start, and the last one's end
    steps: np.ndarray  # for each tree, how many are taken abreast
    is_deeper: np.ndarray  # whether some of its leaves lie below that

    @classmethod
    def of(cls, roots: np.ndarray, feature: np.ndarray, threshold: np.ndarray, child: np.ndarray) -> "LaneTrees | None":
        """`threshold` is float32. None if a tree or the table is too large for a node's fields."""
        edges = np.append(roots, len(feature)).astype(np.int64)
        if max(np.diff(edges).max(initial=0), _LANES * (int(feature.max(initial=0)) + 1)) > 2**16:
            return None
        trees = cls(np.empty(len(feature), _NODE), edges, np.empty(len(roots), np.int64), np.empty(len(roots), bool))
        _pack(trees, feature, _in_order(threshold), child)
        return trees

    def sum_of_leaves(self, x: np.ndarray, value: np.ndarray, owners: np.ndarray, targets: int) -> np.ndarray:
        """(targets, rows), for `x` in float32."""
        keys = np.zeros((-(-len(x) // _LANES) * _LANES, x.shape[1]), np.uint32)
        keys[: len(x)] = _in_order(x)
        tiles = keys.reshape(-1, _LANES, x.shape[1]).transpose(0, 2, 1).ravel()  # each feature's eight rows together
        total = np.zeros((targets, len(keys)))
        _add_leaves(total, tiles, x.shape[1], self, value, owners)
        return total[:, : len(x)]


def _in_order(numbers: np.ndarray) -> np.ndarray:
    """Integers that compare as these float32 do. NaN is above nothing."""
    bits = (np.fmax(numbers, -np.inf) + 0).view(np.int32)  # adding zero turns -0.0 into 0.0
    return (bits ^ (bits >> 31 | np.int32(-(2**31)))).view(np.uint32)


@compiled()
def _pack(trees: LaneTrees, feature: np.ndarray, threshold: np.ndarray, child: np.ndarray) -> None:
    """A leaf leads to itself. Children come after their parent, so one pass finds each depth."""
    depth = np.zeros(len(feature), np.int32)
    for tree in range(len(trees.steps)):
        root, leaves, summed, deepest = trees.edges[tree], 0, 0, 0
        for place in range(root, trees.edges[tree + 1]):
            node = trees.nodes[place]
            if feature[place] < 0:
                node.threshold, node.offset, node.child = _LEAF, 0, place - root
                leaves, summed, deepest = leaves + 1, summed + depth[place], max(deepest, depth[place])
            else:
                node.threshold, node.offset, node.child = threshold[place], _LANES * feature[place], child[place] - root
                depth[child[place]] = depth[child[place] + 1] = depth[place] + 1
        usual = summed // leaves
        trees.is_deeper[tree] = deepest > usual + _STEPS_A_ROUND
        trees.steps[tree] = usual if trees.is_deeper[tree] else deepest


@shared
def _step(nodes: np.ndarray, place: Any, tiles: np.ndarray, row_start: Any) -> Any:
    node = nodes[place]
    return unsigned(node.child) + unsigned(tiles[unsigned(node.offset) + unsigned(row_start)] > node.threshold)


@compiled(error_model="numpy")
def _add_leaves(
    total: np.ndarray, tiles: np.ndarray, features: int, trees: LaneTrees, value: np.ndarray, owners: np.ndarray
) -> None:
    places, walking = np.empty(total.shape[1], np.uint32), np.empty(total.shape[1], np.uint32)
    for tree in range(len(owners)):
        own = slice(trees.edges[tree], trees.edges[tree + 1])
        nodes, values, sums = trees.nodes[own], value[own], total[owners[tree]]
        _walk_abreast(nodes, trees.steps[tree], tiles, features, places)
        if trees.is_deeper[tree]:
            _walk_on(nodes, tiles, features, places, walking)
        for row in range(len(places)):
            sums[row] += values[places[row]]


@shared
def _walk_abreast(nodes: np.ndarray, steps: int, tiles: np.ndarray, features: int, places: np.ndarray) -> None:
    for first in range(0, len(places), _LANES):
        tile, reached = tiles[unsigned(first * features) :], places[unsigned(first) :]
        a = b = c = d = e = f = g = h = unsigned(0)
        for _ in range(steps):
            a, b = _step(nodes, a, tile, 0), _step(nodes, b, tile, 1)
            c, d = _step(nodes, c, tile, 2), _step(nodes, d, tile, 3)
            e, f = _step(nodes, e, tile, 4), _step(nodes, f, tile, 5)
            g, h = _step(nodes, g, tile, 6), _step(nodes, h, tile, 7)
        reached[0], reached[1], reached[2], reached[3] = a, b, c, d
        reached[4], reached[5], reached[6], reached[7] = e, f, g, h


@shared
def _walk_on(nodes: np.ndarray, tiles: np.ndarray, features: int, places: np.ndarray, walking: np.ndarray) -> None:
    """In rounds. After each, `walking` lists the rows that have yet to reach a leaf."""
    left = unsigned(0)
    for row in range(len(places)):
        walking[left] = row
        left += unsigned(nodes[places[row]].threshold != _LEAF)
    while left:
        count, left = left, unsigned(0)
        for each in range(count):
            row, lane = walking[each], walking[each] % np.uint32(_LANES)
            place, row_start = unsigned(places[row]), unsigned(row - lane) * unsigned(features) + lane
            for _ in range(_STEPS_A_ROUND):
                place = _step(nodes, place, tiles, row_start)
            places[row], walking[left] = place, row
            left += unsigned(nodes[place].threshold != _LEAF)
