"""The ready model's episodes against its `vad` units, on spliced mono calls. EMEME_MODEL names another model."""

import os

import numpy as np
import pandas as pd

import ememe
from benchmarks import spliced_calls, unseen
from benchmarks.common import RATE

TIMED = False
UNITS = ("episode", "vad")
HEADER = ["Turns", *(f"`{unit}`: UAR over time" for unit in UNITS)]
CALLS = 30  # of each corpus
STEP = 0.05


def labels_at(times, rows):
    labels = np.full(len(times), "", object)
    for row in rows:
        labels[(row["start"] <= times) & (times < row["end"])] = row["label"]
    return labels


def without_pauses(samples, turns):
    parts = [samples[round(turn.start * RATE) : round(turn.end * RATE)] for turn in turns.itertuples()]
    edges = np.cumsum([0, *map(len, parts)]) / RATE
    return np.concatenate(parts), turns.assign(start=edges[:-1], end=edges[1:])


def against_vad():
    recognizer = ememe.load(os.environ.get("EMEME_MODEL"))
    for has_pauses in (True, False):
        tables = []
        for call in spliced_calls.calls(unseen.clips(), CALLS, seed=2):
            samples, turns = call.heard("mono"), call.turns
            if not has_pauses:
                samples, turns = without_pauses(samples, turns)
            times = np.arange(0, len(samples) / RATE, STEP)
            found = {unit: labels_at(times, recognizer.predict(samples, unit, rate=RATE)) for unit in UNITS}
            tables.append(pd.DataFrame(found, labels_at(times, turns.to_dict("records"))))
        table = pd.concat(tables).drop("", errors="ignore")
        uars = 100 * table.eq(table.index, axis=0).groupby(level=0).mean().mean()
        yield ["with pauses" if has_pauses else "without pauses", *(f"{uar:.1f}" for uar in uars)]


PARTS = (against_vad,)
