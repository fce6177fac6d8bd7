"""From the timed tokens of a CTM, a TextGrid or an aligner to words."""

from ememe.annotation import Word
from ememe.formats.textgrid import Interval
from ememe.formats.transcript import split_words

PAUSES = ("sil", "sp", "spn")  # what aligners write for them, besides anything in brackets


def spoken_words(tokens: list[Interval]) -> list[Word]:
    """Sort the tokens, drop the pauses, and turn punctuation into the boundary after its word."""
    words = []
    for start, end, token in sorted(tokens):
        if token in PAUSES or token[0] in "<[":
            continue
        if parts := split_words(token):
            text = "_".join(part for part, _ in parts)
            words.append(Word(start, max(end, start + 0.001), text, boundary=parts[-1][1]))
    return words
