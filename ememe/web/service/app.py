"""The service's routes."""

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route, WebSocketRoute

from ememe.recognition.recognizer import Recognizer
from ememe.version import __version__
from ememe.web import pages
from ememe.web.limits import Limits
from ememe.web.responses import application, json_response
from ememe.web.service.jobs import Jobs
from ememe.web.service.openapi import describe_service
from ememe.web.service.streams import Streams
from ememe.web.service.uploads import Uploads
from ememe.web.timeline import describe_classes


class Service:
    """No route may run in a thread: workers are forked from this process, also later, and a fork copies one thread."""

    def __init__(self, recognizer: Recognizer, cores: int, limits: Limits, needs_token: bool) -> None:
        self._recognizer = recognizer
        self._limits = limits
        self._description = describe_service(recognizer.classes, recognizer.targets, limits, needs_token)
        data = {
            "classes": describe_classes(recognizer.classes),
            "targets": recognizer.targets,
            "limits": limits._asdict(),
        }
        self._html = pages.SERVICE.html("ememe", data)
        jobs = Jobs(recognizer, limits.seconds)
        jobs.warm_up()
        self._uploads = Uploads(jobs, cores, limits)
        self._streams = Streams(jobs, cores, limits)
        self.app = application(
            [
                Route("/", self._page),
                Route("/health", self._health),
                Route("/openapi.json", self._openapi),
                Route("/predict", self._uploads.predict, methods=["POST"]),
                WebSocketRoute("/stream", self._streams.stream),
            ]
        )

    def close(self) -> None:
        for worker in (*self._uploads.workers, *self._streams.workers):
            worker.stop()

    async def _page(self, _request: Request) -> Response:
        return HTMLResponse(self._html)

    async def _openapi(self, _request: Request) -> Response:
        return json_response(self._description)

    async def _health(self, _request: Request) -> Response:
        return json_response(
            {
                "status": "ok",
                "version": __version__,
                "unit": self._recognizer.unit,
                "classes": self._recognizer.classes,
                "targets": self._recognizer.targets,
                "cores": len(self._uploads.workers),
                "uploads": self._uploads.count,
                "streams": self._streams.count,
                "limits": self._limits._asdict(),
            }
        )
