"""A transcript's words, and the syntactic boundaries that its punctuation stands for."""

import re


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
