#!/usr/bin/env python3
"""Join data directories. A table is kept if all of them have it."""

import argparse
from pathlib import Path

from ememe.errors import run_program, say
from ememe.formats.kaldi import DataDir, combine


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", type=Path)
    parser.add_argument("sources", type=Path, nargs="+")
    arguments = parser.parse_args()
    sources = [DataDir.read(path) for path in arguments.sources]
    for source in sources:
        source.check()
    combined = combine(sources)
    combined.write_new(arguments.target)
    all_names = set().union(*(source.tables for source in sources))
    for name in sorted(all_names - {*combined.tables, "spk2utt"}):
        say(f"Left out {name}, which some directories lack")
    say(f"Wrote {len(combined.tables['utt2spk'])} utterances to {arguments.target}")


if __name__ == "__main__":
    run_program(main)
