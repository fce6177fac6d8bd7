"""Answers in JSON, and the one shape of every refusal: {"error": message}."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping, Sequence

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute

from ememe.errors import EmemeError
from ememe.web.limits import IDLE_SECONDS


class Refusal(EmemeError):
    """An error with an HTTP status of its own. Any other EmemeError is a 400."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(status, message, headers)  # all of them, so that it can be pickled
        self.status = status
        self.message = message
        self.headers = headers

    def __str__(self) -> str:
        return self.message

    def response(self) -> Response:
        return json_response({"error": self.message}, self.status, self.headers)


def json_response(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    # Escaped to ASCII, since a file's name need not be valid Unicode.
    return Response(json.dumps(value), status, headers, "application/json")


def application(routes: Sequence[BaseRoute]) -> Starlette:
    """Make an application whose errors are all answered as refusals."""
    handled = (EmemeError, HTTPException, ClientDisconnect, OSError)
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(handled, _refuse))


async def _refuse(_request: Request, error: Exception) -> Response:
    if isinstance(error, Refusal):
        return error.response()
    if isinstance(error, HTTPException):
        return Refusal(error.status_code, error.detail, error.headers).response()
    if isinstance(error, OSError):
        return Refusal(507, f"the server could not read or write a file ({error.strerror})").response()
    return Refusal(400, str(error)).response()


async def body_pieces(request: Request, max_bytes: int, too_large: str) -> AsyncIterator[bytes]:
    """Yield a request's body. It is refused as soon as it is known to be too large, or when it stalls."""
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise Refusal(413, too_large)
    pieces = request.stream()
    size = 0
    while True:
        try:
            async with asyncio.timeout(IDLE_SECONDS):
                piece = await anext(pieces, None)
        except TimeoutError:
            raise Refusal(408, f"nothing arrived for {IDLE_SECONDS} s; send the request again") from None
        if piece is None:
            return
        size += len(piece)
        if size > max_bytes:
            raise Refusal(413, too_large)
        yield piece
