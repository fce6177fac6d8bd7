"""Where the words of a new recording come from: a file, a transcript that is aligned, or transcription.

Sharing out a recording's timed words among its speakers.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from ememe.audio import RATE, Audio
from ememe.errors import EmemeError
from ememe.formats.annotations import TURN_PAUSE, Word, key_for, read_ctm
from ememe.formats.tables import channel_name
from ememe.formats.textgrid import Interval, read_textgrid
from ememe.formats.transcripts import Turn, WordsByChannel, spoken_words, words_by_owner
from ememe.segmenters.speakers import Speaker, Stretch, joined
from ememe.segmenters.transcription import find_words
from ememe.settings import Settings

WORD_TIERS = ("words", "word")

MARGIN = 0.5  # seconds by which a word may lie outside the time that its speaker was heard


@dataclass
class WordSource:
    """What the user says of the words. With neither `text` nor `path`, words that are needed are transcribed."""

    text: str | None = None  # the transcript
    path: Path | None = None  # a CTM or a TextGrid
    language: str | None = None  # of what is transcribed
    aligner: str | None = None  # a CTC model, in place of the recogniser's

    def __post_init__(self) -> None:
        if self.text is not None and self.path:
            raise EmemeError("give the text or the timed words, not both")
        if self.path and not self.path.exists():
            raise EmemeError(f"{self.path}: no such file of timed words")

    @property
    def is_given(self) -> bool:
        return self.text is not None or self.path is not None

    @property
    def is_for_one_recording(self) -> bool:
        return self.text is not None or self._is_textgrid

    @property
    def _is_textgrid(self) -> bool:
        return self.path is not None and self.path.suffix.lower() == ".textgrid"

    def find(self, audio: Audio, settings: Settings, usual_language: str) -> list[Word]:
        """Align the transcript, or without one transcribe."""
        if self.aligner:
            settings = settings | {"words.aligner": self.aligner}
        language = self.language or usual_language
        return spoken_words(find_words(audio, 0, len(audio) / RATE, self.text, language, settings))

    def read(self, audio: Audio, name: str | None) -> WordsByChannel:
        """Return the words that the file has for a recording."""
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

    @cached_property
    def _tokens(self) -> dict[str, dict[int, list[Interval]]]:
        """The file's tokens, by tier or by recording, and then by channel."""
        assert self.path
        if self._is_textgrid:
            return {tier: {-1: tokens} for tier, tokens in read_textgrid(self.path).items()}
        return read_ctm(self.path)


def speakers_of_words(audio: Audio, words: WordsByChannel) -> list[Speaker]:
    """Make a speaker of each channel that a CTM has, for audio in which the channels are mixed."""
    speakers = []
    for channel, own in sorted(words.items()):
        stretches = joined([(word.start, word.end) for word in own], TURN_PAUSE)
        speakers.append(Speaker(channel_name(channel), audio, stretches, channel))
    return speakers


def words_of_speakers(words: WordsByChannel, speakers: list[Speaker]) -> list[list[Word]]:
    """Return each speaker's words."""
    channels = [speaker.channel for speaker in speakers]
    if -1 not in words and -1 not in channels and len(set(channels)) == len(channels):
        return [list(words.get(channel, ())) for channel in channels]
    turns = [
        Turn(str(number), start, end, str(number), speaker.channel)
        for number, speaker in enumerate(speakers)
        for start, end in speaker.presence
    ]
    wider = [turn._replace(start=turn.start - MARGIN, end=turn.end + MARGIN) for turn in turns]
    owned = words_by_owner(words, turns, wider)
    return [owned.get(str(number), []) for number in range(len(speakers))]


def words_within(words: list[Word], stretch: Stretch) -> list[Word]:
    """Return the words whose middle lies in a stretch, with times that count from its start."""
    start, end = stretch
    return [
        word._replace(start=round(max(word.start - start, 0.0), 7), end=round(min(word.end, end) - start, 7))
        for word in words
        if start <= (word.start + word.end) / 2 < end
    ]
