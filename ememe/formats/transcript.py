"""A transcript's words, and the syntactic boundaries that its punctuation stands for."""

import re

_SENTENCE_ENDS = set(".!?…。！？")
_CLAUSE_ENDS = set(",;:–—，、")


def split_words(text: str) -> list[tuple[str, str]]:
    """Split a transcript into words without punctuation, each with the boundary that follows it: s3, s2 or none."""
    words: list[str] = []
    boundaries: list[str] = []
    for token in text.split():
        punctuation = token
        if word := re.search(r"\w(.*\w)?", token):
            words.append(word[0])
            boundaries.append("")
            punctuation = token[word.end() :]
        if not words:
            continue
        if _SENTENCE_ENDS.intersection(punctuation):
            boundaries[-1] = "s3"
        elif _CLAUSE_ENDS.intersection(punctuation) and not boundaries[-1]:
            boundaries[-1] = "s2"
    return list(zip(words, boundaries))
