"""From audio to a recogniser's observations."""

from collections.abc import Iterator

import numpy as np

from ememe.audio import Audio
from ememe.errors import EmemeError
from ememe.features import bow, names, sets
from ememe.frontend.clips import batches
from ememe.models import model_class
from ememe.recognition.observations import Observations
from ememe.recognition.recognizer import Recognizer


def hear(
    recognizer: Recognizer, audio: Audio, spans: np.ndarray, texts: list[str] | None = None, offsets: object = 0.0
) -> Iterator[tuple[np.ndarray, Observations]]:
    """Batches of bounded size, each with the numbers of its spans."""
    feats, stemmer = recognizer.feats, recognizer.settings["bow.stemmer"]
    if "given" in names.parts(feats):
        raise EmemeError("this model was trained on the features of a feats.scp, so it cannot hear audio")
    stems = (
        [bow.BagOfWords(stemmer).tokens(text, recognizer.language) for text in texts]
        if texts and recognizer.uses_words
        else ""
    )
    tokens = np.broadcast_to(np.array(stems, object), len(spans))
    from_turn, durations = np.broadcast_to(np.asarray(offsets, float), len(spans)), spans[:, 1] - spans[:, 0]
    for numbers, clips in batches([(audio, spans)]):
        if model_class(recognizer.model_name).takes_frames:
            frames = sets.frames(feats, clips)
            acoustic, lengths = np.vstack(frames), np.array([len(unit) for unit in frames])
        else:
            acoustic, lengths = sets.fused_vectors(feats, clips), None
        speakers = np.zeros(len(numbers))
        yield (
            numbers,
            Observations(acoustic, durations[numbers], from_turn[numbers], tokens[numbers], speakers, lengths),
        )
