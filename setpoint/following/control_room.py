"""Serving the control-room page on loopback. It has two addresses, takes no input, and reads no file on request."""

import os
import secrets
import threading
import time
from contextlib import suppress
from functools import cache, partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self

import jinja2

from setpoint.common.errors import InputError
from setpoint.common.wording import number
from setpoint.following.page_content import LiveContent, LiveView

__all__ = ["ControlRoom", "LiveView"]
_ADDRESS = "127.0.0.1"
_HOSTS = (_ADDRESS, "localhost", "[::1]")  # another name that leads here is a web site's: DNS rebinding
_TEMPLATES = {"/": "page.html", "/now": "page_now.html"}
_POLICY = "default-src 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'; connect-src 'self'; img-src data:"


class ControlRoom:
    """Serves while it is open. `port` None takes a free one."""

    def __init__(self, study_name: str, port: int | None = None) -> None:
        self.study_name, self.port = study_name, port
        self._content: LiveContent | None = None

    def __enter__(self) -> Self:
        try:
            self._server = _PageServer((_ADDRESS, self.port or 0), partial(_PageRequest, self))
        except (OSError, OverflowError) as error:
            why = getattr(error, "strerror", None) or "a port is a number up to 65535"
            raise InputError(f"The page cannot use port {self.port}: {why}. Choose another with --port.") from None
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.05,), name="control room", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    @property
    def url(self) -> str:
        return f"http://{_ADDRESS}:{self.port}/"

    def show(self, view: LiveView) -> None:
        """All that the page needs is taken now, so the stream may go on while it is served."""
        self._content = LiveContent.of(view)

    def render(self, template: str, nonce: str) -> str:
        content = self._content
        why_stale = content.why_stale(time.time()) if content else ""
        return (
            _templates()
            .get_template(template)
            .render(name=self.study_name, content=content, why_stale=why_stale, nonce=nonce)
        )


class _PageServer(ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = os.name != "nt"  # on Windows it would share a port that is in use


class _PageRequest(BaseHTTPRequestHandler):
    timeout = 10  # seconds, for a client that says nothing

    def __init__(self, room: ControlRoom, *arguments: Any) -> None:
        self.room = room
        with suppress(ConnectionError):  # the browser has gone
            super().__init__(*arguments)

    def do_GET(self) -> None:
        host = self.headers.get("Host", "").lower()
        name, _, port = host.rpartition(":")
        if (name if port.isdigit() else host) not in _HOSTS:  # any port, since a tunnel may have its own
            self.send_error(HTTPStatus.FORBIDDEN, f"Open the page as {_ADDRESS} or localhost")
        elif not (template := _TEMPLATES.get(self.path.partition("?")[0])):
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            body = self.room.render(template, nonce := secrets.token_urlsafe()).encode(errors="replace")
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Content-Security-Policy", _POLICY.format(nonce))
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *arguments: Any) -> None:
        """The terminal belongs to `live`."""


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("setpoint.following", "."),
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = lambda value: "\N{EN DASH}" if value is None or value != value else number(value)
    return environment
