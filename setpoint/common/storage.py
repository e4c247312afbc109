"""Dataclasses to JSON and plain arrays, and back. Only the classes listed here are ever built from a file."""

import json
from dataclasses import fields
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

FORMAT_VERSION = 2
# The names in a model folder are data, and never change. This says where each class is today, below `setpoint`.
# A module is imported only for a model that needs it.
CLASSES = {
    "Blend": "predictor.blend.Blend",
    "Clock": "common.timeline.Clock",
    "Columns": "common.columns.Columns",
    "Corners": "predictor.domain.Corners",
    "Delay": "predictor.delay.Delay",
    "Domain": "predictor.domain.ApplicabilityDomain",
    "Encoder": "predictor.encoding.Encoder",
    "Feedback": "predictor.bias_update.BiasUpdate",
    "Fitted": "training.fitting.Fitted",
    "Gain": "predictor.gains.DeclaredGain",
    "Gated": "predictor.cores.gated.Gated",
    "Habits": "data.quality.column_profile.ColumnProfile",
    "History": "predictor.history.History",
    "Intervals": "predictor.intervals.Intervals",
    "Kernel": "predictor.cores.gaussian_process.GaussianProcessMean",
    "Lattice": "predictor.gains.MonotoneLattice",
    "Learned": "models.base.Learned",
    "Ledger": "retraining.training_record.TrainingRecord",
    "MeasurementCheck": "predictor.measurement_check.MeasurementCheck",
    "Member": "predictor.blend.Member",
    "Narx": "predictor.cores.narx.Narx",
    "Neighbours": "predictor.cores.neighbours.Neighbours",
    "Network": "predictor.cores.network.Network",
    "Polynomial": "predictor.cores.polynomial.Polynomial",
    "Predictor": "predictor.predictor.Predictor",
    "Rbf": "predictor.cores.rbf.Rbf",
    "Reaction": "predictor.gains.FeedbackLoop",
    "Record": "predictor.record.Record",
    "Relations": "predictor.domain.Relations",
    "Remoteness": "predictor.distance.NeighbourDistance",
    "Responses": "predictor.cores.responses.Responses",
    "Sample": "predictor.domain.Sample",
    "Scale": "predictor.encoding.Scale",
    "Screening": "predictor.screening.Screening",
    "Season": "predictor.season.Season",
    "Trees": "predictor.cores.trees.Trees",
    "Warp": "predictor.encoding.AsinhTransform",
}
# Fields that the code calls otherwise than the files do: by stored class, the stored name and today's.
FIELDS: dict[str, dict[str, str]] = {
    "Blend": {"dissent": "outlier_scale"},
    "Feedback": {"shrink": "width_ratio"},
    "Habits": {
        "memory": "autocorrelation_time",
        "spread": "std",
        "extent": "trimmed_range",
        "bulk": "decile_range",
        "size": "median_magnitude",
        "step": "mean_step",
        "rest": "longest_usual_run",
    },
    "Intervals": {"usual_signs": "usual_features", "far": "far_distance", "ignorance": "prior_half_width"},
    "Kernel": {"stretch": "inverse_length_scales"},
    "Ledger": {"marks": "row_hashes", "habits": "profiles"},
    "Predictor": {
        "remoteness": "neighbour_distance",
        "feedback": "bias_updates",
        "doubts": "no_skill",
        "reactions": "feedback_loops",
    },
    "Rbf": {"stretch": "inverse_length_scales"},
    "Scale": {"warp": "asinh"},
}
_STORED_NAMES = {f"setpoint.{place}": name for name, place in CLASSES.items()}
T = TypeVar("T", bound=type)


def stored(cls: T) -> T:
    """Marks a dataclass that is listed in `CLASSES`. When Dask pickles one, its cached properties are left out."""
    cls.__getstate__ = _fields_of  # type: ignore[assignment,method-assign]
    return cls


def _fields_of(item: Any) -> dict[str, Any]:
    return {field.name: getattr(item, field.name) for field in fields(item)}


def stored_fields(cls: type) -> dict[str, str]:
    """Each field's name in the code, and in a file."""
    renamed = {today: name for name, today in FIELDS.get(_stored_name(cls) or "", {}).items()}
    return {field.name: renamed.get(field.name, field.name) for field in fields(cls)}


def _stored_name(cls: type) -> str | None:
    """A subclass that only adds methods is saved as the class that it extends."""
    return next(filter(None, (_STORED_NAMES.get(f"{each.__module__}.{each.__name__}") for each in cls.__mro__)), None)


def save(value: Any, folder: Path) -> None:
    arrays: dict[str, Any] = {}

    def encode(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            arrays[key := f"a{len(arrays)}"] = item
            return {"array": key}
        if name := _stored_name(type(item)):
            values = {key: encode(getattr(item, field)) for field, key in stored_fields(type(item)).items()}
            return {"class": name, "fields": values}
        if isinstance(item, dict):
            return {"mapping": {key: encode(part) for key, part in item.items()}}
        if isinstance(item, list | tuple):
            return [encode(part) for part in item]
        return item.item() if isinstance(item, np.generic) else item

    document = {"format_version": FORMAT_VERSION, "model": encode(value)}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.json").write_text(json.dumps(document, allow_nan=False), encoding="utf-8")
    np.savez(folder / "arrays.npz", allow_pickle=False, **arrays)


def fingerprint(value: Any) -> bytes:
    """A hash of all that would be saved."""
    if _stored_name(type(value)):
        value = list(_fields_of(value).values())
    if isinstance(value, np.ndarray):
        return sha256(str(value.shape).encode() + value.tobytes()).digest()
    return sha256(
        b"".join(map(fingerprint, value)) if isinstance(value, list | tuple) else repr(value).encode()
    ).digest()


def stored_class(name: str) -> type:
    module, _, cls = CLASSES[name].rpartition(".")
    return getattr(import_module(f"setpoint.{module}"), cls)


def load(folder: Path) -> Any:
    document = json.loads((folder / "model.json").read_text(encoding="utf-8"))
    if (version := document["format_version"]) > FORMAT_VERSION:
        raise ValueError(f"its format is {version}, and this setpoint reads up to {FORMAT_VERSION}; upgrade setpoint")

    def decode(item: Any) -> Any:
        match item:
            case {"array": key}:
                return arrays[key]
            case {"class": name, "fields": values}:
                renamed = FIELDS.get(name, {})
                return stored_class(name)(**{renamed.get(key, key): decode(part) for key, part in values.items()})
            case {"mapping": values}:
                return {key: decode(part) for key, part in values.items()}
            case list():
                return tuple(map(decode, item))
        return item

    # Given a path, NumPy leaves a damaged file open, and Windows could then neither delete nor replace it.
    with (folder / "arrays.npz").open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        return decode(document["model"])
