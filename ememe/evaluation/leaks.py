"""Catching the same audio on both sides of a fold."""

import hashlib

import numpy as np
import pandas as pd

from ememe.audio import RATE, read_blocks
from ememe.corpus import Corpus
from ememe.errors import EmemeError

PROBE = RATE // 50


def check_audio_is_apart(corpus: Corpus) -> None:
    """Finds a file named twice, and copies with the same samples in any container."""
    twins = _twins(corpus)
    spans = corpus.utterances.assign(sound=corpus.utterances["recording"].map(twins)).sort_values(["sound", "start"])
    before = spans.groupby("sound")[["id", "recording", "fold", "start", "end"]].shift()
    shared = np.minimum(spans["end"], before["end"]) - spans["start"]
    # People in one room do talk over each other, so only spans that mostly coincide count.
    longer = np.maximum(spans["end"] - spans["start"], before["end"] - before["start"])
    for row in spans.index[(shared > longer / 2) & (spans["fold"] != before["fold"])][:1]:
        paths = corpus.recordings.set_index("id")["path"]
        first, second = (
            f"{t['id'][row]} ({paths[t['recording'][row]]}, fold {t['fold'][row]})" for t in (before, spans)
        )
        raise EmemeError(f"{first} and {second} are the same audio, which would be trained and tested on; remove one")


def _twins(corpus: Corpus) -> pd.Series:
    """A number for each recording, shared by those that sound the same. Few are ever read whole."""
    recordings = corpus.recordings.set_index("id")
    keys = recordings["duration"].astype(str)
    for fingerprint in (_middle, _whole):
        alike = keys.index[keys.duplicated(keep=False)]
        keys[alike] = [f"{key} {fingerprint(corpus, name)}" for name, key in keys[alike].items()]
    return pd.Series(pd.factorize(keys)[0], keys.index)


def _middle(corpus: Corpus, recording: str) -> str:
    audio = corpus.audio(recording)
    return hashlib.sha256(audio.read(len(audio) // 2, len(audio) // 2 + PROBE).data).hexdigest()


def _whole(corpus: Corpus, recording: str) -> str:
    digest = hashlib.sha256()
    for block in read_blocks(corpus.audio(recording)):
        digest.update(block.data)
    return digest.hexdigest()
