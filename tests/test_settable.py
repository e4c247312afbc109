"""Advice that can be set: properties follow their category, gaps are avoided, and noise is not a move."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from support import advise, model, suggested

from setpoint.common.errors import InputError
from setpoint.effects.levels import only_noise, settable_bands
from setpoint.effects.properties import category_properties
from setpoint.study.schema import Study

LINEAR = {"kind": "linear"}
BITE = {"dppm": 72.0, "dppe": 85.0, "dppf": 96.0, "xantphos": 111.0}
FAMILY = {"dppm": "alkyl", "dppe": "alkyl", "dppf": "rigid", "xantphos": "rigid"}
SMALL = {"population": 24, "generations": 12}
BEST = {"objectives": {"y": "max"}} | SMALL


def screening():
    runs = pd.DataFrame(list(product(BITE, (30, 50, 70))) * 4, columns=["ligand", "T"]).sample(frac=1, random_state=0)
    runs = runs.assign(bite=runs.ligand.map(BITE), family=runs.ligand.map(FAMILY))
    return runs.assign(y=0.6 * runs.bite + 0.2 * runs["T"] + np.random.default_rng(0).normal(0, 0.5, len(runs)))


@pytest.fixture(scope="module")
def ligands():
    return model(screening(), {"targets": ["y"]}, model=LINEAR).predictor


def settings(advice):
    champion = advice.explained[0]
    return champion.held | champion.scenario | champion.decisions


def test_properties_belong_to_the_finest_category():
    codes = np.tile(np.arange(6.0), 4)
    raw = np.column_stack([codes // 2, codes, 10 + codes**2, np.arange(24), np.ones(24)])
    raw[3, 2] = np.nan
    assert category_properties(raw, np.array([True, True, False, False, False])) == {0: 1, 2: 1}


def test_a_category_with_few_repeats_fixes_nothing():
    raw = np.column_stack([[0, 0, 1, 2, 3, 4], [20, 20, 40, 20, 40, 40]]).astype(float)
    assert category_properties(raw, np.array([True, False])) == {}


@pytest.mark.parametrize(
    ("section", "ligand"),
    [
        ({"decisions": {"ligand": "auto"}}, "xantphos"),
        ({"decisions": {"ligand": "auto"}, "current": {"ligand": "dppm", "bite": 72, "T": 50}}, "xantphos"),
        ({"decisions": {"ligand": "auto", "bite": "auto"}}, "xantphos"),
        ({"decisions": {"bite": [80, 105]}}, "dppf"),
        ({"decisions": {"ligand": "auto"}, "fixed": {"family": "alkyl"}}, "dppe"),
        ({"decisions": {"ligand": "auto"}, "constraints": ["bite <= 100"]}, "dppf"),
        ({"decisions": {"T": "auto"}, "fixed": {"ligand": "dppm"}}, "dppm"),
        ({"decisions": {"T": "auto"}, "scenarios": [{"ligand": "dppe"}]}, "dppe"),
    ],
)
def test_a_level_comes_with_its_own_properties(ligands, section, ligand):
    advice = advise(ligands, **BEST | section)
    chosen = settings(advice)
    assert (chosen["ligand"], chosen["bite"], chosen["family"]) == (ligand, BITE[ligand], FAMILY[ligand])
    assert not advice.explained[0].held_decisions


def test_the_property_of_a_fixed_category_is_held(ligands):
    advice = advise(ligands, **BEST, decisions={"T": "auto", "bite": "auto"}, fixed={"ligand": "dppe"})
    assert advice.explained[0].held_decisions == ["bite"]
    assert settings(advice)["bite"] == 85


def test_a_contradiction_names_the_true_value(ligands):
    with pytest.raises(InputError, match=r"'ligand' fixes .*bite = 96.*bite = 72"):
        advise(ligands, **BEST, decisions={"T": "auto"}, fixed={"ligand": "dppm", "bite": 96})
    with pytest.raises(InputError, match="property of 'ligand'"):
        advise(ligands, **BEST, decisions={"bite": [100, 105]})


def test_suggested_runs_have_their_ligands_properties(tmp_path):
    decisions = {"ligand": {"values": [*BITE, "binap"]}, "T": [30, 90]}
    study = Study(data={"targets": ["y"]}, optimize={"decisions": decisions, "objectives": {"y": "max"}})
    result = suggested(study, data=screening()[:16], n=4, out=tmp_path / "next")
    sheet = pd.read_csv(result.folder / "suggestions.csv")
    assert {"binap", "xantphos"} <= set(sheet.ligand)
    np.testing.assert_array_equal(sheet.bite, sheet.ligand.map(BITE))  # blank for the new one
    assert sheet.family.fillna("").tolist() == sheet.ligand.map(FAMILY).fillna("").tolist()


def held(rng, levels, dwell=12, rows=600):
    return np.repeat(rng.choice(levels, rows), dwell)[:rows].astype(float)


def measured(rng, values, noise=0.4):
    return np.abs(values + rng.normal(0, noise, len(values)) * np.where(values, 1, 0.2))


@pytest.mark.parametrize("levels", [(0, 35), (0, 20, 35), (20, 30, 45)])
def test_noisy_levels_are_single_settings(levels):
    rng = np.random.default_rng(0)
    values = measured(rng, held(rng, levels))
    values[[50, 300]] = 9, 12  # caught while starting
    np.testing.assert_allclose(settable_bands(values), np.column_stack([levels, levels]), rtol=0.01)


def test_designs_and_step_tests_have_no_gaps():
    rng = np.random.default_rng(0)
    for values in (
        held(rng, (40, 60, 80), dwell=1),
        held(rng, (0, 5, 10), dwell=1),
        np.tile(np.repeat([0.0, 5, 10], 9), 9),
        measured(rng, held(rng, (40, 60, 80), dwell=1)),
        measured(rng, np.repeat([10, 14, 10, 6, 10, 14, 6], 80), 0.1),
        measured(rng, np.repeat([0, 5, 10, 5, 0], 80), 0.1),
        *(measured(rng, np.repeat(rng.uniform(2, 6, 20), 30), 0.02) for _ in range(20)),
        rng.lognormal(0, 1.5, 600),
    ):
        assert settable_bands(values) is None


def cooler(levels):
    """Each ampere of the fan cools by 1, and each unit of water by 8."""
    rng = np.random.default_rng(1)
    fan, water = held(rng, levels), held(rng, np.linspace(1, 4, 200), dwell=5)
    outlet = 100 - fan - 8 * water + rng.normal(0, 0.5, len(fan))
    frame = pd.DataFrame({"fan": measured(rng, fan), "water": water, "outlet": outlet})
    return model(frame, {"targets": ["outlet"]}, model=LINEAR).predictor


def cheapest(predictor, limit, fan="auto", **section):
    cost = {"cost": {"formula": "fan + 2 * water", "goal": "min"}}
    section |= {"decisions": {"fan": fan, "water": "auto"}, "constraints": [f"outlet <= {limit}"]}
    return advise(predictor, objectives=cost, **SMALL, **section)


def test_a_fan_is_off_or_on():
    predictor = cooler((0, 35))
    for fan in ("auto", [0, 50], {"bounds": [0, 50], "step": 1}):
        assert settings(cheapest(predictor, 75, fan))["fan"] == 0
        assert settings(cheapest(predictor, 66, fan))["fan"] == pytest.approx(35, abs=0.1)
    assert "No allowed setting of 'fan'" in cheapest(predictor, 66, [5, 25]).refusal
    assert 1 < settings(cheapest(predictor, 60, trust="box"))["fan"] < 30


def test_a_band_above_off_stays_continuous():
    predictor = cooler(np.r_[np.zeros(50), np.linspace(20, 40, 100)])
    assert settings(cheapest(predictor, 75))["fan"] == 0
    assert 19 < settings(cheapest(predictor, 64))["fan"] < 23
    assert 28 < settings(cheapest(predictor, 40))["fan"] < 36


@pytest.mark.parametrize("level", [0, 35])
def test_a_fan_that_was_never_switched_is_held(level):
    advice = cheapest(cooler((level,)), 80 - level)
    assert advice.explained[0].held_decisions == ["fan"]
    assert settings(advice)["fan"] == pytest.approx(level, abs=0.1)
    assert any("never moved" in finding.message for finding in advice.findings)


def test_white_moves_are_not_noise():
    rng = np.random.default_rng(0)
    load, dose, error = held(rng, np.arange(50))[:, None], rng.normal(6, 0.1, 600), rng.normal(size=(600, 1))
    assert only_noise(dose, load, load + error)
    assert not only_noise(dose, load, load + error - 5 * np.roll(dose, 2)[:, None])  # a target responds
    assert not only_noise(rng.uniform(5.8, 6.2, 600), load, load + error)  # drawn evenly
    assert not only_noise(dose, rng.permutation(load), error)  # a lab table
