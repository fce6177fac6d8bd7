"""The papers' label rules, and how each kind of unit is voted on.

A rule takes a row of vote shares for each span, and gives the winner's column.
"""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

RULE_CLASSES = {"valence": ["P", "N", "R", "I"], "amen": ["M", "A", "E", "N"]}  # in the order that settles ties
REST, IDLE = 2, 3  # columns of `valence`
MOTHERESE, ANGRY, EMPHATIC, NEUTRAL = range(4)  # columns of `amen`
MAJORITY, MINORITY, PURITY = 0.5, 1 / 3, 0.9  # the shares of votes that `valence` asks for
NEUTRAL_SHORT, NEUTRAL_LONG = 0.6, 0.7  # the share that makes a span neutral under `amen`, by its extent
EPSILON = 1e-6


class Extent(Enum):
    """How long a unit usually is, by which the papers' rules differ."""

    WORD = auto()
    SHORT = auto()  # up to half a second
    MEDIUM = auto()
    LONG = auto()  # a turn, or two seconds and more


class Voting(NamedTuple):
    """How the votes inside a kind of unit are counted."""

    extent: Extent = Extent.MEDIUM
    by_overlap: bool = False  # it cuts through words, so their votes weigh by their time inside it
    may_be_silent: bool = False  # it is cut whether or not anybody speaks
    words_agree: bool = False  # it is a run of words of one class, and has that class


def valence_of_words(shares: np.ndarray) -> np.ndarray:
    """Apply Batliner's rule for a word: the class of most raters, else Rest."""
    return np.where(shares.max(1) > 0.5, shares.argmax(1), REST)


def valence(shares: np.ndarray) -> np.ndarray:
    """Apply Batliner's rule for a chunk."""
    shares = shares + EPSILON
    marked, idle = shares[:, :IDLE], shares[:, IDLE]
    wins = (marked >= MAJORITY) | ((marked >= MINORITY) & (marked + idle[:, None] >= PURITY))
    has_one_other = (marked > 2 * EPSILON).sum(1) == 1
    is_idle = (idle >= PURITY) | ((idle >= MAJORITY) & has_one_other)
    return np.select([wins.any(1), is_idle], [wins.argmax(1), IDLE], REST)


def amen(shares: np.ndarray, neutral_share: float) -> np.ndarray:
    """Apply Vogt and André's rule for a span that is longer than a word."""
    motherese, angry, emphatic, neutral = shares.T
    tests = [neutral + EPSILON >= neutral_share, motherese + EPSILON >= angry + emphatic, angry + EPSILON >= emphatic]
    return np.select(tests, [NEUTRAL, MOTHERESE, ANGRY], EMPHATIC)
