"""Rebuild ememe/ready: the EmoDB recipe's episode model, with its score on RAVDESS in its card."""

import numpy as np
import pandas as pd

import ememe
from benchmarks.common import EMODB, ROOT, WORK, ravdess_table, recipe
from ememe.evaluation import metrics
from ememe.evaluation.card import card_text
from ememe.recognition.storage import READY, save

TIMED, HEADER = False, ["Ready model", "Result"]


def on_ravdess(recognizer):
    """Whole files, of the emotions that both corpora have. The model may still answer boredom, which is then wrong."""
    table = pd.read_csv(ravdess_table())
    mapping = pd.read_csv(ROOT / "egs/custom/conf/emodb-ravdess.csv", index_col="label")["class"]
    table = table.assign(label=table["label"].replace(mapping.to_dict())).dropna()
    guesses = [result["label"] for result in recognizer.predict(table["file"].tolist(), "utterance")]
    amounts = np.eye(len(recognizer.classes) + 1)[pd.Index(recognizer.classes).get_indexer(guesses)]
    matrices = metrics.confusions(table["speaker"], table["label"], amounts, recognizer.classes)[1]
    scores = metrics.uar(matrices.sum(0)), *metrics.interval(matrices), metrics.accuracy(matrices.sum(0))
    return {"test_unit": "utterance", "test_corpus": "ravdess", "needs": "audio", "level": "unit", "n": len(table)} | {
        name: round(float(score), 2) for name, score in zip(("uar", "uar_low", "uar_high", "wa"), scores)
    }


def rebuild():
    work = WORK / "accuracy-EmoDB"
    system = (
        "--units",
        "episode",
        "--test-units",
        "vad fixed2 utterance",
        "--feats",
        "whisper-base",
        "--models",
        "linear",
    )
    recipe("emodb", work, "--corpus", EMODB, "--protocol", "spliced", *system)
    recognizer = ememe.load(work / "exp" / "final")
    recognizer.card["scores"].append(on_ravdess(recognizer))
    recognizer.card["notes"] += [
        "It learned acted German speech from ten actors. The spliced audio has no pause between emotions, so its vad"
        " units hold several, and their scores are low.",
        "RAVDESS (Livingstone and Russo 2018) is acted English. It was used for testing only, on the six emotions it"
        " shares with EmoDB; the settings of `whisper-base` and `linear` were chosen on both corpora.",
    ]
    save(recognizer, READY)
    (READY / "README.md").write_text(card_text(recognizer.card), "utf-8")
    for score in recognizer.card["scores"]:
        yield [f"{score['test_corpus']}, `{score['test_unit']}`, per {score['level']}", f"UAR {score['uar']}"]


PARTS = (rebuild,)
