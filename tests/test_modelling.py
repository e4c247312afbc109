import numpy as np
import pandas as pd
import pytest
from estimators import estimator
from sklearn.linear_model import LinearRegression
from sklearn.linear_model import Ridge as PeerRidge
from support import QUICK, model, reactor

from setpoint.common import statistics
from setpoint.common.errors import InputError
from setpoint.common.jobs import LocalCores
from setpoint.models import MLP
from setpoint.models.base import Samples
from setpoint.models.linear import ridge
from setpoint.predictor.predictor import Predictor
from setpoint.training.search.leaderboard import leaderboard

DATA = {"targets": ["yield", "waste"]}


@pytest.fixture(scope="module")
def trained():
    return model(reactor(), DATA)


def test_errors_in_the_users_units():
    measured, predicted = np.array([[1000.0], [2000], [3000], [np.nan]]), np.array([[1010.0], [1990], [3010], [5]])
    assert statistics.mae(measured, predicted) == statistics.rmse(measured, predicted) == 10
    assert statistics.r2(measured, predicted) == pytest.approx(1 - 300 / 2e6)


def test_least_squares_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(90, 4)), rng.normal(size=(90, 2))
    assert estimator("linear").fit(x, y).predict(x) == pytest.approx(LinearRegression().fit(x, y).predict(x), abs=1e-6)
    y[::3, 1] = np.nan
    weights, _ = ridge(Samples(x, y, np.zeros(90, bool), np.zeros(90, bool)), lambda rows: rows, np.array([0.5]))
    known = np.isfinite(y[:, 1])
    assert weights[:, 1] == pytest.approx(PeerRidge(0.5 * 60).fit(x[known], y[known, 1]).coef_)
    assert estimator("polynomial").fit(x, x[:, 0] * x[:, 1]).score(x, x[:, 0] * x[:, 1]) > 0.9999


def test_an_estimator_takes_categories():
    frame = reactor()
    inputs = frame[["T", "P", "catalyst"]]
    assert MLP(trainer="adam", random_state=0).fit(inputs, frame["yield"]).score(inputs, frame["yield"]) > 0.98


def test_the_ensemble_beats_the_baselines_and_its_intervals_hold(trained):
    assert trained.assessment.metrics["yield"]["rmse"] < 0.3 * trained.assessment.baselines["yield"]["linear"]
    fresh = reactor(3000, seed=1)
    predicted = trained.predictor.predict(fresh)
    assert 0.85 < fresh["yield"].between(predicted["yield_low"], predicted["yield_high"]).mean() < 0.99


def test_the_test_rows_change_nothing_but_the_score(trained):
    frame = reactor()
    frame.loc[trained.plan.tested, ["yield", "waste"]] += 1000
    again = model(frame, DATA)
    pd.testing.assert_frame_equal(again.predictor.predict(frame), trained.predictor.predict(frame))
    assert again.assessment.metrics["yield"]["rmse"] > 900


def test_the_number_of_workers_changes_nothing(trained):
    assert model(reactor(), DATA, run=LocalCores(3)).assessment.metrics == trained.assessment.metrics


def test_a_saved_model_is_plain_and_predicts_the_same(trained, tmp_path):
    trained.predictor.save(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["arrays.npz", "model.json"]
    pd.testing.assert_frame_equal(Predictor.load(tmp_path).predict(reactor(9)), trained.predictor.predict(reactor(9)))
    (tmp_path / "arrays.npz").write_bytes(b"cut short")
    with pytest.raises(InputError, match="cannot be read"):
        Predictor.load(tmp_path)


def test_what_training_never_saw_is_finite_and_outside_the_domain(trained):
    rows = pd.DataFrame({"T": [350, 350, 900, None], "P": 5, "feed": 15, "catalyst": ["a ", "Z", "A", "A"]})
    predicted = trained.predictor.predict(rows)
    assert np.isfinite(predicted.iloc[:, :3]).all(axis=None)
    assert predicted["in_domain"].tolist() == [True, False, False, False]


def test_an_empty_category_cell_is_a_level_of_its_own():
    frame = reactor().assign(catalyst=lambda f: f["catalyst"].mask(f["catalyst"] == "B"))
    rows = pd.DataFrame({"T": 350, "P": 5, "feed": 15, "catalyst": ["A", None]})
    predicted = model(frame, DATA).predictor.predict(rows)
    assert predicted["yield"].tolist() == pytest.approx([80, 84], abs=0.7)
    assert predicted["in_domain"].all()


def test_no_prediction_or_interval_leaves_a_declared_range():
    frame = reactor().assign(conversion=lambda f: (2 * f["T"] - 650).clip(0, 100))
    done = model(frame, {"inputs": ["T", "P"], "targets": ["conversion"], "ranges": {"conversion": [0, 100]}})
    predicted = done.predictor.predict(pd.DataFrame({"T": np.linspace(0, 900, 200), "P": 5})).iloc[:, :3]
    assert (predicted.min(axis=None), predicted.max(axis=None)) == (0, 100)


def test_a_trial_that_overflows_cannot_win():
    settings = QUICK | {"trainer": "momentum", "activation": "relu"}
    done = model(reactor(), DATA, model=settings, search={"space": {"learning_rate": [1e6, 0.01]}})
    board = leaderboard(done.dataset, done.selection, [])
    assert board["status"].tolist() == ["chosen", "diverged"]
    assert done.assessment.metrics["yield"]["r2"] > 0.9
