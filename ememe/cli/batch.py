"""Commands on many files: a bad file is reported, and the rest go on."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ememe.audio import SUFFIXES, existing_path
from ememe.audio.inputs import Input, inputs, segments_of
from ememe.errors import EmemeError, say
from ememe.formats.kaldi import read_table


class Batch:
    """The recordings that a command's FILE arguments name, or with `by_segment` a Kaldi directory's utterances."""

    def __init__(self, files: list[str], allow_pipes: bool, by_segment: bool = False) -> None:
        recordings = inputs(files, allow_pipes=allow_pipes)
        self._files = files
        self._items = list(segments_of(recordings) if by_segment else recordings)
        self._failed = 0

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Input]:
        if len(self) == 1 or sys.stderr is None:
            return iter(self._items)
        from tqdm import tqdm  # slow to import, beside the work on one file

        return iter(tqdm(self._items, unit="file", leave=False, delay=2, disable=None))

    @contextmanager
    def attempt(self, on_error: Callable[[EmemeError], None] | None = None) -> Iterator[None]:
        """Report an error in one recording, and go on with the next."""
        try:
            yield
        except EmemeError as error:
            self._failed += 1
            if self._failed == len(self):
                raise  # with no result at all, an earlier output is left alone
            say(f"error: {error}")
            if on_error:
                on_error(error)

    def exit_status(self) -> int:
        if not self._failed:
            return 0
        say(f"{self._failed} of {len(self)} recordings failed; the others were written")
        return 1

    def input_files(self) -> Iterator[Path]:
        """Yield what may be read for the batch: the recordings, Kaldi's tables, and what those list."""
        yield from (existing_path(str(item.name)) for item in self._items)
        for path in map(existing_path, self._files):
            yield path
            if os.path.isdir(path):
                yield from (path / table for table in ("wav.scp", "segments", "utt2spk", "reco2channel"))
                path /= "wav.scp"
            if path.suffix == ".scp" and os.path.isfile(path):
                with suppress(EmemeError, OSError):  # it is reported when its turn comes
                    yield from map(existing_path, read_table(path).values())

    def short_names(self) -> dict[str, str]:
        """Give each recording an id without white space: its file's stem, or more of its path where stems repeat."""
        names = [str(item.name) for item in self._items]
        files = [name for name in names if os.path.dirname(name) or Path(name).suffix.lower() in SUFFIXES]  # no keys
        stems = {name: Path(name).stem for name in files}
        if len(set(stems.values())) < len(stems):
            paths = {name: Path(os.path.abspath(name)).parts for name in files}
            shared = len(os.path.commonprefix([parts[:-1] for parts in paths.values()]))
            stems = {name: " ".join(parts[shared:]).replace(":\\", "") for name, parts in paths.items()}  # of a drive
        ids = {}
        taken = set()
        for name in dict.fromkeys(names):
            short = "_".join(stems.get(name, name).replace("/", " ").split())
            while short in taken:
                short += "_"
            ids[name] = short
            taken.add(short)
        return ids
