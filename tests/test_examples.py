"""The four simulated plants obey their physics, and their studies ask questions that have answers."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import yaml

from setpoint.common.formula import formula
from setpoint.examples import catalog
from setpoint.study.schema import Study

ROWS = {"fgd": 5330, "boiler": 1800, "solvent-tower": 175, "biofilter": 67}
every_plant = pytest.mark.parametrize("name", ROWS)
fgd, boiler, tower, biofilter = map(catalog.simulator, ROWS)


def study_of(name, folder):
    return Study(**yaml.safe_load(catalog.write(name, folder)[0].read_text(encoding="utf-8")))


def with_derived(frame, study):
    for name, text in study.data.derived.items():
        frame = frame.assign(**{name: formula(text)(dict(frame.items()))})
    return frame


@every_plant
def test_the_table_is_an_evenly_spaced_log(name):
    plant = catalog.simulator(name)
    table = plant.sample()
    assert len(table) == ROWS[name]
    assert list(table) == ["time", *plant.INPUTS, *plant.NOISE]
    assert pd.to_datetime(table["time"], format="ISO8601").diff().nunique() == 1


@every_plant
def test_the_seed_decides_the_table(name):
    sample = catalog.simulator(name).sample
    assert sample(1).equals(sample(1))
    assert not sample(1).equals(sample(2))


@every_plant
def test_readings_are_physically_possible(name, tmp_path):
    table = catalog.simulator(name).sample()
    for column, (low, high) in study_of(name, tmp_path).data.ranges.items():
        impossible = ~table[column].dropna().between(low, np.inf if high is None else high)
        assert impossible.sum() <= (fgd.SPIKES if column in fgd.INPUTS else 0), column


@every_plant
def test_readings_scatter_by_the_stated_noise(name):
    plant = catalog.simulator(name)
    table = plant.sample().dropna()
    errors = table[list(plant.NOISE)] - getattr(plant, "response", plant.truth)(table)
    robust_deviation = 1.4826 * errors.abs().median()
    assert robust_deviation.to_dict() == pytest.approx(plant.NOISE, rel=0.35)


@pytest.mark.parametrize(
    ("plant", "moved", "target", "sign"),
    [
        (fgd, "so2_in", "so2_out", 1),
        (fgd, "water", "so2_out", -1),
        (fgd, "lime", "so2_out", -1),
        (fgd, "additive", "so2_out", -1),
        (boiler, "fuel", "power", 1),
        (boiler, "fuel", "steam_temperature", 1),
        (boiler, "valve", "pressure", -1),
        (boiler, "feed_water", "steam_flow", 1),
        (boiler, "feed_water", "flue_temperature", -1),
        (tower, "conductance", "acid", -1),
        (tower, "temperature", "acid", 1),
        (tower, "pressure", "acid", -1),
        (biofilter, "flow", "removal", -1),
        (biofilter, "concentration", "removal", -1),
    ],
)
def test_an_effect_has_one_sign_throughout(plant, moved, target, sign):
    rows = plant.sample().dropna()
    raised = rows.assign(**{moved: rows[moved] * 1.01 + 0.001})
    assert (sign * (plant.truth(raised) - plant.truth(rows))[target] > 0).all()


@pytest.mark.parametrize("plant", [boiler, biofilter])
def test_a_step_takes_time_and_ends_at_the_truth(plant):
    table = plant.sample()
    rows = table.loc[[table[plant.INPUTS[0]].idxmin()] * 5 + [table[plant.INPUTS[0]].idxmax()] * 100]
    inputs = rows[plant.INPUTS].reset_index(drop=True)
    gap = (plant.response(inputs) - plant.truth(inputs)).abs().max(axis=1)
    assert gap[4] < 1e-9 < gap[5]
    assert gap.iloc[-1] < 1e-9


@pytest.mark.parametrize("plant", [boiler, biofilter])
def test_every_setting_is_held_until_the_plant_has_settled(plant):
    inputs = plant.sample()[plant.INPUTS]
    before_a_step = inputs.diff(-1).abs().sum(axis=1) > 0
    gap = (plant.response(inputs) - plant.truth(inputs))[before_a_step].abs().max()
    assert (gap < pd.Series(plant.NOISE) / 2).all()


@every_plant
def test_decisions_move_independently_over_their_whole_range(name, tmp_path):
    plant = catalog.simulator(name)
    inputs = plant.sample()[plant.INPUTS]
    for column, decision in study_of(name, tmp_path).optimize.decisions.items():
        low, high = decision.bounds
        assert inputs[column].min() <= low
        assert inputs[column].max() >= high
        assert inputs.corr()[column].drop(column).abs().max() < 0.5


@every_plant
def test_the_first_limit_cuts_every_scenario_with_room_to_spare(name, tmp_path):
    plant, section = catalog.simulator(name), study_of(name, tmp_path).optimize
    axes = [np.linspace(*decision.bounds, 12) for decision in section.decisions.values()]
    grid = pd.DataFrame(product(*axes), columns=list(section.decisions))
    for scenario in section.scenarios:
        exact = plant.truth(grid.assign(**scenario))
        margins = []
        for target, relation, limit in map(str.split, section.constraints):
            sign = 1 if relation == ">=" else -1
            margins.append(sign * (exact[target] - float(limit)) / plant.NOISE[target])
        assert margins[0].min() < 0
        assert np.min(margins, axis=0).max() > 2


def test_the_scrubber_log_has_a_daily_cycle_and_faulty_inputs():
    table = fgd.sample()
    by_hour = table.groupby(pd.to_datetime(table["time"]).dt.hour)["so2_out"].mean()
    assert by_hour[15] > 1.2 * by_hour[3]
    inputs = table[fgd.INPUTS]
    assert inputs.isna().sum().sum() == fgd.EMPTY_CELLS
    assert (inputs > 2 * inputs.quantile(0.99)).sum().sum() == fgd.SPIKES
    assert table["so2_out"].notna().all()


def test_the_boiler_study_counts_the_same_losses_as_the_simulator(tmp_path):
    table = with_derived(boiler.sample(), study_of("boiler", tmp_path))
    assert np.allclose(table["efficiency"], boiler.efficiency(table["fuel"], table["flue_temperature"]))
    assert table["efficiency"].between(88, 95).all()


def test_the_tower_knows_both_boiling_points():
    atmosphere = pd.Series([101.325])
    assert tower.boiling_point(tower.WATER, atmosphere)[0] == pytest.approx(100, abs=0.3)
    assert tower.boiling_point(tower.ACETIC_ACID, atmosphere)[0] == pytest.approx(118, abs=0.3)


def test_the_biofilter_is_overloaded_where_the_published_one_was():
    rows = pd.DataFrame({"flow": [0.6, 0.6, 0.9], "concentration": [12, 80, 88]})
    assert list(biofilter.inlet_load(rows)) == pytest.approx([1, 8, 13], abs=0.2)
    light, critical, heavy = biofilter.truth(rows)["removal"]
    assert light > critical > 90
    assert heavy == pytest.approx(52, abs=3)


def test_the_biofilter_sees_every_load_before_its_last_days(tmp_path):
    table = with_derived(biofilter.sample(), study_of("biofilter", tmp_path))
    assert np.allclose(table["load"], biofilter.inlet_load(table))
    assert table["load"][:50].min() < 1.5
    assert table["load"][:50].max() > 12.5
