"""`data.labels` and `data.units`."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import setpoint
from setpoint.commands.init.units import split_units
from setpoint.common.captions import Captions
from setpoint.common.columns import Columns
from setpoint.common.errors import InputError
from setpoint.data.assembly import reading_options
from setpoint.data.for_prediction import captions_with_model
from setpoint.preflight import load_table
from setpoint.retraining.fingerprints import fingerprints
from setpoint.study.captions import captions_of
from setpoint.study.loading import load_study
from setpoint.study.schema import Study

FRAME = pd.DataFrame(np.random.default_rng(0).random((30, 4)), columns=["TI101", "TI102", "Lime", "SO2"])
OPTIMIZE = {"decisions": {"lime": "auto"}, "objectives": {"so2": "min", "Cost": {"goal": "min", "formula": "3 * lime"}}}


def study_with(**data):
    return Study(data={"targets": "so2", "derived": {"rise": "TI102 - TI101"}} | data, optimize=OPTIMIZE)


def test_keys_name_columns_derived_columns_and_objectives_in_any_case():
    study = study_with(labels={"so2": "Outlet\n SO₂", "COST": "Lime cost"}, units={"Rise": "K", "lime": ""})
    captions = load_table(study, FRAME).captions
    assert captions.labels == {"SO2": "Outlet SO₂", "Cost": "Lime cost"}
    assert captions.units == {"rise": "K"}


@pytest.mark.parametrize(
    ("units", "message"),
    [
        ({"lme": "t/h"}, "data.units.* no column 'lme'.*'Lime'"),
        ({"lime": "t/h", "LIME": "kg/h"}, "'Lime' is there twice"),
    ],
)
def test_a_key_must_name_one_thing_of_its_own(units, message):
    with pytest.raises(InputError, match=message):
        load_table(study_with(units=units), FRAME)


def test_no_two_columns_read_the_same():
    captions = captions_of(study_with(labels={"TI101": "Heat", "TI102": "heat", "SO2": "lime"}), FRAME)
    assert [captions.label(name) for name in FRAME] == ["Heat (TI101)", "heat (TI102)", "Lime", "lime (SO2)"]


def test_captions_are_no_change_of_study():
    plain, captioned = study_with(), study_with(labels={"so2": "Outlet"}, units={"so2": "ppm"})
    assert plain.substance == captioned.substance
    assert fingerprints(plain, load_table(plain, FRAME)) == fingerprints(captioned, load_table(captioned, FRAME))


def test_a_model_lends_its_captions_to_a_study_without_data():
    predictor = SimpleNamespace(
        columns=Columns.of(FRAME, ["Lime"]),
        targets=("SO2",),
        reading=reading_options(study_with(units={"lime": "t/h", "so2": "ppm", "cost": "€/h"}).data),
    )
    assert captions_with_model(Study(optimize=OPTIMIZE), predictor).units == {"Lime": "t/h", "SO2": "ppm"}
    assert captions_with_model(study_with(units={"cost": "$/h"}), predictor).units == {"Cost": "$/h"}


def test_an_objective_that_an_override_removes_takes_its_unit_along():
    study = load_study(study_with(units={"cost": "€/h", "so2": "ppm"}), ["optimize=null"])
    assert load_table(study, FRAME).captions.units == {"SO2": "ppm"}


def test_a_unit_is_taken_from_the_end_of_a_header():
    expected = {
        "Temp [°C]": ("Temp", "°C"),
        "Flow (t/h)": ("Flow", "t/h"),
        "Pressure, bar": ("Pressure", "bar"),
        "Druck Sensor 7 [ Bar]": ("Druck Sensor 7", "Bar"),
        "Pd(OAc)2 (mol%)": ("Pd(OAc)2", "mol%"),
        "Load (g/(m³ h))": ("Load", "g/(m³ h)"),
        "GHSV / h-1": ("GHSV", "h-1"),
        "Dust in mg/Nm3": ("Dust in", "mg/Nm3"),
        "Yield%": ("Yield", "%"),
        "Pt wt%": ("Pt", "wt%"),
        "T (K)": ("T", "K"),
        "Time (min)": ("Time", "min"),
        "steam_kPa": ("steam", "kPa"),
    }
    assert split_units(list(expected)) == expected


def test_a_part_of_a_name_is_no_unit():
    names = ["Pd(OAc)2", "Reactor (B)", "Reactor (A)", "Pump (C)", "Fe(III)", "Support (Mg)", "CO2 (g)", "y(t)", "x[1]"]
    names += ["Level (min)", "Ratio (S/C)", "FIC101_MV", "Polymer MW", "Temp_B", "Temp_C", "Flow (2)", "Feed (m2, old)"]
    assert split_units(names) == {}


def first_captions(folder, header, target, **options):
    rows = np.random.default_rng(0).normal(size=(60, len(header[0]))).tolist()
    pd.DataFrame([*header, *rows]).to_csv(folder / "table.csv", index=False, header=False)
    study = load_study(setpoint.init(folder / "table.csv", target, output=folder / "study.yaml", **options))
    return load_table(study).captions


def test_init_takes_captions_from_names_and_keeps_those_that_were_set(tmp_path):
    header = [["Kalk (t/h)", "Kalk (%)", "no: #1 [°C]", "SO2, ppm"]]
    captions = first_captions(tmp_path, header, "SO2, ppm", overrides=["data.labels={'so2, PPM': Outlet}"])
    assert captions.labels == {"no: #1 [°C]": "no: #1", "SO2, ppm": "Outlet"}
    assert list(captions.units.values()) == ["t/h", "%", "°C", "ppm"]


def test_init_takes_captions_from_a_historians_rows(tmp_path):
    header = [["FC201.PV", "AI301.PV", "AI400.PV"], ["Lime flow", "Slurry pH", "SO2 out"], ["Average"] * 3]
    captions = first_captions(tmp_path, [*header, ["t/h", "-", "ppm"]], "SO2 out")
    assert captions.labels == {"FC201.PV": "Lime flow", "AI301.PV": "Slurry pH"}
    assert captions.units == {"FC201.PV": "t/h", "SO2 out": "ppm"}


@pytest.mark.parametrize(
    ("column", "label", "tagged"),
    [("FC201.PV", "Lime", "Lime (FC201.PV)"), ("lime_flow", "Lime flow", "Lime flow"), ("Lime [t/h]", "Lime", "Lime")],
)
def test_a_setting_keeps_its_tag_unless_the_label_says_as_much(column, label, tagged):
    assert Captions({column: label}, {column: "t/h"}).settings([(column, 3)]) == f"{tagged} = 3 t/h"
