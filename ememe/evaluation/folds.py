"""Speaker-disjoint folds. A fold has a name; `train` is never tested, and `dev` only where there is no `test`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from ememe.corpus import Corpus, safe_ids
from ememe.errors import EmemeError
from ememe.formats.sheet import read_sheet
from ememe.kaldi.tables import read_table
from ememe.settings import Settings
from ememe.text import read_text


def tested_folds(folds: pd.Series) -> list[str]:
    names = sorted(set(folds), key=lambda name: (len(name), name))
    if len(names) < 2:
        raise EmemeError(f"all speakers are in the fold {names[0]!r}, so nobody is left to train or to test on")
    if "test" in names and set(names) <= {"train", "dev", "test"}:
        return ["test"]
    return [name for name in names if name != "train"]


def speaker_folds(corpus: Corpus, settings: Settings, reference: pd.DataFrame, notes: list[str]) -> dict[str, str]:
    """`reference` says which class holds when, for balancing."""
    speakers, by = corpus.speakers.set_index("id"), settings["split.by"]
    if len(speakers) < 2:
        raise EmemeError(
            f"{corpus.info.name} has one speaker, and a score needs test speakers that training never heard;"
            " add speakers, or test on another corpus with --test-corpus"
        )
    if by == "auto" and (corpus.utterances["fold"] != "").all():
        return _given(corpus.utterances)
    if by == "speaker":
        return {
            speaker: f"{speaker}_" if speaker in ("train", "dev", "test") else speaker for speaker in speakers.index
        }
    if by == "group":
        return {
            s: "test" if group == settings["split.test_group"] else "train" for s, group in speakers["group"].items()
        }
    if by == "listed":
        listed = {s: str(n) for n, fold in enumerate(settings["split.speakers"], 1) for s in fold.split()}
        return _complete(listed, corpus, "split.speakers")
    if "gender" in settings["split.balance"] and (speakers["gender"] == "").any():
        notes.append("The speakers' sex is not given, so folds are not balanced by it.")
    seconds = (reference["end"] - reference["start"]).groupby(
        [reference["turn"].map(corpus.turns["speaker"]), reference["label"]]
    )
    classes = seconds.sum().unstack(fill_value=0).reindex(speakers.index, fill_value=0)
    return _balanced(speakers, classes, min(settings["split.folds"], len(speakers)), settings["split.balance"])


def _given(utterances: pd.DataFrame) -> dict[str, str]:
    pairs = utterances.drop_duplicates(["speaker", "fold"])
    if len(twice := pairs["speaker"][pairs["speaker"].duplicated()]):
        folds = " and ".join(pairs["fold"][pairs["speaker"] == twice.iloc[0]])
        raise EmemeError(
            f"the speaker {twice.iloc[0]} is in the folds {folds}, so test speakers would be in training;"
            " keep each speaker in one, or remove the column and have folds made"
        )
    return dict(zip(pairs["speaker"], pairs["fold"]))


def folds_from_file(path: Path, corpus: Corpus) -> dict[str, str]:
    """A table with the columns speaker and fold, or Kaldi's `speaker fold` lines."""
    if path.suffix.lower().startswith(".xls") or re.search(r"(?i)speaker\s*\t|\t\s*speaker\b|[,;|]", read_text(path)):
        sheet = read_sheet(path, ["speaker", "fold"])
        rows = list(zip(sheet.names("speaker"), sheet.names("fold")))
    else:
        rows = list(read_table(path).items())
    ids = safe_ids(speaker for speaker, _ in rows)
    known = {speaker.casefold(): speaker for speaker in corpus.speakers["id"]}
    table = pd.DataFrame(
        [(known.get(ids[s].casefold(), s), fold) for s, fold in rows if fold], columns=["speaker", "fold"]
    )
    return _complete(_given(table.assign(fold=table["fold"].map(fold_name))), corpus, str(path))


def fold_name(text: str) -> str:
    from ememe.corpora.custom import SPLITS

    return SPLITS.get(text.casefold(), text)


def _complete(folds: dict[str, str], corpus: Corpus, origin: str) -> dict[str, str]:
    if missing := sorted(set(corpus.speakers["id"]) - folds.keys()):
        raise EmemeError(f"{origin}: gives no fold for the speaker {missing[0]}; add it, spelled as in the corpus")
    return folds


def _balanced(speakers: pd.DataFrame, classes: pd.DataFrame, count: int, balance: list[str]) -> dict[str, str]:
    """Speakers with most speech first, each to the fold that lacks their kind most, in the order of `balance`."""
    traits = [trait for trait in balance if trait != "label"]
    shares = (classes / classes.sum().clip(lower=1e-9)).to_numpy()
    kinds = [speakers.groupby(traits[: depth + 1]).ngroup().to_numpy() for depth in range(len(traits))]
    kinds.append(np.zeros(len(speakers), int))
    members = [np.zeros((kind.max() + 1, count)) for kind in kinds]
    held, folds = np.zeros((count, shares.shape[1])), {}
    for i in np.argsort(-shares.sum(1), kind="stable"):
        costs = [own[kind[i]] for own, kind in zip(members, kinds)] + [held @ shares[i] * ("label" in balance)]
        fold = np.lexsort(costs[::-1])[0]
        for own, kind in zip(members, kinds):
            own[kind[i], fold] += 1
        held[fold] += shares[i]
        folds[speakers.index[i]] = str(fold + 1)
    return folds
