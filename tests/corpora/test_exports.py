"""What pandas, Label Studio and ELAN write."""

import base64
import csv
import json
import shutil
import unicodedata
from pathlib import Path

import pandas as pd
import pytest

from ememe import EmemeError
from tests.corpora.test_layouts import refusal, sounds, who_and_what
from tests.corpora.test_own_data import labelled, read, table
from tests.helpers import example

CLIPS = sorted((f"s{speaker:02}", label) for speaker in (9, 11, 13, 14, 15) for label in ("anger", "neutral"))


def test_pandas_starts_that_are_all_zero():
    path = example("exports/starts-all-zero.csv")
    corpus = read(path)
    ends = pd.to_timedelta(pd.read_csv(path)["end"]).dt.total_seconds()
    assert who_and_what(corpus) == CLIPS and set(corpus.votes["start"]) == {0}
    assert sorted(corpus.votes["end"]) == pytest.approx(sorted(ends), abs=1e-3)


def test_pandas_whole_files():
    corpus = read(example("exports/end-is-nat.csv"))
    assert who_and_what(corpus) == CLIPS and set(corpus.votes["start"]) == {0}
    assert sorted(corpus.votes["end"]) == sorted(corpus.recordings["duration"])


@pytest.mark.parametrize("missing", ["", "NaT", "NA", "nan"])
@pytest.mark.parametrize("convert", [lambda times: pd.to_timedelta(times, "s"), list])
def test_a_missing_end_is_the_files(tmp_path, convert, missing):
    times = {"start": convert([0, 1.5, 0]), "end": convert([1, None, None])}
    rows = pd.DataFrame({"file": ["a.wav", "a.wav", "b.wav"], "speaker": list("ppq"), "emotion": list("xyz"), **times})
    corpus = table(sounds(tmp_path, "a.wav", "b.wav", seconds=2), rows.to_csv(na_rep=missing))
    assert labelled(corpus) == [("p", "x", 0, 1), ("p", "y", 1.5, 2), ("q", "z", 0, 2)]


@pytest.mark.parametrize(
    "rows", ["start,end\na.wav,p,x,0,\na.wav,p,y,1,2", "start\na.wav,p,x,0", "start,end\na.wav,p,x,,1"]
)
def test_a_forgotten_time_is_refused(tmp_path, rows):
    with pytest.raises(EmemeError, match="t.csv:2: has only one of start and end"):
        table(sounds(tmp_path, "a.wav", seconds=2), f"file,speaker,label,{rows}")


def test_emotion_is_the_label_unless_something_else_is(tmp_path):
    sounds(tmp_path, "a.wav")
    assert who_and_what(table(tmp_path, "Audio,Speaker,Emotion\na.wav,p,joy")) == [("p", "joy")]
    assert who_and_what(table(tmp_path, "file,speaker,emotion,label\na.wav,p,joy,x")) == [("p", "x")]
    text = "audio,speaker,emotion,mood\na.wav,p,3,x"
    assert who_and_what(table(tmp_path, text, columns="file=audio label=mood")) == [("p", "x")]
    assert who_and_what(table(tmp_path, text, columns="file=audio label=emotion")) == [("p", "3")]
    assert table(tmp_path, text, targets=["emotion"]).votes.empty


# Label Studio


@pytest.mark.parametrize("columns", ["", "file=audio", "file=audio label=label rater=annotator"])
def test_label_studios_csv(columns):
    corpus = read(example("exports/label-studio.csv"), audio=str(example("exports/clips")), columns=columns)
    assert who_and_what(corpus) == CLIPS
    assert labelled(corpus)[:2] == [("s09", "anger", 0.05, 1.1), ("s09", "neutral", 0.06, 1.12)]


def test_label_studios_csv_after_a_spreadsheet(tmp_path):
    rows = pd.read_csv(example("exports/label-studio.csv")).rename(columns=str.title).astype({"Annotator": float})
    corpus = table(tmp_path, "Our export\n" + rows.to_csv(sep=";", index=False), audio=str(example("exports/clips")))
    assert who_and_what(corpus) == CLIPS and set(corpus.votes["rater"]) == {"1"}


@pytest.mark.parametrize(
    ("export", "audio", "wanted"),
    [
        ("label-studio-brackets.json", "originals", {f"take ({n})": ("neutral", "anger")[n % 2] for n in range(1, 5)}),
        ("ls_cleaned_names/export.json", "ls_cleaned_names/audio", {"call (1)": "joy", "+4930123": "anger"}),
        ("ls_bare_upload_path/export.json", "ls_bare_upload_path/audio", {"a": "joy", "b": "anger"}),
    ],
)
def test_every_upload_is_found(export, audio, wanted):
    corpus = read(example(f"exports/{export}"), audio=str(example(f"exports/{audio}")))
    assert labels_by_stem(corpus) == wanted


def test_an_error_names_label_studios_task(tmp_path):
    shutil.copy(example("exports/label-studio-brackets.json"), tmp_path / "ls.json")
    with pytest.raises(EmemeError, match=r"ls.json: task \d+: "):
        read(tmp_path / "ls.json")


def labels_by_stem(corpus):
    paths = corpus.recordings.set_index("id")["source"]
    rows = corpus.utterances.merge(corpus.votes, on="turn")
    return {Path(paths[row.recording]).stem: row.label for row in rows.itertuples()}


def task(address, *labels, number=1, **data):
    """A task that the annotator 1 has annotated once for each label."""
    results = [{"from_name": "mood", "type": "choices", "value": {"choices": label.split()}} for label in labels]
    annotations = [{"completed_by": 1, "result": [result]} for result in results]
    return {"id": number, "data": {"url": address, "speaker": "p", **data}, "annotations": annotations}


def export_of(folder, *tasks):
    (folder / "export.json").write_text(json.dumps(tasks))
    return folder / "export.json"


LONG = "a_call_with_a_long_name_" * 4
CLOUD = "s3://bucket/day 1/a+b.wav"


@pytest.mark.parametrize(
    ("name", "address"),
    [
        ("John's call, 2 & more.wav", "/data/upload/12/0f3a9c2e-Johns_call_2__more.wav"),
        ("Müller #1.wav", "http://localhost:8080/data/upload/1/0f3a9c2e-M%C3%BCller_1.wav"),
        ("Müller #1.wav", "/data/upload/1/0f3a9c2e-Muller_1.wav"),  # from macOS
        ("खुश.wav", "/data/upload/1/0f3a9c2e-खश.wav"),
        ("a (1).wav", "/storage-data/uploaded/?filepath=upload/1/0f3a9c2e-a_1.wav"),
        ("a (1).wav", "https://bucket.example/upload/1/0f3a9c2e-a_1.wav?Signature=x/y"),
        ("0f3a9c2e-a_1.wav", "/data/upload/1/0f3a9c2e-a_1.wav"),  # in Label Studio's own folder
        (f"{LONG}.wav", f"/data/upload/1/0f3a9c2e-{LONG[:70]}_Xy3kP0a.wav"),
        ("day 1/a+b.wav", "/data/local-files/?d=calls/day%201/a%2Bb.wav"),
        ("day 1/a+b.wav", CLOUD),
        ("day 1/a+b.wav", "azure-blob://container/day 1/a+b.wav"),
        ("day 1/a+b.wav", f"/tasks/1/resolve/?fileuri={base64.urlsafe_b64encode(CLOUD.encode()).decode()}"),
        ("day 1/a+b.wav", f"http://localhost/tasks/1/presign/?fileuri={CLOUD}"),
    ],
)
def test_an_address_leads_to_its_file(tmp_path, name, address):
    sounds(tmp_path, name, "day 2/a+b.wav", "ab.wav")
    corpus = read(export_of(tmp_path, task(address, "joy")), audio=str(tmp_path))
    assert unicodedata.normalize("NFC", corpus.recordings["path"][0]) == str(tmp_path / name)


def test_an_upload_that_fits_two_files_is_refused_and_no_other_name_is_cleaned(tmp_path):
    sounds(tmp_path, "a (1).wav", "a 1.wav", "b+.wav")
    assert "may be" in refusal(export_of(tmp_path, task("/data/upload/1/0f3a9c2e-a_1.wav", "joy")), audio=str(tmp_path))
    assert "no such audio file" in refusal(export_of(tmp_path, task("s3://bucket/b.wav", "joy")), audio=str(tmp_path))


def test_repeated_tasks_and_annotations_count_once_unless_they_differ(tmp_path):
    audio = str(sounds(tmp_path, "a.wav"))
    first, again = "/data/upload/1/0f3a9c2e-a.wav", "/data/upload/1/11111111-a.wav"
    tasks = [task(first, "joy", "joy"), task(first, "joy", "joy"), task(again, "joy", number=2), task(first, number=3)]
    assert who_and_what(read(export_of(tmp_path, *tasks), audio=audio)) == [("p", "joy")]
    assert "a second time" in refusal(export_of(tmp_path, task(first, "joy", "fear")), audio=audio)
    assert "several answers" in refusal(export_of(tmp_path, task(first, "joy fear")), audio=audio)


@pytest.mark.parametrize("field", ["label", "emotion", "mood"])
def test_a_label_among_the_tasks_data_is_not_the_annotators(tmp_path, field):
    tasks = [task("s3://b/a.wav", "joy", **{field: "guess"}), task("s3://b/b.wav", number=2, **{field: "guess"})]
    corpus = read(export_of(sounds(tmp_path, "a.wav", "b.wav"), *tasks), audio=str(tmp_path))
    assert who_and_what(corpus) == [("p", "joy")]


def test_regions_raters_and_ratings_in_label_studios_csv(tmp_path):
    def write(*rows):
        with (tmp_path / "t.csv").open("w", newline="") as file:
            writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
            writer.writerow(["annotation_id", "annotator", "arousal", "audio", "id", "mood", "speaker"])
            for number, (rater, arousal, mood) in enumerate(rows):
                writer.writerow([number, rater, json.dumps(arousal), "s3://b/a.wav", 1, json.dumps(mood), "p"])
        return tmp_path / "t.csv"

    audio = str(sounds(tmp_path, "a.wav", seconds=2))
    regions = [{"start": 0, "end": 1, "labels": ["joy"]}, {"start": 1, "end": 2, "labels": ["fear"]}]
    rows = [("ann", [{"rating": 4}], regions), ("bob", [{"start": 0, "end": 1, "rating": 2}], regions[:1])]
    corpus = read(write(*rows, rows[0]), audio=audio, targets=["arousal"])
    assert labelled(corpus) == [("p", "joy", 0, 1), ("p", "joy", 0, 1), ("p", "fear", 1, 2)]
    assert corpus.ratings[["rater", "value"]].to_numpy().tolist() == [["ann", 4], ["bob", 2], ["ann", 4]]
    assert "export it as JSON" in refusal(write(("ann", ["low", "high"], regions)), audio=audio)


# ELAN


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("eaf_gloss_under_timed_words", [("joy", 0, 1.5), ("anger", 2, 3.5)]),
        ("eaf_licence_without_url", [("joy", 0, 1.5), ("anger", 2, 3.5)]),
        ("eaf_unaligned_subdivision", [("fear", 0, 0.75), ("joy", 0.75, 1.5), ("anger", 2, 3.5)]),
    ],
)
def test_elan_files(name, wanted, capsys):
    assert labelled(read(example(f"exports/{name}"))) == [("anna", *row) for row in wanted]
    assert ("2 unaligned labels" in capsys.readouterr().err) == ("unaligned" in name)


def eaf(folder, **tiers):
    """Each tier is its parent, and annotations: an id with two slots, or with its parent and the one before it."""
    text = '<ANNOTATION_DOCUMENT><TIME_ORDER><TIME_SLOT TIME_SLOT_ID="t0" TIME_VALUE="0"/>'
    text += '<TIME_SLOT TIME_SLOT_ID="t4" TIME_VALUE="4000"/>'
    text += "".join(f'<TIME_SLOT TIME_SLOT_ID="t{n}"/>' for n in (1, 2, 3)) + "</TIME_ORDER>"
    for name, (parent, *annotations) in tiers.items():
        text += f'<TIER TIER_ID="{name}" PARTICIPANT="{"" if parent else "p"}" PARENT_REF="{parent}">'
        for own, first, second in map(str.split, annotations):
            tag, links = "ALIGNABLE_ANNOTATION", f'TIME_SLOT_REF1="{first}" TIME_SLOT_REF2="{second}"'
            if not first.startswith("t"):
                tag, links = "REF_ANNOTATION", f'ANNOTATION_REF="{first}" PREVIOUS_ANNOTATION="{second.strip("-")}"'
            value = f"<ANNOTATION_VALUE>{own}</ANNOTATION_VALUE>"
            text += f'<ANNOTATION><{tag} ANNOTATION_ID="{own}" {links}>{value}</{tag}></ANNOTATION>'
        text += "</TIER>"
    (sounds(folder, "a.wav", seconds=4) / "a.eaf").write_text(f"{text}</ANNOTATION_DOCUMENT>")
    return folder


def test_subdivisions_at_any_depth_and_in_any_order(tmp_path):
    tiers = {
        "emotion": ("words", "y w1 x", "x w1 -", "z w3 -"),
        "words": ("phrases", "w2 t1 t2", "w1 t0 t1", "w3 t2 t4"),
        "phrases": ("turns", "p1 t0 t2", "p2 t2 t4"),
        "turns": ("", "u t0 t4"),
    }
    assert labelled(read(eaf(tmp_path, **tiers))) == [("p", "x", 0, 0.5), ("p", "y", 0.5, 1), ("p", "z", 2, 4)]


def test_a_label_without_any_time_is_refused_but_an_unused_tier_may_lack_times(tmp_path):
    assert "have no times" in refusal(eaf(tmp_path, emotion=("", "x t0 t4", "y t1 t2")))
    assert labelled(read(eaf(tmp_path, emotion=("", "x t0 t4"), notes=("", "y t1 t2")))) == [("p", "x", 0, 4)]
