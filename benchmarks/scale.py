"""Time and memory on generated audio. It needs 15 GB of disk."""

import numpy as np

from benchmarks.common import EMEME, RATE, fresh, process, recipe, results
from ememe.audio import write_wav
from tests.helpers import speech

TIMED, HEADER = False, ["Work", "Hours", "Units", "CPU time (s)", "Largest process (GB)"]
EMOTIONS, UNIT = ("anger", "joy", "neutral", "sadness"), 0.72  # 5,000 units an hour
SPEAKERS, TAKES = 50, 20


def takes_of(speaker):
    """A speaker's own takes of each emotion, since a recipe leaves out audio that two speakers have."""
    seeds = np.arange(len(EMOTIONS) * TAKES).reshape(-1, TAKES) + speaker * len(EMOTIONS) * TAKES
    return [
        [np.resize(speech(emotion, seed=seed, pause=0, syllables=4), round(UNIT * RATE)) for seed in own]
        for emotion, own in zip(EMOTIONS, seeds)
    ]


def generate(folder, recordings, minutes):
    """Recordings of labelled units, each one of its speaker's takes at a new level."""
    random, rows = np.random.default_rng(0), ["file,speaker,label,start,end"]
    for number in range(recordings):
        pool = takes_of(number % SPEAKERS)
        labels = random.integers(len(EMOTIONS), size=round(minutes * 60 / UNIT))
        write_wav(folder / f"{number}.wav", (pool[k][random.integers(TAKES)] * random.uniform(0.5, 1) for k in labels))
        rows += [
            f"{number}.wav,s{number % SPEAKERS},{EMOTIONS[k]},{i * UNIT:.2f},{(i + 1) * UNIT:.2f}"
            for i, k in enumerate(labels)
        ]
    (folder / "table.csv").write_text("\n".join(rows))
    return folder / "table.csv"


def corpus():
    for hours in (10, 100):
        table, work = generate(fresh("scale-corpus"), 10 * hours, 6), fresh("scale")
        options = ("--corpus", table, "--feats", "batliner", "--models", "dmnb nb linear")
        costs = [recipe("custom", work, *options, "--stage", stage, "--stop-stage", stage) for stage in range(1, 7)]
        units = f"{results(work)['n'].iloc[0]:,}"
        yield from ([f"Stage {n}", hours, units, round(c.cpu_seconds), c.gigabytes] for n, c in enumerate(costs, 1))
    fresh("scale-corpus"), fresh("scale")


def one_recording():
    for hours in (1, 10):
        path = generate(fresh("long"), 1, 60 * hours).with_name("0.wav")
        for feats in ("mfcc", "batliner", "emovoice", "whisper-tiny"):
            hop = 30 if feats == "whisper-tiny" else 3
            cost = process(
                *EMEME, "extract", "--feats", feats, "--window", 3, "--hop", hop, "-o", path.with_suffix(".ark"), path
            )
            yield [
                f"`{feats}` of one recording",
                hours,
                f"{hours * 3600 // hop:,}",
                round(cost.cpu_seconds),
                cost.gigabytes,
            ]
    fresh("long")


PARTS = (corpus, one_recording)
