"""A limit on the length of audio that a stranger sends. A small file can decode to days of it."""

from dataclasses import dataclass

from ememe.errors import EmemeError


class TooLong(EmemeError):
    """The audio is over its limit."""


@dataclass
class DurationCounter:
    name: str
    max_seconds: float
    seconds: float = 0.0

    def add(self, frames: int, rate: int, channels: int) -> None:
        """Count more of the recording. Each pair of channels counts by itself, since it is as much work."""
        self.seconds += frames / rate * max(1, channels / 2)
        if self.seconds > self.max_seconds + 1e-6:
            pairs = f", which counts each pair of its {channels} channels" if channels > 2 else ""
            raise TooLong(f"{self.name}: is longer than the limit of {self.max_seconds:g} s{pairs}")
