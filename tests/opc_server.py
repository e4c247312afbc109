"""A real OPC UA server on loopback, in a thread of its own."""

import asyncio
import threading
from datetime import UTC

import pandas as pd
from asyncua import Server, ua
from asyncua.crypto.cert_gen import setup_self_signed_certificate
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.crypto.validator import CertificateValidator, CertificateValidatorOptions
from cryptography.x509.oid import ExtendedKeyUsageOID
from servers import free_port


class OpcServer:
    """With a `login`, it lets in only that user with that password. With a folder for `keys`, it encrypts."""

    def __init__(self, names, login=None, history=False, keys=None):
        self.url, self.tags = f"opc.tcp://127.0.0.1:{free_port()}", {name: f"ns=2;s={name}" for name in names}
        self._login, self._history, self._keys, self._server = login, history, keys, None
        self._loop = asyncio.new_event_loop()

    def __enter__(self):
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)

    def start(self):
        self._do(self._start())

    def stop(self):
        if server := self._server:
            self._server = None
            self._do(server.stop())

    def write(self, stamp, status=ua.StatusCodes.Good, **values):
        self._do(self._write(pd.Timestamp(stamp).to_pydatetime().replace(tzinfo=UTC), status, values))

    def get_user(self, iserver, username=None, password=None, certificate=None):
        return User(UserRole.User) if self._login in (None, (username, password)) else None

    async def _start(self):
        server = Server(user_manager=self)
        await server.init()
        server.set_endpoint(self.url)
        server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        if self._keys:
            for name, use in (("server", ExtendedKeyUsageOID.SERVER_AUTH), ("client", ExtendedKeyUsageOID.CLIENT_AUTH)):
                files = self._keys / f"{name}.pem", self._keys / f"{name}.der"
                await setup_self_signed_certificate(*files, f"urn:{name}", "localhost", [use], {})
            await server.set_application_uri("urn:server")
            await server.load_certificate(self._keys / "server.der")
            await server.load_private_key(self._keys / "server.pem")
            server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
            server.set_certificate_validator(CertificateValidator(CertificateValidatorOptions.URI))
        await server.register_namespace("urn:plant")
        waiting = ua.DataValue(ua.Variant(), ua.StatusCode(ua.StatusCodes.BadWaitingForInitialData))
        for name, node in self.tags.items():
            variable = await server.nodes.objects.add_variable(ua.NodeId.from_string(node), f"2:{name}", 0.0)
            await server.write_attribute_value(variable.nodeid, waiting)
            if self._history:
                server.iserver.history_manager.storage.max_history_data_response_size = 70
                await server.iserver.history_manager.storage.new_historized_node(variable.nodeid, None)
                await variable.set_attr_bit(ua.AttributeIds.AccessLevel, ua.AccessLevel.HistoryRead)
        await server.start()
        self._server = server

    async def _write(self, stamp, status, values):
        for name, value in values.items():
            node = ua.NodeId.from_string(self.tags[name])
            reading = ua.DataValue(ua.Variant(float(value)), ua.StatusCode(status), SourceTimestamp=stamp)
            await self._server.write_attribute_value(node, reading)
            if self._history:
                await self._server.iserver.history_manager.storage.save_node_value(node, reading)

    def _do(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(120)
