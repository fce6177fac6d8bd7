"""The corpora that the ready models never met. EMEME_LARGE_CORPORA holds those that are not in EMEME_CORPORA."""

import os
import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import soxr
from scipy.signal import butter, sosfilt

from benchmarks.common import RATE, RAVDESS, ravdess_table
from ememe import EmemeError
from ememe.audio import AudioFile

SMALL = RAVDESS.parent
RAVDESS_CLASSES = {
    "calm": None,
    "happy": "joy",
    "sad": "sadness",
    "angry": "anger",
    "fearful": "fear",
    "surprised": "surprise",
}
EMOTALE_CLASSES = {"A": "anger", "H": "joy", "N": "neutral", "S": "sadness"}
STEADY_NOISES = ("rain", "sea-waves", "helicopter", "fire-crackling")


def large(name):
    return Path(os.environ["EMEME_LARGE_CORPORA"], name)


def read(path):
    return AudioFile(str(path)).read()


@cache
def clips():
    """A row for each clip. One whose emotion the models lack has no label: RAVDESS's calm, and EmoTale's boredom."""
    rows = []
    for clip in pd.read_csv(ravdess_table(), dtype=str).itertuples():
        sex = "men" if clip.gender == "m" else "women"
        rows.append(("RAVDESS", Path(clip.file), clip.speaker, sex, RAVDESS_CLASSES.get(clip.label, clip.label)))
    for path in sorted(large("emotale").rglob("*.wav")):
        _, speaker, emotion, _ = path.stem.split("_")
        rows.append(("EmoTale", path, speaker, "", EMOTALE_CLASSES.get(emotion)))
    for path in sorted(large("aesdd").rglob("*.wav")):
        if is_readable(path):
            speaker = re.search(r"\((\d)", path.name)[1]
            rows.append(("AESDD", path, speaker, "", path.parent.name.replace("happiness", "joy")))
    table = pd.DataFrame(rows, columns=["corpus", "path", "speaker", "sex", "label"])
    return table[table["label"].notna() | (table["corpus"] == "EmoTale")].reset_index(drop=True)


def kept_out():
    """JL-Corpus, on which nothing was ever chosen. Its other emotions are none of the models' classes."""
    labels = {"angry": "anger", "happy": "joy", "sad": "sadness"}
    rows = [(path, labels.get(path.name.split("_")[1])) for path in sorted(large("jl").rglob("*.wav"))]
    return pd.DataFrame(rows, columns=["path", "label"]).dropna().assign(corpus="JL-Corpus")


def spontaneous():
    table = pd.read_csv(SMALL / "spontaneous" / "labels.csv")
    return table.assign(path=[SMALL / "spontaneous" / name for name in table["file"]])


def is_readable(path):
    try:
        return len(AudioFile(str(path))) > 0
    except EmemeError:
        return False


def emotale_ratings():
    """The mean of the three raters, by file name."""
    table = pd.read_csv(next(large("emotale").rglob("annotations.csv")), index_col="file")
    return pd.DataFrame(
        {"arousal": table.filter(like="_A").mean(axis=1), "valence": table.filter(like="_V").mean(axis=1)}
    )


def reading():
    return sorted(large("librispeech").rglob("*test-other/**/*.flac"))


def learners():
    """Every twentieth clip of speechocean762's test set, half of whose speakers are children."""
    return [large("speechocean") / name for name in (large("speechocean") / "test/wav.scp").read_text().split()[1::40]]


def meetings():
    return sorted((SMALL / "meetings").glob("*.flac"))


def other_sounds():
    return sorted((SMALL / "sounds").glob("[mn]*/*.opus"))  # music and noise


@cache
def steady_noises():
    return [read(path) for path in other_sounds() if any(name in path.name for name in STEADY_NOISES)]


def through_telephone(samples, number):
    """300 to 3,400 Hz with recorded noise 20 dB below, at 8 kHz in mu-law. Training used neither filter nor noise."""
    band = butter(4, (300, 3400), "bandpass", fs=RATE, output="sos")
    speech = sosfilt(band, samples)
    noise = sosfilt(band, np.resize(steady_noises()[number % len(steady_noises())], len(samples)))
    line = soxr.resample(speech + noise * (0.1 * speech.std() / noise.std()), RATE, 8000)
    line *= 0.7 / np.abs(line).max()
    codes = np.round(127 * np.sign(line) * np.log1p(255 * np.abs(line)) / np.log(256))
    return soxr.resample(np.sign(codes) * np.expm1(np.abs(codes) / 127 * np.log(256)) / 255, 8000, RATE)
