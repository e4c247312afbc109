"""Dataclasses to JSON and plain arrays, and back. Only classes marked `@stored` are ever built from a file."""

import json
from dataclasses import fields
from hashlib import sha256
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

FORMAT_VERSION = 1
_CLASSES: dict[str, type] = {}
T = TypeVar("T", bound=type)


def stored(cls: T) -> T:
    """Allow a dataclass in a model folder. Its name and its fields' names are part of the format."""
    _CLASSES[cls.__name__] = cls
    cls.__getstate__ = _fields_of  # type: ignore[assignment,method-assign]  # cached layouts stay out of pickles
    return cls


def _fields_of(item: Any) -> dict[str, Any]:
    return {field.name: getattr(item, field.name) for field in fields(item)}


def save(value: Any, folder: Path) -> None:
    arrays: dict[str, Any] = {}

    def encode(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            arrays[key := f"a{len(arrays)}"] = item
            return {"array": key}
        if type(item) in _CLASSES.values():
            values = {name: encode(part) for name, part in _fields_of(item).items()}
            return {"class": type(item).__name__, "fields": values}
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
    if type(value) in _CLASSES.values():
        value = list(_fields_of(value).values())
    if isinstance(value, np.ndarray):
        return sha256(str(value.shape).encode() + value.tobytes()).digest()
    return sha256(
        b"".join(map(fingerprint, value)) if isinstance(value, list | tuple) else repr(value).encode()
    ).digest()


def _class(name: str) -> type:
    """A core lives in the module of its own name, which is imported only for a model that has one."""
    if name not in _CLASSES and name.isalpha() and find_spec(module := f"{__package__}.{name.lower()}"):
        import_module(module)
    return _CLASSES[name]


def load(folder: Path) -> Any:
    document = json.loads((folder / "model.json").read_text(encoding="utf-8"))
    if (version := document["format_version"]) > FORMAT_VERSION:
        raise ValueError(f"its format is {version}, and this setpoint reads up to {FORMAT_VERSION}; upgrade setpoint")

    def decode(item: Any) -> Any:
        match item:
            case {"array": key}:
                return arrays[key]
            case {"class": name, "fields": values}:
                return _class(name)(**{key: decode(part) for key, part in values.items()})
            case {"mapping": values}:
                return {key: decode(part) for key, part in values.items()}
            case list():
                return tuple(map(decode, item))
        return item

    # Given a path, NumPy leaves a damaged file open, and Windows could then neither delete nor replace it.
    with (folder / "arrays.npz").open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        return decode(document["model"])
