"""Stamps that are written as text, read in one order of day and month for the whole column.

pandas reads the dates. Its `guess_datetime_format` is not used: it fails on two-digit years, and on AM and PM.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from setpoint.data.reading.sheet import floats, mask, matching
from setpoint.data.reading.spelling import CLOCK, MONTHS, STAMP

ORDERS = {"day first": "%d %m %Y", "month first": "%m %d %Y", "year first": "%Y %m %d"}
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 60, "mez": 60, "cest": 120, "mesz": 120}
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)"
_ENGLISH = ["?", "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]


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
    dates = pc.binary_join_element_wise(*(parts.field(name) for name in "abc"), pa.scalar(" ", text.type))
    dates, time = dates.fill_null("").dictionary_encode(), _since_midnight(parts)
    by_order = {
        order: _days(dates.dictionary.to_pylist(), form)[dates.indices.to_numpy()] + time
        for order, form in ORDERS.items()
    }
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


def _offset(zone: str) -> float:
    if not zone or zone in _ZONES:
        return _ZONES.get(zone, np.nan)
    digits = zone.lstrip("utcgm+-").replace(":", "")
    hours, minutes = (digits, 0) if len(digits) <= 2 else (digits[:-2], digits[-2:])
    return (-1 if "-" in zone else 1) * (60 * int(hours) + int(minutes))


def _days(dates: list[str], form: str) -> np.ndarray:
    """A month's name or a leading year of four digits leaves no doubt, so such a date reads the same in every form."""
    english = pd.Series(dates, dtype=object).str.replace(r"[^\d ]+", _english_month, regex=True)
    days = pd.Series(pd.NaT, english.index, "M8[us]")
    for each in ("%Y %m %d", "%Y %b %d", "%b %d %Y", "%d %b %Y", form):
        for year in ("%Y",) if each.startswith("%Y") and each != form else ("%Y", "%y"):
            days = days.fillna(pd.to_datetime(english, format=each.replace("%Y", year), errors="coerce"))
    return days.where(days.dt.year.between(1700, 2200)).to_numpy("M8[us]")


def _english_month(word: re.Match[str]) -> str:
    return _ENGLISH[MONTHS.get(word[0][:4], MONTHS.get(word[0][:3], 0))]


def _since_midnight(parts: pa.StructArray, longest: float | np.ndarray = 86400) -> np.ndarray:
    hour, minute = (_each(parts.field(name), lambda digits: int(digits or 0)) for name in ("hour", "minute"))
    second = floats(pc.utf8_lpad(pc.replace_substring(parts.field("second").fill_null(""), ",", "."), 1, "0"))
    half = _each(parts.field("half"), {"": np.nan, "a": 0, "p": 12}.get)
    hour = np.where(np.isnan(half) | (hour > 12), hour, hour % 12 + half)
    seconds = 3600 * hour + 60 * minute + second
    valid = (seconds <= longest) & (minute < 60) & (second < 61)
    return np.where(valid, np.round(seconds * 1e6).astype("m8[us]"), np.timedelta64("NaT", "us"))
