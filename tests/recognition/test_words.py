"""The words beside the emotion: transcribed, or from the user's files."""

import json
from unittest.mock import Mock

import numpy as np
import pytest
import soundfile

import ememe
from ememe.errors import EmemeError
from ememe.recognition import words
from tests.helpers import EMEME, RATE, run, speech
from tests.recognition.test_values import trained
from tests.web.servers import two_sided_call

SAID = ["Well, hello there.", "That is NOT what I ordered!", "I see."]


@pytest.fixture(scope="module")
def recognizer():
    return ememe.load()


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    path = tmp_path_factory.mktemp("talk") / "talk.wav"
    soundfile.write(path, speech("neutral", "anger", "sadness", pause=1.5), RATE)
    return path


@pytest.fixture(scope="module")
def phrases(recognizer, talk):
    found = [(row["start"], row["end"]) for row in recognizer.predict(talk, "vad")]
    assert len(found) == 3
    return found


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    path = tmp_path_factory.mktemp("call") / "call.wav"
    soundfile.write(path, two_sided_call(["neutral", "neutral"], ["anger"]), RATE)
    return path


@pytest.fixture
def heard(monkeypatch):
    """The recordings that a stand-in for Whisper hears. It writes three words for each phrase, and one in a pause."""
    recordings = []

    def transcribe(recording, language, settings):
        recordings.append(recording)
        tokens = []
        for start, end in recording.speech.between_pauses(0.5).tolist():
            edges = np.linspace(start, end, 4).tolist()
            tokens += [*zip(edges, edges[1:], [" Oh,", " I", " See"]), (end + 0.3, end + 0.3, " now!")]
        return tokens

    monkeypatch.setattr(words, "transcribe", transcribe)
    monkeypatch.setattr(words, "load_transcriber", Mock())
    return recordings


def texts(rows):
    return [row["text"] for row in rows]


def without_text(rows):
    return [{key: value for key, value in row.items() if key != "text"} for row in rows]


def whisper_json(path, spans, said=SAID, speakers=(None,) * 3):
    segments = [{"start": a, "end": b, "text": t, "speaker": s} for (a, b), t, s in zip(spans, said, speakers)]
    path.write_text(json.dumps({"segments": segments}))
    return path


def rttm(path, spans, names):
    path.write_text("".join(f"SPEAKER x 1 {a} {b - a} <NA> <NA> {name}\n" for (a, b), name in zip(spans, names)))
    return path


@pytest.mark.parametrize("unit", ["episode", "vad", "fixed1", "utterance", "word", "chunk"])
@pytest.mark.parametrize("has_speakers", [False, True])
def test_transcribing_once_adds_every_word_and_changes_no_row(
    recognizer, talk, phrases, heard, tmp_path, unit, has_speakers
):
    speakers = rttm(tmp_path / "a.rttm", phrases, "ABA") if has_speakers else None
    rows = recognizer.predict(talk, unit, speakers=speakers, transcribe=True)
    assert [len(recording.audio) for recording in heard] == [soundfile.info(talk).frames]
    assert " ".join(texts(rows)).split() == "Oh, I See now!".split() * 3
    assert without_text(rows) == without_text(recognizer.predict(talk, unit, speakers=speakers))
    if unit == "vad":
        assert texts(rows) == ["Oh, I See now!"] * 3


def test_word_units_take_bare_words(recognizer, talk, heard):
    assert texts(recognizer.predict(talk, "word"))[:3] == ["Oh", "I", "See"]


def test_each_side_of_a_call_is_transcribed_once(recognizer, call, heard):
    rows = recognizer.predict(call, "vad", transcribe=True)
    assert len(heard) == 2
    assert [(row["speaker"], row["text"]) for row in rows] == [
        (side, "Oh, I See now!") for side in ("ch0", "ch0", "ch1")
    ]


def test_only_a_kaldi_directorys_segments_get_words(recognizer, talk, phrases, heard, tmp_path):
    (tmp_path / "wav.scp").write_text(f"talk {talk}\n")
    (tmp_path / "segments").write_text("one talk {} {}\n".format(*phrases[1]))
    assert texts(recognizer.predict(tmp_path, "vad", transcribe=True)) == ["Oh, I See now!"]
    assert texts(recognizer.predict(tmp_path, "vad", words=whisper_json(tmp_path / "a.json", phrases))) == SAID[1:2]


@pytest.mark.parametrize("unit", ["episode", "fixed1", "vad"])
@pytest.mark.parametrize("text", [" ".join(SAID), "这不是我点的东西，我很生气。请你们马上退款！"])
def test_a_cue_is_spread_over_its_rows_and_moves_none(recognizer, talk, tmp_path, unit, text):
    past_the_end = soundfile.info(talk).duration + 3
    rows = recognizer.predict(talk, unit, words=whisper_json(tmp_path / "a.json", [(0, past_the_end)], [text]))
    assert without_text(rows) == recognizer.predict(talk, unit)
    assert (" " if " " in text else "").join(filter(None, texts(rows))) == text
    assert sum(map(bool, texts(rows))) >= 3


def test_only_words_with_their_own_times_move_an_episodes_boundary(tmp_path):
    trained(tmp_path, True, {"anger": 0.8, "sadness": -0.6})
    recognizer, sound = ememe.load(tmp_path), speech("anger", "sadness", pause=0.02, syllables=30, strength=1.5)
    plain = recognizer.predict(sound, "episode", rate=RATE)
    end, edge = len(sound) / RATE, plain[0]["end"] + 0.5
    assert plain[0]["end"] == plain[1]["start"]
    segment = {"start": 0, "end": end, "text": "So loooooooong"}
    (tmp_path / "guessed.json").write_text(json.dumps([segment]))
    timed = [{"word": "So", "start": 0, "end": edge}, {"word": "loooooooong", "start": edge, "end": end}]
    (tmp_path / "timed.json").write_text(json.dumps([segment | {"words": timed}]))
    assert without_text(recognizer.predict(sound, "episode", rate=RATE, words=tmp_path / "guessed.json")) == plain
    moved = recognizer.predict(sound, "episode", rate=RATE, words=tmp_path / "timed.json")
    assert moved[0]["end"] == pytest.approx(edge, abs=0.02)


def test_a_transcript_names_the_speakers_unless_an_rttm_does(recognizer, talk, phrases, tmp_path):
    path = whisper_json(tmp_path / "a.json", phrases, speakers=["Ann", "Bob", None])
    for speakers, names in ((None, ["Ann", "Bob", None]), (rttm(tmp_path / "a.rttm", phrases, "XYX"), "XYX")):
        rows = recognizer.predict(talk, "vad", words=path, speakers=speakers)
        assert [(row.get("speaker"), row["text"]) for row in rows] == list(zip(names, SAID))


def test_speech_that_a_transcript_with_names_leaves_out_is_still_labelled(recognizer, talk, phrases, tmp_path):
    path = whisper_json(tmp_path / "a.json", phrases[::2], SAID[::2], ["Ann", "Bob"])
    rows = recognizer.predict(talk, "vad", words=path)
    assert [(row.get("speaker"), row["text"]) for row in rows] == [("Ann", SAID[0]), (None, ""), ("Bob", SAID[2])]
    assert (rows[1]["start"], rows[1]["end"]) == pytest.approx(phrases[1], abs=0.1)
    assert texts(recognizer.predict(talk, "word", words=path)) == "Well, hello there. I see.".split()


def test_speech_outside_given_turns_is_not_transcribed(recognizer, talk, phrases, heard):
    rows = recognizer.predict(talk, "vad", speakers=[(*phrases[1], "Ann")], transcribe=True)
    assert texts(rows) == ["Oh, I See now!"]


def test_words_of_a_speaker_without_a_row_are_kept(recognizer, talk, phrases, tmp_path):
    (start, _), (_, end) = phrases[0], phrases[2]
    spans = [(start, end), (end + 0.1, end + 0.11)]
    path = whisper_json(tmp_path / "a.json", spans, ["And so on.", "Mhm."], "AB")
    assert texts(recognizer.predict(talk, "utterance", words=path)) == ["And so on. Mhm."]


@pytest.mark.parametrize(
    ("names", "wanted"), [("AAB", "AAB"), ("ABB", ["ch0", "ch0", "ch1"]), ([None] * 3, ["ch0", "ch0", "ch1"])]
)
def test_names_count_in_a_call_if_they_keep_to_its_sides(recognizer, call, tmp_path, names, wanted):
    spans = [(row["start"], row["end"]) for row in recognizer.predict(call, "vad")]
    path = whisper_json(tmp_path / "a.json", spans, speakers=names)
    rows = recognizer.predict(call, "vad", words=path)
    assert [(r["speaker"], r["channel"], r["text"]) for r in rows] == list(zip(wanted, ["ch0", "ch0", "ch1"], SAID))
    assert texts(recognizer.predict(call, "vad", words=path, channels=1)) == SAID[2:]


def test_a_transcript_that_does_not_fit_is_refused(recognizer, talk, phrases, tmp_path):
    for message, spans in {
        "after the end of .* another recording": np.add(phrases, 20),
        "milliseconds": np.multiply(phrases, 1000),
        "3 of its 3 cues lie where nobody speaks": [(end + 0.7, end + 0.8) for _, end in phrases],
        "has no words for .* s of speech": [(phrases[0][0], phrases[0][0] + 0.5)],
        "no words at all": [],
    }.items():
        with pytest.raises(EmemeError, match=message):
            recognizer.predict(talk, words=whisper_json(tmp_path / "a.json", spans))


def test_a_folder_of_transcripts_becomes_subtitles_and_turns_that_read_back(recognizer, talk, call, phrases, tmp_path):
    (tmp_path / "said").mkdir()
    whisper_json(tmp_path / "said/talk.wav.json", phrases, speakers="ABA")
    options = ("predict", "--unit", "vad", "--words", "said")
    said = run(*EMEME, *options, "--format", "srt", "-o", "out", call, talk, cwd=tmp_path, ok=False).said
    assert "has no words for" in said and "call.srt" in said and "1 of 2 recordings failed" in said
    rows = recognizer.predict(talk, "vad", words=tmp_path / "out")
    assert [(row["speaker"], row["text"]) for row in rows] == list(zip("ABA", SAID))

    for kind in ("speakers", "rttm"):
        run(*EMEME, *options, "--format", kind, "-o", f"{kind}.rttm", talk, cwd=tmp_path)
        rows = recognizer.predict(talk, "vad", speakers=tmp_path / f"{kind}.rttm")
        assert [row["speaker"] for row in rows] == list("ABA")
    overwrite = ("predict", "--force", "--words", "out", "-o", "out/talk.srt", talk)
    assert "is an input" in run(*EMEME, *overwrite, cwd=tmp_path, ok=False).said
