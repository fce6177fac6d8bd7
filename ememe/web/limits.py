"""What one caller may ask of the service."""

from typing import NamedTuple

MEGABYTES = 256
SECONDS = 7200
WAITING = 64
STREAMS_PER_CORE = 100
IDLE_SECONDS = 30  # for which an upload or a stream may send nothing
MAX_MESSAGE_BYTES = 4_000_000  # of a WebSocket
MIN_UNIT_SECONDS = 0.1
MAX_LIVE_UNIT_SECONDS = 60  # a stream holds its open unit in memory
MIN_PROVISIONAL_SECONDS = 0.25  # each provisional result analyses the open unit again


class Limits(NamedTuple):
    """The limits that `ememe serve` has options for."""

    megabytes: int  # of an upload
    seconds: int  # of an upload's audio
    waiting: int  # uploads, besides those that the cores work on
    streams: int  # that are open
