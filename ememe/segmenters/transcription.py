"""Timed words for audio that has no transcript, from Whisper.

Whisper hears only the detected speech, with its pauses shortened, in windows that end at pauses. Each is decoded
greedily and on its own. Where Whisper loops or leaves speech out, the window is cut in two and tried again.
"""

import math
import re
from collections.abc import Iterator
from functools import cache, partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ememe.audio import HOP, RATE
from ememe.errors import EmemeError, unknown
from ememe.formats.textgrid import Interval
from ememe.segmenters.spans import Recording
from ememe.segmenters.speech import Speech, SpokenAudio
from ememe.segmenters.whisper_model import LANGUAGE_CODES, load_whisper
from ememe.settings import Setting, Settings

SETTINGS = {"words.transcriber": Setting("openai/whisper-base")}
TRANSCRIBER_VERSION = 2  # a recipe transcribes again when this is raised

# In seconds:
MARGIN = 0.1  # of a pause, that is kept on each side of speech
LONGEST_WINDOW = 20  # Whisper takes 30, which is slower and no more accurate
SHORTEST_WINDOW = 4  # that is left over at the end, or may change the language
SHORTEST_RETRY = 2  # a shorter window holds no two sentences, and is not cut in two
LONGEST_GAP = 1.5  # from one word's start to the next; any more, and Whisper may have left a sentence out
LONGEST_WORDLESS = 0.8  # of a stretch between pauses that may have no word
SHORTEST_WORD = 0.02
FASTEST_WORDS = 0.1  # for each of several in a row
LEAD = 0.04  # by which Whisper's attention runs ahead of a word
# Whisper learned from inputs that were padded to 30 s. base does as well on less, at up to four times the speed.
# Others may not: tiny then repeats itself.
FULL_INPUT = 30
LEAST_INPUTS = {"openai/whisper-base": 10}
LEAST_PADDING = 2

TOKENS_PER_SECOND = 40  # scripts such as Tamil's take several for a letter
MOST_TOKENS = 224  # Whisper's own limit
SURE = 0.8  # the probability at which a window may change the language that was found
# Barks and sneezes may pass the speech detector. They give a few unlikely tokens, and a high chance of no speech.
LEAST_EVIDENCE = 4  # the tokens' summed probability over that chance
UNSPACED = ("zh", "yue", "ja", "th", "lo", "my")  # languages whose words faster-whisper takes to be its tokens


class Window(NamedTuple):
    """What Whisper made of some seconds."""

    words: list[Interval]
    repeats: bool  # which the speaker may have done too
    language: str
    confidence: float  # in that language


class Transcriber:
    def __init__(self, source: str) -> None:
        self.source = source
        self.model = load_whisper(source)
        self.least_input = LEAST_INPUTS.get(source, FULL_INPUT)

    def language_code(self, language: str) -> str:
        """Return Whisper's code for a language's English name or code. It is empty if the language is to be found."""
        known = self.model.supported_languages
        if not language:
            return known[0] if len(known) == 1 else ""
        code = LANGUAGE_CODES.get(re.split("[-_]", language.strip().lower())[0])  # without a region, as in pt-BR
        if code is None:
            raise unknown("language", language, sorted(name for name in LANGUAGE_CODES if len(name) > 2))
        if code not in known or self.model.hf_tokenizer.token_to_id(f"<|{code}|>") is None:
            raise EmemeError(f"{self.source} cannot transcribe {language}; name another Whisper as words.transcriber")
        return code

    def decode(self, samples: np.ndarray, language: str, confidence: float) -> Window:
        """Transcribe one window. Unless `confidence` is 1, a language that is likelier than that takes over."""
        from faster_whisper.tokenizer import Tokenizer

        model, seconds = self.model, len(samples) / RATE
        length = max(self.least_input, math.ceil(seconds + LEAST_PADDING)) * RATE
        states = model.encode(model.feature_extractor(np.pad(samples, (0, length - len(samples))), padding=0))
        if not language or (confidence < 1 and seconds >= SHORTEST_WINDOW):
            token, probability = model.model.detect_language(states)[0][0]
            if probability > confidence:
                language, confidence = token.strip("<|>"), min(probability, SURE)
        tokenizer = Tokenizer(model.hf_tokenizer, model.model.is_multilingual, "transcribe", language)
        tokens, repeats = self._generate(states, tokenizer, seconds)
        words = []
        if tokens:
            words = _whole_words(model.find_alignment(tokenizer, [tokens], states, len(samples) // HOP)[0], language)
        return Window(_without_echo(words, seconds), repeats, language, confidence)

    def _generate(self, states: Any, tokenizer: Any, seconds: float) -> tuple[list[int], bool]:
        """Return the tokens, none if they are no speech, and whether Whisper may have repeated itself."""
        from faster_whisper.transcribe import get_suppressed_tokens

        limit = min(MOST_TOKENS, math.ceil(seconds) * TOKENS_PER_SECOND)
        (result,) = self.model.model.generate(
            states,
            [[*tokenizer.sot_sequence, tokenizer.no_timestamps]],
            beam_size=1,
            max_length=2 * limit,  # CTranslate2 keeps half for a prompt
            suppress_tokens=get_suppressed_tokens(tokenizer, [-1]),
            return_scores=True,
            return_no_speech_prob=True,
        )
        is_endless = len(result.sequences_ids[0]) >= limit
        tokens = [token for token in result.sequences_ids[0] if token < tokenizer.eot]
        letters = "".join(map(chr, tokens))  # one for each token
        repeats = is_endless or bool(re.search(r"(?s)(.{8,})\1", letters))
        if is_endless and (loop := re.search(r"(?s)(.+?)\1{2,}\Z", letters)):
            tokens = tokens[: loop.end(1)]
        is_speech = len(tokens) * math.exp(result.scores[0]) >= LEAST_EVIDENCE * result.no_speech_prob
        return tokens if is_speech else [], repeats


def _whole_words(pieces: list[dict[str, Any]], language: str) -> list[Interval]:
    """Give punctuation to its word, and join what faster-whisper parts there, such as "well-known" and "3.5"."""
    words: list[Interval] = []
    texts = [piece["word"].replace("\ufffd", "") for piece in pieces]  # Whisper writes bytes, which may be no UTF-8
    for piece, text, following in zip(pieces, texts, [*texts[1:], " "]):
        start, end = piece["start"] + LEAD, piece["end"] + LEAD
        if not words:
            words.append((start, end, "\n" + text.lstrip()))  # Whisper may begin without a space
            continue
        follows_space = text.startswith(" ")
        if _has_letters(text):
            starts_word = follows_space or language in UNSPACED
        else:
            starts_word = follows_space and not following.startswith(" ")  # as an opening quotation mark does
        if starts_word and _has_letters(words[-1][2]):
            words.append((start, end, text))
        else:
            words[-1] = (words[-1][0], end, words[-1][2] + text)
    return [word for word in words if _has_letters(word[2])]


def _without_echo(words: list[Interval], seconds: float) -> list[Interval]:
    """Drop a window's last words if they repeat earlier ones, and there is no time left to say them."""
    texts = [text.strip() for _, _, text in words]
    for first in range(1, len(words) - 1):
        is_crammed = seconds - words[first][0] < FASTEST_WORDS * (len(words) - first)
        if is_crammed and " ".join(texts[first:]) in " ".join(texts[:first]):
            return words[:first]
    return words


def _has_letters(text: str) -> bool:
    return any(map(str.isalnum, text))


@cache
def load_transcriber(source: str) -> Transcriber:
    return Transcriber(source)


class ShortenedAudio(SpokenAudio):
    """What Whisper hears: a recording's speech, with only a margin of each pause. It has a time of its own."""

    def __init__(self, recording: Recording) -> None:
        self._stretches = recording.speech.stretches
        kept = Speech.union((self._stretches + [-MARGIN, MARGIN]).clip(0, len(recording.audio) / RATE))
        super().__init__(recording.audio, kept)
        self._own_speech = Speech(own_times := kept.to_spoken(self._stretches))
        self._shifts = self._stretches[:, 0] - own_times[:, 0]
        self._pause_times = (own_times[:-1, 1] + own_times[1:, 0]) / 2
        self._pause_lengths = self._stretches[1:, 0] - self._stretches[:-1, 1]

    def windows(self) -> Iterator[tuple[float, float]]:
        start, total = 0.0, len(self) / RATE
        while total - start > LONGEST_WINDOW:
            end = self.best_cut(start + LONGEST_WINDOW / 2, min(start + LONGEST_WINDOW, total - SHORTEST_WINDOW))
            yield start, end
            start = end
        yield start, total

    def best_cut(self, earliest: float, latest: float) -> float:
        """Find the longest pause between two times, or else the quietest tenth of a second."""
        first, stop = np.searchsorted(self._pause_times, [earliest, latest])
        if first < stop:
            return float(self._pause_times[first + self._pause_lengths[first:stop].argmax()])
        tenths = int((latest - earliest) * 10)
        power = self.between(earliest, latest)[: tenths * RATE // 10] ** 2
        return earliest + (int(np.add.reduceat(power, np.arange(tenths) * RATE // 10).argmin()) + 0.5) / 10

    def between(self, start: float, end: float) -> np.ndarray:
        return self.read(round(start * RATE), round(end * RATE))

    def has_gap(self, words: list[Interval], start: float, end: float) -> bool:
        """Tell whether the words of a window leave any of its speech out."""
        starts, ends = np.reshape([word[:2] for word in words], (-1, 2)).T
        stretches = self._own_speech.within(start, end).stretches
        counts = np.diff(np.searchsorted((starts + ends) / 2, stretches))
        has_wordless = ((counts == 0) & (np.diff(stretches) > LONGEST_WORDLESS)).any()
        return bool(has_wordless or np.diff([start, *starts, end]).max() > LONGEST_GAP)

    def to_recorded(self, words: list[Interval]) -> Iterator[Interval]:
        """Put each word inside the stretch of speech that has most of it, with a duration and after the word before."""
        for number, group in groupby(words, lambda word: np.searchsorted(self._pause_times, (word[0] + word[1]) / 2)):
            *times, texts = zip(*group)
            first, last = self._stretches[number]
            starts, ends = (np.array(times) + self._shifts[number]).clip(first, last)
            least = min(SHORTEST_WORD, (last - first) / len(texts))
            before = least * np.arange(len(texts))
            starts = np.maximum.accumulate(starts - before).clip(max=last - least * len(texts)) + before
            ends = ends.clip(starts + least, np.append(starts[1:], last))
            yield from zip(starts.round(3).tolist(), ends.round(3).tolist(), texts)


def transcribe(recording: Recording, language: str, settings: Settings) -> list[Interval]:
    """Return the words of a recording's speech in order, as the texts of cues: with case, punctuation and spaces.

    `language` is an English name or a code. If it is empty, Whisper finds it, and follows any clear change.
    """
    transcriber = load_transcriber(settings["words.transcriber"])
    language = transcriber.language_code(language)
    confidence = 1.0 if language else 0.0
    if not recording.speech.seconds:
        return []
    audio = ShortenedAudio(recording)
    words: list[Interval] = []
    waiting = list(audio.windows())[::-1]
    while waiting:
        start, end = waiting.pop()
        window = transcriber.decode(audio.between(start, end), language, confidence)
        # A word on the window's very edge could be put beyond the pause there.
        inside = partial(np.clip, min=start + 0.001, max=end - 0.001)
        found = [(inside(start + first), inside(start + last), word) for first, last, word in window.words]
        if end - start >= SHORTEST_RETRY and (window.repeats or audio.has_gap(found, start, end)):
            cut = audio.best_cut(start + (end - start) / 4, end - (end - start) / 4)
            waiting += [(cut, end), (start, cut)]
        else:
            words += found
        if window.words:
            language, confidence = window.language, window.confidence
    return list(audio.to_recorded(words))
