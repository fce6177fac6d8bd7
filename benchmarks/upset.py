"""Spliced calls: do the angry ones rank first, and are their angry turns found?

EMEME_MODEL names a model's folder; without it, the ready model is measured.
"""

import os

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import ememe
from benchmarks import unseen
from benchmarks.common import RATE
from benchmarks.spliced_calls import CONDITIONS, calls
from ememe.formats.tables import channel_of
from ememe.recognition.classes import anger_class
from ememe.recognition.summary import summarise

TIMED = False
HEADER = ["Corpus", "Calls", "AUC by peak", "By share", "Links that play an angry turn", "Angry turns found"]
CALLS = 60  # of each corpus; a third of them are angry
FALSE_ALARM_SECONDS = 600  # of calls, for each false alarm


def clips():
    """AESDD has no neutral clips, so its sad ones stand in for them."""
    table = unseen.clips().copy()
    table.loc[(table["corpus"] == "AESDD") & (table["label"] == "sadness"), "label"] = "neutral"
    return table


def turn_at(call, speaker, start, end):
    """Return the number of the true turn that a span overlaps most, on its channel if it has one, or else -1."""
    turns = call.turns
    overlaps = np.minimum(turns["end"], end) - np.maximum(turns["start"], start)
    if (channel := channel_of(speaker or "")) >= 0:
        overlaps = overlaps[turns["channel"] == channel]
    return overlaps.idxmax() if overlaps.max() > 0 else -1


def measured(call, results, anger):
    """Return a call's figures as the index gives them, and the scores of its angry turns and of its other turns."""
    is_angry = np.append(call.turns["label"] == "anger", False)  # the last place is for rows in no turn
    scores = np.full(len(is_angry), -1.0)
    for result in results:
        turn = turn_at(call, result.get("speaker"), result["start"], result["end"])
        scores[turn] = max(scores[turn], result["scores"][anger])
    rows = summarise(results)
    top = max(rows, key=lambda row: row[f"peak({anger})"])
    start, end = top[f"peak_start({anger})"], top[f"peak_end({anger})"]  # None where every score is 0
    return {
        "corpus": call.corpus,
        "is_angry": call.mood == "anger",
        "seconds": len(call.samples) / RATE,
        "peak": top[f"peak({anger})"],
        "share": np.average([row[f"share({anger})"] for row in rows], weights=[row["seconds"] for row in rows]),
        "plays_anger": bool(end) and is_angry[turn_at(call, top["speaker"], start, end)],
        "angry_turns": scores[is_angry],
        "other_turns": scores[~is_angry],
    }


def figures(table):
    """A turn is found, or is a false alarm, if one of its rows is above a threshold that all the calls share."""
    false_alarms = int(table["seconds"].sum() / FALSE_ALARM_SECONDS)
    threshold = np.sort(np.concatenate(list(table["other_turns"])))[-false_alarms - 1]
    return [
        roc_auc_score(table["is_angry"], table["peak"]),
        roc_auc_score(table["is_angry"], table["share"]),
        table.loc[table["is_angry"], "plays_anger"].mean(),
        np.mean(np.concatenate(list(table["angry_turns"])) > threshold),
    ]


def ranking():
    recognizer = ememe.load(os.environ.get("EMEME_MODEL"))
    anger = anger_class(recognizer.classes)
    for condition in CONDITIONS:
        table = pd.DataFrame(
            measured(call, recognizer.predict(call.heard(condition), rate=RATE), anger)
            for call in calls(clips(), CALLS)
        )
        by_corpus = {corpus: figures(own) for corpus, own in table.groupby("corpus")}
        by_corpus["Mean"] = np.mean(list(by_corpus.values()), axis=0)
        for corpus, (peak, share, played, found) in by_corpus.items():
            yield [corpus, condition, f"{peak:.2f}", f"{share:.2f}", f"{played:.0%}", f"{found:.0%}"]


PARTS = (ranking,)
