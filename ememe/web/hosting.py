"""Running an application on uvicorn, behind the guard."""

import gc
import logging
import os
import re
import secrets
import socket
from contextlib import suppress
from dataclasses import dataclass

import uvicorn
from starlette.types import ASGIApp

from ememe.errors import EmemeError
from ememe.web.guard import Guard, is_loopback
from ememe.web.limits import MAX_MESSAGE_BYTES

TOKEN_VARIABLE = "EMEME_TOKEN"  # not an option, since other users of a machine can read a command line
MIN_TOKEN_LENGTH = 16
SHUTDOWN_SECONDS = 5  # for running requests to finish
KEEP_ALIVE_SECONDS = 75  # longer than the minute for which proxies reuse a connection


def token_for(host: str) -> str | None:
    """Return the user's token, or else a new one unless only this machine can reach `host`."""
    token = os.environ.get(TOKEN_VARIABLE)
    if not token:
        return None if is_loopback(host) else secrets.token_urlsafe(24)
    if len(token) < MIN_TOKEN_LENGTH or not re.fullmatch(r"[\w.~-]+", token, re.ASCII):
        raise EmemeError(
            f"{TOKEN_VARIABLE} needs at least {MIN_TOKEN_LENGTH} letters, digits or signs from ._~- ;"
            " openssl rand -hex 24 makes one"
        )
    return token


@dataclass
class Listener:
    """A socket that takes connections, and the token that they need."""

    socket: socket.socket
    token: str | None

    @classmethod
    def open(cls, host: str, port: int) -> "Listener":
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
        if self.token is None:
            return page
        return f"{page}?token=${TOKEN_VARIABLE}" if os.environ.get(TOKEN_VARIABLE) else f"{page}?token={self.token}"

    def serve(self, app: ASGIApp) -> None:
        """Answer until Ctrl-C or SIGTERM."""
        gc.freeze()
        gc.set_threshold(2000)  # commands collect rarely, to start quickly, but a server must not pile up garbage
        logging.getLogger("asyncio").addFilter(_is_no_socket_error)
        config = uvicorn.Config(
            Guard(app, self.token),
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
            uvicorn.Server(config).run([self.socket])


def _is_no_socket_error(record: logging.LogRecord) -> bool:
    """Filter asyncio's log. It copes with reset connections and too many open files, but logs a traceback for each."""
    return not (record.exc_info and isinstance(record.exc_info[1], OSError))
