"""The labels and units that a table's own header gives its columns."""

import re
from collections import Counter

from setpoint.commands.init.units import is_unit, split_units
from setpoint.common.captions import Captions
from setpoint.common.names import fold
from setpoint.data.table import Table

_NO_UNIT = {"-", "1", "none", "n/a", "unit", "units"}


def found_captions(table: Table, used: list[str]) -> Captions:
    """A row of units comes before a unit in a name, and a tag's description before the tag."""
    described = {name: text for name, text in table.descriptions.items() if _is_tag(name) and not _is_tag(text)}
    headers = {name: described.get(name, name) for name in table.frame}
    split, units = split_units(list(headers.values())), _from_unit_row(table.units)
    stems = {name: split[header][0] if header in split else header for name, header in headers.items()}
    units = {name: split[header][1] for name, header in headers.items() if header in split} | units
    # `Lime (t/h)` and `Lime (%)` differ only in their units, so they keep them.
    times = Counter(map(fold, stems.values()))
    labels = {name: stem for name, stem in stems.items() if name in described or times[fold(stem)] == 1}
    return Captions(
        {name: labels[name] for name in used if labels.get(name, name) != name},
        {name: units[name] for name in used if name in units and table.frame[name].dtype.kind == "f"},
    )


def _from_unit_row(units: dict[str, str]) -> dict[str, str]:
    """One and the same word under every column is a marker, such as DATA, unless it is a known unit."""
    said = set(units.values())
    if len(said) == 1 and len(units) > 2 and not is_unit(*said):
        return {}
    return {name: unit for name, unit in units.items() if unit.casefold() not in _NO_UNIT}


def _is_tag(text: str) -> bool:
    """Such as FC201.PV or TT_IN: a code, and not words."""
    return bool(re.fullmatch(r"\S*[\d._:]\S*|[^\sa-z]+", text))
