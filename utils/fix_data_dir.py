#!/usr/bin/env python3
"""Sort a data directory, and drop the utterances that some table lacks. The old tables are kept in .backup."""

import argparse
import shutil
from pathlib import Path

from ememe.errors import run_program, say
from ememe.formats.kaldi import DataDir


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path)
    data = DataDir.read(parser.parse_args().dir, merge_repeats=True)
    fixed = data.subset(data.complete_utterances())
    fixed.path = data.path
    fixed.check()
    backup = back_up(data)
    fixed.write(data.path)
    kept = len(fixed.tables["utt2spk"])
    before = len(data.tables["utt2spk"])
    say(f"Kept {kept} of {before} utterances; the old tables are in {backup}")


def back_up(data: DataDir) -> Path:
    """Copy the tables into the first free folder of .backup/1, .backup/2, ..., and return it."""
    number = 1
    while (data.path / ".backup" / str(number)).exists():
        number += 1
    backup = data.path / ".backup" / str(number)
    backup.mkdir(parents=True)
    for name in data.tables:
        shutil.copy2(data.path / name, backup)
    return backup


if __name__ == "__main__":
    run_program(main)
