"""Finding a model by its address."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from setpoint.predictor.predictor import Predictor

if TYPE_CHECKING:
    from setpoint.following.advice_stream import AdvisingStream


class LoadedModel(Predictor):
    def stream(self, path: str | Path | None = None, any_model: bool = False) -> "AdvisingStream":
        """A new stream, or the one that was saved at `path`. With `any_model`, another model may have saved it."""
        from setpoint.following.advice_stream import AdvisingStream  # `predict` does without the optimiser's libraries

        return AdvisingStream.opened(self, path, any_model)


def load(model: str | Path) -> LoadedModel:
    """`model` is a results folder, `models:/NAME@champion` or `models:/NAME/VERSION`."""
    if str(model).startswith("models:/"):
        from setpoint.tracking.registry import load_registered  # MLflow takes seconds to import

        found = load_registered(str(model))
    else:
        found = Predictor.load(Path(model))
    return LoadedModel(**{field.name: getattr(found, field.name) for field in fields(found)})
