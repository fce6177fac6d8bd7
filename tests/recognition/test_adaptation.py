"""Adaptation removes a speaker's offset, and leaves a single emotion alone."""

import numpy as np
import pytest
import soundfile

import ememe
from ememe.audio import AudioFile
from ememe.models.arrays import log_softmax
from ememe.recognition.adaptation import Adapter, new_seconds
from ememe.segmenters.windows import sliding_windows
from tests.helpers import EMEME, RATE, run

CLASSES = 6
OFFSET = np.array([2.0, 0, 0, -1, 0, -1])


def scores_of(labels, priors=1.0):
    noise = np.random.default_rng(0).normal(size=(len(labels), CLASSES))
    return log_softmax(3 * np.eye(CLASSES)[labels] + OFFSET + noise + np.log(priors))


def adapted(scores, priors=None):
    return Adapter(np.ones(CLASSES) if priors is None else priors).learn(scores, np.full(len(scores), 2.0))


def test_mixed_emotions_gain():
    labels = np.tile(np.arange(CLASSES), 50)
    scores = scores_of(labels)
    assert np.mean(adapted(scores).argmax(1) == labels) > np.mean(scores.argmax(1) == labels) + 0.1


@pytest.mark.parametrize("label", range(CLASSES))
def test_an_hour_of_one_emotion_is_not_harmed(label):
    scores = scores_of(np.full(1800, label))
    assert np.mean(adapted(scores).argmax(1) == label) >= np.mean(scores.argmax(1) == label) - 0.01


def test_a_models_priors_are_no_offset():
    labels = np.tile(np.arange(CLASSES), 10)
    priors = np.array([0.05, 0.75, 0.05, 0.05, 0.05, 0.05])
    with_priors = adapted(scores_of(labels, priors), priors) - np.log(priors)
    np.testing.assert_allclose(log_softmax(with_priors), log_softmax(adapted(scores_of(labels))), atol=1e-6)


def test_neutral_speech_shows_the_offset():
    adapter = Adapter(np.ones(CLASSES))
    adapter.learn_neutral(scores_of(np.full(8, 1)), np.full(8, 2.0), neutral=1)
    labels = np.tile(np.arange(CLASSES), 50)
    scores = scores_of(labels)
    assert np.mean(adapter.apply(scores).argmax(1) == labels) > np.mean(scores.argmax(1) == labels) + 0.1


def test_a_models_own_pattern_of_scores_is_no_offset():
    places = np.diag(np.linspace(2, 4, CLASSES))  # a discriminant scores a class by how near it lies
    class_scores = -np.square(places[:, None] - places).sum(axis=2) / 4
    scores = log_softmax(class_scores[np.tile(np.arange(CLASSES), 50)])
    moved = []
    for pattern in (class_scores, None):
        adapter = Adapter(np.ones(CLASSES), softening=1.5, class_scores=pattern)
        adapter.learn(scores, np.full(len(scores), 2.0))
        moved.append(np.ptp(adapter.mixed_offset))
    assert moved[0] < moved[1] / 3
    adapter = Adapter(np.ones(CLASSES), class_scores=class_scores)
    adapter.learn_neutral(scores[1::CLASSES], np.full(50, 2.0), neutral=1)
    np.testing.assert_allclose(adapter.apply(scores), scores, atol=1e-6)


def test_overlapping_windows_count_once():
    assert new_seconds(5 + sliding_windows(7.3, 1.0, 0.25)).sum() == pytest.approx(7.3)


def test_each_speaker_is_enrolled_and_adapted_alone(model, emodb, tmp_path):
    recognizer = ememe.load(model)
    one, other = (
        np.concatenate([np.pad(AudioFile(str(path)).read(), 4000) for path in sorted(emodb.glob(f"wav/{name}*"))[:6]])
        for name in ("03", "08")
    )
    soundfile.write(tmp_path / "talk.wav", np.r_[one, other, other], RATE, "FLOAT")
    edge = len(one) / RATE
    rttm = tmp_path / "talk.rttm"
    second = f"SPEAKER talk 1 {edge} 999 <NA> <NA> b <NA> <NA>\n"

    def of_second(turns, **options):
        rttm.write_text(turns)
        results = recognizer.predict(tmp_path / "talk.wav", speakers=rttm, adapt=True, **options)
        return [result for result in results if result["speaker"] == "b"]

    both = f"SPEAKER talk 1 0 {edge} <NA> <NA> a <NA> <NA>\n{second}"
    assert of_second(second) == of_second(both) == of_second(both, enrol_neutral={"a": (one, RATE)})
    assert of_second(both) != of_second(both, enrol_neutral={"b": (other, RATE)})
    line = [*EMEME, "predict", "--model", model, "--speakers", rttm, "talk.wav", "--enrol-neutral", "talk.wav"]
    assert "name its speaker" in run(*line, cwd=tmp_path, ok=False).said


def test_a_softened_model_adapts_as_it_would_have_before():
    scores = scores_of(np.tile(np.arange(CLASSES), 10))
    softened = Adapter(np.ones(CLASSES), softening=3).learn(log_softmax(scores / 3), np.full(len(scores), 2.0))
    np.testing.assert_allclose(log_softmax(3 * softened), log_softmax(adapted(scores)), atol=1e-6)
