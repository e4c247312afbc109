from dataclasses import replace

import numpy as np
import pytest
from support import model, reactor

from setpoint.predictor.gains import MonotoneLattice
from setpoint.training.local_effects import MOST_INPUTS, local_effects


@pytest.fixture(scope="module")
def predictor():
    noise = {f"noise {n}": np.random.default_rng(n + 1).normal(size=1000) for n in range(20)}
    frame = reactor(1000).assign(**noise)
    return model(frame[frame.columns[::-1]], {"targets": ["yield", "waste"]}, model={"kind": "polynomial"}).predictor


@pytest.mark.slow
def test_the_true_effects_are_found_among_idle_inputs(predictor):
    found = {each.name: each for each in local_effects(predictor)}
    assert len(found) == MOST_INPUTS
    assert set(sorted(found, key=lambda name: -found[name].swing[0])[:3]) == {"T", "P", "catalyst"}
    heat, catalyst = found["T"], found["catalyst"]
    assert 300 < heat.values.min() < heat.values.max() < 400
    assert heat.change[:, 0] == pytest.approx(-0.008 * (heat.values - 350) ** 2, abs=1.5)
    assert catalyst.values[catalyst.change[:, 0].argmax()] == "B"
    assert found["feed"].swing[1] == pytest.approx(2, abs=0.3)


def test_a_declared_gain_holds_along_the_curve(predictor):
    rising = MonotoneLattice.of(predictor.sample.raw, (predictor.columns.sources.index("T"),), [0], np.array([[1]]))
    heat = next(each for each in local_effects(replace(predictor, lattices=(rising,))) if each.name == "T")
    assert np.diff(heat.change[:, 0]).min() >= -1e-9
    assert heat.swing[0] > 10
