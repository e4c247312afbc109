"""A stream's state in one file: JSON and plain arrays, as in a model folder."""

import json
import os
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from setpoint.common.errors import InputError

_FORMAT, _HEAD = 1, "setpoint_stream"


@dataclass(frozen=True)
class SavedStream:
    model: str  # `Predictor.identity`
    columns: dict[str, list[str]]  # each input, with its levels if it is a category
    targets: Sequence[str]
    counts: list[int]  # of the rows that are no longer kept: under earlier models, and under this one
    ahead: list[list]
    extra: dict[str, Any]
    arrays: dict[str, Any]

    def table(self) -> tuple[np.ndarray, pd.DataFrame]:
        """The kept rows' seconds, and their inputs and measurements by name, which any model can read."""
        rows = self.arrays["rows"].T
        named = dict(zip(self.targets, rows[-len(self.targets) :], strict=True))
        for (name, levels), values in zip(self.columns.items(), rows[1:], strict=False):
            named[name] = np.array([*levels, "?"], object)[values.astype(int)] if levels else values
        return rows[0], pd.DataFrame(named)


def write(saved: SavedStream, path: Path) -> None:
    if path.exists() and not _is_a_state(path):
        raise InputError(f"{path} exists, and is not the state of a stream. Choose another name.")
    head = json.dumps(vars(saved) | {"arrays": _FORMAT})
    path.parent.mkdir(parents=True, exist_ok=True)
    with (draft := path.with_name(f".{path.name}.setpoint-draft")).open("wb") as file:
        np.savez(file, allow_pickle=False, **{_HEAD: np.frombuffer(head.encode(), np.uint8)}, **saved.arrays)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def read(path: Path) -> SavedStream:
    if not path.exists():
        raise InputError(f"There is no saved stream at {path}.")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            arrays = dict(stored)
        head = json.loads(arrays.pop(_HEAD).tobytes())
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        raise InputError(f"{path} is not the state of a stream, or is damaged.") from None
    if head["arrays"] > _FORMAT:
        raise InputError(f"{path} was written by a newer setpoint. Upgrade setpoint.")
    return SavedStream(**head | {"arrays": arrays})


def _is_a_state(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return path.is_file() and not path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return f"{_HEAD}.npy" in archive.namelist()
