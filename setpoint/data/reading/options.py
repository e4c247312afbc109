"""What the study asks of the reader, and the limits on what it reads."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace

from setpoint.common.errors import InputError
from setpoint.common.names import fold
from setpoint.data.quality_flags import may_be_flag
from setpoint.study.data import Join, Source

MOST_ROWS, MOST_COLUMNS = 20_000_000, 2_000


@dataclass(frozen=True)
class ExpectedColumns:
    """What is known of the columns before any is read."""

    targets: Collection[str] = ()
    named: Collection[str] = ()  # they choose among sheets, tables and header rows
    numeric: Collection[str] = ()  # they must hold numbers
    text: Collection[str] = ()  # they stay text
    only: Collection[str] | None = None  # if given, the other columns are left out
    dialect: Mapping[str, str] | None = None  # for rows to predict: how the training table spelt what reads two ways
    needs_time: bool = True
    lenient: bool = False  # an illegible number or stamp counts as missing, where it would otherwise stop the reading

    def in_full(self) -> "ExpectedColumns":
        return replace(self, only=None)

    @property
    def to_predict(self) -> bool:
        """Then the source's settings describe the training file, and give way to what the new one shows."""
        return self.dialect is not None


class ReadOptions:
    """All names are folded."""

    def __init__(self, source: Source, expected: ExpectedColumns) -> None:
        self.source, self.dialect = source, expected.dialect or {}
        self.to_predict, self.needs_time, self.lenient = expected.to_predict, expected.needs_time, expected.lenient
        self.section = "data.join" if isinstance(source, Join) else "data"
        self.stamps = {fold(name) for name in (source.time, getattr(source, "arrived", None)) if name}
        self.numeric, self.text = set(map(fold, expected.numeric)), set(map(fold, expected.text))
        self.needed = self.stamps | self.numeric | self.text | set(map(fold, expected.only or ()))
        self.named = self.needed | set(map(fold, expected.named))
        self.takes_all = expected.only is None

    def takes(self, name: str) -> bool:
        return self.takes_all or fold(name) in self.needed or may_be_flag(name)

    def worth_reading(self, names: Sequence[str]) -> set[str]:
        """The columns that are taken, and their neighbours, which may hold their stamps or a stamp's other half."""
        taken = [place for place, name in enumerate(names) if self.takes(name)]
        return {name for at in taken for name in names[max(0, at - 1) : at + 2]}

    def without_names(self) -> "ReadOptions":
        """For a table whose columns have names of their own."""
        options = copy(self)
        options.source = self.source.model_copy(update={"names": ()})
        return options


class NoRowsError(InputError):
    def __init__(self, message: str, header: list[str]) -> None:
        super().__init__(message)
        self.header = header


def require_within_limits(label: str, rows: int = 0, columns: int = 0) -> None:
    if rows > MOST_ROWS:
        raise InputError(f"{label}: the table has more than the limit of {MOST_ROWS:,} rows. Export a shorter period.")
    if columns > MOST_COLUMNS:
        raise InputError(f"{label} has {columns:,} columns; the limit is {MOST_COLUMNS:,}.")
