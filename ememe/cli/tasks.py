"""The recordings of `ememe predict` as tasks: which there are, which an earlier run has done, and doing one.

An outcome depends on its task alone. So no output depends on which job did the work, or in which run.
"""

import os
import traceback
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, starmap
from pathlib import Path
from typing import NamedTuple

from ememe.audio import RATE
from ememe.audio.inputs import Input
from ememe.cli.layouts import Layout, OwnFile
from ememe.cli.outcomes import Outcome, Store
from ememe.cli.output import Outputs
from ememe.errors import BUG, EmemeError, collected_notes, say
from ememe.files import FileState, file_state
from ememe.formats.stamps import digest_of
from ememe.models.arrays import join_groups
from ememe.pretrained import JOB_VARIABLE
from ememe.recognition.prediction import Predictor

PIPED_BYTES = 1_000_000  # a guess, for a recording that has no size


class Shard(NamedTuple):
    number: int = 1  # counted from 1
    total: int = 1

    def takes(self, name: str) -> bool:
        """A name alone decides, so that files which arrive between two shards' starts move no others."""
        return self.total == 1 or int(digest_of(name), 16) % self.total == self.number - 1


class Task(NamedTuple):
    """Recordings that are labelled in one go. There are several only where one's results depend on those before."""

    numbers: list[int]  # of its recordings, in the batch
    key: int  # a digest of all that its outcomes depend on
    recordings: list[Input]
    own_files: list[list[OwnFile]]


@dataclass
class Labeller:
    """Does tasks. Each job has a copy."""

    predictor: Predictor
    store: Store | None
    force: bool
    job: int = 0  # a worker's number, from 1

    def warm_up(self) -> None:
        if self.job:
            os.environ[JOB_VARIABLE] = str(self.job)
        self.predictor.warm_up()

    def do(self, task: Task) -> list[Outcome]:
        outcomes = [self._label(*pair) for pair in zip(task.recordings, task.own_files)]
        if self.store:
            self.store.write(task.key, outcomes)
        return outcomes

    def _label(self, recording: Input, own_files: list[OwnFile]) -> Outcome:
        name, outputs = str(recording.name), Outputs(self.force, tag=self.store.tag if self.store else "")
        with collected_notes() as notes:
            try:
                audio = recording.open()
                results = self.predictor.timeline(audio, name, recording.utterances)
                for file in own_files:
                    outputs.write(file.path, file.content(name, audio, results, self.predictor))
            except EmemeError as error:
                return failure(recording, str(error), notes)
            except OSError, MemoryError:  # such as a full disk, at which all others would fail too
                raise
            except Exception:
                say(traceback.format_exc())
                return failure(recording, f"{name}: {BUG}", notes)
        if not results:
            notes.append(f"no speech was found in {name}")
        duration, states = len(audio) / RATE, _states(own_files)
        return Outcome(name, results, duration, recording.is_path, notes, None, outputs.failed, states)


def failure(recording: Input, error: str, notes: Sequence[str] = ()) -> Outcome:
    return Outcome(str(recording.name), is_path=recording.is_path, notes=list(notes), error=error)


def _states(files: list[OwnFile]) -> list[FileState]:
    """Describe outputs by size and time of writing, which chmod leaves alone."""
    return [(file_state(file.path) or [])[:2] for file in files]


class Plan:
    """A shard's tasks. Each is made when it is needed, so that a large batch takes little more memory than its names.

    `options` is JSON of all that the results of every recording depend on.
    """

    def __init__(
        self, recordings: Sequence[Input], layouts: list[Layout], shard: Shard, labeller: Labeller, options: object
    ) -> None:
        self._recordings = recordings  # of all shards
        self._layouts = layouts
        self._shard = shard
        self._groups = _sharing_speakers(recordings) if labeller.predictor.pipeline.keeps_adapting else {}
        self.keys = array("Q")
        self._is_due = bytearray()
        self.count = self.count_due = self.bytes = self.bytes_due = 0  # of the shard's recordings
        common = digest_of(options)
        for numbers in self._numbers():
            self._add(self._task(numbers, 0), labeller, common)

    def _add(self, task: Task, labeller: Labeller, common: str) -> None:
        states = [recording.file_states() for recording in task.recordings]
        named = [(each.name, each.source, repr(each.utterances)) for each in task.recordings]
        given = [labeller.predictor.given_for(each.name) for each in task.recordings]
        shown = [(file.path.name, file.title) for files in task.own_files for file in files]
        key = int(digest_of([common, named, states, given, shown]), 16)
        # A pipe may have changed unseen, and so may what is given for a lone recording.
        may_reuse = len(self._recordings) > 1 and all(states)
        stored = labeller.store.read(key, task.recordings) if labeller.store and may_reuse else []
        is_done = bool(stored) and all(
            not outcome.error and not outcome.is_set_aside and outcome.file_states == _states(files)
            for outcome, files in zip(stored, task.own_files)
        )
        size = sum(sum(size for size, *_ in own) if own else PIPED_BYTES for own in states)
        self.keys.append(key)
        self._is_due.append(not is_done)
        self.count += len(task.numbers)
        self.bytes += size
        if not is_done:
            self.count_due += len(task.numbers)
            self.bytes_due += size

    def tasks(self) -> Iterator[tuple[Task, int]]:
        """Yield each task, and whether it is still to be done."""
        return zip(map(self._task, self._numbers(), self.keys), self._is_due)

    def due(self) -> Iterator[Task]:
        return starmap(self._task, compress(zip(self._numbers(), self.keys), self._is_due))

    def due_files(self) -> Iterator[Path]:
        """Return the files that the jobs will write."""
        return (file.path for task in self.due() for files in task.own_files for file in files)

    def _numbers(self) -> Iterator[list[int]]:
        for number, recording in enumerate(self._recordings):
            numbers = self._groups.get(number, [number])
            if number == numbers[0] and self._shard.takes(str(recording.name)):
                yield numbers

    def _task(self, numbers: list[int], key: int) -> Task:
        own_files = [[file for layout in self._layouts for file in layout.own_files(number)] for number in numbers]
        return Task(numbers, key, [self._recordings[number] for number in numbers], own_files)


def _sharing_speakers(recordings: Sequence[Input]) -> dict[int, list[int]]:
    """Group the recordings that Kaldi's speakers link. Return each one's group, by their numbers."""
    groups: dict[int, list[int]] = {}
    firsts: dict[str, int] = {}  # each speaker's first recording
    for number, recording in enumerate(recordings):
        for speaker in filter(None, {utterance.speaker for utterance in recording.utterances}):
            join_groups(groups, number, firsts.setdefault(speaker, number))
    for number in firsts.values():
        groups[number].sort()
    return groups
