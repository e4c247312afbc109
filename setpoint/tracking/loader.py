"""What MLflow calls to load a model folder. Every saved `MLmodel` file names this module."""

from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException

from setpoint.errors import InputError
from setpoint.predictor.predictor import Predictor
from setpoint.tracking.csv_requests import keep_categories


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
    return _Pyfunc(predictor)
