#!/usr/bin/env python3
"""Write the table that egs/custom needs for RAVDESS speech (Livingstone and Russo 2018), with EmoBox's six folds."""

import argparse
from pathlib import Path

from ememe.audio import find_audio
from ememe.errors import EmemeError, run_program
from ememe.files import write_text
from ememe.tables import csv_rows

EMOTIONS = ("neutral", "calm", "happy", "sad", "angry", "fearful", "disgust", "surprised")
SENTENCES = ("Kids are talking by the door.", "Dogs are sitting by the door.")
FOLDS = ((1, 11, 20, 21), (4, 10, 12, 14), (8, 9, 19, 23), (3, 5, 7, 24), (2, 15, 16, 18), (6, 13, 17, 22))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ravdess", type=Path)
    parser.add_argument("table", type=Path)
    arguments = parser.parse_args()
    # Some copies hold every file twice.
    paths = {path.stem: path for path in find_audio(arguments.ravdess) if path.match("03-01-0[1-8]-0?-0[12]-0?-??.*")}
    if not paths:
        raise EmemeError(f"{arguments.ravdess}: holds no RAVDESS speech such as 03-01-06-01-02-01-12.wav")
    rows: list[list[object]] = [["file", "speaker", "gender", "label", "text", "fold"]]
    for name, path in paths.items():
        _, _, emotion, _, sentence, _, actor = map(int, name.split("-"))
        fold = next(number for number, actors in enumerate(FOLDS, 1) if actor in actors)
        gender = "f" if actor % 2 == 0 else "m"
        rows.append([path.absolute(), f"{actor:02d}", gender, EMOTIONS[emotion - 1], SENTENCES[sentence - 1], fold])
    write_text(arguments.table, csv_rows(rows))


if __name__ == "__main__":
    run_program(main)
