"""What both servers share: answers in JSON, and the one shape of every refusal, {"error": message}."""

import asyncio
import json
from collections.abc import AsyncGenerator, Mapping
from contextlib import suppress
from typing import Any

from fastapi import Depends, FastAPI, Request, Response, WebSocket, WebSocketDisconnect, status
from fastapi.exceptions import RequestValidationError, ValidationException, WebSocketRequestValidationError
from fastapi.requests import HTTPConnection
from fastapi.websockets import WebSocketState
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ememe.errors import EmemeError
from ememe.version import __version__
from ememe.web.limits import IDLE_SECONDS, LEFT, Refusal
from ememe.workers import CannotStart, Crash

CLOSE_CODES = {500: status.WS_1011_INTERNAL_ERROR, 503: status.WS_1013_TRY_AGAIN_LATER}
# In place of pydantic's words, by its type of error.
PLAIN_WORDS = {
    "float_parsing": "should be a number",
    "finite_number": "should be a number",
    "int_parsing": "should be a whole number",
    "bool_parsing": "should be true or false",
}


class Error(BaseModel):
    error: str


def application(title: str, description: str) -> FastAPI:
    """Make an application whose errors are all answered as refusals."""
    invalid = (RequestValidationError, WebSocketRequestValidationError)
    handled = (EmemeError, HTTPException, ClientDisconnect, OSError, *invalid)
    guarded = "401 if the token is missing or wrong; 403 for another site's page, or another host's name."
    return FastAPI(
        title=title,
        description=description,
        version=__version__,
        docs_url=None,  # these two pages load their scripts from another site
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # a query may hold the token, or a file's name
        dependencies=[Depends(_refuse_repeated_options)],
        exception_handlers=dict.fromkeys(handled, _refuse),
        responses=refusals({"4XX": guarded}),
        generate_unique_id_function=lambda route: route.name,
    )


def refusals(reasons: Mapping[int | str, str]) -> dict[int | str, dict[str, Any]]:
    """Describe a route's refusals for OpenAPI, given the reason for each status."""
    return {code: {"model": Error, "description": reason} for code, reason in reasons.items()}


def json_response(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    # Escaped to ASCII, since a file's name need not be valid Unicode.
    return Response(json.dumps(value), status, headers, "application/json")


def refusal_response(refusal: Refusal) -> Response:
    return json_response({"error": refusal.message}, refusal.status, refusal.headers)


async def _refuse_repeated_options(connection: HTTPConnection) -> None:
    """Refuse an option that is given twice, of which FastAPI would take the last."""
    names = set()
    for typed, _ in connection.query_params.multi_items():
        name = typed.replace("-", "_")
        if name in names:
            raise EmemeError(f"{typed} is given twice; give it once")
        names.add(name)


async def _refuse(connection: HTTPConnection, error: Exception) -> Any:
    refusal = _as_refusal(error)
    if not isinstance(connection, WebSocket):
        return refusal_response(refusal)
    with suppress(WebSocketDisconnect, TimeoutError):
        async with asyncio.timeout(IDLE_SECONDS):
            if connection.application_state is WebSocketState.CONNECTING:
                await connection.accept()  # a browser would show nothing of a failed handshake
            await connection.send_text(json.dumps({"error": refusal.message}))
            await connection.close(CLOSE_CODES.get(refusal.status, status.WS_1008_POLICY_VIOLATION))
    return None


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, ClientDisconnect):
        return Refusal(LEFT, "the caller has left")
    if isinstance(error, HTTPException):
        return Refusal(error.status_code, error.detail, error.headers)
    if isinstance(error, Crash | CannotStart):
        return Refusal(500 if isinstance(error, Crash) else 503, str(error))
    if isinstance(error, OSError):
        return Refusal(507, f"the server could not read or write a file ({error.strerror})")
    if isinstance(error, ValidationException):
        first = error.errors()[0]
        fault = PLAIN_WORDS.get(first["type"], first["msg"].removeprefix("Value error, "))
        return Refusal(400, f"{first['loc'][-1]}: {first['input']!r} {fault}")
    return Refusal(400, str(error))


async def body_pieces(request: Request, max_bytes: int, too_large: str) -> AsyncGenerator[bytes]:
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
