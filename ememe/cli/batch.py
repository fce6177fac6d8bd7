"""What commands on many files share: a bad file is reported and the rest go on, and output is whole or absent."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from tqdm import tqdm

from ememe.audio import SUFFIXES
from ememe.errors import EmemeError, say
from ememe.files import replacing
from ememe.inputs import Input, inputs


class Batch:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.items = list(inputs(arguments.files, allow_pipes=arguments.allow_pipes))
        self.failed = 0
        if output := arguments.output:
            read = [*arguments.files, getattr(arguments, "words", None) or ""]
            is_input = any(os.path.realpath(name) == os.path.realpath(output) for name in read)
            if output.suffix.lower() in SUFFIXES or (is_input and not output.is_dir()):
                raise EmemeError(
                    f"--output {output}: is audio or an input, and would be overwritten; name another file"
                )

    def __iter__(self) -> Iterator[Input]:
        return iter(tqdm(self.items, unit="file", leave=False, delay=2, disable=None))

    @contextmanager
    def attempt(self) -> Iterator[None]:
        try:
            yield
        except EmemeError as error:
            self.failed += 1
            if self.failed == len(self.items):
                raise  # with no result at all, an earlier output is left alone
            say(f"error: {error}")

    def status(self) -> int:
        if self.failed:
            say(f"{self.failed} of {len(self.items)} recordings failed; the others were written")
        return int(self.failed > 0)


def format_of(arguments: argparse.Namespace, formats: tuple[str, ...]) -> str:
    suffix = arguments.output.suffix.lower()[1:] if arguments.output else ""
    return arguments.format or (suffix if suffix in formats else formats[0])


@contextmanager
def writing(path: Path | None) -> Iterator[BinaryIO]:
    if path is None or str(path) == "-":
        yield sys.stdout.buffer
    else:
        with replacing(path) as temporary, temporary.open("wb") as file:
            yield file


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")  # a file's name need not be UTF-8


def short_names(names: list[str]) -> dict[str, str]:
    """An id without white space for each recording: its file's stem, or more of its path where stems repeat."""
    files = [name for name in names if "/" in name or Path(name).suffix.lower() in SUFFIXES]  # not keys of a wav.scp
    root = os.path.commonpath([os.path.dirname(os.path.abspath(name)) for name in files]) if files else ""
    stems = {name: Path(name).stem for name in files}
    if len(set(stems.values())) < len(stems):
        stems = {name: os.path.relpath(name, root) for name in files}
    found, taken = {}, set()
    for name in dict.fromkeys(names):
        short = "_".join(stems.get(name, name).replace("/", " ").split())
        while short in taken:
            short += "_"
        found[name] = short
        taken.add(short)
    return found
