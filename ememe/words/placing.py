"""From each file's words to the corpus's table of them."""

from collections.abc import Mapping

import pandas as pd

from ememe.corpus import Corpus, table
from ememe.words.owners import Turn, WordsByChannel, words_of_turns


def place_words(words: Mapping[str, WordsByChannel], corpus: Corpus, files: Mapping[str, str]) -> pd.DataFrame:
    """Give each file's words to its turns. Words outside every turn have no label, and are dropped.

    `files` gives each recording's key in `words`, which the channels of one file share.
    """
    if not any(own for by_channel in words.values() for own in by_channel.values()):
        return table("words")
    channels = corpus.recordings.set_index("id")["channel"]
    texts = corpus.utterances.groupby("turn")["text"].agg(" ".join)
    by_file: dict[str, dict[str, Turn]] = {}
    for row in corpus.turns.join(channels, on="recording").join(texts).itertuples():
        turn = Turn(row.start, row.end, row.speaker, row.channel, row.text)
        by_file.setdefault(files[row.recording], {})[row.Index] = turn
    rows = []
    for file, turns in by_file.items():
        placed = words_of_turns(words.get(file, {}), list(turns.values()))
        for (name, turn), own in zip(turns.items(), placed):
            clipped = [word._replace(start=max(word.start, turn.start), end=min(word.end, turn.end)) for word in own]
            rows += [{"turn": name, **word._asdict()} for word in clipped]
    return table("words", rows)
