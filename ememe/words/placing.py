"""From a recording's timed tokens to the corpus's table of words."""

import pandas as pd

from ememe.corpus import table
from ememe.formats.textgrid import Interval
from ememe.formats.transcript import split_words

NO_WORDS = ("sil", "sp", "spn")  # what aligners write for pauses, besides anything in brackets


def spoken_words(tokens: list[Interval]) -> list[dict]:
    """Punctuation becomes the boundary after its word."""
    words = []
    for start, end, token in sorted(tokens):
        if token not in NO_WORDS and token[0] not in "<[" and (parts := split_words(token)):
            word = "_".join(part for part, _ in parts)
            words.append({"start": start, "end": max(end, start + 0.001), "word": word, "boundary": parts[-1][1]})
    return words


def place_words(tokens: dict[str, list[Interval]], turns: pd.DataFrame) -> pd.DataFrame:
    """Each word goes to the turn that holds its middle. Words outside every turn have no label, and are left."""
    rows = [word | {"recording": name} for name, own in tokens.items() for word in spoken_words(own)]
    if not rows:
        return table("words")
    words = pd.DataFrame(rows).assign(middle=lambda words: (words["start"] + words["end"]) / 2)
    limits = turns.reset_index().rename(columns={"start": "first", "end": "last"}).sort_values("first")
    placed = pd.merge_asof(words.sort_values("middle"), limits, left_on="middle", right_on="first", by="recording")
    placed = placed[placed["middle"] < placed["last"]]
    start, end = (placed[edge].clip(placed["first"], placed["last"]) for edge in ("start", "end"))
    return table("words", placed.assign(start=start, end=end))
