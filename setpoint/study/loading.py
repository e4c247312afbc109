"""From a YAML file and `--set` options to a `Study`. It is saved with every result, so it may hold no secret."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeVar
from urllib.parse import urlsplit

import yaml
from pydantic import BaseModel, ValidationError

from setpoint.common.credentials import OPCUA_PASSWORD, SQL_PASSWORD, holds_secret
from setpoint.common.errors import InputError
from setpoint.common.names import fold
from setpoint.study.data import CAPTIONS
from setpoint.study.schema import Study, describe

_REMEDY = (
    "which would be saved with every result. Take it out. A database's password goes in the environment variable "
    f"{SQL_PASSWORD}, an OPC UA server's in {OPCUA_PASSWORD}, or either in the one that password_env names."
)
LARGEST_BYTES = 1_000_000
_TYPED_TAGS = ("null", "merge")
T = TypeVar("T", bound=BaseModel)


def refuse_secrets(setting: Any, key: str = "") -> None:
    """`setting` is a study as plain mappings and lists, or the part of one that stands under `key`."""
    if isinstance(setting, dict):
        for name, part in setting.items():
            refuse_secrets(name, f"A key of {key or 'the study'}")
            refuse_secrets(part, f"{key}.{name}" if key else str(name))
    elif isinstance(setting, list | tuple | set):
        for part in setting:
            refuse_secrets(part, key)
    elif isinstance(setting, str | bytes) and setting:
        text = setting if isinstance(setting, str) else setting.decode(errors="replace")
        if holds_secret(text):
            raise InputError(f"{key} holds a password or a token, {_REMEDY}")
        if problem := _misshapen(key.removeprefix("data.").removeprefix("join."), text):
            raise InputError(f"{key}: {problem}")


def _misshapen(key: str, text: str) -> str | None:
    """What is not of its expected form may hold a secret in any place."""
    if key == "url" and not _is_url(text):
        return "write it like postgresql://user@host/database, or sqlite:///plant.db."
    if key in ("path", "expectations") and re.search(r"\w\w://|^[A-Za-z][\w.-]+:[^/\\]+@", text):
        return "this is an address, and only files are read. Download it first; for a database, use `url` and `query`."
    if key == "password_env" and not re.fullmatch(r"[\w.-]+", text):
        return "give the name of an environment variable, not the password itself."
    return None


def _is_url(text: str) -> bool:
    if not (scheme := re.match(r"[\w+.-]+(?=://)", text)):
        return False
    try:
        _ = urlsplit(text[scheme.end() + 1 :]).port  # a password that has lost its `@host` reads as a port
    except ValueError:
        return False
    return True


class _Loader(yaml.SafeLoader):
    """YAML 1.2's scalars, so that a column `NO` is not false and `1e-3` is not text; and no key may repeat."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(_TYPED_TAGS)]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key '{key.value}' appears twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


for _tag, _pattern in {
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(?:0|[1-9][0-9]{0,17})",
    "float": r"[-+]?(?:(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), None)


def load_study(source: str | Path | Study, overrides: Sequence[str] = ()) -> Study:
    """Each override is `key.path=value`, with the value in YAML."""
    if isinstance(source, Study):
        document = source.model_dump(exclude_unset=True, exclude=None if source.is_named else {"name"})
        file, folder, label, default_name = source.file, source.folder, "The study", source.name
    else:
        path = Path(source)
        document, file, label = _read(path), path.resolve(), str(path)
        folder = file.parent
        default_name = re.sub(r"[/\\:@]", "-", (folder.name if path.stem == "study" else path.stem)[:100])
    objectives = _formula_objectives(document)
    for override in overrides:
        apply_override(document, override)
    _drop_captions(document, objectives - _formula_objectives(document))
    refuse_secrets(document)
    name = document.pop("name", None)
    study = checked(Study, {"name": default_name if name is None else name} | document, label)
    study._folder, study._file, study._has_default_name = folder, file, name is None
    return study


def _part(document: Any, *keys: str) -> dict[Any, Any]:
    """The mapping under these keys. Empty if it is anything else, which validation reports later."""
    if not isinstance(document, dict):
        return {}
    return _part(document.get(keys[0]), *keys[1:]) if keys else document


def _formula_objectives(document: dict[str, Any]) -> set[str]:
    objectives = _part(document, "optimize", "objectives")
    return {fold(str(name)) for name in objectives if _part(objectives, name).get("formula")}


def _drop_captions(document: dict[str, Any], removed: set[str]) -> None:
    """An objective that `--set` has removed takes its label and its unit along, which would now name nothing."""
    for captions in (_part(document, "data", key) for key in CAPTIONS):
        for name in [name for name in captions if fold(str(name)) in removed]:
            del captions[name]


def saved_study(path: Path) -> Study:
    """The study in a results folder, to be looked at and not to be run."""
    return checked(Study, _read(path), str(path))


def checked(section: type[T], document: dict[str, Any], label: str) -> T:
    try:
        return section.model_validate(document)
    except ValidationError as error:
        raise InputError(f"{label}: {describe(error)}") from None


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > LARGEST_BYTES:
            raise InputError(f"{path}: a study file may hold at most 1 MB. Is this the table, not the study?")
        document = _parse(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"Cannot read the study file {path}: {error.strerror}.") from None
    if not isinstance(document, dict):
        raise InputError(f"{path}: this is not a study file. It needs at least `data: {{path: ..., targets: [...]}}`.")
    return document


def _parse(text: str | bytes, label: str) -> Any:
    try:
        document = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        refuse_secrets(text.splitlines(), label)  # the parser's complaint may quote a part of one
        raise InputError(f"{label}{line}: {error.problem}. A name with [ ] , : or # needs quotes.") from None
    except (yaml.YAMLError, RecursionError, ValueError):
        raise InputError(f"{label}: this is no study in YAML and UTF-8. For a table, use `setpoint init`.") from None
    pending = [document]
    for _ in range(LARGEST_BYTES):  # aliases let a small file stand for a huge or endless document
        if not pending:
            return document
        item = pending.pop()
        pending += item.values() if isinstance(item, dict) else item if isinstance(item, list) else ()
        if len(pending) > LARGEST_BYTES:
            break
    raise InputError(f"{label}: with its aliases written out, the study is larger than the limit of 1 MB.")


def apply_override(document: dict[str, Any], override: str) -> None:
    key, equals, value = override.partition("=")
    if not equals or "://" in key:
        shown = f" {override}" if re.fullmatch(r"[\w. ]*", override) else ""
        raise InputError(f"--set{shown}: write it as key.path=value, for instance model.epochs=500.")
    refuse_secrets(value, f"--set {key}")  # as typed: YAML may cut it in two, and a schedule stores it
    *parents, last = key.strip().split(".")
    for parent in parents:
        if document.get(parent) is None:
            document[parent] = {}
        document = document[parent]
        if not isinstance(document, dict):
            raise InputError(f"--set {key}: '{parent}' has no keys. Set it as a whole.")
    document[last] = _parse(value, f"--set {key}")
