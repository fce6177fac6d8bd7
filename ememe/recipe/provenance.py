"""Which audio a model learned from, so that a model that starts from it is never tested on that audio."""

from pathlib import Path

import numpy as np

from ememe.corpora.corpus import Corpus
from ememe.errors import EmemeError
from ememe.evaluation import leaks
from ememe.recipe.starting import LEARNED_FROM, Start


def record_learned_from(model: Path, protocol: Path, start: Start | None) -> None:
    """Write into a model's folder the fingerprints of a protocol's corpus, and of all that its start learned from."""
    parts = [_fingerprints(protocol)]
    if start:
        parts.append(_learned_from(start))
    fingerprints = np.vstack(parts)
    np.save(model / LEARNED_FROM, np.unique(fingerprints[fingerprints.any(axis=1)], axis=0))


def check_test_is_unheard(start: Start, protocol: Path, tested_folds: list[str]) -> None:
    """Raise an error if the start learned from an utterance that the protocol tests on."""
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
    if (protocol / leaks.FILE).is_file():
        return np.load(protocol / leaks.FILE)
    corpus = Corpus.read(protocol)
    return leaks.utterance_fingerprints(corpus, corpus.utterances)


def _learned_from(start: Start) -> np.ndarray:
    path = start.folder / LEARNED_FROM
    try:
        return np.load(path, allow_pickle=False).reshape(-1, leaks.BITS // 8).astype(np.uint8, casting="no")
    except (OSError, ValueError, TypeError, EOFError) as error:
        raise EmemeError(f"{path}: is damaged ({error}); copy the model again, or rerun stage 7") from None
