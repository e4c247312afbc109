"""Matching the names that a user typed to the table's columns."""

import re
import unicodedata
from collections.abc import Collection, Container

from setpoint.common.errors import InputError, suggestion
from setpoint.common.wording import quoted


def fold(name: str) -> str:
    """The name without what people do not notice: case, spaces and look-alike characters."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def matches(name: str, known: Collection[str]) -> list[str]:
    if name in known:
        return [name]
    folded = fold(name)
    return [option for option in known if fold(option) == folded]


def find(name: str, known: Collection[str], where: str, what: str = "column") -> str:
    """The known spelling of `name`. `where` tells the user which part of the study asked for it."""
    found = matches(name, known)
    if not found:
        raise InputError(f"{where}: there is no {what} '{name}'. {suggestion(name, known)}")
    if len(found) > 1:
        raise InputError(f"{where}: '{name}' could be any of {quoted(found)}. Spell it exactly.")
    return found[0]


def unused_name(name: str, taken: Container[str]) -> str:
    """A column that setpoint adds gives way to a user's column of the same name."""
    while name in taken:
        name += "_"
    return name


def words_of(name: str) -> list[str]:
    """`VarValue_2` has the words var, value and 2."""
    parted = re.sub(r"(?<=[a-zäöü])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", parted.casefold())
