"""Whose each timed word is, also where people talk at once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ememe.annotation import Word
from ememe.formats.transcript import split_words

WordsByChannel = Mapping[int, Sequence[Word]]  # under -1 where no channel is known
SLACK = 0.05  # seconds by which one person's words may seem to overlap
FILLING = 0.9  # the share of time that a word has in common with a turn that is just this word


class Turn(NamedTuple):
    start: float
    end: float
    speaker: str = ""
    channel: int = -1
    text: str = ""


class _Candidates(NamedTuple):
    word: Word
    channel: int
    turns: list[int]


def words_of_turns(words: WordsByChannel, turns: Sequence[Turn]) -> list[list[Word]]:
    """Give each word to one turn of its channel that holds its middle. Words outside every turn are dropped.

    Among several, these decide in order: whose channel it is elsewhere, whose text has the word, who is not saying
    another word, whose turn is just this word, and whose turn is the longest.
    """
    found = _candidates(words, turns)
    usual_channels = _usual_channels(found, turns)
    vocabularies = [{part.casefold() for part, _ in split_words(turn.text)} for turn in turns]
    placed: list[list[Word]] = [[] for _ in turns]

    def claim(number: int, word: Word, channel: int) -> tuple[bool, bool, bool, bool, float]:
        turn = turns[number]
        is_usual = usual_channels[turn.speaker] == channel
        is_in_text = word.word.casefold() in vocabularies[number]
        is_free = not placed[number] or placed[number][-1].end <= word.start + SLACK
        return is_usual, is_in_text, is_free, _fills(word, turn), turn.end - turn.start

    for word, channel, numbers in found:
        if numbers:
            claims = {number: claim(number, word, channel) for number in numbers}
            placed[max(numbers, key=claims.__getitem__)].append(word)
    return placed


def _candidates(words: WordsByChannel, turns: Sequence[Turn]) -> list[_Candidates]:
    """Return each word, in the order of their starts, with the turns that may have it."""
    waiting = sorted(range(len(turns)), key=lambda number: turns[number].start, reverse=True)
    timed = sorted(((word.start + word.end) / 2, word, channel) for channel in words for word in words[channel])
    running: list[int] = []
    found = []
    for middle, word, channel in timed:
        while waiting and turns[waiting[-1]].start <= middle:
            running.append(waiting.pop())
        running = [number for number in running if middle < turns[number].end]
        fitting = [number for number in running if channel < 0 or turns[number].channel in (-1, channel)]
        found.append(_Candidates(word, channel, fitting))
    return sorted(found)


def _usual_channels(found: list[_Candidates], turns: Sequence[Turn]) -> dict[str, int]:
    """Return for each speaker the channel whose words best match their turns in time."""
    turn_seconds: dict[str, float] = defaultdict(float)
    word_seconds: dict[int, float] = defaultdict(float)
    shared_seconds: dict[tuple[str, int], float] = defaultdict(float)
    for turn in turns:
        turn_seconds[turn.speaker] += turn.end - turn.start
    for word, channel, numbers in found:
        word_seconds[channel] += word.end - word.start
        for turn in (turns[number] for number in numbers):
            shared_seconds[turn.speaker, channel] += min(word.end, turn.end) - max(word.start, turn.start)

    def match(pair: tuple[str, int]) -> float:
        speaker, channel = pair
        return shared_seconds[pair] / (turn_seconds[speaker] + word_seconds[channel])

    return dict(sorted(shared_seconds, key=match))  # a speaker's best pair comes last, and stays


def _fills(word: Word, turn: Turn) -> bool:
    shared = min(word.end, turn.end) - max(word.start, turn.start)
    return shared >= FILLING * (max(word.end, turn.end) - min(word.start, turn.start))
