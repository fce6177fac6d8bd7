"""A pretrained encoder as features: the mean and standard deviation over time of every layer."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from ememe.features.base import AcousticSet
from ememe.frontend.clips import Clips

PREFIX = "hf:"


@dataclass(frozen=True)
class Encoder(AcousticSet):
    source: str  # a model's name on huggingface.co, or a folder
    depth: int | None = None  # how many layers run, if not all

    cost = 0.02
    pretrained = True

    @classmethod
    def parse(cls, name: str) -> "Encoder":
        """Read a name such as `hf:model`, or `hf:model@3` for its first three layers."""
        source = name.removeprefix(PREFIX)
        if cut := re.fullmatch(r"(.+)@(\d+)", source):
            return cls(unquote(cut[1]), int(cut[2]))
        return cls(unquote(source))

    @property
    def name(self) -> str:
        """The name that `parse` reads. A + would mean fusion and a space another set, so such signs are escaped."""
        source = re.sub(r"[%+@\s]", lambda match: quote(match[0]), self.source)
        return PREFIX + source if self.depth is None else f"{PREFIX}{source}@{self.depth}"

    def anchored(self) -> "Encoder":
        """Return it with its folder, if it has one, made absolute."""
        folder = Path(self.source).expanduser()
        return Encoder(str(folder.resolve()), self.depth) if folder.is_dir() else self

    def licences(self) -> dict[str, str]:
        if self.source.startswith("openai/whisper"):
            return {self.source: "Apache-2.0"}
        return {self.source: "see the encoder's own card"}

    def prepare(self) -> None:
        from ememe.pretrained.hub import model_folder

        model_folder(self.source)

    def columns(self) -> list[str]:
        from ememe.pretrained.encoders import load_encoder

        return load_encoder(self.source, self.depth).columns()

    def vectors(self, clips: Clips) -> np.ndarray:
        from ememe.pretrained.encoders import load_encoder

        encoder = load_encoder(self.source, self.depth)
        return np.stack([encoder.embed(samples) for samples in clips])
