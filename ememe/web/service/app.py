"""The service's routes, and the shapes of their answers, from which FastAPI makes the OpenAPI description."""

from typing import Annotated, Any, Literal, NotRequired

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response, WebSocket
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel
from typing_extensions import TypedDict  # before Python 3.12, pydantic takes no other

from ememe.recognition.recognizer import Recognizer
from ememe.recognition.results import Result
from ememe.recognition.summary import summarise
from ememe.version import __version__
from ememe.web import pages
from ememe.web.limits import IDLE_SECONDS, Limits, Refusal
from ememe.web.responses import application, refusals
from ememe.web.service.options import StreamOptions, UploadOptions
from ememe.web.service.streams import Streams
from ememe.web.service.uploads import NOTES_HEADER, Uploads
from ememe.web.service.workers import CANNOT_START
from ememe.web.timeline import describe_classes

FILE_AS_BODY = {
    "required": True,
    "description": "An audio or video file.",
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}
NOTES = {
    "description": "A JSON list of the command's notes, such as that some seconds are damaged.",
    "schema": {"type": "string"},
}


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
    data = {"classes": describe_classes(recognizer.classes), "targets": recognizer.targets, "limits": limits._asdict()}
    html = pages.SERVICE.html("ememe", data)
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
        responses={200: {"headers": {NOTES_HEADER: NOTES}}, **upload_refusals},
        openapi_extra={"requestBody": FILE_AS_BODY},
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
