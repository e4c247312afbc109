"""What separates the cells of a line.

`csv.Sniffer` is of no use here: titles mislead it, and it takes decimal commas for separators.
"""

import csv
import re
from collections import Counter

from setpoint.data.reading.spelling import is_value

Separator = str | re.Pattern[str]  # a character between cells, or what a cell between runs of spaces looks like
MARKS = ("\t", ";", "|", ",")
SPACED = (
    re.compile(r'"[^"]*"|[^ \t]+'),
    re.compile(r'"[^"]*"|\d+[-/.]\w+[-/.]\d+ \d+:[^ \t]+(?: [AP]M)?|[^ \t]+'),  # a date and its time are one cell
    re.compile(r"[^ \t]+(?: [^ \t]+)*"),  # single spaces are part of a cell
)
SAMPLE_LINES, SAMPLE_CHARACTERS = 200, 20_000


def split(line: str, separator: Separator) -> list[str]:
    if isinstance(separator, str):
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip('"') for cell in separator.findall(line)]


def find_separator(lines: list[str], given: str | None) -> Separator:
    if given and given != " ":
        return given
    lines = [line for line in lines[:SAMPLE_LINES] if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    if not lines:
        return ","
    lines = lines[: max(30, SAMPLE_CHARACTERS // max(map(len, lines)))]
    sample = "\n".join(lines)
    scores: dict[Separator, tuple[int, int]] = {mark: _score(lines, mark) for mark in MARKS if mark in sample}
    # Spaces also stand inside stamps and names, so they must explain more lines than tabs do.
    spaced = {pattern: _score(lines, pattern) for pattern in SPACED} if given or " " in sample else {}
    if spaced:
        most = max(values for values, _ in spaced.values())
        pattern = max(spaced, key=lambda option: (2 * spaced[option][0] >= most, spaced[option][1]))
        if given:
            return pattern
        if 2 * scores.get("\t", (0, 0))[1] <= spaced[pattern][1]:
            scores[pattern] = spaced[pattern]
    best = max(scores, key=scores.__getitem__, default=",")
    if 2 * scores.get(best, (0, 0))[1] < len(lines) and not scores.get(best, (0, 0))[0]:
        return best if isinstance(best, str) else ","
    one_column = len(split(lines[0], best)) == 1 and not is_value(lines[0]) and all(map(is_value, lines[1:]))
    return "\t" if one_column else best


def _score(lines: list[str], separator: Separator) -> tuple[int, int]:
    """How many cells are numbers or stamps, and how many lines have the usual number of cells."""
    rows = [row for line in lines if len(row := split(line, separator)) > 1]
    widths = Counter(map(len, rows))
    if not widths or (2 * len(rows) < len(lines) - 1 and not any(map(is_value, rows[-1]))):
        return 0, 0
    return sum(is_value(cell) for row in rows for cell in row), max(widths.values())
