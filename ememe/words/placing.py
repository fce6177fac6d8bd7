"""From each recording's words to the corpus's table of them."""

from collections.abc import Mapping, Sequence

import pandas as pd

from ememe.annotation import Word
from ememe.corpus import table
from ememe.formats.textgrid import Interval
from ememe.words.tokens import spoken_words


def place_words(tokens: dict[str, list[Interval]], turns: pd.DataFrame) -> pd.DataFrame:
    """Do as `words_in_turns`, with tokens as a CTM or a TextGrid has them."""
    return words_in_turns({recording: spoken_words(own) for recording, own in tokens.items()}, turns)


def words_in_turns(by_recording: Mapping[str, Sequence[Word]], turns: pd.DataFrame) -> pd.DataFrame:
    """Give each word to the turn that holds its middle. Words outside every turn have no label, and are dropped."""
    rows = [(recording, *word) for recording, words in by_recording.items() for word in words]
    if not rows:
        return table("words")
    words = pd.DataFrame(rows, columns=["recording", *Word._fields])
    words["middle"] = (words["start"] + words["end"]) / 2
    limits = turns.reset_index().rename(columns={"start": "first", "end": "last"}).sort_values("first")
    placed = pd.merge_asof(words.sort_values("middle"), limits, left_on="middle", right_on="first", by="recording")
    placed = placed[placed["middle"] < placed["last"]]
    start, end = (placed[edge].clip(placed["first"], placed["last"]) for edge in ("start", "end"))
    return table("words", placed.assign(start=start, end=end))
