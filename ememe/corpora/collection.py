"""The corpora that a shipped model may learn from, as lists of clips with the ready models' classes.

A clip whose emotion is none of those classes, such as EmoDB's boredom, is left out.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ememe.audio import walk_files
from ememe.corpora.corpus import Corpus, user_files
from ememe.corpora.cremad import read_cremad
from ememe.corpora.emodb import read_emodb
from ememe.errors import EmemeError
from ememe.formats.kaldi import read_table
from ememe.formats.sheet import read_sheet


class Clip(NamedTuple):
    path: Path
    speaker: str
    label: str


@dataclass(frozen=True)
class Source:
    """A corpus, with its credit for a model's card."""

    title: str
    licence: str
    find_clips: Callable[[Path], Iterator[Clip]]  # in the corpus's folder
    names_speakers: bool = True

    def clips(self, folder: Path) -> list[Clip]:
        clips = sorted(self.find_clips(folder), key=lambda clip: clip.path.name)
        if not clips:
            raise EmemeError(f"{folder}: holds no clip of {self.title}; see egs/ready/README.md for its layout")
        return clips


def _cremad_clips(folder: Path) -> Iterator[Clip]:
    return _acted_clips(read_cremad(folder))


def _emodb_clips(folder: Path) -> Iterator[Clip]:
    return (clip for clip in _acted_clips(read_emodb(folder)) if clip.label != "boredom")


def _acted_clips(corpus: Corpus) -> Iterator[Clip]:
    """List the files of a corpus that has one utterance in each, with the label of its default layer."""
    files = user_files(corpus)
    votes = corpus.votes[corpus.votes["layer"] == "votes"]
    for row in corpus.utterances.merge(votes[["turn", "label"]], on="turn").itertuples():
        yield Clip(Path(files[row.recording]), row.speaker, row.label)


def _banglaser_clips(folder: Path) -> Iterator[Clip]:
    labels = {"01": "joy", "02": "sadness", "03": "anger", "04": "surprise", "05": "neutral"}
    return _named_clips(folder, r"03-01-(?P<emotion>\d\d)(-\d\d){3}-(?P<speaker>\d\d)\.wav", labels)


def _indowave_clips(folder: Path) -> Iterator[Clip]:
    labels = {"01": "neutral", "02": "joy", "03": "surprise", "04": "disgust", "05": "sadness"}  # 05 is disappointed
    return _named_clips(folder, r"(?P<speaker>\d\d)-(?P<emotion>\d\d)-\d\d-\d\d\.wav", labels)


def _mesd_clips(folder: Path) -> Iterator[Clip]:
    """MESD names no speakers, so each kind of voice stands for one: child, female or male."""
    labels = {name.title(): name for name in ("anger", "disgust", "fear", "neutral", "sadness")} | {"Happiness": "joy"}
    return _named_clips(folder, r"(?P<emotion>[A-Za-z]+)_(?P<speaker>[CFM])_[AB]_.+\.wav", labels)


def _named_clips(folder: Path, pattern: str, labels: dict[str, str]) -> Iterator[Clip]:
    """List the files whose names fit a pattern with the groups `speaker` and `emotion`."""
    for path in walk_files(folder):
        match = re.fullmatch(pattern, path.name)
        if match and match["emotion"] in labels:
            yield Clip(path, match["speaker"], labels[match["emotion"]])


def _resd_clips(folder: Path) -> Iterator[Clip]:
    """RESD names no speakers, so a dialogue stands for one."""
    labels = {name: name for name in ("anger", "disgust", "fear", "neutral", "sadness")} | {"happiness": "joy"}
    for table in walk_files(folder):
        if table.name not in ("train.csv", "test.csv"):
            continue
        sheet = read_sheet(table, ["path", "emotion"])
        for name, emotion in zip(sheet.filled("path"), sheet.filled("emotion")):
            if emotion in labels:
                yield Clip(table.with_suffix("") / name, Path(name).parent.name, labels[emotion])


def _librispeech_clips(folder: Path) -> Iterator[Clip]:
    """Take reading as neutral. The readers of its test and development sets are kept for measuring."""
    for path in walk_files(folder):
        is_kept_out = any(re.search(r"(test|dev)-(clean|other)", part) for part in path.parts)
        if re.fullmatch(r"\d+-\d+-\d+\.flac", path.name) and not is_kept_out:
            yield Clip(path, path.name.partition("-")[0], "neutral")


def _speechocean_clips(folder: Path) -> Iterator[Clip]:
    """Take reading as neutral. The speakers of its test set are kept for measuring."""
    for table in walk_files(folder):
        if table.parts[-2:] == ("train", "wav.scp"):
            for name in read_table(table).values():
                yield Clip(table.parents[1] / name, Path(name).parent.name, "neutral")


_SECOND_HAND = "as stated by a copy, not by its makers"
SOURCES = {
    "cremad": Source("CREMA-D (Cao et al. 2014)", "ODbL 1.0", _cremad_clips),
    "banglaser": Source("BanglaSER (Das et al. 2022)", f"CC BY 4.0, {_SECOND_HAND}", _banglaser_clips),
    "resd": Source("RESD (Aniemore)", f"MIT, {_SECOND_HAND}", _resd_clips, names_speakers=False),
    "emodb": Source("EmoDB (Burkhardt et al. 2005)", "CC BY 4.0", _emodb_clips),
    "librispeech": Source("LibriSpeech (Panayotov et al. 2015)", "CC BY 4.0", _librispeech_clips),
    "indowave": Source("IndoWaveSentiment (Bustamin et al. 2024)", f"CC BY 4.0, {_SECOND_HAND}", _indowave_clips),
    "mesd": Source("MESD (Duville et al. 2021)", f"CC BY 4.0, {_SECOND_HAND}", _mesd_clips, names_speakers=False),
    "speechocean": Source("speechocean762 (Zhang et al. 2021)", "free for commercial use", _speechocean_clips),
}
