"""The timeline of a whole recording, in any unit."""

import os
from collections.abc import Sequence
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ememe.annotation import TURN_PAUSE
from ememe.audio import RATE, Audio, AudioLike, is_batch, read_blocks
from ememe.errors import EmemeError
from ememe.formats.ctm import read_ctm
from ememe.formats.textgrid import Interval, read_textgrid
from ememe.inputs import inputs
from ememe.recognition.episodes import find_episodes
from ememe.recognition.judge import Judge, Result
from ememe.recognition.recognizer import Recognizer
from ememe.recognition.stream import Stream, note_unmeasured
from ememe.segmentation.fixed import sliding_windows
from ememe.segmentation.vad import detect_speech
from ememe.units import names
from ememe.units.episodes import stretch


class Predictor:
    """`text` is a transcript to align, and `words` a CTM or TextGrid. With neither, needed words are transcribed."""

    def __init__(
        self,
        recognizer: Recognizer,
        unit: str | None = None,
        text: str | None = None,
        words: str | os.PathLike | None = None,
        language: str | None = None,
        aligner: str | None = None,
        **choices: Any,
    ) -> None:
        # A vocabulary is in its corpus's language. Otherwise Whisper finds out which is spoken.
        self._language = language or recognizer.language * recognizer.uses_words
        self._word_settings = recognizer.settings | ({"words.aligner": aligner} if aligner else {})
        self.recognizer, self.unit = recognizer, names.checked(unit or recognizer.unit)
        self.text, self.words_file, self.judge = text, words, Judge(recognizer, **choices)
        self._read_ctm = cache(read_ctm)
        if self.unit == "ememe":
            raise EmemeError("ememe units are cut with reference labels; use the unit episode to find them in audio")
        if self.unit == "episode" and recognizer.uses_words:
            raise EmemeError("episodes need a model without bow; use the unit chunk or pause")
        note_unmeasured(recognizer, self.unit)

    @property
    def gives_text(self) -> bool:
        return self.unit in names.WORD_UNITS or self.recognizer.uses_words

    def timeline(self, audio: Audio, name: str | None) -> list[Result]:
        judge = deepcopy(self.judge, {id(self.recognizer): self.recognizer})  # each recording adapts on its own
        if self.unit == "episode":
            results = self._episodes(judge, audio, name)
        elif self.gives_text:
            from ememe.recognition.spoken import spoken_units  # brings pandas

            needs_times = self.unit != "utterance" or self.text is None
            results = spoken_units(judge, audio, self.unit, self._words(audio, name) if needs_times else [], self.text)
        elif names.is_live(self.unit):
            stream = Stream(judge, RATE, self.unit, join=True)
            results = [result for block in read_blocks(audio) for result in stream.feed(block)] + stream.close()
        else:
            spans = _turns(audio) if self.unit == "turn" else np.array([[0, len(audio) / RATE]])
            results = judge.results(spans, judge.log_probabilities(audio, spans))
        return [Result({"file": name, **result}) for result in results] if name else results

    def _words(self, audio: Audio, name: str | None) -> list[Interval]:
        if not self.words_file:
            from ememe.words.finding import find_words  # brings transformers

            return find_words(audio, 0, len(audio) / RATE, self.text, self._language, self._word_settings)
        path = Path(self.words_file)
        if path.suffix.lower() == ".textgrid":
            found, keys = read_textgrid(path), ["words", "word"]
        else:
            found = self._read_ctm(path)
            keys = [name, Path(name).name, Path(name).stem] if name else list(found)[: len(found) == 1]
        words = next((found[key] for key in keys if key in found), None)
        if words is None:
            raise EmemeError(
                f"{path}: has {', '.join(list(found)[:5])}, but no words for {keys[-1] if keys else 'this'}"
            )
        if late := [word for word in words if word[0] >= len(audio) / RATE]:
            raise EmemeError(f"{path}: {late[0][2]!r} at {late[0][0]} s lies after the end of {audio.name}")
        return words

    def _episodes(self, judge: Judge, audio: Audio, name: str | None) -> list[Result]:
        settings = self.recognizer.settings
        words = np.zeros((0, 2))
        if self.words_file or self.text:
            from ememe.words.placing import spoken_words  # brings pandas

            words = np.array([(w["start"], w["end"]) for w in spoken_words(self._words(audio, name))]).reshape(-1, 2)
        results = []
        for start, end in _turns(audio):
            windows = start + sliding_windows(end - start, settings["episode.window"], settings["episode.hop"])
            turn = stretch(audio, start, end, windows, judge.log_probabilities(audio, windows))
            inside = words[(words[:, 1] > start) & (words[:, 0] < end)]
            results += judge.results(*find_episodes(judge, audio, turn, inside))
        return results


def _turns(audio: Audio) -> np.ndarray:
    """Speech between pauses of a second or more."""
    speech = detect_speech(audio, 0, len(audio) / RATE, TURN_PAUSE, 60)
    breaks = np.flatnonzero(speech[1:, 0] - speech[:-1, 1] >= TURN_PAUSE)
    return np.column_stack([speech[[0, *breaks + 1], 0], speech[[*breaks, -1], 1]]) if len(speech) else speech


def predict(
    recognizer: Recognizer,
    audio: AudioLike | Sequence[AudioLike],
    unit: str | None = None,
    rate: float | None = None,
    allow_pipes: bool = False,
    **options: Any,
) -> list[Result]:
    predictor = Predictor(recognizer, unit, **options)
    items: Sequence = audio if is_batch(audio) else [audio]  # type: ignore[assignment]
    return [
        result for item in inputs(items, rate, allow_pipes) for result in predictor.timeline(item.open(), item.name)
    ]
