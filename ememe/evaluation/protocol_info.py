"""What stage 2 found out about a protocol, as `protocol.json` holds it. Every stage's driver imports this."""

from pathlib import Path
from typing import Any, NotRequired, TypedDict

from ememe.files import read_json
from ememe.formats.annotations import RATED

VOTES_FILE = "raters.csv"  # beside it: the votes as its classes. There is none without several raters


class Sides(TypedDict):
    """What trains and what is tested."""

    corpus: str
    test_corpus: str
    folds: list[str]  # those that are tested
    is_cross: bool  # one corpus trains, and another is tested
    copies: NotRequired[list[list[str]]]  # the names of each audio that several speakers have


class ProtocolInfo(Sides):
    speakers: int
    hours: float
    info: dict[str, Any]  # the fields of `corpus.Info`
    classes: list[str]
    has_words: bool
    has_dev: bool  # there are speakers to choose on, apart from those that are tested


def has_classes(about: ProtocolInfo) -> bool:
    """Tell whether there are classes to learn, and not only numbers."""
    return about["classes"] != [RATED]


def copies_note(copies: list[list[str]], with_names: bool = True) -> str:
    """Tell of the audio that several speakers have."""
    note = (
        f"{sum(map(len, copies))} utterances are the same audio as another speaker's. They are left out with their"
        " turns, but for one copy of each in any fold `train`. If such speakers are one person, scores are optimistic"
        " until they have one id."
    )
    return f"{note} They are: {'; '.join(' = '.join(group) for group in copies)}." if with_names else note


def read_protocol_info(folder: Path) -> ProtocolInfo:
    return read_json(folder / "protocol.json")
