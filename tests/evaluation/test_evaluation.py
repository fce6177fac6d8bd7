import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import permutation_test
from sklearn.metrics import accuracy_score, recall_score

from ememe import EmemeError
from ememe.corpora.corpus import table
from ememe.corpora.labels.labeller import Labeller
from ememe.evaluation import metrics, timing
from ememe.evaluation.protocols import folds_from_file, speaker_folds
from ememe.recipe.config import DEFAULTS
from tests.helpers import spoken_corpus


def matrices(speakers, refs, hyps):
    return metrics.confusions(pd.Series(speakers), pd.Series(refs), np.eye(4)[hyps], [0, 1, 2])[1]


def test_scores_equal_scikit_learns():
    speakers, refs, hyps = np.random.default_rng(0).choice(3, (3, 200), p=[0.7, 0.2, 0.1])
    pooled = matrices(speakers, refs, hyps).sum(0)
    assert metrics.uar(pooled) == pytest.approx(100 * recall_score(refs, hyps, average="macro"))
    assert metrics.accuracy(pooled) == pytest.approx(100 * accuracy_score(refs, hyps))


def test_intervals_resample_speakers_not_units():
    speakers, refs = np.repeat(np.arange(6), 900), np.arange(5400) % 3
    low, high = metrics.interval(matrices(speakers, refs, np.where(speakers < 3, refs, (refs + 1) % 3)))
    assert low < 20 and high > 80
    assert metrics.interval(matrices(speakers * 0, refs, refs)) == (0, 100)


def test_the_paired_test_equals_scipys():
    random = np.random.default_rng(1)
    speakers, refs = np.repeat(np.arange(8), 30), np.arange(240) % 3
    first, second = (matrices(speakers, refs, np.where(random.random(240) < p, refs, 3)) for p in (0.7, 0.6))
    right = [each.diagonal(0, 1, 2).sum(1) for each in (first, second)]
    theirs = permutation_test(right, lambda a, b: (a - b).sum(), permutation_type="samples").pvalue
    assert metrics.chance_of_lead(first, second) == pytest.approx(theirs)


def spans(column, *rows):
    return pd.DataFrame(rows, columns=["start", "end", column]).assign(turn="t", recording="r")


def test_the_eder_example():
    reference = spans("label", (0, 0.39, "n"), (0.39, 1.10, "a"), (1.10, 1.22, "n"))
    seconds = timing.seconds_per_class(reference, spans("hyp", (0, 0.6, "n"), (0.6, 1.2, "a")), ["a", "n"])
    assert timing.eder(reference, seconds, ["a", "n"]) == pytest.approx(0.27049, abs=1e-5)
    assert seconds[:, -1].sum() == pytest.approx(0.02)  # uncovered time is an error


def test_a_boundary_is_matched_once():
    reference = spans("label", (0, 1, "a"), (1, 3, "b"), (3, 4, "a"))
    found = spans("hyp", (0, 0.5, "a"), (0.5, 0.9, "a"), (0.9, 1.1, "b"), (1.1, 2, "a"), (2, 4, "b"))
    assert timing.boundary_counts(reference, found) == {"true": 2, "found": 3, "hits": 1}


def corpus_of(count):
    return spoken_corpus({f"{n:02d}": [(0, 1 + n % 3, "w", "ab"[n % 2], "")] for n in range(count)})


@given(st.lists(st.tuples(st.sampled_from("mf"), st.sampled_from("xy")), min_size=2, max_size=30), st.integers(2, 6))
def test_balanced_folds_share_out_each_sex(kinds, count):
    corpus = corpus_of(len(kinds))
    corpus.speakers = table("speakers", [{"id": f"{n:02d}", "gender": g, "group": s} for n, (g, s) in enumerate(kinds)])
    settings = DEFAULTS | {"split.folds": count, "split.balance": ["gender", "group", "label"]}
    folds = speaker_folds(corpus, settings, Labeller(corpus, settings).reference(), [])
    counts = pd.crosstab(corpus.speakers["id"].map(folds), corpus.speakers["gender"])
    assert len(folds) == len(kinds) and len(counts) == min(count, len(kinds))
    assert (counts.max() - counts.min()).max() <= 1


@pytest.mark.parametrize(
    "text",
    ["speaker,fold\n00,A\n01,b\n", "Speaker;Fold\r\n00; A\r\n01;b", "01 b\n00\tA\n", "speaker\tfold\n00\tA\n01\tb"],
)
def test_folds_from_a_file(tmp_path, text):
    (tmp_path / "folds").write_text(text)
    assert folds_from_file(tmp_path / "folds", corpus_of(2)) == {"00": "A", "01": "b"}
    with pytest.raises(EmemeError, match="no fold for the speaker 02"):
        folds_from_file(tmp_path / "folds", corpus_of(3))
