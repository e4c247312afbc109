"""Recommendations keep their sums, steps, recipes and largest moves."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import advise, model

from setpoint.common.columns import Columns
from setpoint.common.errors import InputError
from setpoint.decision.feasibility.repair import RepairOperator
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.predictor.domain import Sample
from setpoint.study.loading import checked
from setpoint.study.optimize import Optimize

PARTS = list("abcdef")
TABLE = pd.DataFrame(np.random.default_rng(0).uniform(0, 10, (300, 7)), columns=[*PARTS, "load"])
TABLE["kind"], TABLE["pumps"] = np.resize(["A", "B", "C"], 300), np.resize([1.0, 2.0, 3.0, 4.0], 300)
SMOOTH = {"kind": "polynomial", "members": 3}
TRUSTS = pytest.mark.parametrize("trust", ["data", "box"])


def ask(table=TABLE, **section):
    columns = Columns.of(table, derived={"total": "a + b + load", "balance": "a - 3 * b"})
    section = checked(Optimize, {"objectives": {"y": "max"}} | section, "study")
    return OptimizationSpec(
        section, columns, ("y",), Sample(columns.raw(table), np.arange(len(table), dtype=float)[:, None])
    )


def repaired(seed=0, **section):
    """Random candidates after repair, and which of them are said to be fine."""
    spec = ask(**section)
    scenario, bounds = spec.scenarios[0], np.array([(v.low, v.high) for v in spec.variables]).T
    drawn = np.random.default_rng(seed).uniform(*bounds, (200, bounds.shape[1]))
    genes = np.column_stack([v.to_genes(x) for v, x in zip(spec.variables, drawn.T, strict=True)])
    repair_operator = RepairOperator.of(spec, scenario, bounds)
    raw = repair_operator.repair(spec.rows(genes, scenario))
    values = spec.values(raw, np.zeros((len(raw), 1)))
    fine = repair_operator.excess(raw) == 0
    assert repair_operator.repair(raw)[fine] == pytest.approx(raw[fine], abs=1e-9)
    assert not any(spec.excess(text, values)[fine].any() for text in spec.section.constraints)
    return pd.DataFrame(values), fine


def is_clean(values, step):
    return all(len(repr(value)) < 7 and abs(value / step - round(value / step)) < 1e-9 for value in values)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(2, 6), st.integers(2, 6), st.sampled_from([None, 0.7, 2]))
def test_a_repaired_row_keeps_every_limit_or_shows_in_excess(seed, count, at_most, least):
    rng, names = np.random.default_rng(seed), PARTS[:count]
    steps = rng.choice([0, 0.1, 0.25, 0.3, 1], count).tolist()
    lows, highs = [rng.choice([0, 1.1]), *[0] * (count - 1)], rng.uniform(3, 12, count)
    weights, total = rng.choice([1, 1, 1, 2, 0.5], count), rng.integers(3, 12)
    rows, fine = repaired(
        seed,
        decisions={
            n: {"bounds": ends, "step": s or None} for n, s, *ends in zip(names, steps, lows, highs, strict=True)
        },
        constraints=[" + ".join(f"{w} * {n}" for w, n in zip(weights, names, strict=True)) + f" == {total}"],
        recipes=[{"of": names, "at_most": at_most, "least": least}],
    )
    amounts = rows[names].to_numpy()
    assert ((amounts >= lows) & (amounts <= highs)).all()
    assert all(is_clean(rows[name], step) for name, step in zip(names, steps, strict=True) if step)
    assert (amounts > 0).sum(axis=1).max() <= at_most
    assert (amounts[amounts > 0] >= (least or 0)).all()
    assert (fine == (np.abs(amounts @ weights - total) < 1e-9)).all()


@pytest.mark.parametrize("steps", [[None], [0.1], [5], [5, 0.5, None]])
@pytest.mark.parametrize("at_most", [1, 3, 6])
def test_every_candidate_is_repaired_when_any_choice_of_parts_can_make_the_sum(steps, at_most):
    rows, fine = repaired(
        decisions={name: {"bounds": [0, 100], "step": step} for name, step in zip(PARTS, steps * 6, strict=False)},
        constraints=[" + ".join(PARTS) + " == 100"],
        recipes={"of": PARTS, "at_most": at_most},
    )
    assert fine.all()
    assert rows[PARTS].sum(axis=1).to_numpy() == pytest.approx(100, abs=1e-9)
    assert (rows[PARTS] > 0).any().all()


@pytest.mark.parametrize(
    ("constraints", "zero"),
    [
        (["a == 10 * b"], "a - 10 * b"),
        (["a / (b + 1) = 2"], "a - 2 * b - 2"),
        (["balance == 0"], "a - 3 * b"),
        (["total == 12"], "a + b - 8"),
        (["load * a + b == 9"], "4 * a + b - 9"),
        (["a + pumps == 7 and kind < 'D'"], "a + pumps - 7"),
        (["a + b + c == 12", "a == 2 * b"], "abs(a + b + c - 12) + abs(a - 2 * b)"),
        (["a + b == 5", "2 * a + 2 * b == 10"], "a + b - 5"),
    ],
)
def test_linear_equalities_are_found_however_they_are_written(constraints, zero):
    decisions = {"a": [0, 10], "b": [0, 10], "c": [0, 10], "pumps": "auto", "kind": "auto"}
    rows, fine = repaired(decisions=decisions, constraints=constraints, fixed={"load": 4})
    assert fine.mean() > 0.95
    assert rows[fine].eval(zero).abs().max() < 1e-9
    assert rows["a"].nunique() > 3


def test_a_fine_step_follows_a_coarse_one():
    decisions = {"a": {"bounds": [0, 100], "step": 0.01}, "b": {"bounds": [0, 10], "step": 0.5}}
    rows, fine = repaired(decisions=decisions, constraints=["a == 10 * b"])
    assert fine.all()
    assert (rows["a"] == 10 * rows["b"]).all()


def test_a_listed_component_is_left_out_or_stays_on_its_list():
    decisions = {"a": {"values": [0, 1, 4]}, "b": [0, 9], "c": [0, 9]}
    recipe = {"of": ["a", "b", "c"], "at_most": 2, "least": 2}
    rows, fine = repaired(decisions=decisions, recipes=recipe, constraints=["a + b + c == 9"])
    assert set(rows["a"][fine]) == {0, 4}
    assert (rows[["a", "b", "c"]] > 0).sum(axis=1).max() == 2


def test_current_holds_what_nothing_else_sets():
    table = TABLE.copy()
    table.loc[299, "c"] = np.nan
    spec = ask(table, decisions={"a": "auto"}, current="last", fixed={"b": 1}, scenarios={"load": [2]})
    held = {name: column[0] for name, column in spec.columns.named(spec.scenarios[0].row[None]).items()}
    assert [held[name] for name in ("b", "load", "c", "d", "kind")] == [1, 2, table["c"][298], table["d"][299], "C"]
    assert spec.current[0] == table["a"][299]
    assert np.isfinite(ask(decisions={"a": "auto"}, current={"B": 2, "kind": "b"}).current).sum() == 2
    assert ask(decisions={"a": "auto"}).current is None


@pytest.mark.parametrize(
    ("section", "said"),
    [
        ({"decisions": {"a": {"step": 0}}}, "step"),
        ({"decisions": {"a": {"step": 1e-300}}}, "too fine"),
        ({"decisions": {"a": {"step": 1, "values": [1, 2]}}}, "a step or values"),
        ({"decisions": {"a": {"step": 1, "bounds": [2.1, 2.9]}}}, "no multiple of the step 1"),
        ({"decisions": {"kind": {"step": 1}}}, "category"),
        ({"decisions": {"a": {"move": 1}}}, "needs a start"),
        ({"decisions": {"a": {"move": 1}}, "current": {"b": 1}}, "must give its value"),
        ({"decisions": {"a": {"move": 1}}, "current": {"a": 20}}, "reaches none"),
        ({"current": "first"}, "write `last`"),
        ({"current": {"a": [1, 2]}}, "one number"),
        ({"current": {"lood": 1}}, "Did you mean 'load'"),
        ({"current": {"y": 1}}, "is a target"),
        ({"current": {"kind": "Z"}}, "never 'Z'"),
        ({"recipes": {"of": ["a", "b"]}}, "at_most, least or both"),
        ({"recipes": {"of": ["a", "load"], "at_most": 1}}, "no decision 'load'"),
        ({"recipes": {"of": ["a", "A"], "at_most": 1}}, "twice"),
        ({"recipes": {"of": ["a", "kind"], "at_most": 1}}, "category"),
        ({"recipes": {"of": ["a", "d"], "at_most": 1}}, "'d' can be -1"),
        ({"recipes": {"of": ["b", "c"], "at_most": 1}}, "'b', 'c' cannot be 0"),
        ({"recipes": {"of": ["a", "b"], "least": 7}}, "'a' ends at 5"),
    ],
)
def test_a_mistake_is_named_before_training(section, said):
    with pytest.raises(InputError, match=said):
        ask(**{"decisions": {"a": [0, 5], "b": [1, 5], "c": [1, 5], "d": [-1, 5], "kind": "auto"}} | section)


def test_an_impossible_sum_is_explained():
    spec = ask(decisions={name: {"bounds": [0, 9], "step": 1} for name in "ab"}, constraints=["a + b == 7.5"])
    repair_operator = RepairOperator.of(spec, spec.scenarios[0], np.array([[0.0, 0], [9, 9]]))
    closest = repair_operator.repair(spec.raw[:1])
    assert repair_operator.excess(closest)[0] > 0
    assert "within the bounds, steps meets 'a + b == 7.5'" in repair_operator.why_unmet(closest)


def trained(frame, y):
    frame = frame.assign(y=y + np.random.default_rng(1).normal(0, 0.05, len(frame)))
    return model(frame, {"inputs": list(frame)[:-1], "targets": ["y"]}, model=SMOOTH).predictor


@cache
def plant():
    frame = TABLE[["a", "b", "load", "kind", "pumps"]]
    return trained(frame, frame.eval("2 * a + b + load + pumps") + 3 * (frame["kind"] == "B"))


@cache
def blend():
    """Blends of up to three parts. Of two parts, 60 b with 40 e is best."""
    rng = np.random.default_rng(0)
    shares = rng.uniform(size=(700, 6)) * (rng.random((700, 6)).argsort(axis=1) < rng.integers(2, 4, (700, 1)))
    frame = pd.DataFrame(100 * shares / shares.sum(axis=1, keepdims=True), columns=PARTS)
    return trained(frame, frame.eval("0.1 * b + 0.02 * e + 0.004 * b * e + 0.003 * a * b + 0.003 * a * e"))


@TRUSTS
@pytest.mark.parametrize("step", [None, 5])
def test_the_best_blend_of_two_parts_is_found(trust, step):
    (best,) = (
        advise(
            blend(),
            decisions={name: {"bounds": [0, 100], "step": step} for name in PARTS},
            constraints=[" + ".join(PARTS) + " == 100"],
            recipes=[{"of": PARTS, "at_most": 2}],
            objectives={"y": "max"},
            trust=trust,
        )
        .pareto[PARTS]
        .to_numpy()
    )
    assert best == pytest.approx([0, 60, 0, 0, 40, 0], abs=0 if step else 2)
    assert (best.sum(), np.count_nonzero(best)) == (pytest.approx(100, abs=1e-9), 2)


@TRUSTS
def test_steps_and_moves_are_scored_as_they_are_shown(trust):
    decisions = {"a": {"step": 0.1, "move": 1.05}, "b": {"move": 0.5}, "pumps": {"move": 1}, "kind": "auto"}
    current = {"a": 4.3, "b": 5, "pumps": 2, "load": 6}
    advice = advise(plant(), decisions=decisions, current=current, objectives={"y": "max", "a": "min"}, trust=trust)
    front = advice.pareto
    assert sorted(front["a"]) == [tenths / 10 for tenths in range(33, 54)]
    assert front["b"].between(5.2, 5.5).all()
    assert (set(front["pumps"]), set(front["kind"]), advice.held) == ({3}, {"B"}, [{"load": 6}])
    assert plant().predict(front.assign(load=6))["y"].to_numpy() == pytest.approx(front["y"])


def test_steps_may_land_right_on_a_limit():
    decisions = {"a": {"bounds": [0, 0.2], "step": 0.1}, "b": {"bounds": [0, 0.2], "step": 0.1}}
    best = advise(plant(), decisions=decisions, constraints=["a + b <= 0.3"], objectives={"y": "max"}, trust="box")
    assert best.pareto[["a", "b"]].to_numpy().tolist() == [[0.2, 0.1]]


@pytest.mark.parametrize(("left", "right"), [("a * b", 12), ("y", 22)])
def test_a_curved_equality_or_one_on_a_target_still_gives_a_wide_front(left, right):
    front = advise(
        plant(),
        decisions={"a": "auto", "b": "auto"},
        constraints=[f"{left} == {right}"],
        fixed={"load": 5, "pumps": 2, "kind": "A"},
        objectives={"a": "min", "b": "min"},
    ).pareto
    assert front.eval(left).to_numpy() == pytest.approx(right, rel=0.0051)
    assert len(front) > 15
    assert np.ptp(front["b"]) > 4


@TRUSTS
def test_limits_that_nothing_meets_are_refused(trust):
    decisions = {name: {"bounds": [0, 9], "step": 1} for name in "ab"}
    advice = advise(plant(), decisions=decisions, constraints=["a + b == 7.001"], objectives={"y": "max"}, trust=trust)
    assert advice.pareto.empty
    assert "steps" in advice.refusal
