"""The default model's members, each beside a plain twin or a peer."""

import numpy as np
import pytest
from estimators import estimator
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from support import tank

from setpoint.models import gaussian_process as gp
from setpoint.models.base import Samples
from setpoint.models.kernels.gated import loss_and_gradient, scratch_for
from setpoint.models.kernels.tree import grow_tree
from setpoint.models.recurrent.learner import Recurrent
from setpoint.models.recurrent.training import as_model, first_weights
from setpoint.predictor.cores.trees import Trees
from setpoint.predictor.encoding import AsinhTransform, Scale, level_off, most_likely
from setpoint.training.preparation import relevant

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (900, 4))
Y = np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] + RNG.normal(0, 0.1, 900)


def leaf_of(tree, row):
    feature, threshold, child, _ = tree
    node = 0
    while feature[node] >= 0:
        node = child[node] + (row[feature[node]] > threshold[node])
    return node


@given(st.integers(1, 60), st.integers(1, 8), st.integers(1, 4), st.integers(0, 99))
def test_each_leaf_holds_the_weighted_mean_of_the_rows_that_reach_it(rows, depth, leaf, seed):
    rng = np.random.default_rng(seed)
    x, y, weight = X[:rows].round(1).astype(np.float32), Y[:rows].copy(), rng.uniform(0.5, 2, rows)
    tree = grow_tree(np.ascontiguousarray(x.T), y, weight, np.arange(rows), 2, depth, leaf, 0.0, rng)
    leaves = np.array([leaf_of(tree, row) for row in x])
    means = [np.average(y[leaves == own], weights=weight[leaves == own]) for own in leaves]
    assert Trees.of([[tree]]).predict(x)[:, 0] == pytest.approx(means, abs=1e-5)
    assert np.bincount(leaves)[leaves].min() >= min(leaf, rows)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (estimator("extra-trees"), ExtraTreesRegressor(50, random_state=0)),
        (estimator("boosting"), GradientBoostingRegressor(random_state=0)),
    ],
)
def test_trees_are_as_good_as_scikit_learns(ours, theirs):
    scores = [each.fit(X[:600], Y[:600]).score(X[600:], Y[600:]) for each in (ours, theirs)]
    assert scores[0] > scores[1] - 0.01


def test_the_gaussian_likelihood_agrees_with_scikit_learn_and_with_its_gradient():
    x, y, flat = X[:40], Y[:40], RNG.normal(-1, 0.5, 15)
    found = gp.Hyperparameters.of(flat)._replace(own_trend=np.zeros(4))
    kernel = np.exp(found.curve) * kernels.Matern(np.sqrt(5) / found.inverse_length_scales, nu=2.5)
    kernel += found.slope_variances[0] * kernels.DotProduct(1e-9) + 1
    theirs = GaussianProcessRegressor(kernel, alpha=np.exp(found.noise), optimizer=None).fit(x, y)
    assert gp.negative_log_likelihood(found, gp.Rows(x, y, None, None))[0] == pytest.approx(
        -theirs.log_marginal_likelihood() - 20 * np.log(2 * np.pi), rel=1e-5
    )
    rows = gp.Rows(x, y, np.arange(40) // 4, np.sort(RNG.integers(10_000, size=40)))

    def likelihood(at):
        return gp.negative_log_likelihood(gp.Hyperparameters.of(at), rows)

    assert likelihood(flat)[1] == pytest.approx(approx_fprime(flat, lambda at: likelihood(at)[0], 1e-6), abs=1e-3)


def test_a_gaussian_process_takes_no_drift_for_the_effect_of_a_slow_input():
    rng, nothing = np.random.default_rng(3), np.zeros(300, bool)
    season, drift = np.cumsum(rng.normal(size=(2, 300)), axis=1)
    x = np.column_stack([X[:300, 0], (season - season.mean()) / season.std()])
    y = (x[:, 0] + 0.5 * (drift - drift.mean()) / drift.std() + rng.normal(0, 0.05, 300))[:, None]

    def false_effect(drift):
        core = gp.GaussianProcess(drift=drift).learn(Samples(x, y, nothing, nothing, times=np.arange(300)), rng).core
        return np.ptp(core.predict(x * [0, 1]))

    assert false_effect(True) < 0.3 * false_effect(False)


@pytest.mark.parametrize("components", [1, 3, 9])
def test_partial_least_squares_agrees_with_scikit_learn(components):
    x = X[:60] @ RNG.normal(size=(4, 6)) + RNG.normal(0, 0.1, (60, 6))
    theirs = PLSRegression(min(components, 6)).fit(x, Y[:60])
    assert estimator("pls", components=components).fit(x, Y[:60]).predict(x) == pytest.approx(theirs.predict(x))


def test_the_arcsine_of_a_proportion_can_be_undone_and_keeps_within_its_ends():
    shares = 100 / (1 + np.exp(-5 * X[:, :2]))
    scale = Scale.standard(shares, proportion=True)
    assert scale.undo(scale.apply(shares)) == pytest.approx(shares)
    assert scale.undo(np.array([[-50.0, 50.0]]))[0] == pytest.approx([shares[:, 0].min(), shares[:, 1].max()], abs=0.5)


def test_the_gaussian_process_learns_from_few_rows():
    assert estimator("gaussian-process").fit(X[:80], Y[:80]).score(X[80:], Y[80:]) > 0.93


def plain_run(model, x, restarts, initial):
    size, state, outputs = len(model.loop), None, []
    for row, restart, given_state in zip(x, restarts, initial, strict=True):
        state = given_state if restart or state is None else state
        sums = row @ model.entry + state @ model.loop
        state = state + (np.tanh(sums[:size]) - state) / (1 + np.exp(-sums[size:]))
        r = np.concatenate([row, state])
        outputs.append(r @ model.skip + np.maximum(r @ model.hidden, 0) @ model.readout)
    return np.array(outputs)


def in_double(parts, change=0.0):
    flat = np.concatenate([part.ravel() for part in parts]).astype(float) + change
    pieces = np.split(flat, np.cumsum([part.size for part in parts])[:-1])
    return as_model([piece.reshape(part.shape) for piece, part in zip(pieces, parts, strict=True)])


@pytest.mark.parametrize(("size", "windows"), [(16, 3), (32, 5)])
def test_the_recurrent_kernels_agree_with_a_plain_loop(size, windows):
    rng = np.random.default_rng(size)
    (weights, gradient, *_), model, slopes = first_weights(3, size, 2, rng)
    weights += rng.normal(0, 0.1, len(weights))
    x, y, initial = (rng.normal(size=(12, windows, width)).astype(np.float32) for width in (3, 2, size))
    x[..., -1], y[rng.random(y.shape) < 0.3], restarts = 1, np.nan, rng.random((12, windows)) < 0.15

    def plain_loss(change):
        runs = [plain_run(in_double(model, change), x[:, w], restarts[:, w], initial[:, w]) for w in range(windows)]
        return np.nanmean((np.stack(runs, axis=1) - y) ** 2)

    scratch = scratch_for(model, 12 * windows)
    loss = loss_and_gradient(model, slopes, scratch, x.reshape(-1, 3), y.reshape(-1, 2), restarts, initial.copy())
    assert loss == pytest.approx(plain_loss(0.0), rel=1e-4)
    for direction in rng.normal(0, 1e-6, (4, len(weights))):
        assert gradient @ direction == pytest.approx((plain_loss(direction) - plain_loss(-direction)) / 4, rel=2e-3)

    model, starts = in_double(model), restarts[:, 0] | (np.arange(12) == 0)
    plain = plain_run(model, x[:, 0], starts, model.steady_states(x[:, 0, :-1])[0])
    assert model.predict(x[:, 0, :-1], starts) == pytest.approx(plain, abs=5e-3)


def test_a_recurrent_network_learns_a_lag_from_sparse_measurements_and_settles_where_the_plant_does():
    frame = tank(2000)
    x, y = frame[["valve", "feed"]].to_numpy() - 2, frame[["level"]].to_numpy() - 5.4
    sparse, first = np.where(np.arange(2000)[:, None] % 5 == 0, y, np.nan)[:1500], np.arange(1500) == 0
    model = Recurrent(steps=800).learn(Samples(x[:1500], sparse, ~first & first, first), np.random.default_rng(0)).core
    assert np.std((model.predict(x) - y)[1500:]) < 0.1 * y.std()
    assert model.steady(np.array([[0.5, 0.25]]))[0, 0] + 5.4 == pytest.approx(6.5, abs=0.15)


def test_screening_finds_curves_and_products_among_many_idle_inputs():
    z = np.random.default_rng(1).normal(size=(1500, 100))
    y = np.abs(z[:, 3]) + z[:, 40] * z[:, 77] + 0.2 * z[:, 99] + np.random.default_rng(2).normal(0, 0.2, 1500)
    assert {3, 40, 77, 99} <= set(found := relevant(z, y[:, None]))
    assert len(found) < 8


def test_missing_cells_take_their_conditional_mean():
    covariance = np.cov((X @ RNG.normal(size=(4, 4))).T) + 0.05 * np.eye(4)
    filled = most_likely(np.array([[1.0, -1, 0, 0]]), np.array([[False, False, True, True]]), np.linalg.inv(covariance))
    assert filled[0] == pytest.approx([1, -1, *covariance[2:, :2] @ np.linalg.solve(covariance[:2, :2], [1, -1])])


@given(st.floats(-1e300, 1e300))
def test_a_value_levels_off_only_outside_the_range_seen(value):
    bent = level_off(np.array([[value]]), np.array([[0.0], [10.0]]))[0, 0]
    assert bent == value if 0 <= value <= 10 else -4 <= bent <= 14


def test_only_skewed_columns_are_warped_and_the_warp_can_be_undone():
    values = np.column_stack([X[:, 0], np.exp(4 * X[:, 1]), np.where(X[:, 2] > 0.8, 1 + X[:, 3], 0)])
    warp = AsinhTransform.fit(values)
    assert warp.columns.tolist() == [1]
    assert warp.undo(warp.apply(values)) == pytest.approx(values)
