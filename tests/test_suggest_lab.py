"""Descriptors, lists of candidates, plates and recipes."""

import itertools
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import advise, model, reactor

import setpoint
from setpoint.common.errors import InputError
from setpoint.experiments.descriptors import principal_coordinates
from setpoint.experiments.proposal import propose
from setpoint.study.unused import unused_settings

SIZE = dict(zip([f"L{place}" for place in range(12)], [3, 9, 1, 6, 11, 0, 5, 8, 2, 10, 7, 4], strict=True))
GRID = pd.DataFrame(itertools.product(SIZE, ["KOH", "NaOH"], [40, 60, 80]), columns=["ligand", "base", "T"])
LISTED = {name: {"values": GRID[name].unique().tolist()} for name in GRID}


def measured(runs):
    return runs.assign(
        y=6.0 * runs["ligand"].map(SIZE).astype(float) - abs(runs["T"] - 60) / 2 + np.where(runs["base"] == "KOH", 3, 0)
    )


def study_of(decisions, **optimize):
    return setpoint.Study(
        data={"targets": ["y"]}, optimize={"decisions": decisions, "objectives": {"y": "max"}} | optimize
    )


def runs_of(frame):
    return list(frame[list(GRID)].itertuples(index=False, name=None))


def descriptors():
    size = np.array(list(SIZE.values()))
    return pd.DataFrame({"file": "a.log", "cone": 140 + 3 * size, "name": list(SIZE), "charge": 0, "mass": size**1.2})


def described(tmp_path, frame, name="ligand"):
    frame.to_csv(tmp_path / "dft.csv", index=False, sep=";", decimal=",")
    return study_of(LISTED | {name: LISTED[name] | {"descriptors": str(tmp_path / "dft.csv")}})


def test_descriptors_predict_a_ligand_that_was_never_run(tmp_path):
    table = measured(GRID[GRID["ligand"].map(SIZE).isin([1, 3, 4, 6, 8])].sample(16, random_state=0))
    proposal = propose(described(tmp_path, descriptors()[::-1]), table, 2)
    assert proposal.sheet["ligand"].map(SIZE).min() > 8
    for run, truth in zip(proposal.summary.suggestions, measured(proposal.sheet)["y"], strict=True):
        assert (
            run["new_categories"]
            and table["y"].mean() < run["targets"]["y"]["low"] < truth < run["targets"]["y"]["high"]
        )


@pytest.mark.parametrize(
    ("frame", "name", "cause"),
    [
        (descriptors()[1:], "ligand", "dft.csv has no row for 'L0'. Add a row under 'name'"),
        (descriptors().drop(columns="name"), "ligand", "must name the levels"),
        (pd.concat([descriptors(), descriptors()[:1].assign(cone=1)]), "ligand", "rows that differ for 'L0'"),
        (descriptors().assign(cone=1, mass=2), "ligand", "no column of numbers"),
        (descriptors(), "T", "'T' holds numbers"),
    ],
)
def test_a_mistake_in_the_descriptors_is_named(tmp_path, frame, name, cause):
    with pytest.raises(InputError, match=cause):
        propose(described(tmp_path, frame, name), None, 1)


def test_units_and_copies_of_a_descriptor_change_no_distance():
    values = np.array([[1.0, 1], [1, -1], [-1, 1], [-1, -1]])
    plain, padded = map(principal_coordinates, (values, np.hstack([values, 5 - values[:, :1] * np.arange(1, 20)])))
    assert np.allclose(plain @ plain.T, values @ values.T / 2) and np.allclose(padded @ padded.T, plain @ plain.T)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(0, 12), st.integers(1, 6), st.booleans())
def test_a_sheet_keeps_to_the_list_and_the_plate(tmp_path_factory, seed, rows, size, plate):
    listed, table = GRID.sample(25, random_state=seed), measured(GRID.sample(rows, random_state=seed + 1))
    listed.assign(note="in stock").to_csv(path := tmp_path_factory.mktemp("list") / "possible.csv", index=False)
    decisions = {"ligand": "auto", "base": "auto", "T": {"same_in_batch": plate}}
    sheet = propose(study_of(decisions, candidates=str(path), constraints=["T < 70"]), table, size).sheet
    allowed = listed[listed["T"] < 70]
    assert len(sheet) == size and set(runs_of(sheet)) <= set(runs_of(allowed))
    room = [len(set(runs_of(part)) - set(runs_of(table))) for _, part in allowed.groupby("T")]
    assert len(set(runs_of(sheet)) - set(runs_of(table))) == min(size, max(room) if plate else sum(room))
    assert not plate or sheet["T"].nunique() == 1


def test_a_list_follows_the_scenarios_and_its_mistakes_are_named(tmp_path):
    listed, path = GRID[(GRID["base"] == "KOH") == (GRID["T"] == 40)], tmp_path / "possible.csv"
    study = study_of({"ligand": "auto", "base": "auto"}, candidates=str(path), scenarios={"T": [40, 80]})
    with pytest.raises(InputError, match=r"optimize\.candidates: there is no file"):
        propose(study, None, 4)
    listed.to_csv(path, index=False)
    sheet = propose(study, None, 4).sheet
    assert set(runs_of(sheet)) <= set(runs_of(listed)) and sorted(sheet["T"]) == [40, 40, 80, 80]
    mistakes = {"no column 'base'": listed.drop(columns="base"), "no run of possible": listed.assign(T=1)}
    for cause, frame in (mistakes | {"row 2 has no 'base'": listed.assign(base=listed["base"][1:])}).items():
        frame.to_csv(path, index=False)
        with pytest.raises(InputError, match=cause):
            propose(study, None, 4)


def test_a_plate_gets_the_temperature_that_suits_the_whole_batch():
    """Only one run is left at the best temperature."""
    table = measured(pd.concat([GRID[GRID["T"] == 60].drop(index=25), GRID[GRID["T"] != 60][:8]]))
    assert propose(study_of(LISTED), table, 4).sheet["T"][0] == 60
    plate = LISTED | {"T": LISTED["T"] | {"same_in_batch": True}}
    assert set(propose(study_of(plate), table, 4).sheet["T"]) in ({40}, {80})


def test_a_plate_may_have_any_temperature_in_a_range():
    study = study_of(LISTED | {"T": {"bounds": [40, 80], "same_in_batch": True}})
    sheet = propose(study, measured(GRID.sample(30, random_state=0)), 3).sheet
    assert sheet["T"].nunique() == 1 and abs(sheet["T"][0] - 60) < 10 and len(set(runs_of(sheet))) == 3


@pytest.mark.parametrize("rows", [0, 8])
def test_a_recipe_can_be_weighed_out_and_sums_exactly(rows):
    bounds = {"r1": [0, 60], "r2": [0, 60], "filler": [10, 50], "water": [5, 35], "d1": [0, 4], "d2": [0, 4]}
    study = study_of(bounds, constraints=[" + ".join(bounds) + " == 100", "r1 + r2 >= 20", "d1 + d2 >= 1.5"])
    table = propose(study, None, rows).sheet.assign(y=lambda f: f["r1"] * f["d1"]) if rows else None
    for _, run in propose(study, table, 3).sheet[list(bounds)].map(lambda cell: Decimal(str(cell))).iterrows():
        assert sum(run) == 100 and run["d1"] + run["d2"] >= 1.5
        assert all(low <= run[name] == round(run[name], 2) <= high for name, (low, high) in bounds.items())


@pytest.mark.parametrize("key", ["candidates", "descriptors"])
def test_the_sheet_never_replaces_these_files(tmp_path, key):
    GRID.to_csv(path := tmp_path / "suggestions.csv", index=False)
    ligand = {"ligand": {"descriptors": str(path)}}
    study = study_of(LISTED, candidates=str(path)) if key == "candidates" else study_of(LISTED | ligand)
    with pytest.raises(InputError, match=r"reads|input"):
        setpoint.suggest(study, out=tmp_path)
    assert pd.read_csv(path).equals(GRID)


def test_advice_says_that_it_does_not_use_these_settings():
    predictor = model(reactor(60), {"targets": ["yield"]}).predictor
    question = {"decisions": {"T": {"same_in_batch": True}, "catalyst": {"descriptors": "dft.csv"}}}
    question["objectives"] = {"yield": "max"}
    unused = list(unused_settings(setpoint.Study(optimize=question)))
    assert len(unused) == 2 and set(unused) <= set(advise(predictor, **question).findings)
    with pytest.raises(InputError, match="only `suggest` keeps to this list"):
        advise(predictor, **question, candidates="possible.csv")
