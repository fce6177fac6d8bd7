"""Where the words of a new recording come from: a file, a transcript that is aligned, or transcription."""

import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ememe.annotation import Word
from ememe.audio import RATE, Audio
from ememe.errors import EmemeError
from ememe.formats.ctm import read_ctm
from ememe.formats.textgrid import Interval, read_textgrid
from ememe.settings import Settings
from ememe.words.finding import find_words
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

    def words(self, audio: Audio, name: str | None, settings: Settings, usual_language: str) -> list[Word]:
        """Read or find a recording's timed words."""
        if self.path:
            return spoken_words(self._read(audio, name))
        if self.aligner:
            settings = settings | {"words.aligner": self.aligner}
        language = self.language or usual_language
        return spoken_words(find_words(audio, 0, len(audio) / RATE, self.text, language, settings))

    @cached_property
    def _tokens(self) -> dict[str, list[Interval]]:
        """The file's tokens, by tier or by recording."""
        assert self.path
        found = read_textgrid(self.path) if self._is_textgrid else read_ctm(self.path)
        return {unicodedata.normalize("NFC", key): tokens for key, tokens in found.items()}

    def _read(self, audio: Audio, name: str | None) -> list[Interval]:
        if self._is_textgrid:
            keys = list(WORD_TIERS)
        elif name:
            keys = [unicodedata.normalize("NFC", key) for key in (name, Path(name).name, Path(name).stem)]
        elif len(self._tokens) == 1:  # an array has no name
            keys = list(self._tokens)
        else:
            keys = []
        key = next((key for key in keys if key in self._tokens), None)
        if key is None:
            wanted = keys[-1] if keys else "this recording"
            raise EmemeError(f"{self.path}: has {', '.join(list(self._tokens)[:5])}, but no words for {wanted}")
        for start, _, token in self._tokens[key]:
            if start >= len(audio) / RATE:
                raise EmemeError(f"{self.path}: {token!r} at {start} s lies after the end of {audio.name}")
        return self._tokens[key]
