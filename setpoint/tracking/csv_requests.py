"""CSV requests to MLflow's scoring server, with their categories read as they are written.

The server reads CSV with pandas' defaults, for which `None` and `NA` are missing and `01` is 1. No signature prevents
the first two, and a model never sees the request's text, so we stand in for the server's parser.
"""

import re
from collections.abc import Collection
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.pyfunc import scoring_server
from mlflow.types import Schema
from mlflow.types.schema import AnyType

from setpoint.predictor.columns import Columns

_JSON_DECIMAL = re.compile(r"-?(0|[1-9]\d*)\.\d+")
_parse_as_mlflow_does = scoring_server.parse_csv_input


def keep_categories(columns: Columns) -> None:
    """For the model that was loaded last. A server has only one."""
    scoring_server.parse_csv_input = partial(_parse, columns)


def _parse(columns: Columns, csv_input: Any, schema: Schema | None = None) -> pd.DataFrame:
    untyped = {column.name for column in (schema.inputs if schema else ()) if isinstance(column.type, AnyType)}
    if not untyped.issuperset(columns.sources):  # the request is for some other model
        return _parse_as_mlflow_does(csv_input, schema)
    text = csv_input.read() if hasattr(csv_input, "read") else Path(csv_input).read_text(encoding="utf-8")
    frame = _parse_as_mlflow_does(StringIO(text), schema)
    written = pd.read_csv(StringIO(text), dtype=str, na_filter=False)
    for name in columns.levels.keys() & set(frame):
        frame[name] = [_category(columns.levels[name], cell) for cell in written[name]]
    return frame


def _category(levels: Collection[str], cell: str) -> str | float:
    """`2.0` is the level '2', as in JSON: pandas writes whole numbers so when their column has a gap."""
    return float(cell) if _JSON_DECIMAL.fullmatch(cell) and cell not in levels else cell
