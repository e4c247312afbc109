"""Hashes of a decision's inputs, and the rows that a retraining uses."""

import hashlib
import json
from dataclasses import replace
from typing import Any

import numpy as np

from setpoint.common.errors import InputError
from setpoint.common.timeline import to_seconds
from setpoint.data.assembly import ORIGIN
from setpoint.preflight import LoadedTable
from setpoint.retraining.identity import place_of
from setpoint.study.data import CAPTIONS
from setpoint.study.schema import Study
from setpoint.study.section import seconds
from setpoint.tracking.champion import DecisionRecord


def fingerprints(study: Study, loaded: LoadedTable) -> DecisionRecord:
    exclude: dict[str, Any] = dict.fromkeys([*ORIGIN, *CAPTIONS, "expectations"], True) | {"join": ORIGIN}
    parts = study.model_dump(mode="json", exclude_defaults=True, exclude={"data": exclude})
    suite = study.folder / (loaded.data.expectations or "")
    expected = suite.read_bytes().hex() if suite.is_file() else loaded.data.expectations
    recipe = _hash([*(parts.get(key) for key in ("seed", "data", "split", "model", "search")), study.retrain.window])
    rules = _hash([parts.get("retrain"), expected])
    question, accepted = _hash(parts.get("optimize")), "\n".join(study.retrain.accept)
    return DecisionRecord(
        loaded.digest, recipe, rules, question, tried=recipe, place=place_of(study), accepted=accepted
    )


def windowed(loaded: LoadedTable, window: int | str | None) -> LoadedTable:
    """Without the rows before the window, which are listed as left out."""
    if window is None:
        return loaded
    frame, time = loaded.table.frame, loaded.roles.time
    if isinstance(window, int):
        age = frame[time].rank(method="first", ascending=False) if time else np.arange(len(frame), 0, -1)
        old = age > window
    elif frame[time].dtype.kind == "M":
        stamps = to_seconds(frame[time])
        old = stamps <= np.fmax.reduce(stamps) - seconds(window)
    else:
        raise InputError(f"retrain.window: '{time}' holds no dates, so give the window as a number of rows.")
    return replace(loaded, table=loaded.table.rejecting(np.asarray(old), "before retrain.window"))


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]
