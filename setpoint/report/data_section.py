"""What the report says of the table itself. data.html lays it out."""

from dataclasses import dataclass

from setpoint.common.captions import Captions
from setpoint.data.dataset import Cleaning


@dataclass(frozen=True)
class DataView:
    rows: dict[str, int]
    rejected: dict[str, int]  # rows left out, by reason
    dropped: dict[str, str]  # columns left out, each with the reason

    @classmethod
    def of(cls, cleaning: Cleaning, rows: dict[str, int], captions: Captions) -> "DataView":
        dropped = {captions.label(name): reason for name, reason in cleaning.dropped.items()}
        return cls(rows, cleaning.rejected["reason"].value_counts().to_dict(), dropped)
