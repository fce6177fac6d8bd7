"""The one driver of the chain, for a recipe's decoding, a file and a stream.

Segmenter -> spans -> Featurizer -> features -> Classifier -> scores -> Decoder -> decisions
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ememe.decoders.base import Decisions, Decoder
from ememe.errors import EmemeError
from ememe.features.featurizer import Features, Featurizer
from ememe.models.base import log_softmax
from ememe.recognition.adaptation import Adapter
from ememe.recognition.classifier import Classifier
from ememe.segmentation.spans import Spans


@dataclass
class Pipeline:
    featurizer: Featurizer
    classifier: Classifier
    decoder: Decoder
    language: str  # of the units' texts
    bias: np.ndarray | float = 0.0  # added to the log probabilities, for other priors
    adapter: Adapter | None = None
    keeps_adapting: bool = False  # the adapter also learns from the speech that is labelled

    def run(self, spans: Spans, stored: Features | None = None, is_provisional: bool = False) -> Decisions:
        """Label one span or more.

        A recipe gives the `stored` features of its whole test set. Provisional spans will come again, so nothing
        adapts to them.
        """
        if stored is None:
            scores = self._score(spans, learn=self.keeps_adapting and not is_provisional)
        else:
            scores = log_softmax(self.classifier.log_probabilities(stored, is_test_set=True) + self.bias)
        return self.decoder.decode(spans, scores, partial(self._score, learn=False))

    def for_new_speaker(self) -> "Pipeline":
        """Return a copy whose adaptation leaves this one's alone."""
        return replace(self, adapter=copy(self.adapter))

    def enrol(self, spans: Spans) -> None:
        """Adapt to the speaker of these spans."""
        self.adapter = self.adapter or Adapter(self.classifier.center)
        for _, features in self._extract(spans):
            self.adapter.learn(features)

    def _score(self, spans: Spans, learn: bool) -> np.ndarray:
        scores = np.zeros((len(spans), len(self.classifier.classes)))
        for rows, features in self._extract(spans):
            if self.adapter and learn:
                self.adapter.apply_and_learn(features)
            elif self.adapter:
                self.adapter.apply(features)
            scores[rows] = self.classifier.log_probabilities(features)
        return log_softmax(scores + self.bias)

    def _extract(self, spans: Spans) -> Iterator[tuple[np.ndarray, Features]]:
        if not self.featurizer.from_audio:
            raise EmemeError("this model was trained on the features of a feats.scp, so it cannot hear audio")
        return self.featurizer.extract(spans, self.classifier.model.takes_frames, self.language)
