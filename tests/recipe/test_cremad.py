"""The CREMA-D recipe, on a sample of the real corpus and on its synthetic stand-in."""

import os
import re
import shutil
from pathlib import Path

import pytest

from ememe import EmemeError
from ememe.corpora.cremad import LISTENERS, read_cremad
from ememe.corpora.synthetic.generators import generate_cremad
from tests.helpers import need, recipe, results


@pytest.fixture
def sample():
    path = Path(os.environ.get("EMEME_CORPORA", "missing")).absolute() / "cremad-sample"
    need("cremad-sample in the folder that EMEME_CORPORA names", path.is_dir())
    return path


def test_both_layers_are_read_without_the_identical_clips(sample):
    corpus = read_cremad(sample)
    assert len(corpus.utterances) == 69 and not {"1006_TIE_HAP_XX", "1006_TIE_NEU_XX"} & set(corpus.recordings["id"])
    assert corpus.speakers["gender"].tolist()[:2] == ["m", "f"]
    votes = corpus.votes[corpus.votes["turn"] == "1001-1001_DFA_ANG_XX"]
    assert votes[["layer", "label", "weight"]].to_numpy().tolist() == [
        ["votes", "anger", 1],
        *([LISTENERS, *vote] for vote in (("anger", 6), ("disgust", 2), ("neutral", 1))),
    ]


def test_a_clone_without_git_lfs_is_named_as_such(tmp_path):
    (tmp_path / "1001_DFA_ANG_XX.wav").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n")
    with pytest.raises(EmemeError, match="Git LFS pointer.*git lfs pull"):
        read_cremad(tmp_path)


def test_the_synthetic_stand_in_has_votes_and_a_copy_may_lack_them(tmp_path):
    generate_cremad(tmp_path, 0.3)
    votes = read_cremad(tmp_path).votes
    assert set(votes[votes["layer"] == LISTENERS].groupby("turn")["weight"].sum()) == {9}
    shutil.rmtree(tmp_path / "processedResults")
    corpus = read_cremad(tmp_path)
    assert len(corpus.votes) == 60 and "tabulatedVotes.csv" in corpus.info.unreadable[LISTENERS]


def test_the_recipe_shares_its_features_and_studies_the_votes(sample, tmp_path):
    said = recipe(
        "cremad", tmp_path, "--corpus", sample, "--protocol", "acted votes", "--feats", "is09", "--stop-stage", 6
    )
    assert "from the same features in" in said
    recipe("cremad", tmp_path, "--stage", 4, "--protocol", "votes", "--set", "train.shares=true")
    scores = results(tmp_path).set_index("experiment")
    assert scores.loc["acted/utterance_is09_linear", "n"] == 69 and scores["uar"].min() > 22
    majority, shares = scores["predictions"][scores["protocol"] == "votes"]
    assert (tmp_path / "exp" / majority).read_bytes() != (tmp_path / "exp" / shares).read_bytes()
    for name in ("RESULTS", "report.html"):
        text = (tmp_path / "exp" / name).read_text()
        assert (
            len(re.findall("Agreement of the raters|One rater against the others|Accuracy against the rat", text)) == 3
        )
    assert re.search(r"classes +69 +9\.2 +0\.308 +0\.317", (tmp_path / "exp" / "RESULTS").read_text())
