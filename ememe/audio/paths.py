"""Finding audio files: by their suffixes below a folder, or by a name in either Unicode form."""

import os
import unicodedata
from pathlib import Path

from ememe.errors import note

# Telephone systems write these without a header, so only the name tells FFmpeg's demuxer and the sample rate.
HEADERLESS: dict[str, tuple[str, int | None]] = {
    **dict.fromkeys((".ul", ".ulaw", ".ulw", ".mulaw"), ("mulaw", 8000)),
    **dict.fromkeys((".al", ".alaw", ".alw"), ("alaw", 8000)),
    **dict.fromkeys((".sln", ".slin"), ("s16le", 8000)),
    **{f".sln{kilohertz}": ("s16le", 1000 * kilohertz) for kilohertz in (12, 16, 24, 32, 48, 96, 192)},
    ".sln44": ("s16le", 44100),
    **{f".{codec}": (codec, None) for codec in ("gsm", "g722", "g729")},  # each has one rate
}
SUFFIXES = (
    *HEADERLESS,
    *(".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".aif", ".aiff", ".aifc", ".au", ".snd", ".caf", ".sph"),
    *(".nist", ".wv", ".ape", ".tta", ".shn", ".mp3", ".mp2", ".mpga", ".aac", ".m4a", ".m4b", ".ogg", ".oga"),
    *(".opus", ".spx", ".weba", ".mka", ".wma", ".ac3", ".eac3", ".amr", ".awb", ".3ga", ".dss", ".vox", ".wav16"),
    *(".mp4", ".m4v", ".mov", ".3gp", ".3gpp", ".3g2", ".webm", ".mkv", ".ogv", ".avi", ".wmv", ".asf", ".flv"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".mxf"),
)
# What usually lies beside recordings and is surely none, so that passing over it needs no word.
COMPANION_SUFFIXES = (
    *(".txt", ".md", ".csv", ".tsv", ".xls", ".xlsx", ".json", ".jsonl", ".xml", ".html", ".pdf", ".toml", ".yaml"),
    *(".textgrid", ".eaf", ".lab", ".ctm", ".rttm", ".srt", ".vtt", ".log", ".ini", ".db", ".py", ".sh"),
    *(".png", ".jpg", ".jpeg"),
)
NAMES_IN_A_NOTE = 5


def find_audio(folder: Path) -> list[Path]:
    """List the audio and video files below a folder. Say which others were passed over that could be recordings."""
    return [Path(name) for name in audio_names(folder)]


def audio_names(folder: Path) -> list[str]:
    """Do as `find_audio`, in a fifth of the memory."""
    found, hidden, unknown = [], [], []
    depth = len(folder.parts)
    for name in _file_names(folder):
        path = Path(name)
        suffix = path.suffix.lower()
        if any(part.startswith(".") for part in path.parts[depth:]):
            # macOS leaves a `._a.wav` with the attributes of each `a.wav`.
            if suffix in SUFFIXES and not path.name.startswith("._"):
                hidden.append(name)
        elif suffix in SUFFIXES:
            found.append(name)
        elif suffix not in COMPANION_SUFFIXES:
            unknown.append(name)
    _note_passed_over(folder, hidden, "hidden")
    _note_passed_over(folder, unknown, "not named as audio")
    return found


def _note_passed_over(folder: Path, paths: list[str], reason: str) -> None:
    if paths:
        names = ", ".join(str(Path(path).relative_to(folder)) for path in paths[:NAMES_IN_A_NOTE])
        more = f" and {len(paths) - NAMES_IN_A_NOTE} more" if len(paths) > NAMES_IN_A_NOTE else ""
        note(f"{folder}: passed over what is {reason}: {names}{more}. Name a file itself to have it read")


def walk_files(folder: Path) -> list[Path]:
    """List every file below a folder, in order, following links. Say what cannot be looked into."""
    return [Path(name) for name in _file_names(folder)]


def _file_names(folder: Path) -> list[str]:
    files = []
    visited = set()
    waiting = [Path(folder)]
    linked: list[Path] = []  # entered last, so that a folder with two names is listed under its own
    while waiting or linked:
        current = waiting.pop() if waiting else linked.pop(0)
        try:
            status = current.stat()
            if (status.st_dev, status.st_ino) in visited:
                note(f"passed over {current}, a second name of a folder that is read")
                continue
            visited.add((status.st_dev, status.st_ino))
            others = []
            for entry in os.scandir(current):
                if os.path.isfile(entry) if entry.is_symlink() else entry.is_file():
                    files.append(str(current / entry.name))
                else:
                    others.append(entry)
        except OSError as error:
            note(f"passed over the folder {current} ({error.strerror})")
            continue
        for entry in sorted(others, key=lambda entry: entry.name):
            path = current / entry.name
            if entry.is_symlink() and not os.path.exists(path):
                note(f"passed over {path}, a link to nothing that can be reached")
            elif not entry.is_dir():
                note(f"passed over {path}, a pipe or a device")
            elif not entry.is_symlink():
                waiting.append(path)
            elif current.resolve().is_relative_to(path.resolve()):  # following it would bring in the neighbours
                note(f"passed over {path}, a link to a folder that it lies in")
            else:
                linked.append(path)
    return sorted(files, key=lambda name: os.path.normcase(name).replace(os.sep, "\0"))  # as paths sort


def existing_path(path: Path | str) -> Path:
    """Return the file whose name matches in either Unicode form, or else the path as it is.

    macOS writes "ä" as two characters where keyboards and spreadsheets write one.
    """
    path = Path(path)
    if str(path).isascii() or os.path.exists(path):
        return path
    found = Path()
    for part in path.parts:
        match = _matching_entry(found, part)
        if match is None:
            return path
        found = match
    return found


def _matching_entry(folder: Path, name: str) -> Path | None:
    composed = unicodedata.normalize("NFC", name)
    for spelling in (name, composed, unicodedata.normalize("NFD", name)):
        if os.path.exists(folder / spelling):
            return folder / spelling
    try:
        names = sorted(os.listdir(folder))
    except OSError, ValueError:
        return None
    for other in names:  # a name may also mix the two forms
        if unicodedata.normalize("NFC", other) == composed:
            return folder / other
    return None
