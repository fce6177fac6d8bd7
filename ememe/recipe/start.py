"""The model that `--start-from` names, and the audio and the speakers that it learned from, which no test may hold."""

import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ememe.errors import EmemeError
from ememe.files import content_digest, read_json, write_json
from ememe.recipe.outputs import folder_name
from ememe.recognition.recognizer import Recognizer
from ememe.recognition.storage import load, model_folder
from ememe.settings import Settings, within

if TYPE_CHECKING:
    from ememe.corpora.corpus import Corpus

LEARNED_FROM = "learned_from.npy"  # in a model's folder: a fingerprint of each utterance of its training
LEARNED_SPEAKERS = "learned_speakers.json"  # beside it, in all but older models


class Speakers(NamedTuple):
    """Those whom a model learned from, itself or through its start."""

    hashes: list[str]
    is_complete: bool  # all of its corpora named their speakers, and every start has recorded them


@dataclass
class Start:
    """The model that `--start-from` names."""

    name: str
    folder: Path
    recognizer: Recognizer
    digest: str
    speakers: Speakers

    def fused_with(self, feats: str) -> str:
        """Put its features before some others, so that its scores can be computed from the first columns."""
        return "+".join(dict.fromkeys(f"{self.recognizer.feats}+{feats}".split("+")))

    def with_its_conditions(self, overrides: Settings) -> Settings:
        """Add the settings with which its audio was prepared, since its scores hold only with those."""
        conditions = within(self.recognizer.settings, "speech")
        for key, value in conditions.items():
            if overrides.get(key, value) != value:
                raise EmemeError(f"--start-from {self.name}: it learned with {key} = {value!r}; leave that setting out")
        return overrides | conditions


@cache
def open_start(name: str) -> Start | None:
    """Open a model to start from, or refuse one that will not do. An empty name stands for none."""
    if not name:
        return None
    folder = model_folder(name)
    recognizer = load(folder)
    if not recognizer.classes:
        raise EmemeError(f"--start-from {name}: gives numbers only; start from a model with classes")
    if recognizer.featurizer.needs_words or recognizer.classifier.model.takes_frames:
        raise EmemeError(f"--start-from {name}: takes words or frames; start from a model of pooled acoustic features")
    if not (folder / LEARNED_FROM).is_file():
        raise EmemeError(
            f"--start-from {name}: has no {LEARNED_FROM}, so your test audio may be among what it learned from;"
            " export it again with stage 7"
        )
    _forget_paths(recognizer)
    return Start(name, folder, recognizer, content_digest(folder / "model.json"), _learned_speakers(folder))


def _forget_paths(recognizer: Recognizer) -> list[str]:
    """Shorten the paths by which older models name their starts, all along the chain. Return those paths."""
    if not recognizer.start:
        return []
    own = recognizer.settings["train.start_from"]
    paths = sorted([own, *_forget_paths(recognizer.start)], key=len, reverse=True)
    recognizer.settings["train.start_from"] = recognizer.card["started_from"] = folder_name(own)
    for path in paths:
        licences = recognizer.card.get("licences", {}).items()
        recognizer.card["licences"] = {part.replace(path, folder_name(path)): text for part, text in licences}
    return paths


def record_learned_from(model: Path, protocol: Path, start: Start | None) -> None:
    """Write into a model's folder the fingerprints and the speakers of a protocol's corpus, and those of its start."""
    from ememe.corpora.corpus import Corpus  # these bring pandas
    from ememe.corpora.merging import people

    corpus = Corpus.read(protocol)
    fingerprints = _fingerprints(corpus, protocol)
    hashes, is_complete = set(people(corpus).map(_hashed)), corpus.info.speakers_are_known
    if start:
        fingerprints = np.vstack([fingerprints, _learned_from(start)])
        hashes.update(start.speakers.hashes)
        is_complete &= start.speakers.is_complete
    np.save(model / LEARNED_FROM, np.unique(fingerprints[fingerprints.any(axis=1)], axis=0))
    write_json(model / LEARNED_SPEAKERS, Speakers(sorted(hashes), is_complete)._asdict())


def check_test_is_new(start: Start, protocol: Path, tested_folds: list[str], ids_are_unrelated: bool) -> None:
    """Raise an error if the start learned from an utterance or a speaker that the protocol tests on."""
    from ememe.corpora.corpus import Corpus
    from ememe.corpora.merging import NAMESPACED, UNRELATED, people
    from ememe.evaluation import leaks

    corpus = Corpus.read(protocol)
    is_tested = corpus.utterances["fold"].isin(tested_folds).to_numpy()
    tested = corpus.utterances[is_tested]
    harm = "would be tested on and score too well. Test on other speakers, or leave the option out"
    position = leaks.find_known(_fingerprints(corpus, protocol)[is_tested], _learned_from(start))
    if position is not None:
        utterance = tested["id"].iloc[position]
        raise EmemeError(f"--start-from {start.name}: it learned from the audio of {utterance}, which {harm}")

    persons = people(corpus)
    is_shared = corpus.speakers["id"].isin(tested["speaker"]) & persons.map(_hashed).isin(start.speakers.hashes)
    is_certain = persons.str.startswith(NAMESPACED)
    if ids_are_unrelated:
        is_shared &= is_certain
    if is_shared.any():
        shared = corpus.speakers["id"][is_shared].tolist()
        way_out = "" if is_certain[is_shared].any() else f". {UNRELATED}"
        raise EmemeError(
            f"--start-from {start.name}: it learned from {len(shared)} of the test speakers ({', '.join(shared[:5])}),"
            f" who {harm}{way_out}"
        )


def _hashed(person: str) -> str:
    from ememe.corpora.merging import NAMESPACED

    return hashlib.sha256(person.removeprefix(NAMESPACED).encode()).hexdigest()


def _fingerprints(corpus: Corpus, protocol: Path) -> np.ndarray:
    """Return a row for each utterance of a protocol's corpus. They are computed if stage 2 did not store them."""
    from ememe.evaluation import leaks

    if (protocol / leaks.FILE).is_file():
        return np.load(protocol / leaks.FILE)
    return leaks.utterance_fingerprints(corpus, corpus.utterances)


def _learned_speakers(model: Path) -> Speakers:
    path = model / LEARNED_SPEAKERS
    if not path.is_file():
        return Speakers([], is_complete=False)
    try:
        stored = read_json(path)
        return Speakers([bytes.fromhex(each).hex() for each in stored["hashes"]], stored["is_complete"] is True)
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise EmemeError(f"{path}: is damaged ({error}); copy the model again, or rerun stage 7") from None


def _learned_from(start: Start) -> np.ndarray:
    from ememe.evaluation import leaks

    path = start.folder / LEARNED_FROM
    try:
        return np.load(path, allow_pickle=False).reshape(-1, leaks.BITS // 8).astype(np.uint8, casting="no")
    except (OSError, ValueError, TypeError, EOFError) as error:
        raise EmemeError(f"{path}: is damaged ({error}); copy the model again, or rerun stage 7") from None
