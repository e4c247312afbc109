"""A study is saved with every result, so it may hold no secret. No message here repeats a value."""

import re
from typing import Any
from urllib.parse import urlsplit

from setpoint.credentials import SQL_PASSWORD, holds_secret
from setpoint.errors import InputError

_REMEDY = (
    "which would be saved with every result. Take it out. A database's password goes in the environment variable "
    f"{SQL_PASSWORD}, or in the one that password_env names."
)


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
