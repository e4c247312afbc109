"""Where the data begin, and which of the rows above them make up the header."""

from collections import Counter
from dataclasses import dataclass, replace

from setpoint.data.reading.request import Request
from setpoint.data.reading.spelling import Kind, is_units, kind_of
from setpoint.study.names import fold

MOST_ROWS, MOST_CELLS, DATA_RUN = 300, 30_000, 3


@dataclass(frozen=True)
class Heading:
    rows: list[list[str]]  # the header rows, trimmed; none if the file has no header
    start: int  # the first row of data, from 0
    passed_over: list[int]  # rows above it that look like data
    valued: set[int]  # the columns that hold numbers or stamps

    def moved(self, lines: int) -> "Heading":
        return replace(self, start=self.start + lines, passed_over=[row + lines for row in self.passed_over])


def find_heading(grid: list[list[str]], request: Request) -> Heading:
    grid = grid[: max(40, min(MOST_ROWS, MOST_CELLS // max([1, *map(len, grid[:MOST_ROWS])])))]
    kinds = [[kind_of(cell) for cell in row] for row in grid]
    filled = [sum(kind != "blank" for kind in row) for row in kinds]
    valued, dated = _value_columns(kinds, filled)
    is_data = [_is_data(row, valued, dated) and not is_comment(cells) for row, cells in zip(kinds, grid, strict=True)]
    usual = Counter(n for n, data in zip(filled, is_data, strict=True) if data).most_common(1)
    width = usual[0][0] if usual else max(filled, default=0)
    full = [data and n >= 0.8 * width for n, data in zip(filled, is_data, strict=True)]
    # The header is above the first stretch of data; a single row such as "Interval;60" is no such stretch.
    end = next((row for row in range(len(grid)) if sum(full[row : row + DATA_RUN]) == DATA_RUN), len(grid))
    end = min(end, max((row for row in range(len(grid)) if full[row]), default=end))

    def labels(row: int) -> int:
        return len({cell for cell, kind in zip(grid[row], kinds[row], strict=True) if kind == "label"})

    def heads(row: int) -> bool:
        over_values = not valued or any(kind == "label" for place, kind in enumerate(kinds[row]) if place in valued)
        return not is_data[row] and over_values and filled[row] >= min(2, width) and filled[row] > 0

    candidates = [row for row in range(end) if heads(row)]
    if plain := [row for row in candidates if not is_comment(grid[row]) and 2 * filled[row] > width]:
        candidates = plain
    if not candidates:
        start = next((row for row in range(len(grid)) if is_data[row]), len(grid))
        if start < len(grid) and _numbers_as_names(grid[start], kinds[start], valued, request):
            return Heading([[cell.strip() for cell in grid[start]]], start + 1, [], valued)
        return Heading([], start, [], valued)

    def overhangs(row: int) -> bool:
        longest = max((len(cells) for cells, data in zip(grid, is_data, strict=True) if data), default=len(grid[row]))
        return any(map(str.strip, grid[row][longest:]))

    def merit(row: int) -> tuple[int, ...]:
        """Of rows that name as many columns, the one that the study knows; else one that no blank row cuts off."""
        if not valued:
            return (filled[row],)
        known = len(request.named.intersection(map(fold, grid[row])))
        return min(labels(row), width), known, not overhangs(row), not is_units(grid[row]), filled[:row].count(0)

    first = last = max(candidates, key=merit)
    while valued and first and heads(first - 1) and len(grid[first - 1]) >= min(width, len(grid[last])):
        if overhangs(first - 1) and not overhangs(last):
            break
        first -= 1
    for row in range(last + 1, len(grid) if valued else 0):
        has_labels = any(kinds[row][c : c + 1] == ["label"] for c in valued)
        if filled[row] and (is_data[row] or not has_labels) and set(grid[row]) - {"", "-"}:
            break
        last = row if filled[row] else last
    rows = [[cell.strip() for cell in grid[row]] for row in range(first, last + 1) if filled[row]]
    return Heading(rows, last + 1, [row for row in range(first) if full[row]], valued)


def _value_columns(kinds: list[list[Kind]], filled: list[int]) -> tuple[set[int], set[int]]:
    """Judged by the lower rows among those that have a value, since titles have some too."""
    rows = [(row, n) for row, n in zip(kinds, filled, strict=True) if "number" in row or "stamp" in row]
    most = max((n for _, n in rows), default=0)
    wide = [row for row, n in rows if 2 * n > most]
    counts = Counter((place, kind) for row in wide[(len(wide) + 1) // 3 :] for place, kind in enumerate(row))
    places = {place for place, _ in counts}
    valued = {c for c in places if counts[c, "number"] + counts[c, "stamp"] > counts[c, "label"]}
    return valued, {c for c in valued if counts[c, "stamp"] > counts[c, "number"]}


def _is_data(row: list[Kind], valued: set[int], dated: set[int]) -> bool:
    if dated and (first := min(dated)) < len(row) and row[first] in ("stamp", "label"):
        return row[first] == "stamp"
    counts = Counter(kind for place, kind in enumerate(row) if place in valued)
    return counts["number"] + counts["stamp"] > counts["label"] or counts["status"] > 0 == row.count("label")


def is_comment(row: list[str]) -> bool:
    return bool(row) and row[0].startswith(("#", "//")) and kind_of(row[0]) != "status"


def _numbers_as_names(row: list[str], kinds: list[Kind], valued: set[int], request: Request) -> bool:
    """As in `Sample, 1100, 1102`, over wavelengths."""
    if request.source.names:
        return False
    return any(kinds[c] == "label" or fold(row[c]) in request.named for c in valued if c < len(row))
