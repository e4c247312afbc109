"""A name and a unit for each column, from the header rows."""

import re
from collections import Counter

from setpoint.data.reading.request import Request
from setpoint.data.reading.spelling import is_units, is_value
from setpoint.errors import Finding, InputError
from setpoint.study.names import fold
from setpoint.wording import quoted


def name_columns(
    header: list[list[str]], used: list[bool], label: str, request: Request
) -> tuple[dict[int, str], dict[str, str], list[Finding]]:
    """Names by position, and units by name. A column with neither a name nor a cell in use is left out."""
    width = len(used)
    rows = [[" ".join(cell.splitlines()) for cell in [*row, *[""] * width][:width]] for row in header]
    units = next((row for row in rows[1:] if is_units(row)), [""] * width)
    rows = [row for row in rows if row is not units] or [[""] * width]
    best = max(rows, key=lambda row: sum(not is_value(cell) for cell in set(row) - {""}))
    names = _given(used, label, request) if request.source.names else _from_rows(rows, best, units, request)
    kept = {place: name or _by_position(place) for place, name in enumerate(names) if name or used[place]}
    findings = []
    if repeated := [name for name, times in Counter(kept.values()).items() if times > 1]:
        _number_repeats(kept)
        message = f"{label} has several columns named {quoted(repeated)}; the second is called '{repeated[0]} (2)'."
        findings.append(Finding("repeated_names", message))
    return kept, {name: units[c].strip("[]() ") for c, name in kept.items() if units[c].strip("[]()- ")}, findings


def describe_columns(header: list[list[str]], names: dict[int, str]) -> dict[str, str]:
    """What the header says of each column beyond its name and unit, such as the words that explain a tag."""
    rows = [row for row in header if not is_units(row)]
    described = {}
    for place, name in names.items():
        cells = [row[place] for row in rows if place < len(row) and row[place] != _by_position(place)]
        if words := [cell for cell in cells if fold(cell) not in fold(name)]:
            described[name] = ", ".join(dict.fromkeys(words))
    return described


def header_from_title(title: str, width: int) -> list[list[str]]:
    """From a title such as `Run 4 (flow, level, pH)`, if it lists as many names as there are columns."""
    for listed in re.findall(r"[(\[]([^()\[\]]+)[)\]]", title):
        names = [name.strip() for name in re.split("[,;]", listed)]
        if len(set(names) - {""}) == len(names) == width > 1 and not any(map(is_value, names)) and not is_units(names):
            return [names, [_by_position(place) for place in range(width)]]  # a study may use either
    return []


def _by_position(place: int) -> str:
    return f"column_{place + 1}"


def _given(used: list[bool], label: str, request: Request) -> list[str]:
    names = list(request.source.names)
    width = max((place + 1 for place, is_used in enumerate(used) if is_used), default=len(used))
    if not width <= len(names) <= len(used):
        raise InputError(f"{request.section}.names has {len(names)} names, but {label} has {width} columns.")
    return names + [""] * (len(used) - len(names))


def _from_rows(rows: list[list[str]], best: list[str], units: list[str], request: Request) -> list[str]:
    joined = [" ".join(dict.fromkeys(filter(None, cells))) for cells in zip(*rows, strict=True)]
    times = Counter(best)
    names = [name if name and times[name] == 1 else whole for name, whole in zip(best, joined, strict=True)]
    taken = set(map(fold, names))
    for row in (*rows, joined, units):
        times = Counter(map(fold, row))
        for place, cell in enumerate(row):
            asked = fold(cell) in request.named - taken and times[fold(cell)] == 1
            if asked and fold(names[place]) not in request.named:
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
