"""What `ememe predict` writes means the same when it is read again, whatever was edited."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import soundfile

from ememe.formats.annotations import read_rttm
from tests.corpora.test_layouts import sounds
from tests.corpora.test_own_data import read, table
from tests.helpers import EMEME, RATE, example, run

SIDES = [(name, channel) for name in ("a", "b") for channel in (0, 1)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calls")
    call, rate = soundfile.read(example("audio/two-channel-call.wav"))
    speech = soundfile.read(example("streams/reference.flac"))[0]
    soundfile.write(folder / "a.wav", call, rate)
    soundfile.write(folder / "b.wav", call[:, ::-1], rate)
    soundfile.write(folder / "mono.wav", speech, RATE)
    soundfile.write(folder / "right.wav", np.c_[0.5 * np.roll(speech, RATE // 5), speech], RATE)
    return folder


def predicted(folder, *options, unit="vad"):
    said = run(*EMEME, "predict", "--unit", unit, "--format", "csv", *options, cwd=folder).stdout
    return pd.read_csv(io.BytesIO(said), dtype=str, keep_default_na=False)


@pytest.fixture(scope="module")
def calls(folder):
    return predicted(folder, "mono.wav", "a.wav", "b.wav")


def voices(folder, rows, **how):
    """Read a table as a corpus: the files and channels of each speaker, and whether the scores will be fair."""
    corpus = table(folder, rows.to_csv(index=False, **how))
    heard = corpus.utterances.merge(corpus.recordings, left_on="recording", right_on="id")
    heard["voice"] = [(path.rpartition("/")[2][:-4], channel) for path, channel in zip(heard["path"], heard["channel"])]
    return sorted(sorted(set(own)) for _, own in heard.groupby("speaker")["voice"]), corpus.info.speakers_are_known


def without_outputs(rows):
    return rows.loc[:, ~rows.columns.str.contains(r"\(")]


EDITS = {
    "none": lambda rows: rows,
    "no outputs": without_outputs,
    "other order": lambda rows: without_outputs(rows).iloc[::-1, ::-1],
    "capitals": lambda rows: rows.rename(columns=str.upper),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("deleted", [[], ["channel"], ["speaker"]], ids=["whole", "as 0.4 wrote it", "no speaker"])
def test_each_side_of_each_call_is_a_stand_in(folder, calls, edit, deleted):
    rows = EDITS[edit](calls.drop(columns=deleted))
    assert voices(folder, rows, sep=";") == ([[side] for side in [*SIDES, ("mono", -1)]], False)


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("names", ["Ann Bob Cy Di", "17 4 5 6"])
def test_typed_names_keep_their_channels(folder, calls, edit, names):
    agent, first, second, alone = names.split()
    typed = {"a.wavch0": agent, "a.wavch1": first, "b.wavch0": second, "b.wavch1": agent, "mono.wav": alone}
    rows = calls.assign(speaker=(calls["file"] + calls["speaker"]).map(typed))
    wanted = [[("a", 0), ("b", 1)], [("a", 1)], [("b", 0)], [("mono", -1)]]
    assert voices(folder, EDITS[edit](rows)) == (wanted, True)


@pytest.mark.parametrize("edit", EDITS)
def test_names_for_one_side_leave_the_others_stand_ins(folder, calls, edit):
    rows = calls.assign(speaker=calls["speaker"].replace("ch0", "Ann"))
    wanted = [[("a", 0), ("b", 0)], [("a", 1)], [("b", 1)], [("mono", -1)]]
    assert voices(folder, EDITS[edit](rows)) == (wanted, False)


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("names", [("SPEAKER_00", "SPEAKER_01"), ("Speaker 1", "Speaker 2")])
def test_a_diarisers_numbers_count_within_their_file(folder, calls, edit, names):
    rows = calls[calls["speaker"] != ""]
    rows = rows.assign(speaker=rows["speaker"].map(dict(zip(("ch0", "ch1"), names))))
    assert voices(folder, EDITS[edit](rows)) == ([[side] for side in SIDES], False)


@pytest.mark.parametrize("names", ["ch1 ch1 ch2 ch2", "spk1 spk2 spk1 spk3", "03 08 03 08", "s1 s2 s1 s2"])
def test_a_corpus_keeps_its_numbered_people(tmp_path, names):
    places = ["a.wav,0,1", "a.wav,1,2", "b.wav,0,1", "b.wav,1,2"]
    text = "\n".join(["file,start,end,speaker,label", *(f"{at},{name},x" for at, name in zip(places, names.split()))])
    corpus = table(sounds(tmp_path, "a.wav", "b.wav", seconds=2), text)
    assert set(corpus.speakers["id"]) == set(names.split()) and set(corpus.recordings["channel"]) == {-1}


@pytest.mark.parametrize("options", [["right.wav"], ["--channels", "1", "a.wav"]])
def test_one_channel_that_was_labelled_is_the_one_that_is_trained_on(folder, options):
    rows = predicted(folder, *options)
    assert list(rows)[:3] == ["file", "channel", "start"]
    for edit in EDITS.values():
        assert voices(folder, edit(rows)) == ([[(options[-1][:-4], 1)]], False)


def test_mixed_audio_has_no_channel(folder):
    assert list(predicted(folder, "mono.wav"))[:2] == ["file", "start"]
    (folder / "w.ctm").write_text("mono A 0.5 1.3 one\nmono B 2.8 1.4 two\n")
    rows = predicted(folder, "--words", "w.ctm", "mono.wav", unit="word")
    assert voices(folder, rows) == ([[("mono", -1)], [("mono", -1)]], False)


def test_an_rttms_speakers_keep_their_sides(folder):
    turns = pd.read_csv(example("audio/two-channel-call.csv")).replace({"ch0": "Ann Lee", "ch1": "Ann Li"})
    lines = [f"SPEAKER a 1 {t.start} {t.end - t.start} <NA> <NA> {t.speaker} <NA> <NA>\n" for t in turns.itertuples()]
    (folder / "a.rttm").write_text("".join(lines))
    rows = predicted(folder, "--speakers", "a.rttm", "a.wav")
    assert set(zip(rows["speaker"], rows["channel"])) == {("Ann Lee", "ch0"), ("Ann Li", "ch1")}
    assert voices(folder, rows) == ([[("a", 0)], [("a", 1)]], True)


def test_a_class_named_none_needs_no_question_in_ememes_own_tables(tmp_path):
    sounds(tmp_path, "a.wav", seconds=2)
    for text in ("start,end,label,p(none)\na.wav,0,1,none,1", "speaker,channel,start,end,label\na.wav,p,,,,none"):
        (tmp_path / "t.csv").write_text(f"file,{text}")
        assert read(tmp_path / "t.csv").votes["label"].tolist() == ["none"]


def test_names_with_spaces_are_two_speakers_and_our_rttm_reads_back(tmp_path):
    line = [*EMEME, "predict", example("streams/reference.flac"), "--speakers", example("calls/names-with-spaces.rttm")]
    results = [json.loads(text) for text in run(*line).stdout.splitlines()]
    assert [result["speaker"] for result in results] == ["Speaker 1", "Speaker 2"]
    run(*line, "-o", tmp_path / "out.rttm")
    turns = read_rttm(tmp_path / "out.rttm")["reference"]
    assert turns == [
        (pytest.approx(r["start"], abs=1e-3), pytest.approx(r["end"], abs=2e-3), r["speaker"].replace(" ", "_"))
        for r in results
    ]


@pytest.mark.parametrize("tail", ["<NA> <NA>", "<NA>", "", "0.93 <NA>", "0.93", "1.0 0.0", "NA NA", "<NA> <NA> <NA>"])
@pytest.mark.parametrize("names", [("Speaker 1", "Speaker 2"), ("Li Na", "Dr. van der Berg"), ("1", "2"), ("A", "B")])
def test_an_rttms_names_end_where_its_confidence_begins(tmp_path, names, tail):
    lines = [f"SPEAKER my talk 2 1 {start} 1 <NA> <NA> {name} {tail}\n" for start, name in enumerate(names)]
    (tmp_path / "t.rttm").write_text("".join(lines))
    assert read_rttm(tmp_path / "t.rttm") == {"my talk 2": [(0, 1, names[0]), (1, 2, names[1])]}


def test_a_whole_confidence_is_no_part_of_a_name(tmp_path):
    tails = ["ann 1 <NA>", "ann 0.5 <NA>", "bob 1 <NA>"]
    (tmp_path / "t.rttm").write_text("".join(f"SPEAKER a 1 0 1 <NA> <NA> {tail}\n" for tail in tails))
    assert [turn[2] for turn in read_rttm(tmp_path / "t.rttm")["a"]] == ["ann", "ann", "bob"]
