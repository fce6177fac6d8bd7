"""The model that `--start-from` names, and the audio that it learned from, which no test may hold."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ememe.errors import EmemeError
from ememe.files import content_digest
from ememe.recognition.recognizer import Recognizer
from ememe.recognition.storage import load, model_folder
from ememe.settings import Settings, within

LEARNED_FROM = "learned_from.npy"  # in a model's folder: a fingerprint of each utterance of its training


@dataclass
class Start:
    """The model that `--start-from` names."""

    name: str
    folder: Path
    recognizer: Recognizer
    digest: str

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
    return Start(name, folder, recognizer, content_digest(folder / "model.json"))


def record_learned_from(model: Path, protocol: Path, start: Start | None) -> None:
    """Write into a model's folder the fingerprints of a protocol's corpus, and of all that its start learned from."""
    parts = [_fingerprints(protocol)]
    if start:
        parts.append(_learned_from(start))
    fingerprints = np.vstack(parts)
    np.save(model / LEARNED_FROM, np.unique(fingerprints[fingerprints.any(axis=1)], axis=0))


def check_test_is_new(start: Start, protocol: Path, tested_folds: list[str]) -> None:
    """Raise an error if the start learned from an utterance that the protocol tests on."""
    from ememe.corpora.corpus import Corpus  # these bring pandas
    from ememe.evaluation import leaks

    utterances = Corpus.read(protocol).utterances
    is_tested = utterances["fold"].isin(tested_folds).to_numpy()
    position = leaks.find_known(_fingerprints(protocol)[is_tested], _learned_from(start))
    if position is not None:
        raise EmemeError(
            f"--start-from {start.name}: it learned from the audio of {utterances['id'][is_tested].iloc[position]},"
            " which would be tested on and score too well. Test on other speakers, or leave the option out"
        )


def _fingerprints(protocol: Path) -> np.ndarray:
    """Return a row for each utterance of a protocol's corpus. They are computed if stage 2 did not store them."""
    from ememe.corpora.corpus import Corpus
    from ememe.evaluation import leaks

    if (protocol / leaks.FILE).is_file():
        return np.load(protocol / leaks.FILE)
    corpus = Corpus.read(protocol)
    return leaks.utterance_fingerprints(corpus, corpus.utterances)


def _learned_from(start: Start) -> np.ndarray:
    from ememe.evaluation import leaks

    path = start.folder / LEARNED_FROM
    try:
        return np.load(path, allow_pickle=False).reshape(-1, leaks.BITS // 8).astype(np.uint8, casting="no")
    except (OSError, ValueError, TypeError, EOFError) as error:
        raise EmemeError(f"{path}: is damaged ({error}); copy the model again, or rerun stage 7") from None
