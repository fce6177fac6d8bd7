"""Corpora as their makers distribute them: other headings, labels in names, and the exports of annotation tools."""

import json
import shutil

import numpy as np
import openpyxl
import pytest
from pympi import Eaf

from ememe import EmemeError
from ememe.audio import write_wav
from ememe.corpora.custom import read_custom
from ememe.corpora.custom.layout import match_path
from ememe.files import write_text
from ememe.recipe.config import DEFAULTS, read_conf
from tests.corpora.test_own_data import labelled, read, table
from tests.formats.helpers import textgrid_text
from tests.helpers import RATE, ROOT

EMOTIONS = ("angry", "happy", "sad")


def sounds(folder, *names, seconds=0.1):
    for seed, name in enumerate(names):
        write_wav(folder / name, [np.random.default_rng(seed).normal(0, 0.1, int(seconds * RATE))])
    return folder


def who_and_what(corpus):
    return sorted(row[:2] for row in labelled(corpus))


def refusal(source, **settings):
    with pytest.raises(EmemeError) as raised:
        read(source, **settings)
    return str(raised.value)


@pytest.mark.parametrize(
    ("pattern", "path", "fields"),
    [
        ("*_{speaker}_*", "/x/DK_001_A_1.wav", {"speaker": "001"}),
        ("*_{speaker}", "/x/a_b_c.wav", {"speaker": "c"}),
        ("{label}/* ({speaker:d})*", "/x/fear/f10 (01)b.wav", {"label": "fear", "speaker": "1"}),
        ("{speaker:2}???{label:1}*.WAV", "/x/03a01Fa.wav", {"speaker": "03", "label": "F"}),
        ("{speaker}_{label}/*", "/x/OAF_Pleasant_surprise/a.wav", {"speaker": "OAF", "label": "Pleasant_surprise"}),
        ("{speaker}/{speaker}_*", "/x/s1/s2_a.wav", None),
        ("{label}_{speaker}", "/x/anger.wav", None),
    ],
)
def test_patterns(pattern, path, fields):
    assert match_path(pattern, path) == fields


@pytest.mark.parametrize(
    ("form", "pattern"),
    [
        ("{speaker}_{label}/{speaker}_word{take}_{label}.wav", "{speaker}_*_{label}"),  # TESS
        ("{speaker}/{label}/train/{speaker}_{number:06}.wav", "{label}/*/{speaker}_*"),  # ESD
        ("{label}/{label:.1}{take} ({speaker}).wav", "{label}/* ({speaker:d})*"),  # AESDD
    ],
)
def test_a_folder_is_read_by_its_pattern(tmp_path, form, pattern):
    wanted = sorted((speaker, label) for speaker in ("11", "12") for label in EMOTIONS for _ in range(4))
    names = [form.format(speaker=row[0], label=row[1], take=n % 4, number=n) for n, row in enumerate(wanted)]
    assert who_and_what(read(sounds(tmp_path, *names), pattern=pattern)) == wanted


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({}, "If a table has them, give that to --corpus"),
        ({"pattern": "{speaker}-*"}, "has no {label}"),
        ({"pattern": "{label}_{speaker}"}, "no audio file fits"),
        ({"pattern": "{label}/*"}, "names no speakers"),
        ({"pattern": "{label}/*", "columns": "speaker={actor}"}, "no field named actor"),
    ],
)
def test_a_refused_folder_shows_files_from_all_over_it(tmp_path, options, problem):
    names = [f"{label}/eva-{take}.wav" for label in EMOTIONS for take in range(10)]
    message, _, *shown = refusal(sounds(tmp_path, *names), **options).splitlines()
    assert problem in message and "as in --pattern '{label}/{speaker}_*'" in message
    shown = {name.strip() for name in shown}
    assert len(shown) == 6 and shown <= set(names) and len({name.split("/")[0] for name in shown}) > 1


@pytest.mark.parametrize(
    ("header", "row", "columns", "pattern"),
    [
        (  # MSP-Podcast
            "FileName,EmoClass,EmoAct,SpkrID",
            "{name}.wav,{label:.1},3.5,{speaker}",
            "file=FileName label=EmoClass speaker=SpkrID",
            "",
        ),
        ("name;path;emotion", "{name};C:\\old\\{name}.flac;{label:.1}", "file=path label=emotion", "*_{speaker}_*"),
        (  # EmoTale
            "file,a1_A,a1_cat,a2_A,a2_cat",
            "{name}.wav,1.5,{label:.1},2,NA",
            "label={rater}_cat",
            "*_{speaker}_*",
        ),
        ("clip,a,h,s", "{name},{a},{h},{s}", "file=clip votes=a,h,s", "*_{speaker}_*"),
    ],
)
def test_a_table_is_read_by_its_columns(tmp_path, header, row, columns, pattern):
    wanted = [(speaker, label) for speaker in ("p1", "p2") for label in "ahs"]
    lines = []
    for speaker, label in wanted:
        name = f"x_{speaker}_{len(lines)}"
        sounds(tmp_path, f"audio/all/{name}.wav")
        counts = {each: int(each == label) for each in "ahs"}
        lines.append(row.format(name=name, speaker=speaker, label=label, **counts))
    (tmp_path / "t.csv").write_text("\n".join(["A title", header, *lines]))
    assert who_and_what(read(tmp_path / "t.csv", columns=columns, pattern=pattern, audio=str(tmp_path))) == wanted


@pytest.mark.parametrize(
    ("options", "problem", "example"),
    [
        ({}, "no column named file, label", '--columns "file=path'),
        ({"columns": "file=clip"}, "no column named label", '--columns "file=path'),
        ({"columns": "file=clip label=feeling"}, "no column named feeling", '--columns "file=path'),
        ({"columns": "file=clip label={rater}_cat"}, "no column named like {rater}_cat", '--columns "file=path'),
        ({"columns": "file=clip label=Mood"}, "column 'Speaker ID' the speaker?", "--columns 'speaker=Speaker ID'"),
        ({"columns": "file=clip label=Mood speaker="}, "names no speakers", "--columns speaker=actor"),
        ({"columns": "file=Mood label=clip speaker="}, "no such audio file", "--audio corpus/wav"),
    ],
)
def test_a_refused_table_shows_its_columns(tmp_path, options, problem, example):
    (sounds(tmp_path, "a.wav") / "t.csv").write_text("clip,Mood,Speaker ID\na.wav,joy,eva\n")
    message, columns = refusal(tmp_path / "t.csv", **options).splitlines()
    assert problem in message and example in message
    assert columns == "Its columns are 'clip', 'Mood', 'Speaker ID'."


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        ("Our clips,,\nclip,mood,who\na.wav,joy,eva", "'clip', 'mood', 'who'."),
        ("clip;mood;words\na.wav;joy;well, no, not really, no\nb.wav;joy;yes", "'clip', 'mood', 'words'."),
        ("Labels, by file, final\nfile\tmood\na.wav\tjoy", "'file', 'mood'."),
        (",clip,mood\n0,a.wav,joy", "'number_1', 'clip', 'mood'."),
        (",".join(f"c{number}" for number in range(100)), "'c39' and 60 more."),
        ("\n", "is empty; its header must name file, label"),
    ],
)
def test_the_columns_that_are_shown_are_the_header(tmp_path, text, ending):
    (tmp_path / "t.csv").write_text(text)
    assert refusal(tmp_path / "t.csv").endswith(ending)


def test_the_columns_that_are_shown_are_not_a_workbooks_cover(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    book.create_sheet("Data").append(["clip", "mood"])
    book.save(tmp_path / "t.xlsx")
    assert refusal(tmp_path / "t.xlsx").endswith("Its columns are 'clip', 'mood'.")


def test_a_files_name_is_put_together_from_columns(tmp_path):
    sounds(tmp_path, "train/dia0_utt1.wav", "dev/dia0_utt1.wav")
    meld = "Utterance,Speaker,Emotion,Dialogue_ID,Utterance_ID,StartTime,EndTime\nOh!,Ross,joy,0,1,0:16:16,0:16:21\n"
    columns = "file=dia{Dialogue_ID}_utt{Utterance_ID}.mp4 label=Emotion text=Utterance"
    with pytest.raises(EmemeError, match="may be .*dev.* or .*train.*; give --audio"):
        table(tmp_path, meld, columns=columns, audio=str(tmp_path))
    with pytest.raises(EmemeError, match='no span inside.*"start= end="'):
        table(tmp_path, meld, columns=columns, audio=str(tmp_path / "dev"))
    corpus = table(tmp_path, meld, columns=f"{columns} start= end=", audio=str(tmp_path / "dev"))
    assert labelled(corpus) == [("Ross", "joy", 0, 0.1)] and corpus.utterances["text"][0] == "Oh!"


def test_a_speaker_is_put_together_from_fields_and_codes_and_rows_are_chosen(tmp_path):
    names = ["Ses01F_script01_1_M000", "Ses02F_impro01_F003", "Ses02F_impro01_F004", "Ses03M_impro01_F000"]
    rows = [f"{name}.wav,{label},ignored" for name, label in zip(names, ["ang", "exc", "xxx", "ang"])]
    corpus = table(
        sounds(tmp_path, *(f"{name}.wav" for name in names)),
        "\n".join(["wav_file,emotion,label", *rows]),
        columns="file=wav_file label=emotion speaker={session}{gender}",
        pattern="{session:5}*_{gender:1}???",
        codes={"label": {"exc": "hap", "xxx": ""}},
        rows="wav_file=Ses01*,Ses02*",
    )
    assert who_and_what(corpus) == [("Ses01M", "ang"), ("Ses02F", "hap")]
    assert corpus.speakers["gender"].tolist() == ["m", "f"]


def test_a_column_with_a_new_meaning_loses_its_old_one(tmp_path):
    text = "file,speaker,text,t0_ms,t1_ms\na.wav,s,joy,20,80"
    corpus = table(sounds(tmp_path, "a.wav"), text, columns="label=text start=t0_ms end=t1_ms")
    assert labelled(corpus) == [("s", "joy", 0.02, 0.08)] and corpus.utterances["text"][0] == ""


def test_faulty_files_and_copies_in_a_folder(tmp_path, capsys):
    sounds(tmp_path, "one/joy/a_1.wav", "one/fear/b_1.wav", "one/beep.wav")
    shutil.copytree(tmp_path / "one", tmp_path / "again")
    (tmp_path / "one/joy/c_1.wav").write_bytes(b"RIFF")
    with pytest.raises(EmemeError, match="c_1.wav: .*corpus.skip_unreadable"):
        read(tmp_path, pattern="{label}/{speaker}_*")
    corpus = read(tmp_path, pattern="{label}/{speaker}_*", skip_unreadable=True)
    assert who_and_what(corpus) == [("a", "joy"), ("b", "fear")]
    assert "Left out as missing or unreadable: 1 of 3 files." in corpus.info.notes
    assert "2 of 7 files do not fit" in capsys.readouterr().err


def test_ravdess_needs_only_its_settings(ravdess, tmp_path):
    corpus = read_custom(ravdess, tmp_path, DEFAULTS | read_conf(ROOT / "egs/custom/conf/ravdess.toml").settings)
    clip = corpus.utterances.merge(corpus.votes).set_index("recording").loc["03_01_06_01_02_01_12"]
    assert clip[["speaker", "label", "text", "fold"]].tolist() == [
        "12",
        "fearful",
        "Dogs are sitting by the door.",
        "2",
    ]
    assert len(corpus.utterances) == 1440 and corpus.speakers["gender"].tolist() == ["m", "f"] * 12


def test_elan_tiers_name_their_speakers_and_raters(tmp_path):
    document = Eaf()
    document.add_linguistic_type("about", constraints="Symbolic_Association", timealignable=False)
    document.add_tier("Speech", part="Eva")
    document.add_annotation("Speech", 500, 1250, "hello")
    for rater, label in (("ann", "joy"), ("bob", "fear")):
        document.add_tier(f"Emotion_{rater}", "about", "Speech", part="Eva")
        document.add_ref_annotation(f"Emotion_{rater}", "Speech", 600, label)
    document.add_linked_file("file:///old/talk.mp4", mimetype="video/mp4")
    document.add_linked_file("file:///old/talk.wav", time_origin="250")
    document.to_file(sounds(tmp_path, "talk.wav", seconds=2) / "talk.eaf")
    with pytest.raises(EmemeError, match="emotion_ann.*corpus.label_tier"):
        read(tmp_path)
    corpus = read(tmp_path, label_tier="emotion_{rater}")
    assert labelled(corpus) == [("Eva", "joy", 0.75, 1.5), ("Eva", "fear", 0.75, 1.5)]
    assert corpus.votes["rater"].tolist() == ["ann", "bob"] and len(corpus.utterances) == 1
    (tmp_path / "talk.eaf").write_text("<ANNOTATION_DOCUMENT")
    with pytest.raises(EmemeError, match="talk.eaf: is no readable ELAN file"):
        read(tmp_path)


def test_audacity_labels_in_a_folder_for_each_rater(tmp_path):
    sounds(tmp_path, "wav/eva_1.wav", seconds=3)
    tracks = {"ann": "0.500000\t2.000000\tjoy\n\\\t80.0\t900.0\n2.5\t2.5\tclick\n", "bob": "0,6\t1,9\tjoy\r\n"}
    for rater, text in tracks.items():
        (tmp_path / "labels" / rater).mkdir(parents=True)
        (tmp_path / "labels" / rater / "eva_1.txt").write_text(text)
    (tmp_path / "labels" / "README.txt").write_text("Our labels")
    corpus = read(tmp_path / "labels", audio=str(tmp_path / "wav"), pattern="{rater}/{speaker}_*")
    assert labelled(corpus) == [("eva", "joy", 0.5, 2), ("eva", "joy", 0.6, 1.9)]
    assert corpus.utterances[["start", "end"]].to_numpy().tolist() == [[0.5, 2]]


def test_label_studios_export(tmp_path):
    def result(name, kind, answer, **times):
        return {"id": "r", "from_name": name, "to_name": "audio", "type": kind, "value": {kind: answer, **times}}

    region = [result("mood", "labels", ["joy"], start=0.5, end=1), result("arousal", "rating", 4, start=0.5, end=1)]
    annotations = [
        {"completed_by": 1, "result": region},
        {"completed_by": {"id": 2, "email": "bob"}, "result": [result("mood", "labels", ["fear"], start=0.5, end=1)]},
        {"completed_by": 3, "was_cancelled": True, "result": region},
    ]
    tasks = [
        {"id": 7, "data": {"audio": "/data/upload/1/0f3a9c2e-my_talk.wav", "speaker": 3}, "annotations": annotations},
        {"id": 8, "data": {"audio": "/data/local-files/?d=x/not%20done.wav", "speaker": 4}, "annotations": []},
    ]
    export = sounds(tmp_path, "wav/my talk.wav", seconds=2) / "export.json"
    export.write_text(json.dumps(tasks))
    assert "--audio" in refusal(export)
    assert labelled(read(export, audio=str(tmp_path / "wav"))) == [("3", "joy", 0.5, 1), ("3", "fear", 0.5, 1)]
    corpus = read(export, audio=str(tmp_path), targets=["arousal"])
    assert corpus.votes["rater"].tolist() == ["1", "bob"]
    assert corpus.ratings[["rater", "target", "value"]].to_numpy().tolist() == [["1", "arousal", 4]]
    export.write_text(json.dumps([{"audio": "a.wav", "label": "joy"}]))
    with pytest.raises(EmemeError, match="not JSON-MIN"):
        read(export)


def test_numbers_in_a_kaldi_directory_and_in_tiers(tmp_path):
    sounds(tmp_path, "p/a.wav", "p/b.wav", seconds=2)
    tables = {"wav.scp": f"p-a {tmp_path}/p/a.wav\np-b {tmp_path}/p/b.wav", "utt2spk": "p-a p\np-b p"}
    for name, text in (tables | {"utt2arousal": "p-a 1.5\np-b NA"}).items():
        write_text(tmp_path / "kaldi" / name, f"{text}\n")
    for name, value in (("a", "1,5"), ("b", "NA")):
        write_text(tmp_path / "p" / f"{name}.TextGrid", textgrid_text("Arousal", [(0, 2, value)], 2))
    for source in (tmp_path / "kaldi", tmp_path):
        corpus = read(source, targets=["arousal"])
        assert corpus.votes.empty and corpus.ratings[["end", "value"]].to_numpy().tolist() == [[2, 1.5]]
