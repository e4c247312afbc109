"""Cutting a file or a sheet into regions: tables, and the blocks of settings that stand above and below them.

Neighbouring lines of one kind make a run. A run continues an earlier region if its columns are of the same kinds and
no header stands over it. Otherwise it begins a region, which may have a separator of its own.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pyarrow as pa

from setpoint.common.names import fold
from setpoint.data.reading.heading import is_comment
from setpoint.data.reading.separators import SAMPLE_LINES, Separator, find_separator, split
from setpoint.data.reading.sheet import matching
from setpoint.data.reading.spelling import is_units, is_value, kind_of

BLANK, WORDS, LABEL_FIRST, VALUE_FIRST = range(4)
MOST_RUNS = 300  # the longest, and the one after each, are looked at; the others continue what is above them
HEADER_LINES, SEARCHED_LINES, FEWEST_ROWS = 40, 300, 3
_VALUE = (
    r"(?:(?:[-+−] *)?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?%?|\d+[-/.](?:\d+|[A-Za-z]{3})[-/.]\d[^\t;|,]*|\d+:\d\d[\d:.]*)"
)
_END = r'[ "]*(?:[\t;|,]|\n?$)'
_KINDS = (  # the first that matches
    (r"^-?\d[\d.]*[\t;,]", VALUE_FIRST),  # the commonest case of the next, and three times as quick
    (rf'^[\s;|,"]*{_VALUE}(?:{_END}|\s+{_VALUE}(?:\s|$))', VALUE_FIRST),
    (rf'[\t;|,][ "]*{_VALUE}{_END}|^[^\t;|,]* (?:{_VALUE} +{_VALUE}|-?\d+\.\d+)(?:\s|$)', LABEL_FIRST),
    (r'[^\s;|,"]', WORDS),
)


def line_kinds(lines: pa.Array) -> np.ndarray:
    """Whatever separates the cells."""
    kinds, rest = np.full(len(lines), BLANK, np.int8), np.arange(len(lines))
    for pattern, kind in _KINDS:
        kinds[rest[found := matching(lines, pattern)]] = kind
        lines, rest = lines.filter(~found), rest[~found]
    return kinds


@dataclass(frozen=True)
class Page:
    """A text file, or one sheet of a workbook."""

    kinds: np.ndarray  # of each line
    lines: Callable[[int, int], list[str]]
    separator: str | None  # if it is known


@dataclass
class Region:
    start: int
    stop: int
    separator: Separator
    columns: list[str]  # "value", "label", or "" where the cells do not tell
    header: frozenset[str] = frozenset()  # the folded cells of the rows that name the columns
    words: frozenset[str] = frozenset()  # the folded cells that a study may know them by
    title: str = ""
    width: int = 0  # of the header
    rows: int = 0
    longest_run: int = 0

    @property
    def is_table(self) -> bool:
        """Settings have a name in front of each value, where a table has one above each column."""
        used = list(filter(None, self.columns))
        are_settings = used[:1] == ["label"] and (not self.header or (used.count("value") < 2 and len(used) < 4))
        return self.rows >= FEWEST_ROWS and not are_settings


@dataclass(frozen=True)
class _Run:
    top: int  # the line after the last one with a value; from here to `start` stand only words
    start: int
    size: int
    apart: bool  # words or a gap stand above it
    above: list[str]  # the lines before `start`, from `top - 1` on at most
    lines: list[str]
    sample: list[str]  # with the lines that follow, if it is too short to show its separator

    def columns(self, separator: Separator) -> list[str]:
        rows = [map(kind_of, split(line, separator)) for line in self.lines]
        counts = [Counter(kinds) for kinds in zip_longest(*rows)]
        columns = ["value" if n["number"] + n["stamp"] > n["label"] else "label" if n["label"] else "" for n in counts]
        return columns[: max((place + 1 for place, kind in enumerate(columns) if kind), default=0)]

    def rows_above(self, separator: Separator) -> Iterator[tuple[int, list[str]]]:
        """The lines of words, nearest first."""
        for number, line in zip(range(self.start - 1, self.top - 1, -1), reversed(self.above), strict=False):
            yield number, [cell.strip() for cell in split(line, separator)]


def find_regions(page: Page, named: set[str]) -> list[Region]:
    """`named` are the folded names that the study uses."""
    regions: list[Region] = []
    for run in _runs(page):
        # Rows may go on below a few stray lines, but not below another table.
        barrier = max((at for at, each in enumerate(regions) if each.is_table or each.header & named), default=0)
        recent = sorted({barrier, *range(barrier, len(regions))[-4:]})[: len(regions)]
        fitting = [place for place in recent if _fits(regions[place], run)]
        if fitting and not _has_own_header(regions[fitting[-1]], run, named):
            del regions[fitting[-1] + 1 :]
        elif fitting or not (regions and _are_faulty_rows(regions[-1], run)):
            regions.append(_begin(run, page, regions[-1] if regions else None))
        if run.size > (region := regions[-1]).longest_run and (not region.rows or fitting):
            region.longest_run, region.columns = run.size, run.columns(region.separator)
        region.rows += run.size
    end = int(np.flatnonzero(page.kinds).max(initial=-1)) + 1
    for region, stop in zip(regions, [*(later.start for later in regions[1:]), end], strict=False):
        region.stop, region.rows = stop, int(np.sum(page.kinds[region.start : stop] > WORDS))
    whole = Region(0, end, find_separator(page.lines(0, SAMPLE_LINES), page.separator), []) if not regions else None
    return [whole] if whole else [region for region in regions if region.rows]


def _runs(page: Page) -> Iterator[_Run]:
    filled, valued = np.flatnonzero(page.kinds), np.flatnonzero(page.kinds > WORDS)
    if not len(valued):
        return
    steps = np.diff(filled, prepend=-1)
    usual_step = np.quantile(steps, 0.25, method="lower")  # some exports leave a blank line after every row
    firsts = np.flatnonzero((np.diff(page.kinds[filled], prepend=BLANK) != 0) | (steps > usual_step))
    sizes = np.diff(firsts, append=len(filled))
    runs = np.flatnonzero(page.kinds[filled[firsts]] > WORDS)
    longest = np.argsort(-sizes[runs], kind="stable")[:MOST_RUNS]
    for run in runs[np.unique(np.r_[0, longest, longest + 1, len(runs) - 1].clip(max=len(runs) - 1))]:
        start, size = int(filled[firsts[run]]), int(sizes[run])
        before = int(np.searchsorted(valued, start))
        top = int(valued[before - 1]) + 1 if before else 0
        first, own = max(top - 1, start - SEARCHED_LINES, 0), valued[before : before + min(max(size, 5), 60)]
        own = own[own <= start + usual_step * np.arange(len(own))]
        lines = page.lines(first, int(own[-1]) + 1)
        sample = [lines[number - first] for number in own]
        yield _Run(top, start, size, start - top >= usual_step, lines[: start - first], sample[: min(size, 20)], sample)


def _fits(region: Region, run: _Run) -> bool:
    columns = run.columns(region.separator)
    pairs = [(ours, theirs) for ours, theirs in zip_longest(region.columns, columns, fillvalue="") if theirs]
    # A column that has a name but no cell yet may turn out to be of either kind.
    unknown = sum(
        1 for at, kind in enumerate(columns[: region.width]) if kind and not "".join(region.columns[at : at + 1])
    )
    if 2 * sum(ours == theirs for ours, theirs in pairs) <= len(pairs) - unknown or ("value", "value") not in pairs:
        return False
    if pairs[0] == ("label", "value"):  # data begin below settings
        return bool(region.header)
    if pairs[0] == ("value", "label") and run.apart:  # settings or statistics begin below data; V1 is a run's number
        return all(re.search(r"\d", "".join(split(line, region.separator)[:1])) for line in run.lines)
    return not (run.apart and len(pairs) == 1 < len(region.columns))  # a stray cell


def _are_faulty_rows(region: Region, run: _Run) -> bool:
    """Rows that nothing sets apart from a table belong to it, and it is for the reader to say what is wrong."""
    as_wide = max(len(split(line, region.separator)) for line in run.lines) >= len(region.columns) > 1
    is_settings = not region.header and region.columns[:1] == ["label"]
    same_width = as_wide and len(run.columns(region.separator)) <= len(region.columns)
    return not run.apart and not is_settings and (run.size < FEWEST_ROWS or same_width)


def _names(row: list[str], columns: list[str]) -> set[str]:
    """The row's labels over the columns of values, if it may be their header."""
    cells = {cell for cell, kind in zip(row, columns, strict=False) if kind == "value" and kind_of(cell) == "label"}
    return cells if 2 * len(cells) > columns.count("value") and not is_units(row) else set()


def _has_own_header(region: Region, run: _Run, named: set[str]) -> bool:
    """Amid a table, a note or a row of words can look like a header, so more is asked of one."""
    columns, rows = run.columns(region.separator), [row for _, row in run.rows_above(region.separator)]
    for place, row in enumerate(rows):
        if (names := _names(row, columns)) and not is_comment(row):
            set_apart = len(names) > 1 and any(sum(map(bool, higher)) < 2 for higher in rows[place + 1 :])
            complete = columns[0] == "value" and len(names) == columns.count("value") > 2
            if set_apart or complete or not region.header or (region.header | named) & set(map(fold, names)):
                return True
    return False


def _begin(run: _Run, page: Page, previous: Region | None) -> Region:
    nearest = [line for line in run.above[run.top - run.start :] if line.strip()][-1:] if run.top < run.start else []
    separator = find_separator([*nearest, *run.sample], page.separator)
    columns, rows = run.columns(separator), dict(run.rows_above(separator))
    width = sum(map(bool, columns))
    wide = {number for number, row in rows.items() if 2 * sum(map(bool, row)) > width}
    header = next((number for number, row in rows.items() if _names(row, columns)), None)
    if header is None and run.start - 1 in wide and not previous:
        start = run.top  # rows that have no value yet, with their header far above
    else:
        start = max(run.top, (run.start if header is None else header) - HEADER_LINES)
    lowest = run.start if header is None else header
    gaps = [number for number, row in rows.items() if start <= number < lowest and not any(row)]
    start = min(gaps) if gaps and previous else start  # words that cling to the rows above belong to those
    head = [row for number, row in rows.items() if number >= start]
    names = [cell for row in head if _names(row, columns) for cell in row if cell]
    # A header with numbers in it, as over wavelengths, is a line with values: the run's first, or the one before.
    head.append(split(run.lines[0], separator))
    if previous and not previous.is_table and start == run.top and len(wide) == run.start - start:
        row = [cell for cell in split(run.above[0], separator) if cell.strip()]
        start, head = (start - 1, [*head, row]) if len(row) >= width and not all(map(is_value, row)) else (start, head)
    titles = [row for number, row in rows.items() if start <= number < lowest and any(row) and number not in wide]
    title = " ".join(filter(None, titles[0])).strip("[]#*=-: ") if titles else ""
    words = frozenset(fold(cell) for row in head for cell in row)
    return Region(
        start,
        start,
        separator,
        columns,
        frozenset(map(fold, names)),
        words,
        title,
        0 if header is None else len(rows[header]),
    )
