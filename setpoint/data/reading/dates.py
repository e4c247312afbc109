"""Stamps that are written as text, read in one format for the whole column."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from setpoint.data.reading.sheet import floats, mask, matching
from setpoint.data.reading.spelling import CLOCK, MONTHS, STAMP

ORDERS = {"day first": "cba", "month first": "cab", "year first": "abc"}  # which parts are year, month and day
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 60, "mez": 60, "cest": 120, "mesz": 120}
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)"
NOT_A_TIME = np.datetime64("NaT", "us")


@dataclass(frozen=True)
class Dates:
    by_order: dict[str, np.ndarray]  # the clock's readings under each order that is in question; NaT if illegible
    offsets: np.ndarray  # minutes ahead of UTC; NaN where the stamp does not say


def read_dates(text: pa.Array) -> Dates:
    with suppress(pa.ArrowInvalid):
        stamps = text.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
        return Dates({"year first": stamps}, np.full(len(text), np.nan))
    text = pc.replace_substring_regex(pc.utf8_lower(text), "[\u00a0\u202f]", " ")
    text = pc.replace_substring_regex(text, _COMPACT + r"[t _]?(\d\d):?(\d\d):?(\d\d)", r"\1-\2-\3 \4:\5:\6")
    text = pc.replace_substring_regex(text, _COMPACT + r"(?:[t _]?(\d\d):?(\d\d))?$", r"\1-\2-\3 \4:\5")
    parts = pc.extract_regex(pc.utf8_rtrim(text, " :"), STAMP)
    numbers = {name: _each(parts.field(name), _number) for name in "abc"}
    named = {name: matching(parts.field(name), "^[a-z]") for name in "ab"}
    long_year = matching(parts.field("a"), r"^\d{4}")
    time = _since_midnight(parts)
    by_order = {}
    for order, letters in ORDERS.items():
        # A month's name or a leading year leaves no doubt, so such a cell reads the same in every order.
        cases = [long_year, named["a"], named["b"]]
        year, month, day = (
            np.select(cases, [numbers[letter] for letter in sure], numbers[usual])
            for *sure, usual in zip("abc", "cab", "cba", letters, strict=True)
        )
        by_order[order] = np.where(mask(parts.is_valid()), _days(year, month, day) + time, NOT_A_TIME)
    if matching(parts.field("c"), r"^\d{4}").any() or not _shortest(by_order["year first"], by_order["day first"]):
        del by_order["year first"]
    return Dates(by_order, _each(parts.field("zone"), _offset))


def read_clock(text: pa.Array, elapsed: bool) -> np.ndarray:
    """Times of day. An `elapsed` time runs on past 24 hours, if its seconds show that it counts hours."""
    parts = pc.extract_regex(pc.utf8_lower(text), f"^{CLOCK.replace('1,2', '1,5', 1)}$")
    longest = np.where(elapsed & matching(parts.field("second"), "."), np.inf, 86400)
    return np.where(mask(parts.is_valid()), _since_midnight(parts, longest), np.timedelta64("NaT", "us"))


def best_orders(by_order: dict[str, np.ndarray]) -> list[str]:
    """Those that read most cells, without any that agrees with an earlier one throughout."""
    failures = {order: np.isnat(stamps).sum() for order, stamps in by_order.items()}
    orders: list[str] = []
    for order, stamps in by_order.items():
        known = any(np.array_equal(stamps, by_order[other], equal_nan=True) for other in orders)
        if failures[order] == min(failures.values()) and not known:
            orders.append(order)
    return orders


def is_regular(stamps: np.ndarray) -> bool:
    """The days follow each other at one step, apart from a weekend; or they are the firsts of months."""
    days = np.unique(stamps[~np.isnat(stamps)].astype("M8[D]"))
    steps = np.diff(days).astype(int)
    if len(steps) < 2:
        return bool(np.all(steps == 1))
    months = days.astype("M8[M]")
    if np.all(days == months) and np.all(stamps == stamps.astype("M8[D]")):
        steps = np.diff(months).astype(int)
    return bool(np.mean(steps == steps.min()) >= 0.7 and steps.max() <= 4 * steps.min() and steps.min() < 28)


def _shortest(stamps: np.ndarray, rival: np.ndarray) -> bool:
    """24/02/01 is a rare spelling, and in question only if the usual one scatters the rows over years."""
    stamps, rival = stamps[~np.isnat(stamps)], rival[~np.isnat(rival)]
    return len(stamps) > len(rival) or (len(stamps) == len(rival) > 0 and np.ptp(stamps) < np.ptp(rival))


def _each(text: pa.Array, convert: Callable[[str], float | None]) -> np.ndarray:
    """Each distinct text is converted once."""
    coded = text.fill_null("").dictionary_encode()
    return np.array([convert(word) for word in coded.dictionary.to_pylist()], float)[coded.indices.to_numpy()]


def _number(word: str) -> int:
    return int(word) if word.isdigit() else MONTHS.get(word[:4], MONTHS.get(word[:3], 0))


def _offset(zone: str) -> float:
    if not zone or zone in _ZONES:
        return _ZONES.get(zone, np.nan)
    digits = zone.lstrip("utcgm+-").replace(":", "")
    hours, minutes = (digits, 0) if len(digits) <= 2 else (digits[:-2], digits[-2:])
    return (-1 if "-" in zone else 1) * (60 * int(hours) + int(minutes))


def _days(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)
    months = ((year - 1970) * 12 + month - 1).astype(int).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1).astype(int)
    valid = (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months) & (year >= 1700) & (year <= 2200)
    return np.where(valid, days.astype("M8[us]"), NOT_A_TIME)


def _since_midnight(parts: pa.StructArray, longest: float | np.ndarray = 86400) -> np.ndarray:
    hour, minute = (_each(parts.field(name), _number) for name in ("hour", "minute"))
    second = floats(pc.utf8_lpad(pc.replace_substring(parts.field("second").fill_null(""), ",", "."), 1, "0"))
    half = _each(parts.field("half"), {"": np.nan, "a": 0, "p": 12}.get)
    hour = np.where(np.isnan(half) | (hour > 12), hour, hour % 12 + half)
    seconds = 3600 * hour + 60 * minute + second
    valid = (seconds <= longest) & (minute < 60) & (second < 61)
    return np.where(valid, np.round(seconds * 1e6).astype("m8[us]"), np.timedelta64("NaT", "us"))
