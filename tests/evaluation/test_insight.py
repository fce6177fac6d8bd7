import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, pearsonr, ttest_ind

from ememe.evaluation import metrics
from ememe.evaluation.importance import contrasts
from ememe.evaluation.typesetting import Table, as_latex, as_markdown
from ememe.recipe.summaries import write_summaries
from tests.helpers import need_module, results


def test_concordance_follows_lins_formula_at_any_offset():
    random = np.random.default_rng(0)
    ref = 1e7 + random.normal(size=300)
    hyp = 1e7 + 0.5 * (ref - 1e7) + random.normal(0.3, 0.4, 300)
    lin = 2 * np.cov(ref, hyp, bias=True)[0, 1] / (ref.var() + hyp.var() + (ref.mean() - hyp.mean()) ** 2)
    sums = metrics.speaker_sums(np.arange(300) % 10, ref, hyp)
    expected = lin, pearsonr(ref, hyp).statistic, np.abs(ref - hyp).mean()
    assert metrics.concordance(sums.sum(0)) == pytest.approx(expected)
    assert all(low < value < high for value, (low, high) in zip(expected, metrics.concordance_intervals(sums)))
    assert metrics.ccc(ref, np.full(300, 1e7)) == pytest.approx(0)


def test_intervals_of_numbers_resample_speakers_not_units():
    speakers, ref = np.repeat(np.arange(6), 900), np.arange(5400.0) % 5 - 2
    low, high = metrics.concordance_intervals(metrics.speaker_sums(speakers, ref, ref * (speakers < 3))).ccc
    assert low < 0.4 and high > 0.85


def test_thresholds_trade_coverage_for_accuracy():
    sure, is_right = np.repeat([0.55, 0.92], [60, 20]), np.repeat([0.0, 1.0], [30, 50])
    decisions = pd.DataFrame({"speaker": np.arange(80) % 5, "hyp": "a", "p(a)": sure.astype(str)})
    assessed = metrics.assess_confidence(decisions, is_right, np.ones(80), 80)
    everything, sure_ones = assessed["thresholds"]
    assert (everything["threshold"], everything["coverage"], everything["accuracy"]) == (0, 100, 62.5)
    assert (sure_ones["threshold"], sure_ones["coverage"], sure_ones["accuracy"]) == (0.6, 25, 100)
    wilson = binomtest(20, 20).proportion_ci(method="wilson")
    assert sure_ones["accuracy_low"] == pytest.approx(100 * wilson.low, abs=0.01)
    assert [tuple(each.values()) for each in assessed["bins"]] == [(55, 50, 75), (92, 100, 25)]


def test_a_contrast_is_cohens_d_and_each_type_gives_its_best():
    X = np.random.default_rng(0).normal(size=(120, 3))
    labels = np.array(["a", "b", "b"] * 40)
    X[labels == "a"] += [-3, -2, 1]
    low, loud, *_ = contrasts(X, labels, np.arange(120) // 30, ["low", "lower", "loud"], ["pitch", "pitch", "energy"])
    t = ttest_ind(X[labels == "a", 0], X[labels == "b", 0]).statistic
    assert low == ("a", "low", "pitch", pytest.approx(t * np.sqrt(1 / 40 + 1 / 80)), 4, 4)
    assert loud.feature == "loud" and loud.size > 0


LABELS = [r"\input{x} 5% & #1 $_^~", "[a](b) *c* `d` |e| <i>--"]


def test_labels_stay_text_in_markdown_and_latex():
    table = Table("A & B", "", ["Class", "UAR"], [[label, "1.0 [0.5, 2.0]"] for label in LABELS])
    html = need_module("markdown_it").MarkdownIt().enable("table").render(as_markdown(table))
    cells = ElementTree.fromstring(f"<body>{html}</body>").findall(".//td[1]")
    assert [cell.text for cell in cells] == LABELS
    assert as_latex(table).splitlines()[7:9] == [
        r"\textbackslash{}input\{x\} 5\% \& \#1 \$\_\textasciicircum{}\textasciitilde{} & 1.0 [0.5, 2.0] \\",
        r"{}[a](b) *c* `d` \textbar{}e\textbar{} \textless{}i\textgreater{}-{}- & 1.0 [0.5, 2.0] \\",
    ]


def test_tables_and_figures_never_replace_the_users_own(tmp_path):
    write_summaries(tmp_path, "1", {"tables/ours.md": "1", "tables/edited.md": "2"})
    for name in ("edited.md", "mine.md"):
        (tmp_path / "tables" / name).write_text(name)
    write_summaries(tmp_path, "2", {"tables/mine.md": "3"})
    left = {path.name: path.read_text() for path in (tmp_path / "tables").iterdir()}
    assert left == {"edited.md": "edited.md", "mine.md.kept": "mine.md", "mine.md": "3"}


def test_a_run_gives_confidence_feature_importance_and_their_files(small_work):
    exp = small_work / "exp"
    predictions = pd.read_csv(exp / results(small_work)["predictions"][0])
    card = (exp / "final" / "README.md").read_text()
    rows = [line.split() for line in card.partition("Accuracy [95 %]\n")[2].partition("```")[0].splitlines()]
    assert len(rows) > 2
    for threshold, coverage, accuracy, *_ in rows:
        kept = predictions[predictions.filter(like="p(").max(axis=1) >= float(threshold)]
        assert float(coverage) == pytest.approx(100 * len(kept) / len(predictions), abs=0.06)
        assert float(accuracy) == pytest.approx(100 * (kept["ref"] == kept["hyp"]).mean(), abs=0.06)

    apart = (exp / "tables/folds/what-sets-each-class-apart-vad-batliner.md").read_text()
    assert re.search(r"\| pitch \| [\d.]+ higher \| f0.* 4 of 4", apart.partition("| neutral |")[0])
    depends = (exp / "tables/folds/what-it-depends-on-vad-batliner-with-linear.tex").read_text()
    assert f"UAR of {results(small_work)['uar'][0]:.1f} " in depends
    assert ElementTree.parse(exp / "figures/folds/reliability-vad.svg").findall(".//*[@id='bins']/*")
