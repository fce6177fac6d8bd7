#!/usr/bin/env python3
"""Write RAVDESS's speech as a table, for other programs. egs/custom reads the folder itself with conf/ravdess.toml."""

import argparse
from pathlib import Path

from ememe.corpora.custom.label_table import read_named_files
from ememe.corpora.custom.labelled_spans import with_speaker_table
from ememe.errors import run_program
from ememe.files import write_text
from ememe.formats.tables import csv_rows
from ememe.recipe.config import DEFAULTS, read_conf

CONF = Path(__file__).absolute().parents[1] / "egs" / "custom" / "conf" / "ravdess.toml"
COLUMNS = ("file", "speaker", "gender", "label", "text", "fold")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ravdess", type=Path)
    parser.add_argument("table", type=Path)
    arguments = parser.parse_args()
    settings = DEFAULTS | read_conf(CONF).settings
    spans = with_speaker_table(read_named_files(arguments.ravdess, settings).spans, Path(settings["corpus.speakers"]))
    rows = [[getattr(span, column) for column in COLUMNS] for span in spans]
    write_text(arguments.table, csv_rows([COLUMNS, *rows]))


if __name__ == "__main__":
    run_program(main)
