"""Dynamic models as the pipeline uses them: in free run, by the clock, and at steady state."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import advise, model, prepare, tank

from setpoint.common.errors import InputError
from setpoint.common.timeline import Timeline
from setpoint.predictor.history import History
from setpoint.training import fitting

DATA = {"targets": ["level"], "time": "stamp"}
MODELS = {"narx": {"kind": "narx", "members": 2}, "lagged": {"kind": "polynomial", "lags": 25, "members": 2}}


@pytest.fixture(scope="module", params=MODELS)
def trained(request):
    return model(tank(), DATA, model=MODELS[request.param], search={"folds": 2})


@given(st.lists(st.booleans(), min_size=1, max_size=30), st.integers(0, 6), st.floats(0.05, 1))
def test_history_agrees_with_pandas(breaks, lag, gain):
    starts = np.array([True, *breaks])
    z = np.random.default_rng(0).normal(size=(len(starts), 1))
    ((_, ours),) = History(np.array([0]), np.array([lag]), np.array([gain])).blocks(z, Timeline(starts))
    runs = pd.Series(z[:, 0]).groupby(starts.cumsum())
    theirs = runs.transform(lambda run: run.shift(lag, fill_value=run.iloc[0]).ewm(alpha=gain, adjust=False).mean())
    assert ours[:, 0] == pytest.approx(theirs.to_numpy())


def test_it_beats_a_static_model_in_free_run(trained):
    scores = trained.assessment.metrics["level"]
    assert scores["rmse"] < 0.2 * trained.assessment.baselines["level"]["polynomial"]
    assert ("one_step_rmse" in scores) == (trained.study.model.kind == "narx")


def test_predictions_ignore_measured_targets_and_the_order_of_the_file(trained):
    frame = tank(200, seed=1)
    expected = trained.predictor.predict(frame)
    pd.testing.assert_frame_equal(
        trained.predictor.predict(frame.assign(level=99.0)), expected.assign(level_measured=99.0)
    )
    pd.testing.assert_frame_equal(trained.predictor.predict(frame[::-1]), expected[::-1])


def test_the_simulation_restarts_after_a_gap(trained):
    frame = tank(200, seed=1)
    frame.loc[100:, "stamp"] += pd.Timedelta(days=1)
    pd.testing.assert_frame_equal(trained.predictor.predict(frame)[100:], trained.predictor.predict(frame[100:]))


def test_rows_at_another_step_are_refused(trained):
    with pytest.raises(InputError, match=r"300 s apart.*60 s apart"):
        trained.predictor.predict(tank(200)[::5])


def test_the_optimiser_uses_the_steady_state(trained):
    advice = advise(
        trained.predictor, decisions={"valve": [1.2, 2.5]}, fixed={"feed": 2.25}, objectives={"level": "max"}
    )
    assert advice.pareto[["valve", "level"]].iloc[0].tolist() == pytest.approx([2.5, 6.5], abs=0.1)
    assert "unlike_nearest_rows" not in [finding.code for finding in advice.findings]


def test_no_lag_crosses_a_gap():
    frame = tank(10).assign(valve=np.arange(10.0))
    frame.loc[5:, "stamp"] += pd.Timedelta(days=1)
    done = prepare(frame, DATA, model={"kind": "linear", "lags": 2, "dead_time": 1})
    rows = np.ones(10, bool)
    member = fitting._prepared(done.dataset, done.study.model, rows, np.random.default_rng(0))
    samples = fitting._samples(done.training_data, done.study.model, member, rows, ~rows, np.zeros(10, int))
    assert member.target_scale.undo(samples.y)[:, 0] == pytest.approx(frame["level"][[2, 3, 4, 7, 8, 9]].to_numpy())
