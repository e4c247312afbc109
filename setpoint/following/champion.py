"""The study's champion, as the registry has it now."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from setpoint.common.errors import InputError
from setpoint.predictor.predictor import Predictor
from setpoint.retraining.identity import registry_state
from setpoint.tracking.champion import fetch_results, fetched_model


@dataclass(frozen=True)
class ServingModel:
    run_id: str
    label: str
    predictor: Predictor


Champions = Callable[[ServingModel | None], ServingModel]  # `champion_of`, for one study


def champion_of(name: str, serving: ServingModel | None) -> ServingModel:
    """`serving` itself, while that is the champion."""
    if not (state := registry_state(name)).version:
        raise InputError(f"'{name}' has no champion in this folder's store. Train one with `setpoint run`.")
    if serving and serving.run_id == state.run_id:
        return serving
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        predictor = fetched_model(state.run_id, fetch_results(state.run_id, Path(scratch)))
    return ServingModel(state.run_id, f"version {state.version}", predictor)
