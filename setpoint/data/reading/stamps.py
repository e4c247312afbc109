"""Columns of time stamps: the study's own, which must be legible, and any others."""

import re
from contextlib import nullcontext, suppress
from itertools import pairwise
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
import pyarrow as pa

from setpoint.common.errors import InputError
from setpoint.common.names import fold, words_of
from setpoint.common.timeline import localise
from setpoint.data.reading.dates import Dates, best_orders, is_regular, read_clock, read_dates
from setpoint.data.reading.numbers import read_numbers
from setpoint.data.reading.options import ReadOptions
from setpoint.data.reading.sheet import Cells, Sheet, matching
from setpoint.data.reading.spelling import STATUS, TIME_OF_DAY, is_value, kind_of

OFFSET = "offset of all stamps, in minutes"  # among a table's dialect
SECONDS_IN = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400, "excel": 86400}
EXCEL_1970, EXCEL_2100 = 25569, 73051
_OTHER_UNITS = {"ms", "min", "mins", "minutes", "h", "hr", "hrs", "hours", "d", "day", "days"}
_DAY = np.timedelta64(1, "D")


def in_zone(clock: np.ndarray, offsets: np.ndarray, name: str, sheet: Sheet, options: ReadOptions) -> pd.Series:
    """Stamps with offsets are in UTC unless the study names a zone. Without either, they have no zone."""
    stated, key = ~np.isnan(offsets) & ~np.isnat(clock), f"{options.section}.timezone"
    unstated = ~stated & ~np.isnat(clock)
    if not options.source.timezone and not stated.any():
        return pd.Series(clock)
    utc = pd.Series(clock - np.nan_to_num(offsets).astype("m8[m]")).dt.tz_localize("UTC")
    if not options.source.timezone:
        if unstated.any():
            raise InputError(
                f"{sheet.place(int(unstated.argmax()))}: '{name}' has no offset, unlike others. Set {key}."
            )
        if np.ptp(offsets[stated]) == 0 and options.section == "data":
            sheet.dialect[OFFSET] = str(offsets[stated][0])
        return utc
    try:
        zone = ZoneInfo(options.source.timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"{key}: '{options.source.timezone}' is not known. Write it like Europe/Berlin.") from None
    local, unsure = localise(np.where(unstated, clock, np.datetime64("NaT")), zone)
    if (skipped := unstated & local.isna().to_numpy()).any() and not options.lenient:
        row = int(skipped.argmax())
        raise InputError(
            f"{sheet.place(row)}: {pd.Timestamp(clock[row])} in '{name}' never came in {zone.key}, as the clocks went "
            f"forward. If this clock ignores summer time, set {key} to a fixed zone, such as Etc/GMT-1 for UTC+1."
        )
    if unsure:
        message = f"'{name}' does not show which pass of the repeated autumn hour is meant ({sheet.place(unsure[0])})"
        sheet.note("repeated_hour", f"{message}; the first is assumed.")
    return local.mask(stated, utc.dt.tz_convert(zone))


def stamp_columns(sheet: Sheet, options: ReadOptions) -> dict[str, pd.Series]:
    """A column that only held the time of day for a stamp leaves the sheet, unless the study names it."""
    reader = _Reader(sheet, options)
    columns = {}
    for name in [name for name in sheet.columns if fold(name) in options.stamps]:
        with nullcontext() if options.needs_time else suppress(InputError):
            columns[name] = reader.required(name)
    for name, following in pairwise([*sheet.columns, ""]):
        of_its_tag = (
            following and following not in columns and options.takes(following) and has_dates(sheet.columns[name])
        )
        if not (options.takes(name) or of_its_tag) or (name in reader.merged and fold(name) not in options.named):
            del sheet.columns[name]
    for name, cells in sheet.columns.items():
        if fold(name) not in options.stamps | options.numeric | options.text and has_dates(cells):
            try:
                columns[name] = reader.zoned(name, *reader.dated(name))
            except InputError as error:
                sheet.note("unread_stamps", f"'{name}' stays text. {error}")
    return columns


def _first(cells: Cells) -> list[str]:
    return [word for word in cells.text[:20].to_pylist() if kind_of(word) != "status"]


def has_dates(cells: Cells) -> bool:
    dates = sum(kind_of(word) == "stamp" and not re.match(TIME_OF_DAY, word.lower()) for word in _first(cells))
    return 2 * dates > len(_first(cells)) and 2 * len(cells.at) > cells.filled().sum()


def _has_clocks(cells: Cells) -> bool:
    return 2 * sum(bool(re.match(TIME_OF_DAY, word.lower())) for word in _first(cells)) > len(_first(cells))


class _Reader:
    def __init__(self, sheet: Sheet, options: ReadOptions) -> None:
        self.sheet, self.options, self.key = sheet, options, f"{options.section}.time_format"
        self.format = options.source.time_format
        self.order: str | None = None  # that of the columns read so far
        self.merged: set[str] = set()  # times of day that have become part of a stamp

    def zoned(self, name: str, clock: np.ndarray, offsets: np.ndarray) -> pd.Series:
        return in_zone(clock, offsets, name, self.sheet, self.options)

    def required(self, name: str) -> pd.Series:
        cells, names = self.sheet.columns[name], list(self.sheet.columns)
        beside = [other for other in names[max(0, names.index(name) - 1) :][:3] if other != name]
        no_offsets = np.full(len(cells), np.nan)
        if _has_clocks(cells):
            if day := next((other for other in beside if has_dates(self.sheet.columns[other])), None):
                return self.zoned(name, self.dated(day)[0].astype("M8[D]") + self._clocks(name), no_offsets)
            clock = self._clocks(name, elapsed=True)
            midnights = np.cumsum(np.r_[False, np.diff(clock) < -np.timedelta64(12, "h")])
            return pd.Series(np.datetime64(0, "us") + clock + midnights * _DAY)
        if (self.format or "seconds") in SECONDS_IN and (counted := self._counted(name)) is not None:
            return counted
        clock, offsets = self.dated(name)
        hours = next((other for other in beside if _has_clocks(self.sheet.columns[other])), None)
        if hours and not np.any(clock > clock.astype("M8[D]")):
            clock = clock + self._clocks(hours)
            self.merged.add(hours)
        return self.zoned(name, clock, offsets)

    def dated(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        text = self._text(name)
        dates = read_dates(text)
        if self.format and self.format not in SECONDS_IN:
            # The format is binding where it fits. Cells that a workbook or database holds as real dates need none.
            formatted = self._formatted(text)
            whole = np.isnat(formatted.by_order["given"]).sum() == text.null_count
            told = re.search(r"%[dmyY]", self.format)
            self.order = told and {"%d": "day first", "%m": "month first"}.get(told[0], "year first")
            fits = self.order in dates.by_order and np.isnat(dates.by_order[self.order]).sum() == text.null_count
            if whole or self.order not in dates.by_order or (self.options.to_predict and not fits):
                legible = [np.isnat(next(iter(each.by_order.values()))).sum() for each in (formatted, dates)]
                dates = formatted if legible[0] <= legible[1] else dates
            else:
                dates = Dates({self.order: dates.by_order[self.order]}, dates.offsets)
        orders = best_orders(dates.by_order)
        self._require_legible(name, text, np.isnat(dates.by_order[orders[0]]))
        rivals = list(dates.by_order.values())
        if len(orders) == 1 and len(rivals) > 1 and not np.array_equal(rivals[0], rivals[1], equal_nan=True):
            self.order = orders[0]
        order = orders[0] if len(orders) == 1 else self._settle(name, text, dates, orders)
        if order == self.order:
            self.sheet.dialect[self._dialect_key(text)] = order
        return dates.by_order[order], dates.offsets

    def _dialect_key(self, text: pa.Array) -> str:
        """01.06.2017 says nothing about 01/06/2017, which another program wrote."""
        first = "".join(text.drop_null()[:1].to_pylist())
        return f"{self.options.section}: dates with '{first.lstrip('0123456789')[:1]}'"

    def _settle(self, name: str, text: pa.Array, dates: Dates, orders: list[str]) -> str:
        if self.order and self.order in orders:
            return self.order
        one, other = (dates.by_order[order] for order in orders[:2])
        row = int(np.argmax((one != other) & ~np.isnat(one)))
        regular = [order for order in orders if is_regular(dates.by_order[order])]
        if len(regular) != 1 and (usual := self.options.dialect.get(self._dialect_key(text))) in orders:
            self.order = usual
            self.sheet.note("date_order", f"'{name}' reads both ways; it is read {usual}, as in training.")
            return usual
        if len(regular) != 1:
            raise InputError(
                f"{self.sheet.place(row)}: '{text[row]}' in '{name}' may be {orders[0]} or {orders[1]}. "
                f"Set {self.key}, such as '%d/%m/%Y %H:%M' or '%m/%d/%Y %H:%M'."
            )
        self.order = regular[0]
        message = f"'{name}' is read {self.order}, as only that gives a regular series; {self.key} overrides it."
        self.sheet.note("date_order", message)
        return self.order

    def _formatted(self, text: pa.Array) -> Dates:
        zoned = bool(re.search("%[zZ]", self.format or ""))
        try:
            stamps = pd.to_datetime(text.to_pandas(), format=self.format, errors="coerce", utc=True)
        except (ValueError, re.error) as error:
            raise InputError(f"{self.key}: {error}") from None
        return Dates(
            {"given": stamps.dt.tz_localize(None).to_numpy("M8[us]")}, np.full(len(text), 0 if zoned else np.nan)
        )

    def _counted(self, name: str) -> pd.Series | None:
        """Time as a number: since 1970, as Excel's days, or in seconds from any start."""
        cells = self.sheet.columns[name]
        if any(kind_of(word) != "number" or not is_value(word) for word in _first(cells)):
            return None
        readings, values = read_numbers(cells.text), cells.numbers.copy()
        values[cells.at] = readings.values(self.options.source.decimal or min(readings.marks, default="."))
        self._require_legible(name, self._text(name), ~np.isfinite(values))
        low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
        if not self.format and any(1900 * size <= low <= high < 2100 * size for size in (1e4, 1e8, 1e10)):
            return None  # digits such as 20240131
        unit = self.format or ("excel" if EXCEL_1970 < low <= high < EXCEL_2100 else "seconds")
        said = _OTHER_UNITS.intersection(words_of(f"{name} {self.sheet.units.get(name, '')}"))
        if said and not self.format and unit == "seconds" and low < 1e8 and self.options.source.counts_time:
            raise InputError(f"'{name}' seems not to count seconds. Set {self.key} to one of {', '.join(SECONDS_IN)}.")
        per_second = next((size for size in (1e9, 1e6, 1e3) if low > 1e8 * size and not self.format), 1)
        seconds = (values - EXCEL_1970 * (unit == "excel")) * SECONDS_IN[unit] / per_second
        self._require_legible(name, self._text(name), beyond := np.abs(seconds) > 7e9)
        seconds[beyond] = np.nan
        if not self.format and len(values):
            meaning = "Excel's days" if unit == "excel" else "time since 1970" if low > 1e8 else "seconds"
            choices = f"{self.key} may be {', '.join(SECONDS_IN)}"
            self.sheet.note("numeric_time", f"'{name}' holds numbers, which are read as {meaning}; {choices}.")
        if unit == "excel":  # its days are often written with too few digits to hit the second
            return self.zoned(name, np.round(seconds).astype("M8[s]").astype("M8[us]"), np.full(len(values), np.nan))
        clock = np.round(seconds * 1e6).astype("M8[us]")
        return self.zoned(name, clock, np.zeros(len(clock))) if self.options.source.timezone else pd.Series(clock)

    def _clocks(self, name: str, elapsed: bool = False) -> np.ndarray:
        clock = read_clock(text := self._text(name), elapsed)
        self._require_legible(name, text, np.isnat(clock))
        return clock

    def _text(self, name: str) -> pa.Array:
        cells = self.sheet.columns[name]
        text = cells.without_text(matching(cells.text, STATUS))
        if (
            len(cells.at)
            or np.any(np.nan_to_num(cells.numbers, posinf=0.5) % 1)
            or np.any(np.abs(cells.numbers) > 1e18)
        ):
            return text.as_text()
        return pa.array(cells.numbers, from_pandas=True).cast(pa.int64(), safe=False).cast(cells.text.type)

    def _require_legible(self, name: str, text: pa.Array, failed: np.ndarray) -> None:
        if (failed := failed & text.is_valid().to_numpy(zero_copy_only=False)).any() and not self.options.lenient:
            row = int(failed.argmax())
            problem = f"does not fit {self.key}" if self.format else "is not a time in the column's format"
            advice = "" if self.format else f" Correct the cell, or set {self.key}."
            raise InputError(f"{self.sheet.place(row)}: '{text[row]}' in '{name}' {problem}.{advice}")
