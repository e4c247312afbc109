"""Wherever a long table is thinned, a rarely measured target keeps its values."""

import numpy as np
import pytest
from support import prepare, reactor

from setpoint.common.arrays import evenly, evenly_measured
from setpoint.models import gaussian_process
from setpoint.models.base import Samples
from setpoint.models.linear import PolynomialRidge
from setpoint.models.narx.windows import shortened
from setpoint.models.rivals import NearestNeighbours
from setpoint.predictor.domain import Sample
from setpoint.predictor.encoding import AsinhTransform
from setpoint.training import fitting


def with_lab_values(rows, inputs=2):
    """The second target is measured 40 times."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, inputs))
    y = np.column_stack([x[:, 0], np.full(rows, np.nan)])
    lab = rng.choice(rows, 40, replace=False)
    y[lab, 1] = x[lab, -1]
    return Samples(x, y, np.zeros(rows, bool), np.arange(rows) == 0)


def learn(estimator, samples):
    return estimator.learn(samples, np.random.default_rng(0)).core


def test_a_full_table_is_thinned_evenly():
    assert evenly_measured(np.ones((1000, 3), bool), 70).tolist() == evenly(1000, 70).tolist()


def test_the_gaussian_process(monkeypatch):
    monkeypatch.setattr(gaussian_process, "MOST_ROWS", 100)
    core = learn(gaussian_process.GaussianProcess(), with_lab_values(1000))
    assert np.count_nonzero(core.weights, axis=1).tolist() == [100, 40]


def test_nearest_neighbours():
    assert np.isfinite(learn(NearestNeighbours(), with_lab_values(60_000)).y[:, 1]).sum() == 40


def test_the_products_of_a_polynomial():
    assert [59, 59] in learn(PolynomialRidge(), with_lab_values(3000, inputs=60)).terms.tolist()


def test_the_rows_that_a_model_keeps():
    samples = with_lab_values(60_000)
    assert np.isfinite(samples.y[Sample.choose(samples.x, np.isfinite(samples.y)), 1]).sum() == 40


def test_a_limit_on_rows():
    frame = reactor(600)
    frame.loc[frame.index % 15 > 0, "waste"] = np.nan
    done = prepare(frame, {"targets": ["yield", "waste"]}, model={"kind": "neighbours", "rows": 100})
    core = fitting.fit(done.training_data, fitting.Fit(done.study.model, done.dataset.measured, 0)).member.core
    assert np.isfinite(core.y).sum(axis=0).tolist() == [100, 40]


def test_the_stretches_of_a_narx():
    samples = with_lab_values(100_000)
    samples.y[:, 1] = np.nan
    samples.y[5000:5040, 1] = 1.0  # one short campaign
    assert np.isfinite(shortened(samples, 2000).y[:, 1]).sum() == 40


def test_the_skew_of_a_target():
    y = np.full((20_000, 1), np.nan)
    y[1::500, 0] = np.geomspace(0.01, 1000, 40)
    assert AsinhTransform.fit(y).knee == pytest.approx(AsinhTransform.fit(y[1::500]).knee)
