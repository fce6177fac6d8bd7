"""A corpus as a folder of audio files whose names, or whose folders' names, hold the labels."""

import filecmp
from pathlib import Path

from ememe.audio import find_audio
from ememe.corpora.custom.patterns import field_names, match_path
from ememe.errors import EmemeError, say
from ememe.formats.sheet import Heading, LayoutError, Sheet


def list_folder(root: Path, pattern: str, is_labelled_otherwise: bool) -> Sheet:
    """Make a table with a row for each audio file that fits the pattern."""
    paths = find_audio(root.absolute())
    if not paths:
        raise EmemeError(f"{root}: holds no audio and no wav.scp; give --corpus a table instead (docs/own-data.md)")
    if not pattern:
        raise LayoutError(f"{root}: holds no wav.scp and no TextGrid or other labels, so the names must give them")
    if "label" not in field_names(pattern) and not is_labelled_otherwise:
        raise LayoutError(f"{root}: --pattern {pattern!r} has no {{label}}")
    fitting = [path for path in paths if match_path(pattern, str(path)) is not None]
    if not fitting:
        raise LayoutError(f"{root}: no audio file fits --pattern {pattern!r}, such as {paths[0]}")
    if others := sorted(set(paths) - set(fitting)):
        say(f"note: {len(others)} of {len(paths)} files do not fit --pattern and are left out, from {others[0]} on")
    files = [str(path) for path in _without_copies(fitting, pattern)]
    return Sheet(root, files, [""] * len(files), {"file": files}, headings={"file": Heading("file", "file")})


def _without_copies(paths: list[Path], pattern: str) -> list[Path]:
    """Keep one of the files that have the same name, fields and bytes, since some copies of corpora hold all twice."""
    firsts: dict[tuple[str, str], Path] = {}
    kept = []
    for path in paths:
        first = firsts.setdefault((path.name, str(match_path(pattern, str(path)))), path)
        if first == path or not filecmp.cmp(first, path, shallow=False):
            kept.append(path)
    if len(kept) < len(paths):
        say(f"note: {len(paths) - len(kept)} files are copies of others of the same name, and are read once")
    return kept
