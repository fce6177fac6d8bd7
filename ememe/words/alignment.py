"""Word times for a given transcript, by forced alignment with a CTC model."""

import unicodedata
from functools import cache

import numpy as np
import torch
from torchaudio.functional import forced_align, merge_tokens

from ememe.audio import RATE
from ememe.errors import EmemeError
from ememe.formats.textgrid import Interval
from ememe.pretrained.device import device, on_device
from ememe.pretrained.encoders import SHORTEST
from ememe.pretrained.hub import from_pretrained

MAX_SECONDS = 900  # the alignment's memory grows with audio times text
PIECE = 20 * RATE
# CTC marks a letter with a brief spike, later than its sound begins and earlier than it ends.
LEAD, TAIL, MAX_GAP = 0.04, 0.08, 0.25


class Aligner:
    def __init__(self, source: str) -> None:
        self.source = source
        self.model = from_pretrained("AutoModelForCTC", source).to(device()).eval()
        self.prepare = from_pretrained("AutoFeatureExtractor", source)
        tokenizer = from_pretrained("AutoTokenizer", source)
        self.blank, self.space = tokenizer.pad_token_id, tokenizer.get_vocab().get("|")
        self.letters = {letter: number for letter, number in tokenizer.get_vocab().items() if letter != "|"}

    def _spelled(self, word: str) -> list[int]:
        """In the model's alphabet, dropping the accents that it lacks."""
        numbers = []
        for letter in word:
            bare = "".join(c for c in unicodedata.normalize("NFKD", letter) if not unicodedata.combining(c))
            forms = (letter, letter.upper(), letter.lower(), bare.upper(), bare.casefold())
            form = next((form for form in forms if all(c in self.letters for c in form)), "")
            numbers += [self.letters[c] for c in form]
        return numbers

    @torch.inference_mode()
    def _emissions(self, samples: np.ndarray) -> tuple[torch.Tensor, np.ndarray]:
        """Log probabilities of letters, and each step's time with one more for the end."""
        outputs, times, now = [], [], 0.0
        for piece in np.array_split(samples, -(-len(samples) // PIECE)):
            padded = np.pad(piece, (0, max(0, SHORTEST - len(piece))))
            values = self.prepare(padded, sampling_rate=RATE, return_tensors="np").input_values
            outputs.append(self.model(on_device(values)).logits[0].log_softmax(-1).cpu())
            times.append(now + np.arange(len(outputs[-1])) * len(piece) / RATE / len(outputs[-1]))
            now += len(piece) / RATE
        return torch.cat(outputs), np.concatenate([*times, [now]])

    def align(self, samples: np.ndarray, text: str, name: str) -> list[Interval]:
        tokens: list[str] = []
        for token in text.split():  # free-standing punctuation belongs to the word before it
            if any(character.isalnum() for character in token):
                tokens.append(token)
            elif tokens:
                tokens[-1] += token
        spelled = [self._spelled(token) for token in tokens]
        if tokens and not any(spelled):
            raise EmemeError(
                f"{name}: {self.source} knows no letter of {text[:40]!r}; choose an aligner for its script"
            )
        if not tokens:
            return []
        letters, owners = [], []
        for word, own in enumerate(spelled):
            letters += own + [self.space] * (self.space is not None)
            owners += [word] * len(own) + [-1] * (self.space is not None)
        emissions, times = self._emissions(samples)
        if len(letters) + np.count_nonzero(np.diff(letters) == 0) > len(emissions):
            return _spread(tokens, np.full((len(tokens), 2), np.nan), times[-1])  # more letters than steps
        path, scores = forced_align(emissions[None], torch.tensor([letters], dtype=torch.int32), blank=self.blank)
        spans = np.full((len(tokens), 2), np.nan)
        for word, span in zip(owners, merge_tokens(path[0], scores[0], self.blank)):
            if word >= 0:
                spans[word] = np.fmin(spans[word, 0], times[span.start]), times[span.end]
        return _spread(tokens, spans, times[-1])


def _spread(tokens: list[str], spans: np.ndarray, duration: float) -> list[Interval]:
    """Widen spikes to words. Words that could not be spelled, such as numbers, share the time between the others."""
    edges = np.concatenate([[0], spans.ravel(), [duration]])
    known = np.flatnonzero(~np.isnan(edges))
    starts, ends = np.interp(np.arange(len(edges)), known, edges[known])[1:-1].reshape(-1, 2).T
    starts = np.maximum(starts - LEAD, np.append(0, ends[:-1]))
    following = np.append(starts[1:], duration)
    is_joined = np.append((following - ends < MAX_GAP)[:-1], False)
    ends = np.where(is_joined, following, np.minimum(ends + TAIL, following))
    return list(zip(starts.round(3).tolist(), ends.round(3).tolist(), tokens))


@cache
def load_aligner(source: str) -> Aligner:
    return Aligner(source)
