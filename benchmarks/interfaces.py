"""Each way of calling ememe, on tiny, usual and ten-times input. The peer only extracts, whatever we do besides.

Single recordings are fluent speech, since prediction skips the silence that the peer works through.
"""

import sys

import numpy as np

import ememe
from benchmarks.common import (
    EMEME,
    RATE,
    RAVDESS,
    WORK,
    best,
    exported,
    files,
    fluent_talk,
    fresh,
    process,
    ravdess_table,
    recipe,
    smile_seconds,
)
from ememe.audio import write_wav

TIMED, HEADER = True, ["Interface", "Features", "Audio (s)", "ememe (s)", "openSMILE (s)", "Ratio"]
PEERS = {"batliner": "IS09", "emovoice": "ComParE_2016", "whisper-tiny": "ComParE_2016"}
SMILE = "import opensmile as o, sys; o.Smile(o.FeatureSet[sys.argv[1]]).process_files(sys.argv[2:]).to_csv(sys.stdout)"


def row(interface, feats, seconds, ours, theirs):
    return [interface, f"`{feats}`", round(seconds), ours, theirs, f"{theirs / ours:.1f}x"]


def in_turns(ours, theirs):
    """Time two commands three times in turn, since a machine's speed drifts. Take the pair with the middle ratio."""
    return sorted(((ours().seconds, theirs().seconds) for _ in range(3)), key=lambda pair: pair[1] / pair[0])[1]


def streamed(recognizer, sound):
    stream = recognizer.stream(RATE)
    blocks = np.array_split(sound, len(sound) // (RATE // 10))
    return best(lambda: [*map(stream.feed, blocks), stream.close()], 1)


def python():
    for feats, peer in PEERS.items():
        recognizer = ememe.load(exported(feats))
        for seconds in (3, 60, 600):
            sound, repeats = fluent_talk(seconds), 3 if seconds < 100 or feats != "whisper-tiny" else 1
            theirs = smile_seconds(peer, [sound], 3 if seconds < 10 else 1)
            yield row(
                "`ememe.extract`", feats, seconds, best(lambda: ememe.extract(sound, feats, RATE), repeats), theirs
            )
            yield row("`predict`", feats, seconds, best(lambda: recognizer.predict(sound, rate=RATE), repeats), theirs)
            ours = min(streamed(recognizer, sound) for _ in range(repeats))
            yield row("`stream`, 100 ms blocks", feats, seconds, ours, theirs)


def command_line():
    model, work = exported("batliner"), fresh("listen")
    for paths in (files(RAVDESS)[:1], files(RAVDESS)[::10], files(RAVDESS)):
        seconds, theirs = 3.7 * len(paths), process(sys.executable, "-c", SMILE, "IS09", *paths).seconds
        yield row("`ememe extract`", "batliner", seconds, process(*EMEME, "extract", *paths).seconds, theirs)
        yield row(
            "`ememe predict`", "batliner", seconds, process(*EMEME, "predict", "--model", model, *paths).seconds, theirs
        )
        write_wav(work / "talk.wav", [fluent_talk(seconds)])
        theirs = process(sys.executable, "-c", SMILE, "IS09", work / "talk.wav").seconds  # the same single recording
        with (work / "talk.wav").open("rb") as wav:
            ours = process(*EMEME, "listen", "--model", model, "--stdin", stdin=wav).seconds
        yield row("`ememe listen --stdin`", "batliner", seconds, ours, theirs)
    theirs = process(sys.executable, "-c", "import opensmile").seconds
    yield row("`ememe --help`, against the import", "-", 0, process(*EMEME, "--help").seconds, theirs)


def ready_model():
    talk = fresh("ready") / "talk.wav"
    write_wav(talk, [fluent_talk(1200)])
    for paths, seconds in ((files(RAVDESS)[:1], 3.7), (files(RAVDESS)[::10], 533), ([talk], 1200)):
        smile = (sys.executable, "-c", SMILE, "ComParE_2016", *paths)
        times = in_turns(lambda: process(*EMEME, "predict", *paths), lambda: process(*smile))
        yield row("`ememe predict`", "ready", seconds, *times)


def recipes():
    header, *lines = ravdess_table().read_text().splitlines()
    for chosen in (lines[::61], lines[::11], lines):
        (table := fresh("table") / "t.csv").write_text("\n".join([header, *chosen]))
        options = ("--corpus", table, "--feats", "batliner", "--stop-stage", 6)
        smile = (sys.executable, "-c", SMILE, "IS09", *(line.split(",")[0] for line in chosen))
        ours, theirs = in_turns(lambda: recipe("custom", fresh("recipe"), *options), lambda: process(*smile))
        yield row("`run.sh`, stages 1-6", "batliner", 3.7 * len(chosen), ours, theirs)
    again = recipe("custom", WORK / "recipe", *options).seconds
    yield row("`run.sh` with nothing to do", "batliner", 3.7 * len(lines), again, theirs)


PARTS = (python, command_line, ready_model, recipes)
