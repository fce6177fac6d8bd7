"""Speaker-disjoint folds. A fold has a name; `train` is never tested, and `dev` only where there is no `test`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from ememe.corpora.common import PARTS, fold_names
from ememe.corpora.corpus import Corpus, safe_ids
from ememe.errors import EmemeError
from ememe.formats.cells import name_key
from ememe.formats.kaldi import read_table
from ememe.formats.sheet import WORKBOOKS, read_sheet
from ememe.formats.text import read_text
from ememe.settings import Settings

_TABLE_MARKS = re.compile(r"speaker\s*\t|\t\s*speaker\b|[,;|]", re.IGNORECASE)


def tested_folds(folds: pd.Series) -> list[str]:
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
            f"{corpus.info.name} has one speaker, and a score needs test speakers that training never heard;"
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
