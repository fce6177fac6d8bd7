"""What stage 2 found out about a protocol, as `protocol.json` holds it. Every stage's driver imports this."""

from pathlib import Path
from typing import Any, TypedDict

from ememe.files import read_json
from ememe.formats.annotations import RATED

VOTES_FILE = "raters.csv"  # beside it: the votes as its classes. There is none without several raters


class Sides(TypedDict):
    """What trains and what is tested."""

    corpus: str
    test_corpus: str
    folds: list[str]  # those that are tested
    is_cross: bool  # one corpus trains, and another is tested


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


def read_protocol_info(folder: Path) -> ProtocolInfo:
    return read_json(folder / "protocol.json")
