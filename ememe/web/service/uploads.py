"""POST /predict."""

import asyncio
import json
import tempfile
from typing import IO

from fastapi import Request, Response
from starlette.requests import ClientDisconnect

from ememe.errors import EmemeError
from ememe.web.limits import Limits, Refusal
from ememe.web.responses import body_pieces
from ememe.web.service.jobs import Jobs, Prediction
from ememe.web.service.options import UploadOptions
from ememe.web.service.workers import Worker, least_busy

NOTES_HEADER = "Ememe-Notes"
MAX_NOTES = 5
MAX_NOTE_LENGTH = 300
HOW_TO_SEND = "send the file itself as the body, as with curl --data-binary @call.wav"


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
        return Response(prediction.body, headers=headers, media_type="application/json")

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
