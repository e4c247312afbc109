import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from setpoint.common.errors import InputError
from setpoint.common.formula import Formula

VALUES = {"a": np.array([1.0, 4.0]), "b c": np.array([2.0, 3.0]), "yield": 90.0, "kind": np.array(["A", "B"], object)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a + 2 * `b c`", [5, 10]),
        ("-a ^ 2", [-1, -16]),
        ("sqrt(a) / 1e-1", [10, 20]),
        ("yield >= 90 and a > 2", [0, 1]),
        ("0 < a <= 1 or not `B C` > 0", [1, 0]),
        ("(a > 0) + (a > 2)", [1, 2]),
        ("where(kind == 'B', 10, max(a, 2, 0))", [2, 10]),
        ("A = 4", [0, 1]),
        ("+".join(["a"] * 300) + " - a", [299, 1196]),
    ],
)
def test_values(text, expected):
    assert Formula(text)(VALUES).tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os')", "a.real", "a[0]", "lambda: 1", "[a for a in a]", "a if a else 1", "f'{a}'", "", "a +",
        "sqrt()", "kind * 3", "kind > 1", "missing + 1", "1" * 2001, "-" * 60 + "a", "(" * 500 + "a" + ")" * 500,
        "a # b", "'x' * 9", "a, a", "a << 2",
    ],
)  # fmt: skip
def test_refusals(text):
    with pytest.raises(InputError):
        Formula(text)(VALUES)


def test_a_tower_of_powers_overflows_at_once():
    assert Formula("9 ** 9 ** 9 ** 9")({}) == np.inf


PIECES = [
    "a",
    "`b c`",
    "kind",
    "'A'",
    "2",
    "1e9",
    "(",
    ")",
    "+",
    "-",
    "*",
    "/",
    "**",
    "<",
    "==",
    " and ",
    " not ",
    "max",
    ",",
]


@given(st.one_of(st.text(max_size=30), st.lists(st.sampled_from(PIECES), max_size=12).map("".join)))
def test_any_text_gives_numbers_or_a_refusal(text):
    try:
        result = Formula(text)(VALUES)
    except InputError:
        return
    assert result.dtype == float


@given(
    st.recursive(
        st.just("a") | st.integers(1, 9).map(str),
        lambda part: st.tuples(part, st.sampled_from("+-*"), part).map(lambda t: f"({''.join(t)})"),
        max_leaves=10,
    )
)
def test_arithmetic_agrees_with_python(text):
    assert Formula(text)({"a": 3.0}) == eval(text, {"a": 3.0})
