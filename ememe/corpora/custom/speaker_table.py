"""The optional table of speakers, `corpus.speakers`, which gives each one's gender or fold."""

from pathlib import Path

from ememe.corpora.common import GENDER_ALIASES, genders_of
from ememe.corpora.custom.spans import Span
from ememe.corpora.splits import fold_names
from ememe.errors import EmemeError, say
from ememe.formats.cells import label_key
from ememe.formats.sheet import read_sheet

_ALIASES = GENDER_ALIASES | {"split": "fold"}
_ALIASES |= dict.fromkeys(("speaker id", "speakerid", "actor", "actor id", "actorid"), "speaker")


def with_speaker_table(spans: list[Span], path: Path) -> list[Span]:
    """Give each span the gender and the fold that the table lists for its speaker, where it has none."""
    sheet = read_sheet(path, ["speaker"], ["gender", "fold"], _ALIASES)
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
        say(f"note: {path}: does not list {len(missing)} of the speakers, such as {missing[0]!r}")
    described = []
    for span in spans:
        gender, fold = listed.get(keys[span.speaker], ("", ""))
        described.append(span._replace(gender=span.gender or gender, fold=span.fold or fold))
    return described
