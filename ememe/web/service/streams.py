"""The WebSocket /stream."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import suppress
from itertools import count

from fastapi import WebSocket, WebSocketDisconnect

from ememe.errors import EmemeError
from ememe.web.limits import IDLE_SECONDS, Limits, Refusal
from ememe.web.service.jobs import Jobs
from ememe.web.service.options import StreamOptions
from ememe.web.service.workers import Worker, least_busy

END = "end"
PIECE_BYTES = 1 << 15  # fed at once, so that a long message holds up no other stream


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
                    async for samples in _audio(socket):
                        await _send(socket, await worker.call(Jobs.feed, key, samples))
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
        if not has_ended and len(waiting) < PIECE_BYTES:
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
        yield bytes(waiting[:PIECE_BYTES])
        del waiting[:PIECE_BYTES]


async def _receive(socket: WebSocket) -> bytes | None:
    """Return the next message's audio, or None if it says that there is no more."""
    message = await socket.receive()
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    if message.get("text") == END:
        return None
    if message.get("bytes") is None:
        raise EmemeError(f"send 16-bit PCM as binary messages, and the text {END!r} after the last")
    return message["bytes"]


async def _send(socket: WebSocket, messages: Iterable[Mapping[str, object]]) -> None:
    for message in messages:
        async with asyncio.timeout(IDLE_SECONDS):  # a caller who reads nothing must not keep their place
            await socket.send_text(json.dumps(message))
