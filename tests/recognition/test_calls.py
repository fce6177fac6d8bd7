"""Echoes, overlaps, dropouts and hum leave each side of a call its own emotions, in files and streams alike."""

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import fftconvolve

import ememe
from ememe.audio import AudioArray, AudioFile
from ememe.segmenters import crosstalk
from ememe.segmenters.calls import LIVE, Channels, Separator
from tests.helpers import RATE, example

NEUTRAL_STARTS = [0.6, 5.4, 10.1, 15.1, 21.7, 27.9]
ANGRY_STARTS = [3.0, 7.6, 12.6, 19.1, 24.2, 31.2]


@pytest.fixture(scope="module")
def ready():
    return ememe.load()


@pytest.fixture(params=["file", "stream"])
def label(request, ready):
    def label(samples, **options):
        if request.param == "file":
            return ready.predict(samples, rate=RATE, **options)
        stream = ready.stream(RATE, **options)
        return sorted(stream.feed(samples) + stream.close(), key=lambda result: result["start"])

    return label


def read(name):
    return soundfile.read(example(name), dtype="float32")[0]


def hiss(shape):
    return np.random.default_rng(0).normal(0, 3e-4, shape).astype(np.float32)


def later(samples, seconds):
    return np.pad(samples, (round(seconds * RATE), 0))[: len(samples)]


def in_room(samples, emodb, room):
    response = AudioFile(str(emodb.parent / "sounds" / "rooms" / f"{room}.flac")).read()
    heard = fftconvolve(samples, response)[: len(samples)]
    return heard * samples.std() / heard.std()


@pytest.fixture(scope="module")
def sides():
    """Six neutral turns on one channel and six angry ones on the other, without any echo."""
    both = read("calls/dropout_0.8.flac")[:, 0]
    turns = np.searchsorted(np.sort(NEUTRAL_STARTS + ANGRY_STARTS) - 0.3, np.arange(len(both)) / RATE)
    return np.column_stack([both * (turns % 2 == 1), both * (turns % 2 == 0)]) + hiss((len(both), 2))


def check_side(results, speaker, emotion, starts):
    own = [result for result in results if result.get("speaker") == speaker]
    assert [result["label"] for result in own] == [emotion] * len(starts)
    assert [result["start"] for result in own] == pytest.approx(starts, abs=0.2)


def check_call(results):
    check_side(results, "ch0", "neutral", NEUTRAL_STARTS)
    check_side(results, "ch1", "anger", ANGRY_STARTS)


@pytest.mark.parametrize("name", ["echo_0.7", "echo_converges"])
def test_the_callers_echo_is_not_the_agents_anger(label, name):
    check_call(label(read(f"calls/{name}.flac")))


def test_an_echo_may_change_its_delay_and_stop(label, sides):
    heard = sides.copy()
    for start, stop, delay, gain in [(0, 7, 1.0, 0.2), (7, 12, 0.3, 0.05), (18, 35, 0.65, -0.1)]:
        heard[start * RATE : stop * RATE] += (
            gain * np.column_stack([later(side, delay) for side in sides.T[::-1]])[start * RATE : stop * RATE]
        )
    check_call(label(heard))


def test_crosstalk_through_a_church_gets_no_label(ready, sides, emodb):
    heard = sides + np.outer(in_room(sides[:, 1], emodb, "StPatricksChurchPatringtonPosition1"), [0.1, 0])
    check_call(ready.predict(heard, rate=RATE))


def test_two_places_in_rooms_are_one_scene(ready, sides, emodb):
    both = sides.sum(axis=1)
    scene = np.column_stack([in_room(both, emodb, room) for room in ("DomesticLivingRoom", "EmptyApartmentBedroom")])
    results = ready.predict(scene, rate=RATE)
    assert results and not any("speaker" in result for result in results)


@pytest.mark.parametrize("delay", [0, 0.002])
def test_strong_crosstalk_does_not_cancel_a_sides_own_voice(ready, sides, delay):
    heard = sides + 0.4 * np.column_stack([later(side, delay) for side in sides.T[::-1]])
    check_call(ready.predict(heard, rate=RATE))


def test_a_caller_who_only_interrupts_is_found(label):
    results = label(read("calls/interrupts.flac"))
    # To the second, since the detector takes or leaves the last turn's first syllable as its frames happen to fall.
    caller = [(result["label"], round(result["start"])) for result in results if result["speaker"] == "ch1"]
    assert caller == [("anger", 3), ("anger", 10), ("anger", 17)]
    assert {result["label"] for result in results if result["speaker"] == "ch0"} == {"neutral"}


def test_dual_mono_with_dropouts_is_one_timeline(label):
    samples = read("calls/dropout_0.8.flac")
    on_both = samples.copy()
    on_both[round(12.8 * RATE) : round(13.8 * RATE), 0] = 0
    for results in (label(samples), label(on_both)):
        assert not any("speaker" in result for result in results)
        assert [result["label"] for result in results] == ["neutral", "anger"] * 6


def test_a_tone_on_the_unused_channel_is_not_mixed_in(label):
    results, wanted = label(read("calls/tone-left-speech-right.flac")), label(read("streams/reference.flac"))
    assert [(result["channel"], result["label"]) for result in results] == [("ch1", "neutral"), ("ch1", "anger")]
    for result, reference in zip(results, wanted):
        assert (result["start"], result["end"]) == pytest.approx((reference["start"], reference["end"]), abs=0.05)


@pytest.mark.parametrize("choice", ["auto", "each"])
def test_an_announcement_on_both_channels_is_neither_sides(label, sides, choice):
    announcement = np.tile(read("streams/reference.flac")[:, None], 2)
    results = label(np.vstack([sides, announcement + hiss(announcement.shape)]), channels=choice)
    check_call(results)
    unnamed = [result for result in results if "speaker" not in result]
    assert [result["label"] for result in unnamed] == ["neutral", "anger"]
    assert unnamed[0]["start"] == pytest.approx(len(sides) / RATE + 0.5, abs=0.1)


def test_a_long_queue_before_a_call_leaves_it_its_sides(ready, sides):
    queue = np.tile(read("streams/reference.flac")[:, None], (20, 2))
    check_call(ready.predict(np.vstack([sides, queue]), rate=RATE))


@pytest.mark.parametrize("pattern", ["music/*.opus", "noise/helicopter*", "noise/rain*"])
def test_a_background_on_both_channels_leaves_a_call_its_sides(label, sides, emodb, pattern):
    path = min((emodb.parent / "sounds").glob(pattern))
    bed = np.resize(AudioFile(str(path)).read(), len(sides))[:, None]
    results = label(sides + 0.1 * sides.std() * bed / bed.std())
    for speaker, starts in [("ch0", NEUTRAL_STARTS), ("ch1", ANGRY_STARTS)]:
        found = [result["start"] for result in results if result.get("speaker") == speaker]
        assert found == pytest.approx(starts, abs=0.3)


def test_an_rttms_speaker_in_the_centre_gets_the_mix(ready, sides, tmp_path):
    centre = np.tile(read("streams/reference.flac")[:, None], 2)
    turns = {"left": (0.5, 1.6), "right": (3, 1.4), "centre": (len(sides) / RATE + 2.7, 1.6)}
    rttm = tmp_path / "a.rttm"
    rttm.write_text("".join(f"SPEAKER a 1 {a} {b} <NA> <NA> {name} <NA> <NA>\n" for name, (a, b) in turns.items()))
    results = ready.predict(np.vstack([sides, centre]), "utterance", rate=RATE, speakers=rttm)
    assert [(result["speaker"], result.get("channel"), result["label"]) for result in results] == [
        ("left", "ch0", "neutral"),
        ("right", "ch1", "anger"),
        ("centre", None, "anger"),
    ]


def test_each_labels_both_channels_of_dual_mono(ready):
    results = ready.predict(np.tile(read("streams/reference.flac")[:, None], 2), rate=RATE, channels="each")
    assert [result["speaker"] for result in results] == ["ch0", "ch1"] * 2
    assert [result["label"] for result in results] == ["neutral", "neutral", "anger", "anger"]


def test_channels_that_are_alike_are_one_speaker(ready, sides):
    results = ready.predict(sides[:, [0, 0, 1, 1]], rate=RATE)
    assert len(results) == 12
    check_side(results, "ch0", "neutral", NEUTRAL_STARTS)
    check_side(results, "ch2", "anger", ANGRY_STARTS)


def test_a_call_may_start_after_more_silence_than_a_stream_keeps(label, sides):
    results = label(np.vstack([hiss((40 * RATE, 2)), sides]))
    check_call([result | {"start": result["start"] - 40} for result in results])


def test_a_third_side_may_speak_late(label, sides):
    is_late = np.arange(len(sides)) > 18.5 * RATE
    results = label(np.column_stack([sides[:, 0], sides[:, 1] * ~is_late, sides[:, 1] * is_late]))
    check_side(results, "ch1", "anger", ANGRY_STARTS[:3])
    check_side(results, "ch2", "anger", ANGRY_STARTS[3:])


def test_comparisons_grow_with_the_channels_and_not_their_pairs(sides, monkeypatch):
    compare, pairs = crosstalk._compare, []
    monkeypatch.setattr(crosstalk, "_compare", lambda *pair: pairs.append(compare(*pair)))
    talk = sides.sum(axis=1)
    lines = np.column_stack([talk[2 * RATE * line :][: 3 * RATE] for line in range(16)])
    assert Channels(AudioArray(lines, RATE)).sides() == list(range(16))
    assert len(pairs) <= 3 * 16


def test_a_call_without_crosstalk_keeps_its_samples(sides):
    alone = Channels(AudioArray(sides, RATE)).alone
    assert np.array_equal(np.column_stack([side.read() for side in alone]), sides)


@settings(max_examples=25, deadline=None)
@given(length=st.integers(1, 2 * RATE), cuts=st.lists(st.integers(0, 2 * RATE)), gain=st.sampled_from([0, 1e-6, 1]))
def test_any_blocks_of_any_length_are_separated_alike(sides, length, cuts, gain):
    side = gain * sides[RATE // 3 :, 0][:length]
    samples = np.array([side, 0.1 * later(side, 0.05)], np.float32)
    found = []
    for blocks in ([samples], np.split(samples, sorted(cuts), axis=1)):
        separator = Separator([0, 0], LIVE)
        steps = [step for block in blocks for step in separator.feed(block, last=False)]
        found.append(np.hstack([step.alone for step in steps + separator.feed(samples[:, :0], last=True)]))
    assert found[0].shape == samples.shape and np.isfinite(found[0]).all()
    assert np.array_equal(*found)
