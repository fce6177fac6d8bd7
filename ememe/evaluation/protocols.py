"""Applying a protocol to a corpus: which turns it takes, with which classes, and who is tested when.

No speaker is in two folds, and no audio that two speakers have is tested.
A fold has a name; `train` is never tested, and `dev` only where there is no `test`.
"""

import re
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ememe.corpora.common import PARTS, fold_names
from ememe.corpora.corpus import Corpus, safe_ids
from ememe.corpora.labels.class_map import check_labels_are_classes, map_classes, read_class_map
from ememe.corpora.labels.labeller import Labeller
from ememe.corpora.labels.ratings import check_targets, values_of, with_rated_class, write_values
from ememe.corpora.merging import UNRELATED, merge, merged_speakers
from ememe.errors import EmemeError, note
from ememe.evaluation import leaks
from ememe.evaluation.protocol_info import VOTES_FILE, ProtocolInfo, Sides, copies_note
from ememe.evaluation.splicing import splice
from ememe.files import replacing, write_json
from ememe.formats.cells import name_key
from ememe.formats.kaldi import read_table
from ememe.formats.sheet import WORKBOOKS, read_sheet
from ememe.formats.tables import write_csv
from ememe.formats.text import legacy_encoding, read_text
from ememe.settings import Settings

_TABLE_MARKS = re.compile(r"speaker\s*\t|\t\s*speaker\b|[,;|]", re.IGNORECASE)


def apply_protocol(
    corpus: Corpus,
    settings: Settings,
    folder: Path,
    test: Corpus | None = None,
    class_map: str = "",
    folds: str = "",
    on_whole: leaks.OnWhole | None = None,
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
    corpus, fingerprints, copies = _without_copies(corpus, on_whole)
    tested = _tested_folds(corpus.utterances["fold"])
    if not settings["split.splice"]:  # which moves the utterances
        with replacing(folder / leaks.FILE) as temporary:
            np.save(temporary, fingerprints)
    if settings["split.splice"] or settings["split.conversation"]:
        corpus = splice(corpus, folder, as_conversation=settings["split.conversation"])
    return corpus, Sides(corpus=train_name, test_corpus=test_name, folds=tested, is_cross=bool(test), copies=copies)


def write_protocol(corpus: Corpus, sides: Sides, settings: Settings, folder: Path, home: Path) -> None:
    """Write the corpus, its reference and `protocol.json` into `folder`, which will be renamed to `home`."""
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
        hours=round(corpus.hours, 3),
        info=asdict(corpus.info),
        classes=labeller.classes,
        has_words=len(corpus.words) > 0,
        has_dev=bool(sides["folds"] == ["test"] and "dev" in classes_by_fold and can_train),
    )
    write_json(folder / "protocol.json", about)


def write_raters_votes(labeller: Labeller, folder: Path) -> None:
    if labeller.has_raters:
        write_csv(folder / VOTES_FILE, labeller.votes)


def _check_readable(corpus: Corpus, settings: Settings) -> None:
    """Raise the error that the reader met in a file, now that a protocol needs the file."""
    for part in (settings["labels.layer"], settings["split.subset"]):
        if part in corpus.info.unreadable:
            raise EmemeError(corpus.info.unreadable[part])


def _subset(corpus: Corpus, subset: str) -> Corpus:
    if not subset:
        return corpus
    if not (wanted := corpus.utterances["subsets"] == subset).any():
        raise EmemeError(
            f"{corpus.info.name} has no turn of the subset {subset!r}, which this protocol takes;"
            " the recipe's README names the files that define it"
        )
    return corpus.keeping(wanted)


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
            note(f"all of {corpus.info.name} is on the {side} side; its own folds are not used")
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


def _without_copies(corpus: Corpus, on_whole: leaks.OnWhole | None) -> tuple[Corpus, np.ndarray, list[list[str]]]:
    """Leave out the audio that several speakers have. Also return the other fingerprints, and the copies' names.

    Nothing tells whose voice it is, so no copy is tested. One stays in the fold `train`, if it has any: a second
    would be tested on the inner folds.
    """
    utterances = corpus.utterances
    folds = utterances["fold"]
    tested = _tested_folds(folds)
    fingerprints = leaks.utterance_fingerprints(corpus, utterances, on_whole)
    groups = leaks.find_copies(corpus, fingerprints)
    if not groups:
        return corpus, fingerprints, []
    left_out = []
    for group in groups:
        kept = next((position for position in group if folds[position] == "train"), None)
        left_out += [position for position in group if position != kept]
    is_kept = ~utterances["turn"].isin(utterances["turn"][left_out])
    names = leaks.copy_names(corpus, groups)
    note(copies_note(names))
    if folds[is_kept].nunique() < 2 or not folds[is_kept].isin(tested).any():
        raise EmemeError(
            f"{corpus.info.name}: nothing is left to test on without the utterances that are the same audio under"
            " several speakers; add other recordings"
        )
    corpus = replace(corpus.keeping(is_kept), info=replace(corpus.info, complete=False))
    return corpus, fingerprints[is_kept.to_numpy()], names


def _tested_folds(folds: pd.Series) -> list[str]:
    """Return the folds that are held out, one after the other."""
    names = sorted(set(folds), key=lambda name: (len(name), name))
    if len(names) < 2:
        raise EmemeError(f"all speakers are in the fold {names[0]!r}, so nobody is left to train or to test on")
    if set(names) <= set(PARTS):
        return ["test"] if "test" in names else ["dev"]
    has_test_sets = "train" in names and any("test" in name.casefold() for name in names)
    if "test" in names or has_test_sets:
        raise EmemeError(
            f"the folds {', '.join(names)} are partly a split, so test rows would be trained on;"
            " name them train, dev and test only, or give none of them such a name"
        )
    return [name for name in names if name != "train"]


def speaker_folds(corpus: Corpus, settings: Settings, reference: pd.DataFrame, notes: list[str]) -> dict[str, str]:
    """Give each speaker a fold, as `split.by` says. `reference` says which class holds when, for balancing."""
    speakers = corpus.speakers.set_index("id")
    method = settings["split.by"]
    if len(speakers) < 2:
        raise EmemeError(
            f"{corpus.info.name} has one speaker, and a score needs test speakers that are not in training;"
            " add speakers, or test on another corpus with --test-corpus"
        )
    has_fold = corpus.utterances["fold"] != ""
    if method == "auto" and has_fold.all():
        return _given_folds(corpus.utterances)
    if method == "auto" and (corpus.utterances["fold"] == "test").any():
        raise EmemeError(
            f"{corpus.info.name}: has a test set, but the speaker {corpus.utterances['speaker'][~has_fold].iloc[0]}"
            " has rows in no part of the split; give every table a split, or --set split.by=balanced to ignore it"
        )
    if has_fold.any():
        notes.append("The folds that came with the corpus are not used.")
    if method == "speaker":
        return {speaker: f"{speaker}_" if speaker in PARTS else speaker for speaker in speakers.index}
    if method == "group":
        is_tested = speakers["group"] == settings["split.test_group"]
        return is_tested.map({True: "test", False: "train"}).to_dict()
    if method == "listed":
        listed: dict[str, str] = {}
        for number, members in enumerate(settings["split.speakers"], 1):
            listed |= dict.fromkeys(members.split(), str(number))
        return _complete(listed, corpus, "split.speakers")
    if "gender" in settings["split.balance"] and (speakers["gender"] == "").any():
        notes.append("The speakers' sex is not given, so folds are not balanced by it.")
    count = min(settings["split.folds"], len(speakers))
    return _balanced_folds(speakers, _seconds_per_class(corpus, reference), count, settings["split.balance"])


def folds_from_file(path: Path, corpus: Corpus) -> dict[str, str]:
    """Read a table with the columns speaker and fold (or split), or Kaldi's `speaker fold` lines."""
    if path.suffix.lower() in WORKBOOKS or _TABLE_MARKS.search(read_text(path)):
        sheet = read_sheet(path, ["speaker", "fold"], aliases={"split": "fold"})
        sheet.say_unused()
        rows = list(zip(sheet.ids("speaker"), sheet.filled("fold")))
    else:
        rows = [(speaker, fold) for speaker, fold in read_table(path).items() if fold]
    known = {name_key(speaker): speaker for speaker in corpus.speakers["id"]}
    ids = safe_ids(name_key(speaker) for speaker, _ in rows)
    speakers = [known.get(ids[name_key(speaker)], speaker) for speaker, _ in rows]
    folds = fold_names([fold for _, fold in rows], f"{path}: fold")
    return _complete(_given_folds(pd.DataFrame({"speaker": speakers, "fold": folds})), corpus, str(path))


def _given_folds(rows: pd.DataFrame) -> dict[str, str]:
    """Take each speaker's fold from rows with the columns speaker and fold."""
    pairs = rows.drop_duplicates(["speaker", "fold"])
    repeated = pairs["speaker"][pairs["speaker"].duplicated()]
    if len(repeated):
        folds = " and ".join(pairs["fold"][pairs["speaker"] == repeated.iloc[0]])
        raise EmemeError(
            f"the speaker {repeated.iloc[0]} is in the folds {folds}, so test speakers would be in training;"
            " keep each speaker in one, or --set split.by=balanced to have folds made"
        )
    return dict(zip(pairs["speaker"], pairs["fold"]))


def _complete(folds: dict[str, str], corpus: Corpus, origin: str) -> dict[str, str]:
    """Return the folds, after checking that every speaker has one."""
    if missing := sorted(set(corpus.speakers["id"]) - folds.keys()):
        raise EmemeError(f"{origin}: gives no fold for the speaker {missing[0]}; add it, spelled as in the corpus")
    return folds


def _seconds_per_class(corpus: Corpus, reference: pd.DataFrame) -> pd.DataFrame:
    """Return a table with a row for each speaker and a column for each class."""
    lengths = reference["end"] - reference["start"]
    seconds = lengths.groupby([reference["turn"].map(corpus.turns["speaker"]), reference["label"]]).sum()
    return seconds.unstack(fill_value=0).reindex(corpus.speakers["id"], fill_value=0)


def _balanced_folds(speakers: pd.DataFrame, seconds: pd.DataFrame, count: int, balance: list[str]) -> dict[str, str]:
    """Deal out speakers, those with most speech first, each to the fold that has fewest of their kind.

    With the traits gender and group, a fold is chosen by how many it has of that gender, then of that gender and
    group, then of anyone, and last by how much it has of the speaker's classes.
    """
    traits = [trait for trait in balance if trait != "label"]
    groupings = [speakers.groupby(traits[: depth + 1]).ngroup().to_numpy() for depth in range(len(traits))]
    groupings.append(np.zeros(len(speakers), int))
    head_counts = [np.zeros((groups.max() + 1, count)) for groups in groupings]
    class_shares = (seconds / seconds.sum().clip(lower=1e-9)).to_numpy()
    fold_shares = np.zeros((count, class_shares.shape[1]))
    folds = {}
    for speaker in np.argsort(-class_shares.sum(1), kind="stable"):
        costs = [heads[groups[speaker]] for heads, groups in zip(head_counts, groupings)]
        if "label" in balance:
            costs.append(fold_shares @ class_shares[speaker])
        fold = np.lexsort(costs[::-1])[0]
        for heads, groups in zip(head_counts, groupings):
            heads[groups[speaker], fold] += 1
        fold_shares[fold] += class_shares[speaker]
        folds[speakers.index[speaker]] = str(fold + 1)
    return folds
