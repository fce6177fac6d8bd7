"""What is set on the corpora that are left out: how sure a head may be, and how readily its episodes change."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from ememe.audio import RATE, AudioArray
from ememe.models.arrays import log_softmax
from ememe.recipe.ready.heads import Calibration, piece_weights
from ememe.recipe.ready.pieces import Pieces
from ememe.recognition.episodes import Reference, labelled_turns
from ememe.recognition.recognizer import Recognizer
from ememe.recognition.viterbi import Costs, best_costs
from ememe.segmenters.detectors import detector_of
from ememe.segmenters.spans import Recording, Spans
from ememe.segmenters.units.registry import unit_named

OFFSET_PENALTY = 0.1  # a few corpora say little about how a class leans in all others
TURNS = 450  # that the decoder is tuned on
RUNS = 4  # of one speaker in one emotion, in a turn
LONGEST_RUN = 3  # pieces
PAUSES = (0.0, 0.0, 0.2, 0.4, 0.7)  # seconds after a piece


def calibrate(scores: Sequence[np.ndarray], pieces: pd.DataFrame, classes: list[str]) -> Calibration:
    """Find the calibration at which the sum of the encoders' scores has the least log loss."""
    weights = piece_weights(pieces, dict.fromkeys(pieces["corpus"], 1.0))
    wanted = (pieces[["label"]].to_numpy() == classes) * weights[:, None]

    def loss(values: np.ndarray) -> float:
        sharpness, offsets = np.split(values, [len(scores)])
        log_probabilities = log_softmax(np.tensordot(sharpness, np.array(scores), 1) + offsets)
        return OFFSET_PENALTY * offsets @ offsets - np.sum(wanted * log_probabilities)

    start = np.append(np.ones(len(scores)), np.zeros(len(classes)))
    return Calibration(*np.split(minimize(loss, start).x, [len(scores)]))


def tune_decoder(recognizer: Recognizer, pieces: Pieces) -> dict[str, float]:
    """Choose the costs of a change of class, on turns spliced from pieces that the recogniser never met."""
    random = np.random.default_rng(0)
    corpora = pieces.table["corpus"].to_numpy()
    pipeline = recognizer.pipeline("episode")
    detector = detector_of(recognizer.settings)
    priors = dict(zip(recognizer.classes, recognizer.classifier.priors))
    turns = []
    for corpus in np.resize(np.unique(corpora), TURNS):
        recording, times, labels = _spliced_turn(pieces.take(corpora == corpus), priors, random)
        reference = Reference(Spans.of(recording, times), np.searchsorted(recognizer.classes, labels))
        for windows in unit_named("episode").segment(recording, recognizer.settings):
            turns += labelled_turns(windows, pipeline.score(windows).log_probabilities, reference, detector)
    return best_costs(turns, Costs().min_length)._asdict()


def _spliced_turn(
    pieces: Pieces, priors: dict[str, float], random: np.random.Generator
) -> tuple[Recording, np.ndarray, np.ndarray]:
    """Join runs of one speaker in one emotion, with pauses or without. Also return each piece's times and label."""
    table, audio = pieces.table, pieces.audio()
    chances = piece_weights(table, dict.fromkeys(table["corpus"], 1.0)) * table["label"].map(priors).to_numpy()
    alike = table.groupby(["speaker", "label"]).ngroup().to_numpy()
    rows: list[int] = []
    for first in random.choice(len(table), RUNS, p=chances / chances.sum()):
        rows += random.permutation(np.flatnonzero(alike == alike[first]))[: random.integers(LONGEST_RUN) + 1].tolist()
    parts = [np.pad(audio[row], (0, round(random.choice(PAUSES) * RATE))) for row in rows]
    starts = np.cumsum([0, *map(len, parts[:-1])])
    times = np.column_stack([starts, starts + [len(audio[row]) for row in rows]]) / RATE
    return Recording(AudioArray(np.concatenate(parts, dtype=np.float32), RATE)), times, table["label"].to_numpy()[rows]
