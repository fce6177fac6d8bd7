"""The one driver of the chain, for a recipe's decoding, a file and a stream.

Segmenter -> spans -> Featurizer -> features -> Classifier -> outputs -> Decoder -> decisions

Recordings that introduce speakers beforehand, and the pipeline that each speaker then gets.
"""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace

import numpy as np

from ememe.audio import AudioLike
from ememe.errors import EmemeError, say
from ememe.features.featurizer import Features, Featurizer
from ememe.models.arrays import log_softmax
from ememe.recognition.adaptation import Adapter, new_seconds
from ememe.recognition.classifier import Classifier, Outputs
from ememe.recognition.decoders import Decisions, Decoder, episodes_with_speech, units_with_speech
from ememe.recognition.episodes import pooled_values
from ememe.segmenters.spans import Spans

Enrolment = AudioLike | Mapping[str, AudioLike]  # a recording of the only speaker, or one for each speaker's name


@dataclass
class Pipeline:
    featurizer: Featurizer
    classifier: Classifier
    decoder: Decoder
    language: str  # of the units' texts
    bias: np.ndarray | float = 0.0  # added to the log probabilities, for other priors
    adapter: Adapter | None = None
    keeps_adapting: bool = False  # the adapter also learns from the speech that is labelled

    def label_speech(self, spans: Spans, is_provisional: bool = False) -> Decisions:
        """Do as `run`, but leave out what is no speech."""
        if not self.decoder.finds_spans:
            spans = units_with_speech(spans)
        if not len(spans):
            return Decisions(spans, np.zeros((0, len(self.classifier.classes))), np.zeros(0, int))
        decisions = self.run(spans, is_provisional=is_provisional)
        return episodes_with_speech(decisions) if self.decoder.finds_spans else decisions

    def run(self, spans: Spans, stored: Features | None = None, is_provisional: bool = False) -> Decisions:
        """Label one span or more.

        A recipe gives the `stored` features of its whole test set. Provisional spans will come again, so nothing
        adapts to them.
        """
        if stored is None:
            outputs = self._outputs(spans, learn=self.keeps_adapting and not is_provisional)
        else:
            outputs = self.classifier.outputs(stored, is_test_set=True)
        decisions = self.decoder.decode(spans, self._scores(outputs), self._score_spans)
        if not self.classifier.classes:
            decisions = decisions._replace(log_probabilities=np.zeros((len(decisions.spans), 0)))
        return decisions._replace(values=self._values(spans, outputs, decisions))

    def for_new_speaker(self) -> "Pipeline":
        """Return a copy whose adaptation leaves this one's alone."""
        return replace(self, adapter=copy(self.adapter))

    def new_adapter(self) -> Adapter:
        return Adapter(self.classifier.priors, self.classifier.model.softening())

    def enrol(self, spans: Spans, neutral: int | None = None) -> None:
        """Adapt to the speaker of these spans. If they are known to be neutral, `neutral` is that class's column."""
        self.adapter = self.adapter or self.new_adapter()
        scores = self._unadapted_outputs(spans).log_probabilities
        if neutral is None:
            self.adapter.learn(scores, new_seconds(spans.scored_times))
        else:
            self.adapter.learn_neutral(scores, new_seconds(spans.scored_times), neutral)

    def _scores(self, outputs: Outputs) -> np.ndarray:
        """Return what the decoder decodes: the classes' log probabilities, or else those of the numbers' levels."""
        if self.classifier.regressor and not self.classifier.classes:
            return log_softmax(self.classifier.regressor.level_scores(outputs.values))
        return log_softmax(outputs.log_probabilities + self.bias)

    def _score_spans(self, spans: Spans) -> np.ndarray:
        return self._scores(self._outputs(spans, learn=False))

    def _values(self, spans: Spans, outputs: Outputs, decisions: Decisions) -> np.ndarray:
        """Return the numbers of each decision."""
        if not self.classifier.regressor:
            return np.zeros((len(decisions.spans), 0))
        if self.decoder.finds_spans:
            return pooled_values(spans, outputs.values, decisions)
        return outputs.values

    def _outputs(self, spans: Spans, learn: bool) -> Outputs:
        scores, values = self._unadapted_outputs(spans)
        if self.adapter and learn:
            scores = self.adapter.learn(scores, new_seconds(spans.scored_times))
        elif self.adapter:
            scores = self.adapter.apply(scores)
        return Outputs(scores, values)

    def _unadapted_outputs(self, spans: Spans) -> Outputs:
        regressor = self.classifier.regressor
        scores = np.zeros((len(spans), len(self.classifier.classes)))
        values = np.zeros((len(spans), len(regressor.targets) if regressor else 0))
        for rows, features in self._extract(spans):
            scores[rows], values[rows] = self.classifier.outputs(features)
        return Outputs(scores, values)

    def _extract(self, spans: Spans) -> Iterator[tuple[np.ndarray, Features]]:
        if not self.featurizer.from_audio:
            raise EmemeError("this model was trained on the features of a feats.scp, so it cannot hear audio")
        return self.featurizer.extract(spans, self.classifier.model.takes_frames, self.language)


def recordings_by_speaker(enrolment: Enrolment | None) -> dict[str | None, AudioLike]:
    """Return an enrolment's recordings. That of the only speaker is under None."""
    if enrolment is None:
        return {}
    if isinstance(enrolment, Mapping) and "sampling_rate" not in enrolment:  # which a Hugging Face record has
        return dict(enrolment.items())
    return {None: enrolment}


@dataclass
class Pipelines:
    """Hands out a pipeline for each speaker, so that one's adaptation leaves the others alone."""

    plain: Pipeline
    enrolled: dict[str | None, Pipeline] = field(default_factory=dict)
    _names: set[str | None] = field(default_factory=set)  # of the speakers so far

    def to_enrol(self, name: str | None) -> Pipeline:
        """Return the pipeline that a speaker will start from."""
        pipeline = self.enrolled.setdefault(name, self.plain.for_new_speaker())
        if None in self.enrolled and len(self.enrolled) > 1:
            raise EmemeError("some enrolled recordings name their speaker and some do not; name all, as in ch0=FILE")
        return pipeline

    def for_speaker(self, name: str | None) -> Pipeline:
        is_new = name not in self._names
        self._names.add(name)
        if None in self.enrolled:
            if len(names := sorted(filter(None, self._names))) > 1:
                raise EmemeError(
                    f"the enrolled speech may be that of {' or '.join(names)}; name its speaker, as in {name}=FILE"
                )
            return self.enrolled[None].for_new_speaker()
        if self.enrolled and is_new and name not in self.enrolled:
            say(f"note: nothing is enrolled for {name or 'a speaker without a name'}")
        return self.enrolled.get(name, self.plain).for_new_speaker()
