"""Recognition of audio as it arrives: its channels are shared out among speakers, and each is cut and labelled."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from ememe.audio import RATE, AudioArray, BlockReader
from ememe.errors import EmemeError, note
from ememe.formats.tables import channel_name
from ememe.recognition.pipeline import Pipeline
from ememe.recognition.results import Reporter, Result, placed
from ememe.segmenters.calls import LIVE, MOST_SIDES, Channels, Separator
from ememe.segmenters.live import LiveSegmenter
from ememe.segmenters.speakers import EACH, MIX, Choice, checked_choice

PIECE = RATE // 2  # samples; a longer block is taken as if it had come in such pieces
CHECK_EVERY = 5 * RATE  # samples after which to look for a call again, if no unit has ended
HISTORY = 30 * RATE  # samples that are kept, to be labelled again
SHORTEST_PROVISIONAL = 0.3  # seconds


class Listener(Protocol):
    """Labels a stream's 16 kHz samples."""

    def advance(self, samples: np.ndarray, last: bool) -> list[Result]: ...


NewVoice = Callable[[str | None], Listener]  # makes one for the mono samples of a speaker


class Stream:
    """Takes blocks of samples, and returns each unit's result as soon as the unit ends. See `Recognizer.stream`."""

    def __init__(self, reader: BlockReader, channels: Choice, new_voice: NewVoice) -> None:
        self.seconds = 0.0  # of audio so far
        self.latest = np.zeros(0, np.float32)  # the mix of the last block, for a level meter
        self._reader = reader
        self._channels = checked_choice(channels)
        self._new_voice = new_voice
        self._listener: Listener | None = None  # until samples show how many channels there are
        self._columns = 0
        self._has_results = False
        self._is_closed = False

    def feed(self, samples: ArrayLike | bytes) -> list[Result]:
        """Take any number of samples, as an array or as bytes. Return the results of the units that they complete."""
        if self._is_closed:
            raise EmemeError("the stream is closed; open another with Recognizer.stream")
        return self._advance(self._reader.feed(samples))

    def close(self) -> list[Result]:
        """End the stream, and return the results of its last units."""
        if self._is_closed:
            return []
        self._is_closed = True
        results = self._advance(self._reader.close())
        if self._listener is None:
            note("the stream has ended without any audio")
            return []
        results += self._label(self._listener, np.zeros((0, self._columns), np.float32), last=True)
        if not self._has_results:
            note(f"no speech was found in the stream's {self.seconds:.1f} s. {self._reader.bytes.assumption}".strip())
        return results

    def _advance(self, blocks: Iterable[np.ndarray]) -> list[Result]:
        results = []
        for samples in _joined(blocks):
            if self._listener is None:
                self._columns = samples.shape[1]
                self._listener = _listener_for(self._channels, self._columns, self._new_voice)
            self.seconds += len(samples) / RATE
            self.latest = samples[:, 0]
            results += self._label(self._listener, samples, last=False)
        return results

    def _label(self, listener: Listener, samples: np.ndarray, last: bool) -> list[Result]:
        results = listener.advance(samples, last)
        if self._reader.bytes.is_noise:
            return []
        self._has_results |= bool(results)
        return results


def _joined(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Join short blocks, such as a codec's frames, since each costs time."""
    waiting, count = [], 0
    for block in blocks:
        waiting.append(block)
        if (count := count + len(block)) >= PIECE:
            yield np.concatenate(waiting)
            waiting, count = [], 0
    if count:
        yield np.concatenate(waiting)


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
        if self._provisional is None or (since := self._segmenter.open_since) is None:
            return False
        now = self._segmenter.now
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
    return Sides([0.0] * channels, new_voice) if choice == EACH else SeveralChannels(new_voice)


class OneColumn:
    """Labels one channel, or the mix."""

    def __init__(self, voice: Listener, column: int, channel: int = -1) -> None:
        self._voice = voice
        self._column = column
        self._channel = channel

    def advance(self, samples: np.ndarray, last: bool) -> list[Result]:
        results = self._voice.advance(np.ascontiguousarray(samples[:, self._column]), last)
        return placed(results, None, 0.0, self._channel)


class Sides:
    """Labels each channel without the others' copies, and without a name what they all share."""

    def __init__(self, peaks: Sequence[float], new_voice: NewVoice) -> None:
        self._separator = Separator(peaks, LIVE)
        self._voices = [new_voice(channel_name(channel)) for channel in range(len(peaks))]
        self._shared = new_voice(None)

    def advance(self, samples: np.ndarray, last: bool) -> list[Result]:
        results = []
        for step in self._separator.feed(samples[:, 1:].T, last):
            results += self._label(step.alone, step.shared, last=False)
        if last:
            results += self._label(samples[:0, 1:].T, samples[:0, 0], last)
        return results

    def _label(self, alone: np.ndarray, shared: np.ndarray, last: bool) -> list[Result]:
        results = self._shared.advance(shared, last)
        for channel, voice in enumerate(self._voices):
            results += placed(voice.advance(alone[channel], last), channel_name(channel), 0.0, channel)
        return results


class SeveralChannels:
    """Labels the mix until one side has spoken, that channel until a second has, and from then on each side.

    Each change takes effect from the end of the last unit.
    """

    def __init__(self, new_voice: NewVoice) -> None:
        self._new_voice = new_voice
        self._sides: set[int] = set()
        self._listener: Listener = OneColumn(new_voice(None), 0)
        self._name: str | None = None
        self._recent: list[np.ndarray] = []
        # Positions in the stream:
        self._end = 0
        self._checked = 0
        self._labelled = 0  # the end of the last unit
        self._origin = 0  # of the listener

    def advance(self, samples: np.ndarray, last: bool) -> list[Result]:
        *earlier, latest = np.split(samples, range(PIECE, len(samples), PIECE))
        results = [result for piece in earlier for result in self._advance(piece, last=False)]
        return results + self._advance(latest, last)

    def _advance(self, samples: np.ndarray, last: bool) -> list[Result]:
        results = self._listen(samples, last)
        if len(self._sides) > 1:
            return results
        self._recent.append(samples)
        self._end += len(samples)
        if results or last or self._end - self._checked >= CHECK_EVERY:
            results = self._check(results, last)
        for result in results:
            if not result.get("provisional"):
                self._labelled = round(result["end"] * RATE)
        return results

    def _listen(self, samples: np.ndarray, last: bool) -> list[Result]:
        return placed(self._listener.advance(samples, last), self._name, self._origin / RATE)

    def _check(self, results: list[Result], last: bool) -> list[Result]:
        """Look for a new side. If there is one, replace the latest results with those of a new listener."""
        self._checked = self._end
        recent = np.concatenate(self._recent)[-HISTORY:]
        self._recent = [recent]
        channels = Channels(_Columns(recent[-2 * CHECK_EVERY :, 1:]))
        if self._sides.issuperset(channels.sides()):
            return results
        self._sides.update(channels.sides())
        kept = []
        if self._end - self._labelled > len(recent):  # the open unit may have begun before the audio that is kept
            first = (self._end - len(recent)) / RATE
            flushed = results if last else results + self._listen(recent[:0], last=True)
            kept = [result for result in flushed if result["start"] < first and not result.get("provisional")]
            self._labelled = round(RATE * max([first] + [result["end"] for result in kept]))
        self._origin = self._labelled
        if len(self._sides) > 1:
            self._name, self._listener = None, Sides(channels.peaks, self._new_voice)
        else:
            (side,) = self._sides
            self._name = channel_name(side)
            self._listener = OneColumn(self._new_voice(self._name), 1 + side, side)
        return kept + self._listen(recent[len(recent) - (self._end - self._origin) :], last)


class _Columns(AudioArray):
    """Channels that are checked and at 16 kHz already, and that nobody will mix."""

    def __init__(self, samples: np.ndarray) -> None:
        self.name = "the stream"
        self.samples = samples
        self.channels = samples.shape[1]

    def read_channel(self, channel: int, start: int, stop: int) -> np.ndarray:
        return np.ascontiguousarray(self.samples[start:stop, channel])
