"""Decoders that find episodes in the scores of sliding windows, and the tuning of their parameters."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ememe.errors import EmemeError
from ememe.models.arrays import log_softmax
from ememe.recognition.classifier import Outputs
from ememe.recognition.decoders import Decisions, Decoder, narrow_to_speech
from ememe.recognition.viterbi import Costs, LabelledTurn, best_costs, decode_turn, step_scores
from ememe.segmenters.detectors import Detector
from ememe.segmenters.spans import Spans
from ememe.segmenters.speech import Speech
from ememe.segmenters.windows import PHRASE_PAUSE, STEP, Contexts, WindowedTurn, measure_turn, windows_by_turn

EPISODE_MARGINS = 0.4  # seconds around its speech that an episode may cover
ENDING_PAUSES = (0.25, 0.4, 0.6, 0.8, 1.0)  # seconds, among which tuning chooses
TUNING_STEPS = 100_000


class Runs(NamedTuple):
    """One turn, cut into runs of one class."""

    rows: np.ndarray  # the numbers of the turn's windows
    analysed: Speech
    times: np.ndarray  # of each run, in the spoken time of `analysed`
    scores: np.ndarray


@dataclass
class EpisodeDecoder(Decoder):
    """Finds episodes for a model that learned from windows. `tune` gives its parameters."""

    detector: Detector
    costs: Costs = Costs()
    ending_pause: float = PHRASE_PAUSE  # a row ends at such a pause, also if its class goes on

    @classmethod
    def tuned(cls, detector: Detector, parameters: dict[str, float]) -> EpisodeDecoder:
        costs = Costs(**{name: value for name, value in parameters.items() if name in Costs._fields})
        return cls(detector, costs, parameters.get("ending_pause", PHRASE_PAUSE))

    def decode(self, spans: Spans, outputs: Outputs) -> Decisions:
        return self.episodes(spans, self.find_runs(spans, outputs.log_probabilities), outputs.values)

    def find_runs(self, windows: Spans, scores: np.ndarray) -> list[Runs]:
        found = []
        for rows in windows_by_turn(windows):
            turn = _turn(windows, rows, self.detector)
            found.append(Runs(rows, turn.analysed, *decode_turn(turn, scores[rows], self.costs, self.ending_pause)))
        return found

    def episodes(self, windows: Spans, turns: list[Runs], window_values: np.ndarray) -> Decisions:
        """Make episodes of each turn's runs, in the recording's time, and give each the numbers of its windows."""
        window_values = _centred_on_contexts(windows, window_values)
        times, scores, values, origins = [], [], [], []
        for rows, analysed, run_times, run_scores in turns:
            own_times, own_scores = _joined_neighbours(analysed, run_times, run_scores, self.ending_pause)
            times.append(own_times)
            scores.append(own_scores)
            values.append(_mean_values(own_times, windows.feature_times[rows], window_values[rows]))
            origins += [rows[0]] * len(own_times)
        episodes = windows.take(np.array(origins)).with_times(np.vstack(times))
        return Decisions(episodes, np.vstack(scores), np.vstack(values), np.array(origins))

    def spans_to_score(self, spans: Spans) -> Spans:
        return spans

    def decisions_to_report(self, decisions: Decisions) -> Decisions:
        """Take back what the energy detector found in noise or in pauses."""
        episodes, has_speech = narrow_to_speech(decisions.spans, EPISODE_MARGINS)
        return decisions._replace(spans=episodes).take(has_speech)


@dataclass
class CentredDecoder(EpisodeDecoder):
    """Finds episodes for a regressor of whole units. It is biased on windows, but still tells how they differ."""

    def find_runs(self, windows: Spans, scores: np.ndarray) -> list[Runs]:
        return super().find_runs(windows, log_softmax(_centred_on_contexts(windows, scores)))


@dataclass
class PhraseDecoder(EpisodeDecoder):
    """Finds episodes for a classifier of whole units. Its classes flicker on windows, so short phrases stay whole."""

    costs: Costs = Costs(min_length=1.0, change_cost=1.5, loud_cost=1.0)

    def find_runs(self, windows: Spans, scores: np.ndarray) -> list[Runs]:
        centred = log_softmax(_centred_on_contexts(windows, scores))
        return super().find_runs(windows, _with_whole_phrases(windows, centred))


def _turn(windows: Spans, rows: np.ndarray, detector: Detector) -> WindowedTurn:
    recording = windows.recordings[windows.sources[rows[0]]]
    return measure_turn(recording, detector.analysed(recording), windows.feature_times[rows])


def _joined_neighbours(
    analysed: Speech, times: np.ndarray, scores: np.ndarray, ending_pause: float
) -> tuple[np.ndarray, np.ndarray]:
    """Join the runs that turned out to have the same class, unless a pause parts them. Return the recording's times."""
    starts, ends = analysed.to_recorded(times).T
    follows_pause = starts - np.append(-np.inf, ends[:-1]) >= ending_pause - 1e-6
    firsts = np.flatnonzero(follows_pause | (np.diff(scores.argmax(1), prepend=-1) != 0))
    lengths = np.diff(times)
    joined_scores = np.add.reduceat(scores * lengths, firsts) / np.add.reduceat(lengths, firsts)
    return np.column_stack([starts[firsts], np.append(ends[firsts[1:] - 1], ends[-1])]), log_softmax(joined_scores)


def _mean_values(spans: np.ndarray, windows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Average the windows whose middle lies in each span. A span without one takes the next."""
    firsts, stops = np.searchsorted(windows.mean(axis=1), spans.T)
    firsts = np.minimum(firsts, len(windows) - 1)
    stops = np.maximum(stops, firsts + 1)
    sums = np.vstack([np.zeros(values.shape[1]), values.cumsum(axis=0)])
    return (sums[stops] - sums[firsts]) / (stops - firsts)[:, None]


def _centred_on_contexts(spans: Spans, outputs: np.ndarray) -> np.ndarray:
    """Shift the outputs of each context's windows, so that their mean is the context's own output."""
    contexts = Contexts(spans)
    numbers = contexts.numbers[contexts.is_window]
    counts = np.bincount(numbers)
    sums = np.zeros((len(counts), outputs.shape[1]))
    np.add.at(sums, numbers, outputs[contexts.is_window])
    shifts = -sums / counts[:, None]
    shifts[contexts.numbers[contexts.rows]] += outputs[contexts.rows]
    return outputs + shifts[contexts.numbers]


def _with_whole_phrases(spans: Spans, outputs: np.ndarray) -> np.ndarray:
    """Give the windows of a context that overlaps no other, and so is a whole phrase, the context's own output."""
    contexts = Contexts(spans)
    starts, ends = spans.context_times[contexts.rows].T
    overlaps_next = (np.diff(spans.sources[contexts.rows]) == 0) & (starts[1:] < ends[:-1])
    overlaps = np.append(overlaps_next, False) | np.append(False, overlaps_next)
    return np.where(overlaps[contexts.numbers, None], outputs, outputs[contexts.rows[contexts.numbers]])


class Reference(NamedTuple):
    """The true episodes, to tune on."""

    spans: Spans
    targets: np.ndarray  # each one's column among the scores, or -1 for a class that has none


def tune(windows: Spans, scores: np.ndarray, reference: Reference, detector: Detector) -> dict[str, float]:
    """Choose the parameters of an `EpisodeDecoder`, from the scores of speakers that their model never saw."""
    if not len(reference.spans) or not len(windows):
        raise EmemeError("the training speakers have no labelled episode in which speech was found")
    min_length = round(float(np.clip(0.8 * np.quantile(reference.spans.durations, 0.05), 2 * STEP, 2.0)), 2)
    costs = best_costs(labelled_turns(windows, scores, reference, detector), min_length)
    return costs._asdict() | {"ending_pause": _ending_pause(reference, detector)}


def labelled_turns(windows: Spans, scores: np.ndarray, reference: Reference, detector: Detector) -> list[LabelledTurn]:
    """Give turns their scores and true classes step by step. They are drawn until they have `TUNING_STEPS`."""
    true_rows = {int(reference.spans.sources[rows[0]]): rows for _, rows in reference.spans.by_recording()}
    all_rows = windows_by_turn(windows)
    turns, steps = [], 0
    for number in np.random.default_rng(0).permutation(len(all_rows)):
        rows = all_rows[number]
        turn = _turn(windows, rows, detector)
        step_times = turn.start + (np.arange(len(turn.loudness)) + 0.5) * STEP
        truth = np.full(len(step_times), -1)
        for row in true_rows.get(int(windows.sources[rows[0]]), ()):
            first, stop = np.searchsorted(step_times, turn.analysed.to_spoken(reference.spans.feature_times[row]))
            truth[first:stop] = reference.targets[row]
        turns.append(LabelledTurn(step_scores(turn, scores[rows]), turn.loudness, truth))
        steps += len(truth)
        if steps >= TUNING_STEPS:
            break
    return turns


def _ending_pause(reference: Reference, detector: Detector) -> float:
    """Choose the shortest pause that ends a row, so that rows cover pauses as the training labels do."""
    errors = np.zeros(len(ENDING_PAUSES))
    for recording, rows in reference.spans.by_recording():
        labelled = Speech.union(reference.spans.feature_times[rows])
        speech = detector.analysed(recording).within(labelled.stretches[0, 0], labelled.stretches[-1, 1])
        pauses = speech.stretches.ravel()[1:-1].reshape(-1, 2)
        lengths = pauses[:, 1] - pauses[:, 0]
        inside = labelled.seconds_in(pauses)
        errors += [np.where(lengths >= pause, inside, lengths - inside).sum() for pause in ENDING_PAUSES]
    return ENDING_PAUSES[errors.argmin()] if errors.any() else PHRASE_PAUSE
