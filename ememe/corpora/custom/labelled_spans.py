"""What each form of a user's corpus is read into: spans of audio files, each with a label or a rating."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ememe.corpora.common import GENDER_ALIASES, fold_names, genders_of
from ememe.errors import EmemeError, note
from ememe.formats.cells import label_key
from ememe.formats.sheet import read_sheet
from ememe.formats.textgrid import Interval

_SPEAKER_TABLE_ALIASES = GENDER_ALIASES | {"split": "fold"}
_SPEAKER_TABLE_ALIASES |= dict.fromkeys(("speaker id", "speakerid", "actor", "actor id", "actorid"), "speaker")


class Span(NamedTuple):
    """A span of audio with one label or one rating. Where it has several, it is listed once for each."""

    place: str  # where the user wrote it, for messages
    file: str  # an absolute path
    speaker: str  # empty if unknown
    label: str
    start: float = 0.0
    end: float | None = None  # None is the end of the file
    channel: int = -1  # -1 is the mean of all
    text: str = ""
    gender: str = ""
    fold: str = ""
    rater: str = ""
    votes: int = 0  # how many raters gave the label, where a table counts them
    target: str = ""  # a rating has this and a value, in place of a label
    value: float = 0.0
    # Only a Kaldi data directory has these.
    id: str = ""
    recording_name: str = ""
    feats: str = ""


class Judgement(NamedTuple):
    """The fields of a `Span` that differ between the judgements of one row."""

    rater: str
    label: str = ""
    votes: int = 0
    target: str = ""
    value: float = 0.0


@dataclass
class Annotation:
    """All that a reader found of one corpus."""

    spans: list[Span]
    sources: list[Path]  # the files that were read
    words: dict[str, list[Interval]] = field(default_factory=dict)  # by audio file


def no_speakers(problem: str, remedy: str) -> str:
    """Word the error for a corpus that does not say who speaks."""
    return (
        f"{problem}. A model that is tested on speakers it was trained on learns their voices, and scores far higher"
        f" than it will on anyone new. {remedy}. If the speakers are unknown, --set corpus.unknown_speakers=true takes"
        " each file as one speaker, and marks the results as optimistic"
    )


def with_speaker_table(spans: list[Span], path: Path) -> list[Span]:
    """Give each span the gender and the fold that `corpus.speakers` lists for its speaker, where it has none."""
    sheet = read_sheet(path, ["speaker"], ["gender", "fold"], _SPEAKER_TABLE_ALIASES)
    sheet.say_unused()
    rows = zip(sheet.filled("speaker"), genders_of(sheet), fold_names(sheet.optional("fold"), f"{path}: fold"))
    listed: dict[str, tuple[str, str]] = {}
    for row, (speaker, gender, fold) in enumerate(rows):
        # A spreadsheet turns 001 into 1.
        if listed.setdefault(label_key(speaker), (gender, fold)) != (gender, fold):
            raise sheet.error(row, f"the speaker {speaker} has two different rows; keep one")
    keys = {speaker: label_key(speaker) for speaker in {span.speaker for span in spans}}
    missing = sorted(speaker for speaker, key in keys.items() if key not in listed)
    if len(missing) == len(keys) > 0:
        raise EmemeError(f"{path}: lists none of the corpus's speakers, such as {missing[0]!r}")
    if missing:
        note(f"{path}: does not list {len(missing)} of the speakers, such as {missing[0]!r}")
    described = []
    for span in spans:
        gender, fold = listed.get(keys[span.speaker], ("", ""))
        described.append(span._replace(gender=span.gender or gender, fold=span.fold or fold))
    return described
