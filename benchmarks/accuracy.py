"""The figures of docs/results.md. Its work directories are kept, so a second run only reads them."""

import numpy as np
import pandas as pd

import ememe
from benchmarks.common import (
    EMODB,
    RATE,
    ROOT,
    WORK,
    files,
    ravdess_table,
    recipe,
    results,
    smile,
    sounds,
    with_interval,
)
from ememe.corpora.corpus import Corpus
from ememe.corpora.emodb import MEN, WOMEN
from ememe.features.featurizer import Featurizer
from ememe.models import LinearSVM, SelectiveNaiveBayes
from ememe.recipe.config import DEFAULTS
from ememe.recipe.store import FeatureStore
from ememe.segmenters.units.stored import read_units

TIMED, HEADER = False, ["Study", "System", "Result"]
LIGHT, FUSED = "whisper-tiny whisper-base", "whisper-tiny+whisper-base"
CORPORA = {"EmoDB": ("emodb", "loso"), "RAVDESS": ("custom", "folds")}


def run(corpus, *options, protocol=None):
    name, usual = CORPORA[corpus]
    source, work = EMODB if corpus == "EmoDB" else ravdess_table(), WORK / f"accuracy-{corpus}"
    recipe(
        name,
        work,
        "--corpus",
        source,
        "--protocol",
        protocol or usual,
        "--models",
        "linear",
        "--stop-stage",
        6,
        *options,
    )
    return work


def speeds(change):
    return "--set", f"train.speed_change={change}"


def _table(corpus, work):
    own = results(work, protocol=CORPORA[corpus][1], unit="utterance")
    return ([corpus, row.experiment, with_interval(row)] for row in own.itertuples())


def encoders():
    for corpus in CORPORA:
        run(corpus, "--feats", f"batliner emovoice {LIGHT}", "--norm", "train speaker", *speeds(0))
        yield from _table(corpus, run(corpus, "--feats", f"{LIGHT} {FUSED}", *speeds(0.1)))


def whisper_small():
    yield from (row for row in _table("EmoDB", run("EmoDB", "--feats", "whisper-small")) if "small" in row[1])


def opensmile():
    X = np.vstack([smile("ComParE_2016").process_signal(sound, RATE) for sound in sounds(EMODB)])
    labels, speakers = np.array([(path.name[5], path.name[:2]) for path in files(EMODB)]).T
    right = np.zeros(len(X))
    for held in (speakers == speaker for speaker in set(speakers)):
        scaled = (X - X[~held].mean(0)) / (X[~held].std(0) + 1e-9)
        right[held] = LinearSVM().fit(scaled[~held], labels[~held]).predict(scaled[held]) == labels[held]
    yield ["EmoDB `loso`", "openSMILE ComParE with our `svm`", 100 * pd.Series(right).groupby(labels).mean().mean()]


def vogts_units():
    units = "fixed0.5 fixed1 fixed2 vad word word3 utterance"
    work = run("EmoDB", "--units", units, "--feats", "whisper-tiny", protocol="vogt")
    for row in results(work, protocol="vogt", feats="whisper-tiny").itertuples():
        yield ["EmoDB `vogt`", f"`{row.unit}`, `whisper-tiny`", with_interval(row)]


def vogts_differences():
    """What the paper leaves open: which man is tested with which woman, and the detector's pause."""
    random = np.random.default_rng(0)
    for unit, pause in (("utterance", 0.3), ("vad", 0.3), ("vad", 0.2)):
        options = ("--units", unit, "--feats", "emovoice", "--set", f"vad.min_pause={pause}")
        work = run("EmoDB", *options, protocol="vogt")
        name = unit if pause == DEFAULTS["vad.min_pause"] else f"{unit}+vad.min_pause={pause}"
        units = read_units(work / "data/vogt" / name)
        store = FeatureStore(Featurizer.named("emovoice", DEFAULTS), [work / f"data/vogt/feats/{name}/emovoice"], False)
        X, labels, scores = store.read(units).acoustic, units["label"].to_numpy(), []
        for _ in range(30):
            right = np.zeros(len(X))
            for held in (units["speaker"].isin(pair).to_numpy() for pair in zip(MEN, random.permutation(WOMEN))):
                right[held] = SelectiveNaiveBayes(False).fit(X[~held], labels[~held]).predict(X[held]) == labels[held]
            scores.append(100 * pd.Series(right).groupby(labels).mean().mean())
        yield [
            "EmoDB `vogt`, 30 pairings",
            f"{len(X)} `{name}`",
            f"{min(scores):.1f} to {max(scores):.1f}, mean {np.mean(scores):.1f}",
        ]


def cross_corpus():
    class_map = ROOT / "egs/custom/conf/emodb-ravdess.csv"
    for train, test in (("EmoDB", ravdess_table()), ("RAVDESS", EMODB)):
        work = run(train, "--feats", "whisper-tiny", "--test-corpus", test, "--class-map", class_map, *speeds(0))
        for row in results(work).query("corpus != test_corpus").itertuples():
            yield [f"{row.corpus} to {row.test_corpus}, six classes", "`whisper-tiny`", with_interval(row)]


def over_time():
    for corpus, feats, words in (("EmoDB", "whisper-base", "word word3 pause ememe"), ("RAVDESS", "whisper-tiny", "")):
        units = f"episode fixed0.5 fixed1 fixed2 vad utterance {words}"
        for protocol in ("spliced", "conversation"):
            work = run(corpus, "--units", units, "--feats", feats, protocol=protocol)
            for row in results(work, protocol=protocol, level="time").query("unit == test_unit").itertuples():
                yield [f"{corpus} `{protocol}`, time wrong", f"`{row.unit}`, `{row.feats}`", 100 - row.wa]


def one_emotion():
    """Each fold's episode model, on its test speakers' files as they are."""
    work = run("EmoDB", "--units", "episode", "--feats", "whisper-base", protocol="spliced")
    folds = read_units(work / "data/spliced/episode").groupby("speaker")["fold"].first()
    models = {
        fold: ememe.load(work / f"exp/spliced/episode_whisper-base_linear/model/fold{fold}") for fold in set(folds)
    }
    counts = np.array(
        [len({r["label"] for r in models[folds[path.name[:2]]].predict(path)}) for path in files(EMODB)[::2]]
    )
    yield ["Every second file of EmoDB", "Share that gets one class", 100 * np.mean(counts == 1)]


def found_words():
    true = None
    for source in ("corpus", "align", "transcribe"):
        options = ("--units", "word word3", "--feats", "batliner", "--set", f"words.source={source}")
        name = "vogt" if source == "corpus" else f"vogt+words.source={source}"
        work = run("EmoDB", *options, protocol="vogt")
        name = next(path.name for path in sorted(work.glob(f"data/{name}*")))
        for row in results(work, protocol=name, feats="batliner").itertuples():
            yield [f"EmoDB `vogt`, words from {source}", f"{row.n} `{row.unit}` units, `batliner`", with_interval(row)]
        times = Corpus.read(work / "data" / name / "corpus").words[["start", "end"]].to_numpy()
        true = times if source == "corpus" else true
        if source == "align":
            yield [
                "EmoDB `vogt`, words from align",
                "Median boundary error (ms)",
                1000 * np.median(np.abs(times - true)),
            ]


PARTS = (
    encoders,
    whisper_small,
    opensmile,
    vogts_units,
    vogts_differences,
    cross_corpus,
    over_time,
    one_emotion,
    found_words,
)
