"""The user's own corpus, in any of its forms. Others use `read_custom`.

`label_table` reads a table (with `own_tables` for ememe's) or a folder of named files, `data_dir` a Kaldi data
directory, and `tiers` audio with tiers of labels. They follow the user's `layout`, tell `answers` from gaps, and give
`labelled_spans`, of which `assembling` makes the corpus.
"""

from dataclasses import replace
from pathlib import Path

from ememe.audio import existing_path
from ememe.corpora.common import Files, files_by_name
from ememe.corpora.corpus import Corpus, Info
from ememe.corpora.cremad import is_cremad, read_cremad
from ememe.corpora.custom.answers import read_speakers
from ememe.corpora.custom.assembling import assemble
from ememe.corpora.custom.data_dir import read_data_dir
from ememe.corpora.custom.label_table import read_label_table, read_named_files
from ememe.corpora.custom.labelled_spans import with_speaker_table
from ememe.corpora.custom.layout import field_names, match_path
from ememe.corpora.custom.tiers import find_tier_files, read_tier_files
from ememe.corpora.emodb import is_emodb, read_emodb
from ememe.formats.text import legacy_encoding
from ememe.settings import Settings


def read_custom(source: Path, folder: Path, settings: Settings, allow_pipes: bool = False) -> Corpus:
    """Read a corpus in any of its forms. Audio that has to be decoded first is written into `folder`."""
    with legacy_encoding(settings["corpus.encoding"]):
        corpus = _read(existing_path(source), folder, settings, allow_pipes)
    if settings["corpus.unrelated_speakers"]:
        corpus.info.speakers_are_unrelated = True
    return corpus


def _read(source: Path, folder: Path, settings: Settings, allow_pipes: bool) -> Corpus:
    if (source / "corpus.json").is_file():  # another recipe's data/corpus
        return replace(Corpus.read(source), sources=[source / f"{name}.csv" for name in ("votes", "ratings", "words")])
    if not source.is_dir():
        annotation = read_label_table(source, settings)
    elif (source / "utt2spk").is_file() or (source / "wav.scp").is_file():
        annotation = read_data_dir(source, folder, settings, allow_pipes)
    elif _names_give_labels(files := files_by_name(source), settings["corpus.pattern"]):
        annotation = read_named_files(source, settings)
    elif tier_files := find_tier_files(files):
        annotation = read_tier_files(source, tier_files, settings)
    elif is_emodb(files):
        return read_emodb(source)
    elif is_cremad(files):
        return read_cremad(source)
    else:
        annotation = read_named_files(source, settings)
    spans = annotation.spans
    speakers = read_speakers([span.speaker for span in spans], [span.place for span in spans], settings)
    annotation.spans = [span if name else span._replace(speaker="") for span, name in zip(spans, speakers)]
    if settings["corpus.speakers"]:
        annotation.spans = with_speaker_table(annotation.spans, Path(settings["corpus.speakers"]))
    name = source.name if source.is_dir() else source.stem
    info = Info(settings["corpus.name"] or name, settings["corpus.licence"], settings["corpus.language"])
    return assemble(annotation, info, folder, settings)


def _names_give_labels(files: Files, pattern: str) -> bool:
    """Tell whether the user's pattern takes labels from these files, and not from those of another corpus."""
    if "label" not in field_names(pattern):
        return False
    return any(match_path(pattern, str(path.absolute())) for paths in files.values() for path in paths)
