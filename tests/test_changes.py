"""Sudden changes: finding them, and what the advice believes of them. test_following.py has the whole flow."""

from functools import cache

import numpy as np
import pytest
from changing_plants import DATA, LIMIT, MODEL, OPTIMIZE, healthy, reads_low, scrubber, swapped, worse
from scipy.signal import lfilter
from support import advise, in_turn, model

from setpoint.decision.explanation.advice import rank_fronts
from setpoint.decision.problem.problem import Problem
from setpoint.decision.ranking.fronts import solve
from setpoint.effects.catching_up import caught_up
from setpoint.preflight import load_table
from setpoint.retraining.belief import believed
from setpoint.retraining.change_points import change_points
from setpoint.study.optimize import Optimize
from setpoint.study.schema import Study
from setpoint.training.delivery import refit_on_all_rows

NOISES = {
    "white": lambda rng, rows: rng.normal(size=rows),
    "spiky": lambda rng, rows: rng.standard_t(3, rows) / 1.7,
    "wandering": lambda rng, rows: lfilter([0.436], [1, -0.9], rng.normal(size=rows + 100))[100:],
}


def lasting(noise, added, seeds=30):
    """For each seed, where a lasting change was found among 300 new errors, or None."""
    series = (NOISES[noise](np.random.default_rng(seed), 900) for seed in range(seeds))
    found = (change_points(errors[:600], errors[600:] + added) for errors in series)
    return [points[-1].start if points and points[-1].end is None else None for points in found]


@pytest.mark.parametrize("noise", NOISES)
def test_a_step_is_dated_and_noise_drift_or_a_passing_fault_is_no_lasting_change(noise):
    rows = np.arange(300)
    assert all(start is not None and abs(start - 100) <= 5 for start in lasting(noise, 6.0 * (rows >= 100)))
    for added in (0 * rows, rows / 150, 8.0 * ((rows >= 100) & (rows < 140))):
        assert lasting(noise, added).count(None) >= 27


@pytest.mark.slow
def test_the_transients_of_a_static_model_are_no_lasting_change():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        drive = sum(size * np.repeat(rng.uniform(-1, 1, 9000), 60 + size)[:9000] for size in (1, 2))
        errors = drive - lfilter([1 / 8], [1, -7 / 8], drive) + rng.normal(0, 0.2, 9000)
        assert not [each for each in change_points(errors[:1000], errors[1000:]) if not each.end and each.start < 7800]


@cache
def champion_of(first, *periods, stamps=True):
    done = model(table(*periods, stamps=stamps)[first:], data_of(stamps), model=MODEL)
    places = done.cleaning.places
    return refit_on_all_rows(done.training_data, done.selection, done.assessment, places, {}, in_turn).predictor


def data_of(stamps):
    return DATA if stamps else {"targets": ["so2"], "ordered": True}


def table(*periods, stamps=True, **options):
    return scrubber(*periods, **options).drop(columns=[] if stamps else "stamp")


def belief_of(champion, frame, accept=(), **changes):
    loaded = load_table(Study(data=data_of("stamp" in frame)), frame)
    present = caught_up(champion, loaded.inspection, loaded.roles)
    return believed(champion, present, Optimize(**OPTIMIZE | changes), accept)


def advice_after(*periods, accept=(), drift=0.0, **changes):
    """The advised lime and water, the promised SO2, and the warnings' codes."""
    belief = belief_of(champion_of(0, (800, healthy)), table((800, healthy), *periods, drift=drift), accept, **changes)
    problem = belief.guarded(Problem.of(Optimize(**OPTIMIZE | changes), belief.predictor, 0))
    best = rank_fronts(problem, [solve(problem, 0)]).pareto.iloc[0]
    return (best["lime"], best["water"]), best["so2"], [each.code for each in belief.findings]


def test_an_analyser_that_reads_low_is_not_believed_until_it_is_accepted():
    point, promised, codes = advice_after((200, reads_low))
    assert (LIMIT - 12 < healthy(*point) < LIMIT, codes) == (True, ["change_not_accepted"])
    assert promised == pytest.approx(healthy(*point), abs=3)
    point, promised, codes = advice_after((200, reads_low), accept=["SO2"])
    assert (LIMIT - 15 < reads_low(*point) < LIMIT, codes) == (True, ["process_changed"])


@pytest.mark.parametrize("rows", [12, 48, 300])
def test_a_change_for_the_worse_is_believed_at_once(rows):
    point, promised, codes = advice_after((rows, worse))
    assert (worse(*point) < LIMIT, codes) == (True, ["process_changed"])
    assert rows < 300 or promised == pytest.approx(worse(*point), abs=4)


@pytest.mark.parametrize("factor", [0.7, 0.85])
def test_an_analyser_that_fails_after_a_change_for_the_worse_undoes_none_of_it(factor):
    def fouled(*inputs):
        return healthy(*inputs) + 12

    periods = (150, fouled), (80, lambda *inputs: factor * (fouled(*inputs) - 15))
    point, promised, codes = advice_after(*periods)
    assert (fouled(*point) < LIMIT, codes) == (True, ["process_changed", "change_not_accepted"])
    assert promised == pytest.approx(fouled(*point), abs=4)


@pytest.mark.parametrize("plant", [worse, reads_low, swapped])
def test_a_changed_gain_is_one_change_however_its_input_moves(plant):
    assert len(belief_of(champion_of(0, (800, healthy)), table((800, healthy), (2500, plant))).changes) == 1


@pytest.mark.parametrize("limits", ["on_readings", "on_average"])
def test_with_swapped_columns_the_limit_holds_under_both_readings(limits):
    point, _, codes = advice_after((200, swapped), limits=limits)
    assert (max(healthy(*point), swapped(*point)) < LIMIT, codes) == (True, ["change_not_accepted"])


@pytest.mark.parametrize("drift", [-15, 15])
def test_drift_is_followed_either_way(drift):
    point, promised, codes = advice_after((1500, healthy), drift=drift)
    assert (promised, codes) == (pytest.approx(healthy(*point) + drift, abs=3), [])
    assert LIMIT - 12 < healthy(*point) + drift < LIMIT


@pytest.mark.parametrize("stamps", [True, False])
def test_changes_are_dated_and_named(stamps):
    champion, old = champion_of(0, (800, healthy), stamps=stamps), (900, healthy)
    (change,) = belief_of(champion, table(old, (60, reads_low), stamps=stamps)).changes
    assert (change.start, change.is_doubted, change.swapped) == (pytest.approx(900, abs=2), True, ())
    (change,) = belief_of(champion, table(old, (60, swapped), stamps=stamps), constraints=[]).changes
    assert (change.is_doubted, change.swapped) == (True, ("lime", "water"))
    (change,) = belief_of(champion, table(old, (60, reads_low), stamps=stamps), constraints=["so2 >= 60"]).changes
    assert not change.is_doubted


def test_two_low_readings_are_too_few_to_tell_and_do_not_count():
    champion = champion_of(0, (800, healthy))
    for factor, blank in ((0.85, [898, 899]), (1.15, [])):
        frame = table((900, healthy))
        frame.loc[898:, "so2"] *= factor
        assert list(np.flatnonzero(np.isnan(belief_of(champion, frame).predictor.record.y))) == blank


def test_the_readings_of_a_fault_that_has_ended_are_left_out():
    belief = belief_of(champion_of(0, (800, healthy)), table((900, healthy), (60, reads_low), (100, healthy)))
    blank = np.flatnonzero(np.isnan(belief.predictor.record.y))
    assert (belief.changes, list(blank[[0, -1]])) == ((), pytest.approx([900, 960], abs=4))


def test_a_champion_of_the_changed_plant_is_not_caught_up_with_the_rows_before_it():
    champion = champion_of(800, (800, healthy), (400, worse))
    belief = belief_of(champion, table((800, healthy), (500, worse)))
    assert (belief.changes, len(belief.predictor.record.y)) == ((), 500)


@pytest.mark.parametrize("newer", [[(100, healthy)], [(100, healthy), (60, worse)]], ids=["as before", "changed"])
def test_a_champion_that_stays_still_knows_its_test_rows_and_where_each_row_stands(newer):
    champion, frame = champion_of(0, (800, healthy)), table((800, healthy), *newer)
    present = belief_of(champion, frame).predictor
    assert len(present.sample.y) > 800
    assert np.flatnonzero(present.sample.tested).tolist() == list(range(640, 800))
    asked = {"decisions": {"lime": [1.8, 2.2]}, "objectives": {"lime": "min"}, "population": 20, "generations": 5}
    (first,), (now,) = (advise(each, **asked).explained for each in (champion, present))
    assert first.status == now.status == "supported"
    offset = champion.sample.places[0, 1]
    assert [frame["so2"][each.row - offset] for each in now.nearest] == [each.targets["so2"] for each in now.nearest]
