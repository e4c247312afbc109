"""The groups that a study declares reach the models."""

import numpy as np
import pytest

from setpoint.models.base import Samples
from setpoint.models.registry import KINDS


@pytest.mark.parametrize("kind", ["forest", "extra-trees", "boosting"])
def test_a_large_group_counts_for_less_than_its_rows(kind):
    """One group of 100 rows says 1, and ten lone rows say 0. Weighted, both sides count alike."""
    groups, unmarked = np.r_[np.zeros(100, int), 1:11], np.zeros(110, bool)
    x, y = np.zeros((110, 1)), 1.0 * (groups == 0)[:, None]
    core = KINDS[kind]().learn(Samples(x, y, unmarked, unmarked, groups=groups), np.random.default_rng(0)).core
    assert core.predict(x[:1])[0, 0] == pytest.approx(0.5, abs=0.05)
