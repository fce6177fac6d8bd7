"""Syntactic-prosodic chunks (Batliner et al. 2010, section 3.2)."""

import re

import numpy as np
import pandas as pd

from ememe.units.timeline import pauses_before, runs

ALWAYS = ("eot", "s3", "p3", "v2v1")
# The paper's text omits s1, but only with it do the counts of its Table 3 give its 18,216 chunks.
AFTER_PAUSE = ("s1", "s2", "d2", "v1", "v2")


def chunks(words: pd.DataFrame, min_pause: float) -> pd.DataFrame:
    """A word's `boundary` is the one that follows it."""
    before = words["boundary"].shift()
    paused = pauses_before(words) >= min_pause
    return runs(words, np.asarray(before.isin(ALWAYS) | (before.isin(AFTER_PAUSE) & paused)))


def split_words(text: str) -> list[tuple[str, str]]:
    """A transcript's words without punctuation, each with the boundary that the punctuation after it stands for."""
    words: list[tuple[str, str]] = []
    for token in text.split():
        letters = [match.start() for match in re.finditer(r"\w", token)]
        if letters:
            words.append((token[letters[0] : letters[-1] + 1], ""))
        marks = set(token[letters[-1] + 1 :] if letters else token)
        if words and marks & set(".!?…。！？,;:–—，、"):
            words[-1] = words[-1][0], "s3" if marks & set(".!?…。！？") else words[-1][1] or "s2"
    return words
