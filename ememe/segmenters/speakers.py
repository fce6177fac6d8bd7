"""The speakers of a recording: told by their voices, by the sides of a call, or by what the user has listed."""

import math
import os
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path

import numpy as np

from ememe.audio import RATE, Audio
from ememe.audio.recordings import View
from ememe.errors import EmemeError, note
from ememe.files import reachable
from ememe.formats.annotations import TURN_PAUSE, Word, join_turns, key_for, read_rttm
from ememe.formats.cues import Cue
from ememe.formats.kaldi import Utterance
from ememe.formats.tables import channel_name
from ememe.formats.textgrid import Interval
from ememe.segmenters.calls import MOST_SIDES, Channels, frames_within
from ememe.segmenters.channel import FRAMES_PER_SECOND
from ememe.segmenters.diarization import diarize
from ememe.segmenters.neural import find_speech
from ememe.segmenters.spans import Recording
from ememe.segmenters.speech import Speech

Choice = str | int  # what a user asks of the channels: one of these three, or a channel's number
AUTO = "auto"  # each side of a call on its own, and any other recording as one
EACH = "each"
MIX = "mix"

# What a user says of the speakers: how many there are, auto, an RTTM, or one recording's start, end and speaker.
Speakers = int | str | os.PathLike | Sequence[tuple[float, float, str]]

Stretch = tuple[float, float]
SHORTEST_GAP = 0.25  # seconds; diarisers cut one turn into pieces that lie closer than this
SHORTEST_STRETCH = RATE // 20  # samples; a diariser's shorter turn holds no syllable
OWN_SHARE = 0.8  # of a named speaker's sound, that one side of a call must have to be theirs


def checked_choice(choice: Choice) -> Choice:
    """Return auto, each, mix or a channel's number, which may have been given as text."""
    if isinstance(choice, str) and choice in (AUTO, EACH, MIX):
        return choice
    if isinstance(choice, str | Integral) and str(choice).isdecimal():
        return int(choice)
    raise EmemeError(f"channels is auto, each, mix, or one channel's number counted from 0, not {choice!r}")


def checked_count(count: object) -> int | str:
    """Return auto or a number of speakers, which may have been given as text."""
    if count == AUTO:
        return AUTO
    if isinstance(count, str | Integral) and str(count).isdecimal() and int(count) > 0:
        return int(count)
    raise EmemeError(f"speakers is auto, or their number from 1, not {count!r}")


def checked_speakers(speakers: Speakers | None) -> int | str | Path | list[Interval] | None:
    """Tell the kinds of `Speakers` apart. A file is an RTTM, even if it is named like a number."""
    if speakers is None:
        return None
    if isinstance(speakers, str | os.PathLike):
        path = Path(speakers)
        if reachable(path).exists() and not path.is_dir():
            return path
        if not isinstance(speakers, str) or not (speakers == AUTO or speakers.isdecimal()):
            raise EmemeError(f"{path}: no such RTTM file. As speakers, give a number such as 2, auto, or an RTTM")
    elif isinstance(speakers, Iterable):
        return [_checked_turn(turn) for turn in speakers]
    return checked_count(speakers)


def _checked_turn(turn: tuple[float, float, str]) -> Interval:
    with suppress(TypeError, ValueError):
        start, end, speaker = turn
        if 0 <= start <= end < math.inf and str(speaker):
            return float(start), float(end), str(speaker)
    raise EmemeError(f"a turn in speakers is (start, end, speaker), in seconds with the start first, not {turn!r}")


@dataclass
class Speaker:
    """One person in a recording: their audio, when they talk, and what is known of their words."""

    name: str | None  # None for the only one if nobody named them, and for what all sides of a call share
    audio: Audio  # as long as the recording
    stretches: list[Stretch]  # each is cut into units on its own
    channel: int = -1  # that `audio` is, or -1 for the mix
    is_global: bool = False  # the name means the same person in other recordings
    presence: list[Stretch] = field(default_factory=list)  # when they may be talking; by default, the stretches
    is_excerpt: bool = False  # what is said outside the stretches is not wanted
    is_named_by_words: bool = False  # the transcript says which words are theirs
    known_speech: Speech | None = None  # in all of `audio`, whoever speaks
    words: Sequence[Word] = ()  # as units and models take them
    tokens: Sequence[Cue] | None = None  # the words as they were written, if results are to show those
    text: str | None = None  # all that they say

    def __post_init__(self) -> None:
        self.presence = self.presence or self.stretches

    @property
    def is_throughout(self) -> bool:
        return self.stretches == [(0.0, len(self.audio) / RATE)]

    def recordings(self) -> Iterator[tuple[float, Recording]]:
        """Yield the start of each stretch, and the stretch as a recording of its own."""
        if self.is_throughout:
            yield 0.0, Recording(self.audio, self.words, self.text, self.known_speech)
            return
        words = sorted(self.words, key=_middle)
        for start, end in self.stretches:
            audio = View(self.audio, -1, start, end)
            speech = self.known_speech and Speech((self.known_speech.within(start, end).stretches - start).round(7))
            if len(audio) >= SHORTEST_STRETCH:
                yield start, Recording(audio, _words_within(words, start, end), known_speech=speech)


@dataclass
class SpeakerFinder:
    """What the user says of the speakers."""

    channels: Choice = AUTO
    speakers: int | str | Path | list[Interval] | None = None  # as `checked_speakers` gives them
    is_for_one_recording: bool = False  # then the RTTM's only id is that recording's, however it is spelt

    def __post_init__(self) -> None:
        self.channels = checked_choice(self.channels)
        self.rttm = self.speakers if isinstance(self.speakers, Path) else None
        self._turns = read_rttm(self.rttm) if self.rttm else {}
        self._names_by_id: dict[str, str | None] = {}

    def find(
        self, audio: Audio, name: str | None, utterances: Sequence[Utterance], cues: Sequence[Cue]
    ) -> list[Speaker]:
        """Take the speakers from the first that has any: `speakers`, the `utterances`, the `cues`, the channels."""
        voices = _Voices(audio, self.channels)
        if isinstance(self.speakers, int | str):
            return _speakers_of_voices(voices, self.speakers if isinstance(self.speakers, int) else None)
        if self.speakers is not None:
            if self.speakers == [] and find_speech(audio).seconds:
                raise EmemeError(f"speakers: the list of turns is empty, but {audio.name} has speech")
            turns = self.speakers if isinstance(self.speakers, list) else self._rttm_turns(audio, name)
            return [voices.named(speaker, own) for speaker, own in self._stretches(turns, audio).items()]
        if utterances:
            return _kaldi_speakers(voices, utterances)
        if any(cue.speaker for cue in cues):
            return _speakers_of_names(voices, cues)
        channels = {cue.channel for cue in cues}
        if self.channels in (AUTO, EACH) and max(channels, default=0) > 0:
            if audio.channels > max(channels):
                return _Voices(audio, EACH).by_channel()
            if len(channels) > 1:
                return _speakers_of_channels(audio, cues)
        return voices.by_channel()

    def given_for(self, name: str | None) -> object:
        """Claim a recording's turns in the RTTM, unless another has. Return their owner, and the turns."""
        key = key_for(name, self._turns) if self._turns else None
        return None if key is None else (self._names_by_id.setdefault(key, name), self._turns[key])

    def _stretches(self, turns: list[Interval], audio: Audio) -> dict[str, list[Stretch]]:
        duration = len(audio) / RATE
        if late := sum(start >= duration for start, _, _ in turns):
            problem = f"{self.rttm or 'speakers'}: {late} of {len(turns)} turns start after the end of {audio.name}"
            if 2 * late > len(turns):
                raise EmemeError(f"{problem}; it must be of the same recording, with times in seconds")
            note(problem)
        by_speaker = _by_speaker((start, min(end, duration), name) for start, end, name in turns if start < duration)
        return {speaker: _joined(own, SHORTEST_GAP) for speaker, own in by_speaker.items()}

    def _rttm_turns(self, audio: Audio, name: str | None) -> list[Interval]:
        key = key_for(name, self._turns)
        if key is None and self.is_for_one_recording and len(self._turns) == 1:
            (key,) = self._turns
            note(f"{self.rttm} is for {key!r}, which is taken to be {audio.name}")
        if key is None:
            if not find_speech(audio).seconds:  # a diariser writes no line for it
                return []
            known = ", ".join(list(self._turns)[:5]) or "no turns"
            raise EmemeError(
                f"{self.rttm}: has {known}, but nothing for {audio.name}; its second column is a file's name without"
                " suffix"
            )
        if (other := self._names_by_id.setdefault(key, name)) != name:
            raise EmemeError(f"{self.rttm}: {key!r} may be {other} or {name}; name them by their paths in it")
        return self._turns[key]


@dataclass
class _Voices:
    """Gives each speaker of a recording the audio that holds their voice, as the choice of channels allows."""

    audio: Audio
    choice: Choice

    def by_channel(self) -> list[Speaker]:
        whole = [(0.0, len(self.audio) / RATE)]
        if len(self.sides) < 2:
            return [self._on_one_channel(None, whole)]
        alone, is_own = self._alone, self._channels.is_own
        speakers = [
            Speaker(channel_name(side), alone[side], whole, side, presence=_runs(is_own[side])) for side in self.sides
        ]
        if alone is self._channels.alone and self._channels.is_shared_speech.any():  # such as an announcement
            speakers.append(
                Speaker(None, self._channels.shared, whole, presence=_runs(self._channels.is_shared_speech))
            )
        return [replace(each, known_speech=self._channels.known_speech.get(each.audio)) for each in speakers]

    def named(self, name: str | None, stretches: list[Stretch], channel: int = -1) -> Speaker:
        """Give a speaker the channel that is named, or their own side of a call, or else what a lone speaker gets."""
        if channel >= 0 and self.choice in (AUTO, EACH):
            return Speaker(name, View(self.audio, channel), stretches, channel)
        if len(self.sides) < 2:
            return self._on_one_channel(name, stretches)
        is_theirs = frames_within(np.array(stretches), len(self._channels.is_shared_speech))
        is_own = self._channels.is_own[self.sides]
        counts = (is_theirs & is_own).sum(axis=1)
        if counts.max() > OWN_SHARE * (is_theirs & (is_own.any(axis=0) | self._channels.is_shared_speech)).sum():
            side = self.sides[counts.argmax()]
            return Speaker(name, self._alone[side], stretches, side)
        return Speaker(name, self.audio, stretches)

    def _on_one_channel(self, name: str | None, stretches: list[Stretch]) -> Speaker:
        if isinstance(self.choice, int):
            channel = self.choice
        else:
            channel = self._channels.best_channel() if self._compares_channels else -1
        return Speaker(name, View(self.audio, channel) if channel >= 0 else self.audio, stretches, channel)

    @cached_property
    def _alone(self) -> Sequence[Audio]:
        """Each channel without the others' copies. Those of one scene, which `each` may ask for, would lose it all."""
        if self._channels.sides():
            return self._channels.alone
        return [View(self.audio, channel) for channel in range(self.audio.channels)]

    @property
    def _compares_channels(self) -> bool:
        return self.choice == AUTO and 1 < self.audio.channels <= MOST_SIDES

    @cached_property
    def _channels(self) -> Channels:
        return Channels(self.audio)

    @cached_property
    def sides(self) -> list[int]:
        if self.choice == EACH and self.audio.channels > 1:
            return list(range(self.audio.channels))
        return self._channels.sides() if self._compares_channels else []


def _speakers_of_voices(voices: _Voices, count: int | None) -> list[Speaker]:
    """Tell speakers apart by voice, and name them by first appearance. The sides of a call are never confused."""
    sources = voices.by_channel()
    sides = len(voices.sides)
    if sides > 1 and count not in (None, sides):  # nothing says how many are on each
        sources = [Speaker(None, voices.audio, [])]
    if len(sources) == 1:
        found = _diarized(sources[0], count)
    else:
        found = [speaker for side in sources if side.name for speaker in _diarized(side, 1 if count else None)]
    found.sort(key=lambda speaker: speaker.stretches[0])
    named = [replace(speaker, name=f"spk{number}") for number, speaker in enumerate(found)]
    return named + [shared for shared in sources[1:] if not shared.name]


def _diarized(source: Speaker, count: int | None) -> list[Speaker]:
    speech = source.known_speech or find_speech(source.audio)
    times, numbers = diarize(source.audio, speech, count)
    turns = _by_speaker(join_turns(zip(*times.T.tolist(), map(str, numbers))))
    return [Speaker(None, source.audio, own, source.channel, known_speech=speech) for own in turns.values()]


def _by_speaker(turns: Iterable[Interval]) -> dict[str, list[Stretch]]:
    stretches: dict[str, list[Stretch]] = {}
    for start, end, speaker in turns:
        stretches.setdefault(speaker, []).append((start, end))
    return stretches


def _kaldi_speakers(voices: _Voices, utterances: Sequence[Utterance]) -> list[Speaker]:
    stretches: dict[tuple[str | None, int], list[Stretch]] = {}
    for utterance in utterances:
        times = utterance.times(len(voices.audio) / RATE)
        stretches.setdefault((utterance.speaker, utterance.segment.channel), []).append(times)
    speakers = [voices.named(name, sorted(own), channel) for (name, channel), own in stretches.items()]
    return [replace(speaker, is_global=speaker.name is not None, is_excerpt=True) for speaker in speakers]


def _speakers_of_names(voices: _Voices, cues: Sequence[Cue]) -> list[Speaker]:
    """Take the speakers that a transcript names. If those of a call do not keep to its sides, the sides are right."""
    turns = _by_speaker(join_turns((cue.start, cue.end, cue.speaker) for cue in cues))
    speakers = [voices.named(name or None, _joined(own, SHORTEST_GAP)) for name, own in turns.items()]
    if len(voices.sides) > 1 and {speaker.channel for speaker in speakers if speaker.name} != set(voices.sides):
        return voices.by_channel()
    return [replace(speaker, is_named_by_words=True) for speaker in speakers]


def _speakers_of_channels(audio: Audio, cues: Sequence[Cue]) -> list[Speaker]:
    """Make a speaker of each channel that a CTM has, for audio in which the channels are mixed."""
    speakers = []
    for channel in sorted({cue.channel for cue in cues}):
        stretches = _joined([(cue.start, cue.end) for cue in cues if cue.channel == channel], TURN_PAUSE)
        speakers.append(Speaker(channel_name(channel), audio, stretches, channel))
    return speakers


def _words_within(words: Sequence[Word], start: float, end: float) -> list[Word]:
    """Return the words, of some sorted by their middle, that have it between two times. Times count from the first."""
    first, stop = (bisect_left(words, time, key=_middle) for time in (start, end))
    return [
        word._replace(start=round(max(word.start - start, 0.0), 7), end=round(min(word.end, end) - start, 7))
        for word in sorted(words[first:stop])
    ]


def _middle(word: Word) -> float:
    return (word.start + word.end) / 2


def _joined(stretches: Sequence[Stretch], shortest_gap: float) -> list[Stretch]:
    """Sort stretches, and join those that overlap or nearly touch."""
    merged: list[Stretch] = []
    for start, end in sorted(stretches):
        if merged and start - merged[-1][1] < shortest_gap:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def _runs(is_on: np.ndarray) -> list[Stretch]:
    edges = np.flatnonzero(np.diff(is_on, prepend=False, append=False)) / FRAMES_PER_SECOND
    return _joined(list(zip(edges[::2].tolist(), edges[1::2].tolist())), SHORTEST_GAP)
