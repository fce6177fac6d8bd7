"""One chain for recipes and prediction, of parts that say what they are."""

import json
import shutil
import sys

import numpy as np
import pandas as pd
import pytest

import ememe
from ememe.audio import write_wav
from ememe.features.acoustic import Batliner
from tests.helpers import RATE, ROOT, recipe, results, run, small_encoder, speech

# Clear takes of two opposite emotions in turn, so that each phrase is an episode which any model finds.
EMOTIONS = {f"s{number}": np.roll(["anger", "sadness"] * 3, number).tolist() for number in range(4)}


@pytest.fixture(scope="module")
def talks(tmp_path_factory):
    """A recording for each speaker, with changes of emotion inside turns, a long pause, and timed words."""
    folder = tmp_path_factory.mktemp("talks")
    rows, words = ["file,speaker,label,start,end"], []
    pauses = [0.6, 0.05, 0.05, 0.8, 0.8, 0.05]
    for number, (speaker, emotions) in enumerate(EMOTIONS.items()):
        takes = enumerate(zip(emotions, pauses), 9 * number)
        phrases = [
            speech(emotion, seed=seed, pause=pause, syllables=16, strength=1.5) for seed, (emotion, pause) in takes
        ]
        write_wav(folder / f"{speaker}.wav", phrases)
        edges = np.cumsum([0, *map(len, phrases)]) / RATE
        rows += [f"{speaker}.wav,{speaker},{e},{a},{b}" for e, a, b in zip(emotions, edges, edges[1:])]
        words += [f"{speaker} 1 {start:.1f} 0.4 la" for start in np.arange(0, edges[-1] - 0.5, 0.4)]
    (folder / "talks.csv").write_text("\n".join(rows))
    (folder / "words.ctm").write_text("\n".join(words))
    return folder


@pytest.mark.parametrize("snap", [False, True])
def test_a_recipes_episodes_are_those_of_predict(talks, tmp_path, snap):
    options = ["--units", "episode", "--feats", "is09", "--models", "linear", "--set", f"corpus.ctm={talks}/words.ctm"]
    options += ["--set", "episode.snap=true"] if snap else []
    recipe("custom", tmp_path, "--corpus", talks / "talks.csv", *options, "--stop-stage", 5)
    (experiment,) = tmp_path.glob("exp/folds/episode_*")
    for table in experiment.glob("decode_*/fold*.csv"):
        decided = pd.read_csv(table)
        recognizer = ememe.load(experiment / "model" / table.stem)
        found = recognizer.predict(talks / f"{decided['file'][0]}.wav", words=talks / "words.ctm" if snap else None)
        assert decided["hyp"].tolist() == EMOTIONS[decided["file"][0]]
        assert (decided["start"][1:].to_numpy() - decided["end"][:-1]).max() > 1
        assert [r["label"] for r in found] == decided["hyp"].tolist()
        np.testing.assert_allclose([(r["start"], r["end"]) for r in found], decided[["start", "end"]], atol=1e-6)
        np.testing.assert_allclose([list(r["scores"].values()) for r in found], decided.filter(like="p("), atol=2e-4)


NEW_PARTS = {
    "segmenters/units/halves.py": """
import numpy as np
from ememe.segmenters.units.base import Unit

class Halves(Unit):
    def find_spans(self, recording, start, end, settings):
        return np.array([[start, (start + end) / 2], [(start + end) / 2, end]])
""",
    "features/loudness.py": """
import numpy as np
from ememe.features.sets import AcousticSet

class Loudness(AcousticSet):
    def columns(self):
        return ["log_rms"]

    def vectors(self, clips):
        return np.array([[np.log(samples.std() + 1e-9)] for samples in clips], np.float32)
""",
    "models/centroid.py": """
import numpy as np
from ememe.models.estimator import Model

class Centroid(Model):
    tunable = {"power": (1, 4)}

    def __init__(self, power=2):
        self.power = power

    def _fit(self, X, targets, groups):
        self.means_ = np.array([X[targets == k].mean(0) for k in np.unique(targets)])

    def _scores(self, X):
        return -(np.abs(X[:, None] - self.means_) ** self.power).sum(2)
""",
}
REGISTRATIONS = {
    "segmenters/units/registry.py": (
        '    "turn": ',
        "from ememe.segmenters.units.halves import Halves",
        '"halves": Halves()',
    ),
    "features/registry.py": ('    "is09": ', "from ememe.features.loudness import Loudness", '"loudness": Loudness()'),
    "models/__init__.py": ('    "svm": ', "from ememe.models.centroid import Centroid", '"centroid": Centroid'),
}


def test_a_new_unit_feature_set_and_model_need_only_their_file_and_a_registry_line(small_corpus, tmp_path):
    package = shutil.copytree(ROOT / "ememe", tmp_path / "copy/ememe")
    for name, code in NEW_PARTS.items():
        (package / name).write_text(code)
    for name, (neighbour, statement, entry) in REGISTRATIONS.items():
        text = (package / name).read_text()
        (package / name).write_text(f"{statement}\n" + text.replace(neighbour, f"    {entry},\n{neighbour}"))
    own = {"env": {"PYTHONPATH": str(package.parent)}, "cwd": tmp_path}
    options = ("--units", "halves", "--feats", "loudness", "--models", "centroid", "--set", "centroid.power=1")
    recipe("custom", tmp_path, "--corpus", small_corpus, *options, "--set", "speech.level=false", **own)
    row = results(tmp_path).iloc[0]
    assert (row.experiment, row.n) == (
        "folds+speech.level=false/halves_loudness_centroid+centroid.power=1",
        72,
    ) and row.uar > 60
    line = (sys.executable, "-m", "ememe", "predict", "--model", "exp/final", small_corpus.parent / "s0/anger0.wav")
    assert [json.loads(each)["label"] for each in run(*line, **own).stdout.splitlines()] == ["anger", "anger"]

    # A fix of the features raises their version. That redoes them, and a model of the old ones refuses.
    source = package / "features/loudness.py"
    source.write_text(source.read_text().replace("(AcousticSet):", "(AcousticSet):\n    version = 2\n"))
    assert "spec.version = 1, not 2. Run stage 3" in recipe("custom", tmp_path, "--stage", 4, ok=False, **own)
    assert "version 1 of these features" in run(*line, ok=False, **own).said


def test_other_weights_under_the_same_name_redo_the_features_and_leave_the_model_its_own(small_corpus, tmp_path):
    from safetensors.numpy import load_file, save_file

    feats, clip = small_encoder("Whisper", tmp_path / "encoder"), small_corpus.parent / "s0/anger0.wav"
    recipe("custom", tmp_path, "--corpus", small_corpus, "--feats", feats, "--set", "train.speed_change=0")
    before = ememe.load(tmp_path / "exp/final").predict(clip)
    path = tmp_path / "encoder/model.safetensors"
    save_file({name: 2 * value for name, value in load_file(path).items()}, path)
    assert "Run stage 3" in recipe("custom", tmp_path, "--stage", 4, ok=False)
    line = (sys.executable, "-m", "ememe", "predict", "--model", tmp_path / "exp/final", clip)
    assert json.loads(run(*line).stdout)["scores"] == before[0]["scores"]


def test_a_model_refuses_features_whose_options_have_changed():
    with pytest.raises(ememe.EmemeError, match="this name now means"):
        Batliner(orders=3).restored(Batliner(orders=2).spec(), None)
