"""Which regions of a page are the study's table, and what the user is told of the others."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from setpoint.common.errors import InputError
from setpoint.common.names import fold
from setpoint.common.wording import count
from setpoint.data.reading.options import ReadOptions
from setpoint.data.reading.regions import WORDS, Page, Region
from setpoint.data.reading.sheet import Sheet

RIVAL_ROWS = 10  # a block of statistics has the table's names too, but fewer rows than this


def merit(region: Region, options: ReadOptions) -> tuple[int, bool, int]:
    return len(options.named & region.words), region.is_table, region.rows * len(region.columns)


def read_chosen(
    page: Page, regions: list[Region], read: Callable[[Region], Sheet], label: str, options: ReadOptions
) -> list[Sheet]:
    """The table that has most of the study's names, or else most cells, and all that repeat its header."""
    best = max(regions, key=lambda region: merit(region, options))
    known = merit(best, options)[0]
    tables = [each for each in regions if each.is_table or each is best or merit(each, options)[0] == known > 0]
    key, listing = f"{options.section}.table", _listing(tables)
    if asked := _asked_for(tables, label, options):
        chosen = [region for region in tables if region in asked]
    else:
        chosen = [region for region in regions if region is best or region.header == best.header != frozenset()]
        rows = sum(region.rows for region in chosen)
        for rival in (region for region in tables if region not in chosen and merit(region, options)[0] == known):
            if 2 * rival.rows >= rows or (known and rival.rows >= RIVAL_ROWS):
                raise InputError(f"{label} holds {listing}. Choose one, as in {key}: 1, or several to stack.")
    sheets = list(map(read, chosen))
    if not asked and any(region not in chosen for region in tables):
        sheets[0].note("table_chosen", f"{label} holds {listing}. Table {tables.index(best) + 1} is read; see {key}.")
    elif not asked and len({region.title for region in chosen}) > 1:
        sheets[0].note("tables_stacked", f"{label} holds {listing}. They are read as one; {key} chooses among them.")
    for region in regions:
        if region.start > chosen[0].start and region not in chosen and region not in tables:
            lines = np.flatnonzero(page.kinds[region.start : region.stop] > WORDS) + region.start + 1
            sheets[0].rejected += [(label, int(line), "below the table") for line in lines]
    return sheets


def require_one_record(frame: pd.DataFrame, sheet: Sheet, options: ReadOptions) -> None:
    """Two logs of the same hours under one header are two units, unless a column says which is which."""
    stamps, labels = list(frame.select_dtypes(["datetime", "datetimetz"])), list(frame.select_dtypes("str"))
    bounds = [*sheet.starts, len(frame)]
    for place in range(1, len(sheet.files)) if stamps and not (options.to_predict or options.source.table) else ():
        if sheet.files[place] != sheet.files[place - 1]:
            continue
        earlier, later = (frame[bounds[at] : bounds[at + 1]] for at in (place - 1, place))
        times = earlier[stamps[0]].dropna()
        is_log = times.is_unique and (times.is_monotonic_increasing or times.is_monotonic_decreasing)
        told_apart = any(earlier[name].nunique() and not earlier[name].isin(later[name]).any() for name in labels)
        overlapping = later[later[stamps[0]].between(times.min(), times.max())]
        differing = (~pd.concat([earlier, overlapping]).duplicated())[len(earlier) :].sum()
        if is_log and not told_apart and 2 * differing > min(len(earlier), len(later)):
            raise InputError(
                f"{sheet.place(bounds[place])}: a second table begins, with the same header and other readings for "
                f"the same times. Choose one, as in {options.section}.table: 1, or several to stack."
            )


def _asked_for(tables: list[Region], label: str, options: ReadOptions) -> list[Region]:
    chosen = []
    for wanted in options.source.table:
        found = [
            region for place, region in enumerate(tables, 1) if fold(str(wanted)) in (str(place), fold(region.title))
        ]
        if not found and not options.to_predict:
            raise InputError(f"{options.section}.table: there is no '{wanted}'. {label} holds {_listing(tables)}.")
        chosen += found
    return chosen


def _listing(tables: list[Region]) -> str:
    titles = [f"'{region.title[:40]}', " if region.title else "" for region in tables[:6]]
    entries = [f"{place + 1} ({title}{count(tables[place].rows, 'row')})" for place, title in enumerate(titles)]
    return f"{count(len(tables), 'table')}: {', '.join(entries)}{', ...' * (len(tables) > len(titles))}"
