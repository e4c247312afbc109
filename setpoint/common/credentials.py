"""Passwords and tokens: refused where they would be stored, and masked where they would be shown."""

import logging
import os
import re
import traceback
from functools import cache
from typing import Any
from urllib.parse import quote, quote_plus, unquote, unquote_plus

SQL_PASSWORD, OPCUA_PASSWORD = "SETPOINT_SQL_PASSWORD", "SETPOINT_OPCUA_PASSWORD"
MASK = "***"
_ADDRESS_VARIABLES = ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "PREFECT_API_URL")
_SECRET_VARIABLES = (
    SQL_PASSWORD,
    OPCUA_PASSWORD,
    "MLFLOW_TRACKING_PASSWORD",
    "MLFLOW_TRACKING_TOKEN",
    "PREFECT_API_AUTH_STRING",
    "PREFECT_API_KEY",
)
_SHORTEST = 4  # characters; to mask shorter secrets wherever they occur would garble every message

# An address that was taken for a file's path has one slash left. One letter is a drive, and `models:/` has no user.
_SCHEME = r"(?<=\w\w)(?<!models):(?://|[/\\])"
_PASSWORD = r"(?:password|passwd|pwd)"
_SECRET_NAME = (
    rf"[\w.-]{{0,40}}(?:(?:{_PASSWORD}|secret)\w{{0,20}}|token|(?<!ssl)(?<!ssl_)key|signature|passphrase|passcode"
    r"|credentials?(?:_base64|_info)?|authorization)|sig|sas|jwt|pass|pw|auth(?!=(?:ldap|kerberos|none)\b)"
)
# In a query or a connection string. A password's name is enough anywhere, as in `host=plant password=...`.
_PARAMETER = re.compile(
    rf"(?P<name>[?&;]\s*(?:{_SECRET_NAME})\s*=|\b{_PASSWORD}=)(?!=)(?P<value>\{{.*\}}|[^&;\n]+)", re.IGNORECASE
)
# Before the host. On the web, a user's name alone is a token.
_USER = re.compile(rf"{_SCHEME}[^/:\\]*:.+@|jdbc:\S*:\w+/.+@|https?:[/\\]{{1,2}}[^/\\]+@", re.IGNORECASE | re.DOTALL)
# The same within a sentence, where `host:5000 ... @` is no password.
_USER_IN_TEXT = re.compile(rf"({_SCHEME})[^/:\\\s]*:(?!\d+[/\s?.,:)'\"]|\s).+@|(https?:[/\\]{{1,2}})[^/:\\\s]+@")


def holds_secret(value: str) -> bool:
    """Whether a setting is, or contains, a URL or a connection string with a password or a token."""
    decoded = unquote_plus(unquote(value))  # `odbc_connect` holds a connection string, encoded once or twice
    return bool(_USER.search(value) or _PARAMETER.search(value) or _PARAMETER.search(decoded))


def without_credentials(address: str) -> str:
    """One address, without all that stands before its host or in its query."""
    return re.sub(r"://.*@", "://", address, flags=re.DOTALL).partition("?")[0] if holds_secret(address) else address


def masked(text: str, *secrets: str) -> str:
    """Without these secrets, those of the environment, and whatever looks like one."""
    addresses = [os.environ.get(name, "") for name in _ADDRESS_VARIABLES]
    known = [*secrets, *(os.environ.get(name, "") for name in _SECRET_VARIABLES)]
    for address in filter(holds_secret, addresses):
        text = text.replace(address, without_credentials(address))
        known += _secrets_in(address)
    spellings = {spell(secret) for secret in known for spell in (str, unquote, quote_plus, _escaped)}
    for spelling in sorted(spellings, key=len, reverse=True):
        if len(spelling) >= _SHORTEST or (spelling and spelling in secrets):
            text = text.replace(spelling, MASK)
    text = re.sub(r"(?i)(odbc_connect=)\S+", rf"\1{MASK}", text)
    return _PARAMETER.sub(rf"\g<name>{MASK}", _USER_IN_TEXT.sub(r"\1\2", text))


@cache
def mask_logs() -> None:
    """From now on, in every logger: Prefect and MLflow name their servers' addresses in full."""
    make_record = logging.getLogRecordFactory()

    def masked_record(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make_record(*args, **kwargs)
        text = record.getMessage()
        if record.exc_info and record.exc_info[1]:
            text += "\n" + "".join(traceback.format_exception(record.exc_info[1]))
        if (safe := masked(text)) != text:
            record.msg, record.args, record.exc_info = safe, (), None
        return record

    if any(holds_secret(os.environ.get(name, "")) for name in _ADDRESS_VARIABLES):
        logging.setLogRecordFactory(masked_record)


def _secrets_in(address: str) -> list[str]:
    secrets = [found["value"] for found in _PARAMETER.finditer(address)]
    if user := re.search(r"://(?:[^/:]*:)?(.+)@", address, re.DOTALL):
        secrets += [user[1], *re.split(r"[/?#@:]", user[1])]  # a parser's complaint quotes up to such a sign
    return secrets


def _escaped(secret: str) -> str:
    return quote(secret, safe="")
