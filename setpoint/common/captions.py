"""Columns as a reader knows them: by their plain names, and with their units."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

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
        return f"{label} ({unit})" if unit and not label.endswith((f"({unit})", f"[{unit}]")) else label

    def amount(self, column: str, value: object) -> str:
        """For a sentence: "143 mg/m³"."""
        return f"{number(value)} {self.units.get(column, '')}".rstrip()

    def assignments(self, values: Iterable[tuple[str, object]]) -> str:
        return ", ".join(f"{self.label(column)} = {self.amount(column, value)}" for column, value in values)
