#!/usr/bin/env python3
"""Split a data directory into DIR/splitN/1 to DIR/splitN/N, keeping each speaker in one part."""

import argparse
from pathlib import Path

from ememe.errors import run_program, say
from ememe.formats.kaldi import DataDir


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--per-utt", action="store_true", help="let a speaker be in several parts")
    parser.add_argument("dir", type=Path)
    parser.add_argument("count", type=int, metavar="N")
    arguments = parser.parse_args()
    data = DataDir.read(arguments.dir)
    data.check()
    suffix = "utt" if arguments.per_utt else ""
    folder = arguments.dir / f"split{arguments.count}{suffix}"
    for number, part in enumerate(data.split(arguments.count, by_speaker=not arguments.per_utt), 1):
        part.write(folder / str(number))
    say(f"Wrote {arguments.count} parts to {folder}")


if __name__ == "__main__":
    run_program(main)
