"""The guide, followed through the real commands on spliced calls, with the classes neutral, anger and joy.

The true turns stand in for the person who labels calls between half of a corpus's speakers. The model is then tested
on calls between the others. EMEME_START names the model to start from (default: ready).
"""

import http.client
import json
import os
import re
import subprocess
import time
from contextlib import closing, contextmanager

import numpy as np
import pandas as pd
from sklearn.metrics import recall_score, roc_auc_score

from benchmarks import spliced_calls, unseen
from benchmarks.common import EMEME, RATE, fresh, process, recipe
from ememe.recognition.summary import summarise

TIMED = False
HEADER = "Corpus", "Model", "Priors", "UAR", "Recall of neutral", "Anger", "Joy", "Angry calls, AUC"
START = os.environ.get("EMEME_START", "ready")
CLASSES = ["neutral", "anger", "joy"]
LABELS = 50
CALLS_TO_LABEL, NEW_CALLS = 18, 30
SPLITS = 2  # each half of the speakers is labelled once


def true_turn(turns, file, side, start, end):
    """Return the row of the turn that holds most of a span, or else of the nearest."""
    own = turns[turns["file"].str.endswith(file)]
    if side in ("ch0", "ch1"):
        own = own[own["channel"] == int(side[2])]
    return own.loc[(own["end"].clip(upper=end) - own["start"].clip(lower=start)).idxmax()]


@contextmanager
def labelling_page(calls, table):
    """Run `ememe label`, and yield a function that calls it as its page does."""
    options = "--classes", ",".join(CLASSES), "--model", START, "--port", "0", "--no-browser"
    with subprocess.Popen([*EMEME, "label", calls, "-o", table, *options], stderr=subprocess.PIPE, text=True) as server:
        try:
            port = next(int(found[1]) for line in server.stderr if (found := re.search(r"Label at \S+:(\d+)", line)))

            def call(path, body=None):
                with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
                    connection.request("POST" if body else "GET", path, body and json.dumps(body))
                    return json.load(connection.getresponse())

            yield call
        finally:
            server.terminate()


def label(turns, calls, table):
    """Answer as the true turns say. Calls share recordings, which real ones do not, so each is labelled only once."""
    heard = set()
    with labelling_page(calls, table) as call:
        while (state := call("/state"))["filesRead"] < state["files"]:  # a person is slower than the search for clips
            time.sleep(0.2)
        while sum(each["count"] for each in state["classes"]) < LABELS:
            clip = state["clip"]
            turn = true_turn(turns, clip["name"], clip["channel"], clip["start"], clip["end"])
            recording = turn.speaker, turn.label, round((turn.end - turn.start) * RATE)
            state = call("/answer", {"clip": clip["id"], "label": None if recording in heard else turn.label})
            heard.add(recording)


def predicted(model, turns, calls):
    """Return the `vad` units of the calls, each with its true label and its probabilities under equal priors."""
    table = calls.with_name("predicted.csv")
    table.unlink(missing_ok=True)
    equal = ",".join(f"{name}={1 / len(CLASSES)}" for name in CLASSES)
    process(*EMEME, "predict", "--model", model, "--unit", "vad", "--priors", equal, "-o", table, calls)
    rows = pd.read_csv(table)
    spans = rows[["file", "speaker", "start", "end"]].to_numpy()
    return rows.assign(truth=[true_turn(turns, *span).label for span in spans])


def scores(rows, turns, priors):
    """Return the UAR over time, each class's recall, and the AUC of the calls' peak of anger."""
    odds = rows[[f"p({name})" for name in CLASSES]] * priors
    answers = np.array(CLASSES)[odds.to_numpy().argmax(axis=1)]
    seconds = rows["end"] - rows["start"]
    recalls = 100 * recall_score(rows["truth"], answers, labels=CLASSES, average=None, sample_weight=seconds)
    probabilities = odds.div(odds.sum(axis=1), axis=0).set_axis(CLASSES, axis=1).to_dict("records")
    summary = pd.DataFrame(summarise(rows.assign(label=answers, scores=probabilities).fillna("").to_dict("records")))
    peaks = summary.groupby("file")["peak(anger)"].max()
    is_angry = turns.groupby("file")["mood"].first() == "anger"
    return recalls.mean(), *recalls, roc_auc_score(is_angry, peaks.reindex(is_angry.index, fill_value=0))


def walk(clips, known_speakers, new_speakers, work):
    known = spliced_calls.write(spliced_calls.calls(clips, CALLS_TO_LABEL, 0, known_speakers), work / "calls")
    label(known, work / "calls", work / "labels.csv")
    recipe("custom", work / "my_run", "--corpus", work / "labels.csv", "--start-from", START)

    new = spliced_calls.write(spliced_calls.calls(clips, NEW_CALLS, 1, new_speakers), work / "new")
    shares = (new["end"] - new["start"]).groupby(new["label"]).sum()[CLASSES].to_numpy()
    priors = {"equal": 1, "neutral=0.8": [8, 1, 1], "true": shares}
    for name, model in {"The start": START, "Trained": work / "my_run/exp/final"}.items():
        rows = predicted(model, new, work / "new")
        yield from ((name, kind, *scores(rows, new, each)) for kind, each in priors.items())


def guide():
    rows = []
    clips = unseen.clips()
    for corpus, own in clips[clips["label"].isin(CLASSES)].groupby("corpus"):
        if own["label"].nunique() < len(CLASSES):
            continue
        speakers = np.random.default_rng(0).permutation(own["speaker"].unique())
        halves = speakers[::2], speakers[1::2]
        for split in range(SPLITS):
            work = fresh(f"guide/{corpus}-{split}")
            rows += [(corpus, *row) for row in walk(own, halves[split], halves[1 - split], work)]
    table = pd.DataFrame(rows, columns=HEADER)
    table = pd.concat([table, table.assign(Corpus="Mean")])
    yield from table.groupby(list(HEADER[:3]), sort=False, as_index=False).mean().itertuples(index=False)


PARTS = [guide]
