"""The transcriber's speed and word errors. EMEME_LARGE_CORPORA names the folder of librispeech and resd."""

import csv
import re
import resource
import time

import numpy as np

from benchmarks.common import EMODB, RATE
from benchmarks.unseen import large
from ememe.audio import AudioArray, AudioFile
from ememe.corpora.emodb import read_emodb
from ememe.recipe.config import DEFAULTS
from ememe.segmenters.spans import Recording
from ememe.segmenters.transcription import load_transcriber, transcribe

TIMED, HEADER = True, ["Audio", "Seconds", "Times real time", "Result"]
CORPORA = EMODB.parent


def transcribed(audios, language):
    """The words of each, the seconds of all, and the speed by CPU time. That includes finding the speech."""
    load_transcriber(DEFAULTS["words.transcriber"])
    start = time.process_time()
    words = [transcribe(Recording(audio), language, DEFAULTS) for audio in audios]
    seconds = sum(map(len, audios)) / RATE
    return words, [round(seconds), seconds / (time.process_time() - start)]


def error_rate(found, texts):
    """Word errors, without case and punctuation. A number in digits counts as wrong."""
    errors = total = 0
    for words, text in zip(found, texts):
        written = "".join(word for _, _, word in words)
        ours, true = (re.findall(r"[\w']+", each.lower().replace("ё", "е")) for each in (written, text))
        row = steps = np.arange(len(true) + 1)
        for word in ours:
            row = np.append(row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (np.array(true) != word)))
            row = np.minimum.accumulate(row - steps) + steps
        errors, total = errors + row[-1], total + len(true)
    return f"WER {100 * errors / total:.1f} % of {total} words"


def english():
    audios, texts = [], []
    for path in sorted(large("librispeech").rglob("test-clean/**/*.trans.txt"))[4::12]:
        names, lines = zip(*(line.split(" ", 1) for line in path.read_text().splitlines()[:9]))
        samples = np.concatenate([AudioFile(str(path.with_name(f"{name}.flac"))).read() for name in names])
        audios.append(AudioArray(samples, RATE))
        texts.append(" ".join(lines))
    found, speed = transcribed(audios, "")
    yield [f"LibriSpeech, the starts of {len(audios)} chapters", *speed, error_rate(found, texts)]


def meetings():
    found, speed = transcribed([AudioFile(str(path)) for path in sorted(CORPORA.glob("meetings/*.flac"))], "")
    yield ["The AMI excerpts", *speed, f"{sum(map(len, found))} words"]


def german():
    corpus = read_emodb(EMODB)
    clips = corpus.utterances[4::9]
    found, speed = transcribed([corpus.audio(name) for name in clips["recording"]], "german")
    true = [corpus.words[corpus.words["turn"] == turn][["start", "end"]].to_numpy() for turn in clips["turn"]]
    pairs = [(ours, theirs) for ours, theirs in zip(found, true) if len(ours) == len(theirs)]
    offset = np.median(np.concatenate([abs([word[:2] for word in ours] - theirs) for ours, theirs in pairs]))
    result = f"{error_rate(found, clips['text'])}; boundaries off by a median of {1000 * offset:.0f} ms"
    yield [f"EmoDB, {len(clips)} clips", *speed, result]


def russian():
    with open(large("resd") / "test.csv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))[2::10]
    found, speed = transcribed([AudioFile(str(large("resd") / "test" / row["path"])) for row in rows], "russian")
    yield [f"RESD, {len(rows)} clips", *speed, error_rate(found, [row["text"] for row in rows])]


def no_speech():
    for kind in ("music", "noise"):
        found, speed = transcribed([AudioFile(str(path)) for path in sorted(CORPORA.glob(f"sounds/{kind}/*.opus"))], "")
        yield [kind.capitalize(), *speed, f"{sum(map(bool, found))} of {len(found)} files get any text"]


def memory():
    yield ["All of the above", "", "", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB at most"]


PARTS = [english, meetings, german, russian, no_speech, memory]
