"""What an operator sees of the service: Prometheus's metrics, and a line in the log for each request.

Neither holds anything that a caller wrote, such as a query or an unknown path.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import Full, Queue, ShutDown
from threading import Thread

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ememe.errors import say
from ememe.web.limits import LEFT
from ememe.web.service_traffic import Streams, Uploads

ROUTES = ("/", "/predict", "/stream", "/health", "/ready", "/metrics", "/openapi.json")
METHODS = ("GET", "HEAD", "POST")
LATENCY_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
MAX_WAITING_LINES = 10_000


class Monitor:
    def __init__(self, uploads: Uploads, streams: Streams, log: Callable[[str], None]) -> None:
        self._uploads, self._streams, self._log = uploads, streams, log
        self._registry = registry = prometheus.CollectorRegistry()
        self._requests = prometheus.Counter(
            "ememe_requests", "Requests that have ended.", ["route", "status"], registry=registry
        )
        self._latency = prometheus.Histogram(
            "ememe_request_duration_seconds",
            "Of all but streams.",
            ["route"],
            registry=registry,
            buckets=LATENCY_BUCKETS,
        )
        audio = prometheus.Counter("ememe_audio_seconds", "Audio that was labelled.", ["route"], registry=registry)
        self._uploaded = audio.labels("/predict")
        streams.on_audio = audio.labels("/stream").inc
        registry.register(self)

    def collect(self) -> Iterator[Metric]:
        """Yield the metrics that others count."""
        crashes = sum(worker.crashes for worker in (*self._uploads.workers, *self._streams.workers))
        yield GaugeMetricFamily("ememe_uploads", "Uploads that arrive, wait or are worked on.", self._uploads.count)
        yield GaugeMetricFamily("ememe_queue_length", "Uploads that wait for a core.", self._uploads.waiting)
        yield GaugeMetricFamily("ememe_streams", "Streams that are open.", self._streams.count)
        yield CounterMetricFamily("ememe_worker_crashes", "Workers that ended unasked.", crashes)

    def metrics(self) -> Response:
        return Response(prometheus.generate_latest(self._registry), media_type=prometheus.CONTENT_TYPE_LATEST)

    def watching(self, app: ASGIApp) -> ASGIApp:
        """Wrap an application, so that each of its requests is counted and logged when it ends."""

        async def watched(scope: Scope, receive: Receive, send: Send) -> None:
            status = LEFT
            started = time.monotonic()

            async def sending(message: Message) -> None:
                nonlocal status
                status = message.get("status") or message.get("code") or status  # a stream's is its closing code
                await send(message)

            state = scope.setdefault("state", {})
            try:
                await app(scope, receive, sending)
            finally:
                self._record(scope, status, time.monotonic() - started, state.get("audio_seconds"))

        return watched

    def _record(self, scope: Scope, status: int, seconds: float, audio_seconds: float | None) -> None:
        route = scope["path"] if scope["path"] in ROUTES else "other"
        self._requests.labels(route, status).inc()
        method = "WEBSOCKET"
        if scope["type"] == "http":
            method = scope["method"] if scope["method"] in METHODS else "other"
            self._latency.labels(route).observe(seconds)
            self._uploaded.inc(audio_seconds or 0)
        line = f"{time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime())} {method} {route} {status} {seconds:.3f}s"
        self._log(line if audio_seconds is None else f"{line} audio={audio_seconds:.1f}s")


@contextmanager
def background_log() -> Iterator[Callable[[str], None]]:
    """Yield a function that says a line without ever waiting. A log that nobody reads must not stop the service."""
    lines = Queue[str](MAX_WAITING_LINES)

    def write() -> None:
        with suppress(ShutDown):
            while True:
                say(lines.get())

    def log(line: str) -> None:
        with suppress(Full, ShutDown):
            lines.put_nowait(line)

    writer = Thread(target=write, daemon=True)
    writer.start()
    try:
        yield log
    finally:
        lines.shutdown()
        writer.join(1)
