"""What users stored with earlier releases opens, and gives the answers that it gave then."""

import json
import shutil
from pathlib import Path

import pytest
from scipy.stats import gmean

import ememe
from ememe.recognition.storage import save
from tests.helpers import need_hub

HERE = Path(__file__).parent
TALK = HERE / "format1" / "talk.flac"
PAUSE = 3.96, 5.09  # of the talk
ANSWERS = {
    f"{folder}/{name}": calls
    for folder in ("format1", "format2")
    for name, calls in json.loads((HERE / folder / "answers.json").read_text()).items()
}


def pooled_scores(rows):
    seconds = [row["end"] - row["start"] for row in rows]
    means = {name: gmean([row["scores"][name] for row in rows], weights=seconds) for name in rows[0]["scores"]}
    return {name: mean / sum(means.values()) for name, mean in means.items()}


def words_within(row, ctm):
    words = [line.split()[2:] for line in ctm.read_text().splitlines()]
    return " ".join(word for at, length, word in words if row["start"] <= float(at) + float(length) / 2 < row["end"])


def check(recognizer, model):
    for call in ANSWERS[model]:
        options, wanted = call["options"], call["results"]
        if "words" in options:
            options = options | {"words": TALK.with_name(options["words"])}
        if model.startswith("format1"):  # the first release also labelled a unit that held no speech
            wanted = [r for r in wanted if not PAUSE[0] <= r["start"] < r["end"] <= PAUSE[1]]
        if "words" in options and "text" not in wanted[0]:  # those releases gave episodes no text
            wanted = [row | {"text": words_within(row, options["words"])} for row in wanted]
        found = recognizer.predict(TALK, **options)
        assert [(r["start"], r["end"], r["label"], r.get("text")) for r in found] == [
            (r["start"], r["end"], r["label"], r.get("text")) for r in wanted
        ], options
        for ours, theirs in zip(found, wanted):
            rows = [ours]
            if options.get("unit", recognizer.unit) == "episode":  # those releases gave all its rows the same scores
                rows = [row for row, old in zip(found, wanted) if old["scores"] == theirs["scores"]]
            assert pooled_scores(rows) == pytest.approx(theirs["scores"], abs=0.005), options
            assert ours.get("values", {}) == pytest.approx(theirs.get("values", {}), abs=0.005), options


@pytest.mark.parametrize("model", ANSWERS)
def test_a_released_model_gives_the_same_answers(model):
    if model.endswith("whisper-tiny"):
        need_hub()
    check(ememe.load(HERE / model), model)


@pytest.mark.parametrize("model", ["format1/own-encoder", "format2/own-encoder", "format2/started"])
def test_it_can_be_moved_and_saved_in_todays_format(model, tmp_path):
    moved = shutil.copytree(HERE / model, tmp_path / "a+b c")
    recognizer = ememe.load(moved)
    save(recognizer, tmp_path / "again")
    if model.startswith("format2"):  # it finds its encoder inside its own folder; format 1 keeps the path
        for each in recognizer.featurizer.sets.values():
            each.export(tmp_path / "again")
    for folder in (moved, tmp_path / "again"):
        check(ememe.load(folder), model)
