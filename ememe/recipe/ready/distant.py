"""Neutral speech as a microphone on a table hears it.

In the corpora only sad speech is faint and muffled, so a model would call every distant voice sad.
"""

from collections.abc import Iterator

import numpy as np

from ememe.audio import RATE
from ememe.audio.augmentation import add_noise, add_room, change_spectrum, muffle
from ememe.recipe.ready.speech import Speech

DISTANT = "distant"  # the name under which it counts as a corpus
PIECES = 800
CROSSTALK_CHANCE = 0.3


def distant_speech(speech: Speech) -> Iterator[np.ndarray]:
    """Yield excerpts of the corpora without emotions, from across a room and at times with a second voice."""
    is_wanted = (speech.pieces["label"] == "neutral").groupby(speech.pieces["corpus"]).transform("all")
    audio = [samples for samples, wanted in zip(speech.audio(), is_wanted) if wanted]
    random = np.random.default_rng(0)
    for _ in range(min(PIECES, 2 * len(audio))):
        first, second = (audio[row].astype(np.float32) for row in random.integers(len(audio), size=2))
        samples = np.roll(first, random.integers(len(first)))[: random.integers(RATE, 3 * RATE)]
        if random.random() < CROSSTALK_CHANCE:
            samples += random.uniform(0.1, 0.7) * np.resize(second, len(samples))
        for effect in (add_room, add_noise, muffle, change_spectrum):
            samples = effect(samples, random)
        yield samples
