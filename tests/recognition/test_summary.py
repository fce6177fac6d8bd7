"""Speakers and numbers in every format, and the summary."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ememe.audio import AudioArray, write_wav
from ememe.cli.picture import picture
from ememe.formats import timelines
from ememe.formats.tables import csv_rows
from ememe.formats.textgrid import read_textgrid
from ememe.recognition.classes import anger_class, neutral_class
from ememe.recognition.summary import summarise
from tests.helpers import EMEME, RATE, run, speech


def result(speaker, start, end, anger, **more):
    scores = {"anger": anger, "neutral": round(1 - anger, 6)}
    label = max(scores, key=scores.get)
    return {"file": "a", "speaker": speaker, "start": start, "end": end, "label": label, "scores": scores} | more


CALL = [
    result("Ann", 0.0, 4.0, 0.0, values={"arousal": -0.5}),
    result("Bob", 1.0, 2.0, 0.2, values={"arousal": 0.0}),
    result("Ann", 4.0, 5.0, 0.9, values={"arousal": 1.0}),
    result("Ann", 5.0, 6.0, 0.7, values={"arousal": 1.0}),
    result("Ann", 8.0, 10.0, 0.6, values={"arousal": 0.5}),
]
NUMBERS_ONLY = [each | {"label": None, "scores": {}} for each in CALL]


def test_the_summary_has_each_speakers_shares_means_and_strongest_episode():
    ann, bob, silent = summarise([*CALL, result("Bob", 3.0, 9.0, 1.0, provisional=True)], files=["a", "b"])
    assert list(ann.values())[:10] == ["a", "Ann", 8.0, 0.5, 0.5, 0.125, "anger", 4.0, 6.0, 0.8]
    assert list(ann)[10:14] == ["peak(anger)", "peak(neutral)", "peak_start(anger)", "peak_end(anger)"]
    assert (bob["seconds"], bob["share(neutral)"], bob["strongest"]) == (1.0, 1.0, None)
    assert silent == dict.fromkeys(ann) | {"file": "b", "seconds": 0.0}
    assert summarise(NUMBERS_ONLY)[0] == {"file": "a", "speaker": "Ann", "seconds": 8.0, "mean(arousal)": 0.125}


def row_of(units, pause=1.0, **more):
    """Summarise one speaker's units, each a score of anger and its seconds."""
    results, now = [], 0.0
    for anger, seconds in units:
        results.append(result("Ann", now, now + seconds, anger, **more))
        now += seconds + pause
    return summarise(results)[0]


def peak(units, **more):
    return row_of(units, **more)["peak(anger)"]


SCORES = st.sampled_from([0.0, 1.0]) | st.floats(0, 1)
UNITS = st.lists(st.tuples(SCORES, st.floats(0.1, 20)), min_size=1, max_size=12)
THREE_TURNS = [(0.7, 2.5)] * 3


@given(UNITS, UNITS, st.integers(1, 50))
def test_more_speech_never_lowers_a_peak_and_calm_speech_hardly_raises_it(units, more, times):
    assert 0 <= peak(units) <= peak(more + units + more) + 1e-6 and peak(units) <= max(units)[0] + 1e-6
    calm = [(0.02 * anger, seconds) for anger, seconds in more] * times
    assert peak(units) - 1e-6 <= peak(units + calm) <= peak(units) + 0.02 + 1e-6


@given(UNITS, st.integers(2, 8), st.randoms())
def test_a_peak_depends_neither_on_the_units_nor_on_their_order_or_labels(units, parts, random):
    pieces = [(anger, seconds / parts) for anger, seconds in units] * parts
    random.shuffle(pieces)
    assert peak(pieces, pause=0, label=None) == pytest.approx(peak(units), abs=2e-6)


@given(UNITS)
def test_a_peaks_moment_is_a_unit_or_an_episode_and_as_strong_as_any_unit(units):
    row = row_of(units)  # the pauses make each unit an episode
    if max(units)[0] == 0:
        assert (row["peak(anger)"], row["peak_start(anger)"], row["peak_end(anger)"]) == (0, None, None)
    elif row["peak(anger)"]:
        starts = np.cumsum([0, *(seconds + 1 for _, seconds in units)])
        chosen = units[np.abs(starts - row["peak_start(anger)"]).argmin()]
        assert row["peak_end(anger)"] - row["peak_start(anger)"] == pytest.approx(chosen[1])
        assert peak([chosen]) == pytest.approx(max(peak([unit]) for unit in units), abs=2e-6)


def test_three_angry_turns_in_a_long_call_beat_a_blip_a_short_clip_and_a_long_lively_call():
    call = peak([(0.01, 5.0)] * 300 + THREE_TURNS)
    assert call > max(peak([(1.0, 0.5)]), peak([(1.0, 3.0)]), peak([(0.3, 5.0)] * 700))


def test_a_likelier_emotion_lowers_a_peak_and_neutral_does_not():
    def peak_beside(joy, neutral):
        return peak([(0.3, 100.0)], scores={"anger": 0.3, "joy": joy, "neutral": neutral})

    assert [peak_beside(0, 0.7), peak_beside(0.3, 0.4), peak_beside(0.6, 0.1)] == [0.3, 0.3, 0.15]


def test_certain_scores_do_not_tie():
    peaks = [peak([(1.0, 2.5)] * turns) for turns in range(1, 17)]
    assert peaks == sorted(set(peaks))


def test_a_peaks_moment_is_a_whole_episode_of_short_units_and_not_a_blip():
    row = row_of([(1.0, 0.5), (0.0, 0.5), *[(0.7, 0.5)] * 5, (0.0, 0.5)], pause=0)
    assert (row["peak_start(anger)"], row["peak_end(anger)"], row["strongest_start"]) == (1.0, 3.5, 0.0)


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        ("joy Angry negative", "Angry"),
        ("Freude Ärger", "Ärger"),
        ("A E N P R", "A"),  # Aibo
        ("A E F L N T W", "W"),  # EmoDB
        ("IDL NEG", "NEG"),
        ("ok upset", "upset"),
        ("anger frustrated", "anger"),
        ("joy neutral", None),
    ],
)
def test_anger_is_found_under_its_other_names(classes, expected):
    assert anger_class(classes.split()) == expected


@pytest.mark.parametrize(("classes", "expected"), [("calm neutral", "neutral"), ("OK upset", "OK"), ("a n", "n")])
def test_neutral_is_found_under_its_other_names(classes, expected):
    assert neutral_class(classes.split()) == expected


@pytest.mark.parametrize("results", [CALL, NUMBERS_ONLY])
def test_every_format_carries_speakers(results, tmp_path):
    classes = list(results[0]["scores"])
    table = timelines.TimelineTable(classes, ["arousal"], with_text=False)
    alone = {key: value for key, value in results[0].items() if key != "speaker"}
    texts = {kind: timelines.as_text(kind, results, "a", 10.0) for kind in ("jsonl", "rttm", "textgrid")}
    texts["csv"] = "".join(map(csv_rows, table.rows([[alone], results, [alone]])))
    (tmp_path / "textgrid").write_text(texts["textgrid"])
    rows = list(csv.DictReader(io.StringIO(texts["csv"])))
    assert [row["speaker"] for row in rows] == ["", "Ann", "Bob", "Ann", "Ann", "Ann", ""]
    assert rows[1]["value(arousal)"] == "-0.5"
    assert [line.split()[6] for line in texts["rttm"].splitlines()] == [each["speaker"] for each in results]
    tiers = read_textgrid(tmp_path / "textgrid")
    assert tiers["bob arousal"] == [(1.0, 2.0, "0.000")]
    assert tiers.get("bob") == ([(1.0, 2.0, "neutral")] if classes else None)
    assert b">Bob<" in picture(AudioArray(np.ones(10 * RATE) / 2, RATE), results, classes, "svg")


def test_the_command_summarises_files_without_speech_too(model, tmp_path):
    write_wav(tmp_path / "a.wav", [speech("anger")])
    write_wav(tmp_path / "b.wav", [np.zeros(RATE, np.float32)])
    line = [*EMEME, "predict", "--model", model, "a.wav", "b.wav", "--summary"]
    run(*line, "summary.csv", cwd=tmp_path)
    rows = list(csv.DictReader((tmp_path / "summary.csv").read_text().splitlines()))
    assert [row["file"] for row in rows] == ["a.wav", "b.wav"] and rows[1]["seconds"] == "0.0"
    assert float(rows[0]["peak(anger)"]) > float(rows[0]["peak(sadness)"]) and rows[1]["peak(anger)"] == ""
    run(*line, "summary.csv", cwd=tmp_path)
    (tmp_path / "mine.csv").write_text("file,speaker,seconds,label\na.wav,Ann,1.0,joy\n")
    assert "would be overwritten" in run(*line, "mine.csv", cwd=tmp_path, ok=False).said
