"""Episodes from any recogniser: decode its window scores, then hear each episode whole."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ememe.annotation import UNLABELLED
from ememe.audio import Audio, AudioFile
from ememe.errors import EmemeError
from ememe.models.base import inner_folds, log_softmax
from ememe.recognition.judge import Judge
from ememe.recognition.observations import Observations
from ememe.recognition.recognizer import Recognizer
from ememe.units.episodes import LOWEST_SCORE, STEP, Decoder, Stretch, decode, stretch, tune

if TYPE_CHECKING:
    import pandas as pd

LONGEST_HEARD = 10.0  # seconds; a longer episode is heard in parts, like those that the model learned from
INNER_FOLDS = 3


def fit_with_decoder(
    recognizer: Recognizer, seen: Observations, units: "pd.DataFrame", seed: int, widths: list[int]
) -> None:
    """Learn from windows and whole episodes. The decoder is tuned on scores of speakers that their model never saw."""
    is_window, labels = (units["role"] == "window").to_numpy(), units["label"].to_numpy()
    # Windows that overlap by more than half add cost and no knowledge.
    stride = max(1, int(recognizer.settings["episode.window"] / recognizer.settings["episode.hop"] / 2))
    is_spaced = (units.groupby(["turn", "role"]).cumcount() % stride == 0).to_numpy()
    teaches = units["teaches"].to_numpy() & (is_spaced | ~is_window)
    recognizer.fit(seen.take(teaches), labels[teaches], seed, widths)
    classes, folds = recognizer.classes, inner_folds(seen.speakers, INNER_FOLDS)
    scores = np.full((len(units), len(classes)), LOWEST_SCORE)
    for held in (folds == fold for fold in np.unique(folds)):
        if len(set(labels[teaches & ~held])) > 1:
            inner = replace(recognizer).fit(seen.take(teaches & ~held), labels[teaches & ~held], seed, widths)
            scores[np.ix_(held, np.searchsorted(classes, inner.classes))] = inner.log_probabilities(seen.take(held))
    turns, truths = [], []
    for rows in units.groupby("turn").indices.values():
        windows, wholes = units.iloc[rows[is_window[rows]]], units.iloc[rows[~is_window[rows]]]
        turns.append(stretch_of(windows, scores[rows[is_window[rows]]]))
        times = turns[-1].start + (np.arange(len(turns[-1].scores)) + 0.5) * STEP
        truths.append(np.full(len(times), -1))
        for whole in wholes[wholes["label"].isin(classes)].itertuples():
            truths[-1][slice(*np.searchsorted(times, [whole.start, whole.end]))] = classes.index(whole.label)
    durations = seen.durations[~is_window & (labels != UNLABELLED)]
    if not len(durations):
        raise EmemeError("the training speakers have no labelled episode")
    recognizer.decoder = tune(turns, truths, durations)._asdict()


def audio_of(units: "pd.DataFrame") -> AudioFile:
    return AudioFile(units["path"].iloc[0], int(units["channel"].iloc[0]))


def stretch_of(windows: "pd.DataFrame", scores: np.ndarray) -> Stretch:
    spans = windows[["start", "end"]].to_numpy()
    return stretch(audio_of(windows), spans[0, 0], spans[-1, 1], spans, scores)


def find_episodes(judge: Judge, audio: Audio, turn: Stretch, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Spans and log probabilities. `words` are the turn's spans of words, if any."""
    word_edges = np.sort((words[1:, 0] + words[:-1, 1]) / 2)
    spans, window_scores = decode(turn, Decoder(**judge.recognizer.decoder), word_edges)
    counts = np.ceil((spans[:, 1] - spans[:, 0]) / LONGEST_HEARD).astype(int)
    cuts = [np.linspace(start, end, count + 1) for (start, end), count in zip(spans, counts)]
    parts = np.vstack([np.column_stack([cut[:-1], cut[1:]]) for cut in cuts])
    heard = np.add.reduceat(judge.log_probabilities(audio, parts, learn=False), np.cumsum(counts) - counts)
    scores = (heard / counts[:, None] + window_scores) / 2
    # Neighbours that turn out alike are one episode.
    firsts, lengths = np.flatnonzero(np.diff(scores.argmax(1), prepend=-1)), np.diff(spans)
    merged = np.add.reduceat(scores * lengths, firsts) / np.add.reduceat(lengths, firsts)
    ends = np.append(spans[firsts[1:], 0], spans[-1, 1])
    return np.column_stack([spans[firsts, 0], ends]), log_softmax(merged)
