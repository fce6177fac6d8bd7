"""Weka, for the tests and the benchmarks. WEKA_JAR names its jar."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

JAR = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))
AVAILABLE = JAR.is_file() and bool(shutil.which("java"))


def call(mode, *contents, repeats=1):
    """The seconds that training took, and the lines of the answer."""
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, str(number)) for number in range(len(contents))]
        for path, content in zip(paths, contents):
            path.write_bytes(content)
        source = Path(__file__).with_name("Weka.java")
        line = ["java", "-Xmx8g", "-Dfile.encoding=UTF-8", "-cp", JAR, source, mode, str(repeats), *paths]
        seconds, *lines = subprocess.run(line, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout.splitlines()
    return float(seconds), lines


def _packed(X, targets, classes):
    return np.concatenate([[*X.shape, classes], np.column_stack([X, targets]).ravel()]).astype(">f8").tobytes()


def dmnb(X, targets, test, repeats=1):
    classes = targets.max() + 1
    seconds, lines = call(
        "dmnb", _packed(X, targets, classes), _packed(test, [0] * len(test), classes), repeats=repeats
    )
    return seconds, np.loadtxt(lines)


def cfs(X, targets, repeats=1):
    seconds, lines = call("cfs", _packed(X, targets, targets.max() + 1), repeats=repeats)
    return seconds, sorted(map(int, "".join(lines).split()))
