"""The timeline of a whole recording, in any unit."""

from dataclasses import dataclass

from ememe.audio import Audio
from ememe.errors import EmemeError
from ememe.recognition.pipeline import Pipeline
from ememe.recognition.results import Reporter, Result
from ememe.recognition.transcripts import WordSource
from ememe.segmentation.base import Segmenter
from ememe.segmentation.spans import Recording
from ememe.settings import Settings
from ememe.units.base import Unit


@dataclass
class Predictor:
    """Labels one recording after another. See `Recognizer.predictor`."""

    unit: Unit
    settings: Settings
    pipeline: Pipeline
    word_source: WordSource
    min_score: float

    def __post_init__(self) -> None:
        if self.unit.needs_labels:
            raise EmemeError("this unit is cut with reference labels; use the unit episode to find such spans in audio")
        if self.unit.decoder.finds_spans and self.pipeline.featurizer.needs_words:
            raise EmemeError("episodes need a model that takes no words; use the unit chunk or pause")
        self._refuse_idle_options()
        classifier = self.pipeline.classifier
        self._reporter = Reporter(classifier.classes, self.min_score, self.gives_text, classifier.targets)

    @property
    def gives_text(self) -> bool:
        return self.unit.needs_words or self.pipeline.featurizer.needs_words

    def check_count(self, recordings: int) -> None:
        if recordings > 1 and self.word_source.is_for_one_recording:
            raise EmemeError("a transcript or a TextGrid belongs to one recording; for several, give --words a CTM")

    def timeline(self, audio: Audio, name: str | None) -> list[Result]:
        pipeline = self.pipeline.for_new_speaker()
        results = []
        for spans in self._segmenter().segment(self._recording(audio, name)):
            if len(spans):
                results += self._reporter.results(pipeline.run(spans))
        return [Result({"file": name, **result}) for result in results] if name else results

    @property
    def _wants_timed_words(self) -> bool:
        if self.unit.decoder.uses_words:
            return self.word_source.is_given
        if self.unit.is_utterance and self.word_source.text is not None:
            return False  # the whole text is the one unit's
        return self.gives_text

    def _recording(self, audio: Audio, name: str | None) -> Recording:
        if not self._wants_timed_words:
            return Recording(audio, text=self.word_source.text)
        # A vocabulary is in its corpus's language. Otherwise Whisper finds out which is spoken.
        language = self.pipeline.language if self.pipeline.featurizer.needs_words else ""
        return Recording(audio, self.word_source.words(audio, name, self.settings, language), self.word_source.text)

    def _segmenter(self) -> Segmenter:
        if not self.gives_text:
            return self.unit.segmenter(self.settings)
        from ememe.units.spoken import WordSegmenter  # brings pandas

        return WordSegmenter(self.unit, self.settings)

    def _refuse_idle_options(self) -> None:
        source = self.word_source
        if source.is_given and not (self.gives_text or self.unit.decoder.uses_words):
            option = "--words" if source.path else "--text"
            raise EmemeError(
                f"{option} has no effect, since neither this unit nor this model uses words; leave it out, or choose a"
                " unit such as word, chunk or episode"
            )
        if source.language and (source.is_given or not self._wants_timed_words):
            raise EmemeError("--language has no effect, since nothing is transcribed; leave it out")
        if source.aligner and (source.path or not self._wants_timed_words):
            raise EmemeError("--aligner has no effect, since nothing is aligned; leave it out")
