"""The default model: it finds what suits the table, and says how far to trust it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from support import in_turn, model, reactor, reactor_yield, tank

from setpoint.common.jobs import LocalCores
from setpoint.predictor.blend import Blend
from setpoint.predictor.predictor import Predictor
from setpoint.training import ensemble
from setpoint.training.calibration import conformal_bound
from setpoint.training.limits import evident_limits, presses_on_its_ends
from setpoint.training.search.selection import select
from setpoint.training.series_allowance import series_allowance

AUTO = {"model": {"effort": "quick"}, "search": {"folds": 4}}
DATA = {"inputs": ["T", "P", "feed", "catalyst"], "targets": ["yield"]}


@pytest.fixture(scope="module")
def static():
    return model(reactor(500), DATA, LocalCores(2), **AUTO)


def test_it_comes_close_to_the_noise_and_its_intervals_hold(static):
    new = reactor(3000, seed=1)
    predicted = static.predictor.predict(new)
    assert (predicted["yield"] - reactor_yield(new)).std() < 0.25
    assert 0.85 < new["yield"].between(predicted["yield_low"], predicted["yield_high"]).mean() < 0.96
    assert not static.predictor.blend.dynamic


@pytest.mark.slow
def test_it_repeats_with_any_number_of_workers_and_after_saving(static, tmp_path):
    model(reactor(500), DATA, **AUTO).predictor.save(tmp_path)
    new = reactor(50, seed=1)
    pd.testing.assert_frame_equal(
        Predictor.load(tmp_path).predict(new), static.predictor.predict(new), check_exact=True
    )


def test_far_from_the_data_it_stays_calm_and_its_intervals_widen(static):
    rows = pd.DataFrame({"T": [350, 450, 600, 1e9], "P": 5, "feed": 15, "catalyst": "A"})
    predicted = static.predictor.predict(rows)
    widths = (predicted["yield_high"] - predicted["yield_low"]).to_numpy()
    assert predicted["yield"].between(0, 110).all()
    assert widths[0] < widths[1] < widths[2]
    assert widths[2] > 5 * widths[0]


@pytest.mark.slow
def test_dynamics_are_found_unasked_and_only_where_there_are_some():
    done = model(tank(900), {"targets": ["level"], "time": "stamp"}, LocalCores(2), **AUTO)
    assert done.assessment.metrics["level"]["rmse"] < 0.1 * done.assessment.baselines["level"]["linear"]
    assert done.predictor.estimate(np.array([[2.5, 2.25]])).expected[0, 0] == pytest.approx(6.5, abs=0.1)
    assert not model(reactor(300), DATA | {"ordered": True}, LocalCores(2), **AUTO).predictor.blend.dynamic


def test_a_skewed_trace_stays_positive_and_a_lost_sensor_is_restored_from_its_twin():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=600), "dose": rng.exponential(size=600) * (rng.random(600) < 0.15)})
    frame["twin"] = frame["a"] + rng.normal(0, 0.05, 600)
    frame["co"] = np.exp(frame["a"] - frame["dose"] + rng.normal(0, 0.1, 600))
    predictor = model(
        frame[:400], {"inputs": ["a", "twin", "dose"], "targets": ["co"]}, LocalCores(2), **AUTO
    ).predictor
    whole, without = predictor.predict(frame[400:]), predictor.predict(frame[400:].assign(a=np.nan))
    widths = whole["co_high"] - whole["co_low"]
    assert whole["co_low"].min() >= 0
    assert widths[whole["co"] > 2].mean() > 2 * widths[whole["co"] < 0.5].mean()
    assert np.corrcoef(without["co"], whole["co"])[0, 1] > 0.98
    assert (without["co_high"] - without["co_low"]).mean() > widths.mean()
    assert not without["in_domain"].any()


def test_one_wild_member_hardly_moves_the_blend_but_shows_in_its_spread(static):
    member = static.predictor.blend.members[0]
    wild = replace(
        member, target_scale=replace(member.target_scale, centre=member.target_scale.centre + 100), seen=None
    )
    x = static.dataset.x[:5]
    mean, spread = Blend((member, wild), np.array([[0.8], [0.2]]), np.ones(1)).predict(x)
    assert mean == pytest.approx(member.predict(x), abs=0.1)
    assert spread.min() > 30


def test_limits_come_from_piles_and_traces_and_never_from_an_ordinary_spread():
    rng = np.random.default_rng(0)
    normal = rng.normal(5, 2, 500)
    y = np.column_stack([normal, normal.round(), np.minimum(normal, 7), np.exp(normal / 2), np.exp(normal / 2) - 9])
    open_ends = np.tile([[-np.inf], [np.inf]], 5)
    assert evident_limits(y, open_ends).tolist() == [[-np.inf] * 3 + [0, -np.inf], [np.inf] * 2 + [7] + [np.inf] * 2]
    assert evident_limits(y, np.tile([[-50], [900]], 5)).tolist() == [[-50] * 5, [900] * 5]


@pytest.mark.parametrize("rows", [9, 30, 200])
def test_the_conformal_bound_covers_a_new_score(rows):
    scores = np.random.default_rng(rows).exponential(size=(3000, rows + 1))
    assert 0.885 < np.mean([each[-1] <= conformal_bound(each[:-1]) for each in scores]) < 0.93


def test_a_yield_presses_on_its_ends_and_a_temperature_does_not():
    normal = np.random.default_rng(0).normal(size=(300, 1))
    assert presses_on_its_ends(100 / (1 + np.exp(-3 * normal)))
    assert not presses_on_its_ends(350 + normal)


@pytest.mark.parametrize(("pole", "plain", "allowed"), [(0.0, 0.9, 0.9), (0.9, 0.87, 0.93), (1.0, 0.52, 0.75)])
def test_the_interval_of_a_series_holds_better_for_the_rows_that_follow_it(pole, plain, allowed):
    held = []
    for seed in range(40):
        series = lfilter([1], [1, -pole], np.random.default_rng(seed).normal(size=600))
        past, future = np.split(series - series[:400].mean(), [400])
        held.append(
            [np.mean(np.abs(future) <= by * conformal_bound(np.abs(past))) for by in (1, series_allowance(past))]
        )
    assert np.mean(held, axis=0) == pytest.approx([plain, allowed], abs=0.04)


def test_a_sound_trend_in_a_few_rows_of_related_inputs_is_followed_beyond_them():
    rng = np.random.default_rng(0)
    causes = rng.uniform(-1, 1, (60, 3)) + (np.arange(60) >= 28)[:, None] * [1.5, 0, 0]
    frame = pd.DataFrame(causes @ rng.normal(size=(3, 10)) + rng.normal(0, 0.02, (60, 10))).add_prefix("tag")
    frame["y"] = causes @ [3, 1, -1] + rng.normal(0, 0.02, 60)
    predictor = model(frame[:28], {"targets": ["y"]}, **AUTO).predictor
    assert (predictor.predict(frame[28:])["y"] - frame["y"][28:]).abs().max() < 0.3


def test_a_short_table_gets_its_interval_from_errors_that_no_choice_was_fitted_to():
    done = model(reactor(40), DATA, model={"kind": "ridge"})
    rows, tested = np.ones(40, bool), done.assessment.free_run
    final = select(done.training_data, done.study, rows, 4, in_turn)
    delivered = ensemble.train(done.training_data, final, rows, in_turn, tested)[0]
    assert delivered.rmse == pytest.approx(done.assessment.metrics["yield"]["rmse"])
