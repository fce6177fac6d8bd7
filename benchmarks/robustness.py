"""Real recordings: noise and music, any level, quiet around a clip, pauses, two channels. On RAVDESS and the sounds.

EMEME_MODEL names a model's folder; without it, the ready model is measured.
"""

import os
from functools import cache
from unittest.mock import patch

import numpy as np

import ememe
from benchmarks.calls import SOUNDS, labels_over_time, sentences, side_agreement
from benchmarks.common import RATE, RAVDESS, files, fluent_talk
from ememe.audio import AudioFile
from ememe.features.encoders.onnx_network import OnnxNetwork

TIMED = False
HEADER = ["Condition", "Result"]
UNITS = ("episode", "vad", "fixed2", "utterance")
EVERY = 7  # of RAVDESS's clips; it shares no factor with an actor's 60, so all emotions come up
ACTORS = range(1, 25, 2)


@cache
def recognizer():
    return ememe.load(os.environ.get("EMEME_MODEL"))


def predict(samples, unit):
    return recognizer().predict(np.float32(samples), unit, rate=RATE)


def labels(samples, unit):
    return [result["label"] for result in predict(samples, unit)]


@cache
def sounds(kind):
    return [AudioFile(str(path)).read() for path in sorted((SOUNDS / kind).glob("*.opus"))]


@cache
def clips():
    return [AudioFile(str(path)).read() for path in files(RAVDESS)[::EVERY]]


@cache
def plain_labels():
    return [labels(clip, "utterance") for clip in clips()]


def changed(change):
    return np.mean([labels(change(clip), "utterance") != plain for clip, plain in zip(clips(), plain_labels())])


def no_speech():
    everything = sounds("noise") + sounds("music")
    for unit in UNITS:
        seconds = sum(result["end"] - result["start"] for sound in everything for result in predict(sound, unit))
        yield [
            f"Time of noise and music that gets an emotion, `{unit}`",
            f"{seconds * RATE / sum(map(len, everything)):.1%}",
        ]


def level():
    yield ["Clips that get no label as an `utterance`", f"{plain_labels().count([])} of {len(clips())}"]
    yield ["Labels that change at -25 dB", f"{changed(lambda clip: clip * 10 ** (-25 / 20)):.1%}"]


def quiet():
    random = np.random.default_rng(0)

    def with_quiet(clip):
        """Put 1 to 3 s of hiss on each side, 60 dB below the clip's peak."""
        before, after = (random.normal(0, 1e-3 * np.abs(clip).max(), random.integers(RATE, 3 * RATE)) for _ in range(2))
        return np.concatenate([before, clip, after])

    yield ["Labels of an `utterance` that change with quiet around it", f"{changed(with_quiet):.1%}"]


def pauses():
    """An actor's first four sentences are the neutral ones. Each is judged by the label that it gets alone."""
    random = np.random.default_rng(0)
    inside = same = spoken = 0
    for actor in ACTORS:
        parts = []
        for sentence in sentences(actor)[:4] * 2:
            parts += [sentence, random.normal(0, 1e-4, round(0.7 * RATE))]
        edges = np.cumsum([0, *map(len, parts)]) / RATE
        results = predict(np.concatenate(parts), "episode")
        timeline = labels_over_time(results, edges[-1])
        for sentence, start, end in zip(parts[::2], edges[::2], edges[1::2]):
            own = timeline[round(start * 100) : round(end * 100)]
            same += np.count_nonzero(np.isin(own, labels(sentence, "utterance")))
            spoken += len(own)
        inside += np.count_nonzero(timeline[((edges[1::2] + 0.35) * 100).astype(int)] != "")
    yield ["Pauses of 0.7 s between neutral sentences that get a label", f"{inside} of {8 * len(ACTORS)}"]
    yield ["Time in which those sentences' episodes have the sentence's own label", f"{same / spoken:.0%}"]


def call():
    yield ["Time in which each side of a call is labelled as if alone", f"{side_agreement(recognizer(), count=1):.0%}"]


def noisy():
    """Speech is the frames within 25 dB of a clean clip's loudest. The noise is each of the sounds in turn."""
    found = spoken = 0
    for number, clip in enumerate(clips()):
        frames = clip[: len(clip) // 160 * 160].reshape(-1, 160)
        is_speech = frames.std(axis=1) > frames.std(axis=1).max() * 10 ** (-25 / 20)
        noise = np.resize(sounds("noise")[number % len(sounds("noise"))], len(clip))
        noise *= frames[is_speech].std() / noise.std() * 10 ** (-5 / 20)
        timeline = labels_over_time(predict(clip + noise, "vad"), len(frames) / 100)
        found += np.count_nonzero(timeline[is_speech] != "")
        spoken += np.count_nonzero(is_speech)
    yield ["Speech found at 5 dB SNR", f"{found / spoken:.1%}"]


def passes():
    talk = fluent_talk(60)
    with (
        patch.object(OnnxNetwork, "moments", autospec=True, side_effect=OnnxNetwork.moments) as moments,
        patch.object(OnnxNetwork, "frames", autospec=True, side_effect=OnnxNetwork.frames) as frames,
    ):
        predict(talk, "episode")
    if calls := moments.call_args_list + frames.call_args_list:
        encoded = sum(len(each.args[1]) for each in calls)
        yield ["Passes of the encoder over fluent speech, for episodes", f"{encoded / len(talk):.2f}"]


PARTS = (no_speech, level, quiet, pauses, call, noisy, passes)
