"""Where the words of a new recording come from: a file of timed words, a transcript that is aligned, or Whisper."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from ememe.audio import RATE, Audio
from ememe.errors import EmemeError
from ememe.formats.annotations import Word, key_for, read_ctm
from ememe.formats.textgrid import Interval, read_textgrid
from ememe.formats.transcripts import Turn, WordsByChannel, spoken_words, words_by_owner
from ememe.segmenters.spans import Recording
from ememe.segmenters.speakers import Speaker
from ememe.segmenters.transcription import align, transcribe
from ememe.segmenters.units.base import Unit
from ememe.settings import Settings

WORD_TIERS = ("words", "word")
MARGIN = 0.5  # seconds by which a word may lie outside the time in which its speaker talks


class Words:
    """A source of words. This base gives none; a subclass adds them at these three points of the chain, in order."""

    is_for_one_recording = False

    def listed(self, audio: Audio, name: str | None) -> WordsByChannel:
        """Return the timed words that are known beforehand. Their channels may tell the speakers apart."""
        return {}

    def of_speakers(self, audio: Audio, speakers: list[Speaker], listed: WordsByChannel) -> list[Speaker]:
        """Return the speakers, each with their own words."""
        return speakers

    def of_stretch(self, recording: Recording) -> Recording:
        """Return a stretch of one speaker's speech, with its words."""
        return recording


@dataclass
class TimedWords(Words):
    """The words of a CTM or a TextGrid."""

    path: Path

    def __post_init__(self) -> None:
        self._is_textgrid = self.path.suffix.lower() == ".textgrid"
        self.is_for_one_recording = self._is_textgrid

    def listed(self, audio: Audio, name: str | None) -> WordsByChannel:
        if self._is_textgrid:
            key = next((tier for tier in WORD_TIERS if tier in self._tokens), None)
        else:
            key = key_for(name, self._tokens)
        if key is None:
            wanted = WORD_TIERS[-1] if self._is_textgrid else Path(name or "this recording").stem
            raise EmemeError(f"{self.path}: has {', '.join(list(self._tokens)[:5])}, but no words for {wanted}")
        for start, _, token in chain.from_iterable(self._tokens[key].values()):
            if start >= len(audio) / RATE:
                raise EmemeError(f"{self.path}: {token!r} at {start} s lies after the end of {audio.name}")
        return {channel: spoken_words(tokens) for channel, tokens in self._tokens[key].items()}

    def of_speakers(self, audio: Audio, speakers: list[Speaker], listed: WordsByChannel) -> list[Speaker]:
        return _share_out(listed, speakers)

    @cached_property
    def _tokens(self) -> dict[str, dict[int, list[Interval]]]:
        """The file's tokens, by tier or by recording, and then by channel."""
        if self._is_textgrid:
            return {tier: {-1: tokens} for tier, tokens in read_textgrid(self.path).items()}
        return read_ctm(self.path)


@dataclass
class Transcript(Words):
    """The text of one recording. It is aligned, unless a lone speaker's whole text will do."""

    text: str
    settings: Settings
    needs_times: bool
    is_for_one_recording = True

    def of_speakers(self, audio: Audio, speakers: list[Speaker], listed: WordsByChannel) -> list[Speaker]:
        if len(speakers) != 1 or not speakers[0].is_throughout:
            return _share_out({-1: _find(audio, self.text, "", self.settings)}, speakers)
        (only,) = speakers
        words = _find(only.audio, self.text, "", self.settings) if self.needs_times else []
        return [replace(only, words=words, text=self.text)]


@dataclass
class Transcription(Words):
    """What Whisper makes of each stretch."""

    language: str  # if it is empty, Whisper finds out which is spoken
    settings: Settings

    def of_stretch(self, recording: Recording) -> Recording:
        return replace(recording, words=_find(recording.audio, None, self.language, self.settings))


@dataclass
class WordSource:
    """What the user says of the words."""

    text: str | None = None  # the transcript
    path: Path | None = None  # a CTM or a TextGrid
    language: str | None = None  # of what is transcribed
    aligner: str | None = None  # a CTC model, in place of the recogniser's

    def __post_init__(self) -> None:
        if self.text is not None and self.path:
            raise EmemeError("give the text or the timed words, not both")
        if self.path and not self.path.exists():
            raise EmemeError(f"{self.path}: no such file of timed words")

    def choose(self, unit: Unit, needs_words: bool, usual_language: str, settings: Settings) -> Words:
        """Decide where words come from, and refuse the options that would then have no effect."""
        if self.aligner:
            settings = settings | {"words.aligner": self.aligner}
        if (self.path or self.text is not None) and not (needs_words or unit.gains_from_words):
            raise EmemeError(
                f"{'--words' if self.path else '--text'} has no effect, since neither this unit nor this model uses"
                " words; leave it out, or choose a unit such as word, chunk or episode"
            )
        if needs_words and self.path is None and self.text is None:
            return Transcription(self.language or usual_language, settings)
        if self.language:
            raise EmemeError("--language has no effect, since nothing is transcribed; leave it out")
        if self.aligner and (self.text is None or unit.is_utterance):
            raise EmemeError("--aligner has no effect, since nothing is aligned; leave it out")
        if self.text is not None:
            return Transcript(self.text, settings, needs_times=not unit.is_utterance)
        return TimedWords(self.path) if self.path else Words()


def _find(audio: Audio, text: str | None, language: str, settings: Settings) -> list[Word]:
    if text is None:
        return spoken_words(transcribe(Recording(audio), language, settings))
    return spoken_words(align(audio, 0, len(audio) / RATE, text, settings))


def _share_out(words: WordsByChannel, speakers: list[Speaker]) -> list[Speaker]:
    """Give each word to its speaker: the only one, or that of its channel, or else the one who talks at its time."""
    if len(speakers) == 1 and speakers[0].is_throughout:
        return [replace(speakers[0], words=sorted(chain.from_iterable(words.values())))]
    channels = [speaker.channel for speaker in speakers]
    if -1 not in words and -1 not in channels and len(set(channels)) == len(channels):
        return [replace(speaker, words=words.get(speaker.channel, ())) for speaker in speakers]
    turns = [
        Turn(str(number), start, end, str(number), speaker.channel)
        for number, speaker in enumerate(speakers)
        for start, end in speaker.presence
    ]
    wider = [turn._replace(start=turn.start - MARGIN, end=turn.end + MARGIN) for turn in turns]
    owned = words_by_owner(words, turns, wider)
    return [replace(speaker, words=owned.get(str(number), ())) for number, speaker in enumerate(speakers)]
