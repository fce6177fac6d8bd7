"""A corpus as a folder of audio files whose names, or whose folders' names, hold the labels."""

import filecmp
import random
from pathlib import Path

from ememe.audio import find_audio
from ememe.corpora.custom.columns import USE_PATTERN
from ememe.corpora.custom.patterns import field_names, match_path
from ememe.errors import EmemeError, say
from ememe.formats.sheet import Heading, Sheet

SHOWN_FILES = 6


def list_folder(root: Path, pattern: str, is_labelled_otherwise: bool) -> Sheet:
    """Make a table with a row for each audio file that fits the pattern."""
    paths = find_audio(root.absolute())
    if not paths:
        raise EmemeError(f"{root}: holds no audio and no wav.scp; give --corpus a table instead (docs/own-data.md)")
    layout = _layout(root.absolute(), paths)
    if not pattern:
        raise EmemeError(
            f"{root}: holds no wav.scp and no TextGrid or other labels. If a table has them, give that to --corpus;"
            f" or else {USE_PATTERN}.\n{layout}"
        )
    if "label" not in field_names(pattern) and not is_labelled_otherwise:
        raise EmemeError(f"{root}: --pattern {pattern!r} has no {{label}}; {USE_PATTERN}.\n{layout}")
    fitting = [path for path in paths if match_path(pattern, str(path)) is not None]
    if not fitting:
        raise EmemeError(f"{root}: no audio file fits --pattern {pattern!r}; {USE_PATTERN}.\n{layout}")
    if others := sorted(set(paths) - set(fitting)):
        say(f"note: {len(others)} of {len(paths)} files do not fit --pattern and are left out, from {others[0]} on")
    files = [str(path) for path in _without_copies(fitting, pattern)]
    return Sheet(root, files, [""] * len(files), layout, {"file": files}, headings={"file": Heading("file", "file")})


def _layout(root: Path, paths: list[Path]) -> str:
    # The first files, or every hundredth, would often have one speaker or one label.
    shown = sorted(random.Random(0).sample(paths, min(len(paths), SHOWN_FILES)))
    return "\n    ".join(["Among its files are:", *(path.relative_to(root).as_posix() for path in shown)])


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
