"""Real recordings: noise and music, short answers, meetings, any level, quiet around a clip, pauses, two channels.

EMEME_MODEL names a model's folder; without it, the ready model is measured.
"""

import os
from functools import cache
from itertools import pairwise
from unittest.mock import patch

import numpy as np

import ememe
from benchmarks import unseen
from benchmarks.calls import SOUNDS, labels_over_time, sentences, side_agreement
from benchmarks.common import EMODB, RATE, RAVDESS, files, fluent_talk
from ememe.audio import AudioFile
from ememe.features.encoders.onnx_network import OnnxNetwork
from ememe.segmenters.speech import Speech

TIMED = False
HEADER = ["Condition", "Result"]
UNITS = ("episode", "vad", "fixed2", "utterance")
EVERY = 7  # of RAVDESS's clips; it shares no factor with an actor's 60, so all emotions come up
ACTORS = range(1, 25, 2)
SYLLABLE_SECONDS = (0.18, 0.5)  # as long as a "yes" or a "no"
ANSWERS = 8  # in a recording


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


def syllables(path):
    """Cut a sentence of EmoDB into its syllables, and keep those as long as a word."""
    samples = AudioFile(str(path)).read()
    rows = [line.split() for line in (EMODB / "silb" / f"{path.stem}.silb").read_text("latin-1").splitlines()]
    shortest, longest = SYLLABLE_SECONDS
    return [
        samples[round(float(start) * RATE) : round(float(end) * RATE)]
        for (start, *name), (end, *_) in pairwise(filter(None, rows))
        if name != ["("] and shortest <= float(end) - float(start) <= longest
    ]


@cache
def short_answers():
    """Make recordings of one speaker's syllables, at -26 dBFS and 0.8 to 1.6 s apart. Each comes with their times."""
    random = np.random.default_rng(1)
    recordings = []
    for speaker in sorted({path.name[:2] for path in files(EMODB)}):
        own = [each for path in files(EMODB) if path.name[:2] == speaker for each in syllables(path)]
        for numbers in random.choice(len(own), (5, ANSWERS), replace=False):
            parts = []
            for number in numbers:
                parts += [np.zeros(round(random.uniform(0.8, 1.6) * RATE)), 0.05 * own[number] / own[number].std()]
            times = np.cumsum([len(part) for part in parts]).reshape(-1, 2) / RATE
            recordings.append((np.concatenate([*parts, np.zeros(RATE)]), times))
    return recordings


def without_row(recordings):
    """Count the spans that no row overlaps, as episodes, as `vad` units and in a stream."""
    counts = np.zeros(3, int)
    for samples, times in recordings:
        stream = recognizer().stream(RATE)
        blocks = np.split(np.float32(samples), range(RATE // 10, len(samples), RATE // 10))
        streamed = [result for block in blocks for result in stream.feed(block)] + stream.close()
        for number, results in enumerate([predict(samples, "episode"), predict(samples, "vad"), streamed]):
            rows = Speech([(result["start"], result["end"]) for result in results])
            counts[number] += np.count_nonzero(rows.seconds_in(times) == 0)
    return f"{'; '.join(map(str, counts))} of {sum(len(times) for _, times in recordings)}"


def answers():
    random = np.random.default_rng(0)

    def with_hiss(samples):
        return samples + random.normal(0, 3e-4, len(samples))

    def with_noise(samples, number):
        noise = np.resize(unseen.steady_noises()[number], len(samples))
        return samples + noise * 0.05 / noise.std() * 10 ** (-25 / 20)

    conditions = {
        "44 dB above hiss": lambda samples, _: with_hiss(samples),
        "24 dB above hiss": lambda samples, _: with_hiss(samples / 10),
        "25 dB above recorded noise": with_noise,
        "through a telephone": unseen.through_telephone,
    }
    for name, change in conditions.items():
        recordings = [(change(samples, number), times) for number, (samples, times) in enumerate(short_answers())]
        yield [f"One-syllable answers without a row, {name}: `episode`; `vad`; a stream", without_row(recordings)]


def meetings():
    long_turns, short_turns = [], []
    for path in unseen.meetings():
        samples = AudioFile(str(path)).read()
        starts, lengths = np.loadtxt(path.with_suffix(".rttm"), usecols=(3, 4), ndmin=2).T
        times = np.column_stack([starts, starts + lengths])
        long_turns.append((samples, times[lengths >= 1]))
        short_turns.append((samples, times[lengths < 1]))
    yield ["Meeting turns of a second or more without a row: `episode`; `vad`; a stream", without_row(long_turns)]
    yield ["Shorter turns without a row", without_row(short_turns)]


def whole_clips():
    spontaneous = sorted((unseen.SMALL / "spontaneous").glob("*.flac"))
    for name, paths in {"RAVDESS": files(RAVDESS), "spontaneous speech": spontaneous}.items():
        lost = sum(not recognizer().predict(path) for path in paths)
        yield [f"Clips of {name} without a row", f"{lost} of {len(paths)}"]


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
    yield [
        "Time in which each side of a call is labelled as if alone",
        f"{side_agreement(recognizer().predict, count=1):.0%}",
    ]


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


PARTS = (no_speech, answers, meetings, whole_clips, level, quiet, pauses, call, noisy, passes)
