"""What is still said and kept when there is too little to go on."""

import numpy as np
import pandas as pd
import pytest
from support import advise, model, reactor, suggested

import setpoint
from setpoint.commands.predict import predict_file

LINEAR = {"kind": "linear", "members": 2}


def test_a_decision_is_not_held_for_following_its_own_consequence():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"lime": rng.uniform(2, 9, 400), "load": rng.uniform(80, 160, 400)})
    frame["pH"] = 4 + 0.3 * frame["lime"] + rng.normal(0, 0.02, 400)
    frame["so2"] = 900 - 120 * frame["pH"] + frame["load"] + rng.normal(0, 1, 400)
    predictor = model(frame, {"path": "-", "targets": ["so2"]}, model=LINEAR).predictor
    advice = advise(predictor, decisions={"lime": "auto"}, objectives={"so2": "min"})
    (best,) = advice.pareto.to_dict("records")
    assert best["lime"] > 8.8
    assert best["so2"] == pytest.approx(420 - 36 * best["lime"] + advice.held[0]["load"], abs=2)


def test_suggest_keeps_the_part_of_a_constraint_that_needs_no_model(tmp_path):
    optimize = {
        "decisions": {"T out": [20, 120], "base": {"values": ["KOH", "NaOH"]}},
        "objectives": {"yield": "max"},
        "constraints": ["abs(`T out`) < 50 and (yield > 80 and base == 'KOH')"],
    }
    study = setpoint.Study(data={"targets": ["yield"]}, optimize=optimize)
    sheet = suggested(study, out=tmp_path / "sheet").table("suggestions")
    assert (sheet["T out"] < 50).all()
    assert set(sheet["base"]) == {"KOH"}


def test_a_missing_column_is_reported_with_all_that_the_file_has(tmp_path):
    frame = reactor(100)
    predictor = model(frame, {"path": "-", "targets": ["yield"], "ignore": ["waste"]}, model=LINEAR).predictor
    frame[["T", "P", "catalyst", "waste"]].to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(setpoint.InputError, match=r"no column 'feed'.*It has 'T', 'P', 'catalyst', 'waste'"):
        predict_file(predictor, tmp_path / "new.csv")
