#!/usr/bin/env python3
"""Check that a data directory is whole, consistent, and sorted as Kaldi's programs need."""

import argparse
from pathlib import Path

from ememe.errors import run_program, say
from ememe.formats.kaldi import DataDir


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path)
    data = DataDir.read(parser.parse_args().dir)
    data.validate()
    say(f"{data.path} is valid: {len(data.tables['utt2spk'])} utterances")


if __name__ == "__main__":
    run_program(main)
