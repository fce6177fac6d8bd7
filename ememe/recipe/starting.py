"""The model that `--start-from` names."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ememe.errors import EmemeError
from ememe.files import content_digest
from ememe.recognition.recognizer import Recognizer
from ememe.recognition.storage import load, model_folder
from ememe.settings import Settings, within

LEARNED_FROM = "learned_from.npy"  # in a model's folder: a fingerprint of each utterance of its training


@dataclass
class Start:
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
