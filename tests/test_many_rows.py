"""The paths that only large tables take, each beside a plain twin."""

import numpy as np
import pytest

from setpoint.common.arrays import blocks_in_threads, in_blocks
from setpoint.predictor import domain
from setpoint.predictor.cores.gaussian_process import GaussianProcessMean
from setpoint.predictor.cores.network import Network, Stack, count_weights
from setpoint.predictor.cores.trees import Trees

AWKWARD = np.array([-np.inf, -2.5, -1e-40, -0.0, 0.0, 0.1, 1.0, 3e38, np.inf, np.nan], np.float32)


def random_tree(rng, splits, features):
    """Splitting the newest leaves more often makes it lopsided."""
    feature, child = [-1], [0]
    for _ in range(splits):
        leaves = [place for place, each in enumerate(feature) if each < 0]
        place = leaves[-1] if rng.random() < 0.5 else rng.choice(leaves)
        feature[place], child[place] = rng.choice(features), len(feature)
        feature, child = [*feature, -1, -1], [*child, 0, 0]
    return np.array(feature), rng.choice(AWKWARD[:-1], len(child)), np.array(child), rng.integers(99, size=len(child))


def plain_leaf(tree, row):
    (feature, threshold, child, value), place = tree, 0
    while feature[place] >= 0:
        place = child[place] + (row[feature[place]] > threshold[place])
    return value[place]


@pytest.mark.parametrize(("rows", "features"), [(1, [0]), (64, [0]), (203, [0, 1, 4]), (70, [3, 8191]), (70, [8192])])
def test_trees_match_a_plain_walk(rows, features):
    rng = np.random.default_rng(rows)
    forests = [[random_tree(rng, splits, features) for splits in sizes] for sizes in ([0, 1, 60], [], [3, 25])]
    x = rng.choice(AWKWARD, (rows, max(features) + 1))
    wanted = [[sum(plain_leaf(tree, row) for tree in forest) for forest in forests] for row in x]
    np.testing.assert_array_equal(Trees.of(forests).predict(x), wanted)


def test_a_gaussian_process_on_many_rows_matches_its_formula():
    rng = np.random.default_rng(0)
    centres, scales, weights = rng.normal(size=(501, 2)), np.array([[0.3, 4.0]]), rng.normal(size=(1, 501))
    x = np.vstack([rng.normal(size=(500, 2)) * np.logspace(-1, 4, 500)[:, None], centres, [[np.nan, 0]]])
    distance = np.linalg.norm((x[:, None] - centres) * scales, axis=2)
    wanted = (1 + distance + distance**2 / 3) * np.exp(-distance) @ weights.T
    process = GaussianProcessMean(centres, scales, weights, np.zeros((2, 1)), np.zeros(1))
    np.testing.assert_allclose(process.predict(x), wanted, rtol=0, atol=1e-11)


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu"])
def test_networks_on_many_rows_match_their_signals(activation):
    rng, sizes = np.random.default_rng(0), (3, 5, 4, 2)
    networks = [Network(sizes, activation, rng.normal(size=count_weights(sizes))) for _ in range(2)]
    x = rng.normal(size=(700, 3)) * np.logspace(-3, 4, 700)[:, None]
    wanted = [network.signals(x)[-1] for network in networks]
    np.testing.assert_allclose(Stack(networks).predict(x), wanted, rtol=1e-10, atol=1e-12)


def test_blocks_in_threads_keep_their_order_and_the_error_state_and_may_nest():
    x = np.arange(1000.0)
    with np.errstate(divide="raise"), blocks_in_threads(2):
        np.testing.assert_array_equal(in_blocks(lambda rows: in_blocks(np.negative, rows, 7), x, 100), -x)
        with pytest.raises(FloatingPointError):
            in_blocks(np.reciprocal, x, 100)


def test_screening_pairs_of_columns_loses_no_corner(monkeypatch):
    rng, columns = np.random.default_rng(0), np.arange(10)
    x = (rng.normal(size=(400, 10)) @ rng.normal(size=(10, 10)) ** 3).round()
    x[rng.random(x.shape) < 0.1] = np.nan
    screened = domain.Corners.find(x, columns, columns, share=1, margin=0)
    monkeypatch.setattr(domain, "_worth_a_look", lambda pairs, *_: pairs)
    assert screened.edges.size
    np.testing.assert_equal(vars(screened), vars(domain.Corners.find(x, columns, columns, share=1, margin=0)))
