"""Label rules: from the votes inside a span to a class and a confidence. docs/units.md states them."""

import numpy as np
import pandas as pd

from ememe.annotation import UNLABELLED
from ememe.corpus import Corpus
from ememe.errors import EmemeError
from ememe.settings import Settings
from ememe.units import names
from ememe.units.timeline import Timeline, label_runs, runs

RULE_CLASSES = {"valence": ["P", "N", "R", "I"], "amen": ["M", "A", "E", "N"]}  # in the order that settles ties
EPSILON = 1e-6


def valence(shares: np.ndarray, settings: Settings) -> np.ndarray:
    """Batliner's rule for a chunk. Columns and result follow `RULE_CLASSES`."""
    shares = shares + EPSILON
    marked, idle = shares[:, :3], shares[:, 3]
    majority, purity = settings["labels.majority"], settings["labels.purity"]
    wins = (marked >= majority) | ((marked >= settings["labels.minority"]) & (marked + idle[:, None] >= purity))
    is_idle = (idle >= purity) | ((idle >= majority) & ((marked > 2 * EPSILON).sum(1) == 1))
    return np.where(wins.any(1), wins.argmax(1), np.where(is_idle, 3, 2))


def amen(shares: np.ndarray, neutral_share: float) -> np.ndarray:
    motherese, angry, emphatic, neutral = shares.T
    tests = [neutral + EPSILON >= neutral_share, motherese + EPSILON >= angry + emphatic, angry + EPSILON >= emphatic]
    return np.select(tests, [3, 0, 1], 2)


class Labeller:
    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        self.corpus, self.settings, self.rule = corpus, settings, settings["labels.rule"]
        self.timeline = Timeline(corpus.turns)
        votes = corpus.votes[corpus.votes["layer"] == settings["labels.layer"]]
        mapping = settings["labels.classes"] or {label: label for label in sorted(votes["label"].unique())}
        self.votes = votes.assign(label=votes["label"].map(mapping).fillna(UNLABELLED))
        self.classes = RULE_CLASSES.get(self.rule) or list(dict.fromkeys(mapping.values()))
        if not self.votes["label"].isin(self.classes).any():
            raise EmemeError(
                f"{corpus.info.name} has no labels of the kind {settings['labels.layer']!r} that map to this protocol's"
                " classes; the recipe's README names the files that hold them"
            )

    def label(self, spans: pd.DataFrame, unit: str) -> pd.DataFrame:
        """`label` and `conf`; for a span that gets no label, the `reason` and the class that was `leading`."""
        if unit == "ememe":
            chosen = self._choose(self._word_votes(), "word")[spans["first"]]
            votes, rivals = self._votes_of_words(spans), dict[str, np.ndarray]()
        else:
            votes, rivals = self._votes(spans, unit)
            chosen = self._choose(votes, unit)
        won = votes[np.arange(len(votes)), chosen]
        reason = np.where(votes.sum(1) > 0, "", "no label").astype(object)
        if rivals and unit != "ememe":
            strength = np.column_stack(list(rivals.values()))
            beaten = strength.max(1) > won + EPSILON
            reason[beaten] = np.array(list(rivals))[strength.argmax(1)][beaten]
        length = (spans["end"] - spans["start"]).to_numpy()
        total = length if self.rule == "given" else votes.sum(1) + sum(rivals.values())
        conf = (won / np.maximum(total, EPSILON)).round(4).clip(0, 1)
        labels = np.where(reason == "", np.array(self.classes, object)[chosen], UNLABELLED)
        leading = np.where(won > 0, np.array(self.classes, object)[chosen], labels)
        return pd.DataFrame({"label": labels, "conf": conf, "reason": reason, "leading": leading}, spans.index)

    def word_labels(self) -> np.ndarray:
        return self.label(runs(self.corpus.words, True), "word")["label"].to_numpy()

    def reference(self) -> pd.DataFrame:
        """Which class holds when: the rule for a word, on each stretch between two edges of votes."""
        edges = pd.concat([self.votes[["turn", edge]].rename(columns={edge: "start"}) for edge in ("start", "end")])
        edges = edges.assign(start=edges["start"].round(6)).drop_duplicates().sort_values(["turn", "start"])
        pieces = edges.assign(end=edges.groupby("turn")["start"].shift(-1)).dropna().reset_index(drop=True)
        votes = self.timeline.tally(pieces, self.votes, "label", self.classes)
        labels = np.where(votes.sum(1) > 0, np.array(self.classes, object)[self._choose(votes, "word")], UNLABELLED)
        joined = label_runs(pieces.assign(label=labels))
        return joined[joined["label"] != UNLABELLED][["turn", "start", "end", "label"]].reset_index(drop=True)

    def _word_votes(self) -> np.ndarray:
        words = self.corpus.words
        seconds = self.timeline.tally(words, self.votes, "label", self.classes)
        if self.rule not in RULE_CLASSES:
            return seconds
        return (seconds / np.maximum(words["end"] - words["start"], EPSILON).to_numpy()[:, None]).round(2)

    def _votes_of_words(self, spans: pd.DataFrame) -> np.ndarray:
        sums = np.vstack([np.zeros(len(self.classes)), self._word_votes().cumsum(0)])
        return (sums[spans["stop"]] - sums[spans["first"]]).round(6)

    def _votes(self, spans: pd.DataFrame, unit: str) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Each class's votes, and those of whatever else may win and so leave the span out."""
        by_overlap = names.is_live(unit) or unit == "episode" or not len(self.corpus.words)
        if self.rule in RULE_CLASSES and not by_overlap:
            return self._votes_of_words(spans), {}
        if self.rule != "majority":
            return self.timeline.tally(spans, self.votes, "label", self.classes), {}
        length = (spans["end"] - spans["start"]).to_numpy()
        votes, silence = self.votes, np.zeros(len(spans))
        if self.settings["labels.silence_competes"] and names.fixed_length(unit) and len(self.corpus.words):
            votes, speech = self._spoken(votes)
            silence = length - self.timeline.covered(spans, speech)
        seconds = self.timeline.tally(spans, votes, "label", [*self.classes, UNLABELLED])
        unlabelled = (length - silence - seconds.sum(1)).clip(0)
        return seconds[:, :-1], {"silence": silence, "other label": seconds[:, -1], "no label": unlabelled}

    def _spoken(self, votes: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Votes cut down to the time inside words, and that time. A turn without timed words is all speech."""
        turns, words = self.corpus.turns.reset_index(), self.corpus.words
        speech = pd.concat([words, turns[~turns["turn"].isin(words["turn"])]])[["turn", "start", "end"]]
        pairs = votes.merge(speech, on="turn", suffixes=("", "_word"))
        pairs["start"], pairs["end"] = (
            pairs[["start", "start_word"]].max(axis=1),
            pairs[["end", "end_word"]].min(axis=1),
        )
        return pairs[pairs["start"] < pairs["end"]], speech

    def _choose(self, votes: np.ndarray, unit: str) -> np.ndarray:
        shares = votes / np.maximum(votes.sum(1, keepdims=True), EPSILON)
        is_word, length = unit in ("word", "word3"), names.fixed_length(unit)
        if self.rule == "valence":
            return np.where(shares.max(1) > 0.5, shares.argmax(1), 2) if is_word else valence(shares, self.settings)
        if self.rule == "amen" and not is_word and not (length and length <= 0.5):
            is_long = unit == "turn" or (length and length >= 2)
            return amen(shares, self.settings["labels.neutral_long" if is_long else "labels.neutral_short"])
        return shares.round(5).argmax(1)
