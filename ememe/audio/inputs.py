"""The recordings that a user names: files, arrays, folders, wav.scp lists and Kaldi directories."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from ememe.audio import RATE, SUFFIXES, Audio, AudioFile, AudioLike, existing_path, is_batch, open_audio, open_pipe
from ememe.audio.paths import audio_names
from ememe.audio.recordings import View
from ememe.errors import EmemeError
from ememe.files import FileState, file_state
from ememe.formats.kaldi import Utterance, read_table, utterances_by_recording


class Input(NamedTuple):
    """A recording that is not opened yet, so that a batch can report a bad one and go on."""

    name: str | None  # a path, a wav.scp key, or None for a lone recording in memory
    source: Any  # such as a path or a command
    opener: Callable[[Any], Audio] = AudioFile
    utterances: Sequence[Utterance] = ()  # where a Kaldi directory says who speaks, or when

    @property
    def is_path(self) -> bool:
        """Whether its name is its path, and no key of a wav.scp."""
        return self.name == self.source

    def open(self) -> Audio:
        return self.opener(self.source)

    def file_states(self) -> list[FileState]:
        """Describe its file, or the audio files that its command names. If any is a pipe or missing, there are none."""
        names = [self.source]
        if self.opener is not AudioFile:
            names = [word for word in re.split(r"[\s'\"|<=]", self.source) if word.lower().endswith(SUFFIXES)]
        states = [state for name in names if (state := file_state(existing_path(name)))]
        return states if len(states) == len(names) else []


def as_batch(audio: Any) -> Sequence[AudioLike]:
    """Return the recordings that Python code hands over: one, a list, or such as `Path.glob` or a column of names."""
    has_objects = getattr(getattr(audio, "dtype", None), "kind", "") in ("O", "U", "T") and not isinstance(audio, str)
    if has_objects or (isinstance(audio, Iterator | Set) and not hasattr(audio, "read")):
        return list(audio)
    return audio if is_batch(audio) else [audio]


def inputs(items: Iterable[AudioLike], rate: float | None = None, allow_pipes: bool = False) -> Iterator[Input]:
    """Yield each recording, with folders and wav.scp lists expanded. Nothing is decoded yet."""
    items = list(items)
    for number, item in enumerate(items):
        if isinstance(item, str | os.PathLike):
            yield from _from_path(os.fsdecode(item), allow_pipes)
        else:
            name = f"audio[{number}]" if len(items) > 1 else None
            yield Input(name, item, partial(open_audio, rate=rate, name=name or "audio"))


def segments_of(recordings: Iterable[Input]) -> Iterator[Input]:
    """Put the utterances of a Kaldi directory, named by their ids, in place of its recordings."""

    @lru_cache(1)  # a compressed file or a pipe is decoded once for all its utterances
    def open_recording(opener: Callable[[Any], Audio], source: Any) -> Audio:
        return opener(source)

    def open_segment(recording: Input, utterance: Utterance) -> Audio:
        audio = open_recording(recording.opener, recording.source)
        return View(audio, utterance.segment.channel, *utterance.times(len(audio) / RATE))

    for recording in recordings:
        if not recording.utterances:
            yield recording
        for utterance in recording.utterances:
            yield Input(utterance.id, utterance, partial(open_segment, recording))


def _from_path(name: str, allow_pipes: bool) -> list[Input]:
    path = existing_path(name)
    if not name or not os.path.isdir(path):
        return _from_wav_scp(path, allow_pipes) if path.suffix == ".scp" else [Input(name, name)]
    if os.path.isfile(path / "wav.scp"):
        return _from_data_dir(path, allow_pipes)
    return [Input(found, found) for found in audio_names(path)] or [_failing(name, f"{name}: holds no audio files")]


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
    return [
        Input(key, entry, partial(open_pipe, name=key, allowed=allow_pipes) if entry.endswith("|") else AudioFile)
        for key, entry in entries.items()
    ]


def _failing(name: str, message: str) -> Input:
    """Make an input that raises when it is opened, so that it counts as one failure in a batch."""
    return Input(name, "", partial(_fail, message))


def _fail(message: str, _source: str) -> Audio:
    raise EmemeError(message)
