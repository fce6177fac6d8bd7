"""Terms of annotation that readers, units and scores share."""

from collections.abc import Iterable
from typing import NamedTuple

UNLABELLED = "<none>"  # the label of a span that has no class
RATED = "<rated>"  # the one class of a corpus that has numbers only
ASSUMED_LANGUAGE = "english"  # for stems and transcripts, where nobody gave one
TURN_PAUSE = 1.0  # seconds that end a turn in a long recording
NEEDS = ("audio", "annotation", "labels")  # what it takes to cut a unit, from least to most


class Word(NamedTuple):
    start: float
    end: float
    word: str
    boundary: str = ""  # the syntactic boundary that follows it, such as s3


def greatest_need(needs: Iterable[str]) -> str:
    return max(needs, key=NEEDS.index)
