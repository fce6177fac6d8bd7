"""Ordinary files from browsers, broadcasts and telephone systems. These tests need only a plain install."""

import re

import numpy as np
import pytest

import ememe
from ememe.audio import RATE, AudioFile
from tests.helpers import example


def read(name):
    return AudioFile(str(example(f"containers/{name}"))).read()


def loudest_time(samples):
    return np.abs(samples).argmax() / RATE


@pytest.mark.parametrize("name, seconds", [("tone.mp3", 1), ("latin1_tag.ogg", 6), ("starts_at_100s.ogg", 3)])
def test_any_version_of_pyav_gives_the_length(capfd, recwarn, name, seconds):
    assert len(read(name)) / RATE == pytest.approx(seconds, abs=0.02)
    assert not capfd.readouterr().err and not recwarn


def test_short_gaps_add_up(capfd):
    samples = read("short_gaps.webm")
    assert 4 + loudest_time(samples[4 * RATE :]) == pytest.approx(5.0, abs=0.01)
    assert re.search(r"1\.7\d s were not recorded", capfd.readouterr().err)


def test_sound_that_starts_after_the_picture_keeps_its_time():
    samples = read("late_audio.ts")
    assert not samples[: round(0.98 * RATE)].any()
    assert loudest_time(samples) == pytest.approx(2.0, abs=0.01)


@pytest.mark.parametrize(
    "name, share",
    [("tail_zeroed.webm", 0.4), ("middle_zeroed.webm", 0.15), ("middle_zeroed.avi", 0.15), ("middle_zeroed.wma", 0.15)],
)
def test_damage_is_refused_with_its_seconds(name, share):
    with pytest.raises(ememe.EmemeError, match=f"{name}: is damaged") as refusal:
        read(name)
    missing, length = map(float, re.search(r"([\d.]+) of ([\d.]+) s", str(refusal.value)).groups())
    assert length == pytest.approx(30, abs=0.2) and missing / length == pytest.approx(share, abs=0.03)


@pytest.mark.parametrize("name", ["recorder-chunks-1-2.webm", "asterisk.sln16"])
def test_the_rows_are_those_of_the_original(name):
    recognizer = ememe.load()
    rows = recognizer.predict(example(f"containers/{name}"))
    wanted = recognizer.predict(example("streams/reference.flac"))
    assert [row["label"] for row in rows] == [row["label"] for row in wanted] == ["neutral", "anger"]
    for edge in ("start", "end"):
        assert [row[edge] for row in rows] == pytest.approx([row[edge] for row in wanted], abs=0.1)


def test_a_later_piece_of_a_recording_is_said_to_lack_its_header():
    with pytest.raises(ememe.EmemeError, match="later piece of a recording, it has no header"):
        read("recorder-chunk-2.webm")
