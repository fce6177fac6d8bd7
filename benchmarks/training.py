"""What `train.augment` and `finetune` gain, on one split of a corpus's speakers: as recorded, and through a telephone.

EMEME_START names the model to start from (default: ready). Tuning takes minutes, so it runs on RAVDESS only.
"""

import os

import pandas as pd
import soundfile
from sklearn.metrics import balanced_accuracy_score

from benchmarks import unseen
from benchmarks.common import RATE, fresh, recipe, results

TIMED = False
HEADER = "Corpus", "Options", "UAR", "UAR through a telephone"
TINY = "--feats", "whisper-tiny"
STARTED = "--start-from", os.environ.get("EMEME_START", "ready")
AUGMENT = "--set", "train.augment=room,spectrum,noise,telephone"
SYSTEMS = [TINY, TINY + AUGMENT, STARTED, STARTED + AUGMENT]
CORPORA = {"EmoTale": SYSTEMS, "RAVDESS": [*SYSTEMS, (*TINY, "--models", "finetune")]}


def write_table(clips, folder):
    """A third of the speakers are tested, on each clip and on its copy through a telephone."""
    is_test = clips["speaker"].isin(sorted(set(clips["speaker"]))[::3])
    test = clips[is_test].assign(split="test")
    copies = test.assign(path=[folder / f"telephone{number}.wav" for number in test.index])
    for number, path in test["path"].items():
        soundfile.write(copies["path"][number], unseen.through_telephone(unseen.read(path), number), RATE)
    table = pd.concat([clips[~is_test].assign(split="train"), test, copies]).rename(columns={"path": "file"})
    table[["file", "speaker", "label", "split"]].to_csv(folder / "labels.csv", index=False)
    return folder / "labels.csv"


def gains():
    for corpus, systems in CORPORA.items():
        work = fresh(f"training/{corpus}")
        table = write_table(unseen.clips().query("corpus == @corpus").dropna(), work)
        for options in systems:
            recipe("custom", work, "--corpus", table, "--stop-stage", 6, *options)
            answers = pd.read_csv(work / "exp" / results(work)["predictions"].iloc[0])  # this run's row is first
            halves = answers.groupby(answers["id"].str.contains("telephone"))
            yield corpus, " ".join(options), *(100 * balanced_accuracy_score(h["ref"], h["hyp"]) for _, h in halves)


PARTS = [gains]
