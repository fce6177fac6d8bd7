"""What users stored with the first release opens, and gives the answers that it gave then."""

import json
import shutil
from pathlib import Path

import pytest

import ememe
from ememe.recognition.storage import save
from tests.helpers import need_hub

FOLDER = Path(__file__).with_name("format1")
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
PAUSE = 3.96, 5.09  # of talk.flac; what lies inside it no longer gets a label


def check(recognizer, options, wanted):
    options = options | ({"words": FOLDER / options["words"]} if "words" in options else {})
    wanted = [r for r in wanted if not PAUSE[0] <= r["start"] < r["end"] <= PAUSE[1]]
    found = recognizer.predict(FOLDER / "talk.flac", **options)
    assert [(r["start"], r["end"], r["label"], r.get("text")) for r in found] == [
        (r["start"], r["end"], r["label"], r.get("text")) for r in wanted
    ]
    for ours, theirs in zip(found, wanted):
        assert ours["scores"] == pytest.approx(theirs["scores"], abs=0.005)


@pytest.mark.parametrize("name", ANSWERS)
def test_a_model_of_format_1_gives_the_same_answers(name):
    if name == "whisper-tiny":
        need_hub()
    recognizer = ememe.load(FOLDER / name)
    for call in ANSWERS[name]:
        check(recognizer, call["options"], call["results"])


def test_it_can_be_moved_and_saved_in_todays_format(tmp_path):
    moved = shutil.copytree(FOLDER / "own-encoder", tmp_path / "a+b c")
    save(ememe.load(moved), tmp_path / "again")
    for folder in (moved, tmp_path / "again"):
        check(ememe.load(folder), {}, ANSWERS["own-encoder"][0]["results"])
