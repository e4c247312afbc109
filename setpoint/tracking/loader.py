"""What MLflow calls to load a model folder. Every saved `MLmodel` file names this module.

The server reads CSV with pandas' defaults, for which `None` and `NA` are missing and `01` is 1. No signature prevents
the first two, and a model never sees the request's text, so we stand in for the server's parser. It also writes a
missing measurement as NaN, which is no JSON.
"""

import re
from collections.abc import Collection
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.pyfunc import scoring_server
from mlflow.types import Schema
from mlflow.types.schema import AnyType

from setpoint.common.columns import Columns
from setpoint.common.errors import InputError
from setpoint.predictor.predictor import Predictor

_JSON_DECIMAL = re.compile(r"-?(0|[1-9]\d*)\.\d+")
_parse_as_mlflow_does, _answer_as_mlflow_does = scoring_server.parse_csv_input, scoring_server.predictions_to_json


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


def _answer_with_nulls(predictions: Any, *arguments: Any, **options: Any) -> None:
    if isinstance(predictions, pd.DataFrame) and "in_domain" in predictions:  # else it is some other model's
        predictions = predictions.astype(object).where(predictions.notna(), None)
    _answer_as_mlflow_does(predictions, *arguments, **options)


class _Pyfunc:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        frame = pd.DataFrame(model_input)
        try:
            _refuse_nested(frame)
            return self.predictor.predict(frame)
        except InputError as error:  # MLflow's server hides the message of any exception but its own
            raise MlflowException.invalid_parameter_value(str(error)) from None


def _refuse_nested(frame: pd.DataFrame) -> None:
    for name, cells in frame.items():
        if cells.dtype == object and any(isinstance(cell, list | dict) for cell in cells):
            raise InputError(f"Column '{name}' must hold one value in each row, not a list or an object.")


def _load_pyfunc(path: str) -> _Pyfunc:
    predictor = Predictor.load(Path(path))
    keep_categories(predictor.columns)
    scoring_server.predictions_to_json = _answer_with_nulls
    return _Pyfunc(predictor)
