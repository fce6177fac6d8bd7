"""Transcripts from Whisper."""

from functools import cache
from pathlib import Path

import numpy as np

from ememe.audio import RATE
from ememe.errors import EmemeError
from ememe.pretrained.device import on_device
from ememe.pretrained.hub import PREPROCESSOR, Need, model_folder
from ememe.pretrained.loading import load_model, load_processor, require_transformers

TOKENS_PER_SECOND = 10  # above any speech, and a stop to Whisper's repeating itself
SPARE_TOKENS = 8
# Without these, transformers makes up an empty tokenizer and forgets the languages, and says nothing.
_NEEDS: list[Need] = [
    PREPROCESSOR,
    ("generation_config.json",),
    ("tokenizer_config.json",),
    ("tokenizer.json", "vocab.json"),
    ("tokenizer.json", "merges.txt"),
]


class Transcriber:
    def __init__(self, source: str) -> None:
        folder = fetch_transcriber(source)
        self.model = load_model("AutoModelForSpeechSeq2Seq", folder)
        self.processor = load_processor("AutoProcessor", folder)

    def transcribe(self, samples: np.ndarray, language: str) -> str:
        """Transcribe up to 30 s. With an empty `language`, Whisper finds it."""
        import torch

        features = self.processor(samples, sampling_rate=RATE, return_tensors="np").input_features
        task = {}
        if getattr(self.model.generation_config, "is_multilingual", False):
            task = {"language": language or None, "task": "transcribe"}
        most_tokens = SPARE_TOKENS + int(TOKENS_PER_SECOND * len(samples) / RATE)
        try:
            with torch.inference_mode():
                tokens = self.model.generate(on_device(features), max_new_tokens=most_tokens, num_beams=1, **task)
        except ValueError as error:
            raise EmemeError(f"cannot transcribe {language!r}: {str(error)[:200]}") from None
        return self.processor.batch_decode(tokens, skip_special_tokens=True)[0].strip()


def fetch_transcriber(source: str) -> Path:
    """Return the folder of a whole transcriber, fetching what is missing."""
    require_transformers("transcribing speech")
    return model_folder(source, _NEEDS)


@cache
def load_transcriber(source: str) -> Transcriber:
    return Transcriber(source)
