"""From cues to results: when each word is said, whose it is, and to which result it belongs."""

import heapq
from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from ememe.formats.annotations import Word
from ememe.formats.cues import Cue, text_of, written_words
from ememe.formats.transcripts import Turn, words_by_owner
from ememe.recognition.results import Result
from ememe.segmenters.speakers import Speaker
from ememe.segmenters.speech import Speech

MARGIN = 0.5  # seconds by which a word may lie outside the time in which its speaker talks


def spread(cue: Cue, speech: Speech) -> list[Cue]:
    """Guess the times of a cue's words: they share the speech in it by their letters, and none spans a pause."""
    if cue.is_timed_word:
        return [cue]
    words = written_words(cue.text)
    speech = speech.within(cue.start, cue.end)
    if not speech.seconds:
        speech = Speech([cue.start, cue.end])
    edges = np.cumsum([0, *map(len, words)]) / len(cue.text) * speech.seconds
    spans = np.column_stack([edges[:-1], edges[1:]])
    holders = np.searchsorted(speech.to_spoken(speech.stretches[1:, 0]), spans.mean(axis=1))
    bounds = speech.stretches[holders]
    times = speech.to_recorded(spans).clip(bounds[:, :1], bounds[:, 1:])
    return [cue._replace(start=start, end=end, text=word) for (start, end), word in zip(times.tolist(), words)]


def share_out(tokens: Sequence[Cue], speakers: list[Speaker]) -> list[list[Cue]]:
    """Return each speaker's tokens: those of their name, or of their channel, or else those of their time."""
    channels = [speaker.channel for speaker in speakers]
    if any(speaker.is_named_by_words for speaker in speakers):
        return [[token for token in tokens if token.speaker == (speaker.name or "")] for speaker in speakers]
    if len(speakers) == 1 and speakers[0].is_throughout:
        return [list(tokens)]
    if -1 not in channels and len(set(channels)) == len(channels) and all(token.channel >= 0 for token in tokens):
        return [[token for token in tokens if token.channel == channel] for channel in channels]
    shares: list[list[Cue]] = [[] for _ in speakers]
    for token, owner in zip(tokens, _owners(tokens, speakers)):
        if owner >= 0:
            shares[owner].append(token)
    return shares


def _owners(tokens: Sequence[Cue], speakers: list[Speaker]) -> list[int]:
    """Number for each token the speaker who talks at its time, or else nearest to it. Outside excerpts it is -1."""
    # A name stands in for a channel: where several talk, the word is then of the one who mostly has that name's words.
    names = {name: number for number, name in enumerate(dict.fromkeys(t.speaker for t in tokens if t.speaker))}
    turns = [
        Turn(str(number), start, end, str(number), -1 if names else speaker.channel)
        for number, speaker in enumerate(speakers)
        for start, end in speaker.presence
    ]
    words = [Word(token.start, token.end, token.text) for token in tokens]
    by_channel: dict[int, list[Word]] = {}
    for token, word in zip(tokens, words):
        by_channel.setdefault(names.get(token.speaker, token.channel), []).append(word)
    wider = [turn._replace(start=turn.start - MARGIN, end=turn.end + MARGIN) for turn in turns]
    are_excerpts = all(speaker.is_excerpt for speaker in speakers)
    owned = words_by_owner(by_channel, turns, wider if are_excerpts else [])
    owners = {id(word): int(owner) for owner, own in owned.items() for word in own}  # two words may be equal
    if are_excerpts or not turns:
        return [owners.get(id(word), -1) for word in words]
    nearest = _nearest(times_of(turns), tokens)
    return [owners.get(id(word), int(turns[near].owner)) for word, near in zip(words, nearest)]


def add_texts(speakers: list[Speaker], timelines: list[list[Result]]) -> None:
    """Put each speaker's tokens into their nearest results. Those of a speaker without any go to the others'."""
    everyones = [result for own in timelines for result in own]
    if not everyones or all(speaker.tokens is None for speaker in speakers):
        return
    shares: dict[int, list[list[Cue]]] = {id(result): [] for result in everyones}
    for speaker, own in zip(speakers, timelines):
        results, tokens = own or everyones, speaker.tokens or ()
        by_result: dict[int, list[Cue]] = {}
        for token, number in zip(tokens, _nearest(np.array([(r["start"], r["end"]) for r in results]), tokens)):
            by_result.setdefault(number, []).append(token)
        for number, share in by_result.items():
            shares[id(results[number])].append(share)
    for result in everyones:
        result["text"] = text_of(heapq.merge(*shares[id(result)], key=attrgetter("start")))


def _nearest(spans: np.ndarray, tokens: Sequence[Cue]) -> list[int]:
    """Number for each token the span that holds its middle, or else the one that is nearest to that."""
    order = np.argsort(spans[:, 0], kind="stable")
    order = order[spans[order, 1] >= np.maximum.accumulate(spans[order, 1])]  # none that lies inside another
    borders = (spans[order[:-1], 1] + spans[order[1:], 0]) / 2
    return order[np.searchsorted(borders, times_of(tokens).mean(axis=1), "right")].tolist()


def times_of(spans: Sequence[Cue | Turn]) -> np.ndarray:
    return np.array([(span.start, span.end) for span in spans], float).reshape(-1, 2)
