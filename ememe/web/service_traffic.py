"""How the service takes in uploads and streams, within its limits, and gives them to the workers."""

import asyncio
import json
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from typing import IO

from fastapi import Request, Response, WebSocket, WebSocketDisconnect, status
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from ememe.errors import EmemeError
from ememe.web.limits import IDLE_SECONDS, SLOW_BYTES_PER_SECOND, Limits, Refusal
from ememe.web.responses import body_pieces
from ememe.web.service_jobs import MEDIA_TYPES, Jobs, Prediction, StreamOptions, UploadOptions
from ememe.workers import Worker

NOTES_HEADER = "Ememe-Notes"
MAX_NOTES = 5
MAX_NOTE_LENGTH = 300
FILE_FIELD = "file"
HOW_TO_SEND = f"send it as with curl -F {FILE_FIELD}=@call.wav, or curl --data-binary @call.wav"
MAX_CREDIT_SECONDS = 2  # for which an upload's earlier speed makes up for a stall

END_MESSAGE = "end"
FEED_BYTES = 1 << 15  # fed at once, so that a long message holds up no other stream


class Uploads:
    """Gives each upload to the next worker that is free."""

    def __init__(self, workers: list[Worker], limits: Limits) -> None:
        self.workers = workers
        self.count = 0  # of uploads that are arriving, waiting or being worked on
        self._limits = limits
        self._free_workers = asyncio.Semaphore(len(workers))
        self._arriving: dict[asyncio.Timeout, float] = {}  # what ends each, and the time from which it is too slow

    @property
    def waiting(self) -> int:
        """How many have arrived, and wait for a worker."""
        return max(0, self.count - len(self._arriving) - sum(worker.callers for worker in self.workers))

    async def predict(self, request: Request, options: UploadOptions) -> Response:
        self._make_room()
        self.count += 1
        try:
            with ExitStack() as files:  # the system removes them however the server ends
                name, file = await self._receive(request, files)
                job = asyncio.create_task(self._run(options, name or options.name or "the upload", file))
                prediction = await _while_connected(request, job)
        except asyncio.CancelledError:  # only uvicorn cancels a request, when it shuts down
            raise Refusal(503, "the server was stopped; send the file again later") from None
        finally:
            self.count -= 1
        request.state.audio_seconds = prediction.seconds
        notes = [note[:MAX_NOTE_LENGTH] for note in prediction.notes[:MAX_NOTES]]
        headers = {NOTES_HEADER: json.dumps(notes)} if notes else None
        return Response(prediction.body, headers=headers, media_type=MEDIA_TYPES[options.format])

    def _make_room(self) -> None:
        """At the limit, end the upload that has been too slow for longest. If none is, refuse the new one."""
        if self.count < len(self.workers) + self._limits.waiting:
            return
        now = asyncio.get_running_loop().time()
        slowest = min(self._arriving, key=self._arriving.__getitem__, default=None)
        if slowest is None or self._arriving[slowest] > now:
            raise self._busy("try again shortly")
        del self._arriving[slowest]
        slowest.reschedule(now)

    def _busy(self, advice: str) -> Refusal:
        message = f"the server is busy, with its limit of {self._limits.waiting} uploads waiting; {advice}"
        return Refusal(503, message, {"Retry-After": "1"})

    async def _receive(self, request: Request, files: ExitStack) -> tuple[str | None, IO[bytes]]:
        """Return the upload's file, with its name if a form gives one."""
        is_form = request.headers.get("content-type", "").lower().startswith("multipart/")
        try:
            async with asyncio.timeout(None) as ending:
                self._arriving[ending] = asyncio.get_running_loop().time()
                pieces = self._pieces(request, ending)
                name, file = await (_form_file(request, pieces, files) if is_form else _bare_file(pieces, files))
        except TimeoutError:
            raise self._busy("this one was the slowest to arrive, so send it again") from None
        finally:
            self._arriving.pop(ending, None)
        if not file.seek(0, 2):
            raise EmemeError(f"the request has no audio; {HOW_TO_SEND}")
        return name, file

    async def _pieces(self, request: Request, ending: asyncio.Timeout) -> AsyncGenerator[bytes]:
        megabytes = self._limits.megabytes
        too_large = f"the upload is larger than this server's limit of {megabytes} MB; compress it, or send it in parts"
        async for piece in body_pieces(request, megabytes * 1_000_000, too_large):
            if ending in self._arriving:
                now = asyncio.get_running_loop().time()
                earned = max(self._arriving[ending], now - MAX_CREDIT_SECONDS) + len(piece) / SLOW_BYTES_PER_SECOND
                self._arriving[ending] = min(earned, now + MAX_CREDIT_SECONDS)
            yield piece

    async def _run(self, options: UploadOptions, name: str, file: IO[bytes]) -> Prediction:
        async with self._free_workers:
            with _least_busy(self.workers) as worker:
                return await _call(worker, Jobs.predict, options, name, file=file)


async def _bare_file(pieces: AsyncIterator[bytes], files: ExitStack) -> tuple[str | None, IO[bytes]]:
    file = files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    async for piece in pieces:
        file.write(piece)
    return None, file


async def _form_file(request: Request, pieces: AsyncGenerator[bytes], files: ExitStack) -> tuple[str | None, IO[bytes]]:
    try:
        form = await MultiPartParser(request.headers, pieces, max_files=1, max_fields=0).parse()
    except MultiPartException:
        problem = "the form must hold one file and nothing else, since options go into the query"
        raise EmemeError(f"{problem}; {HOW_TO_SEND}") from None
    if not isinstance(upload := form.get(FILE_FIELD), UploadFile):
        await form.close()
        raise EmemeError(f"the form has no field {FILE_FIELD!r}; {HOW_TO_SEND}")
    files.callback(upload.file.close)
    return upload.filename, upload.file


async def _while_connected(request: Request, job: asyncio.Task[Prediction]) -> Prediction:
    """Wait for the prediction, but give it up if the caller leaves."""
    left = asyncio.ensure_future(request.receive())  # after the body, the only message is that the caller has left
    try:
        await asyncio.wait([job, left], return_when=asyncio.FIRST_COMPLETED)
        if not job.done():
            raise ClientDisconnect
        return job.result()
    finally:
        job.cancel()
        left.cancel()


class Streams:
    """Keeps each stream in the worker that had the fewest. Uploads have workers of their own, and delay none."""

    def __init__(self, workers: list[Worker], limits: Limits) -> None:
        self.workers = workers
        self.is_stopping = False
        self.on_audio: Callable[[float], None] = lambda _seconds: None
        self._keys = count()
        self._limits = limits
        self._listening: set[asyncio.Timeout] = set()  # what ends each wait for a message

    @property
    def count(self) -> int:
        return sum(worker.callers for worker in self.workers)

    async def stop(self) -> None:
        """End each stream as its caller's `end` would, and wait until all have their last results."""
        self.is_stopping = True
        for listening in self._listening:
            if not listening.expired():
                listening.reschedule(0)
        while self.count:
            await asyncio.sleep(0.01)

    async def stream(self, socket: WebSocket, options: StreamOptions) -> None:
        await socket.accept()
        if self.is_stopping:
            raise Refusal(503, "the server is stopping; try again later")
        if self.count >= self._limits.streams:
            raise Refusal(503, f"the server has its limit of {self._limits.streams} open streams; try again later")
        key = next(self._keys)
        socket.state.audio_seconds = 0.0
        with suppress(WebSocketDisconnect, TimeoutError), _least_busy(self.workers) as worker:

            async def feed(data: bytes | None) -> None:
                heard = await _call(worker, Jobs.feed, key, data)
                socket.state.audio_seconds += heard.seconds
                self.on_audio(heard.seconds)
                await _send(socket, heard.messages)

            try:
                await _call(worker, Jobs.open_stream, key, options)
                analysed = 0
                async for data in self._audio(socket):
                    await feed(data)
                    analysed += len(data)
                    if options.progress:
                        await _send(socket, [{"bytes": analysed}])
                await feed(None)
            finally:
                worker.submit(Jobs.forget_stream, key)
            await socket.close(status.WS_1012_SERVICE_RESTART if self.is_stopping else status.WS_1000_NORMAL_CLOSURE)

    async def _audio(self, socket: WebSocket) -> AsyncIterator[bytes]:
        """Yield the caller's audio until they say that it has ended, or the server stops.

        Messages that have piled up are joined. That is less work, so a server that has fallen behind catches up.
        """
        waiting = bytearray()
        has_ended = False
        while waiting or not has_ended:
            if not has_ended and len(waiting) < FEED_BYTES:
                try:
                    data = await self._receive(socket, 0 if waiting or self.is_stopping else IDLE_SECONDS)
                except TimeoutError:
                    if not waiting and self.is_stopping:
                        return
                    if not waiting:
                        raise EmemeError(f"no audio arrived for {IDLE_SECONDS} s; open another stream") from None
                else:
                    has_ended = data is None
                    waiting += data or b""
                    continue
            yield bytes(waiting[:FEED_BYTES])
            del waiting[:FEED_BYTES]

    async def _receive(self, socket: WebSocket, seconds: float) -> bytes | None:
        """Return the next message's audio, or None if it says that there is no more."""
        async with asyncio.timeout(seconds) as listening:
            self._listening.add(listening)
            try:
                message = await socket.receive()
            finally:
                self._listening.remove(listening)
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        if message.get("text") == END_MESSAGE:
            return None
        if message.get("bytes") is None:
            raise EmemeError(f"send audio as binary messages, and the text {END_MESSAGE!r} after the last")
        return message["bytes"]


async def _send(socket: WebSocket, messages: Iterable[Mapping[str, object]]) -> None:
    for message in messages:
        async with asyncio.timeout(IDLE_SECONDS):  # a caller who reads nothing must not keep their place
            await socket.send_text(json.dumps(message))


@contextmanager
def _least_busy(workers: list[Worker]) -> Iterator[Worker]:
    """Choose a worker for an upload or a stream, and count that caller for as long as the block lasts."""
    worker = min(workers, key=lambda each: (each.cannot_start, each.callers, each.is_busy))
    worker.callers += 1
    try:
        yield worker
    finally:
        worker.callers -= 1


async def _call[Answer](
    worker: Worker, method: Callable[..., Answer], *arguments: object, file: IO[bytes] | None = None
) -> Answer:
    return await asyncio.wrap_future(worker.submit(method, *arguments, file=file))
