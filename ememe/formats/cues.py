"""Timed text as people read it, with case and punctuation: cues, their words, and the text that those make again.

A cue's text starts with what parts it from the one before, as Whisper's words do. That is a space, nothing, or a line
break, which becomes a space only in scripts that put spaces between words.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ememe.formats.textgrid import Interval

_HAN_AND_KANA = "\u3005-\u3007\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Also their punctuation, and Thai, Lao, Tibetan, Burmese and Khmer.
_UNSPACED = f"{_HAN_AND_KANA}\u3001-\u303f\uff01-\uff9f\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"
_NEEDLESS_BREAK = f"(?<=[{_UNSPACED}])\n|\n(?=[{_UNSPACED}])"
# A remark in brackets, a Chinese or Japanese sign, or a word. Each takes the punctuation around it.
_WORD = rf"\W*?(?:\[[^\[\]]*\]|[{_HAN_AND_KANA}]|\w[^\s{_HAN_AND_KANA}]*)[^\w\s]*(?:\W+$)?"


class Cue(NamedTuple):
    """What someone says between two times: a subtitle, one of Whisper's segments, or a single word."""

    start: float
    end: float
    text: str
    speaker: str = ""
    channel: int = -1
    is_timed_word: bool = False  # its times are one word's own, and no guess


def timed_words(tokens: Iterable[Interval], channel: int = -1) -> list[Cue]:
    """Make a cue of each token, which is a whole word."""
    return [Cue(start, end, "\n" + text, channel=channel, is_timed_word=True) for start, end, text in tokens]


def written_words(text: str) -> list[str]:
    """Split a text into words, of which it is the sum."""
    return re.findall(_WORD, text) if re.search(r"\w", text) else [text]


def text_of(cues: Iterable[Cue]) -> str:
    """Join cues into one line of text."""
    return " ".join(re.sub(_NEEDLESS_BREAK, "", "".join(cue.text for cue in cues)).split())
