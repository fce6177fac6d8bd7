"""Transcripts from Whisper."""

from functools import cache

import numpy as np
import torch

from ememe.audio import RATE
from ememe.errors import EmemeError
from ememe.pretrained.device import device, on_device
from ememe.pretrained.hub import from_pretrained

TOKENS_PER_SECOND = 10  # above any speech, and a stop to Whisper's repeating itself


class Transcriber:
    def __init__(self, source: str) -> None:
        self.model = from_pretrained("AutoModelForSpeechSeq2Seq", source).to(device()).eval()
        self.processor = from_pretrained("AutoProcessor", source)

    @torch.inference_mode()
    def transcribe(self, samples: np.ndarray, language: str) -> str:
        """Up to 30 s. With an empty `language`, Whisper finds it."""
        features = self.processor(samples, sampling_rate=RATE, return_tensors="np").input_features
        is_multilingual = getattr(self.model.generation_config, "is_multilingual", False)
        task = {"language": language or None, "task": "transcribe"} if is_multilingual else {}
        most = 8 + int(TOKENS_PER_SECOND * len(samples) / RATE)
        try:
            tokens = self.model.generate(on_device(features), max_new_tokens=most, num_beams=1, **task)
        except ValueError as error:
            raise EmemeError(f"cannot transcribe {language!r}: {str(error)[:200]}") from None
        return self.processor.batch_decode(tokens, skip_special_tokens=True)[0].strip()


@cache
def load_transcriber(source: str) -> Transcriber:
    return Transcriber(source)
