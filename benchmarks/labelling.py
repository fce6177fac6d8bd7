"""Whether the order of `ememe label` beats a random one. The corpus's labels stand in for a person's answers.

Each draw labels clips of half of the speakers, trains as `--start-from` does, and tests on the other half, with the
guide's three classes. Most clips of the pool are neutral; since the corpora have few such, each is there several times.
EMEME_START names the model (default: ready).
"""

import os

import numpy as np

from benchmarks.few_labels import clips_of, features_of, trained, uar
from ememe.recipe.start import open_start
from ememe.web.label_clips import Order

TIMED = False
HEADER = "Corpus", "Neutral, %", "Labels", "UAR, random order", "UAR, `ememe label`", "Gain, with its 95 % interval"
CORPORA = {"ravdess": ["neutral", "angry", "happy"], "emotale": ["neutral", "anger", "happiness"]}
NEUTRAL_SHARES = 0.75, 0.9
POOL = 300
BUDGETS = 20, 50
DRAWS = 40


def draw_pool(labels, is_test, neutral_share, random):
    neutral, emotional = (
        random.permutation(np.flatnonzero(~is_test & each)) for each in (labels == "neutral", labels != "neutral")
    )
    count = round(POOL * neutral_share)
    return random.permutation(np.append(np.resize(neutral, count), emotional[: POOL - count]))


def in_our_order(pool, speakers, scores):
    order = Order()
    order.add(speakers[pool], scores[pool])
    is_done = np.zeros(len(pool), bool)
    chosen = []
    for _ in range(max(BUDGETS)):
        chosen.append(order.next(is_done))
        is_done[chosen[-1]] = True
    return pool[chosen]


def uar_after(start, features, labels, chosen, is_test):
    """A class that got no label is never answered."""
    if len(set(labels[chosen])) == 1:
        return 100 / len(set(labels))
    classifier = trained(features.take(chosen), labels[chosen], start)
    return uar(classifier, features.take(is_test), labels[is_test])


def orders():
    start = open_start(os.environ.get("EMEME_START", "ready"))
    classifier = start.recognizer.classifier
    for corpus, classes in CORPORA.items():
        if (clips := clips_of(corpus)).empty:
            continue
        is_kept = clips["label"].isin(classes).to_numpy()
        features = features_of(clips, start.recognizer.featurizer, f"{corpus}-{start.digest[:12]}").take(is_kept)
        labels, speakers = clips["label"].to_numpy(str)[is_kept], features.speakers
        scores = np.exp(classifier.log_probabilities(features.take(np.ones(len(labels), bool))))
        for share in NEUTRAL_SHARES:
            uars = {budget: [] for budget in BUDGETS}
            for draw in range(DRAWS):
                random = np.random.default_rng(draw)
                is_test = np.isin(speakers, random.permutation(np.unique(speakers))[::2])
                pool = draw_pool(labels, is_test, share, random)
                both = pool, in_our_order(pool, speakers, scores)
                for budget, pairs in uars.items():
                    pairs.append([uar_after(classifier, features, labels, each[:budget], is_test) for each in both])
            for budget, pairs in uars.items():
                gains = np.diff(pairs).ravel()
                gain = f"{gains.mean():+.1f} ± {2.02 * gains.std(ddof=1) / np.sqrt(DRAWS):.1f}"
                yield corpus, round(100 * share), budget, *np.mean(pairs, axis=0).tolist(), gain


PARTS = [orders]
