import itertools
import math
import tracemalloc

import moocore
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.optimize import minimize
from pymoo.problems import get_problem

from setpoint.common.errors import InputError
from setpoint.evolution.nsga2 import nsga2
from setpoint.evolution.operators import polynomial_mutation, sbx, tournament
from setpoint.evolution.sorting import orders_within, pareto_ranks
from setpoint.evolution.survival import crowding_distances, ranks, repeated, survivors, thin

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)
SQUARE = [(0, 1), (0, 1)]
FLAT_FRONT = [[0, 4, 7], [1, 3, 7], [3, 1, 7], [4, 0, 7]]


def dominates(a, b):
    return all(x <= y for x, y in zip(a, b, strict=True)) and list(a) != list(b)


def plain_ranks(rows, violation):
    excess = [
        max(v, 0) if all(map(math.isfinite, [*row, v])) else math.inf for row, v in zip(rows, violation, strict=True)
    ]

    def beats(i, j):
        return dominates(rows[i], rows[j]) if excess[i] == excess[j] == 0 else excess[i] < excess[j]

    rank, left, level = [None] * len(rows), set(range(len(rows))), 0
    while left:
        for j in [j for j in left if not any(beats(i, j) for i in left)]:
            rank[j] = level
            left.remove(j)
        level += 1
    return rank


def crowding_distance(front):
    return crowding_distances(np.array(front, float), np.zeros(len(front), int))


def plain_crowding(rows):
    if len(rows) == 1:
        return [math.inf]
    room = [0.0] * len(rows)
    for column in zip(*rows, strict=True):
        span = max(column) - min(column)
        if span > 0:
            order = sorted(range(len(rows)), key=column.__getitem__)
            room[order[0]] = room[order[-1]] = math.inf
            for before, point, after in zip(order, order[1:], order[2:], strict=False):
                room[point] += (column[after] - column[before]) / span
    return room


def tables(cell):
    """Few distinct cells make ties and duplicates common."""
    widths = st.integers(1, 5)
    return widths.flatmap(lambda m: st.lists(st.lists(cell, min_size=m, max_size=m), min_size=1, max_size=30))


def trade_off(x):
    return np.column_stack([x[:, 0], 1 - x[:, 0] + x[:, 1]])


def recording(f, seen):
    def recorded(x):
        seen.append(x.copy())
        return f(x)

    return recorded


@quick
@given(tables(st.integers(0, 3)))
@example(FLAT_FRONT)
@example([[1, 2]])
@example([[1, 2]] * 3)
def test_ranks_and_crowding_match_plain_loops(rows):
    assert ranks(np.array(rows, dtype=float)).tolist() == plain_ranks(rows, [0] * len(rows))
    assert crowding_distance(rows) == pytest.approx(plain_crowding(rows))


@quick
@given(tables(st.sampled_from([0, 1, 2, 3] * 4 + [math.nan, math.inf, -math.inf])), st.data())
def test_ranks_under_constraints_and_failures_match_plain_loops(rows, data):
    violation = [data.draw(st.sampled_from([0, 0, -1, 0.5, 2, math.nan])) for _ in rows]
    assert ranks(np.array(rows, dtype=float), np.array(violation)).tolist() == plain_ranks(rows, violation)


@quick
@given(tables(st.sampled_from([0.0, -0.0, 1.0, 0.1])))
def test_repeated_rows_match_a_plain_search(rows):
    assert repeated(np.array(rows)).tolist() == [row in rows[:k] for k, row in enumerate(rows)]


@quick
@given(tables(st.integers(0, 4)), st.integers(1, 30))
def test_survivors_go_by_rank_and_then_by_crowding(rows, count):
    rank = plain_ranks(rows, [0] * len(rows))
    standing = []
    for level in set(rank):
        members = [i for i in range(len(rows)) if rank[i] == level]
        room = plain_crowding([rows[i] for i in members])
        standing += [(level, -r, i) for r, i in zip(room, members, strict=True)]
    kept = survivors(np.arange(len(rows))[:, None], np.array(rows, dtype=float), np.zeros(len(rows)), count)
    assert kept.tolist() == [i for *_, i in sorted(standing)[:count]]


@pytest.mark.parametrize("objectives", [3, 4, 6])
def test_sorting_hundreds_of_rows_matches_moocore_and_numpy(objectives):
    f = np.random.default_rng(0).normal(size=(700, objectives)).round(1)
    f[600:] = f[:100]
    rank = pareto_ranks(f)
    assert rank.tolist() == moocore.pareto_rank(f).tolist()
    f[::7], f[::11] = np.nan, np.inf
    np.testing.assert_array_equal(orders_within(rank, f.T), [np.lexsort((key, rank)) for key in f.T])


def test_a_flat_objective_adds_no_crowding():
    assert crowding_distance(FLAT_FRONT).tolist() == [math.inf, 1.5, 1.5, math.inf]


def test_copies_give_way_even_to_worse_points():
    x = np.array([[0.0], [0.0], [0.0], [1.0], [2.0]])
    assert survivors(x, x, np.zeros(5), 3).tolist() == [0, 3, 4]


def test_thinning_keeps_the_ends_and_evens_out_a_lopsided_front():
    t = np.linspace(0, 1, 2000) ** 3
    kept = thin(np.column_stack([t, 1e6 * (1 - t), np.ones_like(t)]), 20)
    assert (len(kept), kept[0], kept[-1]) == (20, 0, 1999)
    assert np.diff(t[kept]).max() < 2 / 19


@quick
@given(tables(st.integers(0, 3)), st.integers(1, 12))
def test_thinning_gives_distinct_rows_and_each_objectives_best(rows, most):
    f, kept = np.array(rows), thin(rows, most)
    assert len(set(kept)) == len(kept) == min(most, len(f))
    if most >= f.shape[1]:
        assert np.array_equal(f[kept].min(axis=0), f.min(axis=0))


def test_sbx_keeps_the_parents_mean_and_spreads_as_published():
    mothers, fathers = np.zeros((4, 20_000)), np.ones((4, 20_000))
    children = sbx(mothers, fathers, -np.inf, np.inf, np.random.default_rng(0), index=2, pair_rate=1, gene_rate=1)
    assert np.allclose(children[:4] + children[4:], 1)
    spread = np.abs(children[:4] - children[4:])
    shares = [(spread <= limit).mean() for limit in (0.5, 1, 2)]
    assert shares == pytest.approx([0.5 * 0.5**3, 0.5, 1 - 0.5 / 2**3], abs=0.01)


def test_mutation_moves_the_stated_share_of_genes_by_the_published_step():
    x = np.zeros((5000, 4))
    moved = polynomial_mutation(x, np.full(4, -5.0), np.full(4, 5.0), np.random.default_rng(0), rate=0.25, index=20)
    assert not x.any()
    assert (moved != 0).mean() == pytest.approx(0.25, abs=0.01)
    assert np.abs(moved[moved != 0]).mean() == pytest.approx(10 / 22, rel=0.05)


def test_the_best_wins_both_its_tournaments_and_the_worst_none():
    wins = np.bincount(tournament(50, 50, np.random.default_rng(0)), minlength=50)
    assert (wins[0], wins[-1], wins.sum()) == (2, 0, 50)


@pytest.mark.parametrize(("name", "size"), [("dtlz2", 7), ("zdt1", 8), ("zdt3", 8), ("tnk", None)])
@pytest.mark.slow
def test_fronts_are_as_good_as_pymoos(name, size):
    problem = get_problem(name, n_var=size) if size else get_problem(name)

    def f(x):
        objectives, limits = problem.evaluate(x, return_values_of=["F", "G"])
        return objectives, np.maximum(limits, 0).sum(axis=1)

    ours = nsga2(f, np.column_stack(problem.bounds()), population=100, generations=80).f
    theirs = minimize(problem, NSGA2(pop_size=100), ("n_gen", 80), seed=0).F
    reference = [1.2] * problem.n_obj
    assert moocore.hypervolume(ours, ref=reference) > 0.98 * moocore.hypervolume(theirs, ref=reference)


def test_the_same_seed_gives_the_same_bits():
    first, again, other = (nsga2(trade_off, SQUARE, 20, 10, seed).x.tobytes() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("population", [2, 7, 20])
def test_one_call_and_one_report_a_generation(population):
    seen, reports = [], []
    front = nsga2(recording(trade_off, seen), SQUARE, population, 6, on_generation=lambda: reports.append(len(seen)))
    assert [x.shape for x in seen] == [(population, 2)] * 6
    assert reports == [1, 2, 3, 4, 5, 6]
    assert front.evaluations == 6 * population


@pytest.mark.parametrize("seed", range(5))
def test_two_generations_give_only_feasible_non_dominated_points(seed):
    front = nsga2(lambda x: (-x, x[:, 0] + 10 * x[:, 1] - 400), [(300, 400), (1, 10)], 20, 2, seed)
    assert front.feasible
    assert (front.x[:, 0] + 10 * front.x[:, 1] <= 400).all()
    assert np.array_equal(front.f, -front.x)
    assert not any(dominates(a, b) for a, b in itertools.permutations(front.f, 2))


def test_with_nothing_feasible_the_closest_point_is_returned():
    front = nsga2(lambda x: (trade_off(x), 3 - x.sum(axis=1)), SQUARE, 20, 40)
    assert not front.feasible
    assert front.x.shape == (1, 2)
    assert front.violation == pytest.approx([1], abs=0.01)


@pytest.mark.parametrize(("objective", "violation"), [(np.nan, 0), (np.inf, 0), (-np.inf, 0), (-9, np.nan)])
def test_rows_that_fail_are_never_feasible(objective, violation):
    def failing_above(limit):
        def f(x):
            failed = x[:, 0] > limit
            return np.where(failed[:, None], objective, trade_off(x)), np.where(failed, violation, 0)

        return f

    front = nsga2(failing_above(0.3), SQUARE, 20, 20)
    assert front.feasible
    assert 0.25 < front.x[:, 0].max() <= 0.3
    assert not nsga2(failing_above(-1), SQUARE, 20, 3).feasible


def test_one_objective_gives_one_best_point_even_on_a_plateau():
    front = nsga2(lambda x: np.maximum(np.abs(x[:, :1] - 0.3), 0.01), SQUARE, 20, 30)
    assert front.f.tolist() == [[0.01]]


def test_equal_bounds_hold_a_variable():
    assert (nsga2(trade_off, [(0, 1), (0.1, 0.1)], 20, 10).x[:, 1] == 0.1).all()
    assert nsga2(trade_off, [(0.3, 0.3), (2, 2)], 20, 3).x.tolist() == [[0.3, 2]]


def test_listed_and_categorical_variables_take_only_their_options():
    penalty = np.array([3, 9, 1, 8, 7, 0, 6, 2])

    def f(x):
        excess = (x[:, 1] - 3) ** 2 + penalty[x[:, 2].astype(int)]
        return np.column_stack([x[:, 0] + excess, 1 - x[:, 0] + excess])

    seen = []
    front = nsga2(recording(f, seen), [(0, 1)] * 3, 20, 40, choices={1: 5, 2: 8}, unordered=[2])
    tried = np.concatenate(seen)
    assert (set(tried[:, 1]), set(tried[:, 2])) == (set(range(5)), set(range(8)))
    assert (front.x[:, 1:] == [3, 5]).all()


@pytest.mark.parametrize("unordered", [(), (0, 1, 2)])
def test_the_whole_front_of_a_discrete_space_is_found(unordered):
    def f(x):
        return np.column_stack([x @ [1, 4, 2.5], (5 - x) ** 2 @ [1, 2, 1.5]])

    everything = f(np.array(list(itertools.product(range(6), repeat=3)))).tolist()
    expected = {tuple(row) for row in everything if not any(dominates(other, row) for other in everything)}
    front = nsga2(f, [(0, 5)] * 3, len(expected) + 10, 80, choices=dict.fromkeys(range(3), 6), unordered=unordered)
    assert list(map(tuple, front.f.tolist())) == sorted(expected)


@pytest.mark.parametrize("fillers", [0, 30])
def test_an_initial_row_leads_to_a_region_too_small_to_find(fillers):
    def f(x):
        return trade_off(x), (np.abs(x - 0.123).max(axis=1) > 1e-9).astype(float)

    assert not nsga2(f, SQUARE, 10, 3).feasible
    assert nsga2(f, SQUARE, 10, 3, initial=[(5, 5)] * fillers + [(0.123, 0.123)]).feasible


def test_every_candidate_is_repaired_before_it_is_evaluated():
    seen = []
    front = nsga2(recording(trade_off, seen), [(0.01, 1)] * 3, 20, 10, repair=lambda x: x / x.sum(1, keepdims=True))
    assert np.allclose(np.concatenate([*seen, front.x]).sum(axis=1), 1)


def test_a_row_that_repair_cannot_mend_is_not_returned():
    front = nsga2(trade_off, [(0, 1)] * 3, 20, 10, repair=lambda x: np.where(x > [1, 1, 0.5], np.nan, x))
    assert front.feasible
    assert np.isfinite(front.x).all()


def test_f_may_write_to_its_input_and_reuse_its_output():
    buffer = np.empty((20, 2))

    def careless(x):
        buffer[:] = trade_off(x)
        x[:] = -1
        return buffer

    assert np.array_equal(nsga2(careless, SQUARE, 20, 10).x, nsga2(trade_off, SQUARE, 20, 10).x)


def test_memory_is_linear_in_the_population():
    nsga2(trade_off, SQUARE, 4, 2)  # compiling takes memory too
    tracemalloc.start()
    nsga2(trade_off, SQUARE, 20_000, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 1000


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"population": 100_001}, "population .* 100,000"),
        ({"population": 10.5}, "population must be a whole number"),
        ({"generations": 0}, "generations"),
        ({"seed": -1}, "seed"),
        ({"bounds": [(0, 1), (2, 1)]}, "variable 1 are reversed"),
        ({"bounds": [(0, np.inf), (0, 1)]}, "variable 0 must be finite"),
        ({"bounds": [0, 1]}, "pair for each variable"),
        ({"choices": {2: 3}}, "variable in choices"),
        ({"choices": {0: 0}}, "choices of variable 0"),
        ({"unordered": [1]}, "Variable 1 is unordered"),
        ({"initial": [(0, 0, 0)]}, "initial must have shape"),
        ({"initial": [(0, 0), (0, np.nan)]}, "initial, row 1"),
        ({"repair": lambda x: x[:1]}, "repair must return"),
        ({"f": lambda x: x.T}, r"shape \(10, m\).* not \(2, 10\)"),
        ({"f": lambda x: (x[:, 0], x[:, 1])}, "objectives of shape"),
        ({"f": lambda x: (x, x)}, "violation of shape"),
        ({"f": lambda x: (x, x, x)}, "tuple of 3"),
    ],
)
def test_bad_arguments_are_named(change, cause):
    with pytest.raises(InputError, match=cause):
        nsga2(**{"f": trade_off, "bounds": SQUARE, "population": 10, "generations": 2, **change})


def test_the_number_of_objectives_must_not_change():
    widths = iter([2, 1])
    with pytest.raises(InputError, match="2 objectives at first, and then 1"):
        nsga2(lambda x: x[:, : next(widths)], SQUARE, 10, 2)
