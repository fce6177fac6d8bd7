"""Measure the ready models on unseen corpora, as `ememe predict` runs them, and update their cards."""

import time

import numpy as np
import pandas as pd

import ememe
from benchmarks import unseen
from benchmarks.common import RATE, fluent_talk, hardware, smile
from ememe.evaluation import metrics
from ememe.evaluation.export import card_text
from ememe.recognition.storage import READY_MODELS

TIMED, HEADER = True, ["Model", "Measure", "Result"]
METHOD = """## On corpora that it never met

From `benchmarks/run.sh ready`, on one core of {hardware}. Figures are percent, with 95 % intervals over speakers.
Each clip is one `utterance`, and the model chooses among all seven classes; the UAR counts those that a corpus has.
RAVDESS is English, EmoTale Danish and English, and AESDD Greek, all acted. None took part in training or calibration,
but a few designs were compared on them (see egs/ready/README.md), so expect somewhat less on other speech.
Recall by sex is for RAVDESS alone.
Recall differs far more by class: there, sadness is mostly missed, and surprise is hardly ever named.
"""


def answers(recognizer, clips, priors=None, telephone=False):
    """Add each clip's result to the table. One in which no speech is found counts as wrong."""
    rows = []
    for number, path in enumerate(clips["path"]):
        samples = unseen.through_telephone(unseen.read(path), number) if telephone else unseen.read(path)
        results = recognizer.predict(samples, "utterance", rate=RATE, priors=priors)
        row = {"answer": None}
        if results and results[0]["label"]:
            (result,) = results
            row = {"answer": result["label"], "confidence": max(result["scores"].values()), **result["values"]}
        rows.append(row)
    return clips.join(pd.DataFrame(rows, clips.index))


def matrices(table, classes):
    amounts = np.eye(len(classes) + 1)[pd.Index(classes).get_indexer(table["answer"])]
    return metrics.confusions(table["speaker"], table["label"], amounts, classes)[1]


def mean_over_corpora(table, values):
    """In percent, with every class of a corpus and then every corpus weighing the same."""
    return 100 * values.groupby([table["corpus"], table["label"]]).mean().groupby("corpus").mean().mean()


def uar_and_confidence(table):
    uar = mean_over_corpora(table, table["answer"] == table["label"])
    return f"{uar:.1f}; {mean_over_corpora(table, table['confidence']):.1f}"


def neutral_share(recognizer, paths):
    results = pd.DataFrame(recognizer.predict(paths)).dropna(subset="label")
    seconds = results["end"] - results["start"]
    return f"{100 * seconds[results['label'] == 'neutral'].sum() / seconds.sum():.1f}"


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def speed(recognizer):
    samples = fluent_talk(120)
    ours = min(cpu_seconds(lambda: recognizer.predict(samples, rate=RATE)) for _ in range(2))
    theirs = min(cpu_seconds(lambda: smile("ComParE_2016").process_signal(samples, RATE)) for _ in range(2))
    return f"{120 / ours:.0f}; {theirs / ours:.2f}"


def measures(recognizer):
    classes = recognizer.classes
    equal = dict.fromkeys(classes, 1 / len(classes))
    by_default = answers(recognizer, unseen.clips())
    labelled = unseen.clips().dropna(subset="label")
    clean = answers(recognizer, labelled, equal)
    for corpus, table in clean.groupby("corpus", sort=False):
        each = matrices(table, classes)
        low, high = metrics.interval(each)
        yield f"UAR on {corpus}, equal priors", f"{metrics.uar(each.sum(0)):.1f} [{low:.1f}, {high:.1f}]"
    yield "Mean UAR; mean confidence, equal priors", uar_and_confidence(clean)
    yield "Through a telephone at 20 dB SNR", uar_and_confidence(answers(recognizer, labelled, equal, telephone=True))
    yield "With the default priors", uar_and_confidence(by_default.dropna(subset="label"))
    for sex in ("women", "men"):
        recalls = metrics.recalls(matrices(clean[clean["sex"] == sex], classes).sum(0))
        by_class = ", ".join(f"{name} {recall:.0f}" for name, recall in zip(classes, recalls))
        yield f"Recall of RAVDESS's {sex}, equal priors", f"{recalls.mean():.1f}: {by_class}"
    yield "Time called neutral, 10 unseen readers", neutral_share(recognizer, unseen.reading())
    yield "Time called neutral, AMI meetings", neutral_share(recognizer, unseen.meetings())
    emotale = by_default[by_default["corpus"] == "EmoTale"]
    emotale = emotale.set_index(emotale["path"].map(lambda path: path.name))
    for name, ratings in unseen.emotale_ratings().items():
        yield f"Correlation with EmoTale's raters, {name}", f"{emotale[name].corr(ratings):.2f}"
    yield "Episodes of fluent speech: times real time; times openSMILE's ComParE", speed(recognizer)


def measure(name):
    recognizer = ememe.load(name)
    lines = ["| Measure | Result |", "|---|---|"]
    for what, result in measures(recognizer):
        lines.append(f"| {what} | {result} |")
        yield [f"`{name}`", what, result]
    parts = [card_text(recognizer.card), METHOD.format(hardware=hardware()), "\n".join(lines) + "\n"]
    (READY_MODELS[name] / "README.md").write_text("\n".join(parts), "utf-8")


def small():
    return measure("ready")


def large():
    return measure("ready-large")


PARTS = (small, large)
