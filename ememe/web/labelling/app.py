"""The routes of `ememe label`. A request names a clip only by its id, never by a path."""

import io
from functools import lru_cache

import soundfile
from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ValidationError

from ememe.audio import RATE, AudioArray, AudioFile
from ememe.errors import EmemeError
from ememe.web import pages
from ememe.web.labelling.clips import Clip
from ememe.web.labelling.session import Session
from ememe.web.responses import application, body_pieces, json_response
from ememe.web.timeline import describe_recording, listening_gain

MAX_ANSWER_BYTES = 4096
PEAK_RATE = 400  # a clip is seen from close up
OPEN_RECORDINGS = 8  # a compressed one is decoded whole when it is opened

_open_recording = lru_cache(OPEN_RECORDINGS)(AudioFile)


class Answer(BaseModel):
    clip: str  # its id
    label: str | None  # None skips it


def labelling_app(session: Session) -> FastAPI:
    """The routes are all async, so that only one thread touches the session."""
    html = pages.LABELLING.html("ememe label", {})
    app = application("ememe label", "What the labelling page calls.")

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return HTMLResponse(html)

    @app.get("/state")
    async def state() -> Response:
        return json_response(session.state())

    @app.get("/clips/{clip_id}")
    async def clip(clip_id: str) -> Response:
        return json_response(await run_in_threadpool(_describe_clip, session.clip(clip_id)))

    @app.post("/answer")
    async def answer(request: Request) -> Response:
        given = await _read_answer(request)
        session.answer(given.clip, given.label)
        return json_response(session.state())

    @app.post("/undo")
    async def undo() -> Response:
        session.undo()
        return json_response(session.state())

    return app


async def _read_answer(request: Request) -> Answer:
    """FastAPI's own reading would wait for ever for a body that stalls."""
    pieces = [piece async for piece in body_pieces(request, MAX_ANSWER_BYTES, "the answer is too long")]
    try:
        return Answer.model_validate_json(b"".join(pieces))
    except ValidationError:
        example = '{"clip": "ID", "label": "anger"}'
        raise EmemeError(f"an answer is JSON such as {example}, with the label null to skip") from None


def _describe_clip(clip: Clip) -> dict[str, object]:
    samples = _open_recording(clip.file).read(round(clip.start * RATE), round(clip.end * RATE), clip.channel)
    audio = AudioArray(samples, RATE, clip.file)
    wav = io.BytesIO()
    soundfile.write(wav, listening_gain(audio) * samples, RATE, "PCM_16", format="WAV")
    return describe_recording(audio, peak_rate=PEAK_RATE) | {"sound": pages.as_base64(wav.getvalue())}
