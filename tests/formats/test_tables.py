"""A table means what it says: columns, sheets, tiers, spellings and encodings."""

import re
import sys
import time
import zipfile

import openpyxl
import pandas as pd
import pytest
import soundfile

from ememe import EmemeError
from ememe.corpora.labels.labeller import Labeller
from ememe.corpora.labels.rules import Voting
from ememe.corpora.merging import merge
from ememe.evaluation.protocols import apply_protocol
from ememe.formats.text import legacy_encoding, read_text
from ememe.formats.textgrid import read_textgrid
from ememe.recipe.config import DEFAULTS, checked
from tests.corpora.test_own_data import labelled, read, table, two_recordings
from tests.helpers import RATE, example


@pytest.fixture
def folder(tmp_path):
    return two_recordings(tmp_path)


@pytest.fixture
def inputs():
    return example("tables")


def test_two_days_have_the_same_four_speakers(inputs, tmp_path):
    days = [read(inputs / name) for name in ("day1.csv", "day2.csv")]
    corpus, _ = apply_protocol(merge(days), DEFAULTS, tmp_path)
    assert corpus.utterances.groupby("speaker")["fold"].nunique().tolist() == [1, 1, 1, 1]
    with pytest.raises(EmemeError, match="share 4 of their speakers"):
        apply_protocol(days[0], DEFAULTS, tmp_path, test=days[1])


def test_gbk(inputs, capsys):
    assert set(read(inputs / "gbk.csv").votes["label"]) == {"愤怒", "中性", "悲伤"}
    assert "is read as gb18030" in capsys.readouterr().err


@pytest.mark.parametrize(("name", "span"), [("begin-stop.csv", (0.2, 0.9)), ("pandas-times.csv", (0, 1.2))])
def test_times_under_other_names_and_forms(inputs, name, span):
    assert {row[2:] for row in labelled(read(inputs / name))} == {span}


def test_a_fold_column_that_is_a_split(inputs, tmp_path):
    corpus, about = apply_protocol(read(inputs / "fold-is-a-split.csv"), DEFAULTS, tmp_path)
    assert set(corpus.utterances["fold"]) == {"train", "dev", "test"} and about["folds"] == ["test"]


def test_a_nested_span_names_both_rows(inputs):
    with pytest.raises(EmemeError, match=r"nested.csv:26: 'sadness'.*'anger'.*nested.csv:2;"):
        read(inputs / "nested.csv")


def test_an_unfinished_table(inputs, capsys):
    assert len(read(inputs / "unfinished.csv").utterances) == 20
    assert "4 rows without a label" in capsys.readouterr().err


def test_ratings_become_classes_only_when_asked(inputs, tmp_path):
    corpus = read(inputs / "ratings.csv")
    with pytest.raises(EmemeError, match="look like ratings.*--class-map.*corpus.numbers_are_classes"):
        apply_protocol(corpus, DEFAULTS, tmp_path)
    (tmp_path / "map.csv").write_text("label;class\n4;four\n0..3;low\n3..9,5;high\n")
    mapped, _ = apply_protocol(corpus, DEFAULTS, tmp_path, class_map=str(tmp_path / "map.csv"))
    classes = dict(zip(corpus.votes["label"], mapped.votes["label"]))
    assert [classes[label] for label in ("4.0", "4.03", "2.46")] == ["four", "high", "low"]
    kept, _ = apply_protocol(corpus, DEFAULTS | {"corpus.numbers_are_classes": True}, tmp_path)
    assert kept.votes["label"].nunique() == 24


def test_intervals_past_a_textgrids_count(inputs):
    assert read_textgrid(inputs / "count-too-small.TextGrid") == {
        "emotion": [(0, 4, "anger"), (4, 8, "joy"), (8, 12, "anger")]
    }


def with_labels(labels):
    rows = [f"{'ab'[n % 2]}/x.wav,{n % 2},{label},{n / 5},{n / 5 + 0.15:.2f}\n" for n, label in enumerate(labels)]
    return "file,speaker,label,start,end\n" + "".join(rows)


@pytest.mark.parametrize("labels", ["0 1 2", "1 2 3 4", "-1 0 1", "0 1 2 3 4 5 6", "01 02 08", "0.0 1.0", "1 a b"])
def test_class_codes_are_classes(folder, labels):
    corpus, _ = apply_protocol(table(folder, with_labels(labels.split())), DEFAULTS, folder)
    assert set(corpus.votes["label"]) == set(labels.split())


@pytest.mark.parametrize("labels", ["1 2 3 4 5", "2 4 7", "-2 0 2", "0 50 100", "0.5 1", "1.5 2 NA"])
def test_scales_are_no_classes(folder, labels):
    with pytest.raises(EmemeError, match="look like ratings"):
        apply_protocol(table(folder, with_labels(labels.split())), DEFAULTS, folder)


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1252", "colère joie tristesse neutre"),
        ("cp1252", "ÄRGER Überraschung fröhlich"),
        ("cp1252", "alegría ánimo miedo"),
        ("cp1252", "glæde vrede"),
        ("cp1252", "felicità rabbia"),
        ("cp1250", "złość radość smutek"),
        ("cp1250", "hněv radost překvapení"),
        ("cp1251", "гнев радость грусть"),
        ("cp1253", "θυμός χαρά λύπη"),
        ("cp1254", "öfke üzüntü şaşkın kızgın"),
        ("gbk", "高兴 生气"),
        ("big5", "憤怒 中性 悲傷"),
        ("cp932", "怒り 喜び 悲しみ"),
        ("cp949", "분노 기쁨 슬픔"),
        ("utf-16-le", "Ärger joy"),
        ("utf-16-le", "гнев радость"),
        ("utf-16-be", "anger joy"),
    ],
)
def test_encodings_are_found(folder, encoding, labels, capsys):
    assert set(table(folder, with_labels(labels.split()).encode(encoding)).votes["label"]) == set(labels.split())
    assert ("corpus.encoding" in capsys.readouterr().err) != encoding.startswith("utf")


@pytest.mark.parametrize(
    ("encoding", "labels", "rows_before"),
    [
        ("cp1252", "sérénité dégoût", 0),
        ("cp1252", "dégoût peur", 0),
        ("cp1255", "כעס שמחה עצב", 0),
        ("cp1256", "غضب فرح حزن", 0),
        ("cp1251", "гнев радость", 20_000),
    ],
)
def test_a_guess_from_too_little_text_is_named_and_can_be_overruled(tmp_path, encoding, labels, rows_before, capsys):
    text = with_labels(["joy"] * rows_before + labels.split())
    (tmp_path / "t").write_bytes(text.encode(encoding))
    guessed = read_text(tmp_path / "t")
    note = re.search(r"is read as (\S+)\. .*corpus.encoding", capsys.readouterr().err)
    assert guessed.encode(note[1]) == text.encode(encoding)
    with legacy_encoding(encoding):
        assert read_text(tmp_path / "t") == text


def test_a_named_encoding_counts_for_files_that_are_not_unicode(folder, capsys):
    for encoding in ("cp850", "utf-8", "utf-16"):
        corpus = table(folder, with_labels(["Ärger", "böse"]).encode(encoding), encoding="cp850")
        assert set(corpus.votes["label"]) == {"Ärger", "böse"}
    assert "read as" not in capsys.readouterr().err
    with pytest.raises(EmemeError, match="is no text in ascii"):
        table(folder, with_labels(["Ärger"]).encode("cp850"), encoding="ascii")
    with pytest.raises(EmemeError, match="should name an encoding"):
        checked({"corpus.encoding": "chinese-ish"}, "--set")


@pytest.mark.parametrize("text", ["a +AGE- b", "~{abc~}", "\x1b$B", "é", '<meta charset="koi8-r">é'])
def test_utf8_is_never_taken_for_something_else(tmp_path, text, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "chardet", None)  # importing it fails
    (tmp_path / "t").write_text(text, "utf-8")
    assert read_text(tmp_path / "t") == text and not capsys.readouterr().err


@pytest.mark.parametrize("label", ["joy", "Ärger"])
@pytest.mark.parametrize("zeros", [1, 500])
def test_utf8_that_is_padded_with_zeros_is_no_utf16(folder, label, zeros, capsys):
    assert table(folder, with_labels([label]) + "\0" * zeros).votes["label"].tolist() == [label]
    assert "read as" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("onset,offset", "0.5,1.25"),
        ("offset,duration", "0.5,0.75"),
        ("Start,Duration (s)", "0.5,0.75"),
        ("startTime,endTime", "0.5,1.25"),
        ("starttime,endtime", "0.5,1.25"),
        ("tmin,tmax", "0.5,1.25"),
        ("from,to", "0.5,1.25"),
        ("start_ms,end_ms", "500,1250"),
        ("Begin Time - ss.msec,End Time - ss.msec", "0.5,1.25"),
        ("start,end,duration", "500 ms,1.25s,3"),
        ("start,end", '"00:00:00,500",１．２５'),
    ],
)
def test_columns_of_times(folder, header, cells):
    assert labelled(table(folder, f"file,speaker,label,{header}\na/x.wav,s,l,{cells}")) == [("s", "l", 0.5, 1.25)]


def test_nat_is_the_end_of_the_file(folder):
    assert labelled(table(folder, "file,speaker,label,start,end\na/x.wav,s,l,0 days 00:00:01,NaT"))[0][2:] == (1, 3)


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("start_sample,end_sample", "1,2", "'start_sample' give the spans"),
        ("start_ms,end_ms", "0,1.250", "thousands mark"),
        ("start,end", "0,0.0000139", "not in days"),
        ("begin,onset,end", "0,1,2", "two columns for the start"),
        ("channel", "1", "may count from 0 or from 1"),
        ("fold", "NaN", "missing value"),
    ],
)
def test_ambiguous_columns_are_refused(folder, header, cells, message):
    with pytest.raises(EmemeError, match=message):
        table(folder, f"file,speaker,label,{header}\na/x.wav,s,l,{cells}")


@pytest.mark.parametrize("names", ["0 1", "left Right", "A B", "ch0 ch1"])
def test_a_channel_column_chooses_the_channel(folder, names):
    soundfile.write(folder / "call.wav", [[0.25, 0.5]] * RATE, RATE)
    first, second = names.split()
    corpus = table(folder, f"file,speaker,label,channel\ncall.wav,p,x,{first}\ncall.wav,q,y,{second}")
    assert [corpus.audio(name).read()[0] for name in corpus.utterances["recording"]] == [0.25, 0.5]


def test_unused_columns_are_named_in_one_note(folder, capsys):
    table(folder, "file,speaker,label,Room,duration,channel,from,empty\na/x.wav,s,l,me,3,phone,Rome,")
    assert re.findall("column '(.*?)'", capsys.readouterr().err) == ["Room", "from", "duration", "channel"]


def test_spellings_of_one_label_or_speaker(folder):
    text = with_labels(["anger", "anger.", "ａｎｇｅｒ", "Anger", "anger"]).replace(",1,", ",０.,")
    assert {row[:2] for row in labelled(table(folder, text))} == {("0", "anger")}


def test_marks_for_no_label_are_left_out_with_a_note(folder, capsys):
    assert table(folder, with_labels(["a", "<none>", "#N/A"])).votes["label"].tolist() == ["a"]
    assert "2 rows without a label are left out (empty or #N/A or <none>)" in capsys.readouterr().err


def test_pasted_tables_may_order_their_columns_differently(folder):
    corpus = table(folder, "file,speaker,label\na/x.wav,p,x\nFile,Label,Speaker\nb/x.wav,y,q\n")
    assert [row[:2] for row in labelled(corpus)] == [("p", "x"), ("q", "y")]


def test_an_open_quote_swallows_no_rows(folder):
    with pytest.raises(EmemeError, match="opening quote"):
        table(folder, 'file,speaker,label,text\na/x.wav,p,x,"so\nb/x.wav,q,y,no\n')


def test_spans_that_overlap_a_little_keep_their_labels(folder):
    rows = "a/x.wav,p,x,0,1.1\na/x.wav,p,y,1,2\na/x.wav,p,y,1.2,1.5\na/x.wav,q,z,0.5,0.7\n"
    corpus = table(folder, "file,speaker,label,start,end\n" + rows)
    assert Labeller(corpus, DEFAULTS).label(corpus.utterances, Voting())["label"].tolist() == list("xyyz")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, text in sheets.items():
        sheet = book.create_sheet(title)
        for line in text.split():
            sheet.append(line.split(","))
    book.save(path)
    return book


def test_further_sheets_are_read_or_named(folder, capsys):
    sheets = {"Train": "file,speaker,label a/x.wav,p,x", "Notes": "hello", "Test": "File,Speaker,Label b/x.wav,q,y"}
    workbook(folder / "t.xlsx", **sheets)
    assert read(folder / "t.xlsx").utterances["fold"].tolist() == ["train", "test"]
    assert "not used: sheet 'Notes'" in capsys.readouterr().err


def test_a_sheets_stated_size_does_not_count(folder):
    book = workbook(folder / "far.xlsx", labels="file,speaker,label a/x.wav,p,x b/x.wav,q,y")
    book["labels"]["XFD1048576"].number_format = "0.00"
    book.save(folder / "far.xlsx")
    with zipfile.ZipFile(folder / "far.xlsx") as far, zipfile.ZipFile(folder / "stale.xlsx", "w") as stale:
        for name in far.namelist():
            stale.writestr(name, far.read(name).replace(b"A1:XFD1048576", b"A1:C2"))
    start = time.process_time()
    assert [len(read(folder / name).utterances) for name in ("far.xlsx", "stale.xlsx")] == [2, 2]
    assert time.process_time() - start < 5


def test_pandas_times_in_a_workbook_are_not_taken_for_seconds(folder):
    times = {"start": pd.to_timedelta([0.5], "s"), "end": pd.to_timedelta([1.25], "s")}
    pd.DataFrame({"file": ["a/x.wav"], "speaker": "s", "label": "l", **times}).to_excel(folder / "t.xlsx")
    with pytest.raises(EmemeError, match="not in days"):
        read(folder / "t.xlsx")


GRID = '''"ooTextFile" "TextGrid" -0.5 3 <exists> 2
"IntervalTier" "emotion" -0.5 3 4  -0.5 1 "joy"  1 1 ""  1 2 "<none>"  2 3 "fear"
"TextTier" "clicks" 0 3 1  1.5 "click"
"IntervalTier" "remarks" 0 3 1  0 3 "loud"'''


def test_textgrids_as_praat_saves_them(folder, capsys):
    for name in "ab":
        (folder / name / "x.TextGrid").write_text(GRID)
    assert labelled(read(folder))[:2] == [("a", "joy", 0, 1), ("a", "fear", 2, 3)]
    said = capsys.readouterr().err
    assert "not used: point tier 'clicks', tier 'remarks'" in said and "<none>" in said
    with pytest.raises(EmemeError, match="'clicks' is a point tier"):
        read(folder, label_tier="clicks")
