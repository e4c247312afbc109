"""Retraining follows a plant that changes, and not an instrument that fails. Through the real flow."""

import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from changing_plants import DATA, LIMIT, MODEL, OPTIMIZE, healthy, reads_low, scrubber, swapped, worse
from support import reactor, write_study

import setpoint
from setpoint.results.result import Result
from setpoint.retraining.current import Current
from setpoint.retraining.identity import registry_state

pytestmark = pytest.mark.slow
OLD = (800, healthy)


def study(*accept):
    data = DATA | {"target_delay": "2h"}
    return setpoint.Study(name="scrubber", data=data, model=MODEL, optimize=OPTIMIZE, retrain={"accept": accept})


@pytest.fixture(scope="module")
def trained(prefect_server, tmp_path_factory):
    with chdir(home := tmp_path_factory.mktemp("following")):
        setpoint.retrain(study(), scrubber(OLD), workers=1)
    return home


@pytest.fixture(autouse=True)
def with_a_champion(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained, tmp_path / "plant"))


def retrain(*periods, accept=(), frame=None):
    result = setpoint.retrain(study(*accept), scrubber(OLD, *periods) if frame is None else frame, workers=1)
    return result.summary["decision"], result


def advised():
    """The current lime and water, and the SO2 that is promised for them."""
    best = Result(Current.of("scrubber").folder).pareto.iloc[0]
    return (best["lime"], best["water"]), best["so2"]


def codes(result):
    return {each["code"] for each in result.warnings}


def test_corrected_past_targets_are_refitted_but_not_those_in_another_unit():
    frame = scrubber(OLD)
    decision, result = retrain(frame=frame.assign(so2=frame["so2"] / 1000))
    assert (decision, "other units" in result.summary["reason"]) == ("kept", True)
    decision, result = retrain(frame=frame.assign(so2=1.3 * frame["so2"]))
    assert (decision, "800 past measurements of 'so2'" in result.summary["reason"]) == ("promoted", True)
    assert LIMIT - 15 < 1.3 * healthy(*advised()[0]) < LIMIT


def test_a_lasting_change_is_found_and_the_rows_before_it_stay_out():
    decision, result = retrain((100, healthy), (28, worse))
    assert (decision, worse(*advised()[0]) < LIMIT, "process_changed" in codes(result)) == ("kept", True, True)
    decision, result = retrain((100, healthy), (500, worse))
    point, promised = advised()
    assert (decision, result.summary["rows"]["used"]) == ("promoted", pytest.approx(500, abs=3))
    assert (worse(*point) < LIMIT, promised) == (True, pytest.approx(worse(*point), abs=3))
    assert [each["target"] for each in result.summary["duel"]] == ["so2", "so2 (free run)"]
    decision, result = retrain((100, healthy), (510, worse))
    assert (decision, result.summary["new_rows"], worse(*advised()[0]) < LIMIT) == ("kept", 10, True)


def test_a_load_that_the_champion_has_never_met_is_no_reason_to_forget_the_old_rows():
    own = setpoint.Study(
        name="bend", data={"targets": ["y"], "ordered": True}, model={"kind": "polynomial", "degree": 3}
    )
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"load": np.append(rng.uniform(0, 1, 400), rng.uniform(1.3, 2, 200)), "air": rng.random(600)})
    frame["y"] = 5 * frame["load"] + 3 * frame["air"] + rng.normal(0, 0.2, 600)  # beyond its range, a model levels off
    setpoint.retrain(own, frame[:400], workers=1)
    assert "process_changed" in codes(setpoint.retrain(own, frame[:410], workers=1))
    result = setpoint.retrain(own, frame, workers=1)
    assert (result.summary["decision"], result.summary["rows"]["used"]) == ("promoted", 600)


def test_a_passing_fault_is_left_out_of_this_model_and_the_next():
    frame = scrubber(OLD, (100, healthy), (80, reads_low), (600, healthy), drift=8)
    decision, result = retrain(frame=frame)
    assert (decision, "passing_change" in codes(result)) == ("promoted", True)
    assert result.summary["rows"]["used"] == pytest.approx(1500, abs=8)
    _, again = retrain(frame=frame[:-1])
    assert (again.summary["new_rows"], "corrections" in again.summary["reason"]) == (0, False)


def test_a_low_analyser_waits_to_be_accepted_and_a_rollback_then_holds():
    decision, result = retrain((400, reads_low))
    assert (decision, "retrain.accept" in result.summary["reason"]) == ("kept", True)
    assert (healthy(*advised()[0]) < LIMIT, "change_not_accepted" in codes(result)) == (True, True)
    decision, result = retrain((400, reads_low), accept=["so2"])
    assert (decision, "change_accepted" in codes(result)) == ("promoted", True)
    assert LIMIT - 20 < reads_low(*advised()[0]) < LIMIT

    setpoint.rollback("scrubber")
    decision, result = retrain((448, reads_low), accept=["so2"])
    assert (decision, "rolled back" in result.summary["reason"]) == ("kept", True)
    assert (registry_state("scrubber").version, healthy(*advised()[0]) < LIMIT) == ("1", True)
    assert retrain((600, reads_low))[0] == "kept"
    assert retrain((600, reads_low), accept=["so2"])[0] == "promoted"


def test_optimize_does_not_believe_a_low_analyser_either():
    file = write_study(Path("own"), scrubber(OLD, (200, reads_low)), DATA, "scrubber", optimize=OPTIMIZE)
    result = setpoint.optimize(file, model="models:/scrubber@champion")
    best = result.pareto.iloc[0]
    assert (healthy(best["lime"], best["water"]) < LIMIT, "change_not_accepted" in codes(result)) == (True, True)


def test_readings_that_double_may_be_real_and_those_in_thousands_are_not():
    frame = scrubber(OLD, (200, healthy))
    decision, result = retrain(frame=frame.assign(so2=frame["so2"] * np.where(frame.index < 800, 1, 2)))
    assert (decision, "other units" in result.summary["reason"]) == ("kept", True)
    assert 2 * healthy(*advised()[0]) < LIMIT
    assert retrain(frame=frame.assign(so2=frame["so2"] * np.where(frame.index < 800, 1, 1000)))[0] == "kept"
    assert LIMIT - 12 < healthy(*advised()[0]) < LIMIT


def test_a_rollback_holds_against_a_change_that_was_believed():
    assert retrain((400, worse))[0] == "promoted"
    setpoint.rollback("scrubber")
    decision, result = retrain((448, worse))
    assert (decision, result.summary["new_rows"], "rolled back" in result.summary["reason"]) == ("kept", 48, True)


def test_swapped_columns_are_named_and_the_advice_is_safe_either_way():
    frame = scrubber(OLD, (300, healthy))
    frame.loc[800:, ["lime", "water"]] = frame.loc[800:, ["water", "lime"]].to_numpy(copy=True)
    decision, result = retrain(frame=frame)
    assert (decision, "'lime' and 'water' were swapped" in result.summary["reason"]) == ("kept", True)
    assert max(healthy(*advised()[0]), swapped(*advised()[0])) < LIMIT


def test_a_challenger_that_is_better_but_not_good_is_not_promoted():
    frame = scrubber(OLD, (400, healthy))
    frame.loc[800:, "so2"] = 0.2 * frame["so2"][800:] + np.random.default_rng(0).normal(130, 8, 400)
    decision, result = retrain(frame=frame, accept=["so2"])
    assert (decision, "not good" in result.summary["reason"]) == ("kept", True)


def test_drift_is_reported_and_followed_though_the_level_looks_the_same():
    _, result = retrain(frame=scrubber(OLD, (1200, healthy), drift=12))
    so2 = result.table("drift").set_index("column").loc["so2"]
    assert (so2["status"], abs(so2["shift"]) < 0.5) == ("drifted", True)
    point, promised = advised()
    assert (healthy(*point) + 12 < LIMIT, promised) == (True, pytest.approx(healthy(*point) + 12, abs=3))


def test_waiting_adds_little_to_the_store_and_its_results_can_be_made_again():
    def stored():
        return sum(file.stat().st_size for file in Path("mlruns").rglob("*") if file.is_file())

    before, current = stored(), Current.of("scrubber").folder
    decision, result = retrain((10, healthy))
    assert (decision, stored() - before < 100_000) == ("kept", True)
    assert (Result(current).run_id, setpoint.load(current).targets) == (result.run_id, ("so2",))
    assert "Study: no change" in setpoint.compare(result.run_id, "models:/scrubber@champion")
    decision, again = retrain((10, healthy))
    assert (decision, (again.folder / "report.html").exists()) == ("unchanged", True)
    shutil.rmtree(current)
    assert retrain((10, healthy))[1].summary["reason"] == result.summary["reason"]
    pd.testing.assert_frame_equal(Result(current).pareto, result.pareto)


def test_a_table_without_an_order_doubts_a_purity_that_is_suddenly_higher():
    optimize = {"decisions": {"P": "auto"}, "objectives": {"P": "min"}, "constraints": ["`yield` >= 78"]}
    optimize |= {"fixed": {"T": 350, "catalyst": "A"}, "population": 20, "generations": 15}
    data = {"targets": ["yield"], "ignore": ["waste"]}
    own = setpoint.Study(name="reactor", data=data, model={"kind": "polynomial", "members": 1}, optimize=optimize)
    first, new = setpoint.retrain(own, reactor(250), workers=1), reactor(100, 1)
    result = setpoint.retrain(own, pd.concat([reactor(250), new.assign(**{"yield": new["yield"] + 6})]), workers=1)
    assert (result.summary["decision"], "change_not_accepted" in codes(result)) == ("kept", True)
    assert result.pareto["P"][0] == pytest.approx(first.pareto["P"][0], abs=0.1)


def test_the_real_turbines_nox_drifts_from_the_model_and_its_co_keeps_its_unit(real_data):
    years = [pd.read_csv(real_data / f"gas-turbine/gt_{year}.csv") for year in (2012, 2013, 2014)]
    data = {"inputs": ["AT", "AP", "AH", "TIT", "TAT"], "targets": ["CO", "NOX"], "ordered": True, "target_delay": 24}
    optimize = {"decisions": {"TIT": "auto"}, "objectives": {"NOX": "min"}, "fixed": {"AT": 18}}
    sections = {"model": {"kind": "ridge", "members": 1}, "optimize": optimize | {"population": 20, "generations": 10}}
    own = setpoint.Study(name="turbine", data=data, retrain={"min_rows": 100_000}, **sections)
    first = setpoint.retrain(own, pd.concat(years[:2]), workers=1)
    for rows in (600, len(years[2])):
        result = setpoint.retrain(own, pd.concat([*years[:2], years[2][:rows]]), workers=1)
        assert result.summary["reason"].startswith("Waiting for enough")
    nox = result.table("drift").set_index("column").loc["NOX"]
    assert (nox["status"], nox["from the model"] < -5) == ("drifted", True)
    assert result.pareto["NOX"][0] < first.pareto["NOX"][0] - 4
