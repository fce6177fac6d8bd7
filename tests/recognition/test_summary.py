"""Speakers and numbers in every format, and the summary."""

import csv
import io

import numpy as np
import pytest

from ememe.audio import AudioArray, write_wav
from ememe.cli.picture import picture
from ememe.formats import timelines
from ememe.formats.textgrid import read_textgrid
from ememe.recognition.summary import summarise
from tests.helpers import EMEME, RATE, run, speech


def result(speaker, start, end, anger, **more):
    scores = {"anger": anger, "neutral": round(1 - anger, 6)}
    label = max(scores, key=scores.get)
    return {"file": "a", "speaker": speaker, "start": start, "end": end, "label": label, "scores": scores} | more


CALL = [
    result("Ann", 0.0, 4.0, 0.0, values={"arousal": -0.5}),
    result("Bob", 1.0, 2.0, 0.2, values={"arousal": 0.0}),
    result("Ann", 4.0, 5.0, 0.9, values={"arousal": 1.0}),
    result("Ann", 5.0, 6.0, 0.7, values={"arousal": 1.0}),
    result("Ann", 8.0, 10.0, 0.6, values={"arousal": 0.5}),
]
NUMBERS_ONLY = [each | {"label": None, "scores": {}} for each in CALL]


def test_the_summary_has_each_speakers_shares_means_and_strongest_episode():
    ann, bob, silent = summarise([*CALL, result("Bob", 3.0, 9.0, 1.0, provisional=True)], files=["a", "b"])
    assert list(ann.values()) == ["a", "Ann", 8.0, 0.5, 0.5, 0.125, "anger", 4.0, 6.0, 0.8]
    assert (bob["seconds"], bob["share(neutral)"], bob["strongest"]) == (1.0, 1.0, None)
    assert silent == dict.fromkeys(ann) | {"file": "b", "seconds": 0.0}
    assert summarise(NUMBERS_ONLY)[0] == {"file": "a", "speaker": "Ann", "seconds": 8.0, "mean(arousal)": 0.125}


@pytest.mark.parametrize("results", [CALL, NUMBERS_ONLY])
def test_every_format_carries_speakers(results, tmp_path):
    classes = list(results[0]["scores"])
    table = timelines.CsvTimeline(classes, ["arousal"], with_text=False)
    alone = {key: value for key, value in results[0].items() if key != "speaker"}
    texts = {kind: timelines.as_text(kind, results, "a", 10.0) for kind in ("jsonl", "rttm", "textgrid")}
    texts["csv"] = table.add([alone]) + table.add(results) + table.add([alone]) + table.finish()
    (tmp_path / "textgrid").write_text(texts["textgrid"])
    rows = list(csv.DictReader(io.StringIO(texts["csv"])))
    assert [row["speaker"] for row in rows] == ["", "Ann", "Bob", "Ann", "Ann", "Ann", ""]
    assert rows[1]["value(arousal)"] == "-0.5"
    assert [line.split()[6] for line in texts["rttm"].splitlines()] == [each["speaker"] for each in results]
    tiers = read_textgrid(tmp_path / "textgrid")
    assert tiers["bob arousal"] == [(1.0, 2.0, "0.000")]
    assert tiers.get("bob") == ([(1.0, 2.0, "neutral")] if classes else None)
    assert b">Bob<" in picture(AudioArray(np.ones(10 * RATE) / 2, RATE), results, classes, "svg")


def test_the_command_summarises_files_without_speech_too(model, tmp_path):
    write_wav(tmp_path / "a.wav", [speech("anger")])
    write_wav(tmp_path / "b.wav", [np.zeros(RATE, np.float32)])
    line = [*EMEME, "predict", "--model", model, "a.wav", "b.wav", "--summary"]
    run(*line, "summary.csv", cwd=tmp_path)
    rows = list(csv.DictReader((tmp_path / "summary.csv").read_text().splitlines()))
    assert [row["file"] for row in rows] == ["a.wav", "b.wav"] and rows[1]["seconds"] == "0.0"
    run(*line, "summary.csv", cwd=tmp_path)
    (tmp_path / "mine.csv").write_text("file,speaker,seconds,label\na.wav,Ann,1.0,joy\n")
    assert "would be overwritten" in run(*line, "mine.csv", cwd=tmp_path, ok=False).said
