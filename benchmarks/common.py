"""Inputs, clocks and tables."""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import soundfile

ROOT, RATE = Path(__file__).parents[1], 16_000
EMODB, RAVDESS = (Path(os.environ["EMEME_CORPORA"], name) for name in ("emodb", "ravdess"))
WORK = Path(os.environ.get("EMEME_BENCHMARK_DIR", ROOT / "benchmarks" / "work")).absolute()
EMEME = [sys.executable, "-m", "ememe"]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float  # of the largest process


def hardware():
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{names[0] if names else platform.machine()}, Python {platform.python_version()}"


def print_table(header, rows):
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print(
            "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row) + " |",
            flush=True,
        )


def best(work, repeats=3):
    """The least seconds. The first run also pays for loading, so with one repeat the caller warms up."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def process(*line, **options):
    """A whole process with its children. GNU time starts it, since a fork of this one would count our memory."""
    with tempfile.NamedTemporaryFile("r") as usage:
        timed = ["/usr/bin/time", "-o", usage.name, "-f", "%e %U %S %M", *map(str, line)]
        done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)
        if done.returncode:
            sys.exit(f"{line} failed:\n{done.stderr[-3000:]}")
        seconds, user, system, kilobytes = map(float, usage.read().split())
    return Cost(seconds, user + system, kilobytes / 1e6)


def fresh(name):
    shutil.rmtree(WORK / name, ignore_errors=True)
    (WORK / name).mkdir(parents=True)
    return WORK / name


def recipe(name, work, *options):
    return process(ROOT / "egs" / name / "run.sh", "--work-dir", work, *options)


def results(work, **wanted):
    table = pd.read_csv(work / "exp" / "results.csv")
    return table[np.logical_and.reduce([table["n"] > 0, *(table[key] == value for key, value in wanted.items())])]


def with_interval(row):
    return f"{row.uar:.1f} [{row.uar_low:.1f}, {row.uar_high:.1f}]"


def files(corpus):
    return sorted([*corpus.glob("wav/*.wav"), *corpus.glob("*/*.flac")])


@cache
def sounds(corpus):
    return [soundfile.read(path, dtype="float32")[0] for path in files(corpus)]


def talk(seconds):
    """RAVDESS's sentences one after another. Nothing was tuned for speed on them."""
    return np.resize(np.concatenate(sounds(RAVDESS)[::3]), round(seconds * RATE))


def fluent_talk(seconds):
    """The same sentences without the silence around them."""
    trimmed = []
    for sound in sounds(RAVDESS)[::3]:
        loud = np.flatnonzero(np.abs(sound) > 0.05 * np.abs(sound).max())
        trimmed.append(sound[loud[0] : loud[-1]])
    return np.resize(np.concatenate(trimmed), round(seconds * RATE))


def ravdess_table():
    if not (WORK / "ravdess.csv").exists():
        process(sys.executable, ROOT / "local" / "make_ravdess_table.py", RAVDESS, WORK / "ravdess.csv")
    return WORK / "ravdess.csv"


def exported(feats, unit="vad"):
    """A linear model of EmoDB."""
    work = WORK / f"model-{feats}-{unit}"
    protocol = "spliced" if unit == "episode" else "vogt"
    recipe(
        "emodb",
        work,
        "--corpus",
        EMODB,
        "--protocol",
        protocol,
        "--units",
        unit,
        "--feats",
        feats,
        "--models",
        "linear",
    )
    return work / "exp" / "final"


@cache
def smile(name):
    import opensmile

    return opensmile.Smile(getattr(opensmile.FeatureSet, name))


def smile_seconds(name, clips, repeats=1):
    smile(name).process_signal(clips[0][:RATE], RATE)
    return best(lambda: [smile(name).process_signal(clip, RATE) for clip in clips], repeats)
