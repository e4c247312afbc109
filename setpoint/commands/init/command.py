"""Writing a table's first study."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from setpoint.commands.init.profile import Profile, profile
from setpoint.commands.init.study_text import study_text
from setpoint.common.errors import InputError
from setpoint.results.folder import inputs_of
from setpoint.results.replacing import Output
from setpoint.study.loading import apply_override, checked, refuse_secrets
from setpoint.study.schema import Study


def init(
    tables: str | Path | Sequence[str | Path],
    targets: str | int | Sequence[str | int] = (),
    *,
    time: str | None = None,
    join: str | Path | None = None,
    output: str | Path = "study.yaml",
    force: bool = False,
    overrides: Sequence[str] = (),
) -> Path:
    """Profile a table, and write a commented study that runs as it is. Returns the study's path."""
    output = Path(output)
    files = [Path(table) for table in ([tables] if isinstance(tables, str | Path) else tables)]
    if {output.suffix.casefold(), output.resolve().suffix.casefold()} - {".yaml", ".yml"} or output.is_dir():
        raise InputError(f"--output {output}: name a file that ends in .yaml.")
    refuse_secrets([str(file) for file in [*files, join] if file], "data.path")
    Output(output, force=force).require_replaceable()
    folder = output.resolve().parent
    paths = [_seen_from(folder, file) for file in files]
    given = {
        "path": paths[0] if len(paths) == 1 else paths,
        "time": time,
        "targets": [targets] if isinstance(targets, str | int) else list(targets),
        "join": join and {"path": _seen_from(folder, Path(join))},
    }
    document: dict[str, Any] = {"data": {key: value for key, value in given.items() if value}}
    for override in overrides:
        apply_override(document, override)
    if not isinstance(data := document.pop("data"), dict) or not (data.get("path") or data.get("url")):
        raise InputError("Give a table, or else --set data.url=... and --set data.query=...")
    refuse_secrets(document | {"data": data})
    folder.mkdir(parents=True, exist_ok=True)  # paths that start with .. need it
    found = _profile(data, folder)
    study = checked(Study, document | {"data": found.settings}, "--set")
    study._folder = folder
    with Output(output, inputs=inputs_of(study), force=force).writing() as file:
        file.write_text(study_text(found, document), encoding="utf-8")
    return output


def _profile(data: dict[str, Any], folder: Path) -> Profile:
    """`target_delay` is valid only for rows in time order, so it waits until that has been guessed."""
    if "target_delay" not in data:
        return profile(data, folder)
    guessed = profile({key: value for key, value in data.items() if key != "target_delay"}, folder)
    if "ordered" not in guessed.reasons:
        return profile(data, folder)
    settings = guessed.settings | {"target_delay": data["target_delay"]}
    profile(settings, folder)  # a study that cannot run is not written
    return replace(guessed, settings=settings)


def _seen_from(folder: Path, file: Path) -> str:
    """Relative if the two are near each other, so that they can be moved together."""
    file = file.expanduser().absolute()
    file = file.parent.resolve() / file.name
    near = file.is_relative_to(folder.parent) and folder.parent != folder.parent.parent
    return Path(os.path.relpath(file, folder) if near or file.is_relative_to(folder) else file).as_posix()
