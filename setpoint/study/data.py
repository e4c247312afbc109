"""The `data` and `split` sections."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from setpoint.study.section import Duration, FormulaText, OpenBounds, Section, Several

Wait = PositiveInt | Duration  # rows, or a time
Moment = Annotated[float | str | None, BeforeValidator(lambda at: str(at) if isinstance(at, date) else at)]
Period = tuple[Moment, Moment]
Caption = Annotated[str, AfterValidator(lambda text: " ".join(text.split()))]
CAPTIONS = {"labels", "units"}  # keys that change how results read, and nothing that is computed


def _periods(given: Any) -> Any:
    """One period needs no second pair of brackets."""
    return [given] if isinstance(given, list | tuple) and given and not isinstance(given[0], list | tuple) else given


def _by_identifier(nodes: Any) -> Any:
    """In a plain list, ns=2;s=feed gives the column feed."""
    return {str(node).split("=", 2)[-1]: node for node in nodes} if isinstance(nodes, list | tuple) else nodes


class Long(Section):
    """The columns of an export that has one row for each tag and time."""

    tag: str
    value: str


class Source(Section):
    """Where a table is, and how it is written. Most files need only `path`."""

    path: Several[str] = ()
    """A file, a list or a glob, relative to the study file."""
    url: str | None = None
    """In place of `path`: an SQLAlchemy URL without a password. Or an OPC UA server, as opc.tcp://host:4840."""
    query: str | None = None
    tags: Annotated[dict[str, str], BeforeValidator(_by_identifier, json_schema_input_type=Any)] = {}
    """For an OPC UA server: each column's node, such as ns=2;s=FIC101.PV."""
    password_env: str | None = None
    """The environment variable that holds the password. Default: SETPOINT_SQL_PASSWORD or SETPOINT_OPCUA_PASSWORD."""
    time: str | None = None
    """The column of time stamps."""
    time_format: str | None = None
    """As for strftime, such as %d.%m.%Y %H:%M."""
    timezone: str | None = None
    """The zone that the stamps were written in, such as Europe/Berlin."""
    sheet: PositiveInt | str | None = None
    table: Several[PositiveInt | str] = ()
    """Where a file or sheet holds several tables: the number or the title of each that is read."""
    names: Several[str] = ()
    """The columns' names, for a file that has no header."""
    missing: Several[float | str] = ()
    """More values that stand for no reading."""
    detection_limit: dict[str, float] = {}
    """For a column, the number that stands for a result such as <LOD or n.d."""
    separator: str | None = Field(None, min_length=1, max_length=1)
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    long: Long | None = None
    """Seldom needed: a long export is recognised by its shape."""

    @property
    def counts_time(self) -> bool:
        """Whether a setting is a length of time, so that the unit of a numeric time column matters."""
        waits = [getattr(self, key, None) for key in ("resample", "delay", "target_delay")]
        return any(isinstance(w, str) for wait in waits for w in (wait.values() if isinstance(wait, dict) else [wait]))

    @property
    def is_opc_ua(self) -> bool:
        return (self.url or "").startswith("opc.tcp://")

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if self.is_opc_ua or self.tags:  # a `path` beside them is the history to train on
            if not (self.is_opc_ua and self.tags) or self.query:
                raise ValueError("an OPC UA server needs a `url` like opc.tcp://host:4840 and `tags`, and no `query`")
        elif bool(self.url) != bool(self.query) or (self.url and self.path):
            raise ValueError("give either `path`, or `url` and `query`")
        return self


class Join(Source):
    """A second table, such as lab results, matched by time."""

    delay: Duration | None = None
    """From sampling until a result is known. Only then does it count as an input."""
    arrived: str | None = None
    """In place of `delay`: the column that says when each result was known."""

    @model_validator(mode="after")
    def _is_a_table(self) -> Self:
        if self.is_opc_ua:
            raise ValueError("this cannot be an OPC UA server. List a lab result's node under `data.tags`")
        return self


class Data(Source):
    targets: Annotated[Several[str], Field(min_length=1)]
    """The columns to predict."""
    inputs: Several[str] = ()
    """The columns to predict from. Default: all others."""
    ignore: Several[str] = ()
    """Columns that are left out of the default inputs."""
    ordered: bool = False
    """The rows are in time order, though they have no stamps."""
    group: Several[str] = ()
    """Rows that agree in these columns stay on one side of every split."""
    target_delay: Wait | dict[str, Wait] | None = None
    """Rows, or a time such as 40min, until a measured target is known. Left out, it is never an input."""
    join: Join | None = None
    resample: Duration | None = None
    """A regular step to bring the rows to, such as 10min."""
    derived: dict[str, FormulaText] = {}
    """New columns, each a formula of those before it."""
    ranges: dict[str, OpenBounds] = {}
    """What is physically possible. Readings outside count as missing, and no prediction leaves the range."""
    keep: FormulaText | None = None
    """A condition that a row must meet to be used."""
    exclude: Annotated[tuple[Period, ...], BeforeValidator(_periods, json_schema_input_type=Any)] = ()
    """Periods to leave out, each as [start, end]. A date stands for its whole day, and null leaves an end open."""
    match_case: dict[str, bool] = {}
    """For a column of categories, whether CO and Co are different ones."""
    expectations: str | None = None
    """A Great Expectations suite of your own, as JSON, relative to the study file."""
    labels: dict[str, Caption] = {}
    """Plain names to show for columns and objectives, as {so2_out: Outlet SO₂}."""
    units: dict[str, Caption] = {}
    """Units to show with their values, as {so2_out: mg/m³}. Nothing is converted."""

    @model_validator(mode="after")
    def _knows_time(self) -> Self:
        waits = list(self.target_delay.values()) if isinstance(self.target_delay, dict) else [self.target_delay]
        if not self.time:
            if self.join or self.resample or self.exclude or any(isinstance(wait, str) for wait in waits):
                raise ValueError("`join`, `resample`, `exclude` and a `target_delay` in time need stamps: set `time`")
            if self.target_delay and not self.ordered:
                raise ValueError("`target_delay` needs rows in time order: set `time` or `ordered`")
        return self


class Split(Section):
    test: float = Field(0.2, gt=0, le=0.9)
    """The share of rows that is kept unseen, and scored once."""
