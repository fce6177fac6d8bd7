"""Bag of words (Batliner et al. 2010, section 4.2)."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import snowballstemmer

from ememe.errors import EmemeError
from ememe.features.lovins import iterated_stem
from ememe.formats.transcript import split_words


@cache
def _stemmer(kind: str, language: str) -> Callable[[str], str]:
    if kind != "snowball":
        return cache(iterated_stem) if kind == "lovins" else str
    if language not in snowballstemmer.algorithms():
        raise EmemeError(
            f"there is no Snowball stemmer for {language!r}; use --set bow.stemmer=none, or --set corpus.language="
            f" one of {', '.join(snowballstemmer.algorithms())}"
        )
    return cache(snowballstemmer.stemmer(language).stemWord)


def tokens(text: str, stemmer: str, language: str) -> str:
    """The stems of a transcript, separated by spaces."""
    stem = _stemmer(stemmer, language)
    return " ".join(stem(word.lower()) for word, _ in split_words(text))


def fit_vocabulary(texts: Sequence[str], min_count: int, max_words: int) -> dict[str, float]:
    """Each frequent stem with its inverse document frequency."""
    counts = Counter(stem for text in texts for stem in text.split())
    documents = Counter(stem for text in texts for stem in set(text.split()))
    frequent = sorted((stem for stem in counts if counts[stem] >= min_count), key=lambda stem: (-counts[stem], stem))
    return {stem: float(np.log(len(texts) / documents[stem])) for stem in sorted(frequent[:max_words])}


def weigh(texts: Sequence[str], vocabulary: dict[str, float]) -> np.ndarray:
    """log(1 + count) times inverse document frequency, each row of length 1."""
    columns = {stem: column for column, stem in enumerate(vocabulary)}
    weights = np.zeros((len(texts), len(columns)), np.float32)
    for row, text in zip(weights, texts):
        own = {stem: np.log1p(n) * vocabulary[stem] for stem, n in Counter(text.split()).items() if stem in columns}
        length = sum(value**2 for value in own.values()) ** 0.5
        for stem, value in own.items():
            row[columns[stem]] = value / (length or 1)
    return weights
