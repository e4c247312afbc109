"""Advice from logs with ordinary troubles comes true. Each plant is simulated, so its truth is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from support import advise, in_turn, prepare, write_study

import setpoint
from setpoint.common.errors import InputError
from setpoint.effects.catching_up import caught_up
from setpoint.preflight import load_table
from setpoint.study.schema import Study
from setpoint.tracking.store import Store
from setpoint.training import ensemble
from setpoint.training.search.selection import select

ROWS = 1500
DATA = {"targets": ["so2"], "time": "time"}
QUICK = {"kind": "ridge", "members": 1}
LEAST_LIME = {"decisions": {"lime": "auto"}, "objectives": {"lime": "min"}, "constraints": ["so2 <= 100"]}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def wander(rng, memory):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=ROWS))


def steps(rng, low, high, hold):
    return np.repeat(rng.uniform(low, high, ROWS), rng.integers(hold // 2, hold * 3 // 2, ROWS))[:ROWS]


def lag(values, rows):
    return pd.Series(values).ewm(alpha=1 / rows, adjust=False).mean().to_numpy()


def log(**columns):
    return pd.DataFrame({"time": pd.date_range("2024-01-01", periods=ROWS, freq="h")} | columns)


def trained(frame, data=DATA, **model):
    done = prepare(frame, data, model=QUICK | model)
    rows = np.ones(len(done.dataset.y), bool)
    return ensemble.train(done.training_data, select(done.training_data, done.study, rows, 3, in_turn), rows, in_turn)[
        0
    ]


def gain(frame, data=DATA, **more):
    advice = advise(trained(frame, data), decisions={"lime": "auto"}, objectives={"so2": "min"}, generations=2, **more)
    assert not advice.refusal
    return advice.gains.iloc[0]


def fouling(rng, creep=24):
    lime = steps(rng, 2, 6, 8)
    return log(lime=lime, so2=180 - 25 * lime + np.linspace(0, creep, ROWS) + rng.normal(0, 2, ROWS))


def controlled(rng, own, gain, delay, dead_time):
    """Lime lowers SO2 by 20 a unit, and answers the reading of `delay` rows ago. The coal's sulphur is not logged."""
    sulphur, noise, lime, so2 = 20 * wander(rng, 0.97), rng.normal(0, 3, ROWS), own.copy(), np.zeros(ROWS)
    for row in range(5, ROWS):
        lime[row] += gain * so2[row - delay]
        so2[row] = sulphur[row] - 20 * lime[row - dead_time] + noise[row]
        lime[row] += gain * so2[row] * (delay == 0)
    return log(lime=lime + 6, so2=so2 + 100)


@pytest.mark.parametrize(("delay", "dead_time"), [(3, 0), (1, 1), (0, 1)], ids=["late", "next row", "within the row"])
@pytest.mark.parametrize("moves", ["white", "steps"])
def test_the_gain_is_found_under_feedback(rng, moves, delay, dead_time):
    own = rng.normal(0, 0.15, ROWS) if moves == "white" else steps(rng, -0.4, 0.4, 12)
    frame = controlled(rng, own, 0.03, delay, dead_time)
    found = gain(frame)
    assert np.polyfit(frame["lime"], frame["so2"], 1)[0] > -10
    assert found["gain"] == pytest.approx(-20, rel=0.25)
    assert found["gain_low"] < -20 < found["gain_high"]
    assert found["dead_time"] == dead_time


@pytest.mark.parametrize("rows", [1, 4], ids=["at once", "lagged"])
def test_a_change_of_grade_is_not_credited_to_the_setting_that_comes_with_it(rng, rows):
    grade = np.repeat(rng.integers(0, 3, 20), 100)[:ROWS]
    lime = 50 + 10 * grade + steps(rng, -2, 2, 10)
    frame = log(lime=lime, so2=lag(0.25 * lime - 6.5 * grade, rows) + rng.normal(0, 0.3, ROWS))
    assert gain(frame)["gain"] == pytest.approx(0.25, rel=0.2)


@pytest.mark.parametrize("fault", ["damped meter", "noisy meter", "coarse reading", "rare second target"])
def test_the_gain_survives_ordinary_instruments(rng, fault):
    lime, water = steps(rng, 2, 6, 25), steps(rng, 10, 20, 25)
    so2 = lag(200 - 20 * lime - 2 * water, 3) + 5 * wander(rng, 0.995) + rng.normal(0, 1.5, ROWS)
    frame, data = log(lime=lime, water=water, so2=so2), DATA
    if fault == "damped meter":
        frame["lime"] = lag(lime, 2) + rng.normal(0, 0.03, ROWS)
    elif fault == "noisy meter":
        frame["lime"] = lime + rng.normal(0, 0.4, ROWS)
    elif fault == "coarse reading":
        frame["so2"] = so2.round(-1)
    else:
        frame["purity"] = 90 + lime + rng.normal(0, 1, ROWS)
        frame.loc[frame.index % 140 > 0, "purity"] = np.nan
        data = DATA | {"targets": ["so2", "purity"]}
    assert gain(frame, data)["gain"] == pytest.approx(-20, rel=0.06)


def test_a_limit_on_a_formula_of_a_free_condition_holds_as_that_varies(rng):
    frame = fouling(rng).assign(load=80 + 5 * wander(rng, 0.8))
    ask = {"decisions": {"lime": "auto"}, "objectives": {"so2": "min"}, "constraints": ["lime * load <= 400"]}
    assert advise(trained(frame), **ask).pareto["lime"][0] == pytest.approx(400 / (80 + 1.645 * 5), abs=0.06)


def test_a_valve_and_a_category_without_effect_are_not_moved(rng):
    frame = fouling(rng).assign(pump=np.array(list("ABC"))[steps(rng, 0, 3, 60).astype(int)])
    frame["valve"] = 12 * frame["lime"] + 3 * wander(rng, 0.98)
    predictor = trained(frame)
    assert "follows 'lime'" in advise(predictor, decisions={"valve": "auto"}, objectives={"so2": "min"}).refusal
    best = advise(predictor, **LEAST_LIME | {"decisions": dict.fromkeys(["lime", "pump", "valve"], "auto")}).explained[
        0
    ]
    assert (list(best.decisions), best.held_decisions) == (["lime", "pump"], ["pump"])
    assert best.decisions["pump"] == frame["pump"].iloc[-1]


@pytest.mark.parametrize("levels", [2, 3])
def test_a_category_with_an_effect_is_chosen_and_its_property_follows(rng, levels):
    frame, grade = fouling(rng), steps(rng, 0, levels, 60).astype(int)
    frame = frame.assign(stone=np.array(list("ABC"))[grade], purity=90.0 + 3 * grade, so2=frame["so2"] - 10 * grade)
    best = advise(trained(frame), **LEAST_LIME | {"decisions": {"lime": "auto", "stone": "auto"}}).explained[0]
    assert (best.decisions["stone"], best.held["purity"]) == ("ABC"[levels - 1], 87 + 3 * levels)
    assert best.decisions["lime"] == pytest.approx(4.29 - 0.4 * (levels - 1), abs=0.08)


def test_readings_that_stop_early_are_said_to_be_old(rng):
    frame = fouling(rng)
    frame.loc[1200:, "so2"] = np.nan
    assert "no reading in the last 12.5 days" in advise(trained(frame), **LEAST_LIME).findings[0].message


def test_effects_come_from_within_batches(rng):
    batch = np.repeat(np.arange(15), 10)
    level = rng.normal(0, 5, 15)[batch]
    frame = pd.DataFrame({"batch": [f"B{n}" for n in batch], "lime": 50 - level + rng.uniform(-3, 3, 150)})
    frame["so2"] = 0.5 * frame["lime"] + level + rng.normal(0, 0.5, 150)
    assert gain(frame, {"targets": ["so2"], "group": "batch"})["gain"] == pytest.approx(0.5, rel=0.15)


def test_a_curved_response_has_its_peak_found_from_rare_lab_values_under_drift(rng):
    lime = steps(rng, 2, 6, 20)
    so2 = 5 * (lag(lime, 4) - 4.5) ** 2 + np.linspace(0, 15, ROWS) + rng.normal(0, 0.3, ROWS)
    frame = log(lime=lime, so2=np.where(np.arange(ROWS) % 8 == 7, so2, np.nan))
    best = advise(trained(frame), decisions={"lime": "auto"}, objectives={"so2": "min"}).explained[0]
    assert best.decisions["lime"] == pytest.approx(4.5, abs=0.2)
    assert best.targets["so2"].low < 15 < best.targets["so2"].high < 17.5


def test_a_dose_that_is_fed_forward_acts_by_its_ratio_to_the_flow(rng):
    flow = 500 + 80 * wander(rng, 0.95)
    lime = flow * steps(rng, 0.004, 0.012, 40)
    frame = log(lime=lime, flow=flow, so2=lag(20 + 900 * np.exp(-400 * lime / flow), 3) + rng.normal(0, 2, ROWS))
    best = advise(trained(frame), **LEAST_LIME, fixed={"flow": 500}).pareto["lime"][0]
    assert 20 + 900 * np.exp(-400 * best / 500) == pytest.approx(100 - 1.645 * 2, abs=1.5)


def test_a_drift_that_multiplies_the_response_counts_in_full_where_that_is_large(rng):
    lime = steps(rng, 2, 6, 8)
    frame = log(lime=lime, so2=400 * np.exp(np.linspace(0, 0.4, ROWS) - 0.7 * lime) + rng.normal(0, 1, ROWS))
    best = advise(trained(frame), **LEAST_LIME).pareto["lime"][0]
    assert 93 < 400 * np.exp(0.4 - 0.7 * best) < 99.5


def test_advice_is_for_the_plant_as_it_is_now_and_is_replayed(rng):
    frame = fouling(rng)
    best = advise(trained(frame), **LEAST_LIME).explained[0]
    assert best.decisions["lime"] == pytest.approx((204 - 100 + 1.645 * 2) / 25, abs=0.05)
    assert best.replay.within_limits["so2 <= 100"] == pytest.approx(0.95, abs=0.02)
    saved = best.replay.gains["lime"]
    assert saved.mean == pytest.approx(frame["lime"][500:].mean() - best.decisions["lime"], abs=0.15)
    assert saved.per_year == pytest.approx(8766 * saved.mean)


def test_a_longer_horizon_asks_for_a_wider_margin(rng):
    lime = steps(rng, 2, 6, 8)
    predictor = trained(log(lime=lime, so2=180 - 25 * lime + 15 * wander(rng, 0.995) + rng.normal(0, 1, ROWS)))
    short, long = (advise(predictor, **LEAST_LIME, horizon=each).explained[0] for each in (2, "5d"))
    assert long.decisions["lime"] > short.decisions["lime"] + 0.2
    assert (short.replay.horizon, long.replay.horizon) == ("2 h", "5 days")
    with pytest.raises(InputError, match=r"over 31\.2 days at most"):
        advise(predictor, **LEAST_LIME, horizon="90d")
    unstamped = trained(fouling(rng).drop(columns="time"), {"targets": ["so2"], "ordered": True})
    with pytest.raises(InputError, match="a duration needs time stamps"):
        advise(unstamped, **LEAST_LIME, horizon="8h")


@pytest.mark.parametrize("data", [DATA, {"targets": ["so2"], "ignore": ["time"]}], ids=["log", "table"])
def test_a_limit_holds_over_the_conditions_that_are_left_free(rng, data):
    lime, load = rng.uniform(2, 6, ROWS), rng.normal(100, 12, ROWS)
    predictor = trained(log(lime=lime, load=load, so2=80 - 25 * lime + load + rng.normal(0, 2, ROWS)), data)
    free, fixed = (advise(predictor, **LEAST_LIME, fixed=each).pareto["lime"][0] for each in ({}, {"load": 100}))
    assert (free, fixed) == pytest.approx(((80 + 1.645 * 12.2) / 25, (80 + 1.645 * 2) / 25), abs=0.06)


def test_a_logged_age_counts_as_it_is_now(rng):
    frame = fouling(rng).assign(hours=np.linspace(0, 10, ROWS) + rng.normal(0, 0.05, ROWS))
    assert advise(trained(frame), **LEAST_LIME).pareto["lime"][0] == pytest.approx(4.29, abs=0.06)


def test_a_reading_at_the_end_of_the_range_is_a_bound(rng):
    lime = steps(rng, 2, 6, 5)
    frame = log(lime=lime, so2=np.minimum(270 - 45 * lime + rng.normal(0, 3, ROWS), 85))
    assert advise(trained(frame), **LEAST_LIME).pareto["lime"][0] == pytest.approx(3.9, abs=0.06)


def test_staying_is_an_answer(rng):
    lime = np.r_[steps(rng, 2, 6, 8)[:-50], np.full(50, 4.02)]
    frame = log(lime=lime, so2=5 * (lime - 4) ** 2 + wander(rng, 0.9) + rng.normal(0, 1, ROWS))
    ask = {"decisions": {"lime": "auto"}, "objectives": {"so2": "min"}}
    stays, moves = (advise(trained(frame), **ask, current=now).explained[0] for now in (None, {"lime": 5.5}))
    assert (stays.stay, stays.decisions["lime"], moves.stay) == (True, 4.02, False)
    assert stays.note.startswith("Stay where you are")


def tank_of_slurry(rng, lime):
    ph = 3.5 + 0.4 * lag(lime, 15) + 0.03 * wander(rng, 0.98) + rng.normal(0, 0.005, ROWS)
    return log(lime=lime, pH=ph, so2=100 - 60 * (ph - 5.5) + rng.normal(0, 2, ROWS))


def test_listing_every_tag_changes_nothing(rng):
    frame = tank_of_slurry(rng, steps(rng, 4, 6.5, 40))
    frame["FC1.PV"] = lag(frame["lime"], 2) + rng.normal(0, 0.02, ROWS)
    frame["stack_T"] = 60 + 0.1 * lag(frame["so2"], 3) + rng.normal(0, 0.1, ROWS)
    short, whole = (advise(trained(each), **LEAST_LIME).pareto for each in (frame[["time", "lime", "so2"]], frame))
    assert whole["lime"][0] == pytest.approx(short["lime"][0], abs=0.01)
    assert whole["lime"][0] == pytest.approx(5.2, abs=0.15)


def test_a_decision_that_is_a_consequence_is_predicted_and_kept_in_its_bounds(rng):
    predictor = trained(tank_of_slurry(rng, steps(rng, 4, 6.5, 40)))
    advice = advise(predictor, **LEAST_LIME | {"decisions": {"lime": "auto", "pH": [5.8, 6.2]}})
    best = advice.explained[0]
    assert list(best.decisions) == ["lime"]
    assert best.targets["pH"].low == pytest.approx(5.8, abs=0.01)
    assert best.targets["pH"].expected == pytest.approx(3.5 + 0.4 * best.decisions["lime"], abs=0.08)
    assert "'pH' follows 'lime'" in advice.findings[0].message


@pytest.mark.parametrize("declared", [{}, {"gains": {"lime": {"so2": "negative"}}}], ids=["plain", "declared"])
@pytest.mark.parametrize("scatter", [0, 0.05])
def test_one_passing_dip_supports_no_cut(rng, declared, scatter):
    lime = np.where((np.arange(ROWS) >= 700) & (np.arange(ROWS) < 705), 1, 5.5) + scatter * wander(rng, 0.9)
    decisions = {"lime": "auto", "pH": "auto"}
    advice = advise(trained(tank_of_slurry(rng, lime), **declared), **LEAST_LIME | {"decisions": decisions})
    assert advice.refusal or advice.pareto["lime"][0] > 5.3
    assert not (advice.gains.query("decision == 'lime' and verdict == 'clear' and target == 'so2'")["gain"] > 0).any()


def test_a_decision_that_the_data_cannot_judge_is_held_and_the_others_are_optimised(rng):
    frame = fouling(rng).assign(air=np.linspace(10, 20, ROWS) + 0.02 * wander(rng, 0.9))
    advice = advise(trained(frame), **LEAST_LIME | {"decisions": {"lime": "auto", "air": "auto"}})
    best = advice.explained[0]
    assert best.held_decisions == ["air"]
    assert (best.decisions["lime"], best.decisions["air"]) == pytest.approx((4.29, 20), abs=0.15)


def test_a_contradicted_sign_and_unrelated_drifts_are_refused(rng):
    refusal = advise(trained(fouling(rng), gains={"lime": {"so2": "positive"}}), **LEAST_LIME).refusal
    assert "declared positive, but its moves show the opposite" in refusal
    assert "step it up and down" in refusal
    walks = log(lime=np.cumsum(rng.normal(size=ROWS)), so2=np.cumsum(rng.normal(size=ROWS)))
    assert "no better than by chance" in advise(trained(walks), **LEAST_LIME).refusal


def test_a_model_without_a_record_asks_for_the_study_again_unless_it_is_given_the_table(rng):
    frame = fouling(rng)
    old = replace(trained(frame[:800]), record=None)
    assert "Run the study again" in advise(old, **LEAST_LIME).refusal
    loaded = load_table(Study(data=DATA), frame)
    now = advise(caught_up(old, loaded.inspection, loaded.roles), **LEAST_LIME)
    assert now.pareto["lime"][0] == pytest.approx(4.29, abs=0.05)


@pytest.mark.slow
def test_optimize_reads_the_table_as_it_is_now_or_says_how_old_its_picture_is(project, tmp_path, rng):
    frame = fouling(rng)
    study = write_study(tmp_path, frame[:750], DATA, model=QUICK, optimize=LEAST_LIME)
    first = setpoint.run(study, out=tmp_path / "run", workers=1)
    metrics = Store.open().client.get_run(first.run_id).data.metrics
    assert metrics["effects.gain.lime.so2"] == pytest.approx(-25, rel=0.03)
    assert metrics["effects.held_out_slope.so2"] == pytest.approx(1, abs=0.03)
    frame.to_csv(tmp_path / "table.csv", index=False)
    now = setpoint.optimize(study, tmp_path / "run", out=tmp_path / "now")
    (tmp_path / "table.csv").unlink()
    then = setpoint.optimize(study, tmp_path / "run", out=tmp_path / "then")
    assert [each.setpoints["lime"][0] for each in (first, now, then)] == pytest.approx([3.81, 4.29, 3.81], abs=0.06)
    (warning,) = (each["message"] for each in then.warnings if each["code"] == "old_picture")
    assert "as it was at 2024-02-01 05:00" in warning
    assert "old_picture" not in {each["code"] for each in now.warnings}
    assert "Replayed on" in (tmp_path / "now" / "report.html").read_text(encoding="utf-8")


def test_the_real_gas_furnace_has_the_published_gain_and_dead_time(real_data):
    """Box and Jenkins give a gain of about -3.2, after three rows."""
    frame = pd.read_csv(next((real_data / "gas-furnace").iterdir()), names=["lime", "so2"], sep=None, engine="python")
    found = gain(frame, {"targets": ["so2"], "ordered": True})
    assert (found["gain"], found["dead_time"]) == (pytest.approx(-3.2, abs=0.3), 3)


@pytest.mark.slow
def test_more_air_lowers_h2s_and_raises_so2_in_the_real_sulphur_plant_under_control(real_data):
    names = ["u1", "u2", "u3", "u4", "u5", "h2s", "so2"]
    frame = pd.read_csv(real_data / "sru/SRU_data.txt", sep=r"\s+", skiprows=1, names=names)
    predictor = trained(frame, {"targets": names[5:], "ordered": True})
    advice = advise(predictor, decisions={"u3": "auto"}, objectives={"h2s": "min"}, generations=2)
    assert np.sign(advice.gains["gain"]).tolist() == [-1, 1]


@pytest.mark.slow
def test_the_real_turbine_is_advised_a_held_value_at_its_newest_level(real_data):
    frame = pd.concat(map(pd.read_csv, sorted((real_data / "gas-turbine").glob("gt_*.csv"))), ignore_index=True)
    predictor = trained(frame, {"targets": ["TEY", "NOX"], "ignore": ["CO"], "ordered": True})
    ask = {"decisions": {"TIT": "auto", "TAT": "auto"}, "objectives": {"TEY": "max"}, "scenarios": {"AT": [18]}}
    advice = advise(predictor, **ask)
    best, newest = advice.pareto.iloc[0], frame[-3000:]
    point = pd.Series({"TIT": best["TIT"], "TAT": best["TAT"], "AT": 18})
    near = newest.loc[((newest[point.index] - point) / frame[point.index].std()).pow(2).sum(axis=1).nsmallest(20).index]
    assert 1090 < best["TIT"] < 1100.5
    assert best["NOX"] == pytest.approx(near["NOX"].mean(), abs=5)
    assert advice.gains.query("decision == 'TIT' and target == 'TEY'")["gain"].item() == pytest.approx(0.7, abs=0.1)
