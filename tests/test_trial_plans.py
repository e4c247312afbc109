import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import reactor
from trial_logs import ASKED, DATA, LOGGED, STEP, Column, calendar_of, lagged, plan_for, problem_of, trained, verdict_on

from setpoint.common.errors import InputError
from setpoint.decision.ranking.fronts import solve
from setpoint.preflight import load_table
from setpoint.study.schema import Study
from setpoint.trials import design
from setpoint.trials.aim import NothingToTryError
from setpoint.trials.planning import plan_trial
from setpoint.trials.posing import problem_now
from setpoint.trials.sheet import sheet

LOG = Column().table()
LOWEST = LOG["reflux"].min()
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def predictor():
    return trained(LOG)


def refluxes(plan):
    return np.array([block.settings["reflux"] for block in plan.blocks])


def test_advice_is_confirmed_in_random_pairs_that_outlast_the_settling_time(predictor):
    plan = plan_for(LOG, predictor, constraints=["impurity <= 6.5"])
    advised = plan.goal["reflux"]
    assert (plan.kind, plan.base, plan.home) == ("confirm", {"reflux": 5}, {"reflux": 5})
    assert 3.5 < advised < 3.8 and advised == round(advised, 2)
    assert np.sort(refluxes(plan).reshape(-1, 2)).tolist() == [[advised, 5]] * (len(plan.blocks) // 2)
    assert len(set(refluxes(plan)[::2])) == 2
    assert plan.length > plan.settling >= 15 * STEP  # a dead time of 2 rows, and a time constant of 6
    assert plan.promised["steam"] == pytest.approx(2 * (5 - advised), rel=0.15) and plan.chance >= 0.8
    table = sheet(plan, calendar_of(LOG))
    assert list(table) == ["start", "end", "reflux", "purpose", "stop_if"]
    assert table["start"][0] == "2025-03-09 08:00" and table["start"][1:].tolist() == table["end"][:-1].tolist()
    assert "impurity is above 6.5" in table["stop_if"][0]


@slow
def test_a_smaller_gain_gets_a_longer_trial(predictor):
    large, small = (plan_for(LOG, predictor, decisions={"reflux": [low, 6]}) for low in (3.5, 4.8))
    assert len(small.blocks) * small.length > 1.5 * len(large.blocks) * large.length


def test_declared_bounds_allow_growing_steps_past_the_edge_but_not_past_a_limit(predictor):
    plan = plan_for(LOG, predictor, decisions={"reflux": [0, 8]}, constraints=["impurity <= 8.2"])
    outside = refluxes(plan)[refluxes(plan) < LOWEST]
    assert plan.kind == "edge" and plan.home == {"reflux": 5} and plan.base["reflux"] >= LOWEST
    assert outside[0] > outside[1] > outside[2] == outside.min()
    assert 5 - (outside.min() - 5) < 8.2 - 1.645 * 0.1


@slow
@settings(max_examples=12)
@given(st.sampled_from([None, 0, 2.9, 4]), st.sampled_from([None, 0.25, 0.5]), st.sampled_from([None, 0.6, 2.3]))
def test_a_plan_keeps_to_bounds_steps_and_moves_and_else_to_the_data(predictor, low, step, move):
    decision = {"bounds": low if low is None else [low, 8], "step": step, "move": move}
    values = refluxes(plan_for(LOG, predictor, decisions={"reflux": decision}, current="last"))
    assert np.ptp(values) > 0 and values.min() >= (LOWEST if low is None else low)
    assert not step or np.allclose(values / step, np.round(values / step))
    assert not move or max(np.abs(values - 5).max(), np.abs(np.diff(values)).max()) <= move + 1e-9


@slow
def test_no_block_goes_back_to_settings_that_break_a_limit(predictor):
    plan = plan_for(LOG, predictor, constraints=["impurity <= 4.6"])
    assert len(set(refluxes(plan))) == 1 and refluxes(plan)[0] == plan.home["reflux"] > 5.4
    assert verdict_on(plan, Column().after(plan))[0].verdict == "confirmed"
    assert verdict_on(plan, Column(impurity_gain=0).after(plan))[0].verdict == "refuted"


@slow
def test_a_limit_that_the_data_cannot_meet_gets_steps_towards_it(predictor):
    plan = plan_for(LOG, predictor, decisions={"reflux": [3, 9]}, constraints=["impurity <= 3.5"])
    assert plan.kind == "edge" and refluxes(plan).max() > 6.8


@slow
def test_staying_needs_no_trial(predictor):
    with pytest.raises(NothingToTryError, match="advice is to stay"):
        plan_for(LOG, predictor, decisions={"reflux": [5, 6]})


@slow
def test_a_step_test_lifts_a_refusal():
    plant, asked = Column(moved=False), {"decisions": {"reflux": [2, 8]}, "constraints": ["impurity <= 7"]}
    before = trained(log := plant.table(), optimize=ASKED | asked)
    assert "setpoint trial" in solve(problem_of(before, **asked), 0).refusal
    with pytest.raises(InputError, match=r"'reflux' must be stepped.*\[low, high\]"):
        plan_for(log, before)
    plan = plan_for(log, before, **asked)
    assert plan.kind == "step test" and 2 <= refluxes(plan).min() < 5 < refluxes(plan).max() <= 8
    judgement, outcome = verdict_on(plan, table := plant.after(plan))
    step = np.diff([each["reflux"] for each in outcome.tried()])[0]
    assert judgement.verdict == "confirmed"
    changes = {target: each.gain / step for _, target, each in judgement.effects}
    assert changes == pytest.approx({"steam": 2, "impurity": -1}, rel=0.15)
    assert solve(problem_of(trained(table), **asked), 0).raw[0, 0] == pytest.approx(refluxes(plan).min())


@pytest.fixture(scope="module")
def ringing_plant():
    rng, rows = np.random.default_rng(0), np.arange(3200)
    reflux = np.repeat(rng.permutation([4.0, 6.0] * 8), 200)
    ringing = np.convolve(np.abs(np.diff(reflux, prepend=5)), 20 * np.exp(-rows / 20) * np.sin(rows / 5))[: len(rows)]
    table = pd.DataFrame({"reflux": reflux, "steam": 2 * lagged(reflux) + ringing + rng.normal(0, 1, len(rows))})
    return problem_of(trained(table, {"targets": ["steam"], "ordered": True})).plant


def test_the_settled_readings_of_a_trial_give_the_gain_of_a_plant_that_rings(ringing_plant):
    gain = np.diff(ringing_plant.surface.mean(np.array([[4.0], [6.0]]), 0))[0] / 2
    assert gain == pytest.approx(2, abs=0.15)
    assert ringing_plant.effects[0].decisions[0].settling_time >= 60


def test_live_does_not_take_the_ringing_after_a_move_for_the_disturbance(ringing_plant):
    (fitted,), record, scaling = ringing_plant.effects, ringing_plant.record, ringing_plant.surface.scaling
    rows = slice(np.flatnonzero(np.diff(record.raw[:, 0]))[-1] + 10)  # it ends at the peak of the last swing
    live = fitted.run_through(scaling(record.raw[rows]), record.y[rows, 0], scaling.reads)
    np.testing.assert_allclose(live.residual, fitted.residual[rows], atol=1e-9)
    assert np.isnan(live.residual[-9:]).all()


@slow
def test_a_lab_table_is_sent_to_suggest():
    table, data = reactor(100), {"targets": ["yield", "waste"]}
    problem = problem_of(trained(table, data), decisions={"T": "auto"}, objectives={"yield": "max"})
    with pytest.raises(InputError, match="setpoint suggest"):
        plan_trial(problem, calendar_of(table, data))


@given(st.integers(1, 8), st.integers(0, 10), st.integers(0, 100))
def test_every_factor_is_balanced_in_each_pair_and_can_be_told_from_the_others(factors, more, seed):
    rng = np.random.default_rng(seed)
    pairs = design.contrasts(design.fewest_pairs(factors) + more, factors, rng)
    doses = design.doses(pairs, [False] * factors, [False] * factors, rng)
    assert (doses[::2] + doses[1::2] == 1).all() and doses.all(axis=1).any()
    assert np.linalg.matrix_rank(doses - 0.5) == factors


@pytest.mark.parametrize(
    ("time", "data", "typed", "written"),
    [
        (LOG["time"], {"timezone": "Europe/Berlin"}, "2025-03-30 03:00", "2025-03-30 03:00+02:00"),
        (LOG["time"].dt.strftime("%d.%m.%Y %H:%M"), {}, "20.03.2025 06:00", "2025-03-20 06:00"),
        (np.arange(LOGGED) * 10.0, {"time_format": "minutes"}, "15000", 15000),
        (None, {"time": None, "ordered": True}, "1300", 1300),
    ],
)
def test_times_are_read_and_written_in_the_table_s_own_terms(time, data, typed, written):
    table = LOG.drop(columns="time") if time is None else LOG.assign(time=time)
    calendar = calendar_of(table, {"targets": ["steam"], "time": "time"} | data)
    assert calendar.written(calendar.start_at(typed)) == written
    with pytest.raises(InputError, match="--start"):
        calendar.start_at("after lunch")
    with pytest.raises(InputError, match="before the table ends"):
        calendar.start_at(calendar.written(calendar.times[5]))


@slow
def test_steps_keep_a_sum():
    log = LOG.assign(bypass=10 - LOG["reflux"])
    decisions = {"reflux": [0, 8], "bypass": [2, 10]}
    plan = plan_for(log, trained(log), decisions=decisions, constraints=["reflux + bypass == 10"])
    assert plan.kind == "edge" and refluxes(plan).min() < LOWEST - 0.5
    assert [sum(block.settings.values()) for block in plan.blocks] == pytest.approx([10] * len(plan.blocks), abs=1e-9)


@slow
def test_the_conditions_are_not_taken_to_stay_as_they_are_now(predictor):
    def plan(**more):
        study = Study(
            data=DATA, optimize=ASKED | {"objectives": {"reflux": "max"}, "constraints": ["steam <= 58"]} | more
        )
        loaded = load_table(study, LOG)
        planned, findings = plan_trial(problem_now(study, predictor, loaded)[0], calendar_of(LOG))
        return planned.goal["reflux"], "condition_varies" in [each.code for each in findings]

    free, low = plan(), float(LOG["feed"].quantile(0.2))
    assert plan(current="last") == plan(current={"reflux": 5, "feed": low}) == free == (free[0], False)
    held, is_warned = plan(fixed={"feed": low})
    assert is_warned and held > free[0]


def test_a_trial_s_decisions_are_not_taken_for_each_other_s_consequences():
    rng = np.random.default_rng(0)
    timid = 5 + rng.uniform(-0.05, 0.05, 30)
    first = np.repeat([*timid, *[4, 6, 6, 4, 4, 6, 4.5, 4.5, 5.5] * 2], 40)
    table = pd.DataFrame({"reflux": first, "purge": np.where(np.arange(len(first)) < 1200, 5, 10 - first)})
    table["steam"] = lagged(first) + rng.normal(0, 0.1, len(first))
    predictor = trained(table, {"targets": ["steam"], "ordered": True})
    assert not problem_of(predictor, decisions={"reflux": "auto", "purge": "auto"}).plant.consequences
