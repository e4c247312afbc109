"""A GitHub Actions workflow that retrains a study."""

import json
import math
import os
import re
from importlib import metadata, resources
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import yaml
from jinja2 import Environment, StrictUndefined

from setpoint.common.credentials import SQL_PASSWORD
from setpoint.common.errors import InputError
from setpoint.data.sql import checked_url
from setpoint.results.folder import inputs_of
from setpoint.results.replacing import Output
from setpoint.study.data import Data
from setpoint.study.loading import load_study

# GitHub's path filters give these another meaning than a study does. A `*` in their place matches either reading.
_ODD = re.compile(r"(?:\[[^/]*\]|[][?+!$\\\x00-\x1f]|^ | $)+")


def write_workflow(study_path: str | Path, force: bool = False) -> Path:
    """Write the workflow into the repository that holds the study, and return its path."""
    study, file = load_study(study_path), Path(study_path).resolve()
    if study.data is None:
        raise InputError(f"{study_path}: data: this is required for retraining.")
    root = _repository(file)
    slug = "-".join(re.findall(r"\w+", study.name)) or "study"
    target = root / ".github" / "workflows" / f"retrain-{slug}.yml"

    files, passwords = _sources(study.data)
    places = {name: _within(root, file.parent, name) for name in files}
    source = install_source(json.loads(metadata.distribution("setpoint").read_text("direct_url.json") or "{}"), root)
    watched = [file.relative_to(root).as_posix(), *filter(None, places.values()), target.relative_to(root).as_posix()]
    text = _render(
        slug=slug,
        study=f"./{watched[0]}",
        watched=dict.fromkeys(re.sub(r"\*{3,}", "**", _ODD.sub("*", path)) for path in watched),
        outside=bool(passwords) or None in places.values(),
        passwords=dict.fromkeys(passwords),
        source=source,
    )
    with Output(target, inputs=inputs_of(study), force=force).writing() as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")

    print("Put a long random passphrase in the secret SETPOINT_STORE_KEY: it encrypts the store in GitHub's cache.")
    for name in (name for name in places if not places[name]):
        print(f"Warning: a checkout of {root} has no {name}. Move it there, or use a runner that can read it.")
    if not source:
        print("Warning: tell GitHub where to install setpoint from, in the repository variable SETPOINT_SOURCE.")
    for name in dict.fromkeys(passwords):
        print(f"Put the database's password in the secret {name}, and its driver in the workflow's Install step.")
    return target


def install_source(origin: dict[str, Any], root: Path) -> str:
    """Where this setpoint came from, by its `direct_url.json`. Empty if a runner cannot get it from there."""
    url = urlsplit(origin.get("url", ""))
    if url.scheme == "file":
        path = Path(url2pathname(url.path)).resolve()
        return f"./{path.relative_to(root).as_posix()}" if path.is_relative_to(root) else ""
    if not url.scheme or url.query or url.username not in (None, "git") or url.password:  # it may hold a token
        return ""
    vcs = origin.get("vcs_info")
    address = f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}" if vcs else origin["url"]
    return address + (f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else "")


def _repository(study: Path) -> Path:
    """Without a repository yet, the working folder is taken to become one."""
    fallback = Path.cwd() if study.is_relative_to(Path.cwd()) else study.parent
    return next((folder for folder in study.parents if (folder / ".git").exists()), fallback)


def _sources(data: Data) -> tuple[list[str], list[str]]:
    """The files that a run reads, and the variables that hold its databases' passwords."""
    files, passwords = [data.expectations] if data.expectations else [], []
    for key, source in (("data", data), ("data.join", data.join)):
        if source is None:
            continue
        files += source.path
        url = checked_url(source, key) if source.query else None
        if url and url.get_backend_name() == "sqlite":
            files.append(url.database or "")
        elif url:
            passwords.append(source.password_env or SQL_PASSWORD)
            if not re.fullmatch(r"(?!GITHUB_)[A-Z_][A-Z0-9_]*", passwords[-1], re.IGNORECASE | re.ASCII):
                raise InputError(
                    f"{key}.password_env: a secret's name has letters, digits and _, and no GITHUB_ first."
                )
    return files, passwords


def _within(root: Path, folder: Path, name: str) -> str | None:
    path = Path(os.path.normpath(folder / name))
    moves_along = not Path(name).is_absolute() and not name.startswith(("~/", "~\\")) and path.is_relative_to(root)
    return path.relative_to(root).as_posix() if moves_along else None


def _render(**values: Any) -> str:
    jinja = Environment("<%", "%>", "<<", ">>", trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined)
    jinja.filters["text"] = _text
    template = resources.files("setpoint.commands.init").joinpath("workflow.yaml").read_text(encoding="utf-8")
    return jinja.from_string(template).render(values)


def _text(value: str) -> str:
    """Quoted for YAML, and with no expression for GitHub to evaluate."""
    inert = value.replace("${{", "${{ '$' }}{{")
    return yaml.safe_dump(inert, default_style='"', allow_unicode=True, width=math.inf).strip()
