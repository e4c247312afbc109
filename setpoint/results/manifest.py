"""Which files of a results folder setpoint wrote, and with what content. The summary holds their hashes."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from setpoint.common.store_location import default_root
from setpoint.results.tables import write_json

SUMMARY = "summary.json"
UNVERIFIED = "unverified"  # in place of a hash: setpoint wrote the file, but nothing tells whether it has changed
MODEL_FILES = ("model/model.json", "model/arrays.npz")
MODEL_SUITE = "model/expectations.json"  # models of earlier releases have none
MLFLOW_FILES = ("model/MLmodel", "model/python_env.yaml", "model/requirements.txt")
_OWN_HASH = re.compile(rb'(?<="summary\.json": ")[0-9a-f]{32}')


def content_hash(path: Path) -> str:
    if path.name == SUMMARY:  # it holds its own hash, which is therefore left out
        return hashlib.sha256(_OWN_HASH.sub(b"", path.read_bytes())).hexdigest()[:32]
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def files_in(folder: Path) -> list[str]:
    """In all subfolders, the summary last."""
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return sorted(names, key=lambda name: (name == SUMMARY, name))


def summary_in(folder: Path) -> dict[str, Any]:
    """Empty if the folder has none of setpoint's."""
    try:
        summary = json.loads((folder / SUMMARY).read_text(encoding="utf-8"))
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, ValueError):
        return {}
    return summary if isinstance(summary, dict) and {"name", "status", "files"} <= summary.keys() else {}


def write_summary(summary: dict[str, Any], draft: Path) -> None:
    """The last thing to be written into a draft: it lists the rest."""
    hashes = _hashes(draft) | {SUMMARY: ""}
    summary = summary | {"files": sorted({name.partition("/")[0] for name in hashes}), "hashes": hashes}
    write_json(summary, draft / SUMMARY)
    hashes[SUMMARY] = content_hash(draft / SUMMARY)
    write_json(summary, draft / SUMMARY)


def manifest(folder: Path) -> dict[str, str]:
    """The hash that each file had when setpoint wrote it."""
    summary = summary_in(folder)
    hashes = summary["hashes"] if "hashes" in summary else _reconstructed(folder, summary) if summary else {}
    return {name: hashes[name] for name in hashes if not Path(name).anchor and ".." not in Path(name).parts}


def damaged_files(folder: Path) -> list[str]:
    """Those that a copy of a run's results lacks, or holds with another content."""
    if not (summary := summary_in(folder)):
        return [SUMMARY]
    if "hashes" in summary:
        found = _hashes(folder)
        return [name for name, written in summary["hashes"].items() if found.get(name) != written]
    names = [*summary["files"], *(MODEL_FILES if "model" in summary["files"] else ())]
    # An old store whose reports were cleared out to save room still opens: nothing reads them.
    return [name for name in names if name != "report.html" and not (folder / name).exists()]


def copy_files(names: Iterable[str], folder: Path, copy: Path) -> None:
    for name in names:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / name, copy / name)


def local_artifacts(run_id: str) -> Path:
    """Where the default store keeps its copy of a run's results."""
    return default_root() / "artifacts" / run_id / "artifacts"


def _hashes(folder: Path) -> dict[str, str]:
    return {name: content_hash(folder / name) for name in files_in(folder)}


def _reconstructed(folder: Path, summary: dict[str, Any]) -> dict[str, str]:
    """For results from before there were hashes. The store may have the run's own copy to compare with."""
    listed = [name for name in summary["files"] if not (folder / name).is_dir()]
    patterns = [*MODEL_FILES, *MLFLOW_FILES, MODEL_SUITE, "model/seen/model.json", "model/seen/arrays.npz"]
    patterns += [f"figures/{kind}-[0-9].svg" for kind in ("front", "parity", "time", "inputs")]
    nested = [path.relative_to(folder).as_posix() for pattern in patterns for path in folder.glob(pattern)]
    hashes = dict.fromkeys([*listed, *(name for name in nested if name.split("/")[0] in summary["files"])], UNVERIFIED)
    if "sheet_hash" in summary:
        hashes["suggestions.csv"] = summary["sheet_hash"]
    if "run_id" in summary and not damaged_files(copy := local_artifacts(summary["run_id"])):
        hashes |= _hashes(copy)
        if summary.get("decision") == "unchanged":  # that summary was written later than the run's
            hashes[SUMMARY] = UNVERIFIED
    return hashes
