"""What one caller may ask of the service, and the refusal that they get otherwise."""

from collections.abc import Mapping
from typing import NamedTuple

from ememe.errors import EmemeError

MEGABYTES = 256
SECONDS = 7200
WAITING = 64
STREAMS_PER_CORE = 100
IDLE_SECONDS = 30  # for which an upload or a stream may send nothing
SLOW_BYTES_PER_SECOND = 8000  # a slower upload gives up its place when another needs it
MAX_MESSAGE_BYTES = 4_000_000  # of a WebSocket
MIN_UNIT_SECONDS = 0.1
MAX_LIVE_UNIT_SECONDS = 60  # a stream holds its open unit in memory
MIN_PROVISIONAL_SECONDS = 0.25  # each provisional result analyses the open unit again
LEFT = 499  # the status with which nginx logs a caller who did not wait for the answer


class Limits(NamedTuple):
    """The limits that `ememe serve` has options for."""

    megabytes: int  # of an upload
    seconds: int  # of an upload's audio
    waiting: int  # uploads, besides those that the cores work on
    streams: int  # that are open


class Refusal(EmemeError):
    """An error with an HTTP status of its own. Any other EmemeError is a 400."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(status, message, headers)  # all of them, so that it can be pickled
        self.status = status
        self.message = message
        self.headers = headers

    def __str__(self) -> str:
        return self.message
