import csv
import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import ememe
from ememe.audio.inputs import inputs
from ememe.corpora.custom import read_custom
from ememe.recipe.config import DEFAULTS
from ememe.recognition.recognizer import ScoringOptions
from ememe.recognition.words import WordSource
from ememe.web.label_app import Session
from ememe.web.label_clips import ClipFinder, Order
from ememe.web.label_history import Row
from ememe.web.label_table import LabelTable
from tests.helpers import EMEME, ENVIRONMENT, recipe, results, run
from tests.web.servers import running, wait_until


def rows_of(table):
    with table.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_requests_reach_only_clips(two_class_model, calls, tmp_path):
    table = tmp_path / "labels.csv"
    with running("label", calls, "-o", table, "--model", two_class_model) as server:
        clip = server.call("/state").body["clip"]["id"]
        answer = json.dumps({"clip": clip, "label": "anger"})
        assert server.call("/answer", answer, Origin="http://other.example").status == 403
        assert server.call(f"/clips/{clip}", Host="rebound.example").status == 403
        for path in (f"/clips/{table}", "/clips/..%2F..%2Flabels.csv", "/clips/mono.wav"):
            assert server.call(path).status == 404
        for label in ("", "a\0b", "x" * 61, "<none>", 5):
            assert server.call("/answer", json.dumps({"clip": clip, "label": label})).status == 400
        assert [server.call("/answer", answer).status for _ in range(2)] == [200, 409]
        assert server.call("/remove-class", json.dumps({"name": "anger"})).status == 409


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
    table.relabel(row := Row(str(tmp_path / "-b.wav"), "bo", "", None, None, ""), "joy")
    assert (tmp_path / "labels.csv.bak").read_bytes() == original
    assert path.read_text("utf-8").splitlines() == [
        "file,speaker,channel,start,end,label,Notiz",
        "a.wav,unknown:a.wav,,0.5,1.5,müde,'=1+1",
        "./-b.wav,bo,,,,joy,",
    ]
    with path.open("a") as file:
        file.write("c.wav,cy,,,,anger,\n")
    assert table.refresh()
    table.relabel(table.find(row.id), "")
    assert LabelTable(path).counts() == {"müde": 1, "anger": 1}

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
    session = Session(LabelTable(table), finder, ["anger"], [])
    fails_while_locked(session.relabel, clip := session.state()["clip"]["id"], "", "anger")
    assert [row["label"] for row in rows_of(table)] == ["joy", "anger"]
    fails_while_locked(session.relabel, clip, "anger", "")
    assert [row["label"] for row in rows_of(table)] == ["joy"]


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.setattr("ememe.web.label_table.SETTLING_SECONDS", 0)
    (tmp_path / "a.wav").touch()
    return LabelTable(tmp_path / "labels.csv")


def give(table, start, label):
    table.refresh()
    row = Row(str(table.path.with_name("a.wav")), "ann", "", start, start + 1.0, "")
    table.relabel(table.find(row.id) or row, label)


def labels_in(path):
    return {float(row["start"]): row["label"] for row in rows_of(path)} if path.exists() else {}


def save(path, labels):
    """As a spreadsheet does: sorted, with its own numbers and line ends, into a new file."""
    lines = [f"a.wav,ann,,{start:g},{start + 1:g},{label}\r\n" for start, label in sorted(labels.items())]
    path.with_suffix(".new").write_bytes(
        "".join(["file,speaker,channel,start,end,label\r\n", *lines]).encode("utf-8-sig")
    )
    path.with_suffix(".new").replace(path)


@pytest.mark.parametrize("seed", range(40))
def test_saving_an_older_table_keeps_its_edits_and_all_later_changes(table, seed):
    chance, wanted = random.Random(seed), {}
    opened, untouched = {}, set()
    for step in range(60):
        start, action = float(chance.randrange(12)), chance.random()
        if action < 0.65:
            label = chance.choice(sorted({"anger", "joy", "fear", ""} - {wanted.get(start, "")}))
            give(table, start, label)
            wanted = {key: value for key, value in (wanted | {start: label}).items() if value}
            untouched.discard(start)
        elif action < 0.75:
            opened, untouched = dict(wanted), set(wanted)
        elif action < 0.9 and table.path.exists():
            if start in untouched:
                opened[start] = wanted[start] = f"edited{step}"
            elif start in opened and start in wanted:  # the same correction in both places
                opened[start] = wanted[start]
            save(table.path, opened)
            table = chance.choice([table, None]) or LabelTable(table.path)
            table.refresh()
            if any(label.startswith("edited") for label in opened.values()):
                opened, untouched = dict(wanted), set(wanted)
        assert labels_in(table.path) == wanted


def test_what_the_user_deletes_or_moves_stays_so(table):
    for start in (0.0, 2.0, 4.0, 6.0):
        give(table, start, "joy")
    for edited in ({0: "joy", 4: "joy", 6: "joy"}, {0: "joy", 4: "joy", 6.25: "joy"}):
        save(table.path, edited)
        assert table.refresh() and labels_in(table.path) == edited and not table.restored.missing
    table.path.unlink()
    LabelTable(table.path)
    save(table.path, {9: "anger"})
    assert LabelTable(table.path).counts() == {"anger": 1}


def test_edits_of_an_up_to_date_table_stay(table):
    for start in (0.0, 2.0, 4.0):
        give(table, start, "joy")
    for edited in ({0: "glee", 2: "glee", 4: "glee"}, {2: "glee", 4: "glee"}, {2: "glee", 4: ""}):
        save(table.path, edited)
        assert table.refresh() and labels_in(table.path) == edited
    give(table, 4.0, "fear")
    table.path.write_bytes(moved := table.path.read_bytes().replace(b"a.wav", b"clean/b.wav"))
    assert table.refresh() and table.path.read_bytes() == moved and len(rows_of(table.path)) == 2


def test_answers_outlive_an_emptied_table_and_absent_audio(table):
    for start in (0.0, 2.0):
        give(table, start, "joy")
    table.path.with_name("a.wav").unlink()
    table.path.write_bytes(b"")
    assert LabelTable(table.path).counts() == {"joy": 2}
    table.path.unlink()
    assert table.refresh() and labels_in(table.path) == {0: "joy", 2: "joy"}


def test_a_conflict_is_named_and_restored_rows_take_a_new_speakers_name(table):
    give(table, 0.0, "joy")
    opened = table.path.read_text()
    give(table, 0.0, "anger")
    give(table, 2.0, "fear")
    table.path.write_text(opened.replace("joy", "glee").replace(",ann,", ",Ann Lee,"))
    table.refresh()
    assert [(row["speaker"], row["label"]) for row in rows_of(table.path)] == [("Ann Lee", "glee"), ("Ann Lee", "fear")]
    assert [change.label for change in table.restored.overruled] == ["anger"]


def test_the_users_own_rows_keep_their_other_cells(table):
    table.path.write_text(own := "file,label,rater\na.wav,joy,1\nb.wav,joy,1\nb.wav,fear,2\n")
    table.refresh()
    table.relabel(table.rows[0], "")
    assert table.path.read_text() == own.replace("a.wav,joy", "a.wav,")
    table.relabel(table.rows[0], "joy")
    with pytest.raises(ememe.EmemeError, match="several answers"):
        table.relabel(table.rows[2], "anger")
    assert table.path.read_text() == own


def test_the_order_takes_turns_among_classes_and_speakers():
    guesses = np.array([0] * 40 + [1] * 2)
    speakers = np.array(["a"] * 38 + ["b", "c", "a", "a"])
    order = Order()
    order.add(speakers, np.eye(2)[guesses])
    is_done = np.zeros(len(guesses), bool)
    for _ in range(5):
        is_done[order.next(is_done)] = True
    assert guesses[is_done].sum() == 2 and set(speakers[is_done]) == {"a", "b", "c"}
