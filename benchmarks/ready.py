"""Measure the ready models on unseen corpora, as `ememe predict` runs them, and update their cards."""

import time
from itertools import chain

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import ememe
from benchmarks import episodes, guide, unseen, upset
from benchmarks.common import RATE, fluent_talk, hardware, smile
from ememe.evaluation import metrics
from ememe.evaluation.export import card_text
from ememe.pretrained import READY_MODELS

TIMED, HEADER = True, ["Model", "Measure", "Result"]
METHOD = """## On corpora that it never met

From `benchmarks/run.sh ready`, on one core of {hardware}. Figures are percent, with 95 % intervals over speakers.
Each clip is one `utterance`, and the model chooses among all seven classes; the UAR counts those that a corpus has.
RAVDESS is English, EmoTale Danish and English, and AESDD Greek, all acted. The spontaneous clips are Portuguese, from
CORAA SER. None took part in training or calibration, but the design and the prior of neutral were chosen on them (see
egs/ready/README.md), so expect somewhat less on other speech. Only JL-Corpus, acted in New Zealand English, took part
in no decision on `ready`. Only that model is measured on spliced calls, which docs/results.md describes.
Recall differs far more by class: sadness is mostly missed, and with `ready-large` surprise does not work.
"""


def answers(recognizer, clips, telephone=False):
    """Add each clip's answer with equal priors, and `by_default`. One in which no speech is found counts as wrong."""
    classes = np.array(recognizer.classes)
    equal = dict.fromkeys(recognizer.classes, 1 / len(classes))
    rows = []
    for number, path in enumerate(clips["path"]):
        samples = unseen.through_telephone(unseen.read(path), number) if telephone else unseen.read(path)
        row = {"answer": None, "by_default": None}
        for result in recognizer.predict(samples, "utterance", rate=RATE, priors=equal):
            odds = list(result["scores"].values()) * recognizer.classifier.priors
            row = {"answer": result["label"], "confidence": max(result["scores"].values()), **result["values"]}
            row |= {"by_default": classes[odds.argmax()], "emotional": odds[classes != "neutral"].sum() / odds.sum()}
        rows.append(row)
    return clips.join(pd.DataFrame(rows, clips.index))


def matrices(table, classes):
    amounts = np.eye(len(classes) + 1)[pd.Index(classes).get_indexer(table["answer"])]
    return metrics.confusions(table["speaker"], table["label"], amounts, classes)[1]


def mean_over_corpora(table, values):
    """In percent, with every class of a corpus and then every corpus weighing the same."""
    return 100 * values.groupby([table["corpus"], table["label"]]).mean().groupby("corpus").mean().mean()


def recalls_text(table):
    recalls = 100 * (table["answer"] == table["label"]).groupby(table["label"]).mean()
    return f"{recalls.mean():.1f}: " + ", ".join(f"{name} {recall:.0f}" for name, recall in recalls.items())


def uar_by_default(table):
    return f"{mean_over_corpora(table, table['by_default'] == table['label']):.1f}"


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


def on_clips(recognizer):
    everything = answers(recognizer, unseen.clips())
    clean = everything.dropna(subset="label")
    for corpus, table in clean.groupby("corpus", sort=False):
        each = matrices(table, recognizer.classes)
        low, high = metrics.interval(each)
        yield f"UAR on {corpus}, equal priors", f"{metrics.uar(each.sum(0)):.1f} [{low:.1f}, {high:.1f}]"
    yield "Mean UAR; mean confidence, equal priors", uar_and_confidence(clean)
    telephone = answers(recognizer, unseen.clips().loc[clean.index].sample(frac=1 / 3, random_state=0), telephone=True)
    yield "A third of the clips, through a telephone at 20 dB SNR", uar_and_confidence(telephone)
    yield "Mean UAR with the default priors", uar_by_default(clean)
    for sex in ("women", "men"):
        yield f"Recall of RAVDESS's {sex}, equal priors", recalls_text(clean[clean["sex"] == sex])
    kept_out = answers(recognizer, unseen.kept_out())
    yield "**UAR on JL-Corpus**, equal priors", recalls_text(kept_out)
    yield "The same with the default priors", uar_by_default(kept_out)

    spontaneous = answers(recognizer, unseen.spontaneous())
    is_emotional = spontaneous["label"] != "neutral"
    is_named = spontaneous["by_default"].notna() & (spontaneous["by_default"] != "neutral")
    auc = roc_auc_score(is_emotional, spontaneous["emotional"].fillna(0))
    kept, found = (
        100 * (spontaneous["by_default"][~is_emotional] == "neutral").mean(),
        100 * is_named[is_emotional].mean(),
    )
    yield "Spontaneous clips: AUC; by default, neutral kept; emotion found", f"{auc:.2f}; {kept:.0f}; {found:.0f}"
    yield "Time called neutral, 10 unseen readers", neutral_share(recognizer, unseen.reading())
    yield (
        "Time called neutral, unseen learners of English, half of them children",
        neutral_share(recognizer, unseen.learners()),
    )
    yield "Time called neutral, AMI meetings", neutral_share(recognizer, unseen.meetings())
    emotale = everything[everything["corpus"] == "EmoTale"]
    emotale = emotale.set_index(emotale["path"].map(lambda path: path.name))
    for name, ratings in unseen.emotale_ratings().items():
        yield f"Correlation with EmoTale's raters, {name}", f"{emotale[name].corr(ratings):.2f}"
    yield "Episodes of fluent speech: times real time; times openSMILE's ComParE", speed(recognizer)


def on_calls():
    ranking = pd.DataFrame(upset.ranking(), columns=upset.HEADER)
    for condition, rows in ranking.groupby("Calls", sort=False):
        *corpora, mean = rows.itertuples(index=False)
        by_corpus = ", ".join(f"{corpus} {peak}" for corpus, _, peak, *_ in corpora)
        _, _, peak, share, _, found = mean
        yield f"Angry calls, {condition}: AUC by peak; by share; turns found", f"{peak} ({by_corpus}); {share}; {found}"
    for pauses, *by_unit in episodes.against_vad():
        yield f"Mono calls, {pauses}: UAR over time of `episode`; of `vad`", "; ".join(by_unit)
    walks = pd.DataFrame(guide.guide(), columns=guide.HEADER).set_index(list(guide.HEADER[:3])).loc["Mean"]
    for (model, priors), (uar, neutral, anger, _, auc) in walks.iterrows():
        result = f"{uar:.1f}; {neutral:.0f}; {anger:.0f}; {auc:.2f}"
        yield f"The guide, {model.lower()}, priors {priors}: UAR; neutral kept; anger found; AUC of calls", result


def measure(name, *more_rows):
    recognizer = ememe.load(name)
    lines = ["| Measure | Result |", "|---|---|"]
    for what, result in chain(on_clips(recognizer), *more_rows):
        lines.append(f"| {what} | {result} |")
        yield [f"`{name}`", what, result]
    parts = [card_text(recognizer.card), METHOD.format(hardware=hardware()), "\n".join(lines) + "\n"]
    (READY_MODELS[name] / "README.md").write_text("\n".join(parts), "utf-8")


def small():
    return measure("ready", on_calls())


def large():
    return measure("ready-large")


PARTS = (small, large)
