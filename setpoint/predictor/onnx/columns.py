"""From the graph's inputs to raw values, and on to derived ones."""

import ast
from functools import reduce

import numpy as np

from setpoint.common.columns import UNSEEN, Columns
from setpoint.common.errors import InputError
from setpoint.common.formula import _FUNCTIONS, _OPERATORS, Formula, formula
from setpoint.common.names import find, fold
from setpoint.predictor.onnx.graph import DOUBLE, FLOAT, INT, Tensor


def as_typed(single: Tensor) -> Tensor:
    """The short decimal that a float32 stands for, if there is one: 0.1 must not lie above a limit of 0.1."""
    best = value = single.cast(DOUBLE)
    exponent = np.floor(np.log10(abs(value) + 1e-30))
    for digits in (7, 6):
        scale = 10.0 ** np.clip(digits - 1 - exponent, 0, 22)
        decimal = np.rint(value * scale) / scale
        best = np.where(decimal.cast(FLOAT) == value, decimal, best)
    return best


def within_ranges(columns: Columns, names: list[str], values: Tensor) -> Tensor:
    low, high = columns.limits_of(names)
    return np.where(np.isfinite(values) & (values >= low) & (values <= high), values, np.nan)


def codes(columns: Columns, name: str, text: Tensor) -> Tensor:
    """ONNX cannot fold text, so the usual spellings of each level are listed."""
    spellings = (str, fold, str.lower, str.upper, str.title, str.capitalize)
    keys = sorted({spell(level) for level in columns.levels[name] for spell in spellings})
    return text.graph.op(
        "LabelEncoder",
        text,
        kind=INT,
        domain="ai.onnx.ml",
        keys_strings=keys,
        values_int64s=columns.codes(name, keys).astype(int).tolist(),
        default_int64=int(UNSEEN),
    )


def to_inputs(columns: Columns, raw: Tensor) -> Tensor:
    if columns.inputs == columns.sources:
        return raw
    known = list(dict.fromkeys([*columns.sources, *columns.derived]))
    values = {name: raw[:, place : place + 1] for place, name in enumerate(columns.sources)}

    def column(name: str) -> Tensor:
        if name not in values:
            own = formula(columns.derived[name])
            parts = [find(part, known, f"data.derived.{name}") for part in own.names]
            operands = [(column(part), columns.levels.get(part)) for part in parts]
            with np.errstate(all="ignore"):
                values[name] = _Translation(own, operands).number(own.tree) + np.zeros_like(raw[:, :1])
        return values[name]

    x = np.hstack([column(name) for name in columns.inputs])
    return np.where(np.isfinite(x), x, np.nan)


class _Translation:
    """Of one formula. Text is replaced by its place in alphabetical order, which compares in the same way."""

    def __init__(self, own: Formula, operands: list[tuple[Tensor, tuple[str, ...] | None]]) -> None:
        self.text = own.text
        self.operands = {f"_{place}": operand for place, operand in enumerate(operands)}
        constants = [node.value for node in ast.walk(own.tree) if isinstance(node, ast.Constant)]
        levels = [level for _, levels in operands for level in levels or ()]
        self.words = sorted({"?", *levels, *(value for value in constants if isinstance(value, str))})

    def number(self, node: ast.expr) -> Tensor:
        match node:
            case ast.Constant(value=float(value)):
                return value
            case ast.Name(id=name) if self.operands[name][1] is None:
                return self.operands[name][0]
            case ast.UnaryOp(op=op, operand=operand):
                return _OPERATORS[type(op)](self.number(operand))
            case ast.BinOp(left=left, op=op, right=right):
                return _OPERATORS[type(op)](self.number(left), self.number(right))
            case ast.BoolOp(op=op, values=parts):
                join = np.logical_and if isinstance(op, ast.And) else np.logical_or
                return 1.0 * reduce(join, map(self.number, parts))
            case ast.Compare(left=left, ops=ops, comparators=others):
                sides = [self._side(side) for side in (left, *others)]
                links = zip(ops, sides, sides[1:], strict=False)
                return 1.0 * reduce(np.logical_and, (_OPERATORS[type(op)](a, b) for op, a, b in links))
            case ast.Call(func=ast.Name(id=name), args=args):
                return _FUNCTIONS[name][0](*map(self.number, args))
        raise InputError(f"Formula '{self.text}' cannot be exported: text can only be compared, as in kind == 'A'.")

    def _side(self, node: ast.expr) -> Tensor:
        match node:
            case ast.Constant(value=str(word)):
                return float(self.words.index(word))
            case ast.Name(id=name) if levels := self.operands[name][1]:
                code = self.operands[name][0]
                return code.graph.number([self.words.index(word) for word in (*levels, "?")])[code]
        return self.number(node)
