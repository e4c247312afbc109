"""Reading from an OPC UA server. Nothing here writes to one. The login comes from the environment, and is not kept."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

import numpy as np

from setpoint.common.credentials import OPCUA_PASSWORD, masked
from setpoint.common.errors import InputError
from setpoint.common.wording import quoted
from setpoint.data.source_errors import SourceConnectionError, SourceDownError
from setpoint.study.data import Source

try:
    from asyncua import Client, ua
    from cryptography import x509  # asyncua's own
except ImportError:
    raise InputError("data.url: an OPC UA server needs asyncua. Install setpoint with its extra `opcua`.") from None

USER, SECURITY = "SETPOINT_OPCUA_USER", "SETPOINT_OPCUA_SECURITY"
TIMEOUT = 10  # seconds for an answer
_LONG_AGO = datetime(1971, 1, 1, tzinfo=UTC)
_NO_HISTORY = ("BadHistoryOperationUnsupported", "BadServiceUnsupported", "BadNotImplemented", "BadNoData")
_NO_SUCH_NODE = ("BadNodeIdUnknown", "BadNodeIdInvalid", "BadAttributeIdInvalid")
T = TypeVar("T")

logging.getLogger("asyncua").setLevel(logging.CRITICAL)  # errors reach the caller; it would add its tracebacks


@dataclass(frozen=True)
class TagReading:
    value: float | str  # NaN unless the status is good
    stamp: datetime | None

    @classmethod
    def of(cls, reading: ua.DataValue) -> "TagReading":
        value: Any = reading.Value.Value if reading.Value and _status(reading).is_good() else None
        if reading.Value and reading.Value.VariantType == ua.VariantType.Float and isinstance(value, float):
            value = float(str(np.float32(value)))  # single precision holds 999.9 as 999.90002
        value = float(value) if isinstance(value, int | float) else value if isinstance(value, str) else np.nan
        stamp = reading.SourceTimestamp or reading.ServerTimestamp
        return cls(value, stamp.replace(tzinfo=UTC) if stamp and stamp.year > 1970 else None)


def present_readings(source: Source) -> tuple[dict[str, TagReading], list[str]]:
    """All tags, in one request; and those whose node the server does not have."""

    async def read(client: Client) -> list[ua.DataValue]:
        request = ua.ReadParameters(TimestampsToReturn=ua.TimestampsToReturn.Both)
        request.NodesToRead = [ua.ReadValueId(node, ua.AttributeIds.Value) for node in nodes.values()]
        return await client.uaclient.read(request)

    nodes = _nodes(source)
    readings = dict(zip(nodes, _in_session(source, read), strict=True))
    unknown = [name for name, reading in readings.items() if _status(reading).name in _NO_SUCH_NODE]
    return {name: TagReading.of(reading) for name, reading in readings.items()}, unknown


def no_such_node(source: Source, names: list[str]) -> str:
    return f"data.tags: the server has no variable {quoted(source.tags[name] for name in names)}, for {quoted(names)}."


def past_readings(source: Source) -> dict[str, list[TagReading]]:
    """Each tag's history, the oldest first. It is empty if the server keeps none."""

    async def of_node(client: Client, node: ua.NodeId) -> list[TagReading]:
        try:
            return [*map(TagReading.of, await client.get_node(node).read_raw_history(_LONG_AGO, now, 0, False))]
        except ua.UaStatusCodeError as error:
            if ua.StatusCode(error.code).name not in _NO_HISTORY:
                raise
            return []

    async def read(client: Client) -> dict[str, list[TagReading]]:
        return {name: await of_node(client, node) for name, node in nodes.items()}

    nodes, now = _nodes(source), datetime.now(UTC)
    return _in_session(source, read)


def _status(reading: ua.DataValue) -> ua.StatusCode:
    return reading.StatusCode or ua.StatusCode()  # a server may leave out a good one


def _nodes(source: Source) -> dict[str, ua.NodeId]:
    nodes = {}
    for name, node in source.tags.items():
        try:
            nodes[name] = ua.NodeId.from_string(node)
        except ua.UaError:
            raise InputError(f"data.tags.{name}: write the node like ns=2;s=FIC101.PV or ns=2;i=1001.") from None
    return nodes


def _application_of(certificate: bytes) -> str | None:
    """A server refuses a client that goes by another URI than its certificate."""
    extensions = x509.load_der_x509_certificate(certificate).extensions
    names = [each.value for each in extensions if isinstance(each.value, x509.SubjectAlternativeName)]
    return next((uri for each in names for uri in each.get_values_for_type(x509.UniformResourceIdentifier)), None)


def _in_session(source: Source, read: Callable[[Client], Awaitable[T]]) -> T:
    """A session lasts for one reading, so there is none to mend when a server has stopped."""
    if source.password_env and source.password_env not in os.environ:
        raise InputError("data.password_env: the environment variable that it names is not set.")
    address, password = urlsplit(source.url or ""), os.environ.get(source.password_env or OPCUA_PASSWORD, "")
    host = address.netloc.rpartition("@")[2]

    async def session() -> T:
        client = Client(address._replace(netloc=host).geturl(), timeout=TIMEOUT)
        if user := unquote(address.username or "") or os.environ.get(USER):
            client.set_user(user)
            client.set_password(password)
        try:
            await client.set_security_string(os.environ.get(SECURITY, ""))
        except (FileNotFoundError, KeyError, AttributeError, ValueError, ua.UaError):
            raise InputError(f"{SECURITY}: write it like Basic256Sha256,SignAndEncrypt,cert.der,key.pem.") from None
        if client.security_policy.host_certificate:
            client.application_uri = _application_of(client.security_policy.host_certificate) or client.application_uri
        async with client:
            return await read(client)

    kind: type[InputError]
    try:
        with ThreadPoolExecutor(1) as thread:  # a notebook's thread has an event loop already
            return thread.submit(lambda: asyncio.run(session())).result()
    except InputError:
        raise
    except ua.UaError as error:
        login = (
            f"The login comes from {USER} and {source.password_env or OPCUA_PASSWORD}, and security from {SECURITY}."
        )
        kind, problem = SourceConnectionError, f"refuses: {error}. {login}"
    except (Exception, asyncio.CancelledError) as error:  # a connection that breaks may raise a bare Exception
        kind, problem = SourceDownError, f"does not answer ({str(error) or type(error).__name__})."
    # Raised out here, so that the library's own error is not chained to it.
    raise kind(masked(f"data.url: the OPC UA server at {host} {problem}", password))
