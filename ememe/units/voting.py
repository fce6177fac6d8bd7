"""How the label rules treat a kind of unit."""

from enum import Enum, auto
from typing import NamedTuple


class Extent(Enum):
    """The papers' rules differ by how long a unit usually is."""

    WORD = auto()
    SHORT = auto()  # up to half a second
    MEDIUM = auto()
    LONG = auto()  # a turn, or two seconds and more


class Voting(NamedTuple):
    extent: Extent = Extent.MEDIUM
    by_overlap: bool = False  # it cuts through words, so their votes weigh by their time inside it
    may_be_silent: bool = False  # it is cut whether or not anybody speaks
    words_agree: bool = False  # it is a run of words of one class, and has that class
