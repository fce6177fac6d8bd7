"""The recordings that a user names: files, arrays, folders and wav.scp lists."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ememe.audio import Audio, AudioFile, AudioLike, find_audio, open_audio, run_pipe
from ememe.errors import EmemeError
from ememe.kaldi.tables import read_table


class Input(NamedTuple):
    name: str | None  # a path, a wav.scp key, or None for a lone array
    open: Callable[[], Audio]  # so that a batch can report one bad recording and go on


def inputs(items: Iterable[AudioLike], rate: float | None = None, allow_pipes: bool = False) -> Iterator[Input]:
    items = list(items)
    for number, item in enumerate(items):
        if not isinstance(item, str | os.PathLike):
            name = f"audio[{number}]" if len(items) > 1 else None
            yield Input(name, partial(open_audio, item, rate, name or "audio"))
        elif os.path.isdir(item) and not Path(item, "wav.scp").is_file():
            found = find_audio(Path(item))
            yield from inputs(found) if found else [_failing(item, f"{item}: holds no audio files")]
        elif os.path.isdir(item) or Path(item).suffix == ".scp":
            yield from _listed(Path(item, "wav.scp") if os.path.isdir(item) else Path(item), allow_pipes)
        else:
            yield Input(os.fspath(item), partial(AudioFile, os.fspath(item)))


def _failing(name: str | os.PathLike, message: str) -> Input:
    def fail() -> Audio:
        raise EmemeError(message)

    return Input(os.fspath(name), fail)


def _listed(path: Path, allow_pipes: bool) -> Iterator[Input]:
    try:
        entries = read_table(path)
    except (EmemeError, OSError) as error:
        yield _failing(path, str(error))
        return
    for key, entry in entries.items():
        yield Input(key, partial(_piped, entry, allow_pipes) if entry.endswith("|") else partial(AudioFile, entry))


def _piped(entry: str, allow_pipes: bool) -> Audio:
    """In a temporary file that goes when the audio does."""
    scratch = tempfile.mkdtemp()
    audio = AudioFile(os.path.join(scratch, "piped.wav"))
    weakref.finalize(audio, shutil.rmtree, scratch, True)
    run_pipe(entry, Path(audio.name), allow_pipes)
    return audio
