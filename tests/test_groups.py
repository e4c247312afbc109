"""The groups that a study declares reach the models."""

import numpy as np
import pytest

from setpoint.models.base import Samples
from setpoint.models.registry import KINDS
from setpoint.training.preparation import average_repeats


@pytest.mark.parametrize("kind", ["forest", "extra-trees", "boosting"])
def test_a_large_group_counts_for_less_than_its_rows(kind):
    """One group of 100 rows says 1, and ten lone rows say 0. Weighted, both sides count alike."""
    groups, unmarked = np.r_[np.zeros(100, int), 1:11], np.zeros(110, bool)
    x, y = np.zeros((110, 1)), 1.0 * (groups == 0)[:, None]
    core = KINDS[kind]().learn(Samples(x, y, unmarked, unmarked, groups=groups), np.random.default_rng(0)).core
    assert core.predict(x[:1])[0, 0] == pytest.approx(0.5, abs=0.05)


def test_averaged_repeats_keep_their_groups():
    x, unmarked = np.array([[2.0], [1.0], [2.0], [3.0]]), np.zeros(4, bool)
    averaged = average_repeats(Samples(x, np.arange(4.0)[:, None], unmarked, unmarked, groups=np.array([0, 1, 0, 1])))
    assert (averaged.y[:, 0].tolist(), averaged.groups.tolist()) == ([1, 1, 3], [1, 0, 1])
