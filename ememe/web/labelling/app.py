"""The routes of `ememe label`. A request names a clip only by its id, never by a path."""

import io
import json
from functools import lru_cache
from threading import Lock

import soundfile
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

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
_reading = Lock()


def labelling_app(session: Session) -> Starlette:
    html = pages.LABELLING.html("ememe label", {})

    async def page(_request: Request) -> Response:
        return HTMLResponse(html)

    async def state(_request: Request) -> Response:
        return json_response(session.state())

    async def clip(request: Request) -> Response:
        return json_response(await run_in_threadpool(_describe_clip, session.clip(request.path_params["id"])))

    async def answer(request: Request) -> Response:
        session.answer(*await _read_answer(request))
        return json_response(session.state())

    async def undo(_request: Request) -> Response:
        session.undo()
        return json_response(session.state())

    return application(
        [
            Route("/", page),
            Route("/state", state),
            Route("/clips/{id}", clip),
            Route("/answer", answer, methods=["POST"]),
            Route("/undo", undo, methods=["POST"]),
        ]
    )


async def _read_answer(request: Request) -> tuple[str, str | None]:
    """Return the clip's id, and its label or None."""
    pieces = [piece async for piece in body_pieces(request, MAX_ANSWER_BYTES, "the answer is too long")]
    try:
        answer = json.loads(b"".join(pieces))
    except (ValueError, RecursionError):
        answer = None
    match answer:
        case {"clip": str(clip_id), "label": str() | None as label}:
            return clip_id, label
    raise EmemeError('an answer is JSON such as {"clip": "ID", "label": "anger"}, with the label null to skip')


def _describe_clip(clip: Clip) -> dict[str, object]:
    with _reading:
        samples = _open_recording(clip.file).read(round(clip.start * RATE), round(clip.end * RATE), clip.channel)
    audio = AudioArray(samples, RATE, clip.file)
    wav = io.BytesIO()
    soundfile.write(wav, listening_gain(audio) * samples, RATE, "PCM_16", format="WAV")
    return describe_recording(audio, peak_rate=PEAK_RATE) | {"sound": pages.as_base64(wav.getvalue())}
