"""Timed words for a stretch of audio, with or without its transcript."""

from dataclasses import replace

from tqdm import tqdm

from ememe.audio import RATE, Audio
from ememe.corpus import Corpus, table
from ememe.errors import EmemeError
from ememe.formats.textgrid import Interval
from ememe.segmentation.vad import detect_speech
from ememe.settings import Settings
from ememe.words.alignment import MAX_SECONDS, load_aligner
from ememe.words.placing import spoken_words
from ememe.words.transcription import load_transcriber

MARGIN = 0.1  # heard around detected speech, for soft onsets


def find_words(
    audio: Audio, start: float, end: float, text: str | None, language: str, settings: Settings
) -> list[Interval]:
    """Align `text`. Without one, transcribe the speech between pauses and align that."""
    aligner = load_aligner(settings["words.aligner"])
    if text is not None and end - start > MAX_SECONDS:
        raise EmemeError(
            f"{audio.name}: a transcript is aligned to at most {MAX_SECONDS} s at once, not {end - start:.0f} s;"
            " cut the audio, give timed words, or have it transcribed"
        )
    stretches = [(start, end)]
    if text is None:
        speech = detect_speech(audio, start, end, 0.6, 25).tolist()
        starts = [max(first - MARGIN, before) for (first, _), before in zip(speech, [start, *(b for _, b in speech)])]
        stretches = [(a, min(b + MARGIN, limit)) for a, (_, b), limit in zip(starts, speech, [*starts[1:], end])]
    words = []
    for first, last in stretches:
        samples = audio.read(round(first * RATE), max(round(last * RATE), round(first * RATE) + 1))
        said = load_transcriber(settings["words.transcriber"]).transcribe(samples, language) if text is None else text
        words += [(first + a, first + b, word) for a, b, word in aligner.align(samples, said, audio.name)]
    return words


def with_found_words(corpus: Corpus, settings: Settings) -> Corpus:
    aligning = settings["words.source"] == "align"
    if aligning and (corpus.utterances["text"] == "").all():
        raise EmemeError(f"{corpus.info.name} has no transcripts to align; add them, or --set words.source=transcribe")
    spans = corpus.utterances if aligning else corpus.turns.reset_index().assign(text=None)
    words = []
    for span in tqdm(spans.itertuples(), "finding words", len(spans), disable=None):
        found = find_words(
            corpus.audio(span.recording), span.start, span.end, span.text, corpus.info.language, settings
        )
        words += [word | {"turn": span.turn} for word in spoken_words(found)]
    info = replace(corpus.info, words_need="annotation" if aligning else "audio", utterances_are_chunks=False)
    texts = corpus.utterances["text"] if aligning else ""
    return replace(corpus, info=info, words=table("words", words), utterances=corpus.utterances.assign(text=texts))
