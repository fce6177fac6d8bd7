"""Running an application on uvicorn, behind a guard.

The guard lets in this machine's programs and the server's own page, or else whoever has the token.
"""

import asyncio
import gc
import ipaddress
import logging
import os
import re
import secrets
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ememe.errors import EmemeError
from ememe.web.limits import MAX_MESSAGE_BYTES, Refusal
from ememe.web.pages import TOKEN
from ememe.web.responses import refusal_response

TOKEN_VARIABLE = "EMEME_TOKEN"  # not an option, since other users of a machine can read a command line
MIN_TOKEN_LENGTH = 16
READY_PATH = "/ready"  # it says nothing else, and a load balancer has no token
SHUTDOWN_SECONDS = 5  # for running requests to finish
KEEP_ALIVE_SECONDS = 75  # longer than the minute for which proxies reuse a connection

# No other site may frame, embed or sniff an answer, and none is cached: some hold audio.
RESPONSE_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass
class Listener:
    """A socket that takes connections, and the token that they need."""

    socket: socket.socket
    token: str | None

    @classmethod
    def open(cls, host: str, port: int) -> Listener:
        token = token_for(host)
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            listening = socket.create_server((host, port), family=family)
        except (OSError, OverflowError) as error:
            raise EmemeError(
                f"cannot listen on {host}, port {port} ({error}); choose another --port or --host"
            ) from None
        # Connections inherit this. Without it, an answer's body waits 40 ms for its header to be acknowledged.
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return cls(listening, token)

    @property
    def address(self) -> str:
        """Where to open the page. A token that the user chose is not shown, since messages end up in logs."""
        host, port, *_ = self.socket.getsockname()
        if host in ("0.0.0.0", "::"):
            host = socket.gethostname()
        page = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
        return f"{page}?token={self.token}" if self.token and not os.environ.get(TOKEN_VARIABLE) else page

    def serve(
        self,
        app: ASGIApp,
        watching: Callable[[ASGIApp], ASGIApp] = lambda app: app,
        before_stopping: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """Answer until Ctrl-C or SIGTERM. `watching` is middleware that also sees what the guard refuses."""
        gc.freeze()
        gc.set_threshold(2000)  # commands collect rarely, to start quickly, but a server must not pile up garbage
        logging.getLogger("asyncio").addFilter(_is_no_socket_error)
        logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # the caller is told
        config = uvicorn.Config(
            watching(_Guard(app, self.token)),
            loop="asyncio",
            http="h11",  # it limits the size of headers
            ws="websockets-sansio",
            ws_max_size=MAX_MESSAGE_BYTES,
            ws_per_message_deflate=False,
            ws_ping_interval=None,  # its answer would wait behind the audio; a silent stream is closed anyway
            lifespan="off",
            log_level="error",
            access_log=False,  # a query may hold the token, or a file's name
            proxy_headers=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        with suppress(KeyboardInterrupt):  # uvicorn raises the signal again when it has shut down
            _Server(config, before_stopping).run([self.socket])


class _Server(uvicorn.Server):
    """uvicorn closes WebSockets as soon as it stops, so their last results must go out before that."""

    def __init__(self, config: uvicorn.Config, before_stopping: Callable[[], Awaitable[None]] | None) -> None:
        super().__init__(config)
        self._before_stopping = before_stopping

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self._before_stopping:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._before_stopping(), SHUTDOWN_SECONDS)
        await super().shutdown(sockets)


def token_for(host: str) -> str | None:
    """Return the user's token, or else a new one unless only this machine can reach `host`."""
    token = os.environ.get(TOKEN_VARIABLE)
    if not token:
        return None if _is_loopback(host) else secrets.token_urlsafe(24)
    remedy = "openssl rand -hex 24 makes one"
    if len(token) < MIN_TOKEN_LENGTH:
        raise EmemeError(f"{TOKEN_VARIABLE} needs at least {MIN_TOKEN_LENGTH} characters; {remedy}")
    if not re.fullmatch(r"[\w.~+/=-]+", token, re.ASCII):  # all that a header's Bearer may have
        raise EmemeError(f"{TOKEN_VARIABLE} may hold only A to Z, digits and the signs ._~+/=- ; {remedy}")
    return token


def _is_loopback(host: str) -> bool:
    """Tell whether a host can only be this machine. No name is looked up: its owner could point it anywhere."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _is_no_socket_error(record: logging.LogRecord) -> bool:
    """Filter asyncio's log. It copes with reset connections and too many open files, but logs a traceback for each."""
    is_socket_error = record.exc_info and isinstance(record.exc_info[1], OSError)
    # A second after too many open files it listens again, even if the server has closed its socket since.
    return not (is_socket_error or "_start_serving" in record.getMessage())


class _Guard:
    """Middleware that checks every request and WebSocket before the application sees it."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(RESPONSE_HEADERS)
            await send(message)

        connection = HTTPConnection(scope)
        try:
            self._check(connection)
        except Refusal as refusal:
            response = refusal_response(refusal)
            if refusal.status == 401 and "text/html" in connection.headers.get("accept", ""):  # a browser
                response = HTMLResponse(TOKEN.html("ememe", {}), refusal.status, refusal.headers)
            await response(scope, receive, send_with_headers)
        else:
            await self._app(scope, receive, send_with_headers)

    def _check(self, connection: HTTPConnection) -> None:
        if _is_from_other_site(connection):
            raise Refusal(403, "another site's page may not call this server; call it from a program or its own page")
        if connection.scope["path"] == READY_PATH:
            return
        if self._token is not None:
            if not secrets.compare_digest(_given_token(connection).encode(errors="replace"), self._token.encode()):
                message = "the token is missing or wrong; send 'Authorization: Bearer TOKEN', or add ?token=TOKEN"
                raise Refusal(401, message, {"WWW-Authenticate": "Bearer"})
        # A site can point its own name at 127.0.0.1, and its pages then count as ours. Only the name gives it away.
        elif not _has_loopback_name(connection):
            raise Refusal(403, "this server answers to localhost only; for any other name, start it with EMEME_TOKEN")


def _is_from_other_site(connection: HTTPConnection) -> bool:
    """Tell whether another site's page made the request.

    Browsers send Origin with a POST or a WebSocket, and Sec-Fetch-Site also with <audio src> and the like.
    """
    headers = connection.headers
    host = headers.get("host", "").lower()
    if "origin" in headers and headers["origin"].lower() not in (f"http://{host}", f"https://{host}"):
        return True
    is_link_to_page = connection.scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
    return headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not is_link_to_page


def _has_loopback_name(connection: HTTPConnection) -> bool:
    host = connection.headers.get("host", "")
    try:
        address = urlsplit(f"//{host}")
    except ValueError:
        return False
    return address.netloc == host and "@" not in host and _is_loopback(address.hostname or "")


def _given_token(connection: HTTPConnection) -> str:
    """Return the token in the header or the query. A browser can put no header on a link or a WebSocket."""
    scheme, _, credentials = connection.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip()
    return connection.query_params.get("token", "").replace(" ", "+")  # a query reads a typed + as a space
