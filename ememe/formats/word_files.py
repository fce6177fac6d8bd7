"""The files in which users have a recording's words, and which file in a folder is whose."""

import os
import re
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from ememe.errors import EmemeError
from ememe.files import reachable
from ememe.formats.annotations import key_for, read_ctm, spellings
from ememe.formats.cues import Cue, timed_words
from ememe.formats.subtitles import read_subtitles
from ememe.formats.text import read_text
from ememe.formats.textgrid import Interval, read_textgrid
from ememe.formats.transcripts import is_pause
from ememe.formats.whisper import read_whisper

SUFFIXES = (".json", ".ctm", ".textgrid", ".vtt", ".srt")  # the richest first, as Whisper writes several
WORD_TIERS = ("words", "word")
_LANGUAGE = r"\.[a-z]{2,3}([-_][A-Za-z0-9]+)*"  # as in talk.en-GB.vtt


class WordFile:
    """Subtitles, Whisper's JSON or a TextGrid, by its suffix. Any other file is a CTM."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.paths = [path]
        self._suffix = path.suffix.lower()
        self.is_for_one_recording = self._suffix in SUFFIXES and self._suffix != ".ctm"
        self.is_prose = self._suffix in (".json", ".vtt", ".srt")  # and no aligner's list of words

    def file_for(self, name: str | None) -> WordFile:
        return self

    def cues(self, name: str | None) -> list[Cue]:
        """Return a recording's cues in the order in which they are read."""
        if self.is_prose:
            return read_whisper(self.path) if self._suffix == ".json" else read_subtitles(self.path)
        if self._suffix == ".textgrid":
            key, wanted = next((tier for tier in WORD_TIERS if tier in self._tokens), None), WORD_TIERS[-1]
        else:
            key, wanted = key_for(name, self._tokens), Path(name or "this recording").stem
        if key is None:
            raise EmemeError(f"{self.path}: has {', '.join(list(self._tokens)[:5])}, but no words for {wanted}")
        cues = [cue for channel, tokens in self._tokens[key].items() for cue in timed_words(tokens, channel)]
        return sorted(cue for cue in cues if not is_pause(cue.text.strip()))

    @cached_property
    def _tokens(self) -> dict[str, dict[int, list[Interval]]]:
        """The file's tokens, by tier or by recording, and then by channel."""
        if self._suffix == ".textgrid":
            return {tier: {-1: tokens} for tier, tokens in read_textgrid(self.path).items()}
        try:
            return read_ctm(self.path)
        except EmemeError as error:
            if self._suffix == ".ctm":
                raise
            raise EmemeError(f"{error}, as in a CTM. Other words end in .srt, .vtt, .json or .TextGrid") from None


class WordFolder:
    """A file for each recording: for talk.wav, such as talk.srt, talk.en.vtt or talk.wav.json, in any subfolder."""

    is_for_one_recording = False

    def __init__(self, folder: Path, audio_suffixes: Collection[str]) -> None:
        self.path = folder
        found = (path for path in sorted(folder.rglob("[!.]*")) if path.suffix.lower() in SUFFIXES)
        self.paths = [path for path in found if reachable(path).is_file()]
        if not self.paths:
            raise EmemeError(f"{folder}: holds no readable SRT, WebVTT, JSON, CTM or TextGrid")
        self._by_name: dict[str, list[Path]] = {}
        for path in self.paths:
            self._by_name.setdefault(path.stem, []).append(path)
            name, tag = os.path.splitext(path.stem)
            if re.fullmatch(_LANGUAGE, tag) and tag not in audio_suffixes:
                self._by_name.setdefault(name, []).append(path)
        self._owners: dict[Path, str] = {}

    def file_for(self, name: str | None) -> WordFile:
        """Take the file whose folders are most like the recording's, then one without a language, then the richest."""
        if name is None:
            raise EmemeError(f"{self.path}: its files go by a recording's name, which an array lacks; give one file")
        recording = Path(os.path.abspath(name))
        ranks = {}
        for key in spellings(name):
            for path in self._by_name.get(key, ()):
                folders = path.relative_to(self.path).parts[-2::-1]
                shared = len(os.path.commonprefix([folders, recording.parts[-2::-1]]))
                suffix = path.suffix.lower()
                is_wordless = suffix == ".json" and '"text"' not in read_text(path)  # such as a recorder's notes
                ranks[path] = (is_wordless, -shared, len(folders), path.stem != key, SUFFIXES.index(suffix))
        if not ranks:
            raise EmemeError(f"{self.path}: has no words for {name}, in a file such as {recording.stem}.srt")
        lowest = min(ranks.values())
        best, *others = (path for path, rank in ranks.items() if rank == lowest)
        if others:
            raise EmemeError(f"the words of {name} may be {best} or {others[0]}; keep one of them in the folder")
        if (other := self._owners.setdefault(best, str(recording))) != str(recording):
            raise EmemeError(f"{best}: may be of {other} or {name}; give each a file, in subfolders named as theirs")
        return WordFile(best)
