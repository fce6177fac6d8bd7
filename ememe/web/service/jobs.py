"""What the workers do, through the same calls as `ememe predict` and `ememe listen`."""

import io
import json
from contextlib import redirect_stderr
from dataclasses import dataclass, field
from typing import IO, NamedTuple

import numpy as np

from ememe.audio import RATE, AudioFile, TooLong
from ememe.recognition.recognizer import Recognizer, ScoringOptions
from ememe.recognition.results import Result
from ememe.recognition.stream import Stream
from ememe.recognition.summary import summarise
from ememe.recognition.words import WordSource
from ememe.segmenters.speakers import SpeakerFinder
from ememe.web.limits import Refusal
from ememe.web.pages import as_base64
from ememe.web.service.options import StreamOptions, UploadOptions
from ememe.web.timeline import as_mp3, describe_recording, heard_audio


class Prediction(NamedTuple):
    body: bytes  # JSON, which the worker writes so that a long one holds up no other caller
    notes: list[str]  # what the command would have said on standard error


@dataclass
class Jobs:
    recognizer: Recognizer
    max_seconds: float
    _streams: dict[int, Stream] = field(default_factory=dict)

    def warm_up(self) -> None:
        """Load the networks and kernels now, and not while the first caller waits."""
        if not self.recognizer.featurizer.needs_words:
            with redirect_stderr(io.StringIO()):
                self.recognizer.stream(RATE).feed(np.zeros(RATE, np.int16))

    def predict(self, options: UploadOptions, file: IO[bytes]) -> Prediction:
        # A note is the caller's, and holds their text, which must not reach the server's terminal.
        with redirect_stderr(io.StringIO()) as said:
            try:
                audio = AudioFile.from_spool(file, options.name or "the upload", self.max_seconds)
                answer = self._answer(options, audio)
            except TooLong as error:
                raise Refusal(413, f"{error}; send it in parts") from None
        notes = [line.removeprefix("note: ") for line in said.getvalue().splitlines() if line.startswith("note: ")]
        return Prediction(json.dumps(answer).encode(), notes)

    def _answer(self, options: UploadOptions, audio: AudioFile) -> dict[str, object]:
        classes, targets = self.recognizer.classes, self.recognizer.targets
        scoring = ScoringOptions(options.priors, options.adapt)
        word_source = WordSource(options.text, language=options.language)
        speaker_finder = SpeakerFinder(options.channels)
        predictor = self.recognizer.predictor(options.unit, scoring, word_source, options.min_score, speaker_finder)
        results = predictor.timeline(audio, options.name)
        files = [options.name] if options.name else []
        answer: dict[str, object] = {"results": results, "summary": summarise(results, files, classes, targets)}
        if options.timeline:
            heard = heard_audio(audio, options.channels)
            sound = as_base64(as_mp3(heard))
            answer["timeline"] = describe_recording(heard, results, classes, targets) | {"sound": sound}
        return answer

    def open_stream(self, key: int, options: StreamOptions) -> None:
        with redirect_stderr(io.StringIO()):
            self._streams[key] = self.recognizer.stream(**dict(options))

    def feed(self, key: int, samples: bytes) -> list[Result]:
        return self._stream(key).feed(samples)

    def end_stream(self, key: int) -> list[Result]:
        return self._stream(key).close()

    def forget_stream(self, key: int) -> None:
        self._streams.pop(key, None)

    def _stream(self, key: int) -> Stream:
        if key not in self._streams:
            raise Refusal(500, "the process that held this stream crashed; open another stream")
        return self._streams[key]
