"""From each file's words to the corpus's table of them."""

from collections.abc import Mapping

import pandas as pd

from ememe.corpus import Corpus, table
from ememe.words.owners import Turn, WordsByChannel, words_by_owner


def place_words(words: Mapping[str, WordsByChannel], corpus: Corpus, files: Mapping[str, str]) -> pd.DataFrame:
    """Give each file's words to its turns. Words outside every turn have no label, and are dropped.

    `files` gives each recording's key in `words`, which the channels of one file share.
    """
    if not any(own for by_channel in words.values() for own in by_channel.values()):
        return table("words")
    channels = corpus.recordings.set_index("id")["channel"]
    utterances = _by_file(corpus.utterances.join(channels, on="recording"), files)
    turns = _by_file(corpus.turns.reset_index().join(channels, on="recording").assign(text=""), files)
    rows = []
    for file, own_turns in turns.items():
        owned = words_by_owner(words.get(file, {}), utterances[file], own_turns)
        for turn in own_turns:
            for word in owned[turn.owner]:
                clipped = word._replace(start=max(word.start, turn.start), end=min(word.end, turn.end))
                rows.append({"turn": turn.owner, **clipped._asdict()})
    return table("words", rows)


def _by_file(spans: pd.DataFrame, files: Mapping[str, str]) -> dict[str, list[Turn]]:
    grouped: dict[str, list[Turn]] = {}
    for row in spans.itertuples():
        turn = Turn(row.turn, row.start, row.end, row.speaker, row.channel, row.text)
        grouped.setdefault(files[row.recording], []).append(turn)
    return grouped
