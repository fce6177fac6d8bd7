"""Subtitles and Whisper's JSON as their writers make them, and ememe's own in FFmpeg."""

import io
import json

import av
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ememe.errors import EmemeError
from ememe.formats.cues import text_of, timed_words, written_words
from ememe.formats.timelines import as_text
from ememe.formats.word_files import WordFile, WordFolder

TEAMS = """WEBVTT - a meeting

STYLE
::cue { color: red }

4f2a/12-0
00:01.000 --> 00:02.000 align:start
<v.loud Ann O&#39;Lee>Q&amp;A, <i>at</i>
last&nbsp;&lt;3</v>

NOTE from 00:02.000 to 00:03.000
nobody speaks

4f2a/13-0
01:00:03.000 --> 01:00:05.000
<v Bob>Yes.</v> <v Cy>42 !</v>
"""
YOUTUBE = (
    "WEBVTT\nKind: captions\nLanguage: en\n\n"
    "00:00:00.000 --> 00:00:01.990\n \nno<00:00:00.500><c> no</c><00:00:01.000><c> no</c>\n\n"
    "00:00:01.990 --> 00:00:02.000\nno no no\n \n\n"
    "00:00:02.000 --> 00:00:03.990\nno no no\nno<00:00:02.500><c> no</c><00:00:03.000><c> no</c>\n\n"
    "00:00:03.990 --> 00:00:04.000\nno no no\n \n\n"
)
SRT = (
    "1\n00:00:01,000 --> 00:00:02,000\n{\\an8}<font color=red>No.</font>\n\n"
    "2\n00:00:02,000 --> 00:00:03,000\nNo.\n\n"
    "3\n00:00:03,000 --> 00:00:04,000\n[SPEAKER_01]: So 1 < 2, R&D&nothing\n42\n"
)
UNDERLINED = "1\n00:00:01,000 --> 00:00:02,000\n<u>Go</u> on\n\n2\n00:00:02,000 --> 00:00:03,000\nGo <u>on</u>\n"
TWO_CUES = "1\n00:00:01,000 --> 00:00:02,000\n{}\n\n2\n00:00:08,000 --> 00:00:09,000\n{}\n"
AWKWARD = "a <b>c</b> &amp; x < y --> z {\\an8} \\N\n\n00:00:09,000 --> 00:00:10,000 <v B>"


def read(folder, name, text, encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return [(cue.start, cue.end, cue.speaker, text_of([cue])) for cue in WordFile(folder / name).cues("a")]


@pytest.mark.parametrize(("line_end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")])
@pytest.mark.parametrize(
    ("name", "text", "cues"),
    [
        (
            "a.VTT",
            TEAMS,
            [(1, 2, "Ann O'Lee", "Q&A, at last <3"), (3603, 3604, "Bob", "Yes."), (3604, 3605, "Cy", "42 !")],
        ),
        ("a.vtt", YOUTUBE, [(0, 1.99, "", "no no no"), (2, 3.99, "", "no no no")]),
        ("a.srt", SRT, [(1, 2, "", "No."), (2, 3, "", "No."), (3, 4, "SPEAKER_01", "So 1 < 2, R&D&nothing 42")]),
        ("a.srt", UNDERLINED, [(1, 3, "", "Go on")]),
    ],
    ids=["teams", "youtube", "srt", "underlined"],
)
def test_subtitles_give_their_words_and_speakers(tmp_path, name, text, cues, line_end, encoding):
    assert read(tmp_path, name, text.replace("\n", line_end), encoding) == cues


@pytest.mark.parametrize(
    ("written", "wanted"),
    [
        (["Ann (laughs)", "Oh (sighs)"], [("", "Ann (laughs)"), ("", "Oh (sighs)")]),
        (["<u>No</u>", "<u>No</u>"], [("", "No"), ("", "No")]),
        (["Listen: no.", "At 10:30 then."], [("", "Listen: no."), ("", "At 10:30 then.")]),
        (
            ["Dr. Lee: Listen: no.", "Bob (Sales): Why?"],
            [("Dr. Lee", "Listen: no."), ("Bob (Sales)", "Why?")],
        ),
    ],
    ids=["remarks", "said twice", "a colon", "zoom"],
)
def test_words_are_told_from_names_and_repeats(tmp_path, written, wanted):
    assert [cue[2:] for cue in read(tmp_path, "a.srt", TWO_CUES.format(*written))] == wanted


def test_whisperx_leaves_numbers_and_whole_segments_without_times(tmp_path):
    words = [
        {"word": "20"},
        {"word": "or", "start": 1.5, "end": 2},
        {"word": "30"},
        {"word": "euros?", "start": 3, "end": 4, "speaker": "B"},
    ]
    segments = [
        {"start": 1, "end": 4, "text": " 20 or 30 euros?", "speaker": "A", "words": words},
        {"start": 5, "end": 6, "text": " 25.", "words": []},
    ]
    assert read(tmp_path, "a.json", json.dumps({"segments": segments})) == [
        (1, 1.5, "A", "20"),
        (1.5, 2, "A", "or"),
        (2, 3, "A", "30"),
        (3, 4, "B", "euros?"),
        (5, 6, "", "25."),
    ]


@pytest.mark.parametrize(
    "words", [[" A", " well", "-known", " 10", ",000."], list("2024年のiPhone。"), ["สวัสดี", "ครับ", " วันนี้"]]
)
def test_words_are_joined_as_their_segment_has_them(tmp_path, words):
    timed = [{"word": word.strip(), "start": at, "end": at + 1} for at, word in enumerate(words)]
    (tmp_path / "a.json").write_text(json.dumps([{"start": 0, "end": 20, "text": "".join(words), "words": timed}]))
    assert text_of(WordFile(tmp_path / "a.json").cues("a")) == "".join(words).strip()


@pytest.mark.parametrize(
    ("tokens", "text"),
    [("Oh, no!", "Oh, no!"), ("你好， 世界", "你好，世界"), ("สวัสดี ครับ", "สวัสดีครับ"), ("잘 가요", "잘 가요")],
)
def test_only_some_scripts_get_spaces(tokens, text):
    assert text_of(timed_words((0, 1, token) for token in tokens.split())) == text


@given(st.text(st.sampled_from("ab1 \n.-[]「」。世のสั♪")))
def test_splitting_a_text_loses_nothing(text):
    assert "".join(written_words(text)) == text


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.srt", SRT.replace("00:00:02,000 --> 00:00:03,000", "2 --> 3"), "a.srt:6: the cue '2 --> 3'"),
        ("a.vtt", TEAMS.replace("\nlast", "\n\nlast"), "a.vtt:16: the cue"),
        ("a.srt", "Just what was said.", "holds no subtitles"),
        ("a.json", '{"segments": [', "no valid JSON"),
        ("a.json", '{"results": {}}', "no JSON of Whisper"),
        ("a.json", '{"segments": [{"start": "00:01", "end": 2, "text": "a"}]}', "segment 1 should have"),
        ("a.txt", "Just what was said.", "Other words end in .srt"),
    ],
)
def test_a_broken_file_is_named(tmp_path, name, text, message):
    with pytest.raises(EmemeError, match=message):
        read(tmp_path, name, text)


def test_a_folder_gives_each_recording_its_richest_file(tmp_path):
    names = "a.srt a.vtt a.json a.txt b.en-GB.vtt b.1.srt c.wav.json c.srt d.mp3.srt e.en.srt e.de.srt x/f.srt y/f.srt"
    for name in [*names.split(), "x/my_g.TextGrid", "h.srt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text('{"text": ""}')
    (tmp_path / "h.json").write_text('{"caller": "0123"}')
    folder = WordFolder(tmp_path, (".wav", ".mp3"))
    wanted = {"a": "a.json", "b": "b.en-GB.vtt", "c": "c.wav.json", "y/f": "y/f.srt", "my g": "x/my_g.TextGrid"}
    wanted["h"] = "h.srt"
    assert {name: folder.file_for(f"calls/{name}.wav").path for name in wanted} == {
        name: tmp_path / file for name, file in wanted.items()
    }
    for name, message in {"d": "no words for", "e": "keep one", "z/f": "keep one", "z/a": "may be of"}.items():
        with pytest.raises(EmemeError, match=message):
            folder.file_for(f"calls/{name}.wav")


def row(start, end, label="anger", **more):
    return {"start": start, "end": end, "label": label, "scores": {"anger": 0.6}, **more}


ROWS = [row(0.5, 2, speaker="Ann <A>", text=AWKWARD), row(1.5, 59.9996, None, speaker="Bob", text=""), row(3600, 3601)]


@pytest.mark.parametrize("kind", ["srt", "vtt"])
def test_ffmpeg_shows_the_words_as_text_and_ememe_reads_them_back(tmp_path, kind):
    text = as_text(kind, ROWS, "a", 4000)
    with av.open(io.BytesIO(text.encode())) as container:
        shown = [(p.pts, p.duration, cue.dialogue.decode()) for p in container.demux() for cue in p.decode()]
    words = " ".join(AWKWARD.split())
    if kind == "srt":
        words = words.replace("{", "｛").replace("}", "｝")
    assert [(start, length, line.replace("\u2060", "")) for start, length, line in shown] == [
        (500, 1500, f"Ann <A> (anger): {words}"),
        (1500, 58500, "Bob (no label):"),
        (3600_000, 1000, "(anger):"),
    ]
    assert read(tmp_path, f"a.{kind}", text) == [(0.5, 2, "Ann <A>", words), (1.5, 60, "Bob", ""), (3600, 3601, "", "")]


def test_a_long_row_stays_whole(tmp_path):
    words = "世界" * 2000
    assert read(tmp_path, "a.srt", as_text("srt", [row(0, 900, text=words)], "a", 900)) == [(0, 900, "", words)]


def test_speakers_are_written_as_a_diariser_does():
    rows = [row(0, 1, speaker="A b"), row(0.5, 3, speaker="C"), row(1, 2, None, speaker="A b"), row(4, 5, speaker="C")]
    assert as_text("speakers", rows, "talk", 9).splitlines() == [
        "SPEAKER talk 1 0.000 2.000 <NA> <NA> A_b <NA> <NA>",
        "SPEAKER talk 1 0.500 2.500 <NA> <NA> C <NA> <NA>",
        "SPEAKER talk 1 4.000 1.000 <NA> <NA> C <NA> <NA>",
    ]
    assert as_text("speakers", [row(0, 1)], "talk", 9).split()[7] == "spk0"
