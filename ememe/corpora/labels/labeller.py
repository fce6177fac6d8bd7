"""From the votes inside a span to a class and a confidence. docs/systems.md states the rules."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ememe.corpora.corpus import Corpus
from ememe.corpora.labels import rules
from ememe.corpora.labels.rules import EPSILON, RULE_CLASSES, Extent, Voting
from ememe.corpora.labels.timeline import Timeline, label_runs, singles, union
from ememe.corpora.labels.votes import count_votes, has_raters, is_tied, shares_as_text, votes_on
from ememe.errors import EmemeError
from ememe.formats.annotations import UNLABELLED
from ememe.settings import Settings

TIE = "tie"  # why a span is left out whose raters are evenly split


class _Tally(NamedTuple):
    votes: np.ndarray  # a row for each span, and a column for each class
    rivals: dict[str, np.ndarray]  # whatever else may win a span, and so leave it out


class Labeller:
    """Labels spans of one corpus, by the rule and the classes that the settings `labels.*` name."""

    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        self.corpus = corpus
        self.settings = settings
        self.rule = settings["labels.rule"]
        self.timeline = Timeline(corpus.turns)
        votes = corpus.votes[corpus.votes["layer"] == settings["labels.layer"]]
        self.has_raters = self.rule == "majority" and has_raters(votes)
        labels = sorted(set(votes["label"].unique()) - {UNLABELLED})
        mapping = settings["labels.classes"] or {label: label for label in labels}
        self.votes = votes.assign(label=votes["label"].map(mapping).fillna(UNLABELLED))
        self.classes = RULE_CLASSES.get(self.rule) or list(dict.fromkeys(mapping.values()))
        if not self.votes["label"].isin(self.classes).any():
            raise EmemeError(
                f"{corpus.info.name} has no labels of the kind {settings['labels.layer']!r} that map to this protocol's"
                " classes; the recipe's README names the files that hold them"
            )

    def label(self, spans: pd.DataFrame, voting: Voting) -> pd.DataFrame:
        """Give each span a `label` and a `conf`. One that gets no label has a `reason`, and a class was `leading`.

        With several raters, `shares` gives each class's share of the votes.
        """
        if voting.words_agree:
            votes, rivals = _Tally(self._votes_of_words(spans), {})
            winners = self._winners(self._word_votes(), Extent.WORD)[spans["first"]]
        else:
            votes, rivals = self._tally(spans, voting)
            winners = self._winners(votes, voting.extent)
        won = votes[np.arange(len(votes)), winners]
        reasons = np.where(votes.sum(1) > 0, "", "no label").astype(object)
        if self.has_raters:
            reasons[(won > 0) & (is_tied(votes) | self._has_tied_raters(spans))] = TIE
        if rivals:
            strength = np.column_stack(list(rivals.values()))
            beaten = strength.max(1) > won + EPSILON
            reasons[beaten] = np.array(list(rivals))[strength.argmax(1)][beaten]
        if self.rule == "given":  # a vote's weight is its confidence
            total = (spans["end"] - spans["start"]).to_numpy()
        else:
            total = votes.sum(1) + sum(rivals.values())
        conf = (won / np.maximum(total, EPSILON)).round(4).clip(0, 1)
        names = np.array(self.classes, object)[winners]
        labels = np.where(reasons == "", names, UNLABELLED)
        leading = np.where((won > 0) & (reasons != TIE), names, labels)
        labelled = pd.DataFrame({"label": labels, "conf": conf, "reason": reasons, "leading": leading}, spans.index)
        if self.has_raters:
            labelled["shares"] = shares_as_text(np.where(np.isin(reasons, ("", TIE))[:, None], votes, 0), self.classes)
        return labelled

    def _has_tied_raters(self, spans: pd.DataFrame) -> np.ndarray:
        """Count heads too, or raters who disagree would be ranked by who drew slightly wider edges."""
        counts = count_votes(votes_on(spans, self.votes, self.timeline), len(spans), [*self.classes, UNLABELLED])
        return counts[:, :-1].any(1) & is_tied(counts[:, :-1])

    def word_labels(self) -> np.ndarray:
        return self.label(singles(self.corpus.words), Voting(Extent.WORD))["label"].to_numpy()

    def reference(self) -> pd.DataFrame:
        """Tell which class holds when, by the rule for a word on each stretch between two edges of votes."""
        edges = pd.concat([self.votes[["turn", edge]].rename(columns={edge: "start"}) for edge in ("start", "end")])
        edges = edges.assign(start=edges["start"].round(6)).drop_duplicates().sort_values(["turn", "start"])
        pieces = edges.assign(end=edges.groupby("turn")["start"].shift(-1)).dropna().reset_index(drop=True)
        votes = self.timeline.tally(pieces, self.votes, "label", self.classes)
        names = np.array(self.classes, object)[self._winners(votes, Extent.WORD)]
        has_class = votes.sum(1) > 0
        if self.has_raters:
            for_no_class = self.timeline.covered(pieces, self.votes[self.votes["label"] == UNLABELLED])
            has_class &= ~is_tied(votes) & (votes.max(1) >= for_no_class)
        joined = label_runs(pieces.assign(label=np.where(has_class, names, UNLABELLED)))
        return joined[joined["label"] != UNLABELLED][["turn", "start", "end", "label"]].reset_index(drop=True)

    def _word_votes(self) -> np.ndarray:
        """Count each word's votes: raters under the papers' rules, and otherwise seconds."""
        words = self.corpus.words
        seconds = self.timeline.tally(words, self.votes, "label", self.classes)
        if self.rule not in RULE_CLASSES:
            return seconds
        return (seconds / np.maximum(words["end"] - words["start"], EPSILON).to_numpy()[:, None]).round(2)

    def _votes_of_words(self, spans: pd.DataFrame) -> np.ndarray:
        sums = np.vstack([np.zeros(len(self.classes)), self._word_votes().cumsum(0)])
        return (sums[spans["stop"]] - sums[spans["first"]]).round(6)

    def _tally(self, spans: pd.DataFrame, voting: Voting) -> _Tally:
        has_words = len(self.corpus.words) > 0
        if self.rule in RULE_CLASSES and has_words and not voting.by_overlap:
            return _Tally(self._votes_of_words(spans), {})
        if self.rule != "majority":
            return _Tally(self.timeline.tally(spans, self.votes, "label", self.classes), {})
        length = (spans["end"] - spans["start"]).to_numpy()
        votes = self.votes
        silence = np.zeros(len(spans))
        if self.settings["labels.silence_competes"] and voting.may_be_silent and has_words:
            speech = self._speech()
            votes = _overlaps(votes, speech)
            silence = length - self.timeline.covered(spans, speech)
        seconds = self.timeline.tally(spans, votes, "label", [*self.classes, UNLABELLED])
        if self.has_raters:  # a moment that several voted on still competes with unlabelled time as one moment
            voted_on = self.timeline.covered(spans, union(votes))
            seconds *= (voted_on / np.maximum(seconds.sum(1), EPSILON))[:, None]
        unlabelled = (length - silence - seconds.sum(1)).clip(0)
        return _Tally(seconds[:, :-1], {"silence": silence, "other label": seconds[:, -1], "no label": unlabelled})

    def _speech(self) -> pd.DataFrame:
        """Return the time inside words. A turn without timed words is all speech."""
        turns, words = self.corpus.turns.reset_index(), self.corpus.words
        return pd.concat([words, turns[~turns["turn"].isin(words["turn"])]])[["turn", "start", "end"]]

    def _winners(self, votes: np.ndarray, extent: Extent) -> np.ndarray:
        shares = votes / np.maximum(votes.sum(1, keepdims=True), EPSILON)
        if self.rule == "valence" and extent is Extent.WORD:
            return rules.valence_of_words(shares)
        if self.rule == "valence":
            return rules.valence(shares)
        if self.rule == "amen" and extent is Extent.MEDIUM:
            return rules.amen(shares, rules.NEUTRAL_SHORT)
        if self.rule == "amen" and extent is Extent.LONG:
            return rules.amen(shares, rules.NEUTRAL_LONG)
        return shares.round(5).argmax(1)


def _overlaps(votes: pd.DataFrame, speech: pd.DataFrame) -> pd.DataFrame:
    """Cut votes down to the time that they share with `speech`."""
    pairs = votes.merge(speech, on="turn", suffixes=("", "_speech"))
    pairs["start"] = pairs[["start", "start_speech"]].max(axis=1)
    pairs["end"] = pairs[["end", "end_speech"]].min(axis=1)
    return pairs[pairs["start"] < pairs["end"]]
