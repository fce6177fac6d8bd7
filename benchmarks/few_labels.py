"""What `--start-from` gains with few labels, on unseen speakers of corpora that the start never met.

Each draw takes some clips of each class from half of the speakers, and tests on all clips of the other half.
EMEME_START names the model (default: ready). Corpora that are not in EMEME_LARGE_CORPORA are left out.
"""

import os
import re
from contextlib import suppress

import numpy as np
import pandas as pd

from benchmarks.common import WORK, ravdess_table
from benchmarks.unseen import large
from ememe.audio import RATE, AudioFile
from ememe.errors import EmemeError
from ememe.features.featurizer import Features, Featurizer
from ememe.models import make_model
from ememe.recipe.config import DEFAULTS
from ememe.recipe.start import open_start
from ememe.recipe.training import build_on
from ememe.recognition.classifier import Classifier
from ememe.segmenters.spans import Recording, Spans

TIMED = False
HEADER = "Corpus", "Clips a class", "whisper-base alone", "Its features alone", "Started", "Started, classes unnamed"
CLIPS = 2, 5, 20
DRAWS = 10
NAMED = {  # the pattern of their files' names, and their own names for their classes
    "emotale": (
        r"\w\w_(?P<speaker>\d+)_(?P<label>[A-Z])_",
        dict(zip("ABHNS", ["anger", "boredom", "happiness", "neutral", "sadness"])),
    ),
    "aesdd": (
        r"(?P<label>[a-z])\d+\D*\((?P<speaker>\d)\)",
        dict(zip("adfhs", ["anger", "disgust", "fear", "happiness", "sadness"])),
    ),
}
CORPORA = ("ravdess", *NAMED)


def labelled_files(corpus):
    if corpus == "ravdess":
        return pd.read_csv(ravdess_table(), dtype=str)[["file", "speaker", "label"]].to_numpy()
    pattern, names = NAMED[corpus]
    rows = []
    for path in sorted(large(corpus).resolve().rglob("*")):
        if path.suffix in (".wav", ".flac") and (match := re.match(pattern, path.name)):
            rows.append((str(path), match["speaker"], names[match["label"]]))
    return rows


def clips_of(corpus):
    rows = []
    for file, speaker, label in labelled_files(corpus):
        audio = AudioFile(file)
        with suppress(EmemeError):  # one of AESDD's files is damaged
            rows.append((audio, len(audio) / RATE, speaker, label))
    return pd.DataFrame(rows, columns=["audio", "seconds", "speaker", "label"])


def features_of(clips, featurizer, name):
    """Those of whole files, as a recipe computes them for the unit `utterance`."""
    path = WORK / "few-labels" / f"{name}.npy"
    if not path.exists():
        rows = []
        for audio, seconds in zip(clips["audio"], clips["seconds"]):
            ((_, features),) = featurizer.extract(Spans.of(Recording(audio), np.array([[0, seconds]])), False, "")
            rows.append(features.acoustic)
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, np.vstack(rows))
    zeros = np.zeros(len(clips))
    return Features(np.load(path), np.full(len(clips), ""), zeros, zeros, clips["speaker"].factorize()[0])


def trained(features, labels, start):
    classifier = Classifier(make_model("linear", DEFAULTS), None, "train")
    if start:
        build_on(classifier, start, list(set(labels)))
    classifier.fit(features, labels, [])
    return classifier


def uar(classifier, features, labels):
    answers = np.array(classifier.classes)[classifier.log_probabilities(features).argmax(1)]
    return 100 * pd.Series(answers == labels).groupby(labels).mean().mean()


def mean_uar(features, clips, labels, count, start=None):
    uars = []
    for draw in range(DRAWS):
        speakers = np.random.default_rng(draw).permutation(clips["speaker"].unique())
        is_test = clips["speaker"].isin(speakers[::2]).to_numpy()
        chosen = clips[~is_test].sample(frac=1, random_state=draw).groupby("label").head(count)
        is_example = clips.index.isin(chosen.index)
        classifier = trained(features.take(is_example), labels[is_example], start)
        uars.append(uar(classifier, features.take(is_test), labels[is_test]))
    return float(np.mean(uars))


def few_labels():
    start = open_start(os.environ.get("EMEME_START", "ready"))
    classifier = start.recognizer.classifier
    rows = []
    for corpus in CORPORA:
        if (clips := clips_of(corpus)).empty:
            continue
        default = features_of(clips, Featurizer.named("whisper-base", DEFAULTS), f"{corpus}-whisper-base")
        own = features_of(clips, start.recognizer.featurizer, f"{corpus}-{start.digest[:12]}")
        names, codes = clips["label"].to_numpy(str), clips["label"].factorize()[0].astype(str)
        for count in CLIPS:
            alone = [mean_uar(features, clips, names, count) for features in (default, own)]
            started = [mean_uar(own, clips, labels, count, classifier) for labels in (names, codes)]
            rows.append((corpus, count, *alone, *started))
    yield from rows
    for count, *means in pd.DataFrame(rows).drop(columns=0).groupby(1).mean().itertuples():
        yield "mean", count, *means


PARTS = [few_labels]
