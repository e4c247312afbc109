import numpy as np
import pandas as pd
import pytest
from loop_logs import plant, sampled, steps, wander
from scipy.signal import lfilter

from setpoint.effects.tags import control_loops, stands_still
from setpoint.examples import catalog

ROWS = 3000
THREE_LOOPS = {(f"sp{loop}", f"pv{loop}", f"op{loop}") for loop in range(3)}


def named_loops(frame):
    names = dict(enumerate(frame))
    loops = control_loops(frame.to_numpy(float))
    return {(names[loop.set_point], names[loop.measurement], names.get(loop.valve)) for loop in loops}


def with_gaps(values, rng):
    return np.where(rng.random(values.shape) < 0.05, np.nan, values)


def smooth(rng):
    return lfilter([0.02], [1, -0.98], wander(rng, ROWS, 0.998))


def beyond_a_deadband(values, deadband):
    stored = [values[0]]
    for value in values[1:]:
        stored.append(value if abs(value - stored[-1]) > deadband else stored[-1])
    return np.array(stored)


SET = {
    "long holds": lambda rng: steps(rng, ROWS, 300),
    "short holds": lambda rng: steps(rng, ROWS, 8),
    "round numbers": lambda rng: (3 * steps(rng, ROWS, 100)).round(),
    "off and on": lambda rng: (steps(rng, ROWS, 100) > 0) * 1.0,
    "one step": lambda rng: np.repeat([3.0, 4.0], ROWS // 2),
    "ramps": lambda rng: pd.Series(steps(rng, ROWS, 200)).rolling(20).mean().round(6).to_numpy(),
    "gaps": lambda rng: with_gaps(steps(rng, ROWS, 100), rng),
}
NOT_SET = {
    "a reading": lambda rng: wander(rng, ROWS),
    "an analyser": lambda rng: sampled(wander(rng, ROWS), 12),
    "a rounded analyser": lambda rng: sampled(wander(rng, ROWS, 0.9), 12).round(1),
    "an analyser between rows": lambda rng: sampled(wander(rng, ROWS), 7.5),
    "an analyser with gaps": lambda rng: with_gaps(sampled(rng.normal(size=ROWS), 30), rng),
    "a daily sample": lambda rng: np.repeat(rng.normal(size=100), rng.integers(22, 27, 100)),
    "a coarse reading": lambda rng: smooth(rng).round(1),
    "a flickering digit": lambda rng: (smooth(rng) + rng.normal(0, 0.05, ROWS)).round(),
    "a deadband": lambda rng: beyond_a_deadband(smooth(rng), 0.1),
    "a compressed reading": lambda rng: np.repeat(wander(rng, 600, 0.7), rng.integers(1, 8, 600)),
    "a valve that is mostly shut": lambda rng: np.maximum(wander(rng, ROWS, 0.9) - 1, 0),
    "running hours": lambda rng: np.cumsum(steps(rng, ROWS, 50) > 0.6) * 1.0,
    "a constant": lambda rng: np.ones(ROWS),
    "no values": lambda rng: np.full(ROWS, np.nan),
    "no rows": lambda rng: np.empty(0),
}


@pytest.mark.parametrize("name", SET | NOT_SET)
def test_only_what_is_set_stands_still(name):
    columns = [(SET | NOT_SET)[name](np.random.default_rng(seed)) for seed in range(5)]
    assert [stands_still(column) for column in columns] == [name in SET] * 5


@pytest.mark.parametrize(
    "options", [{}, {"kick": False}, {"hold": 30}, {"every": 5, "averaged": True, "rows": 1000, "hold": 60}], ids=str
)
def test_each_loop_is_found_with_its_three_tags(options):
    assert named_loops(plant(0, **options)) == THREE_LOOPS


def test_gaps_dead_tags_and_a_spell_in_manual_hide_no_loop():
    frame = plant(1)
    frame.loc[1000:1400, "pv0"] += 30
    frame[:] = with_gaps(frame.to_numpy(), np.random.default_rng(0))
    assert {loop[:2] for loop in named_loops(frame.assign(dead=0.0, empty=np.nan))} == {
        loop[:2] for loop in THREE_LOOPS
    }


def test_a_valve_that_is_not_logged_is_not_made_up():
    assert named_loops(plant(2).drop(columns=["op0", "op1", "op2"])) == {(sp, pv, None) for sp, pv, _ in THREE_LOOPS}


def test_a_step_test_at_a_fixed_period_is_a_loop():
    rng = np.random.default_rng(0)
    set_point = sampled(rng.normal(size=ROWS), 100)
    reading = lfilter([0, 0.1], [1, -0.9], set_point) + rng.normal(0, 0.05, ROWS)
    assert named_loops(pd.DataFrame({"sp": set_point, "pv": reading})) == {("sp", "pv", None)}


@pytest.mark.parametrize("seed", range(5))
def test_copies_and_open_loop_responses_are_no_loops(seed):
    rng = np.random.default_rng(seed)
    reading, dose = smooth(rng), steps(rng, ROWS, 100)
    tags = {"reading": reading, "held": sampled(reading, 40), "coarse": reading.round(1), "dose": dose, "copy": dose}
    tags |= {"response": lfilter([0.2], [1, -0.9], dose), "stored": beyond_a_deadband(reading, 0.2)}
    assert not named_loops(pd.DataFrame(tags | {f"other{n}": wander(rng, ROWS) for n in range(20)}))


@pytest.mark.parametrize("name", catalog.NAMES)
def test_the_examples_have_no_loops(name):
    assert not named_loops(catalog.simulator(name).sample(0).select_dtypes("number"))


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (1, 3), (50, 0)])
def test_next_to_no_data_has_no_loops(shape):
    assert control_loops(np.ones(shape)) == []
