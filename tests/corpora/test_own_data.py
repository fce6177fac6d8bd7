"""Corpora as users have them."""

import shutil

import numpy as np
import openpyxl
import pytest

from ememe import EmemeError
from ememe.audio import write_wav
from ememe.corpora.custom import read_custom
from ememe.corpora.labels.class_map import map_classes, read_class_map
from ememe.evaluation.protocols import apply_protocol
from ememe.recipe.config import DEFAULTS
from tests.formats.helpers import textgrid_text
from tests.helpers import RATE

CLEAN = "file,speaker,label,start,end\na/x.wav,03,NA,0.5,1.25\nb/x.wav,Jürgen,None,0,2\nb/x.wav,Jürgen,Ärger,2,3\n"
WANTED = [("03", "NA", 0.5, 1.25), ("Jürgen", "None", 0, 2), ("Jürgen", "Ärger", 2, 3)]
NO_GAPS = ["NA", "None"]  # which are classes here
GERMAN = CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",25")
SAVED = {
    "clean": CLEAN.encode(),
    "semicolons and decimal commas": GERMAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": GERMAN.replace("\n", "\r\n").replace("/", "\\").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "blank rows": CLEAN.replace("\n", "\n,,,,\n\n").encode(),
    "title": f"Our labels, by file\n\n{CLEAN}".encode(),
    "letter case": CLEAN.replace("file,speaker,label", "File,SPEAKER,Label").encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "clock times": CLEAN.replace("1.25", "0:01.25").encode(),
}


def two_recordings(folder):
    for seed, name in enumerate("ab"):
        write_wav(folder / name / "x.wav", [np.random.default_rng(seed).normal(0, 0.1, 3 * RATE)])
    return folder


@pytest.fixture
def folder(tmp_path):
    return two_recordings(tmp_path)


def read(source, **settings):
    return read_custom(source, source.parent / "made", DEFAULTS | {f"corpus.{k}": v for k, v in settings.items()})


def table(folder, text, **settings):
    (folder / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read(folder / "t.csv", **settings)


def labelled(corpus):
    votes = corpus.votes.join(corpus.turns["speaker"], on="turn").sort_values(["speaker", "start"])
    return [tuple(row) for row in votes[["speaker", "label", "start", "end"]].to_numpy().tolist()]


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_table_gives_the_clean_ones_result(folder, form):
    corpus = table(folder, SAVED[form], not_gaps=NO_GAPS)
    assert labelled(corpus) == WANTED
    assert corpus.recordings["path"].tolist() == [str(folder / name / "x.wav") for name in "ab"]


def test_xlsx(folder):
    book = openpyxl.Workbook()
    for row in [["Labels"], [], *(line.split(",") for line in CLEAN.splitlines())]:
        book.active.append([float(cell) if cell[0].isdigit() else cell for cell in row])
    book.active["B4"].number_format = "00"
    book.save(folder / "t.xlsx")
    assert labelled(read(folder / "t.xlsx", not_gaps=NO_GAPS)) == WANTED


def test_letter_case_makes_no_second_class(folder, capsys):
    assert set(table(folder, CLEAN.replace("NA", "angry").replace("None", "Angry")).votes["label"]) == {
        "angry",
        "Ärger",
    }
    assert "'Angry' is taken as 'angry'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("label", "mood", "no column named label"),
        ("speaker", "who", "learns their voices"),
        ("a/x", "c/x", r"t.csv:2: .*c/x.wav: no such audio file"),
        ("Jürgen,None", ",None", "t.csv:3: the speaker is empty"),
        ("1.25", "1250", "t.csv:2: 0.5 to 1250 is no span"),
        ("1.25", "soon", "t.csv:2: the end 'soon' is no time"),
        ("1.25", "1,25", "t.csv:2: has more cells"),
        ("1.25", '"1,250"', "decimal or a thousands mark"),
        ("2,3", "0,2", "t.csv:4: .* a second time"),
        ("Jürgen,None", "3.0,None", "'3.0' may or may not be '03'"),
        ("Jürgen,None", "3,None", "'3' may or may not be '03'"),
    ],
)
def test_a_bad_table_gets_its_line_and_cause(folder, old, new, message):
    with pytest.raises(EmemeError, match=message):
        table(folder, CLEAN.replace(old, new), not_gaps=NO_GAPS)


def test_a_class_map_finds_labels_however_they_are_typed(folder, capsys):
    (folder / "map.csv").write_text("Label;Class\nA\u0308RGER;bad\nna;Bad\nNone;\nNeon;bad\n", "utf-8")
    mapped = map_classes(table(folder, CLEAN, not_gaps=NO_GAPS), read_class_map(folder / "map.csv"))
    assert mapped.votes["label"].tolist() == ["bad", "bad"]
    assert "'neon', which no corpus has" in capsys.readouterr().err


def test_unknown_speakers_are_marked(folder):
    corpus = table(folder, CLEAN.replace("speaker", "who"), unknown_speakers=True, not_gaps=NO_GAPS)
    assert len(corpus.speakers) == 2 and "optimistic" in corpus.info.notes[0]


def test_textgrids_and_ctm(folder):
    for name in "ab":
        (folder / name / "x.TextGrid").write_text(textgrid_text("Emotion", [(0.5, 1, 'so "sad"')], 3), "utf-16")
    assert labelled(read(folder)) == [("a", 'so "sad"', 0.5, 1), ("b", 'so "sad"', 0.5, 1)]
    (folder / "w.ctm").write_text(";; words\nx 1 0.6 0.2 Hello,\nx 1 0.8 0.1 <unk>\nx 1 0.9 0.3 you. 0.9\n")
    words = table(folder, "\n".join(CLEAN.splitlines()[:2]), ctm=str(folder / "w.ctm"), not_gaps=NO_GAPS).words
    assert words[["word", "boundary", "end"]].to_numpy().tolist() == [["Hello", "s2", 0.8], ["you", "s3", 1.2]]


def folds(folder, rows, column="fold"):
    corpus = table(folder, f"file,speaker,label,{column}\n" + rows.replace(" ", "\n"))
    return apply_protocol(corpus, DEFAULTS, folder / "made")


def test_given_folds_and_splits_are_used_and_checked(folder):
    assert folds(folder, "a/x.wav,1,p,one b/x.wav,2,q,two")[1]["folds"] == ["one", "two"]
    assert folds(folder, "a/x.wav,1,p,Train b/x.wav,2,q,validation", "split")[1]["folds"] == ["dev"]
    with pytest.raises(EmemeError, match="one speaker"):
        folds(folder, "a/x.wav,1,p,one b/x.wav,1,q,one")
    write_wav(folder / "c.wav", [np.zeros(99)])
    with pytest.raises(EmemeError, match="speaker 1 is in the folds"):
        folds(folder, "a/x.wav,1,p,train b/x.wav,1,q,test c.wav,2,q,test", "split")


def test_the_same_audio_on_both_sides_is_caught(folder):
    shutil.copy(folder / "a/x.wav", folder / "copy.wav")
    with pytest.raises(EmemeError, match="are the same audio"):
        folds(folder, "a/x.wav,1,p,one copy.wav,2,q,two")
