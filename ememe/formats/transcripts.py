"""The words of a transcript: the syntactic boundary after each, and whose each timed word is."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ememe.formats.annotations import Word
from ememe.formats.textgrid import Interval

_SENTENCE_ENDS = set(".!?…。！？")
_CLAUSE_ENDS = set(",;:–—，、")

# The syntactic boundaries that end a chunk (Batliner et al. 2010, section 3.2).
ALWAYS = ("eot", "s3", "p3", "v2v1")
# The paper's text omits s1, but only with it do the counts of its Table 3 give its 18,216 chunks.
AFTER_PAUSE = ("s1", "s2", "d2", "v1", "v2")
PAUSE_TOKENS = ("sil", "sp", "spn")  # what aligners write for them, besides anything in brackets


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


def is_pause(token: str) -> bool:
    return token in PAUSE_TOKENS or token.startswith(("<", "["))


def spoken_words(tokens: list[Interval]) -> list[Word]:
    """Sort the tokens, drop the pauses, and turn punctuation into the boundary after its word."""
    words = []
    for start, end, written in sorted(tokens):
        token = written.strip()
        if is_pause(token):
            continue
        if parts := split_words(token):
            text = "_".join(part for part, _ in parts)
            words.append(Word(start, max(end, start + 0.001), text, boundary=parts[-1][1]))
    return words


# Whose each timed word is, also where people talk at once.

WordsByChannel = Mapping[int, Sequence[Word]]  # under -1 where no channel is known
SLACK_SECONDS = 0.05  # by which one person's words may seem to overlap
FILLING_SHARE = 0.9  # of the time, which a word has in common with a turn that is just this word


class Turn(NamedTuple):
    owner: str  # under which its words are returned
    start: float
    end: float
    speaker: str
    channel: int
    text: str = ""


class _Candidates(NamedTuple):
    word: Word
    channel: int
    turns: list[int]


def words_by_owner(words: WordsByChannel, turns: Sequence[Turn], wider: Sequence[Turn]) -> dict[str, list[Word]]:
    """Give each word to the owner of one of the `turns`, or else of the `wider` ones. Any others are dropped."""
    owned: dict[str, list[Word]] = defaultdict(list)
    for attempt in (turns, wider):
        placed, words = _place(words, attempt)
        for turn, own in zip(attempt, placed):
            owned[turn.owner] += own
    return {owner: sorted(own) for owner, own in owned.items()}


def _place(words: WordsByChannel, turns: Sequence[Turn]) -> tuple[list[list[Word]], WordsByChannel]:
    """Give each word to one turn of its channel that holds its middle. Also return the words that none holds.

    Among several, these decide in order: whose channel it is elsewhere, whose text has the word, who is not saying
    another word, whose turn is just this word, who has just said a word, and whose turn is the longest.
    """
    found = _candidates(words, turns)
    usual_channels = _usual_channels(found, turns)
    vocabularies = [{part.casefold() for part, _ in split_words(turn.text)} for turn in turns]
    placed: list[list[Word]] = [[] for _ in turns]

    def claim(number: int, word: Word, channel: int) -> tuple[float, ...]:
        turn = turns[number]
        is_usual = usual_channels[turn.speaker] == channel
        is_in_text = word.word.casefold() in vocabularies[number]
        pause = word.start - placed[number][-1].end if placed[number] else math.inf
        return (
            is_usual,
            is_in_text,
            pause >= -SLACK_SECONDS,
            _fills(word, turn),
            pause <= SLACK_SECONDS,
            turn.end - turn.start,
        )

    left = defaultdict(list)
    for word, channel, numbers in found:
        if numbers:
            claims = {number: claim(number, word, channel) for number in numbers}
            placed[max(numbers, key=claims.__getitem__)].append(word)
        else:
            left[channel].append(word)
    return placed, left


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
    return shared >= FILLING_SHARE * (max(word.end, turn.end) - min(word.start, turn.start))
