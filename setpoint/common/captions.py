"""Columns as a reader knows them: by their plain names, and with their units."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from setpoint.common.names import words_of
from setpoint.common.wording import number


@dataclass(frozen=True)
class Captions:
    """Both mappings go by the columns' exact names. A column that neither has is shown as it is named."""

    labels: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)

    def label(self, column: str) -> str:
        return self.labels.get(column, column)

    def title(self, column: str) -> str:
        """For an axis or a table: "Outlet SO2 (mg/m³)". A header that ends in its unit does not get it twice."""
        label, unit = self.label(column), self.units.get(column)
        return f"{label} ({unit})" if unit and not re.search(rf"[\W_]{re.escape(unit)} *[)\]]?$", label) else label

    def tag(self, column: str) -> str:
        """The column's own name, by which a setting is found in the plant. Empty if the label says as much."""
        label = self.label(column)
        is_evident = words_of(column) in (words_of(label), words_of(f"{label} {self.units.get(column, '')}"))
        return "" if is_evident or label.endswith(f"({column})") else column

    def tagged(self, column: str) -> str:
        """For a setting: "Lime flow (FC201.PV)"."""
        return f"{self.label(column)} ({tag})" if (tag := self.tag(column)) else self.label(column)

    def amount(self, column: str, value: object) -> str:
        """For a sentence: "143 mg/m³"."""
        return f"{number(value)} {self.units.get(column, '')}".rstrip()

    def assignments(self, values: Iterable[tuple[str, object]]) -> str:
        return ", ".join(f"{self.label(column)} = {self.amount(column, value)}" for column, value in values)

    def settings(self, values: Iterable[tuple[str, object]]) -> str:
        """As `assignments`, with the tags."""
        return ", ".join(f"{self.tagged(column)} = {self.amount(column, value)}" for column, value in values)
