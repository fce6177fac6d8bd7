"""Whether the order of `ememe label` beats a random one. The corpus's labels stand in for a person's answers.

Each draw labels clips of two thirds of the speakers, trains as `--start-from` does, and tests on all clips of the other
third. In the everyday pool, three clips in four are neutral. EMEME_START names the model (default: ready).
"""

import os

import numpy as np
import pandas as pd

from benchmarks.few_labels import CORPORA, clips_of, features_of
from ememe.models import make_model
from ememe.recipe.config import DEFAULTS
from ememe.recipe.start import open_start
from ememe.recipe.training import build_on
from ememe.recognition.classifier import Classifier
from ememe.web.label_clips import Order

TIMED = False
HEADER = "Corpus", "Pool", "Labels", "UAR, random order", "UAR, `ememe label`", "Gain, with its 95 % interval"
BUDGETS = 20, 50
DRAWS = 20
EMOTIONAL_PER_NEUTRAL = 1 / 3


def draw_pool(clips, is_everyday, random):
    """Return the clips that may be labelled, and those to test on."""
    is_test = clips["speaker"].isin(random.permutation(clips["speaker"].unique())[::3]).to_numpy()
    pool = random.permutation(np.flatnonzero(~is_test))
    if is_everyday:
        is_neutral = clips["label"].to_numpy()[pool] == "neutral"
        emotional = pool[~is_neutral][: round(EMOTIONAL_PER_NEUTRAL * is_neutral.sum())]
        pool = random.permutation(np.append(pool[is_neutral], emotional))
    return pool, is_test


def in_our_order(pool, speakers, scores):
    order = Order()
    order.add(speakers[pool], scores[pool])
    is_done = np.zeros(len(pool), bool)
    chosen = []
    for _ in range(max(BUDGETS)):
        chosen.append(order.next(is_done))
        is_done[chosen[-1]] = True
    return pool[chosen]


def uar(start, features, labels, chosen, is_test):
    """A class that got no label is never answered."""
    is_example = np.isin(np.arange(len(labels)), chosen)
    known = list(set(labels[is_example]))
    answers = np.full(is_test.sum(), known[0])
    if len(known) > 1:
        classifier = Classifier(make_model("linear", DEFAULTS), None, "train")
        build_on(classifier, start, known)
        classifier.fit(features.take(is_example), labels[is_example], [])
        answers = np.array(classifier.classes)[classifier.log_probabilities(features.take(is_test)).argmax(1)]
    return 100 * pd.Series(answers == labels[is_test]).groupby(labels[is_test]).mean().mean()


def orders():
    start = open_start(os.environ.get("EMEME_START", "ready"))
    classifier = start.recognizer.classifier
    for corpus in CORPORA:
        if (clips := clips_of(corpus)).empty:
            continue
        features = features_of(clips, start.recognizer.featurizer, f"{corpus}-{start.digest[:12]}")
        scores = np.exp(classifier.log_probabilities(features.take(np.ones(len(clips), bool))))
        clips["label"] = clips["label"].replace("calm", "neutral")
        labels = clips["label"].to_numpy(str)
        for is_everyday in (True, False) if "neutral" in labels else (False,):
            uars = {budget: [] for budget in BUDGETS}
            for draw in range(DRAWS):
                pool, is_test = draw_pool(clips, is_everyday, np.random.default_rng(draw))
                both = pool, in_our_order(pool, features.speakers, scores)
                for budget in BUDGETS:
                    uars[budget].append([uar(classifier, features, labels, each[:budget], is_test) for each in both])
            for budget, pairs in uars.items():
                gains = np.diff(pairs).ravel()
                gain = f"{gains.mean():+.1f} ± {2.09 * gains.std(ddof=1) / np.sqrt(DRAWS):.1f}"
                yield corpus, "everyday" if is_everyday else "balanced", budget, *np.mean(pairs, axis=0).tolist(), gain


PARTS = [orders]
