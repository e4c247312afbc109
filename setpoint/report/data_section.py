"""What the report says of the table itself. data.html lays it out."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import pandas as pd

from setpoint.common.captions import Captions
from setpoint.common.wording import quoted
from setpoint.data.dataset import Cleaning
from setpoint.report.trends import TrendsView


@dataclass(frozen=True)
class DataView:
    rows: dict[str, int]
    rejected: dict[str, int]  # rows left out, by reason
    dropped: dict[str, str]  # columns left out, each with the reason
    changed: pd.DataFrame | None = None  # cells, by reason
    trends: TrendsView | None = None

    @classmethod
    def of(cls, cleaning: Cleaning, rows: dict[str, int], captions: Captions) -> "DataView":
        dropped = {captions.label(name): reason for name, reason in cleaning.dropped.items()}
        found = cleaning.inspection
        trends = TrendsView.of(found, captions) if len(found.table.frame) else None
        rejected = cleaning.rejected["reason"].value_counts().to_dict()
        return cls(rows, rejected, dropped, _changed(cleaning, captions), trends)


def _changed(cleaning: Cleaning, captions: Captions) -> pd.DataFrame | None:
    cells: dict[str, Counter[str]] = defaultdict(Counter)
    for change in cleaning.inspection.table.changes:
        cells[change.reason][captions.label(change.column)] += len(change.cells)
    rows = [(reason, quoted(columns, 4), columns.total()) for reason, columns in cells.items()]
    return (
        pd.DataFrame(rows, columns=["Reason", "Columns", "Cells"]).sort_values("Cells", ascending=False)
        if rows
        else None
    )
