"""Several corpora as one, for training on some and testing on another."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from ememe.annotation import NEEDS
from ememe.corpus import COLUMNS, Corpus, safe_ids
from ememe.errors import EmemeError, say
from ememe.formats.sheet import one_spelling, read_sheet

_IDS = ("id", "recording", "speaker", "turn")


def merge(corpora: list[Corpus]) -> Corpus:
    """Ids get their corpus's name in front, since speaker 03 of one is not speaker 03 of another."""
    if len(corpora) == 1:
        return corpora[0]
    infos = [corpus.info for corpus in corpora]
    names = [info.name for info in infos]
    keys = [name if names.count(name) == 1 else f"{name}{number}" for number, name in enumerate(names, 1)]
    prefixes = [f"{safe_ids(keys)[key]}." for key in keys]
    tables = {}
    for name in COLUMNS:
        own = [getattr(corpus, name) for corpus in corpora]
        renamed = [t.assign(**{c: prefix + t[c] for c in _IDS if c in t}) for t, prefix in zip(own, prefixes)]
        tables[name] = pd.concat(renamed, ignore_index=True)
    if not all(len(corpus.words) for corpus in corpora):
        tables["words"] = tables["words"].head(0)
    needs = ("utterances_need", "turns_need", "words_need")
    info = replace(
        infos[0],
        name="+".join(names),
        licence="; ".join(f"{info.name}: {info.licence}" for info in infos),
        synthetic=any(info.synthetic for info in infos),
        complete=False,
        utterances_are_chunks=all(info.utterances_are_chunks for info in infos),
        notes=list(dict.fromkeys(note for info in infos for note in info.notes)),
    )
    for need in needs:
        setattr(info, need, max((getattr(each, need) for each in infos), key=NEEDS.index))
    return Corpus(info, **tables, sources=[source for corpus in corpora for source in corpus.sources])


def map_classes(corpus: Corpus, path: Path) -> Corpus:
    """Apply a table with the columns label and class. An empty class leaves the label out; others stay as they are."""
    sheet = read_sheet(path, ["label", "class"])
    labels = {label.casefold(): label for label in corpus.votes["label"].unique()}
    mapping: dict[str, str] = {}
    for row, (label, name) in enumerate(
        zip(sheet.names("label"), one_spelling(sheet.optional("class"), f"{path}: class"))
    ):
        name = labels.get(name.casefold(), name)
        if mapping.setdefault(label.casefold(), name) != name:
            raise sheet.error(row, f"the label {label!r} is mapped to two classes; keep one row")
    if not mapping.keys() & labels.keys():
        raise EmemeError(f"{path}: maps none of the labels {', '.join(sorted(labels.values()))}")
    if unused := sorted(mapping.keys() - labels.keys()):
        say(f"note: {path} maps {', '.join(map(repr, unused))}, which no corpus has")
    mapped = corpus.votes["label"].map(lambda label: mapping.get(label.casefold(), labels[label.casefold()]))
    return replace(corpus, votes=corpus.votes.assign(label=mapped)[mapped != ""])
