"""Where the data begin, which rows above them make up the header, and the name and unit of each column."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from setpoint.common.errors import Finding, InputError
from setpoint.common.names import fold
from setpoint.common.wording import quoted
from setpoint.data.reading.options import ReadOptions
from setpoint.data.reading.spelling import Kind, is_units, is_value, kind_of

MOST_ROWS, MOST_CELLS, DATA_RUN = 300, 30_000, 3


@dataclass(frozen=True)
class Heading:
    rows: list[list[str]]  # the header rows, trimmed; none if the file has no header
    start: int  # the first row of data, from 0
    passed_over: list[int]  # rows above it that look like data
    valued: set[int]  # the columns that hold numbers or stamps

    def moved(self, lines: int) -> "Heading":
        return replace(self, start=self.start + lines, passed_over=[row + lines for row in self.passed_over])


def find_heading(grid: list[list[str]], options: ReadOptions) -> Heading:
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
        if start < len(grid) and _numbers_as_names(grid[start], kinds[start], valued, options):
            return Heading([[cell.strip() for cell in grid[start]]], start + 1, [], valued)
        return Heading([], start, [], valued)

    def overhangs(row: int) -> bool:
        longest = max((len(cells) for cells, data in zip(grid, is_data, strict=True) if data), default=len(grid[row]))
        return any(map(str.strip, grid[row][longest:]))

    def merit(row: int) -> tuple[int, ...]:
        """Of rows that name as many columns, the one that the study knows; else one that no blank row cuts off."""
        if not valued:
            return (filled[row],)
        known = len(options.named.intersection(map(fold, grid[row])))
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


def _numbers_as_names(row: list[str], kinds: list[Kind], valued: set[int], options: ReadOptions) -> bool:
    """As in `Sample, 1100, 1102`, over wavelengths."""
    if options.source.names:
        return False
    return any(kinds[c] == "label" or fold(row[c]) in options.named for c in valued if c < len(row))


def name_columns(
    header: list[list[str]], used: list[bool], label: str, options: ReadOptions
) -> tuple[dict[int, str], dict[str, str], list[Finding]]:
    """Names by position, and units by name. A column with neither a name nor a cell in use is left out."""
    width = len(used)
    rows = [[" ".join(cell.splitlines()) for cell in [*row, *[""] * width][:width]] for row in header]
    units = next((row for row in rows[1:] if is_units(row)), [""] * width)
    rows = [row for row in rows if row is not units] or [[""] * width]
    best = max(rows, key=lambda row: sum(not is_value(cell) for cell in set(row) - {""}))
    has_own = options.to_predict and options.named.intersection(fold(cell) for row in rows for cell in row)
    given = options.source.names and not has_own
    names = _given(used, label, options) if given else _from_rows(rows, best, units, options)
    kept = {place: name or _by_position(place) for place, name in enumerate(names) if name or used[place]}
    findings = []
    if repeated := [name for name, times in Counter(kept.values()).items() if times > 1]:
        _number_repeats(kept)
        message = f"{label} has several columns named {quoted(repeated)}; the second is called '{repeated[0]} (2)'."
        findings.append(Finding("repeated_names", message))
    return kept, {name: units[c].strip("[]() ") for c, name in kept.items() if units[c].strip("[]()- ")}, findings


def describe_columns(header: list[list[str]], names: dict[int, str]) -> dict[str, str]:
    """What the header says of each column beyond its name and unit, such as the words that explain a tag."""
    rows = [row for row in header if not (is_units(row) or _says_the_same(row))]
    described = {}
    for place, name in names.items():
        cells = [row[place] for row in rows if place < len(row) and row[place] != _by_position(place)]
        if words := [cell for cell in cells if fold(cell) not in fold(name) and not is_value(cell)]:
            described[name] = ", ".join(dict.fromkeys(words))
    return described


def _says_the_same(row: list[str]) -> bool:
    """As `Average` under every tag. The first cell may be the row's own title."""
    cells = [cell for cell in row[1:] if cell]
    return len(cells) > 1 and len(set(cells)) == 1


def header_from_title(title: str, width: int) -> list[list[str]]:
    """From a title such as `Run 4 (flow, level, pH)`, if it lists as many names as there are columns."""
    for listed in re.findall(r"[(\[]([^()\[\]]+)[)\]]", title):
        names = [name.strip() for name in re.split("[,;]", listed)]
        if len(set(names) - {""}) == len(names) == width > 1 and not any(map(is_value, names)) and not is_units(names):
            return [names, [_by_position(place) for place in range(width)]]  # a study may use either
    return []


def _by_position(place: int) -> str:
    return f"column_{place + 1}"


def _given(used: list[bool], label: str, options: ReadOptions) -> list[str]:
    names = list(options.source.names)
    width = max((place + 1 for place, is_used in enumerate(used) if is_used), default=len(used))
    if not width <= len(names) <= len(used):
        raise InputError(f"{options.section}.names has {len(names)} names, but {label} has {width} columns.")
    return names + [""] * (len(used) - len(names))


def _from_rows(rows: list[list[str]], best: list[str], units: list[str], options: ReadOptions) -> list[str]:
    joined = [" ".join(dict.fromkeys(filter(None, cells))) for cells in zip(*rows, strict=True)]
    times = Counter(best)
    names = [name if name and times[name] == 1 else whole for name, whole in zip(best, joined, strict=True)]
    taken = set(map(fold, names))
    for row in (*rows, joined, units):
        times = Counter(map(fold, row))
        for place, cell in enumerate(row):
            asked = fold(cell) in options.named - taken and times[fold(cell)] == 1
            if asked and fold(names[place]) not in options.named:
                names[place] = cell
                taken.add(fold(cell))
    return names


def _number_repeats(names: dict[int, str]) -> None:
    taken, seen = set(names.values()), set()
    for place, name in names.items():
        if name in seen:
            names[place] = next(new for n in range(2, len(names) + 2) if (new := f"{name} ({n})") not in taken)
            taken.add(names[place])
        seen.add(name)
