"""Finding the clips that can be labelled, and choosing which is offered next."""

import os
import queue
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from threading import Thread

import numpy as np

from ememe.audio import RATE
from ememe.audio.inputs import Input
from ememe.errors import EmemeError, say
from ememe.formats.tables import channel_of
from ememe.formats.timelines import Results, by_speaker
from ememe.recognition.prediction import Predictor
from ememe.web.label_history import clip_id

WHOLE_FILE_SECONDS = 10  # a recording of one speaker that is no longer is one clip
LONGEST_CLIP = 8.0  # seconds of speech without a pause; more takes long to listen to, and seldom of one emotion
SHORTEST_CLIP = 0.5  # seconds; nobody can judge less


@dataclass(frozen=True)
class Clip:
    """A span of one speaker's speech that gets one label."""

    file: str  # an absolute path
    speaker: str  # as its result names them, or empty
    channel: int  # -1 is the mix of all
    start: float
    end: float
    is_whole_file: bool
    scores: tuple[float, ...]  # the model's probability of each of its classes

    @cached_property
    def id(self) -> str:
        return clip_id(self.file, self.channel, *self.times)

    @property
    def times(self) -> tuple[float | None, float | None]:
        """As a table has them."""
        return (None, None) if self.is_whole_file else (self.start, self.end)


class ClipFinder:
    """Goes through the recordings in a thread, so that labelling starts at once however many there are."""

    def __init__(self, predictor: Predictor, recordings: Sequence[Input], keeps_short_files_whole: bool) -> None:
        self.files = len(recordings)
        self.files_read = 0  # whose clips `take` has handed over
        self.files_failed = 0
        self._found = queue.SimpleQueue[list[Clip] | None]()  # None for a file that failed
        # Shuffled, so that the first ones are not all of one speaker or day.
        shuffled = [recordings[number] for number in np.random.default_rng(0).permutation(len(recordings))]
        self._thread = Thread(target=self._run, args=(predictor, shuffled, keeps_short_files_whole), daemon=True)
        self._thread.start()

    def wait(self, seconds: float) -> None:
        self._thread.join(seconds)

    def take(self) -> Iterator[Clip]:
        """Yield the clips that were found since the last call."""
        while not self._found.empty():
            clips = self._found.get()
            self.files_read += 1
            if clips is None:
                self.files_failed += 1
            else:
                yield from clips

    def _run(self, predictor: Predictor, recordings: list[Input], keeps_short_files_whole: bool) -> None:
        for recording in recordings:
            try:
                self._found.put(_find_clips(predictor, recording, keeps_short_files_whole))
            except (EmemeError, OSError) as error:
                say(f"error: {error}")
                self._found.put(None)


def _find_clips(predictor: Predictor, recording: Input, keeps_short_files_whole: bool) -> list[Clip]:
    audio = recording.open()
    file = os.path.abspath(audio.name)
    if file.encode(errors="replace").decode() != file:
        raise EmemeError(f"{file!a} is not valid UTF-8, so no table can name it; rename the file")
    duration = len(audio) / RATE
    speakers = predictor.speakers(audio, recording.name, recording.utterances)
    results = predictor.label(speakers, recording.name)
    is_short = duration <= WHOLE_FILE_SECONDS and len(speakers) == 1 and speakers[0].is_throughout
    if keeps_short_files_whole and is_short and results:
        return [Clip(file, speakers[0].name or "", speakers[0].channel, 0.0, duration, True, _mean_scores(results))]
    clips = []
    for speaker, own in by_speaker(results).items():
        for result in own:
            start, end = round(result["start"], 3), round(result["end"], 3)
            if end - start >= SHORTEST_CLIP:
                channel = channel_of(result.get("channel", ""))
                clips.append(Clip(file, speaker, channel, start, end, False, _mean_scores([result])))
    return clips


def _mean_scores(results: Results) -> tuple[float, ...]:
    scores = [list(result["scores"].values()) for result in results]
    return tuple(np.average(scores, axis=0, weights=[result["end"] - result["start"] for result in results]).tolist())


class Order:
    """Takes turns among the model's classes, then among speakers, and picks one of those clips at random.

    Most everyday speech is neutral, so in a random order the other classes would hardly come up. The clips that
    the model is least sure of are not preferred: as first examples, they trained worse models than random ones.
    benchmarks/labelling.py measures this order against a random one: it gains only where emotions are rare.
    """

    def __init__(self) -> None:
        self._speaker_numbers: dict[Hashable, int] = {}
        self._speakers = np.zeros(0, int)
        self._guesses = np.zeros(0, int)
        self._lots = np.zeros(0)
        self._random = np.random.default_rng(0)

    def add(self, speakers: Sequence[Hashable], scores: np.ndarray) -> None:
        """Add clips, each with its speaker and a row of its classes' probabilities."""
        numbers = [self._speaker_numbers.setdefault(speaker, len(self._speaker_numbers)) for speaker in speakers]
        padded = np.pad(scores, ((0, 0), (0, 1)))  # a model of numbers has no classes
        self._speakers = np.append(self._speakers, numbers)
        self._guesses = np.append(self._guesses, padded.argmax(axis=1))
        self._lots = np.append(self._lots, self._random.random(len(scores)))

    def next(self, is_done: np.ndarray) -> int:
        """Return the number of the next clip. One must be left."""
        candidates = np.flatnonzero(~is_done)
        for groups in (self._guesses, self._speakers):
            done_in_group = np.bincount(groups, weights=is_done)[groups[candidates]]
            candidates = candidates[done_in_group == done_in_group.min()]
        return int(candidates[self._lots[candidates].argmin()])
