"""Checks the category names in formulas. A misspelt one would silently match no row."""

import ast
from collections.abc import Collection, Iterator, Mapping

import pandas as pd

from setpoint.common.errors import Finding, InputError, suggestion
from setpoint.common.formula import formula
from setpoint.common.names import find, fold, matches
from setpoint.study.data import Data

Levels = Mapping[str, Collection[str]]


def spelt(text: str, levels: Levels, where: str) -> str:
    """The formula with each category spelt as in the data."""
    spellings = {
        typed: find(typed, levels[column], f"{where}, in the column '{column}'", "category")
        for column, typed in _unknown(text, levels)
    }
    respelt = formula(text).with_texts(spellings)
    for column, typed in _unknown(respelt, levels):  # two columns spell one word differently
        raise InputError(f"{where}: '{column}' is never '{typed}'. {suggestion(typed, levels[column])}")
    return respelt


def require_quotes(text: str, known: Collection[str], levels: Levels, where: str) -> None:
    """Without quotes, a category reads as a column, or as arithmetic on several."""
    names = formula(text).names
    unknown = [name for name in names if not matches(name, known)]
    for column in (column for name in names for column in matches(name, levels)):
        for level in sorted(levels[column], key=len, reverse=True):
            if fold(level) in fold(text) and any(fold(name) in fold(level) for name in unknown):
                raise InputError(f"{where}: in \"{text}\", put the category of '{column}' in quotes: '{level}'.")


def absent_categories(data: Data, frame: pd.DataFrame) -> Iterator[Finding]:
    """Only a warning, because `keep` and `derived` also meet later files, which may have the category."""
    for key, text in {"keep": data.keep, **{f"derived.{name}": text for name, text in data.derived.items()}}.items():
        if not text:
            continue
        columns = [column for name in formula(text).names for column in matches(name, list(frame))]
        levels = {
            name: list(map(str, frame[name].dropna().unique())) for name in columns if frame[name].dtype.kind == "O"
        }
        for column, typed in _unknown(text, levels):
            message = f"data.{key}: '{column}' is never exactly '{typed}' in this table."
            yield Finding("category_absent", f"{message} {suggestion(typed, levels[column])}")


def _unknown(text: str, levels: Levels) -> Iterator[tuple[str, str]]:
    """Each column and text that are tested for equality, where the column has no such level."""
    rule = formula(text)
    for node in (node for node in ast.walk(rule.tree) if isinstance(node, ast.Compare)):
        for op, left, right in zip(node.ops, (node.left, *node.comparators), node.comparators, strict=False):
            for side, other in ((left, right), (right, left)) if isinstance(op, ast.Eq | ast.NotEq) else ():
                match side, other:
                    case ast.Name(id=placeholder), ast.Constant(value=str(typed)) if typed:
                        columns = matches(rule.names[int(placeholder[1:])], levels)
                        yield from ((column, typed) for column in columns if typed not in levels[column])
