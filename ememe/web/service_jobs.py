"""The options that a query may hold, and what a worker does with them, through the calls of `predict` and `listen`.

No option may name a file or a model on the server.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import IO, Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, FiniteFloat, WithJsonSchema, model_validator

from ememe.audio import RATE, AudioFile, TooLong
from ememe.errors import EmemeError, collected_notes, unknown
from ememe.formats.tables import csv_rows
from ememe.formats.timelines import TimelineTable, as_text
from ememe.recognition.recognizer import Recognizer, ScoringOptions
from ememe.recognition.results import Result
from ememe.recognition.stream import Stream
from ememe.recognition.summary import summarise
from ememe.recognition.words import WordSource
from ememe.segmenters.speakers import AUTO, Choice, SpeakerFinder, checked_choice, checked_count
from ememe.segmenters.units.registry import unit_named
from ememe.settings import parse_priors
from ememe.web.limits import MAX_LIVE_UNIT_SECONDS, MIN_PROVISIONAL_SECONDS, MIN_UNIT_SECONDS, Refusal
from ememe.web.pages import RecordingPage, as_base64
from ememe.web.ranking import ranking_entry

MEDIA_TYPES = {"json": "application/json", "srt": "application/x-subrip; charset=utf-8", "vtt": "text/vtt"}


def _long_enough(unit: str) -> str:
    length = unit_named(unit).length
    if length is not None and length < MIN_UNIT_SECONDS:
        raise ValueError(f"is shorter than this server's limit of {MIN_UNIT_SECONDS} s")
    return unit


def _short_enough(unit: str) -> str:
    length = unit_named(unit).length
    if length is not None and length > MAX_LIVE_UNIT_SECONDS:
        raise ValueError(f"is longer than this server's limit for streams of {MAX_LIVE_UNIT_SECONDS} s")
    return unit


def _seldom_enough(seconds: float) -> float:
    if seconds < MIN_PROVISIONAL_SECONDS:
        raise ValueError(f"is below this server's limit of {MIN_PROVISIONAL_SECONDS} s")
    return seconds


AS_TEXT = WithJsonSchema({"type": "string"})
Unit = Annotated[str, AfterValidator(_long_enough)]
LiveUnit = Annotated[Unit, AfterValidator(_short_enough)]
Channels = Annotated[Choice, BeforeValidator(checked_choice), AS_TEXT]
SpeakerCount = Annotated[int | str, BeforeValidator(checked_count), AS_TEXT]
Priors = Annotated[dict[str, float], BeforeValidator(parse_priors), AS_TEXT]
Interval = Annotated[FiniteFloat, AfterValidator(_seldom_enough)]
Switch = Annotated[bool, BeforeValidator(lambda text: True if text == "" else text)]  # `?adapt` alone turns it on


class Options(BaseModel):
    """What uploads and streams share."""

    channels: Channels = Field(AUTO, description="auto, each, mix, or a channel's number from 0.")
    priors: Priors | None = Field(None, description="How common classes are, such as neutral=0.8,anger=0.1.")
    min_score: FiniteFloat = Field(0.0, description="Give no label where the best probability is lower.")
    adapt: Switch = Field(False, description="Adapt to each speaker as their speech comes in.")

    @model_validator(mode="before")
    @classmethod
    def _check_names(cls, query: dict[str, Any]) -> dict[str, Any]:
        """Names may be spelled as the command's, such as min-score. The token is the guard's."""
        values = {}
        for typed, text in query.items():
            name = typed.replace("-", "_")
            if name not in cls.model_fields and name != "token":
                raise unknown("option", typed, cls.model_fields)
            values[name] = text
        return values


class UploadOptions(Options):
    unit: Unit | None = Field(None, description="Such as episode, vad, fixed2 or utterance. Default: the model's.")
    speakers: SpeakerCount | None = Field(None, description="How many speak, or auto, to tell them apart by voice.")
    transcribe: Switch = Field(False, description="Give each result its words as `text`, from Whisper.")
    text: str | None = Field(None, description="The transcript, for units and models that use words.")
    language: str | None = Field(None, description="Of speech that is transcribed, such as english.")
    name: str | None = Field(None, description="Comes back as `file`. Audio without a header needs its suffix.")
    timeline: Switch = Field(False, description="Also answer with all that the page shows, plays and saves.")
    format: Literal["json", "srt", "vtt"] = Field("json", description="srt and vtt answer with subtitles.")


class StreamOptions(Options):
    """Each but `progress` is an argument of `Recognizer.stream`."""

    rate: FiniteFloat | None = Field(None, description="The sample rate, in Hz. Raw samples need it.")
    encoding: str | None = Field(None, description="Of raw samples: s16le (the default), s16be, f32le, mulaw or alaw.")
    input_channels: int | None = Field(None, description="How many are interleaved in raw samples. Default: 1.")
    unit: LiveUnit | None = Field(None, description="vad, or a fixed length such as fixed2.")
    provisional: Interval | None = Field(None, description="Also label the open unit, every so many seconds.")
    progress: Switch = Field(False, description='Also say how much has been analysed, as {"bytes": 3200}.')


class Prediction(NamedTuple):
    body: bytes  # which the worker writes, so that a long one holds up no other caller
    notes: list[str]  # what the command would have said on standard error
    seconds: float  # of audio


class Heard(NamedTuple):
    """What some of a stream's bytes gave."""

    messages: list[Mapping[str, object]]  # results and notes
    seconds: float  # of audio


@dataclass
class Jobs:
    """The calls that a worker answers. Each worker has a copy, which holds its open streams."""

    recognizer: Recognizer
    max_seconds: float
    _streams: dict[int, Stream] = field(default_factory=dict)

    def warm_up(self) -> None:
        """Load the networks and kernels now, and not while the first caller waits."""
        if not self.recognizer.featurizer.needs_words:
            with collected_notes():
                self.recognizer.stream(RATE).feed(np.zeros(RATE, np.int16))

    def predict(self, options: UploadOptions, name: str, file: IO[bytes]) -> Prediction:
        # A note is the caller's, and holds their text, which must not reach the server's terminal.
        with collected_notes() as notes:
            try:
                audio = AudioFile.from_spool(file, name, self.max_seconds)
                answer = self._answer(options, audio)
            except TooLong as error:
                raise Refusal(413, f"{error}; send it in parts") from None
        return Prediction(answer.encode(), notes, len(audio) / RATE)

    def _answer(self, options: UploadOptions, audio: AudioFile) -> str:
        if options.timeline and options.format != "json":
            raise EmemeError(f"timeline has no effect with format={options.format}; leave it out")
        classes, targets = self.recognizer.classes, self.recognizer.targets
        scoring = ScoringOptions(options.priors, options.adapt)
        word_source = WordSource(options.text, language=options.language, transcribe=options.transcribe)
        speaker_finder = SpeakerFinder(options.channels, options.speakers)
        predictor = self.recognizer.predictor(options.unit, scoring, word_source, options.min_score, speaker_finder)
        results = predictor.timeline(audio, options.name)
        if options.format != "json":
            return as_text(options.format, results, audio.name, len(audio) / RATE)
        names = [options.name] if options.name else []
        answer: dict[str, object] = {"results": results, "summary": summarise(results, names, classes, targets)}
        if options.timeline:
            title = audio.name.rpartition("/")[2]  # a page holds no folder
            page = RecordingPage.make(title, audio, results, classes, targets, options.channels)
            table = TimelineTable(classes, targets, predictor.gives_text)
            named = [Result({**result, "file": audio.name}) for result in results]
            files = {kind: as_text(kind, results, audio.name, len(audio) / RATE) for kind in ("srt", "vtt")}
            answer["timeline"] = {
                "recording": page.recording,
                "sounds": [as_base64(sound) for sound in page.sounds],
                "entry": ranking_entry(audio.name, page.recording),
                "files": files | {"csv": "".join(map(csv_rows, table.rows([named]))), "html": page.head().decode()},
            }
        return json.dumps(answer)

    def open_stream(self, key: int, options: StreamOptions) -> None:
        with collected_notes():
            self._streams[key] = self.recognizer.stream(
                **{name: value for name, value in options if name != "progress"}
            )

    def feed(self, key: int, data: bytes | None) -> Heard:
        """Give a stream more bytes, or end it with None."""
        if (stream := self._streams.get(key)) is None:
            raise Refusal(500, "the process that held this stream crashed; open another stream")
        before = stream.seconds
        try:
            with collected_notes() as notes:
                results = stream.close() if data is None else stream.feed(data)
        except EmemeError as error:
            raise EmemeError(_as_query(str(error))) from None
        return Heard([*results, *({"note": _as_query(text)} for text in notes)], stream.seconds - before)

    def forget_stream(self, key: int) -> None:
        self._streams.pop(key, None)


def _as_query(text: str) -> str:
    """Spell the command's options as a query does."""
    return re.sub(r"--([a-z-]+)", lambda option: option[1].replace("-", "_"), text)
