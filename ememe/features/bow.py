"""Bag of words (Batliner et al. 2010, section 4.2)."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ememe.errors import EmemeError
from ememe.features.sets import LexicalSet, Spec
from ememe.formats.annotations import ASSUMED_LANGUAGE
from ememe.formats.transcripts import split_words
from ememe.settings import Setting, Settings


@dataclass(frozen=True)
class BagOfWords(LexicalSet):
    """The weights of a unit's stems, followed by its duration and, with `positions`, its place in its turn."""

    stemmer: str = "snowball"
    min_count: int = 2
    max_words: int = 5000
    positions: bool = False

    settings = {
        "bow.stemmer": Setting(stemmer, choices=("snowball", "lovins", "none")),
        "bow.min_count": Setting(min_count, (1, 1e6)),
        "bow.max_words": Setting(max_words, (1, 1e6)),
        "bow.positions": Setting(positions),
    }

    def configured(self, settings: Settings) -> BagOfWords:
        return BagOfWords(**{key.removeprefix("bow."): settings[key] for key in self.settings})

    def spec(self) -> Spec:
        return super().spec() | {"stemmer": self.stemmer}

    @property
    def variant(self) -> str:
        return self.stemmer

    def most_columns(self, distinct_tokens: int) -> int:
        return min(distinct_tokens, self.max_words)

    def tokens(self, text: str, language: str) -> str:
        stem = _stemmer(self.stemmer, language or ASSUMED_LANGUAGE)
        return " ".join(stem(word.lower()) for word, _ in split_words(text))

    def fit(self, tokens: Sequence[str]) -> dict[str, float]:
        return fit_vocabulary(tokens, self.min_count, self.max_words)

    def columns(self, vocabulary: dict[str, float]) -> list[str]:
        timing = ["duration", "start", "end"] if self.positions else ["duration"]
        return [f"bow.{name}" for name in (*vocabulary, *timing)]

    def vectors(
        self, tokens: Sequence[str], vocabulary: dict[str, float], durations: np.ndarray, offsets: np.ndarray
    ) -> np.ndarray:
        timing = [durations, offsets, offsets + durations] if self.positions else [durations]
        return np.hstack([weigh(tokens, vocabulary), np.column_stack(timing)], dtype=np.float32)


@cache
def _stemmer(kind: str, language: str) -> Callable[[str], str]:
    if kind == "none":
        return str
    if kind == "lovins":
        from ememe.features.lovins import iterated_stem

        return cache(iterated_stem)
    import snowballstemmer

    if language not in snowballstemmer.algorithms():
        raise EmemeError(
            f"there is no Snowball stemmer for {language!r}; use --set bow.stemmer=none, or --set corpus.language="
            f" one of {', '.join(snowballstemmer.algorithms())}"
        )
    return cache(snowballstemmer.stemmer(language).stemWord)


def fit_vocabulary(texts: Sequence[str], min_count: int, max_words: int) -> dict[str, float]:
    """Return each frequent stem with its inverse document frequency."""
    counts = Counter(stem for text in texts for stem in text.split())
    documents = Counter(stem for text in texts for stem in set(text.split()))
    frequent = sorted((stem for stem in counts if counts[stem] >= min_count), key=lambda stem: (-counts[stem], stem))
    return {stem: float(np.log(len(texts) / documents[stem])) for stem in sorted(frequent[:max_words])}


def weigh(texts: Sequence[str], vocabulary: dict[str, float]) -> np.ndarray:
    """Weigh each stem by log(1 + count) times its inverse document frequency, and scale each row to length 1."""
    columns = {stem: column for column, stem in enumerate(vocabulary)}
    weights = np.zeros((len(texts), len(columns)), np.float32)
    for row, text in zip(weights, texts):
        counts = Counter(stem for stem in text.split() if stem in columns)
        unscaled = {stem: np.log1p(count) * vocabulary[stem] for stem, count in counts.items()}
        length = sum(value**2 for value in unscaled.values()) ** 0.5
        for stem, value in unscaled.items():
            row[columns[stem]] = value / (length or 1)
    return weights
