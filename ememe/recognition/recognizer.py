"""A trained recogniser, and the ways to run it."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ememe.audio import RATE, Audio, AudioLike, BlockReader, open_audio
from ememe.audio.inputs import as_batch, inputs
from ememe.errors import EmemeError, note
from ememe.features.featurizer import Featurizer
from ememe.keywords import checks_types
from ememe.recognition.classes import neutral_class, prior_bias
from ememe.recognition.classifier import Classifier
from ememe.recognition.decoders import Decoder
from ememe.recognition.episodes import CentredDecoder, EpisodeDecoder, PhraseDecoder
from ememe.recognition.pipeline import Pipeline, Pipelines, TwoPassPipeline, tone
from ememe.recognition.prediction import Predictor
from ememe.recognition.results import Prediction, Reporter, Result
from ememe.recognition.stream import Stream, Voice
from ememe.recognition.words import WordSource
from ememe.segmenters.detectors import EnergyDetector, detector_of
from ememe.segmenters.spans import Recording, Spans
from ememe.segmenters.speakers import AUTO, SpeakerFinder, Speakers, checked_speakers
from ememe.segmenters.units.base import LiveUnit, Unit
from ememe.segmenters.units.registry import LIVE_DEFAULT, unit_name, unit_named
from ememe.segmenters.units.signal import Episode
from ememe.segmenters.windows import sliding_windows
from ememe.settings import Settings

Enrolment = AudioLike | Mapping[str, AudioLike]  # a recording of the only speaker, or one for each speaker's name


@dataclass
class ScoringOptions:
    """How a user wants units scored. `Recognizer.predict` explains each."""

    priors: Mapping[str, float] | None = None
    adapt: bool = False
    enrol: Enrolment | None = None
    enrol_neutral: Enrolment | None = None
    enrol_rate: float | None = None


@dataclass
class Recognizer:
    """A unit, features and a fitted classifier. A fold's and the exported one are alike; `ememe.load` opens one."""

    unit: str
    model_name: str
    language: str
    featurizer: Featurizer = field(repr=False)
    classifier: Classifier = field(repr=False)
    settings: Settings = field(repr=False)
    decoder: dict[str, float] = field(default_factory=dict, repr=False)  # what `episodes.tune` gave
    card: dict[str, Any] = field(default_factory=dict, repr=False)
    start: Recognizer | None = field(default=None, repr=False)  # the one whose scores its classifier builds on
    checksum: str = field(default="", repr=False)  # of the files that it was loaded from

    @property
    def classes(self) -> list[str]:
        return self.classifier.classes

    @property
    def targets(self) -> list[str]:
        """The names of the numbers in its results' `values`."""
        return self.classifier.targets

    @property
    def feats(self) -> str:
        return self.featurizer.name

    def predict(
        self,
        audio: AudioLike | Iterable[AudioLike],
        unit: str | None = None,
        *,
        rate: float | None = None,
        channels: str | int = AUTO,
        speakers: Speakers | None = None,
        priors: Mapping[str, float] | None = None,
        min_score: float = 0.0,
        adapt: bool = False,
        enrol: Enrolment | None = None,
        enrol_neutral: Enrolment | None = None,
        enrol_rate: float | None = None,
        transcribe: bool = False,
        text: str | None = None,
        words: str | os.PathLike | None = None,
        language: str | None = None,
        aligner: str | None = None,
        allow_pipes: bool = False,
    ) -> list[Result]:
        """Label recordings, and return the results of their units in order. The first bad one raises its error.

        Args:
            audio: A file, an array, a folder, a wav.scp, or a list of them.
            unit: What to cut, such as "vad", "fixed2" or "episode". By default, the unit that it was trained on.
            rate: The sample rate of arrays.
            channels: "auto" labels each side of a call on its own, and any other recording as one. "each" and "mix"
                force one or the other, and a number takes that channel, counted from 0.
            speakers: How many speak, or "auto", to tell them apart by voice. Or who speaks when: an RTTM, or one
                recording's turns as (start, end, speaker).
            priors: How common classes are, such as {"neutral": 0.8}. The others share the rest.
            min_score: The label is None where the best probability is lower.
            adapt: Adapt to each speaker as their speech goes on.
            enrol: A recording of the speaker in mixed emotions, to adapt to; or one for each, such as {"ch0": "a.wav"}.
            enrol_neutral: Likewise, but of speech that is known to be neutral.
            enrol_rate: The sample rate of arrays that are enrolled.
            transcribe: Give each result its `text`, from Whisper. It needs the extra `words`.
            text: The transcript of one recording, to be aligned.
            words: SRT, WebVTT, the JSON of Whisper or WhisperX, a CTM or a TextGrid; or a folder of them.
            language: Of speech that is transcribed, such as "english".
            aligner: The name or folder of a CTC model, for the language spoken.
            allow_pipes: Run the commands in a wav.scp.
        """
        keywords = {name: value for name, value in locals().items() if name != "self"}
        results = []
        for prediction in self.predict_each(**keywords):
            if prediction.error:
                raise prediction.error
            results += prediction.results
        return results

    @checks_types
    def predict_each(
        self,
        audio: AudioLike | Iterable[AudioLike],
        unit: str | None = None,
        *,
        rate: float | None = None,
        channels: str | int = AUTO,
        speakers: Speakers | None = None,
        priors: Mapping[str, float] | None = None,
        min_score: float = 0.0,
        adapt: bool = False,
        enrol: Enrolment | None = None,
        enrol_neutral: Enrolment | None = None,
        enrol_rate: float | None = None,
        transcribe: bool = False,
        text: str | None = None,
        words: str | os.PathLike | None = None,
        language: str | None = None,
        aligner: str | None = None,
        allow_pipes: bool = False,
    ) -> Iterator[Prediction]:
        """Do as `predict`, but yield each recording's results or error as they come. Bad options raise at once."""
        scoring = ScoringOptions(priors, adapt, enrol, enrol_neutral, enrol_rate)
        word_source = WordSource(text, Path(words) if words else None, language, aligner, transcribe)
        speaker_finder = SpeakerFinder(channels, checked_speakers(speakers))
        predictor = self.predictor(unit, scoring, word_source, min_score, speaker_finder)
        recordings = list(inputs(as_batch(audio), rate, allow_pipes))
        predictor.expect(recordings)
        return map(predictor.attempt, recordings)

    @checks_types
    def stream(
        self,
        rate: float | None = None,
        unit: str | None = None,
        provisional: float | None = None,
        *,
        encoding: str | None = None,
        input_channels: int | None = None,
        channels: str | int = AUTO,
        priors: Mapping[str, float] | None = None,
        min_score: float = 0.0,
        adapt: bool = False,
        enrol: Enrolment | None = None,
        enrol_neutral: Enrolment | None = None,
        enrol_rate: float | None = None,
    ) -> Stream:
        """Open a stream, which takes blocks of samples and returns each unit's result as soon as the unit ends.

        Args:
            rate: The sample rate of arrays and of raw bytes. WAV, WebM and Ogg say their own.
            unit: "vad" or a fixed length. By default, the model's own if it is one of those, and else "vad".
            provisional: Also label the open unit, every so many seconds.
            encoding: Of raw bytes: "s16le" (the default), "s16be", "f32le", "mulaw" or "alaw".
            input_channels: How many are interleaved in raw bytes. By default, one.

        The other arguments are those of `predict`.
        """
        if provisional is not None and not 0 < provisional < math.inf:
            raise EmemeError(f"provisional is the seconds between early results, not {provisional}")
        if unit is None:
            unit = self.unit if isinstance(unit_named(self.unit), LiveUnit) else LIVE_DEFAULT
        live_unit = unit_named(unit)
        if not isinstance(live_unit, LiveUnit) or self.featurizer.needs_words:
            raise EmemeError("a stream takes vad or fixed units and a model without words; for others use predict")
        self._note_if_unmeasured(unit)
        pipelines = self._pipelines(unit, ScoringOptions(priors, adapt, enrol, enrol_neutral, enrol_rate))
        reporter = Reporter(self.classes, min_score, targets=self.targets)

        def new_voice(speaker: str | None) -> Voice:
            segmenter = live_unit.live_segmenter(self.settings, can_wait=False)
            return Voice(segmenter, pipelines.for_speaker(speaker), reporter, provisional)

        stream = Stream(BlockReader(rate, encoding, input_channels), channels, new_voice)
        self._warm_up(unit)
        return stream

    def predictor(
        self,
        unit: str | None,
        scoring: ScoringOptions,
        word_source: WordSource,
        min_score: float,
        speaker_finder: SpeakerFinder | None = None,
    ) -> Predictor:
        """Prepare to label recordings one at a time."""
        unit = unit or self.unit
        pipelines = self._pipelines(unit, scoring)
        finder = speaker_finder or SpeakerFinder()
        predictor = Predictor(unit_named(unit), self.settings, pipelines, finder, word_source, min_score)
        self._note_if_unmeasured(unit)
        return predictor

    def pipeline(self, unit: str, scoring: ScoringOptions | None = None) -> Pipeline:
        """Put together the chain that labels the spans of `unit`."""
        scoring = scoring or ScoringOptions()
        pipeline = self._plain_pipeline(unit_named(unit))
        if scoring.priors and not self.classes:
            raise EmemeError("priors have no effect, since this model gives numbers only; leave them out")
        if scoring.priors:
            pipeline.bias = prior_bias(scoring.priors, self.classes, self.classifier.priors)
        if scoring.adapt:
            pipeline.adapter = pipeline.new_adapter()
            pipeline.keeps_adapting = True
        return pipeline

    def _plain_pipeline(self, unit: Unit) -> Pipeline:
        """Choose the decoder, by the unit and by what the model learned from."""
        detector = detector_of(self.settings)
        if not isinstance(unit, Episode):
            decoder = Decoder()
        elif isinstance(detector, EnergyDetector):
            tuned = EpisodeDecoder.tuned(detector, self.decoder)
            return TwoPassPipeline(self.featurizer, self.classifier, tuned, self.language)
        elif self.decoder:
            decoder = EpisodeDecoder.tuned(detector, self.decoder)
        elif self.classes:
            decoder = PhraseDecoder(detector)
        else:
            decoder = CentredDecoder(detector)
        return Pipeline(self.featurizer, self.classifier, decoder, self.language)

    def _pipelines(self, unit: str, scoring: ScoringOptions) -> Pipelines:
        """Put together the chain, and adapt a copy of it to each speaker who is enrolled."""
        mixed = _by_speaker(scoring.enrol)
        neutral = _by_speaker(scoring.enrol_neutral)
        if scoring.enrol_rate is not None and not (mixed or neutral):
            raise EmemeError("enrol_rate has no effect without enrol; leave it out")
        if (scoring.adapt or mixed or neutral) and not self.classes:
            raise EmemeError("adaptation has no effect, since this model gives numbers only; leave it out")
        pipelines = Pipelines(self.pipeline(unit, scoring))
        for speaker, recording in neutral.items():
            spans = self._enrolment_spans(open_audio(recording, scoring.enrol_rate, "enrol_neutral"))
            pipelines.to_enrol(speaker).enrol(spans, self._neutral_column())
        for speaker, recording in mixed.items():
            pipelines.to_enrol(speaker).enrol(self._enrolment_spans(open_audio(recording, scoring.enrol_rate, "enrol")))
        return pipelines

    def _neutral_column(self) -> int:
        name = neutral_class(self.classes)
        if name is None:
            raise EmemeError(f"neutral speech cannot be enrolled, since this model has only {', '.join(self.classes)}")
        return self.classes.index(name)

    def _enrolment_spans(self, audio: Audio) -> Spans:
        recording = Recording(audio)
        speech = unit_named(LIVE_DEFAULT).find_spans(recording, 0, len(audio) / RATE, self.settings)
        speech = speech[recording.speech.is_in(speech)]
        if not len(speech):
            raise EmemeError(f"{audio.name}: has no speech to adapt to; enrol with another recording")
        # Features such as the range grow with a unit's length, so they are compared at the length of training.
        if length := unit_named(self.unit).length:
            speech = np.vstack([start + sliding_windows(end - start, length, length) for start, end in speech])
        return Spans.of(recording, speech)

    def _warm_up(self, unit: str) -> None:
        """Load the kernels and the encoder now, not while a stream's first unit waits."""
        list(unit_named(unit).segment(Recording(tone()), self.settings))
        self.pipeline(unit).warm_up()

    def _note_if_unmeasured(self, unit: str) -> None:
        scores = self.card.get("scores") or self.card.get("dimensions", [])
        measured = sorted({score["test_unit"] for score in scores})
        if measured and unit_name(unit) not in (self.unit, *measured):
            note(f"this model was not measured on {unit} units; its card's scores are for {', '.join(measured)}")


def _by_speaker(enrolment: Enrolment | None) -> dict[str | None, AudioLike]:
    """Return an enrolment's recordings. That of the only speaker is under None."""
    if enrolment is None:
        return {}
    if isinstance(enrolment, Mapping) and "sampling_rate" not in enrolment:  # which a Hugging Face record has
        return dict(enrolment.items())
    return {None: enrolment}
