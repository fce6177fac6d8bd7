"""Timed words for a stretch of audio, with or without its transcript."""

from ememe.audio import RATE, Audio
from ememe.errors import EmemeError
from ememe.formats.textgrid import Interval
from ememe.segmentation.vad import detect_speech
from ememe.settings import Settings
from ememe.words.alignment import MAX_SECONDS, fetch_aligner, load_aligner
from ememe.words.transcription import fetch_transcriber, load_transcriber

MARGIN = 0.1  # seconds that are heard around detected speech, for soft onsets
MIN_PAUSE = 0.6
MAX_LENGTH = 25  # Whisper hears 30 s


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
