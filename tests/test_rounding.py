import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import advise, model, reactor

from setpoint.common.wording import beside_limits, exact


@pytest.fixture(scope="module")
def predictor():
    frame = reactor().assign(T=lambda rows: np.minimum(rows["T"] + 705, 1100.9))
    return model(frame, {"targets": ["yield", "waste"]}, model={"kind": "polynomial"}).predictor


def champion(predictor, objectives, *constraints, **decisions):
    decisions = {"T": "auto", "P": "auto"} | decisions
    return advise(predictor, decisions=decisions, objectives=objectives, constraints=constraints).explained[0]


def test_a_setting_at_the_edge_of_the_data_is_not_rounded_out_of_them(predictor):
    best = champion(predictor, {"T": "max"}, T=[1000, 1200])
    assert best.decisions["T"] == pytest.approx(1100.9, abs=0.05)
    assert exact(best.rounded["T"]) == "1100.9"


@pytest.mark.parametrize("limit", [1077.777, 1081.2345, 1090.009])
def test_a_rounded_point_keeps_a_limit_on_its_settings(predictor, limit):
    best = champion(predictor, {"waste": "max"}, f"T + 3 * P <= {limit}")
    assert limit - 0.5 < best.rounded["T"] + 3 * best.rounded["P"] <= limit
    assert all(len(exact(value)) <= 7 for value in best.rounded.values())


def test_a_rounded_recipe_keeps_its_sum(predictor):
    best = champion(predictor, {"waste": "min"}, "P + feed == 19", "yield >= 75", feed="auto")
    assert best.rounded["P"] + best.rounded["feed"] == pytest.approx(19, abs=1e-12)
    assert len(exact(best.rounded["P"])) <= 5 < len(exact(best.decisions["P"]))


@given(st.floats(1, 1e6), st.floats(-1e-3, 1e-3).filter(lambda gap: abs(gap) > 1e-9))
def test_a_shown_value_stays_on_its_side_of_a_limit(limit, gap):
    assert (float(beside_limits(limit * (1 + gap), [limit])) - limit) * gap >= 0
