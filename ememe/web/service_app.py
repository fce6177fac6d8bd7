"""The routes of `ememe serve`.

This process only speaks HTTP. The workers, each with a copy of the model, do the recognition. FastAPI makes the
OpenAPI description from the routes' docstrings and types.
"""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response, WebSocket
from fastapi.responses import HTMLResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from ememe.audio import SUFFIXES
from ememe.recognition.recognizer import Recognizer
from ememe.recognition.results import Result
from ememe.recognition.summary import summarise
from ememe.version import __version__
from ememe.web.hosting import READY_PATH
from ememe.web.limits import IDLE_SECONDS, Limits, Refusal
from ememe.web.pages import SERVICE
from ememe.web.ranking import describe_model
from ememe.web.responses import application, refusals
from ememe.web.service_jobs import MEDIA_TYPES, StreamOptions, UploadOptions
from ememe.web.service_monitor import Monitor
from ememe.web.service_traffic import FILE_FIELD, NOTES_HEADER, Streams, Uploads
from ememe.workers import CANNOT_START

# For the OpenAPI description.
FILE_SCHEMA = {"type": "string", "format": "binary"}
BODY_SCHEMA = {
    "required": True,
    "description": "An audio or video file.",
    "content": {
        "application/octet-stream": {"schema": FILE_SCHEMA},
        "multipart/form-data": {
            "schema": {"type": "object", "properties": {FILE_FIELD: FILE_SCHEMA}, "required": [FILE_FIELD]}
        },
    },
}
NOTES_SCHEMA = {
    "description": "A JSON list of the command's notes, such as that some seconds are damaged.",
    "schema": {"type": "string"},
}
SUBTITLES_SCHEMA = {MEDIA_TYPES[kind]: {"schema": {"type": "string"}} for kind in ("srt", "vtt")}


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
    recognizer: Recognizer, uploads: Uploads, streams: Streams, monitor: Monitor, limits: Limits, needs_token: bool
) -> FastAPI:
    data = {"limits": limits._asdict(), "cores": len(uploads.workers), "suffixes": sorted(SUFFIXES)}
    html = SERVICE.html("ememe", describe_model(recognizer.classes, recognizer.targets) | data)
    app = application("ememe", "Emotion in speech: how it sounds to a model, not what a person feels.")
    token = Depends(HTTPBearer(scheme_name="token", auto_error=False))  # only describes it; the guard checks it
    routes = APIRouter(dependencies=[token] if needs_token else [])

    @routes.get("/", include_in_schema=False)
    async def page() -> Response:
        return HTMLResponse(html)

    def cannot_start() -> bool:
        return any(worker.cannot_start for worker in (*uploads.workers, *streams.workers))

    @app.get(READY_PATH, response_class=PlainTextResponse, responses={503: {"description": "It is not ready."}})
    async def ready() -> Response:
        """Whether it takes work, for a load balancer. It needs no token."""
        is_ready = not cannot_start() and not streams.is_stopping
        return PlainTextResponse("ready") if is_ready else PlainTextResponse("not ready", 503)

    @routes.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        """Counters and gauges, as Prometheus reads them."""
        return monitor.metrics()

    @routes.get("/health", responses=refusals({503: "A worker cannot start."}))
    async def health() -> Health:
        """The model, the limits, and how many uploads and streams there are now."""
        if cannot_start():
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

        Send raw samples, WAV, WebM or Ogg in binary messages of up to 4 MB. Each `Result` comes as a text message when
        its unit ends, and {"note": "..."} tells of such as no speech at all. Send the text `end` to get the last ones;
        the server then closes with code 1000, or with 1012 if it has ended the stream because it stops. A refusal is an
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
