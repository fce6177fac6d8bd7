#!/usr/bin/env python3
"""Sort a data directory, and drop the utterances that some table lacks. The old tables are kept in .backup."""

import argparse
import shutil
from itertools import count
from pathlib import Path

from ememe.errors import run_program, say
from ememe.kaldi.datadir import DataDir


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path)
    data = DataDir.read(parser.parse_args().dir, merge_repeats=True)
    fixed = data.subset(data.complete_utterances())
    fixed.path = data.path
    fixed.check()
    backup = next(path for number in count(1) if not (path := data.path / ".backup" / str(number)).exists())
    backup.mkdir(parents=True)
    for name in data.tables:
        shutil.copy2(data.path / name, backup)
    fixed.write(data.path)
    kept, before = (len(each.tables["utt2spk"]) for each in (fixed, data))
    say(f"Kept {kept} of {before} utterances; the old tables are in {backup}")


if __name__ == "__main__":
    run_program(main)
