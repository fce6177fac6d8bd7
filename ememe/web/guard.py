"""Who may call a server: this machine's programs and its own page, or whoever has the token."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ememe.web.limits import Refusal
from ememe.web.responses import refusal_response

# No other site may frame, embed or sniff an answer, and none is cached: some hold audio.
RESPONSE_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    """Tell whether a host can only be this machine. No name is looked up: its owner could point it anywhere."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    """Middleware that checks every request and WebSocket before the application sees it."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(RESPONSE_HEADERS)
            await send(message)

        try:
            self._check(HTTPConnection(scope))
        except Refusal as refusal:
            await refusal_response(refusal)(scope, receive, send_with_headers)
        else:
            await self._app(scope, receive, send_with_headers)

    def _check(self, connection: HTTPConnection) -> None:
        if _is_from_other_site(connection):
            raise Refusal(403, "another site's page may not call this server; call it from a program or its own page")
        if self._token is not None:
            if not secrets.compare_digest(_given_token(connection).encode(errors="replace"), self._token.encode()):
                message = "the token is missing or wrong; send 'Authorization: Bearer TOKEN', or add ?token=TOKEN"
                raise Refusal(401, message, {"WWW-Authenticate": "Bearer"})
        # A site can point its own name at 127.0.0.1, and its pages then count as ours. Only the name gives it away.
        elif not _has_loopback_name(connection):
            raise Refusal(403, "this server answers to localhost only; for any other name, start it with EMEME_TOKEN")


def _is_from_other_site(connection: HTTPConnection) -> bool:
    """Browsers send Origin with a POST or a WebSocket, and Sec-Fetch-Site also with <audio src> and the like."""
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
    return address.netloc == host and "@" not in host and is_loopback(address.hostname or "")


def _given_token(connection: HTTPConnection) -> str:
    """A browser can put no header on a link or a WebSocket, so the query may hold the token too."""
    scheme, _, credentials = connection.headers.get("authorization", "").partition(" ")
    return credentials.strip() if scheme.lower() == "bearer" else connection.query_params.get("token", "")
