"""The corpora that a shipped model may learn from, as lists of clips with the ready models' classes.

A clip whose emotion is none of those classes, such as EmoDB's boredom, is left out.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ememe.audio import walk_files
from ememe.corpora import cremad, emodb
from ememe.errors import EmemeError
from ememe.formats.sheet import read_sheet


class Clip(NamedTuple):
    path: Path
    speaker: str
    label: str


@dataclass(frozen=True)
class Source:
    title: str
    licence: str
    find_clips: Callable[[list[Path]], Iterator[Clip]]  # among all files of the corpus's folder

    def clips(self, folder: Path) -> list[Clip]:
        files = [path for path in walk_files(folder) if not path.name.startswith(".")]
        clips = sorted(self.find_clips(files), key=lambda clip: clip.path.name)
        if not clips:
            raise EmemeError(f"{folder}: holds no clip of {self.title}; see egs/ready/README.md for its layout")
        return clips


def _named_like(pattern: str, labels: dict[str, str]) -> Callable[[list[Path]], Iterator[Clip]]:
    """Return the reader of a corpus whose file names hold the groups `speaker` and `emotion`."""

    def find_clips(files: list[Path]) -> Iterator[Clip]:
        for path in files:
            match = re.fullmatch(pattern, path.name)
            if match and match["emotion"] in labels and path.parent.name != "laryngo":  # EmoDB 2's second channel
                yield Clip(path, match["speaker"], labels[match["emotion"]])

    return find_clips


def _resd_clips(files: list[Path]) -> Iterator[Clip]:
    """RESD names no speakers, so a dialogue stands for one."""
    labels = {name: name for name in ("anger", "disgust", "fear", "neutral", "sadness")} | {"happiness": "joy"}
    for table in files:
        if table.name not in ("train.csv", "test.csv"):
            continue
        sheet = read_sheet(table, ["path", "emotion"])
        for name, emotion in zip(sheet.filled("path"), sheet.filled("emotion")):
            if emotion in labels:
                yield Clip(table.with_suffix("") / name, Path(name).parent.name, labels[emotion])


def _librispeech_clips(files: list[Path]) -> Iterator[Clip]:
    """Take reading as neutral. The readers of its test and development sets are kept for measuring."""
    for path in files:
        is_kept_out = any(re.search(r"(test|dev)-(clean|other)", part) for part in path.parts)
        if re.fullmatch(r"\d+-\d+-\d+\.flac", path.name) and not is_kept_out:
            yield Clip(path, path.name.partition("-")[0], "neutral")


_SECOND_HAND = "as stated by a copy, not by its makers"
SOURCES = {
    "cremad": Source(
        "CREMA-D (Cao et al. 2014)",
        "ODbL 1.0",
        _named_like(
            r"(?P<speaker>\d{4})_[A-Z]{3}_(?P<emotion>[A-Z]{3})_[A-Z]+\.wav",
            cremad.EMOTIONS,
        ),
    ),
    "banglaser": Source(
        "BanglaSER (Das et al. 2022)",
        f"CC BY 4.0, {_SECOND_HAND}",
        _named_like(
            r"03-01-(?P<emotion>\d\d)(-\d\d){3}-(?P<speaker>\d\d)\.wav",
            {"01": "joy", "02": "sadness", "03": "anger", "04": "surprise", "05": "neutral"},
        ),
    ),
    "resd": Source("RESD (Aniemore)", f"MIT, {_SECOND_HAND}", _resd_clips),
    "indowave": Source(
        "IndoWaveSentiment (Bustamin et al. 2024)",
        f"CC BY 4.0, {_SECOND_HAND}",
        _named_like(
            r"(?P<speaker>\d\d)-(?P<emotion>\d\d)-\d\d-\d\d\.wav",
            {"01": "neutral", "02": "joy", "03": "surprise", "04": "disgust", "05": "sadness"},  # 05 is disappointed
        ),
    ),
    "emodb": Source(
        "EmoDB (Burkhardt et al. 2005)",
        "CC BY 4.0",
        _named_like(
            r"(?P<speaker>\d\d)[ab]\d\d(?P<emotion>[A-Z])[a-z]\.wav",
            {letter: name for letter, name in emodb.EMOTIONS.items() if name != "boredom"},
        ),
    ),
    "librispeech": Source("LibriSpeech (Panayotov et al. 2015)", "CC BY 4.0", _librispeech_clips),
}
