"""What the tables of `ememe predict` and `ememe label` agree on with the recipe that trains on them."""

import os
import re
from pathlib import Path

STAND_IN = "unknown:"  # starts a speaker's name that holds within one file, and says nothing of who they are
_CHANNEL = re.compile(r"ch(\d{1,2})")
_NUMBERED_WITHIN_FILE = re.compile(r"((ch|spk|speaker|s)[ _-]?)?(\d\d?|[a-z])", re.IGNORECASE)


def channel_of(speaker: str) -> int:
    """Return the channel that a speaker such as `ch1` is named after, or else -1."""
    match = _CHANNEL.fullmatch(speaker)
    return int(match[1]) if match else -1


def corpus_speaker(file: str, speaker: str) -> str:
    """Name a result's speaker for a corpus of many files.

    Every call has a `ch0`, and a diariser calls someone in every file `SPEAKER_00`. Those are not one person, so they
    get a stand-in for each file, as does a result without a speaker. Any other name is taken as a person's.
    """
    if not speaker:
        return f"{STAND_IN}{file}"
    return f"{STAND_IN}{file}:{speaker}" if _NUMBERED_WITHIN_FILE.fullmatch(speaker) else speaker


def path_in_table(file: str, table: Path) -> str:
    """Spell a file's path for a table, whose paths count from its own folder.

    Below that folder it is relative, so that the two can be moved together. Elsewhere it is absolute.
    """
    path = Path(os.path.abspath(file))
    folder = Path(os.path.abspath(table)).parent
    if not path.is_relative_to(folder):
        return path.as_posix()
    name = path.relative_to(folder).as_posix()
    # +49301234.wav must not look like a formula, nor ~a.wav like a home.
    return name if name[0].isalnum() else f"./{name}"
