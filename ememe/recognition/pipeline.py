"""The one driver from spans to decisions, for a recipe's decoding, a file and a stream.

spans -> Featurizer -> features -> Classifier -> outputs -> Decoder -> decisions
"""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ememe.audio import RATE, AudioArray
from ememe.errors import EmemeError, note
from ememe.features.featurizer import Featurizer
from ememe.models.arrays import log_softmax
from ememe.recognition.adaptation import Adapter, new_seconds
from ememe.recognition.classifier import Classifier, Outputs
from ememe.recognition.decoders import Decisions, Decoder
from ememe.recognition.episodes import EpisodeDecoder, Runs
from ememe.segmenters.spans import Recording, Spans

LONGEST_PART = 10.0  # seconds; a longer run is scored in parts, like those that the model learned from


def tone() -> AudioArray:
    """Return half a second of sound to warm up with."""
    return AudioArray(0.1 * np.sin(np.arange(RATE // 2) / 10), RATE)


@dataclass
class Pipeline:
    """Scores spans and decodes them. `Recognizer.pipeline` chooses its parts."""

    featurizer: Featurizer
    classifier: Classifier
    decoder: Decoder
    language: str  # of the units' texts
    bias: np.ndarray | float = 0.0  # added to the log probabilities, for other priors
    adapter: Adapter | None = None
    keeps_adapting: bool = False  # the adapter also learns from the speech that is labelled

    def label_speech(self, spans: Spans, is_provisional: bool = False) -> Decisions:
        """Label the speech in new audio. Provisional spans will come again, so nothing adapts to them."""
        spans = self.decoder.spans_to_score(spans)
        outputs = self._adapted(spans, self.score(spans), learn=self.keeps_adapting and not is_provisional)
        return self.decoder.decisions_to_report(self.decide(spans, outputs))

    def score(self, spans: Spans) -> Outputs:
        """Compute the features of spans a batch at a time, and classify them."""
        if not self.featurizer.from_audio:
            raise EmemeError("this model was trained on the features of a feats.scp, so it cannot take audio")
        scores = np.zeros((len(spans), len(self.classifier.classes)))
        values = np.zeros((len(spans), len(self.classifier.targets)))
        for rows, features in self.featurizer.extract(spans, self.classifier.model.takes_frames, self.language):
            scores[rows], values[rows] = self.classifier.outputs(features)
        return Outputs(scores, values)

    def decide(self, spans: Spans, outputs: Outputs) -> Decisions:
        """Decode scored spans. A recipe enters here, with the outputs of its stored features."""
        if not len(spans):
            return Decoder().decode(spans, outputs)
        decisions = self._decode(spans, Outputs(self._decoded_scores(outputs), outputs.values))
        of_classes = decisions.log_probabilities[:, : len(self.classifier.classes)]  # levels are not reported
        return decisions._replace(log_probabilities=of_classes)

    def _decode(self, spans: Spans, outputs: Outputs) -> Decisions:
        return self.decoder.decode(spans, outputs)

    def _decoded_scores(self, outputs: Outputs) -> np.ndarray:
        """Return the classes' log probabilities, or without classes those of its own numbers' levels."""
        if (regressor := self.classifier.regressor) and not self.classifier.classes:
            return log_softmax(regressor.level_scores(outputs.values[:, : len(regressor.targets)]))
        return log_softmax(outputs.log_probabilities + self.bias)

    def _adapted(self, spans: Spans, outputs: Outputs, learn: bool) -> Outputs:
        if self.adapter is None:
            return outputs
        if learn:
            scores = self.adapter.learn(outputs.log_probabilities, new_seconds(spans.scored_times))
        else:
            scores = self.adapter.apply(outputs.log_probabilities)
        return Outputs(scores, outputs.values)

    def warm_up(self) -> None:
        """Load the kernels and the encoder."""
        self.score(Spans.of(Recording(tone()), np.array([[0.0, 0.5]])))

    def for_new_speaker(self) -> Self:
        """Return a copy whose adaptation leaves this one's alone."""
        return replace(self, adapter=copy(self.adapter))

    def new_adapter(self) -> Adapter:
        model = self.classifier.model
        return Adapter(self.classifier.priors, model.softening(), model.class_scores_)

    def enrol(self, spans: Spans, neutral: int | None = None) -> None:
        """Adapt to the speaker of these spans. If they are known to be neutral, `neutral` is that class's column."""
        self.adapter = self.adapter or self.new_adapter()
        scores = self.score(spans).log_probabilities
        if neutral is None:
            self.adapter.learn(scores, new_seconds(spans.scored_times))
        else:
            self.adapter.learn_neutral(scores, new_seconds(spans.scored_times), neutral)


@dataclass
class TwoPassPipeline(Pipeline):
    """Finds episodes under the papers' conditions. Windows have no context there, so each run is also scored whole."""

    decoder: EpisodeDecoder

    def _decode(self, spans: Spans, outputs: Outputs) -> Decisions:
        turns = []
        for runs in self.decoder.find_runs(spans, outputs.log_probabilities):
            whole = self._whole_scores(spans.recordings[spans.sources[runs.rows[0]]], runs)
            turns.append(runs._replace(scores=(whole + runs.scores) / 2))
        return self.decoder.episodes(spans, turns, outputs.values)

    def _whole_scores(self, recording: Recording, runs: Runs) -> np.ndarray:
        """Score each run as one unit, or as the mean of equal parts if it is long."""
        counts = np.ceil((runs.times[:, 1] - runs.times[:, 0]) / LONGEST_PART).astype(int)
        times = []
        for (start, end), count in zip(runs.times, counts):
            edges = np.linspace(start, end, count + 1)
            times.append(np.column_stack([edges[:-1], edges[1:]]))
        parts = Spans.of(recording, np.vstack(times))
        scores = self._decoded_scores(self._adapted(parts, self.score(parts), learn=False))
        return np.add.reduceat(scores, np.cumsum(counts) - counts) / counts[:, None]


@dataclass
class Pipelines:
    """Hands out a pipeline for each speaker, so that one's adaptation leaves the others alone."""

    plain: Pipeline
    enrolled: dict[str | None, Pipeline] = field(default_factory=dict)
    _names: set[str | None] = field(default_factory=set)  # of the recording's speakers so far
    _global: dict[str | None, Pipeline] = field(default_factory=dict)

    def to_enrol(self, name: str | None) -> Pipeline:
        """Return the pipeline that a speaker will start from."""
        pipeline = self.enrolled.setdefault(name, self.plain.for_new_speaker())
        if None in self.enrolled and len(self.enrolled) > 1:
            raise EmemeError("some enrolled recordings name their speaker and some do not; name all, as in ch0=FILE")
        return pipeline

    def for_speaker(self, name: str | None, is_global: bool = False) -> Pipeline:
        """Return a speaker's pipeline. A global name is one person in all recordings, whose adaptation goes on."""
        pipeline = self._starting_point(name).for_new_speaker()
        return self._global.setdefault(name, pipeline) if is_global else pipeline

    def expect(self, names: Iterable[str | None]) -> None:
        """Refuse an enrolled recording without a name if it could be that of several of these speakers."""
        if None in self.enrolled and len(named := sorted(set(filter(None, names)))) > 1:
            raise EmemeError(
                f"the enrolled speech may be that of {' or '.join(named[:5])}; name its speaker, as in {named[-1]}=FILE"
            )

    def start_recording(self) -> None:
        self._names.clear()

    def _starting_point(self, name: str | None) -> Pipeline:
        is_new = name not in self._names
        self._names.add(name)
        self.expect(self._names)
        if None in self.enrolled:
            return self.enrolled[None]
        if self.enrolled and is_new and name not in self.enrolled:
            note(f"nothing is enrolled for {name or 'a speaker without a name'}")
        return self.enrolled.get(name, self.plain)
