"""Recognition of audio as it arrives: its channels are shared out among speakers, and each is cut and labelled."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from ememe.audio import RATE, BlockReader
from ememe.errors import EmemeError
from ememe.formats.tables import channel_name, channel_of
from ememe.recognition.pipeline import Pipeline
from ememe.recognition.results import Reporter, Result, placed
from ememe.segmenters.calls import MOST_SIDES, LiveSides, RecentChannels
from ememe.segmenters.live import LiveSegmenter
from ememe.segmenters.speakers import EACH, MIX, Choice, checked_choice

PIECE = RATE // 2  # samples; a longer block is taken as if it had come in such pieces
CHECK_EVERY = 5 * RATE  # samples after which to look for a call again, if no unit has ended
SHORTEST_PROVISIONAL = 0.3  # seconds


class Listener(Protocol):
    """Labels a stream's 16 kHz samples."""

    def advance(self, samples: np.ndarray, last: bool) -> list[Result]: ...


NewVoice = Callable[[str | None], Listener]  # makes one for the mono samples of a speaker


class Stream:
    """Takes blocks of samples, and returns each unit's result as soon as the unit ends. See `Recognizer.stream`."""

    def __init__(self, rate: float, channels: Choice, new_voice: NewVoice) -> None:
        self._reader = BlockReader(rate)
        self._channels = checked_choice(channels)
        self._new_voice = new_voice
        self._listener: Listener | None = None  # until samples show how many channels there are
        self._is_closed = False

    def feed(self, samples: ArrayLike | bytes) -> list[Result]:
        """Take any number of samples, as floats or 16-bit PCM. Return the results of the units that they complete."""
        if self._is_closed:
            raise EmemeError("the stream is closed; open another with Recognizer.stream")
        return self._advance(self._reader.feed(samples), last=False)

    def close(self) -> list[Result]:
        """End the stream, and return the results of its last units."""
        if self._is_closed:
            return []
        self._is_closed = True
        return self._advance(self._reader.close(), last=True)

    def _advance(self, samples: np.ndarray, last: bool) -> list[Result]:
        if self._listener is None:
            if not len(samples):
                return []
            self._listener = _listener_for(self._channels, samples.shape[1], self._new_voice)
        return self._listener.advance(samples, last)


class Voice:
    """Cuts and labels one speaker's samples."""

    def __init__(
        self, segmenter: LiveSegmenter, pipeline: Pipeline, reporter: Reporter, provisional: float | None
    ) -> None:
        self._segmenter = segmenter
        self._pipeline = pipeline
        self._reporter = reporter
        self._provisional = provisional
        self._last_provisional = 0.0

    def advance(self, samples: np.ndarray, last: bool) -> list[Result]:
        results = []
        if spans := self._segmenter.feed(samples, last):
            results += self._reporter.results(self._pipeline.label_speech(spans))
        if self._is_provisional_due():
            self._last_provisional = self._segmenter.now
            early = self._pipeline.label_speech(self._segmenter.open_unit(), is_provisional=True)
            results += [Result({**result, "provisional": True}) for result in self._reporter.results(early)]
        return results

    def _is_provisional_due(self) -> bool:
        since, now = self._segmenter.open_since, self._segmenter.now
        if self._provisional is None or since is None:
            return False
        return now - since >= SHORTEST_PROVISIONAL and now - max(since, self._last_provisional) >= self._provisional


def _listener_for(choice: Choice, columns: int, new_voice: NewVoice) -> Listener:
    """Make a listener for what `BlockReader` gives: the mix, and then each channel if there are several."""
    channels = max(1, columns - 1)
    if isinstance(choice, int):
        if choice >= channels:
            raise EmemeError(f"the stream: has no channel {choice}; its {channels} count from 0")
        return OneColumn(new_voice(None), min(1 + choice, columns - 1), choice)
    if choice == MIX or channels == 1 or (channels > MOST_SIDES and choice != EACH):
        return OneColumn(new_voice(None), 0)
    return SeveralChannels(channels, new_voice, is_call=choice == EACH)


class OneColumn:
    """Labels one channel, or the mix."""

    def __init__(self, voice: Listener, column: int, channel: int = -1) -> None:
        self._voice = voice
        self._column = column
        self._channel = channel

    def advance(self, samples: np.ndarray, last: bool) -> list[Result]:
        results = self._voice.advance(np.ascontiguousarray(samples[:, self._column]), last)
        return placed(results, None, 0.0, self._channel)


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
            results += placed(
                voice.advance(np.ascontiguousarray(samples), last), name, self._start / RATE, channel_of(name)
            )
        return results
