import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from setpoint.common.errors import InputError
from setpoint.decision.ranking.net_flow import default_thresholds, net_flow

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)


def plain_net_flow(rows, goals, weights, q, p, v, exponent=3):
    def outranking(a, b):
        concordance, unopposed = 0.0, 1.0
        for m, goal in enumerate(goals):
            worse = a[m] - b[m] if goal == "min" else b[m] - a[m]
            if worse <= q[m]:
                concordance += weights[m]
            elif worse <= p[m]:
                concordance += weights[m] * (p[m] - worse) / (p[m] - q[m])
            elif worse < v[m]:
                unopposed *= 1 - ((worse - p[m]) / (v[m] - p[m])) ** exponent
            else:
                unopposed = 0.0
        return concordance / sum(weights) * unopposed

    distinct = {tuple(row) for row in rows}
    return [sum(outranking(row, other) - outranking(other, row) for other in distinct) for row in rows]


def several(element, count):
    return st.lists(element, min_size=count, max_size=count)


@st.composite
def decisions(draw):
    """Small whole numbers, so that ties, duplicates and equal thresholds are common."""
    m = draw(st.integers(1, 4))
    rows = draw(st.lists(several(st.integers(0, 7), m), min_size=1, max_size=20))
    q, p, v = np.sort(draw(several(several(st.integers(0, 8), m), 3)), axis=0)
    return rows, draw(several(st.sampled_from(["min", "max"]), m)), draw(several(st.integers(1, 5), m)), q, p, v


def test_the_worked_catalyst_example():
    points = [(86, 0.19, 160), (93.5, 0.17, 150), (90, 0.125, 10)]
    scores = net_flow(points, ["max", "max", "min"], [0.45, 0.45, 0.1], [2, 0.01, 50], [5, 0.03, 100], [10, 0.1, 200])
    assert scores == pytest.approx([-0.25, 0.814348, -0.564348], abs=1e-6)


@quick
@given(decisions(), st.sampled_from([3, 1, 2.5]))
def test_scores_match_plain_loops(decision, exponent):
    assert net_flow(*decision, exponent=exponent) == pytest.approx(plain_net_flow(*decision, exponent), abs=1e-9)


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param([(0, 4, 7), (1, 3, 7), (3, 1, 7), (4, 0, 7)], id="flat objective"),
        pytest.param([(0, 4, 1), (0, 4, 1), (3, 1, 2), (0, 4, 1), (4, 0, 0)], id="duplicates"),
        pytest.param([(0, 1, 2), (0, 2, 1), (1, 1, 1)], id="ties"),
        pytest.param([(1, 2, 3)], id="one row"),
    ],
)
def test_awkward_fronts_with_default_thresholds(rows):
    goals = ["min", "min", "max"]
    expected = plain_net_flow(rows, goals, [1, 1, 1], *default_thresholds(rows, [0, 0, 0]))
    assert net_flow(rows, goals) == pytest.approx(expected, abs=1e-12)


def test_scores_sum_to_zero_whatever_the_order_or_the_units():
    values, goals = np.random.default_rng(0).random((60, 3)), ["min", "max", "min"]
    scores = net_flow(values, goals)
    assert scores.sum() == pytest.approx(0, abs=1e-9)
    assert np.array_equal(net_flow(values[::-1], goals), scores[::-1])
    assert net_flow(values * [1e6, 1e-6, 1] + [5, 0, -3], goals) == pytest.approx(scores)


def test_an_infinite_veto_never_applies():
    scores = net_flow([(0, 100), (100, 0)], ["min", "min"], [3, 1], [1, 1], [2, 2], [np.inf, np.inf])
    assert scores == pytest.approx([0.5, -0.5])


def test_no_points_give_no_scores():
    assert net_flow(np.empty((0, 2)), ["min", "max"]).shape == (0,)


def test_memory_is_linear_in_the_points():
    values = np.random.default_rng(0).random((5000, 3))
    net_flow(values[:2], ["min"] * 3)  # compiling takes memory too
    tracemalloc.start()
    net_flow(values, ["min"] * 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * values.nbytes


@quick
@given(st.floats(0, 1e3), st.floats(0, 1e4), several(st.floats(0, 2e3), 3), several(st.booleans(), 3))
def test_default_thresholds_are_in_order_and_keep_what_was_given(span, error, levels, stated):
    wanted = [level if keep else None for level, keep in zip(sorted(levels), stated, strict=True)]
    filled = np.ravel(default_thresholds([[0], [span]], [error], *([level] for level in wanted)))
    assert 0 <= filled[0] <= filled[1] <= filled[2] < np.inf
    assert all(level in (None, value) for level, value in zip(wanted, filled, strict=True))


def test_a_difference_within_the_error_is_indifferent_up_to_a_cap():
    exact, fair, weak = default_thresholds([(0, 0, 0), (100, 100, 100)], [0, 12, 500])[0]
    assert 0 < exact < fair == 12 < weak < 50


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"values": [1, 2]}, "row per point"),
        ({"values": [(1, 2), (3, np.nan)]}, r"values\[1, 1\] is nan"),
        ({"values": [(1, "high")]}, "values must be an array of numbers"),
        ({"goals": ["min"]}, "each of the 2 objectives"),
        ({"goals": ["min", "most"]}, "'most'"),
        ({"weights": [0, 0]}, "not all zero"),
        ({"weights": [1, None]}, "weights must be finite"),
        ({"weights": [2, -1]}, "weights cannot be negative"),
        ({"preference": [1, 2, 3]}, "preference must hold one value"),
        ({"preference": [1, np.inf]}, "only veto may be infinite"),
        ({"indifference": [None, 5], "veto": [1, 2]}, "Objective 1 has indifference 5, veto 2"),
        ({"exponent": 0}, "exponent"),
    ],
)
def test_bad_input_is_named(change, cause):
    with pytest.raises(InputError, match=cause):
        net_flow(**{"values": [(1, 2), (2, 1)], "goals": ["min", "min"], **change})
