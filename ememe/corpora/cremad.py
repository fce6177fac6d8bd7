"""CREMA-D (Cao et al. 2014): 91 actors, 12 English sentences, 6 emotions, 7,442 clips, about nine listeners a clip.

The acted emotion is the default layer of labels. The votes of those who only heard the voice are the layer `listeners`.
"""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from ememe.corpora.common import Files, files_by_name, genders_of, is_synthetic, single_copy
from ememe.corpora.corpus import Corpus, Info, recording_row, table
from ememe.errors import EmemeError, note
from ememe.formats.sheet import read_sheet

CLIPS = 7442
LISTENERS = "listeners"
EMOTIONS = {"ANG": "anger", "DIS": "disgust", "FEA": "fear", "HAP": "joy", "NEU": "neutral", "SAD": "sadness"}
SENTENCES = {
    "IEO": "It's eleven o'clock",
    "TIE": "That is exactly what happened",
    "IOM": "I'm on my way to the meeting",
    "IWW": "I wonder what this is about",
    "TAI": "The airplane is almost full",
    "MTI": "Maybe tomorrow it will be cold",
    "IWL": "I would like a new alarm clock",
    "ITH": "I think I have a doctor's appointment",
    "DFA": "Don't forget a jacket",
    "ITS": "I think I've seen this before",
    "TSI": "The surface is slick",
    "WSI": "We'll stop in a couple of minutes",
}
NAME = re.compile(rf"\d{{4}}_({'|'.join(SENTENCES)})_({'|'.join(EMOTIONS)})_(LO|MD|HI|XX?)\.wav", re.IGNORECASE)
EMPTY = ("1076_MTI_NEU_XX", "1076_MTI_SAD_XX")
# Each pair is one recording under two emotions, and nothing says which of them was acted.
IDENTICAL = (
    *("1006_TIE_HAP_XX", "1006_TIE_NEU_XX"),
    *("1013_WSI_DIS_XX", "1013_WSI_SAD_XX"),
    *("1017_IWW_ANG_XX", "1017_IWW_FEA_XX"),
)
# The corpus's README says that listeners were played other audio than these files hold.
MISPLAYED = ("1064_TIE_SAD_XX", "1064_IEO_DIS_MD")
_VOICE_ONLY = re.compile(r"1\d{5}")  # the number of a row; 2xxxxx is the face alone, and 3xxxxx both
_LFS_POINTER = b"version https://git-lfs"


def is_cremad(files: Files) -> bool:
    return any(NAME.fullmatch(name) for name in files)


def read_cremad(root: Path) -> Corpus:
    """Read a copy of the corpus. Its two tables are optional, since many copies hold only the audio."""
    files = files_by_name(root)
    found = {name[:-4].upper(): single_copy(paths) for name, paths in sorted(files.items()) if NAME.fullmatch(name)}
    if not found:
        raise EmemeError(f"{root}: holds no CREMA-D clip such as 1001_DFA_ANG_XX.wav; see egs/cremad/README.md")
    wavs = {name: _real_file(path) for name, path in found.items() if name not in EMPTY + IDENTICAL}
    if faulty := len(found) - len(wavs):
        note(f"{root}: left out {faulty} clips that are empty, or are one recording under two emotions")
    recordings = table("recordings", [recording_row(name, path) for name, path in wavs.items()])
    utterances = table("utterances", map(_utterance, recordings["id"], recordings["duration"]))
    votes = [table("votes", utterances.assign(label=[EMOTIONS[name.split("_")[2]] for name in wavs]))]

    info = Info("cremad", "CREMA-D's own: ODbL 1.0", "english", is_synthetic(files), speaker_namespace="cremad")
    info.complete = not info.synthetic and len(found) == CLIPS
    sources = []
    speakers = table("speakers")
    if path := _find_table(files, "VideoDemographics.csv"):
        sources.append(path)
        speakers = _read_speakers(path)
    if path := _find_table(files, "tabulatedVotes.csv"):
        sources.append(path)
        votes.append(_read_votes(path, utterances))
    else:
        info.unreadable[LISTENERS] = f"{root}: has no processedResults/tabulatedVotes.csv, which holds the votes"
    return Corpus(info, recordings, utterances, pd.concat(votes, ignore_index=True), speakers=speakers, sources=sources)


def _real_file(path: Path) -> Path:
    """Refuse the pointer that stands for a file in a clone without Git LFS."""
    with path.open("rb") as file:
        if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise EmemeError(f"{path}: is a Git LFS pointer, not the file; install git-lfs, and run `git lfs pull`")
    return path


def _find_table(files: Files, name: str) -> Path | None:
    return _real_file(single_copy(files[name.lower()])) if name.lower() in files else None


def _utterance(name: str, duration: float) -> dict[str, Any]:
    """Make the row of the table of utterances for one clip."""
    actor, sentence, _, _ = name.split("_")
    return {
        "id": f"{actor}-{name}",
        "turn": f"{actor}-{name}",
        "recording": name,
        "speaker": actor,
        "start": 0.0,
        "end": duration,
        "text": SENTENCES[sentence],
    }


def _read_speakers(path: Path) -> pd.DataFrame:
    sheet = read_sheet(path, ["actorid", "gender"], aliases={"sex": "gender"})
    speakers = pd.DataFrame({"id": sheet.filled("actorid"), "gender": genders_of(sheet)})
    return table("speakers", speakers.drop_duplicates("id"))


def _read_votes(path: Path, utterances: pd.DataFrame) -> pd.DataFrame:
    """Read the listeners' votes. A vote's weight is the number of listeners who gave it."""
    emotions = {code[0].lower(): emotion for code, emotion in EMOTIONS.items()}
    sheet = read_sheet(path, ["file name", *emotions])
    numbers = next(iter(sheet.others.values()), [])  # the first column, which has no heading
    rows = []
    for row, number in enumerate(numbers):
        name = sheet.columns["file name"][row]
        if not _VOICE_ONLY.fullmatch(number) or name in MISPLAYED:
            continue
        for letter, emotion in emotions.items():
            count = sheet.columns[letter][row]
            if not count.isdecimal():
                raise sheet.error(row, f"{count!r} under {letter.upper()} should be a number of votes")
            if int(count):
                rows.append({"recording": _level_in_full(name), "label": emotion, "weight": int(count)})
    if not rows:
        raise EmemeError(f"{path}: has no votes on the voice alone, whose rows are numbered from 100001")
    clips = utterances.assign(recording=utterances["recording"].map(_level_in_full))
    return table("votes", clips.merge(pd.DataFrame(rows), on="recording").assign(layer=LISTENERS))


def _level_in_full(name: str) -> str:
    """Accept the level X for XX, in a file's name or in the table."""
    return re.sub(r"_X$", "_XX", name)
