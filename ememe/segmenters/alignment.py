"""Word times for a given transcript, by forced alignment with a CTC model."""

import unicodedata
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ememe.audio import RATE, Audio
from ememe.audio.samples import pad_short, split_evenly
from ememe.errors import EmemeError, require_extra
from ememe.formats.textgrid import Interval
from ememe.pretrained import PREPROCESSOR, load_model, load_processor, model_folder, on_device, require_transformers
from ememe.settings import Setting, Settings

if TYPE_CHECKING:
    import torch

SETTINGS = {"words.aligner": Setting("facebook/wav2vec2-base-960h")}

MAX_SECONDS = 900  # the alignment's memory grows with audio times text
LONGEST_PIECE = 20 * RATE
WORD_SEPARATOR = "|"
# CTC marks a letter with a brief spike, later than its sound begins and earlier than it ends.
LEAD_SECONDS = 0.04
TAIL_SECONDS = 0.08
SHORTEST_PAUSE = 0.25  # seconds; a shorter gap belongs to the word before it


class Aligner:
    def __init__(self, source: str) -> None:
        folder = fetch_aligner(source)
        self.source = source
        self.model = load_model("AutoModelForCTC", folder)
        self.extractor = load_processor("AutoFeatureExtractor", folder)
        tokenizer = load_processor("AutoTokenizer", folder)
        self.blank = tokenizer.pad_token_id
        self.alphabet = dict(tokenizer.get_vocab())
        self.separator = self.alphabet.pop(WORD_SEPARATOR, None)

    def align(self, samples: np.ndarray, text: str, name: str) -> list[Interval]:
        """Return the start and end of each word of `text`. Errors call the audio `name`."""
        import torch
        from torchaudio.functional import forced_align, merge_tokens

        words = _split_words(text)
        if not words:
            return []
        spellings = [self._spell(word) for word in words]
        if not any(spellings):
            raise EmemeError(
                f"{name}: {self.source} knows no letter of {text[:40]!r}; choose an aligner for its script"
            )
        targets, word_numbers = self._targets(spellings)
        emissions, times = self._emissions(samples)
        spans = np.full((len(words), 2), np.nan)
        steps_needed = len(targets) + np.count_nonzero(np.diff(targets) == 0)  # a blank parts repeated letters
        if steps_needed <= len(emissions):
            path, scores = forced_align(emissions[None], torch.tensor([targets], dtype=torch.int32), blank=self.blank)
            for number, spike in zip(word_numbers, merge_tokens(path[0], scores[0], self.blank)):
                if number is not None:
                    spans[number, 0] = np.fmin(spans[number, 0], times[spike.start])
                    spans[number, 1] = times[spike.end]
        return _widen_to_words(words, spans, duration=times[-1])

    def _spell(self, word: str) -> list[int]:
        """Write a word in the model's alphabet, dropping the accents and letters that it lacks."""
        spelling = []
        for letter in word:
            bare = "".join(part for part in unicodedata.normalize("NFKD", letter) if not unicodedata.combining(part))
            for form in (letter, letter.upper(), letter.lower(), bare.upper(), bare.casefold()):
                if all(part in self.alphabet for part in form):
                    spelling += [self.alphabet[part] for part in form]
                    break
        return spelling

    def _targets(self, spellings: list[list[int]]) -> tuple[list[int], list[int | None]]:
        """Return all letters in a row, and the number of the word that each belongs to. Separators belong to none."""
        targets: list[int] = []
        word_numbers: list[int | None] = []
        for number, spelling in enumerate(spellings):
            targets += spelling
            word_numbers += [number] * len(spelling)
            if self.separator is not None:
                targets.append(self.separator)
                word_numbers.append(None)
        return targets, word_numbers

    def _emissions(self, samples: np.ndarray) -> tuple[torch.Tensor, np.ndarray]:
        """Return the letters' log probabilities at each step, and each step's time with one more for the end."""
        import torch

        emissions = []
        times = []
        start = 0.0
        for piece in split_evenly(samples, LONGEST_PIECE):
            values = self.extractor(pad_short(piece), sampling_rate=RATE, return_tensors="np").input_values
            with torch.inference_mode():
                emissions.append(self.model(on_device(values)).logits[0].log_softmax(-1).cpu())
            steps = len(emissions[-1])
            times.append(start + np.arange(steps) * len(piece) / RATE / steps)
            start += len(piece) / RATE
        return torch.cat(emissions), np.concatenate([*times, [start]])


def _split_words(text: str) -> list[str]:
    """Split at spaces. Free-standing punctuation joins the word before it."""
    words: list[str] = []
    for token in text.split():
        if any(character.isalnum() for character in token):
            words.append(token)
        elif words:
            words[-1] += token
    return words


def _widen_to_words(words: list[str], spans: np.ndarray, duration: float) -> list[Interval]:
    """Widen each word's span of spikes. Words without one, such as numbers, share the time between the others."""
    edges = np.concatenate([[0], spans.ravel(), [duration]])
    known = np.flatnonzero(~np.isnan(edges))
    edges = np.interp(np.arange(len(edges)), known, edges[known])
    starts, ends = edges[1:-1].reshape(-1, 2).T

    previous_ends = np.append(0, ends[:-1])
    starts = np.maximum(starts - LEAD_SECONDS, previous_ends)
    next_starts = np.append(starts[1:], duration)
    runs_into_next = next_starts - ends < SHORTEST_PAUSE
    runs_into_next[-1] = False
    ends = np.where(runs_into_next, next_starts, np.minimum(ends + TAIL_SECONDS, next_starts))
    return list(zip(starts.round(3).tolist(), ends.round(3).tolist(), words))


def fetch_aligner(source: str) -> Path:
    """Return the folder of a whole aligner, fetching what is missing."""
    require_transformers("aligning words")
    require_extra("torchaudio", "aligning words")
    return model_folder(source, [PREPROCESSOR, ("tokenizer_config.json",), ("vocab.json", "tokenizer.json")])


@cache
def load_aligner(source: str) -> Aligner:
    return Aligner(source)


def align(audio: Audio, start: float, end: float, text: str, settings: Settings) -> list[Interval]:
    """Return the times of the words of `text`, which is what is said from `start` to `end`."""
    if end - start > MAX_SECONDS:
        raise EmemeError(
            f"{audio.name}: a transcript is aligned to at most {MAX_SECONDS} s at once, not {end - start:.0f} s;"
            " cut the audio, give timed words, or have it transcribed"
        )
    aligner = load_aligner(settings["words.aligner"])
    first_sample = round(start * RATE)
    samples = audio.read(first_sample, max(round(end * RATE), first_sample + 1))
    return [(start + first, start + last, word) for first, last, word in aligner.align(samples, text, audio.name)]
