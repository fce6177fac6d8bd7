import csv
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile

import ememe
from ememe.audio.inputs import inputs
from ememe.corpora.custom import read_custom
from ememe.recipe.config import DEFAULTS
from ememe.recognition.recognizer import ScoringOptions
from ememe.recognition.words import WordSource
from ememe.web.label_app import Session
from ememe.web.label_clips import ClipFinder, Order
from ememe.web.label_table import LabelTable, Row
from tests.helpers import EMEME, ENVIRONMENT, RATE, recipe, results, run
from tests.web.servers import MARKUP, fits_a_phone, is_playing, running, two_sided_call, wait_until


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """Three calls, named as a telephone system names them, and one recording of one side."""
    folder = tmp_path_factory.mktemp("team") / "calls"
    folder.mkdir()
    for number in range(3):
        call = two_sided_call(["anger", "sadness"], ["sadness", "anger"], seed=10 * number)
        soundfile.write(folder / f"+4930{number}.wav", call, RATE)
    soundfile.write(folder / "mono.wav", two_sided_call(["anger", "sadness"], ["anger"] * 3, seed=50)[:, 0], RATE)
    return folder


def rows_of(table):
    with table.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_labelling_goes_on_across_a_restart(page, two_class_model, calls, tmp_path):
    table = tmp_path / "labels.csv"
    before = f"label,note,file,speaker,channel,start,end\r\njoy,mine,{calls}/mono.wav,anna,,0,2.9"
    table.write_bytes(before.encode())
    command = ("label", calls, "-o", table, "--model", two_class_model)

    def press(key, progress):
        page.keyboard.press(key)
        page.get_by_text(progress).wait_for()
        return page.inner_text("#source")

    with running(*command) as server:
        wait_until(lambda: server.call("/state").body["left"] == 13)
        page.goto(server.url)
        first = press("Shift", "1 labelled · 0 skipped · 13 left")
        page.keyboard.press("Space")
        wait_until(lambda: is_playing(page))
        second = press("1", "2 labelled")
        assert press("u", "1 labelled") == first and len(rows_of(table)) == 1
        assert press("2", "2 labelled") == second != first
        press("s", "1 skipped")
        page.keyboard.press("n")
        page.keyboard.type(f"={MARKUP}")
        current = press("Enter", "3 labelled")
        server.process.kill()
    assert table.read_bytes().startswith(before.encode())
    assert [row["label"] for row in rows_of(table)] == ["joy", "sadness", "<none>", f"'={MARKUP}"]

    with running(*command, port=server.port) as server:
        wait_until(lambda: server.call("/state").body["left"] == 10)
        assert press("4", "4 labelled · 1 skipped · 9 left") != current  # the page that was left open
        page.reload()
        page.get_by_text("4 labelled").wait_for()
        counts = [text.split("\n") for text in page.locator("#classes button").all_inner_texts()]
        assert counts == [["1", "anger", "0"], ["2", "sadness", "1"], ["3", "joy", "1"], ["4", f"={MARKUP}", "2"]]
        assert page.locator("img").count() == 0 and fits_a_phone(page)

        clip = server.call("/state").body["clip"]["id"]
        answer = json.dumps({"clip": clip, "label": "anger"})
        assert server.call("/answer", answer, Origin="http://other.example").status == 403
        assert server.call(f"/clips/{clip}", Host="rebound.example").status == 403
        for path in (f"/clips/{table}", "/clips/..%2F..%2Flabels.csv", "/clips/mono.wav"):
            assert server.call(path).status == 404
        for label in ("", "a\0b", "x" * 61, "<none>", 5):
            assert server.call("/answer", json.dumps({"clip": clip, "label": label})).status == 400
        assert [server.call("/answer", answer).status for _ in range(2)] == [200, 409]
    corpus = read_custom(table, tmp_path / "decoded", DEFAULTS)
    assert sorted(corpus.votes["label"]) == [f"={MARKUP}", f"={MARKUP}", "anger", "joy", "sadness"]


def test_the_table_trains_wherever_it_was_saved(two_class_model, calls, tmp_path):
    table = tmp_path / "elsewhere/labels.csv"
    truth = ememe.load(two_class_model).predict(calls)
    labels = {(Path(each["file"]).name, round(each["start"], 3)): each["label"] for each in truth}
    with running("label", "calls", "-o", table, "--model", two_class_model, cwd=calls.parent) as server:
        wait_until(lambda: server.call("/state").body["left"] == len(truth))
        while clip := server.call("/state").body["clip"]:
            server.call("/answer", json.dumps({"clip": clip["id"], "label": labels[clip["name"], clip["start"]]}))
    assert {row["channel"] for row in rows_of(table)} == {"ch0", "ch1", ""}
    recipe("custom", tmp_path / "work", "--corpus", table, "--feats", "batliner", "--set", "train.speed_change=0")
    (score,) = results(tmp_path / "work").query("level == 'unit'").itertuples()
    assert score.n == len(truth) and score.uar > 75
    assert "stands in for a speaker" in (tmp_path / "work/exp/final/README.md").read_text()
    assert len(ememe.load(tmp_path / "work/exp/final").predict(calls / "+49300.wav")) == 4  # not one for each side


@pytest.mark.parametrize("place", ["here", "elsewhere", "redirected"])
def test_the_table_of_predict_is_a_corpus(place, two_class_model, calls, tmp_path):
    folder = Path(shutil.copytree(calls, tmp_path / "calls"))
    table = folder / "t.csv" if place == "here" else tmp_path / "t.csv"
    line = [*EMEME, "predict", "--model", two_class_model, "--format", "csv", "."]
    if place == "redirected":
        with table.open("w") as file:
            subprocess.run(line, stdout=file, env=ENVIRONMENT, cwd=folder, check=True)
    else:
        run(*line, "-o", os.path.relpath(table, folder), cwd=folder)
    lines = table.read_text().splitlines(keepends=True)
    table.write_text("".join([lines[0], lines[1].replace(",anger,", ",,"), *lines[2:]]))

    corpus = read_custom(table, tmp_path / "decoded", DEFAULTS)
    assert len(corpus.utterances) == 13 and corpus.utterances["speaker"].nunique() == 7
    assert sorted(corpus.recordings["channel"]) == [-1, 0, 0, 0, 1, 1, 1] and not corpus.info.speakers_are_known
    rated = read_custom(table, tmp_path / "decoded", DEFAULTS | {"corpus.targets": ["arousal"]})
    assert len(rated.utterances) == 14


def test_a_spreadsheets_table_keeps_its_rows_and_its_original(tmp_path):
    path = tmp_path / "labels.csv"
    original = "File;Start (ms);End (ms);Label;Notiz\r\na.wav;500;1500;müde;'=1+1\r\n".encode("utf-16")
    path.write_bytes(original)
    table = LabelTable(path)
    assert path.read_bytes() == original and table.counts() == {"müde": 1}
    line = table.add(Row(str(tmp_path / "-b.wav"), "bo", "", None, None, "joy"))
    assert (tmp_path / "labels.csv.bak").read_bytes() == original
    assert path.read_text("utf-8").splitlines() == [
        "file,speaker,channel,start,end,label,Notiz",
        "a.wav,unknown:a.wav,,0.5,1.5,müde,'=1+1",
        "./-b.wav,bo,,,,joy,",
    ]
    with path.open("a") as file:
        file.write("c.wav,cy,,,,anger,\n")
    table.remove(line)
    assert table.refresh() and table.counts() == {"müde": 1, "anger": 1}

    path.write_text("file,label,offset,duration\na.wav,joy,1,2\n")
    with pytest.raises(ememe.EmemeError, match="need the columns start and end"):
        LabelTable(path)
    path.write_text("name,amount\nrent,900\n")
    with pytest.raises(ememe.EmemeError, match="has no column named file, label"):
        LabelTable(path)


def test_a_table_that_a_spreadsheet_has_locked_loses_no_answer(two_class_model, calls, tmp_path, monkeypatch):
    def refuse_to_write(path, mode="r", *arguments, **options):
        if path == table and mode not in ("r", "rb"):
            raise PermissionError(13, "Permission denied")
        return plain_open(path, mode, *arguments, **options)

    def fails_while_locked(action, *arguments):
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        with monkeypatch.context() as locked, pytest.raises(ememe.EmemeError, match="close it in any spreadsheet"):
            locked.setattr(Path, "open", refuse_to_write)
            action(*arguments)
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
        action(*arguments)

    table, plain_open = tmp_path / "labels.csv", Path.open
    table.write_text("file;label\na.wav;joy\n")
    predictor = ememe.load(two_class_model).predictor("vad", ScoringOptions(), WordSource(), 0.0)
    finder = ClipFinder(predictor, list(inputs([calls / "mono.wav"])), False)
    finder.wait(60)
    session = Session(LabelTable(table), finder, ["anger"])
    fails_while_locked(session.answer, session.state()["clip"]["id"], "anger")
    assert [row["label"] for row in rows_of(table)] == ["joy", "anger"]
    fails_while_locked(session.undo)
    assert [row["label"] for row in rows_of(table)] == ["joy"]


def test_the_order_takes_turns_among_classes_and_speakers():
    guesses = np.array([0] * 40 + [1] * 2)
    speakers = np.array(["a"] * 38 + ["b", "c", "a", "a"])
    order = Order()
    order.add(speakers, np.eye(2)[guesses])
    is_done = np.zeros(len(guesses), bool)
    for _ in range(5):
        is_done[order.next(is_done)] = True
    assert guesses[is_done].sum() == 2 and set(speakers[is_done]) == {"a", "b", "c"}
    assert order.next(np.ones(len(guesses), bool)) is None
