"""The timeline of a whole recording, in any unit."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ememe.audio import RATE, Audio
from ememe.audio.recordings import View
from ememe.errors import EmemeError
from ememe.formats.annotations import Word
from ememe.formats.kaldi import Utterance
from ememe.formats.transcripts import WordsByChannel
from ememe.recognition.pipeline import Pipeline, Pipelines
from ememe.recognition.results import Reporter, Result, placed
from ememe.recognition.words import WordSource, speakers_of_words, words_of_speakers, words_within
from ememe.segmenters.spans import Recording, Segmenter
from ememe.segmenters.speakers import AUTO, EACH, Speaker, SpeakerFinder
from ememe.segmenters.units.base import Unit
from ememe.settings import Settings

SHORTEST_STRETCH = RATE // 20  # samples; a diariser's shorter turn holds no syllable


@dataclass
class Predictor:
    """Labels one recording after another. See `Recognizer.predictor`."""

    unit: Unit
    settings: Settings
    pipelines: Pipelines
    word_source: WordSource
    min_score: float
    speaker_finder: SpeakerFinder = field(default_factory=SpeakerFinder)

    def __post_init__(self) -> None:
        if self.unit.needs_labels:
            raise EmemeError("this unit is cut with reference labels; use the unit episode to find such spans in audio")
        if self.unit.decoder.finds_spans and self.pipeline.featurizer.needs_words:
            raise EmemeError("episodes need a model that takes no words; use the unit chunk or pause")
        self._refuse_idle_options()
        self._known_speakers: dict[str | None, Pipeline] = {}  # those whose adaptation goes on in other recordings
        classifier = self.pipeline.classifier
        self._reporter = Reporter(classifier.classes, self.min_score, self.gives_text, classifier.targets)

    @property
    def pipeline(self) -> Pipeline:
        return self.pipelines.plain

    @property
    def gives_text(self) -> bool:
        return self.unit.needs_words or self.pipeline.featurizer.needs_words

    def check_count(self, recordings: int) -> None:
        """Say how many recordings will come, since what is given for one cannot serve several."""
        self.speaker_finder.is_for_one_recording = recordings == 1
        if recordings > 1 and self.word_source.is_for_one_recording:
            raise EmemeError("a transcript or a TextGrid belongs to one recording; for several, give --words a CTM")

    def timeline(self, audio: Audio, name: str | None, utterances: Sequence[Utterance] = ()) -> list[Result]:
        """Label each speaker of a recording. A Kaldi directory gives its `utterances`."""
        listed = self.word_source.read(audio, name) if self.word_source.path else {}
        speakers = self.speakers(audio, name, utterances, listed)
        text = self.word_source.text if len(speakers) == 1 else None
        results = []
        for speaker, words in zip(speakers, self._given_words(audio, speakers, listed)):
            results += self._label(speaker, words, text)
        if len(speakers) > 1:
            results.sort(key=lambda result: result["start"])
        return [Result({"file": name, **result}) for result in results] if name else results

    def speakers(
        self, audio: Audio, name: str | None, utterances: Sequence[Utterance] = (), words: WordsByChannel | None = None
    ) -> list[Speaker]:
        """Find a recording's speakers. If nothing else names them, the channels that its `words` have do."""
        finder = self.speaker_finder
        is_open = finder.channels in (AUTO, EACH) and not finder.rttm and not utterances
        if not (is_open and words and max(words) > 0):
            return finder.find(audio, name, utterances)
        if audio.channels > max(words):
            return SpeakerFinder(EACH).find(audio, name)
        return speakers_of_words(audio, words) if len(words) > 1 else finder.find(audio, name)

    def _given_words(self, audio: Audio, speakers: list[Speaker], listed: WordsByChannel) -> list[list[Word]]:
        """Return each speaker's share of the timed words that the user gave, or of the transcript."""
        is_alone = len(speakers) == 1 and speakers[0].is_throughout
        if self.word_source.text is not None and (self._wants_timed_words or not is_alone):
            listed = {-1: self._find_words(speakers[0].audio if is_alone else audio)}
        if is_alone and not isinstance(self.speaker_finder.channels, int):
            return [sorted(word for words in listed.values() for word in words)]
        return words_of_speakers(listed, speakers)

    def _label(self, speaker: Speaker, words: list[Word], text: str | None) -> list[Result]:
        pipeline = self.pipelines.for_speaker(speaker.name)
        if speaker.is_global:
            pipeline = self._known_speakers.setdefault(speaker.name, pipeline)
        results = []
        for start, end in speaker.stretches:
            if speaker.is_throughout:
                recording = Recording(speaker.audio, words, text)
            else:
                recording = Recording(View(speaker.audio, -1, start, end), words_within(words, (start, end)))
            if len(recording.audio) < SHORTEST_STRETCH and not speaker.is_throughout:
                continue
            if self._wants_timed_words and not self.word_source.is_given:
                recording.words = self._find_words(recording.audio)
            for spans in self._segmenter().segment(recording):
                results += placed(self._reporter.results(pipeline.label_speech(spans)), speaker.name, start)
        return results

    @property
    def _wants_timed_words(self) -> bool:
        if self.unit.decoder.uses_words:
            return self.word_source.is_given
        if self.unit.is_utterance and self.word_source.text is not None:
            return False  # the whole text is the one unit's
        return self.gives_text

    def _find_words(self, audio: Audio) -> list[Word]:
        # A vocabulary is in its corpus's language. Otherwise Whisper finds out which is spoken.
        language = self.pipeline.language if self.pipeline.featurizer.needs_words else ""
        return self.word_source.find(audio, self.settings, language)

    def _segmenter(self) -> Segmenter:
        if not self.gives_text:
            return self.unit.segmenter(self.settings)
        from ememe.segmenters.units.cutting import WordSegmenter  # brings pandas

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
