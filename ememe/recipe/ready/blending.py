"""Moving tuned weights part of the way back, which keeps more of what carries over to other speakers and languages.

This is WiSE-FT (Wortsman et al. 2022).
"""

from pathlib import Path

from ememe.features.encoders.encoder import Encoder
from ememe.features.encoders.spec import describe, verified_folder
from ememe.features.encoders.whisper_weights import WhisperWeights
from ememe.files import read_json
from ememe.models.tuning import write_whisper


def blend(tuned: Path, student: Encoder, pretrained_share: float, target: Path) -> None:
    """Write a weighted mean of the student's weights before and after tuning."""
    before = _weights(student.source, student.depth)
    mixed = {}
    for name, after in _weights(str(tuned), student.depth).items():
        mixed[name] = after + pretrained_share * (before[name][: len(after)] - after)  # tuning keeps fewer positions
    write_whisper(target, read_json(tuned / "config.json"), mixed)


def _weights(source: str, depth: int | None) -> WhisperWeights:
    spec = describe(source, depth, "float32")
    return WhisperWeights(verified_folder(source, spec), spec)
