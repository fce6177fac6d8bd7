#!/usr/bin/env python3
"""Copy some utterances of a data directory, with all that its tables say of them."""

import argparse
from pathlib import Path

from ememe.errors import EmemeError, run_program, say
from ememe.kaldi.datadir import DataDir
from ememe.text import numbered_lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--utt-list", type=Path, metavar="FILE", help="utterance ids, first on each line")
    which.add_argument("--spk-list", type=Path, metavar="FILE", help="speaker ids, first on each line")
    which.add_argument("--first", type=int, metavar="N", help="the first N utterances")
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    arguments = parser.parse_args()
    data = DataDir.read(arguments.source)
    data.check()
    chosen = sorted(data.tables["utt2spk"])[: max(arguments.first or 0, 0)]
    if path := arguments.utt_list or arguments.spk_list:
        known = data.spk2utt() if arguments.spk_list else {key: key for key in data.tables["utt2spk"]}
        for number, line in numbered_lines(path):
            if line.split()[0] not in known:
                raise EmemeError(f"{path}:{number}: {line.split()[0]!r} is not in {arguments.source}; correct the id")
            chosen += known[line.split()[0]].split()
    data.subset(chosen).write_new(arguments.target)
    say(f"Wrote {len(set(chosen))} utterances to {arguments.target}")


if __name__ == "__main__":
    run_program(main)
