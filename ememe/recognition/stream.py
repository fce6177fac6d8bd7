"""Recognition of audio as it arrives."""

import math
from collections import deque

import numpy as np
import soxr
from numpy.typing import ArrayLike

from ememe.audio import RATE, AudioArray, check_layout, to_mono
from ememe.errors import EmemeError, say
from ememe.recognition.judge import Judge, Result
from ememe.recognition.recognizer import Recognizer
from ememe.segmentation.fixed import FixedCutter
from ememe.segmentation.vad import VoiceDetector
from ememe.units import names

SHORTEST_PROVISIONAL = 0.3


class Stream:
    """Holds no more audio than the open unit needs. With `join`, a fixed unit waits to take in a remainder."""

    def __init__(
        self, judge: Judge, rate: float, unit: str, provisional: float | None = None, join: bool = False
    ) -> None:
        check_layout("the stream", rate, 1)
        settings, length = judge.recognizer.settings, names.fixed_length(unit)
        self._judge, self._provisional = judge, provisional
        self._cutter: FixedCutter | VoiceDetector = (
            FixedCutter(length, join)
            if length
            else VoiceDetector(settings["vad.min_pause"], settings["vad.max_length"])
        )
        self._resampler = None if rate == RATE else soxr.ResampleStream(rate, RATE, 1)
        self._blocks = deque[np.ndarray]()
        self._first = self._heard = 0  # samples before the first block that is kept, and in all
        self._told, self._closed = 0.0, False

    def feed(self, samples: ArrayLike) -> list[Result]:
        """Floats or 16-bit PCM, of any number. Returns the units that they complete."""
        return self._advance(to_mono(samples, "the stream"), last=False)

    def close(self) -> list[Result]:
        """End the stream, and return the last unit."""
        return [] if self._closed else self._advance(np.zeros(0, np.float32), last=True)

    def _advance(self, samples: np.ndarray, last: bool) -> list[Result]:
        if self._closed:
            raise EmemeError("the stream is closed; open another with Recognizer.stream")
        self._closed = last
        # Sound cards reuse their buffers, so what is kept must be a copy.
        samples = self._resampler.resample_chunk(samples, last) if self._resampler else samples.copy()
        self._blocks.extend([samples] if len(samples) else [])
        self._heard += len(samples)
        results = self._judged(self._cutter.feed(samples, last), learn=True)
        since, now = self._cutter.open_since, self._heard / RATE
        is_due = self._provisional and since is not None and now - max(since, self._told) >= self._provisional
        if is_due and since is not None and now - since >= SHORTEST_PROVISIONAL:
            self._told, early = now, self._judged(np.array([[since, now]]), learn=False)[0]
            early["provisional"] = True
            results.append(early)
        needed = round(self._cutter.needed_from * RATE)
        while self._blocks and self._first + len(self._blocks[0]) <= needed:
            self._first += len(self._blocks.popleft())
        return results

    def _judged(self, spans: np.ndarray, learn: bool) -> list[Result]:
        if not len(spans):
            return []
        begin = round(spans[0, 0] * RATE)
        audio = AudioArray(np.concatenate(self._blocks)[begin - self._first :], RATE)
        return self._judge.results(spans, self._judge.log_probabilities(audio, spans - begin / RATE, learn=learn))


def open_stream(judge: Judge, rate: float, unit: str | None, provisional: float | None) -> Stream:
    recognizer = judge.recognizer
    unit = names.checked(unit or (recognizer.unit if names.is_live(recognizer.unit) else "vad"))
    if not names.is_live(unit) or recognizer.uses_words:
        raise EmemeError("a stream takes vad or fixed units and a model without bow; for others use predict")
    if provisional is not None and not 0 < provisional < math.inf:
        raise EmemeError(f"provisional is the seconds between early results, not {provisional}")
    note_unmeasured(recognizer, unit)
    # Load the kernels and the encoder now, not while the first unit waits.
    rehearsal = Stream(Judge(recognizer), RATE, "vad")
    rehearsal.feed(np.repeat([0.0, 0.1], RATE // 2) * np.sin(np.arange(RATE) / 10))
    rehearsal.close()
    return Stream(judge, rate, unit, provisional)


def note_unmeasured(recognizer: Recognizer, unit: str) -> None:
    measured = sorted({score["test_unit"] for score in recognizer.card.get("scores", [])})
    if measured and unit not in measured:
        say(f"note: this model was not measured on {unit} units; its card's scores are for {', '.join(measured)}")
