"""Sharing out a stream's channels among its speakers."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from ememe.audio import RATE
from ememe.errors import EmemeError
from ememe.recognition.results import Result, placed
from ememe.speakers.choice import EACH, MIX, Choice, channel_name
from ememe.speakers.live import LiveSides, RecentChannels
from ememe.speakers.sides import MOST_SIDES

PIECE = RATE // 2  # samples; a longer block is taken as if it had come in such pieces
CHECK_EVERY = 5 * RATE  # samples after which to look for a call again, if no unit has ended


class Listener(Protocol):
    """Labels a stream's 16 kHz samples."""

    def advance(self, samples: np.ndarray, last: bool) -> list[Result]: ...


NewVoice = Callable[[str | None], Listener]  # makes one for the mono samples of a speaker


def listener_for(choice: Choice, columns: int, new_voice: NewVoice) -> Listener:
    """Make a listener for what `BlockReader` gives: the mix, and then each channel if there are several."""
    channels = max(1, columns - 1)
    if isinstance(choice, int):
        if choice >= channels:
            raise EmemeError(f"the stream: has no channel {choice}; its {channels} count from 0")
        return OneColumn(new_voice(None), min(1 + choice, columns - 1))
    if choice == MIX or channels == 1 or (channels > MOST_SIDES and choice != EACH):
        return OneColumn(new_voice(None), 0)
    return SeveralChannels(channels, new_voice, is_call=choice == EACH)


class OneColumn:
    def __init__(self, voice: Listener, column: int) -> None:
        self._voice = voice
        self._column = column

    def advance(self, samples: np.ndarray, last: bool) -> list[Result]:
        return self._voice.advance(np.ascontiguousarray(samples[:, self._column]), last)


class SeveralChannels:
    """Labels the mix until a second side has spoken. From the end of the last unit on, it then labels each side."""

    def __init__(self, channels: int, new_voice: NewVoice, is_call: bool) -> None:
        self._new_voice = new_voice
        self._recent = RecentChannels(channels)
        self._checked_at = 0
        self._start = 0  # the position up to which the mix is labelled
        self._sides: LiveSides | None = None
        if is_call:
            self._become_call(list(range(channels)))
        else:
            self._mix = OneColumn(new_voice(None), 0)

    def advance(self, samples: np.ndarray, last: bool) -> list[Result]:
        *earlier, latest = np.split(samples, range(PIECE, len(samples), PIECE))
        results = [result for piece in earlier for result in self._advance(piece, last=False)]
        return results + self._advance(latest, last)

    def _advance(self, samples: np.ndarray, last: bool) -> list[Result]:
        self._recent.append(samples[:, 1:])
        if self._sides:
            return self._label_sides(last)
        results = self._mix.advance(samples, last)
        if not results and self._recent.end - self._checked_at < CHECK_EVERY:
            return []
        self._checked_at = self._recent.end
        sides = self._recent.channels().sides() if self._recent.end >= RATE else []
        if len(sides) < 2:
            return self._keep(results)
        kept = []
        if self._start < self._recent.start:  # the open unit began before the audio that is kept
            kept = self._keep(results if last else results + self._mix.advance(samples[:0], last=True))
            self._start = max(self._start, self._recent.start)
        self._become_call(sides)
        return kept + self._label_sides(last)

    def _keep(self, results: list[Result]) -> list[Result]:
        """Accept results of the mix. One that lies on one channel gets its name, since this may yet prove a call."""
        named = []
        for result in results:
            channel = self._recent.dominant(result["start"], result["end"])
            named += placed([result], None if channel is None else channel_name(channel), 0.0)
            if not result.get("provisional"):
                self._start = round(result["end"] * RATE)
        return named

    def _become_call(self, sides: list[int]) -> None:
        self._sides = LiveSides(self._recent, sides, self._start)
        self._voices = {name: self._new_voice(name) for name in map(channel_name, sides)}

    def _label_sides(self, last: bool) -> list[Result]:
        assert self._sides
        results = []
        for (name, voice), samples in zip(self._voices.items(), self._sides.read(last).T):
            results += placed(voice.advance(np.ascontiguousarray(samples), last), name, self._start / RATE)
        return results
