"""Calls, stereo scenes, RTTMs and Kaldi directories give each speaker a timeline of their own."""

import csv
import json

import numpy as np
import pytest
import soundfile

import ememe
from ememe.audio import AudioArray, AudioFile
from ememe.errors import EmemeError
from ememe.formats.annotations import read_rttm
from ememe.segmenters.calls import Channels
from tests.helpers import EMEME, RATE, example, run


@pytest.fixture(scope="module")
def recognizer(model):
    return ememe.load(model)


@pytest.fixture(scope="module")
def call():
    return example("audio/two-channel-call.wav")


@pytest.fixture(scope="module")
def channels(call):
    return np.column_stack([AudioFile(str(call), channel).read() for channel in (0, 1)])


@pytest.fixture(scope="module")
def truth(call):
    rows = csv.DictReader(call.with_suffix(".csv").read_text().splitlines())
    return [row | {"start": float(row["start"]), "end": float(row["end"])} for row in rows]


@pytest.fixture(scope="module")
def sides(channels, truth):
    """The call's two people, each alone but for the overlaps."""
    return channels * np.column_stack([when(truth, name, RATE)[: len(channels)] for name in ("ch0", "ch1")])


def when(results, speaker, rate=100):
    talks = np.zeros(30 * rate, bool)
    for result in results:
        if result.get("speaker") == speaker:
            talks[round(result["start"] * rate) : round(result["end"] * rate)] = True
    return talks


def check_times(results, truth, names=("ch0", "ch1")):
    assert {result["speaker"] for result in results} == set(names)
    for name, true_name in zip(names, ("ch0", "ch1")):
        found, true = when(results, name), when(truth, true_name)
        assert (found & true).sum() / (found | true).sum() > 0.8, name


def later(samples, seconds):
    return np.roll(samples, round(seconds * RATE), axis=0)


def test_each_side_of_a_call_is_labelled_alone(recognizer, call, truth):
    check_times(recognizer.predict(call), truth)
    check_times(recognizer.predict(call, channels="each"), truth)
    assert not any("speaker" in result for result in recognizer.predict(call, channels="mix"))


@pytest.mark.parametrize(("crosstalk", "delay", "gain"), [(0.3, 0.002, 1), (0.1, 0.25, -0.1), (0, 0, 1)])
def test_crosstalk_gets_no_label(recognizer, sides, truth, crosstalk, delay, gain):
    heard = (sides + crosstalk * later(sides[:, ::-1], delay)) * [1, gain]
    check_times(recognizer.predict(heard, rate=RATE), truth)


def test_crosstalk_is_subtracted_where_both_talk(sides):
    heard = sides + 0.2 * later(sides[:, ::-1], 0.03)
    alone = Channels(AudioArray(heard, RATE)).alone
    both_talk = sides.all(axis=1)
    left = np.column_stack([alone[0].read(), alone[1].read()]) - sides
    assert left[both_talk].std() < 0.4 * (heard - sides)[both_talk].std()


def test_one_scene_in_stereo_has_one_timeline(recognizer, channels, call, emodb):
    both = channels.sum(axis=1)
    music = sorted((emodb.parent / "sounds" / "music").iterdir())[:2]
    bed = np.column_stack([AudioFile(str(path)).read(0, len(both)) for path in music])
    scenes = [np.c_[both, other] for other in (both, -both, 0 * both, 0.05 * both, later(both, 0.1))]
    scenes.append(both[:, None] + bed * 0.3 * both.std() / bed.std(axis=0))
    for scene in (*scenes, call.with_name("inverted-channel.flac")):
        results = recognizer.predict(scene, rate=RATE)
        assert results and not any("speaker" in result for result in results)


def test_a_number_takes_one_channel(recognizer, channels):
    alone = [{"channel": "ch1", **result} for result in recognizer.predict(channels[:, 1], rate=RATE)]
    assert recognizer.predict(channels, rate=RATE, channels=1) == alone
    for wrong, message in [(2, "has no channel 2"), ("left", "auto, each, mix"), (-1, "auto, each, mix")]:
        with pytest.raises(EmemeError, match=message):
            recognizer.predict(channels, rate=RATE, channels=wrong)


@pytest.mark.parametrize(("choice", "size"), [("auto", 999), ("auto", 10**6), ("each", 1600)])
def test_a_stream_of_a_call_carries_the_speaker(recognizer, channels, truth, choice, size):
    stream = recognizer.stream(RATE, channels=choice)
    blocks = np.split(channels, range(size, len(channels), size))
    check_times([result for block in blocks for result in stream.feed(block)] + stream.close(), truth)


def test_listen_hears_a_call(model, call, truth):
    lines = run(*EMEME, "listen", "--model", model, "--stdin", input=call.read_bytes()).stdout.splitlines()
    check_times([json.loads(line) for line in lines], truth)


def test_an_rttm_names_the_speakers(recognizer, call, channels, truth, tmp_path):
    names = {"ch0": "Agent", "ch1": "Caller"}
    lines = [";; a comment", "SPKR-INFO two-channel-call 1 <NA> <NA> <NA> unknown Agent <NA>"]
    lines += ["SPEAKER other 1 0 9 <NA> <NA> Nobody <NA> <NA>", "SPEAKER two-channel-call 1 1 0.001 <NA> <NA> Tiny"]
    for turn in truth:
        for start in np.arange(turn["start"], turn["end"] - 0.05, 0.1):
            lines.append(f"SPEAKER\ttwo-channel-call 1 {start:.2f} 0.10 <NA> <NA> {names[turn['speaker']]} <NA>")
    rttm = tmp_path / "all.rttm"
    rttm.write_text("\r\n".join(lines))
    results = recognizer.predict(call, "utterance", speakers=rttm)
    assert len(results) == len(truth)
    check_times(results, truth, ("Agent", "Caller"))

    renamed = tmp_path / "renamed.wav"
    soundfile.write(renamed, channels.mean(axis=1), RATE)
    with pytest.raises(EmemeError, match=r"nothing for .*renamed"):
        recognizer.predict(renamed, speakers=rttm)
    rttm.write_text("\n".join(lines[4:]))  # its only id
    check_times(recognizer.predict(renamed, speakers=rttm), truth, ("Agent", "Caller"))
    rttm.write_text("SPEAKER my talk 1 0.5 1 <NA> <NA> A <NA> <NA>")
    assert read_rttm(rttm) == {"my talk": [(0.5, 1.5, "A")]}
    rttm.write_text("\n0.5 1 A")
    with pytest.raises(EmemeError, match=r"all\.rttm:2"):
        read_rttm(rttm)


def test_a_meeting_is_labelled_inside_each_speakers_turns(recognizer, emodb):
    meeting = emodb.parent / "meetings" / "tst00.flac"
    rttm = meeting.with_suffix(".rttm")
    turns = [dict(zip(("start", "end", "speaker"), turn)) for turn in read_rttm(rttm)["tst00"]]
    results = recognizer.predict(meeting, speakers=rttm)
    for speaker in {turn["speaker"] for turn in turns}:
        found, true = when(results, speaker), when(turns, speaker)
        assert (found & true).sum() > 0.6 * true.sum() and (found & ~true).sum() < 0.05 * true.sum()


def test_a_kaldi_directory_gives_segments_and_speakers(recognizer, call, channels, tmp_path):
    (tmp_path / "wav.scp").write_text(f"call {call}\nunused missing.wav\n")
    (tmp_path / "segments").write_text("ann-1 call 0.5 2.1 0\nann-2 call 4.4 6.1\nbob-1 call 2.4 4.1 1\n")
    (tmp_path / "utt2spk").write_text("ann-1 ann\nann-2 ann\nbob-1 bob\n")
    results = recognizer.predict(tmp_path, "utterance")
    assert [result["speaker"] for result in results] == ["ann", "bob", "ann"]
    segment = channels[round(2.4 * RATE) : round(4.1 * RATE), 1]
    (alone,) = recognizer.predict(segment, "utterance", rate=RATE)
    assert results[1]["scores"] == pytest.approx(alone["scores"], abs=0.01)
    assert results[1]["file"] == "call" and results[1]["start"] == pytest.approx(2.4 + alone["start"])

    rows = list(csv.reader(run(*EMEME, "extract", "--feats", "mfcc", tmp_path).stdout.decode().splitlines()))
    assert [row[0] for row in rows[1:]] == ["ann-1", "ann-2", "bob-1"]
    assert float(rows[3][1]) == pytest.approx(ememe.extract(segment, "mfcc", RATE).iloc[0, 0])


@pytest.mark.parametrize(("first", "second", "is_mono"), [("A", "B", False), ("1", "2", True), ("1", "1", False)])
def test_a_ctms_words_go_to_their_own_side(recognizer, channels, tmp_path, first, second, is_mono):
    ctm = tmp_path / "call.ctm"
    ctm.write_text(f"x {first} 0.6 0.5 good\nx {first} 1.1 0.5 morning\nx {second} 2.6 0.6 hello\n")
    results = recognizer.predict(channels.mean(axis=1) if is_mono else channels, "word", rate=RATE, words=ctm)
    assert [(each["speaker"], each["text"]) for each in results] == [
        ("ch0", "good"),
        ("ch0", "morning"),
        ("ch1", "hello"),
    ]
