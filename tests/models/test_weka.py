import itertools
from pydoc_data.topics import topics

import numpy as np
import pytest
from sklearn.datasets import load_iris

import ememe
from ememe.features import lovins
from ememe.models import DMNB
from ememe.models.cfs import select_features
from tests.helpers import EMEME, need, run
from tests.peers import weka

EXAMPLES = weka.JAR.parents[1] / "doc" / "weka" / "examples"


@pytest.fixture(autouse=True)
def has_weka():
    need("Weka", weka.AVAILABLE)


@pytest.mark.parametrize("classes", [2, 5])
def test_dmnb_posteriors_equal_wekas(classes):
    random = np.random.default_rng(classes)
    targets = random.integers(classes, size=200)
    X = random.normal(size=(260, 70))
    X[:200, :9] += targets[:, None] * 0.5
    X[200:] *= 1.3  # beyond the training range
    ours = DMNB(balanced=False).fit(X[:200], targets).predict_proba(X[200:])
    assert np.abs(ours - weka.dmnb(X[:200], targets, X[200:])[1]).max() < 1e-9
    assert 0.02 < np.median(ours.max(1)) < 0.9999


def test_cfs_on_iris_picks_the_petals():
    X, targets = load_iris(return_X_y=True)
    assert select_features(X, targets).tolist() == weka.cfs(X, targets)[1] == [2, 3]


@pytest.mark.parametrize("name", ["diabetes", "ionosphere", "glass", "segment-challenge"])
def test_cfs_equals_wekas_on_its_examples(name):
    need("Weka's example data", (EXAMPLES / f"{name}.arff").is_file())
    lines = (EXAMPLES / f"{name}.arff").read_text().splitlines()
    rows = [line.split(",") for line in lines if line.strip() and line[0] not in "%@"]
    X, targets = np.array([row[:-1] for row in rows], float), np.unique([r[-1] for r in rows], return_inverse=True)[1]
    assert select_features(X, targets).tolist() == weka.cfs(X, targets)[1]


def test_cfs_equals_wekas_on_an_emodb_fold(emodb_wavs):
    train = [path for path in emodb_wavs if path.name[:2] not in ("03", "08")]
    X = ememe.extract(train, "emovoice").to_numpy()
    targets = np.unique([path.name[5] for path in train], return_inverse=True)[1]
    assert select_features(X, targets).tolist() == weka.cfs(X, targets)[1]


def test_lovins_stems_equal_wekas():
    prose = "".join(c if c.isalpha() else " " for c in " ".join(topics.values()).lower() if c.isascii()).split()
    stems = "a ab end send bend met cryst dr bott ell fin uxe chem cos pur herb pher ert net lux ul soul".split()
    stems += (
        "nat form relat sensit magnes matrix index absorpt believ induc assumpt parametr dissolv expand rud".split()
    )
    words = sorted({*prose, "end", *map("".join, itertools.product(stems, ["", *lovins._ENDINGS]))})
    words = [word for word in words if word.isalpha()]
    theirs = weka.call("stem", "\n".join(words).encode())[1]
    assert {word: stem for word, stem in zip(words, theirs, strict=True) if lovins.iterated_stem(word) != stem} == {}


def test_weka_reads_our_arff(small_corpus, tmp_path):
    odd = tmp_path / "it's, {odd} \\ ä.wav"
    odd.write_bytes((small_corpus.parent / "s0" / "anger0.wav").read_bytes())
    arff = run(*EMEME, "extract", "--feats", "is09", "--format", "arff", odd, odd).stdout
    assert weka.call("arff", arff)[1] == [f"2 385 {odd}"]
