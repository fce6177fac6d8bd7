"""From a feature set's name to its values. A new set is a name in `names.py` and a branch here."""

import numpy as np

from ememe.features import names
from ememe.features.cepstrum import kaldi_mfcc
from ememe.features.clips import Clips
from ememe.features.descriptors import CONTOURS, contours, describe
from ememe.features.emovoice import emovoice
from ememe.features.encoders import load_encoder
from ememe.features.functionals import pool_contours, pooled


def frames(part: str, clips: Clips) -> list[np.ndarray]:
    """Each clip's contours, a row per 10 ms."""
    if part == "mfcc":
        values, index = kaldi_mfcc(clips)
        return index.split(values)
    values, index = describe(clips)
    return [contours(unit, len(names.CONTOURS[part]) // CONTOURS) for unit in index.split(values)]


def vectors(part: str, clips: Clips) -> np.ndarray:
    """A row per clip."""
    if names.is_encoder(part):
        encoder = load_encoder(*names.encoder_source(part))
        return np.stack([encoder.embed(samples) for samples in clips])
    if names.stored_set(part) == "emovoice":
        return emovoice(clips)[:, names.stored_columns(part)]
    if part == "mfcc":
        return np.stack([pooled(series) for series in frames(part, clips)])
    values, index = describe(clips)
    return pool_contours(values, index.first, index.counts, len(names.CONTOURS[part]) // CONTOURS)


def fused_vectors(feats: str, clips: Clips) -> np.ndarray:
    """The acoustic sets of `a+b` side by side."""
    found = [vectors(part, clips) for part in names.audio_parts(feats)]
    return found[0] if len(found) == 1 else np.hstack([np.zeros((len(clips), 0), np.float32), *found])


def columns(feats: str) -> list[str]:
    """Column names. Under fusion each starts with its set."""
    parts = names.audio_parts(feats)
    if parts != [feats]:
        return [f"{part}:{column}" for part in parts for column in columns(part)]
    if names.is_encoder(feats):
        return load_encoder(*names.encoder_source(feats)).columns()
    return names.columns(feats)
