#!/usr/bin/env python3
"""Put what egs/ready built into the package, in place of `ready`, `ready-large` and the voice network."""

import argparse
import shutil
from pathlib import Path

from ememe.errors import run_program
from ememe.pretrained import READY_MODELS
from ememe.recognition.storage import load
from ememe.segmenters.voices import NETWORK


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exp", type=Path, help="the recipe's exp folder")
    exp = parser.parse_args().exp
    for name in READY_MODELS:
        load(exp / name)  # nothing is removed unless both are whole
    shutil.copyfile(exp / "voices" / NETWORK.name, NETWORK)
    shutil.rmtree(READY_MODELS["ready"])
    shutil.copytree(exp / "ready", READY_MODELS["ready"], ignore=shutil.ignore_patterns(".*"))
    # In the package the two share one copy of the small encoder.
    shutil.copytree(exp / "ready-large", READY_MODELS["ready-large"], ignore=shutil.ignore_patterns(".*", "encoders"))


if __name__ == "__main__":
    run_program(main)
