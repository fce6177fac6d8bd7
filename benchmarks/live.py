"""Latency and memory of streams, and the cost of episodes."""

import subprocess
import time

import numpy as np

import ememe
from benchmarks.common import EMEME, RATE, best, exported, fresh, process, talk
from ememe.audio import write_wav

TIMED, HEADER = True, ["Measure", "Value"]


def latency():
    for feats in ("batliner", "emovoice", "whisper-base"):
        stream, shares = ememe.load(exported(feats)).stream(RATE), []
        for block in np.split(talk(1200), 12_000):
            start = time.perf_counter()
            closed = stream.feed(block)
            waited = time.perf_counter() - start
            shares += [waited / (r["end"] - r["start"]) for r in closed if r["end"] - r["start"] >= 1]
        share = 100 * np.quantile(shares, 0.99)
        yield [f"`{feats}`: from the closing pause to the label, 99th percentile", f"{share:.2f} % of the unit"]


def memory():
    raw, line = fresh("stream") / "raw", (*EMEME, "listen", "--model", exported("batliner"), "--stdin", "--rate", RATE)
    (talk(600) * 32767).astype("<i2").tofile(raw)
    for hours in (1, 10):
        with subprocess.Popen(["cat", *[raw] * (6 * hours)], stdout=subprocess.PIPE) as source:
            cost = process(*line, stdin=source.stdout)
        yield [f"`ememe listen`, {hours} h", f"{cost.seconds:.0f} s, {cost.gigabytes:.3f} GB"]


def episodes():
    model, work = exported("whisper-tiny", "episode"), fresh("episodes")
    recognizer, sound = ememe.load(model), talk(120)
    passes = (
        lambda: recognizer.predict(sound, rate=RATE),
        lambda: ememe.extract(np.split(sound, 40), "whisper-tiny", RATE),
    )
    yield ["Episodes against one pass of `whisper-tiny`", f"{best(passes[0], 2) / best(passes[1], 2):.1f}x the time"]
    for minutes in (10, 100):
        write_wav(work / "talk.wav", [talk(600)] * (minutes // 10))
        cost = process(*EMEME, "predict", "--model", model, work / "talk.wav")
        yield [f"Episodes of {minutes} minutes, `whisper-tiny`", f"{cost.seconds:.0f} s, {cost.gigabytes:.2f} GB"]


PARTS = (latency, memory, episodes)
