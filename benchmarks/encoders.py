"""Whisper in int8: its speed against the first release, its memory, and its accuracy against float32."""

import json
import os
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import soundfile
from sklearn.preprocessing import StandardScaler

from benchmarks.common import EMODB, RAVDESS, ROOT, WORK, files, fresh, ravdess_table, sounds, talk
from ememe.features.clips import Clips
from ememe.features.registry import feature_set
from ememe.models import Linear

TIMED, HEADER = True, ["Study", "System", "Result"]
RELEASE = "b16d249"  # float32 on torch, through oneDNN

TIMING = """
import sys, time, numpy as np, ememe
feats, clips = sys.argv[1], list(np.load(sys.argv[2]).values())
ememe.extract(clips[:1], feats, 16000)
seconds = []
for _ in range(3):
    start = time.process_time()
    ememe.extract(clips, feats, 16000)
    seconds.append(time.process_time() - start)
print(min(seconds))
"""

MEMORY = """
import sys, numpy as np, psutil, ememe
talk, megabytes = np.load(sys.argv[2]), []
for length in np.random.default_rng(0).permutation(np.geomspace(3200, len(talk), 5000).astype(int)):
    ememe.extract(talk[:length], sys.argv[1], 16000)
    megabytes.append(psutil.Process().memory_info().rss / 1e6)
peak = next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM")) * 1024 / 1e6
print([megabytes[499], megabytes[-1], peak])
"""

EXTRACTION = """
import sys, numpy as np, ememe
np.save(sys.argv[2], ememe.extract(sys.argv[3:], sys.argv[1]).to_numpy())
print(0)
"""


def run_python(code, *arguments, checkout=ROOT, variables=None):
    """Run `code` with the ememe of a checkout, and return the JSON that it prints."""
    environment = os.environ | {"PYTHONPATH": str(checkout)} | (variables or {})
    line = [sys.executable, "-c", code, *map(str, arguments)]
    return json.loads(subprocess.run(line, cwd=checkout, env=environment, stdout=subprocess.PIPE, check=True).stdout)


@cache
def release():
    archive = subprocess.run(["git", "archive", RELEASE, "ememe"], cwd=ROOT, stdout=subprocess.PIPE, check=True)
    subprocess.run(["tar", "-x", "-C", fresh(RELEASE)], input=archive.stdout, check=True)
    return WORK / RELEASE


@cache
def only_avx2():
    """Return the environment in which a process sees neither AVX-512 nor VNNI."""
    library = fresh("only-avx2") / "only_avx2.so"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", library, ROOT / "benchmarks" / "only_avx2.c"], check=True)
    return {"LD_PRELOAD": str(library)}


def _race(study, variables):
    inputs = {"utterances": sounds(RAVDESS)[::24], "units of 15 s": np.split(talk(120), 8)}
    inputs["clips of 1 s"] = np.split(talk(120), 120)
    for name, clips in inputs.items():
        path = fresh("encoders-clips") / "clips.npz"
        np.savez(path, *clips)
        for feats in ("whisper-tiny", "whisper-base"):
            before = run_python(TIMING, feats, path, checkout=release(), variables=variables)
            now = run_python(TIMING, feats, path, variables=variables)
            yield [study, f"`{feats}`, {len(clips)} {name}", f"{now:.2f} s against {before:.2f} s: {before / now:.1f}x"]


def speed():
    yield from _race(f"CPU time against {RELEASE}", {})


def speed_on_avx2():
    yield from _race(f"CPU time against {RELEASE}, AVX2 only", only_avx2())


def memory():
    """5,000 clips of 0.2 to 20 s, from an empty cache, so that the peak includes building the network."""
    work = fresh("encoders-memory")
    np.save(work / "talk.npy", talk(20))
    for feats in ("whisper-tiny", "whisper-base"):
        early, late, peak = run_python(MEMORY, feats, work / "talk.npy", variables={"EMEME_CACHE": str(work)})
        yield ["Memory", f"`{feats}`", f"{early:.0f} MB after 500 clips, {late:.0f} after 5,000, at most {peak:.0f}"]


def _emodb():
    paths = files(EMODB)
    speakers = [path.name[:2] for path in paths]
    labels = [path.name[5] for path in paths]
    return pd.DataFrame({"file": paths, "label": labels, "speaker": speakers, "fold": speakers})


def _features(corpus, table, feats, precision):
    """Compute a corpus's features, or read those that an earlier run stored for the same spec."""
    encoder = feature_set(feats).configured({"encoder.precision": precision})
    path = WORK / "encoders-features" / f"{corpus}-{feats}-{precision}.npz"
    spec = json.dumps(encoder.spec())
    if not path.exists() or np.load(path)["spec"] != spec:
        rows = [encoder.vectors(Clips.of(soundfile.read(file, dtype="float32")[0])) for file in table["file"]]
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, spec=spec, rows=np.vstack(rows))
    return np.load(path)["rows"]


def _held_out_labels(table, training, *tests):
    """Train `linear` on the `training` features of the other folds, and label each version of a fold's features."""
    guesses = np.empty((len(tests), len(table)), object)
    for fold in table["fold"].unique():
        held = (table["fold"] == fold).to_numpy()
        scaler = StandardScaler().fit(training[~held])
        others = table[~held]
        model = Linear().fit(scaler.transform(training[~held]), others["label"].to_numpy(), others["speaker"])
        for number, features in enumerate(tests):
            guesses[number, held] = model.predict(scaler.transform(features[held]))
    return guesses


def _uar(table, guesses):
    return 100 * (table["label"] == guesses).groupby(table["label"]).mean().mean()


def accuracy():
    corpora = {"EmoDB": _emodb(), "RAVDESS": pd.read_csv(ravdess_table())}
    for feats in ("whisper-tiny", "whisper-base", "whisper-small"):
        for corpus, table in corpora.items():
            scores = {}
            for precision in ("int8", "float32"):
                features = _features(corpus, table, feats, precision)
                scores[precision] = _uar(table, _held_out_labels(table, features, features)[0])
            result = f"{scores['int8']:.1f} in int8, {scores['float32']:.1f} in float32"
            yield [f"UAR on {corpus}", f"`{feats}` with `linear`", result]


def answers_on_avx2():
    """Models that were trained on this processor's features label those that AVX2 gives."""
    table = _emodb()
    for feats in ("whisper-tiny", "whisper-base"):
        here = _features("EmoDB", table, feats, "int8")
        path = fresh("encoders-avx2") / "rows.npy"
        run_python(EXTRACTION, feats, path, *table["file"], variables=only_avx2())
        there = np.load(path)
        ours, theirs = _held_out_labels(table, here, here, there)
        difference = np.sqrt(np.mean(((there - here) / here.std(axis=0)) ** 2))
        result = f"{(ours != theirs).sum()} of {len(table)} labels differ; features by {difference:.3f} of their spread"
        yield ["EmoDB on AVX2 only", f"`{feats}` with `linear`", result]


PARTS = (speed, speed_on_avx2, memory, accuracy, answers_on_avx2)
