"""Columns that say whether a reading is good, read by what their marks mean."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from setpoint.common.columns import level_name
from setpoint.common.names import fold, matches, words_of
from setpoint.common.wording import count, quoted
from setpoint.data.table import Table

_GOOD = re.compile(r"good|ok|okay|valid|validity|validated|normal|gut|gültig|fehlerfrei|bon|g")
_BAD = re.compile(
    r"bad|fail|failed|failure|err|errors?|faulty?|invalid|uncertain|questionable|suspect|doubtful|unreliable|stale|nok|b"
    r"|timeout|offline|disconnected|lost|missing|schlecht|fehler|ungültig|störung|gestört"
)
_NEEDED = re.compile(r"data|value|signal|sample|comm|communication|connected|connection")  # bad if they are lacking
_NEGATION = {"no", "not", "non", "without", "kein", "keine", "nicht", "ohne"}
_QUALITY = {"quality", "qual", "q", "qc", "qf", "qualität", "integrity", "dataintegrity"}
_STATE = {"status", "state", "flag", "flags"}
_FILLERS = {"is", "code", "detail", "data", "value", "var", "tag", "opc", "item", "point", "string", "text", "id"}
_TRUTHS = {"true": 1, "yes": 1, "y": 1, "wahr": 1, "ja": 1, "false": 0, "no": 0, "n": 0, "falsch": 0, "nein": 0}
_REPEAT = re.compile(r"(?: \(\d+\)|\.\d+)$")  # what the reader, or pandas, adds to a name that is used twice
_UNIT = re.compile(r"\[.*\]|\(\D.*\)")
MOST_MARKS = 50
OPC_GOOD, OPC_UA_UNCERTAIN = range(192, 220), 2**30  # classic OPC's good codes, and OPC UA's first doubtful one


def verdict(text: str) -> bool | None:
    """Whether the words say good or bad. The first that judges decides, as in `Good_NoError`; `no error` is good."""
    words = words_of(text)
    for place, word in enumerate(words):
        negated = bool(_NEGATION.intersection(words[:place]) or {"free", "none"}.intersection(words[place + 1 :]))
        if (good := bool(_GOOD.fullmatch(word) or (negated and _NEEDED.fullmatch(word)))) or _BAD.fullmatch(word):
            return good != negated
    return None


def is_flag_name(name: str) -> bool:
    words = [word for word in words_of(name) if not word.isdigit() and word not in _FILLERS]
    return bool(words) and all(word in _QUALITY | _STATE or (word[1:] and verdict(word) is not None) for word in words)


def may_be_flag(name: str) -> bool:
    """Also one that begins with the name of its column."""
    return any(map(is_flag_name, words_of(name)))


def without_bad_readings(table: Table, value: str, flag: str, tags: pd.Series | None = None) -> Table:
    """`tags` part the readings of a long export, which are in time order."""
    marks, values = table.frame[flag], table.frame[value]
    codes, spellings = pd.factorize(marks, use_na_sentinel=False)
    spelt = [level_name(mark) for mark in spellings]
    previous = values.shift() if tags is None else values.groupby(tags).shift()
    # What a historian writes in place of a reading: nothing, zero, or the last one again.
    placeholders = (values.isna() | values.eq(0) | values.eq(previous)).groupby(codes).mean().to_numpy()
    verdicts = _verdicts(spelt, flag, np.bincount(codes), placeholders)
    if unknown := [mark for mark, good in zip(spelt, verdicts, strict=True) if good is None]:
        message = f"It is not known whether {quoted(unknown)} in '{flag}' marks a bad reading; the readings are kept."
        table = table.noting("unknown_quality", message)
    if not (bad := np.array([good is False for good in verdicts])[codes]).any():
        return table
    listed = quoted(mark for mark, good in zip(spelt, verdicts, strict=True) if good is False)
    message = f"{count(bad.sum(), 'reading')} marked {listed} in '{flag}' count as missing."
    return table.blanking({value: bad}, f"marked {listed} in '{flag}'").noting("bad_quality", message)


def _verdicts(marks: list[str], name: str, sizes: np.ndarray, placeholders: np.ndarray) -> list[bool | None]:
    """Good, bad or unknown, for each distinct mark."""
    numbers = [_code(mark) for mark in marks]
    codes = {number for number in numbers if number is not None}
    one_is_good = next(
        (good for word in reversed(words_of(name)) if word[1:] and (good := verdict(word)) is not None), None
    )

    def meaning(mark: str, number: float | None) -> bool | None:
        if number is None:
            return verdict(mark)
        if any(abs(code) >= OPC_UA_UNCERTAIN for code in codes):
            return 0 <= number < OPC_UA_UNCERTAIN
        if any(code in OPC_GOOD for code in codes):
            return number % 256 in OPC_GOOD  # the high byte is the vendor's
        if one_is_good is not None and (1 in codes or len(codes) == 1):
            return number == one_is_good
        return None

    verdicts = list(map(meaning, marks, numbers))
    # 0 is good in some systems and bad in others. The good mark is the usual one among those with real readings.
    usual = max(range(len(marks)), key=lambda at: (verdicts[at] is not False, placeholders[at] < 1, sizes[at]))
    for place in (place for place, good in enumerate(verdicts) if good is None):
        if place == usual:
            verdicts[place] = True
        elif numbers[place] is not None or placeholders[place] == 1 > placeholders[usual]:
            verdicts[place] = False
        elif not marks[place]:
            verdicts[place] = True
    return verdicts


def _code(mark: str) -> float | None:
    if re.fullmatch(r"-?\d+(\.\d*)?(e\+\d+)?|0x[\da-f]+", mark := mark.casefold()):
        return int(mark, 16) if "x" in mark else float(mark)
    return _TRUTHS.get(mark)


def apply_flags(table: Table, named: Collection[str], trained_with: Mapping[str, str] | None) -> Table:
    """In a table with a column for each tag. A flag then leaves the table, unless it is among the `named` columns.

    `trained_with` is the dialect of a model's training table. One that took a flag for a plain input still gets that.
    """
    names = list(table.frame)
    for flag in filter(may_be_flag, names):
        entry, is_named = f"flag {fold(flag)}", matches(flag, named)
        if is_named and trained_with is not None and entry not in trained_with:
            continue
        if (value := _flagged_column(flag, names)) and value in table.frame and _holds_flags(table.frame, flag, value):
            table = replace(without_bad_readings(table, value, flag), dialect=table.dialect | {entry: value})
            table = table if is_named else table.without_columns([flag])
    return table


def _flagged_column(flag: str, names: list[str]) -> str | None:
    """`feed quality` is about `feed`, `feed.Q` about `feed.Value`, and each of several `Quality` about its left."""
    words = words_of(_UNIT.sub("", flag))
    for name in sorted((name for name in names if name != flag), key=len, reverse=True):
        own = [word for word in words_of(_UNIT.sub("", name)) if word not in _FILLERS]
        rest = (
            words[len(own) :] if words[: len(own)] == own else words[: -len(own)] if words[-len(own) :] == own else []
        )
        if own and not may_be_flag(name) and is_flag_name(" ".join(rest)) and all(map(str.isalpha, rest)):
            return name
    stem = fold(_REPEAT.sub("", flag))
    repeated = sum(fold(_REPEAT.sub("", name)) == stem for name in names) > 1
    return names[names.index(flag) - 1] if is_flag_name(flag) and repeated and names.index(flag) else None


def _holds_flags(frame: pd.DataFrame, flag: str, value: str) -> bool:
    """Steam has a quality too, and a pump a status, and neither says that a reading is bad."""
    marks = [level_name(mark) for mark in frame[flag].dropna().unique()[:MOST_MARKS]]
    if frame[value].dtype.kind != "f" or len(marks) == MOST_MARKS:
        return False
    codes = {code for mark in marks if (code := _code(mark)) is not None}
    if not codes:
        return any(verdict(mark) is not None for mark in marks if len(mark) > 1)
    is_opc = OPC_GOOD[0] in codes or max(codes) >= OPC_UA_UNCERTAIN
    is_vague = not set(filter(is_flag_name, words_of(flag))) - _STATE - {"q"}  # Q is also a flow, or a heat
    return all(code % 1 == 0 for code in codes) and (is_opc or (codes <= {0, 1} and not is_vague))
