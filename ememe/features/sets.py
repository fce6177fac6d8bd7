"""From a feature set's name to its values."""

from typing import Any

import numpy as np

from ememe.features import names
from ememe.features.registry import feature_set
from ememe.frontend.clips import Clips


def _set(part: str) -> Any:
    return feature_set(part)


def frames(part: str, clips: Clips) -> list[np.ndarray]:
    return _set(part).frames(clips)


def vectors(part: str, clips: Clips) -> np.ndarray:
    return _set(part).vectors(clips)


def fused_vectors(feats: str, clips: Clips) -> np.ndarray:
    found = [vectors(part, clips) for part in names.audio_parts(feats)]
    return found[0] if len(found) == 1 else np.hstack([np.zeros((len(clips), 0), np.float32), *found])


def columns(feats: str) -> list[str]:
    parts = names.audio_parts(feats)
    if parts != [feats]:
        return [f"{part}:{column}" for part in parts for column in columns(part)]
    return _set(feats).columns()
