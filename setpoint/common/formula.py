"""Formulas over whole columns: arithmetic, comparisons and a few functions. They never run as Python."""

import ast
import operator
import re
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache, reduce
from typing import Any, cast

import numpy as np
from simpleeval import SimpleEval

from setpoint.common.errors import InputError, suggestion
from setpoint.common.names import find
from setpoint.common.tracing import Traced

LONGEST, DEEPEST = 2000, 50
Values = Mapping[str, Any]
Moment = Callable[[Any], np.datetime64]  # reads what is compared with time stamps

_FUNCTIONS: dict[str, tuple[Callable[..., Any], range]] = {
    "abs": (np.abs, range(1, 2)),
    "clip": (np.clip, range(3, 4)),
    "cos": (np.cos, range(1, 2)),
    "exp": (np.exp, range(1, 2)),
    "ln": (np.log, range(1, 2)),
    "log": (np.log, range(1, 2)),
    "log10": (np.log10, range(1, 2)),
    "max": (lambda *parts: reduce(np.maximum, parts), range(2, LONGEST)),
    "min": (lambda *parts: reduce(np.minimum, parts), range(2, LONGEST)),
    "sin": (np.sin, range(1, 2)),
    "sqrt": (np.sqrt, range(1, 2)),
    "where": (np.where, range(3, 4)),
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide, ast.Pow: np.power,
    ast.Mod: np.mod, ast.USub: np.negative, ast.UAdd: np.positive, ast.Not: lambda value: 1.0 - (value != 0),
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.Eq: operator.eq, ast.NotEq: operator.ne,
}  # fmt: skip
_NODES = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.And, ast.Or, ast.Compare, ast.Name, ast.Load, *_OPERATORS)
_TOKEN = re.compile(
    r"""`(?P<ticked>[^`]*)` | (?P<text>'[^']*'|"[^"]*") | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
        | (?P<keyword>(?:and|or|not)\b) | (?P<call>[^\W\d]\w*)(?=\s*\() | (?P<name>[^\W\d]\w*)
        | (?P<sign>[\^≤≥−×\n\#]|(?<![<>=!])=(?!=))""",
    re.VERBOSE,
)
_SIGNS = {"^": "**", "≤": "<=", "≥": ">=", "−": "-", "×": "*", "=": "==", "\n": " ", "#": "?"}


def _as_array(value: Any) -> Any:
    return value if isinstance(value, Traced) else np.asarray(value)


class _OverColumns(SimpleEval):
    """Logic and comparisons element by element, with 1 for true and 0 for false."""

    moment: Moment | None = None

    def _eval_boolop(self, node: ast.BoolOp) -> Any:
        join = np.logical_and if isinstance(node.op, ast.And) else np.logical_or
        return 1.0 * reduce(join, map(self._eval, node.values))

    def _eval_compare(self, node: ast.Compare) -> Any:
        sides = [self._eval(side) for side in (node.left, *node.comparators)]
        if self.moment and any(_as_array(side).dtype.kind == "M" for side in sides):
            sides = [self.moment(side) if isinstance(side, str | float) else side for side in sides]
        if len({_as_array(side).dtype.kind in "OUT" for side in sides}) > 1:
            raise TypeError("text is compared with a number")
        links = zip(node.ops, sides, sides[1:], strict=False)
        return 1.0 * reduce(np.logical_and, (_OPERATORS[type(op)](left, right) for op, left, right in links))


class Formula:
    """A checked formula. `names` lists the columns that it reads, as the user typed them."""

    def __init__(self, text: str) -> None:
        if len(text) > LONGEST:
            raise InputError(f"A formula has {len(text):,} characters; the limit is {LONGEST:,}.")
        self.text = text
        self.names: list[str] = []
        try:
            with warnings.catch_warnings(action="ignore"):
                self.tree = ast.parse(_TOKEN.sub(self._rewrite, text).strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise self._refusal(f"it cannot be read. {_hint(text)}") from error
        self.tree = self._checked(self.tree, 0)

    def __call__(self, values: Values, moment: Moment | None = None) -> np.ndarray:
        """The formula's value on each row; a scalar if it names no column."""
        return self._evaluate(self.tree, values, moment)

    @property
    def texts(self) -> list[str]:
        return [token[0][1:-1] for token in _TOKEN.finditer(self.text) if token["text"]]

    def comparisons(self) -> list[tuple[ast.expr, type[ast.cmpop], ast.expr]]:
        """The comparisons that must all hold, as left side, operator and right side; empty for any other formula."""
        tree = self.tree
        parts = tree.values if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And) else [tree]
        chains = [part for part in parts if isinstance(part, ast.Compare)]
        if len(chains) < len(parts):
            return []
        return [
            (left, type(op), right)
            for chain in chains
            for op, left, right in zip(chain.ops, (chain.left, *chain.comparators), chain.comparators, strict=False)
        ]

    def bounds(self) -> list[tuple[str, bool, float]]:
        """Each comparison of a name with a number: the name, whether it is bounded from above, and the number."""
        found = []
        for left, kind, right in self.comparisons():
            for name, mark, upper in ((left, right, (ast.Lt, ast.LtE)), (right, left, (ast.Gt, ast.GtE))):
                if isinstance(name, ast.Name) and kind not in (ast.Eq, ast.NotEq):
                    with suppress(ValueError):  # the other side is no plain number
                        found.append((self.names[int(name.id[1:])], kind in upper, float(ast.literal_eval(mark))))
        return found

    def conditions(self) -> list[str]:
        """The parts that `and` joins, each as a formula of its own; any other formula is its only part."""
        if not (isinstance(self.tree, ast.BoolOp) and isinstance(self.tree.op, ast.And)):
            return [self.text]
        tree, typed = deepcopy(self.tree), {f"_{place}": f"`{name}`" for place, name in enumerate(self.names)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Name):
                node.id = typed.get(node.id, node.id)
        return [text for part in tree.values for text in formula(ast.unparse(part)).conditions()]

    def with_texts(self, spellings: Mapping[str, str]) -> str:
        """The formula as it was typed, with these quoted texts replaced."""

        def respell(token: re.Match[str]) -> str:
            return repr(spellings[token[0][1:-1]]) if token["text"] and token[0][1:-1] in spellings else token[0]

        return _TOKEN.sub(respell, self.text)

    def side(self, node: ast.expr, values: Values) -> np.ndarray:
        """The value of one side of a comparison."""
        return self._evaluate(node, values)

    def _evaluate(self, node: ast.expr, values: Values, moment: Moment | None = None) -> np.ndarray:
        where = f"Formula '{self.text}'"
        names = {f"_{place}": _as_array(values[find(name, values, where)]) for place, name in enumerate(self.names)}
        functions = {name: function for name, (function, _) in _FUNCTIONS.items()}
        evaluator = _OverColumns(_OPERATORS, functions, names)
        evaluator.moment = moment
        try:
            with np.errstate(all="ignore"):
                result = _as_array(evaluator.eval(self.text, node))
                if result.dtype.kind not in "fiub":
                    raise TypeError("the result is text")
                return result.astype(float, copy=False)
        except TypeError as error:
            if any(cells.dtype.kind == "M" for cells in names.values()):
                raise self._refusal("times can only be compared, in data.keep, as in t > '2024-01-25'.") from error
            raise self._refusal("it treats text as a number. Text can only be compared, as in kind == 'A'.") from error

    def _rewrite(self, token: re.Match[str]) -> str:
        """Python's spelling of a token. Names become placeholders, so that `yield` or `lambda` can be a column."""
        kind, text = token.lastgroup, token[token.lastgroup or 0]
        if kind in ("ticked", "name"):
            if text not in self.names:
                self.names.append(text)
            return f" _{self.names.index(text)} "
        if kind == "number":  # floats only: 9 ** 9 ** 9 overflows at once instead of filling the memory
            return f" {min(float(text), 1e308)!r} "
        return _SIGNS[text] if kind == "sign" else text.lower() if kind == "call" else text

    def _checked(self, node: Any, depth: int) -> Any:
        if depth > DEEPEST:
            raise self._refusal(f"it is nested more than {DEEPEST} deep.")
        if terms := _long_sum(node):
            node = _balanced_sum(terms)
        match node:
            case ast.Constant(value=float() | str()):
                return node
            case ast.Call(func=ast.Name(id=name), args=args, keywords=[]):
                if name not in _FUNCTIONS:
                    raise self._refusal(f"there is no function '{name}'. {suggestion(name, _FUNCTIONS)}")
                if len(args) not in _FUNCTIONS[name][1]:
                    raise self._refusal(f"{name}() does not take {len(args)} arguments.")
                node.args = [self._checked(arg, depth + 1) for arg in args]
                return node
        if not isinstance(node, _NODES):
            raise self._refusal("only arithmetic, comparisons, and, or, not and a few functions are allowed.")
        for field, child in ast.iter_fields(cast(ast.AST, node)):
            if isinstance(child, list):
                setattr(node, field, [self._checked(part, depth + 1) for part in child])
            elif isinstance(child, ast.AST):
                setattr(node, field, self._checked(child, depth + isinstance(child, ast.expr)))
        return node

    def _refusal(self, why: str) -> InputError:
        return InputError(f"Formula '{self.text if len(self.text) < 200 else self.text[:200] + '...'}': {why}")


def _hint(text: str) -> str:
    """The likeliest reason why a formula cannot be read."""
    if re.search(r"\d\s*%\s*($|[)<>=,*/]|and\b|or\b)", text):
        return "Leave out the % sign, and write the number in the column's own unit."
    deep = f" Nest at most {DEEPEST} deep." * (sum(map(text.count, "(-+*")) > DEEPEST)
    return f"Put a name with spaces or signs in `backticks`, and a category in 'quotes'.{deep}"


def _long_sum(node: ast.AST) -> list[ast.expr]:
    """The signed terms of a long sum, such as a recipe's: Python nests these one level a term, and users do not."""
    terms: list[ast.expr] = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        terms.append(node.right if isinstance(node.op, ast.Add) else ast.UnaryOp(ast.USub(), node.right))
        node = node.left
    return [node, *reversed(terms)] if len(terms) > 16 and isinstance(node, ast.expr) else []


def _balanced_sum(terms: list[ast.expr]) -> ast.expr:
    half = len(terms) // 2
    return ast.BinOp(_balanced_sum(terms[:half]), ast.Add(), _balanced_sum(terms[half:])) if half else terms[0]


@lru_cache(maxsize=1024)
def formula(text: str) -> Formula:
    return Formula(text)
