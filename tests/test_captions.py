"""`data.labels` and `data.units`."""

import numpy as np
import pandas as pd
import pytest

from setpoint.common.errors import InputError
from setpoint.preflight import load_table
from setpoint.retraining.fingerprints import fingerprints
from setpoint.study.captions import captions_of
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
