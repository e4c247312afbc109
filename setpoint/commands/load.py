"""Finding a model by its address."""

from pathlib import Path

from setpoint.predictor.predictor import Predictor


def load(model: str | Path) -> Predictor:
    """`model` is a results folder, `models:/NAME@champion` or `models:/NAME/VERSION`."""
    if str(model).startswith("models:/"):
        from setpoint.tracking.registry import load_registered  # MLflow takes seconds to import

        return load_registered(str(model))
    return Predictor.load(Path(model))
