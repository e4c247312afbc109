import numpy as np
import pandas as pd
import pytest
from estimators import estimator
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.neighbors import KNeighborsRegressor
from statsmodels.tsa.seasonal import seasonal_decompose
from support import model, reactor

from setpoint.models.base import Samples
from setpoint.models.trees import from_scikit_learn
from setpoint.predictor.cores.trees import Trees
from setpoint.predictor.predictor import Predictor
from setpoint.predictor.season import Season
from setpoint.study.model import Model
from setpoint.training import preparation

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 2)) @ RNG.normal(size=(2, 5)) + 0.01 * RNG.normal(size=(400, 5))
NUMERIC = np.zeros(5, bool)


def encoder(**settings):
    return preparation.fit_encoder(X, NUMERIC, Model(**settings), np.random.default_rng(0))


def test_min_max_and_median_fill():
    scaled = encoder(scale="min-max")(X)
    assert [*scaled.min(axis=0), *scaled.max(axis=0)] == pytest.approx([-1] * 5 + [1] * 5)
    assert encoder()(np.full((1, 5), np.nan)) == pytest.approx(encoder()(np.median(X, axis=0, keepdims=True)))


def test_principal_components_agree_with_scikit_learn():
    ours, theirs = encoder(pca=0.99)(X), PCA(0.99).fit_transform(encoder()(X))
    assert np.abs(ours) == pytest.approx(np.abs(theirs))


def test_a_network_restores_a_cell_from_its_related_columns():
    holed = X.copy()
    holed[:, 0] = np.nan
    errors = [np.std(fitted(holed) - fitted(X)) for fitted in (encoder(fill="network"), encoder())]
    assert errors[0] < 0.2 * errors[1]


def test_outliers_are_far_from_the_median_and_a_rare_ingredient_is_none():
    x = np.column_stack([np.linspace(0, 1, 50), np.arange(50) == 7])
    y = np.linspace(0, 1, 50)[:, None]
    x[3, 0], y[9] = 40, -40
    assert np.flatnonzero(preparation.outlying(x, y, np.zeros(2, bool), 4)).tolist() == [3, 9]


def test_identical_inputs_are_averaged():
    x, y = np.array([[1.0], [2], [1], [1]]), np.array([[10.0], [5], [20], [np.nan]])
    merged = preparation.average_repeats(Samples(x, y, np.zeros(4, bool), np.zeros(4, bool)))
    assert (merged.x.tolist(), merged.y.tolist()) == ([[1], [2]], [[15], [5]])


def test_the_season_agrees_with_statsmodels():
    hours = np.arange(24 * 40)
    y = 0.01 * hours + 3 * np.sin(hours * np.pi / 12) + RNG.normal(0, 0.3, len(hours))
    ours = Season.fit(hours * 3600.0, y[:, None], 86_400)(hours * 3600.0)[:, 0]
    assert ours == pytest.approx(seasonal_decompose(y, period=24).seasonal, abs=0.05)


def test_a_season_explains_what_no_input_does(tmp_path):
    stamps = pd.date_range("2024-01-01", periods=900, freq="h")
    frame = reactor(900).assign(stamp=stamps, waste=lambda f: f["waste"] + 3 * np.sin(stamps.hour * np.pi / 12))
    settings = {"kind": "linear", "season": "24h", "outliers": 5, "fill": "network", "pca": 1}
    done = model(frame, {"inputs": ["T", "P", "feed"], "targets": ["waste"], "time": "stamp"}, model=settings)
    assert done.assessment.metrics["waste"]["rmse"] < 0.4 * done.assessment.baselines["waste"]["linear"]
    done.predictor.save(tmp_path)
    later = frame[-7:]
    pd.testing.assert_frame_equal(Predictor.load(tmp_path).predict(later), done.predictor.predict(frame)[-7:])


def test_flat_trees_and_neighbours_agree_with_scikit_learn():
    y, new = np.sin(X[:, 0]) + X[:, 1], X[:50] + 0.1
    forest = RandomForestRegressor(5, max_leaf_nodes=100, random_state=0).fit(X, y)
    flat = Trees.of([[from_scikit_learn(tree.tree_, 0.2) for tree in forest.estimators_]])
    assert flat.predict(new)[:, 0] == pytest.approx(forest.predict(new), abs=1e-5)
    ours = estimator("neighbours", neighbours=3).fit(X, y)
    theirs = KNeighborsRegressor(3).fit(ours.encoder_(X), y)
    assert ours.predict(new) == pytest.approx(theirs.predict(ours.encoder_(new)))


def test_one_sigmoid_unit_fits_a_sigmoid():
    y = 80 / (1 + np.exp(-X[:, 0]))
    assert estimator("logistic").fit(X, y).score(X, y) > 0.999
