#!/usr/bin/env python3
"""Copy some utterances of a data directory, with all that its tables say of them."""

from collections.abc import Container
from pathlib import Path

from ememe.errors import EmemeError, run_program, say
from ememe.formats.kaldi import DataDir
from ememe.formats.text import numbered_lines
from ememe.settings import Parser


def main() -> None:
    parser = Parser(description=__doc__)
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--utt-list", type=Path, metavar="FILE", help="utterance ids, first on each line")
    which.add_argument("--spk-list", type=Path, metavar="FILE", help="speaker ids, first on each line")
    which.add_argument("--first", type=int, metavar="N", help="the first N utterances")
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    arguments = parser.parse_args()
    data = DataDir.read(arguments.source)
    data.check()
    if arguments.spk_list:
        spk2utt = data.spk2utt()
        chosen: set[str] = set()
        for speaker in read_ids(arguments.spk_list, spk2utt, data):
            chosen.update(spk2utt[speaker].split())
    elif arguments.utt_list:
        chosen = read_ids(arguments.utt_list, data.tables["utt2spk"], data)
    else:
        chosen = set(sorted(data.tables["utt2spk"])[: max(arguments.first, 0)])
    data.subset(chosen).write_new(arguments.target)
    say(f"Wrote {len(chosen)} utterances to {arguments.target}")


def read_ids(path: Path, known: Container[str], data: DataDir) -> set[str]:
    """Read the first word of each line, which must be one of the known ids."""
    ids = set()
    for number, line in numbered_lines(path):
        key = line.split()[0]
        if key not in known:
            raise EmemeError(f"{path}:{number}: {key!r} is not in {data.path}; correct the id")
        ids.add(key)
    return ids


if __name__ == "__main__":
    run_program(main)
