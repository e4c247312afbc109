import numpy as np
import pandas as pd
import pytest
import yaml

from setpoint.common.errors import InputError
from setpoint.examples import catalog
from setpoint.examples.catalyst import chemistry, simulator

# The published databank's lowest and highest values.
HIGHEST_METAL = [2.257, 4.885, 11.05, 0.024, 1.832, 6.826, 0.1, 0.75, 2, 9.091, 18.428, 5.463, 2.2, 8]
RANGES = {metal: (0, highest) for metal, highest in zip(simulator.METALS, HIGHEST_METAL, strict=True)}
RANGES |= {"T": (204, 799), "P": (1, 10), "WV": (0.003, 28.379), "SO2": (0.001, 20), "O2": (0.03, 20.393)}
RANGES |= {"X": (0, 100)}


@pytest.fixture(scope="module")
def table():
    return simulator.sample()


def on_silica(**inputs):
    return pd.DataFrame(dict.fromkeys(simulator.INPUTS, 0) | {"SiO2": 1, "P": 1, "SO2": 10, "O2": 11} | inputs)


def test_conversion_rises_with_contact_time_up_to_equilibrium(table):
    by_contact_time = np.array([simulator.truth(table.assign(WV=wv))["X"] for wv in np.geomspace(1e-3, 1e9, 13)])
    limit = 100 * chemistry.equilibrium(table).to_numpy()
    assert (np.diff(by_contact_time, axis=0) >= 0).all()
    assert (by_contact_time <= limit).all()
    assert by_contact_time[-1] == pytest.approx(limit)


def test_equilibrium_falls_with_heat_and_respects_the_oxygen():
    assert chemistry.equilibrium(on_silica(T=[400, 500, 600])).tolist() == pytest.approx([0.99, 0.93, 0.72], abs=0.02)
    assert chemistry.equilibrium(on_silica(T=[300], O2=1)).item() == pytest.approx(0.2, abs=1e-3)


@pytest.mark.parametrize(
    ("recipe", "temperature", "conversion"),
    [({"V": 3.8, "K": 18, "WV": 0.02}, 436, 86), ({"Pt": 1, "WV": 0.003}, 451, 90)],
)
def test_the_published_champions_are_near_the_true_optima(recipe, temperature, conversion):
    series = on_silica(T=np.arange(300, 620), **recipe)
    converted = simulator.truth(series)["X"]
    assert series["T"][converted.idxmax()] == pytest.approx(temperature, abs=5)
    assert converted.max() == pytest.approx(conversion, abs=1)


def test_the_table_resembles_the_databank(table):
    assert table.columns.tolist() == ["recipe", *simulator.INPUTS, "X"]
    assert 900 < len(table) < 1100
    for name, (low, high) in RANGES.items():
        assert table[name].between(low, high).all(), name
        assert table[name].max() - table[name].min() > 0.7 * (high - low), name
    assert (table[simulator.SUPPORTS].sum(axis=1) == 1).all()
    assert not table["SO2"].between(1, 7, inclusive="neither").any()
    assert (table["Pt"] > 0).mean() == pytest.approx(0.2, abs=0.03)
    assert table["X"].mean() == pytest.approx(61, abs=8)
    assert (table["X"] - simulator.truth(table)["X"]).std() == pytest.approx(simulator.NOISE["X"], rel=0.15)


def test_the_table_has_rows_near_both_champions(table):
    burner_gas = table.query("SO2 == 10 and O2 == 11 and SiO2 == 1 and 410 < T < 490")
    assert len(burner_gas.query("K > 13 and WV < 0.025")) >= 8
    assert len(burner_gas.query("0.6 < Pt < 1.6 and WV < 0.0045")) >= 8


def test_the_seed_decides_the_table(table):
    assert simulator.sample(seed=0).equals(table)
    assert not simulator.sample(seed=1).equals(table)


def test_writing_keeps_an_edited_file(tmp_path, table):
    paths = catalog.write("catalyst", tmp_path / "demo")
    assert [path.name for path in paths] == ["study.yaml", "platinum.yaml", "catalyst.csv"]
    pd.testing.assert_frame_equal(pd.read_csv(paths[-1]), table)
    paths[0].write_text("name: mine")
    assert catalog.write("catalyst", tmp_path / "demo") == paths
    assert paths[0].read_text() == "name: mine"


def test_both_studies_decide_or_fix_every_input(tmp_path):
    for path in catalog.write("catalyst", tmp_path)[:2]:
        optimize = yaml.safe_load(path.read_bytes())["optimize"]
        assert sorted([*optimize["decisions"], *optimize["fixed"]]) == sorted(simulator.INPUTS)


def test_a_misspelt_example_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'catalyst'"):
        catalog.simulator("catalist")
