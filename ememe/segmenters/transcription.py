"""Timed words for a stretch of audio: Whisper transcribes what has no transcript, and the aligner places the words."""

from functools import cache
from pathlib import Path

import numpy as np

from ememe.audio import RATE, Audio
from ememe.errors import EmemeError
from ememe.formats.textgrid import Interval
from ememe.pretrained import (
    PREPROCESSOR,
    Need,
    load_model,
    load_processor,
    model_folder,
    on_device,
    require_transformers,
)
from ememe.segmenters.alignment import MAX_SECONDS, fetch_aligner, load_aligner
from ememe.segmenters.energy import detect_speech
from ememe.settings import Setting, Settings

SETTINGS = {
    "words.aligner": Setting("facebook/wav2vec2-base-960h"),
    "words.transcriber": Setting("openai/whisper-base"),
}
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

MARGIN = 0.1  # seconds that are kept around detected speech, for soft onsets
MIN_PAUSE = 0.6  # seconds that end a phrase
MAX_LENGTH = 25  # seconds of a phrase; Whisper takes 30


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


def find_words(
    audio: Audio, start: float, end: float, text: str | None, language: str, settings: Settings
) -> list[Interval]:
    """Align `text`. Without one, transcribe the speech between pauses and align that."""
    if text is not None:
        return words_in(audio, start, end, text, language, settings)
    fetch_models(settings, with_transcriber=True)  # so that what is missing is named, speech or no speech
    phrases = find_phrases(audio, start, end)
    return [word for first, last in phrases for word in words_in(audio, first, last, None, language, settings)]


def fetch_models(settings: Settings, with_transcriber: bool) -> None:
    fetch_aligner(settings["words.aligner"])
    if with_transcriber:
        fetch_transcriber(settings["words.transcriber"])


def find_phrases(audio: Audio, start: float, end: float) -> list[tuple[float, float]]:
    """Find the stretches of speech that are transcribed one by one. Their margins never overlap."""
    speech = detect_speech(audio, start, end, MIN_PAUSE, MAX_LENGTH).tolist()
    previous_ends = [start, *(last for _, last in speech)]
    starts = [max(first - MARGIN, previous) for (first, _), previous in zip(speech, previous_ends)]
    ends = [min(last + MARGIN, following) for (_, last), following in zip(speech, [*starts[1:], end])]
    return list(zip(starts, ends))


def words_in(
    audio: Audio, start: float, end: float, text: str | None, language: str, settings: Settings
) -> list[Interval]:
    """Align one stretch with its text, which is transcribed first if it is None."""
    if end - start > MAX_SECONDS:
        raise EmemeError(
            f"{audio.name}: a transcript is aligned to at most {MAX_SECONDS} s at once, not {end - start:.0f} s;"
            " cut the audio, give timed words, or have it transcribed"
        )
    aligner = load_aligner(settings["words.aligner"])
    first_sample = round(start * RATE)
    samples = audio.read(first_sample, max(round(end * RATE), first_sample + 1))
    if text is None:
        text = load_transcriber(settings["words.transcriber"]).transcribe(samples, language)
    return [(start + first, start + last, word) for first, last, word in aligner.align(samples, text, audio.name)]
