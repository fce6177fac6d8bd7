"""The meaning of a unit's words, as a multilingual sentence encoder gives it."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ememe.errors import EmemeError, require_extra
from ememe.features.encoders.spec import file_digest
from ememe.features.sets import Spec, TextualSet

if TYPE_CHECKING:
    from ememe.features.encoders.sentences import SentenceEncoder

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
DIGESTS = {
    "model.safetensors": "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
    "tokenizer.json": "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
}
LAYERS, HEADS, WIDTH = 12, 12, 384


class Meaning(TextualSet):
    """The sentence embedding of a unit's text."""

    def spec(self) -> Spec:
        return super().spec() | {"encoder": ENCODER, "revision": REVISION, "files": DIGESTS}

    def licences(self) -> dict[str, str]:
        return {ENCODER: "Apache-2.0"}

    def notes(self) -> list[str]:
        return [
            f"It reads the words with {ENCODER} at revision {REVISION}, and with no other encoder. Prediction needs"
            " the extra `words`, and fetches that encoder (480 MB) on first use."
        ]

    def columns(self) -> list[str]:
        return [f"meaning.{number}" for number in range(WIDTH)]

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        encode = cache(_encoder().encode)
        return np.array([encode(text) for text in texts], np.float32).reshape(-1, WIDTH)


@cache
def _encoder() -> SentenceEncoder:
    require_extra("tokenizers", "the feature set meaning", "words")
    from ememe.features.encoders.sentences import SentenceEncoder

    return SentenceEncoder(_verified_file("model.safetensors"), _verified_file("tokenizer.json"), LAYERS, HEADS)


def _verified_file(name: str) -> Path:
    """Return one of the encoder's files. Once it is in Hugging Face's cache, that needs no network."""
    from huggingface_hub import hf_hub_download

    try:
        path = Path(hf_hub_download(ENCODER, name, revision=REVISION))
    except Exception as error:  # the client raises many unrelated types
        reason = str(error).strip().split("\n")[0]
        raise EmemeError(
            f"meaning needs {ENCODER}, which is not in Hugging Face's cache and could not be fetched ({reason}); run"
            " again where huggingface.co can be reached, or copy that cache from another machine"
        ) from None
    if file_digest(path) != DIGESTS[name]:
        raise EmemeError(f"{path}: is damaged, or another encoder's; delete {path.resolve()}, and it is fetched again")
    return path
