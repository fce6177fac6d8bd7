"""The server of `ememe serve`: its routes, and how uploads and streams are given to the workers.

This process only speaks HTTP. The workers, each with a copy of the model, do the recognition. FastAPI makes the
OpenAPI description from the routes' docstrings and types.
"""

import asyncio
import json
import tempfile
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import suppress
from itertools import count
from typing import IO, Annotated, Any, Literal, NotRequired, TypedDict

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response, WebSocket, WebSocketDisconnect
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from ememe.audio import SUFFIXES
from ememe.errors import EmemeError
from ememe.recognition.recognizer import Recognizer
from ememe.recognition.results import Result
from ememe.recognition.summary import summarise
from ememe.version import __version__
from ememe.web.limits import IDLE_SECONDS, Limits, Refusal
from ememe.web.pages import SERVICE
from ememe.web.ranking import describe_model
from ememe.web.responses import application, body_pieces, refusals
from ememe.web.service_jobs import MEDIA_TYPES, Jobs, Prediction, StreamOptions, UploadOptions
from ememe.web.service_workers import CANNOT_START, Worker, least_busy

# For the OpenAPI description.
BODY_SCHEMA = {
    "required": True,
    "description": "An audio or video file.",
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}
NOTES_SCHEMA = {
    "description": "A JSON list of the command's notes, such as that some seconds are damaged.",
    "schema": {"type": "string"},
}
SUBTITLES_SCHEMA = {MEDIA_TYPES[kind]: {"schema": {"type": "string"}} for kind in ("srt", "vtt")}

NOTES_HEADER = "Ememe-Notes"
MAX_NOTES = 5
MAX_NOTE_LENGTH = 300
HOW_TO_SEND = "send the file itself as the body, as with curl --data-binary @call.wav"

END_MESSAGE = "end"
FEED_BYTES = 1 << 15  # fed at once, so that a long message holds up no other stream


class Health(BaseModel):
    status: Literal["ok"]
    version: str
    unit: str
    classes: list[str]
    targets: list[str]
    cores: int
    uploads: int
    streams: int
    limits: dict[str, int]


def service_app(
    recognizer: Recognizer, uploads: Uploads, streams: Streams, limits: Limits, needs_token: bool
) -> FastAPI:
    data = {"limits": limits._asdict(), "cores": len(uploads.workers), "suffixes": sorted(SUFFIXES)}
    html = SERVICE.html("ememe", describe_model(recognizer.classes, recognizer.targets) | data)
    app = application("ememe", "Emotion in speech: how it sounds to a model, not what a person feels.")
    token = Depends(HTTPBearer(scheme_name="token", auto_error=False))  # only describes it; the guard checks it
    routes = APIRouter(dependencies=[token] if needs_token else [])

    @routes.get("/", include_in_schema=False)
    async def page() -> Response:
        return HTMLResponse(html)

    @routes.get("/health", responses=refusals({503: "A worker cannot start."}))
    async def health() -> Health:
        """The model, the limits, and how many uploads and streams there are now."""
        if any(worker.cannot_start for worker in (*uploads.workers, *streams.workers)):
            raise Refusal(503, CANNOT_START)
        return Health(
            status="ok",
            version=__version__,
            unit=recognizer.unit,
            classes=recognizer.classes,
            targets=recognizer.targets,
            cores=len(uploads.workers),
            uploads=uploads.count,
            streams=streams.count,
            limits=limits._asdict(),
        )

    upload_refusals = refusals(
        {
            400: "The body is no audio, or an option is wrong.",
            408: f"Nothing arrived for {IDLE_SECONDS} s.",
            413: f"The file is over {limits.megabytes} MB, or its audio over {limits.seconds} s.",
            415: "The body is a form, not the file itself.",
            500: "The decoder or the model failed on this file.",
            503: f"{limits.waiting} uploads are waiting already, or no worker can start.",
        }
    )

    @routes.post(
        "/predict",
        response_model=_prediction_model(recognizer.classes, recognizer.targets),
        responses={200: {"headers": {NOTES_HEADER: NOTES_SCHEMA}, "content": SUBTITLES_SCHEMA}, **upload_refusals},
        openapi_extra={"requestBody": BODY_SCHEMA},
    )
    async def predict(request: Request, options: Annotated[UploadOptions, Query()]) -> Response:
        """Label one recording, as `ememe predict` and its `--summary` do."""
        return await uploads.predict(request, options)

    @app.websocket("/stream")
    async def live(socket: WebSocket, options: Annotated[StreamOptions, Query()]) -> None:
        await streams.stream(socket, options)

    # OpenAPI knows no WebSockets, so this route describes the one above.
    @routes.get("/stream", status_code=101, response_description="The WebSocket is open.")
    async def stream(_options: Annotated[StreamOptions, Query()]) -> None:
        """Label live audio, over a WebSocket.

        Send 16-bit little-endian mono PCM in binary messages of up to 4 MB. Each `Result` comes as a text message when
        its unit ends. Send the text `end` to get the last ones; the server then closes with code 1000. A refusal is an
        `Error` message, and then code 1008, or 1013 if there are too many streams.
        """
        raise Refusal(426, "this is a WebSocket; open it as ws://, and let any proxy pass on the header Upgrade")

    app.include_router(routes)
    return app


def _prediction_model(classes: list[str], targets: list[str]) -> Any:
    """Describe the answer to an upload, with this model's classes and numbers."""
    record: Any = TypedDict  # its keys are known only now
    result = Result.__annotations__ | {
        "label": Literal[(*classes, None)],
        "scores": record("Scores", dict.fromkeys(classes, float)),
    }
    if targets:
        result["values"] = record("Values", dict.fromkeys(targets, float))
    (empty_row,) = summarise([], ["file"], classes, targets)
    row = {name: (str if name in ("file", "speaker", "strongest") else float) | None for name in empty_row}
    results = list[record("Result", result)]  # type: ignore[misc, valid-type]
    summary = list[record("SummaryRow", row)]  # type: ignore[misc, valid-type]
    return record("Prediction", {"results": results, "summary": summary, "timeline": NotRequired[dict]})


class Uploads:
    """Gives each upload to the next worker that is free."""

    def __init__(self, workers: list[Worker], limits: Limits) -> None:
        self.workers = workers
        self.count = 0  # of uploads that are arriving, waiting or being worked on
        self._limits = limits
        self._free_workers = asyncio.Semaphore(len(workers))

    async def predict(self, request: Request, options: UploadOptions) -> Response:
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise Refusal(415, f"this is a form; {HOW_TO_SEND}")
        if self.count >= len(self.workers) + self._limits.waiting:
            message = f"the server is busy, with its limit of {self._limits.waiting} uploads waiting; try again shortly"
            raise Refusal(503, message, {"Retry-After": "1"})
        self.count += 1
        try:
            with tempfile.TemporaryFile() as file:  # the system removes it however the server ends
                await self._receive(request, file)
                prediction = await self._run_while_connected(request, options, file)
        except asyncio.CancelledError:  # only uvicorn cancels a request, when it shuts down
            raise Refusal(503, "the server was stopped; send the file again later") from None
        finally:
            self.count -= 1
        notes = [note[:MAX_NOTE_LENGTH] for note in prediction.notes[:MAX_NOTES]]
        headers = {NOTES_HEADER: json.dumps(notes)} if notes else None
        return Response(prediction.body, headers=headers, media_type=MEDIA_TYPES[options.format])

    async def _receive(self, request: Request, file: IO[bytes]) -> None:
        megabytes = self._limits.megabytes
        too_large = f"the upload is larger than this server's limit of {megabytes} MB; compress it, or send it in parts"
        async for piece in body_pieces(request, megabytes * 1_000_000, too_large):
            file.write(piece)
        if not file.tell():
            raise EmemeError(f"the request has no audio; {HOW_TO_SEND}")
        file.flush()

    async def _run_while_connected(self, request: Request, options: UploadOptions, file: IO[bytes]) -> Prediction:
        """Wait for the prediction, but give it up if the caller leaves."""
        job = asyncio.create_task(self._run(options, file))
        left = asyncio.ensure_future(request.receive())  # after the body, the only message is that the caller has left
        try:
            await asyncio.wait([job, left], return_when=asyncio.FIRST_COMPLETED)
            if not job.done():
                raise ClientDisconnect
            return job.result()
        finally:
            job.cancel()
            left.cancel()

    async def _run(self, options: UploadOptions, file: IO[bytes]) -> Prediction:
        async with self._free_workers:
            with least_busy(self.workers) as worker:
                return await worker.call(Jobs.predict, options, file=file)


class Streams:
    """Keeps each stream in the worker that had the fewest. Uploads have workers of their own, and delay none."""

    def __init__(self, workers: list[Worker], limits: Limits) -> None:
        self.workers = workers
        self._keys = count()
        self._limits = limits

    @property
    def count(self) -> int:
        return sum(worker.callers for worker in self.workers)

    async def stream(self, socket: WebSocket, options: StreamOptions) -> None:
        await socket.accept()
        if self.count >= self._limits.streams:
            raise Refusal(503, f"the server has its limit of {self._limits.streams} open streams; try again later")
        key = next(self._keys)
        with suppress(WebSocketDisconnect, TimeoutError):
            with least_busy(self.workers) as worker:
                try:
                    await worker.call(Jobs.open_stream, key, options)
                    analysed = 0
                    async for samples in _audio(socket):
                        await _send(socket, await worker.call(Jobs.feed, key, samples))
                        analysed += len(samples)
                        if options.progress:
                            await _send(socket, [{"bytes": analysed}])
                    await _send(socket, await worker.call(Jobs.end_stream, key))
                finally:
                    worker.submit(Jobs.forget_stream, key)
            await socket.close()


async def _audio(socket: WebSocket) -> AsyncIterator[bytes]:
    """Yield the caller's audio until they say that it has ended.

    Messages that have piled up are joined. That is less work, so a server that has fallen behind catches up.
    """
    waiting = bytearray()
    has_ended = False
    while waiting or not has_ended:
        if not has_ended and len(waiting) < FEED_BYTES:
            try:
                async with asyncio.timeout(0 if waiting else IDLE_SECONDS):
                    samples = await _receive(socket)
            except TimeoutError:
                if not waiting:
                    raise EmemeError(f"no audio arrived for {IDLE_SECONDS} s; open another stream") from None
            else:
                has_ended = samples is None
                waiting += samples or b""
                continue
        yield bytes(waiting[:FEED_BYTES])
        del waiting[:FEED_BYTES]


async def _receive(socket: WebSocket) -> bytes | None:
    """Return the next message's audio, or None if it says that there is no more."""
    message = await socket.receive()
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    if message.get("text") == END_MESSAGE:
        return None
    if message.get("bytes") is None:
        raise EmemeError(f"send 16-bit PCM as binary messages, and the text {END_MESSAGE!r} after the last")
    return message["bytes"]


async def _send(socket: WebSocket, messages: Iterable[Mapping[str, object]]) -> None:
    for message in messages:
        async with asyncio.timeout(IDLE_SECONDS):  # a caller who reads nothing must not keep their place
            await socket.send_text(json.dumps(message))
