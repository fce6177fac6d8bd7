"""Episodes from any model: decode the scores of its windows.

Windows that were pooled from a longer piece of speech, which is scored as well.

The numbers of spans that a decoder found, from those of the windows that it was given.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from ememe.errors import EmemeError
from ememe.models.arrays import log_softmax
from ememe.recognition.decoders import Decisions, Decoder, Reference, Scorer
from ememe.recognition.viterbi import STEP, Costs, ScoredTurn, best_path, decode_turn, score_turn
from ememe.segmenters.spans import Recording, Spans
from ememe.segmenters.speech import Speech, SpokenAudio
from ememe.segmenters.windows import CLEAR_PAUSE, heard_in

LONGEST_PART = 10.0  # seconds; a longer episode is scored in parts, like those that the model learned from
CHANGE_COSTS = (0.0, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
LOUD_COSTS = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0)
CAUTIOUS_COSTS = Costs(1.0, 1.5, 1.0)  # for a classifier of whole units
NEAR_PAUSE = 0.4  # seconds of speech
ENDING_PAUSES = (0.25, 0.4, 0.6, 0.8, 1.0)  # seconds
TOLERANCE = 0.002  # among costs this close to the least error, those that cut least win
TUNING_STEPS = 100_000


class Trial(NamedTuple):
    changes: int
    error: float
    costs: Costs


class EpisodeDecoder(Decoder):
    """Takes the windows of whole turns, as `WindowSegmenter` cuts them, and decodes them in the time that they hear."""

    finds_spans = True
    uses_words = True
    is_tuned = True

    def decode(self, spans: Spans, log_probabilities: np.ndarray, score: Scorer) -> Decisions:
        learned = dict(self.learned)
        ending_pause = learned.pop("ending_pause", CLEAR_PAUSE)
        costs = Costs(**learned)
        all_times, all_scores, origins = [], [], []
        if self.skips_pauses and not self.learned:  # the model did not learn from windows
            log_probabilities = log_softmax(centred_on_pieces(spans, log_probabilities))
            if self.has_classes:  # on windows, its classes flicker inside a sentence of one emotion
                log_probabilities = with_whole_phrases(spans, log_probabilities)
                costs = CAUTIOUS_COSTS
        for rows in windows_by_turn(spans):
            recording = spans.recordings[spans.sources[rows[0]]]
            heard = heard_in(recording, self.skips_pauses)
            turn = _scored_turn(recording, heard, spans.feature_times[rows], log_probabilities[rows])
            times, scores = decode_turn(turn, costs, _word_edges(recording, heard, turn))
            if not self.skips_pauses:  # each window was then heard alone, so hearing the whole adds much
                scores = (_whole_scores(recording, times, score) + scores) / 2
            times, scores = _split_at_pauses(heard, *_join_neighbours(times, scores), ending_pause)
            all_times.append(times)
            all_scores.append(scores)
            origins += [rows[0]] * len(times)
        episodes = spans.take(np.array(origins)).with_times(np.vstack(all_times))
        return Decisions(episodes, np.vstack(all_scores), np.array(origins))

    def tune(self, spans: Spans, log_probabilities: np.ndarray, reference: Reference) -> dict[str, float]:
        """Take the least duration from the true episodes, and try every pair of costs."""
        if not len(reference.spans) or not len(spans):
            raise EmemeError("the training speakers have no labelled episode in which speech was found")
        min_length = round(float(np.clip(0.8 * np.quantile(reference.spans.durations, 0.05), 2 * STEP, 2.0)), 2)
        turns, truth = _tuning_sample(spans, log_probabilities, reference, self.skips_pauses)
        is_known = truth >= 0
        trials = []
        for change_cost, loud_cost in product(CHANGE_COSTS, LOUD_COSTS):
            costs = Costs(min_length, change_cost, loud_cost)
            path = np.concatenate([best_path(turn, costs) for turn in turns])
            error = float(np.mean(path[is_known] != truth[is_known])) if is_known.any() else 0.0
            trials.append(Trial(int(np.count_nonzero(np.diff(path))), error, costs))
        least_error = min(trial.error for trial in trials)
        learned = min(trial for trial in trials if trial.error <= least_error + TOLERANCE).costs._asdict()
        if self.skips_pauses:
            learned["ending_pause"] = _ending_pause(reference)
        return learned


def _scored_turn(recording: Recording, heard: Speech, windows: np.ndarray, scores: np.ndarray) -> ScoredTurn:
    """Score a turn in the time that is heard. A change that falls near a pause will move into it."""
    turn = score_turn(SpokenAudio(recording.audio, heard), heard.to_spoken(windows), scores)
    for pause in heard.to_spoken(heard.within(windows[0, 0], windows[-1, 1]).stretches[1:, 0]):
        first, stop = np.round((pause - turn.start + np.array([-NEAR_PAUSE, NEAR_PAUSE])) / STEP).astype(int)
        turn.quietest[max(first, 0) : stop + 1] = pause
    return turn


def _word_edges(recording: Recording, heard: Speech, turn: ScoredTurn) -> np.ndarray:
    """Return the times half-way between the turn's neighbouring words."""
    ((start, end),) = heard.to_recorded(np.array([[turn.start, turn.end]]))
    words = [word for word in recording.words if word.end > start and word.start < end]
    return heard.to_spoken(np.sort([(before.end + after.start) / 2 for before, after in zip(words, words[1:])]))


def _whole_scores(recording: Recording, times: np.ndarray, score: Scorer) -> np.ndarray:
    """Score each span as one unit, or as the mean of equal parts if it is long."""
    counts = np.ceil((times[:, 1] - times[:, 0]) / LONGEST_PART).astype(int)
    parts = []
    for (start, end), count in zip(times, counts):
        edges = np.linspace(start, end, count + 1)
        parts.append(np.column_stack([edges[:-1], edges[1:]]))
    part_scores = score(Spans.of(recording, np.vstack(parts)))
    return np.add.reduceat(part_scores, np.cumsum(counts) - counts) / counts[:, None]


def _join_neighbours(times: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Make one episode of neighbours that turned out to have the same class."""
    firsts = np.flatnonzero(np.diff(scores.argmax(1), prepend=-1))
    lengths = np.diff(times)
    joined_scores = np.add.reduceat(scores * lengths, firsts) / np.add.reduceat(lengths, firsts)
    ends = np.append(times[firsts[1:], 0], times[-1, 1])
    return np.column_stack([times[firsts, 0], ends]), log_softmax(joined_scores)


def _split_at_pauses(
    heard: Speech, times: np.ndarray, scores: np.ndarray, pause: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return episodes in the recording's time. One that goes on after such a `pause` gets a row for each part."""
    parts = [heard.within(start, end).between_pauses(pause) for start, end in heard.to_recorded(times)]
    return np.vstack(parts), np.repeat(scores, [len(each) for each in parts], axis=0)


def _ending_pause(reference: Reference) -> float:
    """Choose the shortest pause that ends a row, so that rows cover pauses as the training labels do."""
    errors = np.zeros(len(ENDING_PAUSES))
    for recording, rows in reference.spans.by_recording():
        labelled = Speech.union(reference.spans.feature_times[rows])
        speech = recording.speech.within(labelled.stretches[0, 0], labelled.stretches[-1, 1])
        pauses = speech.stretches.ravel()[1:-1].reshape(-1, 2)
        lengths = pauses[:, 1] - pauses[:, 0]
        inside = labelled.seconds_in(pauses)
        errors += [np.where(lengths >= pause, inside, lengths - inside).sum() for pause in ENDING_PAUSES]
    return ENDING_PAUSES[errors.argmin()] if errors.any() else CLEAR_PAUSE


def _tuning_sample(
    spans: Spans, log_probabilities: np.ndarray, reference: Reference, skips_pauses: bool
) -> tuple[list[ScoredTurn], np.ndarray]:
    """Draw turns until they have `TUNING_STEPS`. Return them, and the true class of each of their steps, or -1."""
    true_rows = {int(reference.spans.sources[rows[0]]): rows for _, rows in reference.spans.by_recording()}
    all_rows = windows_by_turn(spans)
    turns, truths, steps = [], [], 0
    for number in np.random.default_rng(0).permutation(len(all_rows)):
        rows = all_rows[number]
        source = int(spans.sources[rows[0]])
        heard = heard_in(spans.recordings[source], skips_pauses)
        turn = _scored_turn(spans.recordings[source], heard, spans.feature_times[rows], log_probabilities[rows])
        step_times = turn.start + (np.arange(len(turn.scores)) + 0.5) * STEP
        truth = np.full(len(step_times), -1)
        for row in true_rows.get(source, ()):
            first, stop = np.searchsorted(step_times, heard.to_spoken(reference.spans.feature_times[row]))
            truth[first:stop] = reference.targets[row]
        turns.append(turn)
        truths.append(truth)
        steps += len(truth)
        if steps >= TUNING_STEPS:
            break
    return turns, np.concatenate(truths)


def windows_by_turn(spans: Spans) -> list[np.ndarray]:
    """Return the numbers of each turn's windows, without the pieces."""
    is_window = _is_window(spans)
    return [rows[is_window[rows]] for rows in spans.by_turn()]


def _is_window(spans: Spans) -> np.ndarray:
    """Tell the windows from the pieces that hold them. A piece that is no longer than a window is one itself."""
    numbers = _piece_numbers(spans)
    return ~_is_piece(spans) | (np.bincount(numbers) == 1)[numbers]


def centred_on_pieces(spans: Spans, outputs: np.ndarray) -> np.ndarray:
    """Shift the outputs of each piece's windows, so that their mean is the piece's own output.

    A model that learned from whole utterances is biased on short windows, but still tells how they differ.
    """
    numbers, windows = _piece_numbers(spans), _is_window(spans)
    counts = np.bincount(numbers[windows])
    sums = np.zeros((len(counts), outputs.shape[1]))
    np.add.at(sums, numbers[windows], outputs[windows])
    shifts = -sums / counts[:, None]
    is_piece = _is_piece(spans)
    shifts[numbers[is_piece]] += outputs[is_piece]
    return outputs + shifts[numbers]


def with_whole_phrases(spans: Spans, outputs: np.ndarray) -> np.ndarray:
    """Give the windows of a piece that overlaps no other, and so is a whole phrase, the piece's own output."""
    numbers, is_piece = _piece_numbers(spans), _is_piece(spans)
    piece_rows = np.flatnonzero(is_piece)[np.argsort(numbers[is_piece])]
    starts, ends = spans.context_times[piece_rows].T
    overlaps_next = (np.diff(spans.sources[piece_rows]) == 0) & (starts[1:] < ends[:-1])
    overlaps = np.append(overlaps_next, False) | np.append(False, overlaps_next)
    return np.where(overlaps[numbers, None], outputs, outputs[piece_rows[numbers]])


def _is_piece(spans: Spans) -> np.ndarray:
    return (np.abs(spans.feature_times - spans.context_times) < 1e-6).all(axis=1)


def _piece_numbers(spans: Spans) -> np.ndarray:
    """Number each span by its piece."""
    return np.unique(np.column_stack([spans.sources, spans.context_times]), axis=0, return_inverse=True)[1].ravel()


def pooled_values(windows: Spans, values: np.ndarray, found: Decisions) -> np.ndarray:
    """Average the windows whose middle lies in each found span. A span without one takes the next of its turn."""
    pooled = np.zeros((len(found.spans), values.shape[1]))
    values = centred_on_pieces(windows, values)
    for rows in windows_by_turn(windows):
        in_turn = slice(*np.searchsorted(found.origins, [rows[0], rows[-1] + 1]))
        middles = windows.feature_times[rows].mean(axis=1)
        firsts, stops = np.searchsorted(middles, found.spans.feature_times[in_turn].T)
        firsts = np.minimum(firsts, len(rows) - 1)
        stops = np.maximum(stops, firsts + 1)
        sums = np.vstack([np.zeros(values.shape[1]), values[rows].cumsum(axis=0)])
        pooled[in_turn] = (sums[stops] - sums[firsts]) / (stops - firsts)[:, None]
    return pooled
