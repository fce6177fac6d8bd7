"""Several raters: their tables, their majority, their agreement, and learning from their shares."""

import json

import numpy as np
import pytest

from ememe import EmemeError
from ememe.corpora.labels.class_map import map_classes, read_class_map
from ememe.corpora.labels.labeller import Labeller
from ememe.corpora.labels.rules import Voting
from ememe.evaluation import metrics
from ememe.evaluation.protocols import write_raters_votes
from ememe.evaluation.raters import Raters
from ememe.models.linear import Linear
from ememe.recipe.config import DEFAULTS
from tests.corpora.test_own_data import table, two_recordings
from tests.helpers import need_module

# Three spans, whose raters say x x y, then y y y, and then x y and nothing.
SPANS = ("a/x.wav,p,0,1", "a/x.wav,p,1,2", "b/x.wav,q,0,3")
HEADER = "file,speaker,start,end"
ROWS = [f"{span},{rater},{label}" for span, own in zip(SPANS, ("xxy", "yyy", "xy")) for rater, label in zip("123", own)]
FORMS = {
    "rows": ("\n".join([f"{HEADER},rater,label", *ROWS]), ""),
    "columns": ("{},r1_class,r2_class,r3_class\n{},x,x,y\n{},y,Y,y\n{},x,y,NA", "label={rater}_class"),
    "listed columns": ("{},Ann,Bob B,Cy\n{},x,x,y\n{},y,y,y\n{},x,y,", "label=ann, bob b, cy"),
    "counts": ("{},x,y\n{},2,1\n{},,3.0\n{},1,1", "votes=x,y"),
    "named counts": ("{},n_x,n_y\n{},2,1\n{},0,3\n{},1,1", "votes=n_{label}"),
}


@pytest.fixture
def folder(tmp_path):
    return two_recordings(tmp_path)


def read_form(folder, form, **settings):
    text, columns = FORMS[form]
    return table(folder, text.format(HEADER, *SPANS), columns=columns, **settings)


def labels_of(corpus):
    return Labeller(corpus, DEFAULTS).label(corpus.utterances, Voting())


def raters_of(corpus, folder):
    labeller = Labeller(corpus, DEFAULTS)
    corpus.write(folder / "stored", folder / "stored")
    write_raters_votes(labeller, folder / "stored")
    return Raters(folder / "stored", labeller.classes, has_numbers=True)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_majority_and_shares(folder, form):
    corpus = read_form(folder, form)
    labelled = labels_of(corpus)
    assert labelled[["label", "reason"]].to_numpy().tolist() == [["x", ""], ["y", ""], ["<none>", "tie"]]
    assert labelled["conf"].tolist() == [0.6667, 1, 0.5]
    assert list(map(json.loads, labelled["shares"])) == [{"x": 0.6667, "y": 0.3333}, {"y": 1}, {"x": 0.5, "y": 0.5}]
    assert Labeller(corpus, DEFAULTS).reference()["label"].tolist() == ["x", "y"]
    raters = raters_of(corpus, folder)
    assert raters.counts(corpus.utterances).tolist() == [[2, 1, 0], [0, 3, 0], [1, 1, 0]]
    against = raters.votes_against_others(corpus.utterances).groupby(["span", "label", "ref"])["weight"].sum()
    assert against.to_dict() == {(0, "y", "x"): 1, (1, "y", "y"): 3, (2, "x", "y"): 1, (2, "y", "x"): 1}


def test_a_minority_does_not_win_because_the_majoritys_label_is_left_out(folder):
    (folder / "map.csv").write_text("label,class\nx,\n")
    corpus = map_classes(read_form(folder, "rows"), read_class_map(folder / "map.csv"))
    assert labels_of(corpus)["reason"].tolist()[:2] == ["other label", ""]


def test_raters_with_their_own_edges_are_tested_once_and_all_vote(folder):
    rows = ["0,1.5,ann,x", "1.5,3,ann,y", "0.1,1.4,bob,x", "1.4,2.9,bob,x", "0.2,2.8,cy,y"]
    corpus = table(folder, "\n".join([f"{HEADER},rater,label", *(f"a/x.wav,p,{row}" for row in rows)]))
    assert corpus.utterances[["start", "end"]].to_numpy().tolist() == [[0, 1.5], [1.5, 3]]
    assert labels_of(corpus)["label"].tolist() == ["x", "y"]
    assert raters_of(corpus, folder).counts(corpus.utterances).tolist() == [[2, 1, 0], [1, 2, 0]]


def test_wider_edges_settle_no_tie(folder):
    corpus = table(folder, f"{HEADER},rater,label\na/x.wav,p,0,2,ann,x\na/x.wav,p,0.1,1.9,bob,y")
    assert labels_of(corpus)["reason"].tolist() == ["tie"]


def test_many_raters_on_a_little_do_not_outvote_unlabelled_time(folder):
    corpus = table(folder, f"{HEADER},x,y\na/x.wav,p,0,0.5,9,0\na/x.wav,p,1.4,1.5,0,9", columns="votes=x,y")
    assert Labeller(corpus, DEFAULTS).label(corpus.turns.reset_index(), Voting())["reason"].tolist() == ["no label"]


def test_numbers_in_a_column_or_a_row_for_each_rater(folder):
    wide = "file;speaker;a1_A;a2_A;a3_A\na/x.wav;p;1,5;2;4\nb/x.wav;q;3;NA;"
    long = "file,speaker,rater,Arousal\na/x.wav,p,a1,1.5\na/x.wav,p,a2,2\na/x.wav,p,a3,4\nb/x.wav,q,a1,3\nb/x.wav,q,a2,"
    for text, columns in ((wide, "arousal={rater}_A"), (long, "")):
        corpus = table(folder, text, columns=columns, targets=["arousal"])
        assert corpus.votes.empty and corpus.ratings["value"].tolist() == [1.5, 2, 4, 3]
    corpus.write(folder / "stored", folder / "stored")
    against = Raters(folder / "stored", [], has_numbers=True).ratings_against_others(corpus.utterances, "arousal")
    assert against[["rater", "ref"]].to_numpy().tolist() == [["a1", 3], ["a2", 2.75], ["a3", 1.75]]


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("rater,label\na/x.wav,p,ann,x\na/x.wav,p,Ann,y", {}, "t.csv:3: .* a second time"),
        ("who,label\na/x.wav,p,ann,x\na/x.wav,p,bob,y", {}, "--columns rater="),
        ("rater,label\na/x.wav,p,ann,x\na/x.wav,q,bob,y", {}, "t.csv:3: .* another speaker at .*t.csv:2"),
        ("x,y\na/x.wav,p,0.6,0.4", {"columns": "votes=x,y"}, "t.csv:2: '0.6' under x should be a whole number"),
        ("arousal\na/x.wav,p,high", {"targets": ["arousal"]}, "t.csv:2: the arousal 'high' should be a number"),
        ("label\na/x.wav,p,x", {"targets": ["arousal"]}, "no column named arousal"),
    ],
)
def test_a_bad_table_of_raters_gets_its_line_and_cause(folder, text, settings, message):
    with pytest.raises(EmemeError, match=message):
        table(folder, f"file,speaker,{text}", **settings)


def test_agreement_is_that_of_the_libraries():
    krippendorff, statsmodels = need_module("krippendorff"), need_module("statsmodels.stats.inter_rater")
    random = np.random.default_rng(0)
    answers = (random.integers(0, 3, (60, 1)) + random.integers(0, 2, (60, 5))).astype(float)

    def counts():
        return (answers[:, :, None] == np.arange(4)).sum(axis=1)

    assert metrics.fleiss_kappa(counts()) == pytest.approx(statsmodels.fleiss_kappa(counts()))
    answers[:, 2:][random.random((60, 3)) < 0.4] = np.nan
    nominal, interval = (krippendorff.alpha(answers.T, level_of_measurement=each) for each in ("nominal", "interval"))
    assert metrics.nominal_alpha(counts()) == pytest.approx(nominal)
    is_given = ~np.isnan(answers)
    assert metrics.interval_alpha(is_given.nonzero()[0], answers[is_given]) == pytest.approx(interval)
    assert np.isnan(metrics.fleiss_kappa(np.array([[3, 0], [2, 0]])))


def test_learning_shares_is_learning_each_vote(monkeypatch):
    monkeypatch.setattr("ememe.models.linear.SHARPNESS_PULL", 0)  # five times the examples would outweigh it more
    random = np.random.default_rng(0)
    X = random.normal(size=(40, 6))
    votes = (X[:, :1] + random.normal(size=(40, 5))).round().clip(-1, 1)
    speakers = np.arange(40) % 4
    shares = (votes[:, :, None] == np.array([-1, 0, 1])).mean(axis=1)
    on_shares = Linear(alpha=1).train(X, shares.argmax(axis=1), speakers, shares)
    on_votes = Linear(alpha=5).train(X.repeat(5, axis=0), votes.ravel(), speakers.repeat(5))
    assert on_shares.log_scores(X) == pytest.approx(on_votes.log_scores(X), abs=1e-5)
