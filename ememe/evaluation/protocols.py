"""A corpus as a protocol sees it: which turns, which classes, and who is tested when."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from ememe.corpora.corpus import Corpus
from ememe.corpora.labels.class_map import check_labels_are_classes, map_classes, read_class_map
from ememe.corpora.labels.labeller import Labeller
from ememe.corpora.labels.ratings import check_targets, values_of, with_rated_class, write_values
from ememe.corpora.merging import UNRELATED, merge, merged_speakers
from ememe.errors import EmemeError, say
from ememe.evaluation import leaks
from ememe.evaluation.folds import folds_from_file, speaker_folds, tested_folds
from ememe.evaluation.protocol_info import ProtocolInfo, Sides
from ememe.evaluation.raters import write_raters_votes
from ememe.evaluation.splicing import splice
from ememe.files import replacing, write_json
from ememe.formats.tables import write_csv
from ememe.formats.text import legacy_encoding
from ememe.settings import Settings


def apply_protocol(
    corpus: Corpus, settings: Settings, folder: Path, test: Corpus | None = None, class_map: str = "", folds: str = ""
) -> tuple[Corpus, Sides]:
    """Return the corpus with its folds, and what later stages must know of it. Spliced audio goes into `folder`."""
    train_name, test_name = corpus.info.name, (test or corpus).info.name
    if test and folds:
        raise EmemeError("--folds and --test-corpus exclude each other: all of --corpus trains, the other is tested")
    _check_readable(corpus, settings)
    for side in filter(None, (corpus, test)):
        check_targets(side, settings["corpus.targets"])
    corpus = _subset(corpus, settings["split.subset"])
    if test:
        corpus = _train_and_test(corpus, test)
    corpus = replace(corpus, info=replace(corpus.info, notes=list(corpus.info.notes)))
    if settings["corpus.targets"] and corpus.votes.empty:
        corpus = with_rated_class(corpus)
    with legacy_encoding(settings["corpus.encoding"]):
        corpus = _with_classes(corpus, settings, class_map)
        if not test:
            corpus = _with_folds(corpus, settings, folds)
    tested = tested_folds(corpus.utterances["fold"])
    fingerprints = leaks.check_audio_is_apart(corpus)
    if not settings["split.splice"]:  # which moves the utterances
        with replacing(folder / leaks.FILE) as temporary:
            np.save(temporary, fingerprints)
    if settings["split.splice"] or settings["split.conversation"]:
        corpus = splice(corpus, folder, as_conversation=settings["split.conversation"])
    return corpus, Sides(corpus=train_name, test_corpus=test_name, folds=tested, is_cross=bool(test))


def write_protocol(corpus: Corpus, sides: Sides, settings: Settings, folder: Path, home: Path) -> None:
    labeller = Labeller(corpus, settings)
    reference = labeller.reference().join(corpus.turns[["recording", "speaker", "fold"]], on="turn")
    if sides["is_cross"]:
        known, asked = (set(reference["label"][reference["fold"] == side]) for side in ("train", "test"))
        if asked - known:
            raise EmemeError(
                f"{sides['test_corpus']} has the labels {', '.join(sorted(asked - known))}, and training has only"
                f" {', '.join(sorted(known))}. Map them, or leave them out, with --class-map (docs/own-data.md)"
            )
    corpus.write(folder, home)
    write_csv(folder / "reference.csv", reference)
    write_raters_votes(labeller, folder)
    if targets := settings["corpus.targets"]:
        write_values(folder, values_of(corpus.utterances, corpus, targets))
    classes_by_fold = reference.groupby("fold")["label"].nunique()
    can_train = classes_by_fold.get("train", 0) >= min(2, len(labeller.classes))
    about = ProtocolInfo(
        **sides,
        speakers=len(corpus.speakers),
        hours=round(corpus.recordings["duration"].sum() / 3600, 3),
        info=asdict(corpus.info),
        classes=labeller.classes,
        has_words=len(corpus.words) > 0,
        has_dev=bool(sides["folds"] == ["test"] and "dev" in classes_by_fold and can_train),
    )
    write_json(folder / "protocol.json", about)


def _check_readable(corpus: Corpus, settings: Settings) -> None:
    """Raise the error that the reader met in a file, now that a protocol needs the file."""
    for part in (settings["labels.layer"], settings["split.subset"]):
        if part in corpus.info.unreadable:
            raise EmemeError(corpus.info.unreadable[part])


def _train_and_test(train: Corpus, test: Corpus) -> Corpus:
    """Merge two corpora into one with the folds train and test."""
    train_speakers, test_speakers = merged_speakers([train, test])
    if shared := sorted(set(train_speakers.values()) & set(test_speakers.values())):
        remedy = "Leave them out of one side."
        if not test.info.speaker_namespace:
            remedy += f" {UNRELATED}"
        raise EmemeError(
            f"{train.info.name} and {test.info.name} share {len(shared)} of their speakers ({', '.join(shared[:5])}),"
            f" so test speakers would be in training. {remedy}"
        )
    sides = {"train": train, "test": test}
    for side, corpus in sides.items():
        if (corpus.utterances["fold"] != "").any():
            say(f"note: all of {corpus.info.name} is on the {side} side; its own folds are not used")
    return merge([replace(corpus, utterances=corpus.utterances.assign(fold=side)) for side, corpus in sides.items()])


def _with_classes(corpus: Corpus, settings: Settings, class_map_file: str) -> Corpus:
    """Apply the class map, if there is one, and check that the labels which it leaves alone are classes."""
    labels = list(corpus.votes["label"].unique())
    if class_map_file:
        class_map = read_class_map(Path(class_map_file))
        labels = [label for label in labels if class_map.class_of(label) is None]
        corpus = map_classes(corpus, class_map)
    if not (settings["corpus.numbers_are_classes"] or settings["labels.classes"]):
        check_labels_are_classes(labels, corpus.info.name)
    return corpus


def _with_folds(corpus: Corpus, settings: Settings, folds_file: str) -> Corpus:
    if folds_file:
        folds = folds_from_file(Path(folds_file), corpus)
    else:
        folds = speaker_folds(corpus, settings, Labeller(corpus, settings).reference(), corpus.info.notes)
    return replace(corpus, utterances=corpus.utterances.assign(fold=corpus.utterances["speaker"].map(folds)))


def _subset(corpus: Corpus, subset: str) -> Corpus:
    if not subset:
        return corpus
    if not (wanted := corpus.utterances["subsets"] == subset).any():
        raise EmemeError(
            f"{corpus.info.name} has no turn of the subset {subset!r}, which this protocol takes;"
            " the recipe's README names the files that define it"
        )
    return corpus.keeping(wanted)
