"""The timeline of a whole recording: audio -> speakers -> spans -> the pipeline -> results -> their words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ememe.audio import Audio
from ememe.audio.inputs import Input
from ememe.errors import EmemeError
from ememe.formats.kaldi import Utterance
from ememe.recognition.attribution import add_texts
from ememe.recognition.pipeline import Pipelines
from ememe.recognition.results import Prediction, Reporter, Result, placed
from ememe.recognition.words import WordSource
from ememe.segmenters.spans import Recording, Spans
from ememe.segmenters.speakers import Speaker, SpeakerFinder
from ememe.segmenters.units.base import Unit
from ememe.settings import Settings


class Predictor:
    """Labels one recording after another. `Recognizer.predictor` makes one."""

    def __init__(
        self,
        unit: Unit,
        settings: Settings,
        pipelines: Pipelines,
        speaker_finder: SpeakerFinder,
        word_source: WordSource,
        min_score: float,
    ) -> None:
        self.pipeline = pipelines.plain
        takes_words = self.pipeline.featurizer.needs_words
        if unit.needs_labels:
            raise EmemeError("this unit is cut with reference labels; use the unit episode to find such spans in audio")
        if takes_words and not unit.has_text:
            raise EmemeError("episodes need a model that takes no words; use the unit chunk or pause")
        self._needs_words = takes_words or unit.needs_words
        self._unit = unit
        self._settings = settings
        self._pipelines = pipelines
        self.speaker_finder = speaker_finder
        language = self.pipeline.language if takes_words else ""  # a vocabulary is in its corpus's language
        self.words = word_source.choose(unit, self._needs_words, language, settings)
        self.gives_text = self._needs_words or self.words.gives_text
        classifier = self.pipeline.classifier
        self._reporter = Reporter(classifier.classes, min_score, self.gives_text, classifier.targets)

    def expect(self, recordings: Sequence[Input]) -> None:
        """Say which recordings will come. After this, what becomes of one does not depend on which came before it."""
        finder = self.speaker_finder
        finder.is_for_one_recording = len(recordings) == 1
        if len(recordings) > 1 and isinstance(finder.speakers, list):
            raise EmemeError("a list of turns belongs to one recording; for several, give speakers an RTTM")
        if len(recordings) > 1 and self.words.is_for_one_recording:
            raise EmemeError("a transcript belongs to one recording; for several, give --words a folder or a CTM")
        if finder.speakers is None:
            self._pipelines.expect(utterance.speaker for each in recordings for utterance in each.utterances)
        for recording in recordings if len(recordings) > 1 else ():
            self.given_for(recording.name)  # turns or words that two could claim go to the first

    def given_for(self, name: str | None) -> object:
        """Describe the turns and words that the user gave for one of several recordings, so that a change shows."""
        return self.speaker_finder.given_for(name), self.words.given_for(name)

    @property
    def takes_gpu(self) -> bool:
        """Whether it runs a network on a GPU, if there is one."""
        return any(spec.get("precision") == "float32" for spec in self.pipeline.featurizer.specs())

    def warm_up(self) -> None:
        """Load the networks and kernels now."""
        self.pipeline.warm_up()
        self.words.warm_up()

    def attempt(self, recording: Input) -> Prediction:
        try:
            return Prediction(recording.name, self.timeline(recording.open(), recording.name, recording.utterances))
        except EmemeError as error:
            return Prediction(recording.name, [], error)

    def timeline(self, audio: Audio, name: str | None, utterances: Sequence[Utterance] = ()) -> list[Result]:
        """Label each speaker of a recording. A Kaldi directory gives its `utterances`."""
        return self.label(self.speakers(audio, name, utterances), name)

    def speakers(self, audio: Audio, name: str | None, utterances: Sequence[Utterance] = ()) -> list[Speaker]:
        """Find a recording's speakers, each with their share of any words."""
        listing = self.words.listed(audio, name, self.speaker_finder.channels)
        speakers = self.speaker_finder.find(audio, name, utterances, [*listing.cues, *listing.gaps])
        speakers = self.words.of_speakers(audio, speakers, listing)
        # A CTM's channels tell whose the words are, also where the audio has them mixed.
        return [replace(speaker, channel=-1) if speaker.audio is audio else speaker for speaker in speakers]

    def label(self, speakers: list[Speaker], name: str | None) -> list[Result]:
        """Label each speaker, and give the results their words."""
        self._pipelines.start_recording()
        timelines = [self._label_speaker(speaker) for speaker in speakers]
        add_texts(speakers, timelines)
        results = [result for own in timelines for result in own]
        if len(speakers) > 1:
            results.sort(key=lambda result: result["start"])
        return [Result({"file": name, **result}) for result in results] if name else results

    def _label_speaker(self, speaker: Speaker) -> list[Result]:
        pipeline = self._pipelines.for_speaker(speaker.name, speaker.is_global)
        results = []
        for start, recording in speaker.recordings():
            for spans in self._segment(recording):
                decisions = pipeline.label_speech(spans)
                results += placed(self._reporter.results(decisions), speaker.name, start, speaker.channel)
        return results

    def _segment(self, recording: Recording) -> Iterator[Spans]:
        if not self._needs_words:
            return self._unit.segment(recording, self._settings)
        from ememe.segmenters.units.cutting import segment_with_text  # brings pandas

        return segment_with_text(self._unit, recording, self._settings)
