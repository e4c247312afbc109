"""Every setting is used, refused or warned of."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from support import model, prepare, reactor, tank, write_study

import setpoint
from setpoint.predictor.onnx.model import to_onnx
from setpoint.study.loading import load_study
from setpoint.study.unused import unused_settings
from setpoint.training.fitting import Fit, fit

DATA = {"targets": ["level"], "time": "stamp"}
RECURRENT = {"kind": "recurrent", "steps": 150}


def fitted(frame, data, **settings):
    done = prepare(frame, data, model=settings)
    return fit(done.training_data, Fit(done.study.model, done.dataset.measured, 0)), done.dataset


@pytest.mark.parametrize("history", [{}, {"lags": 3}, {"memory": 8}], ids=str)
def test_a_recurrent_model_answers_a_step_only_after_its_dead_time(history):
    outcome, dataset = fitted(tank(400), DATA, **RECURRENT, dead_time=5, **history)
    stepped = dataset.x + (np.arange(400) >= 100)[:, None]
    before, after = (outcome.member.predict(x, dataset.timeline) for x in (dataset.x, stepped))
    assert np.flatnonzero(before != after)[0] == 105


def test_a_recurrent_model_with_lags_settles_and_exports():
    settings = RECURRENT | {"lags": 3, "dead_time": 2, "members": 1}
    predictor, rows = model(tank(400), DATA, model=settings, search={"folds": 2}).predictor, tank(60, seed=1)
    assert predictor.blend.members[0].history.lags.tolist() == [2, 2, 3, 3, 4, 4]
    assert predictor.blend.predict(np.array([[2.0, 2.0]]))[0] == pytest.approx(4 + 2**0.5, abs=0.3)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(to_onnx(predictor, double=True).SerializeToString(), options)
    exported = session.run(["targets"], {name: rows[[name]].to_numpy() for name in ("valve", "feed")})[0]
    assert exported[:, 0] == pytest.approx(predictor.predict(rows)["level"].to_numpy(), abs=1e-3)


@pytest.mark.parametrize("memory", [6, 40])
def test_a_narx_looks_as_far_back_as_its_memory(memory):
    taps = fitted(tank(600), DATA, kind="narx", hidden=[], memory=memory)[0].member.core.taps
    assert (taps[:, 1] + taps[:, 2] - 1).max() == memory


def test_lags_hold_beside_memory():
    history = fitted(tank(400), DATA, kind="ridge", lags=7, memory=20)[0].member.history
    assert set(history.lags[history.gains == 1]) == set(range(7))
    assert (history.gains < 1).any()


def test_a_learning_rate_is_used_though_the_trainer_is_left_open():
    outcome, _ = fitted(reactor(80), {"targets": ["yield"]}, kind="mlp", hidden=[3], epochs=20, learning_rate=1e-9)
    assert outcome.learned.curve[-1] == pytest.approx(outcome.learned.curve[0], rel=1e-3)


@pytest.mark.parametrize(
    ("sections", "keys"),
    [
        ({"model": {"kind": "mlp", "trainer": "adam", "refine": False}}, ["model.refine"]),
        ({"model": {"trainer": "genetic", "refine": False, "weight_decay": 1}}, ["model.weight_decay"]),
        ({"model": {"early_stopping": False, "patience": 5}}, ["model.patience"]),
        ({"model": {"kind": "rbf", "trainer": "ols", "epochs": 5}}, ["model.epochs"]),
        ({"model": {"kind": "forest", "effort": "quick"}}, ["model.effort"]),
        ({"model": {"members": 2, "effort": "quick"}}, ["model.members"]),
        ({"compare": [{"kind": "forest", "members": 9}]}, ["compare.0.members"]),
        ({"sweeps": [{"over": {"members": [1, 9]}}]}, ["sweeps.0.members"]),
        ({"search": {"method": "none", "space": {"hidden": [2, 4]}}}, ["search.space"]),
        ({"search": {"method": "factorial", "trials": 9}}, ["search.trials"]),
        ({"search": {"space": {"refine": [True, False]}, "fraction": 2}}, ["search.fraction", "search.space.refine"]),
        ({"model": {"refine": False}, "search": {"space": {"trainer": ["adam", "genetic"]}}}, []),
    ],
)
def test_a_setting_without_effect_is_warned_of(sections, keys):
    assert [finding.message.split()[0] for finding in unused_settings(setpoint.Study(**sections))] == keys


def test_check_gives_the_warning(project, tmp_path):
    """test_warnings.py has it in a run."""
    settings = {"kind": "ridge", "members": 1, "effort": "quick"}
    study = write_study(tmp_path, reactor(), {"targets": ["yield"]}, "idle", model=settings, search={"folds": 2})
    assert "setting_unused" in [warning["code"] for warning in setpoint.check(study).summary["warnings"]]


def test_the_examples_have_no_such_setting():
    studies = list(Path(setpoint.__file__).parent.glob("examples/*/*.yaml"))
    assert studies
    assert [finding for path in studies for finding in unused_settings(load_study(path))] == []
