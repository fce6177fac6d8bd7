"""Where the words of a new recording come from: a file, a transcript that is aligned, or transcription."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from ememe.annotation import Word
from ememe.audio import RATE, Audio
from ememe.errors import EmemeError
from ememe.formats.ctm import read_ctm
from ememe.formats.naming import key_for
from ememe.formats.textgrid import Interval, read_textgrid
from ememe.settings import Settings
from ememe.words.finding import find_words
from ememe.words.owners import WordsByChannel
from ememe.words.tokens import spoken_words

WORD_TIERS = ("words", "word")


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
