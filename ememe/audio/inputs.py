"""The recordings that a user names: files, arrays, folders, wav.scp lists and Kaldi directories."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from ememe.audio import RATE, Audio, AudioFile, AudioLike, existing_path, find_audio, open_audio, open_pipe
from ememe.audio.recordings import View
from ememe.errors import EmemeError
from ememe.formats.kaldi import Utterance, read_table, utterances_by_recording


class Input(NamedTuple):
    """A recording that is not opened yet."""

    name: str | None  # a path, a wav.scp key, or None for a lone recording in memory
    open: Callable[[], Audio]  # so that a batch can report one bad recording and go on
    utterances: Sequence[Utterance] = ()  # where a Kaldi directory says who speaks, or when


def inputs(items: Iterable[AudioLike], rate: float | None = None, allow_pipes: bool = False) -> Iterator[Input]:
    """Yield each recording, with folders and wav.scp lists expanded. Nothing is decoded yet."""
    items = list(items)
    for number, item in enumerate(items):
        if isinstance(item, str | os.PathLike):
            yield from _from_path(os.fsdecode(item), allow_pipes)
        else:
            name = f"audio[{number}]" if len(items) > 1 else None
            yield Input(name, partial(open_audio, item, rate, name or "audio"))


def segments_of(recordings: Iterable[Input]) -> Iterator[Input]:
    """Put the utterances of a Kaldi directory, named by their ids, in place of its recordings."""

    @lru_cache(1)  # a compressed file or a pipe is decoded once for all its utterances
    def open_recording(open_it: Callable[[], Audio]) -> Audio:
        return open_it()

    def open_segment(recording: Input, utterance: Utterance) -> Audio:
        audio = open_recording(recording.open)
        return View(audio, utterance.segment.channel, *utterance.times(len(audio) / RATE))

    for recording in recordings:
        if not recording.utterances:
            yield recording
        for utterance in recording.utterances:
            yield Input(utterance.id, partial(open_segment, recording, utterance))


def _from_path(name: str, allow_pipes: bool) -> list[Input]:
    path = existing_path(name)
    if not name or not os.path.isdir(path):
        return _from_wav_scp(path, allow_pipes) if path.suffix == ".scp" else [_file(name)]
    if os.path.isfile(path / "wav.scp"):
        return _from_data_dir(path, allow_pipes)
    return [_file(str(found)) for found in find_audio(path)] or [_failing(name, f"{name}: holds no audio files")]


def _from_data_dir(path: Path, allow_pipes: bool) -> list[Input]:
    try:
        utterances = utterances_by_recording(path)
    except (EmemeError, OSError) as error:
        return [_failing(str(path), str(error))]
    recordings = _from_wav_scp(path / "wav.scp", allow_pipes)
    return [each._replace(utterances=utterances[each.name]) for each in recordings if each.name in utterances]


def _from_wav_scp(path: Path, allow_pipes: bool) -> list[Input]:
    try:
        entries = read_table(path)
    except (EmemeError, OSError) as error:
        return [_failing(str(path), str(error))]
    return [Input(key, partial(_open_entry, key, entry, allow_pipes)) for key, entry in entries.items()]


def _open_entry(key: str, entry: str, allow_pipes: bool) -> Audio:
    return open_pipe(entry, key, allow_pipes) if entry.endswith("|") else AudioFile(entry)


def _file(name: str) -> Input:
    return Input(name, partial(AudioFile, name))


def _failing(name: str, message: str) -> Input:
    """Make an input that raises when it is opened, so that it counts as one failure in a batch."""

    def fail() -> Audio:
        raise EmemeError(message)

    return Input(name, fail)
