"""The user's own corpus: a table, a Kaldi data directory, or audio with TextGrids."""

from dataclasses import replace
from pathlib import Path

from ememe.audio import existing_path
from ememe.corpora.common import files_by_name
from ememe.corpora.custom.assembling import assemble
from ememe.corpora.custom.data_dir import read_data_dir
from ememe.corpora.custom.table import read_label_table
from ememe.corpora.custom.textgrids import read_textgrids
from ememe.corpora.emodb import is_emodb, read_emodb
from ememe.corpus import Corpus, Info
from ememe.settings import Settings
from ememe.text import legacy_encoding


def read_custom(source: Path, folder: Path, settings: Settings, allow_pipes: bool = False) -> Corpus:
    """Read a corpus in any of its forms. Audio that has to be decoded first is written into `folder`."""
    with legacy_encoding(settings["corpus.encoding"]):
        corpus = _read(existing_path(source), folder, settings, allow_pipes)
    if settings["corpus.unrelated_speakers"]:
        corpus.info.speakers_are_unrelated = True
    return corpus


def _read(source: Path, folder: Path, settings: Settings, allow_pipes: bool) -> Corpus:
    if (source / "corpus.json").is_file():  # another recipe's data/corpus
        return replace(Corpus.read(source), sources=[source / "votes.csv", source / "words.csv"])
    if not source.is_dir():
        annotation = read_label_table(source, settings)
    elif (source / "utt2spk").is_file() or (source / "wav.scp").is_file():
        annotation = read_data_dir(source, folder, settings, allow_pipes)
    else:
        files = files_by_name(source)
        grids = [path for name, paths in files.items() if name.endswith(".textgrid") for path in paths]
        if not grids and is_emodb(files):
            return read_emodb(source)
        annotation = read_textgrids(source, grids, settings)
    name = source.name if source.is_dir() else source.stem
    info = Info(name, settings["corpus.licence"], settings["corpus.language"])
    return assemble(annotation, info, folder, settings["corpus.ctm"])
