"""Reading the JSON of Whisper and WhisperX: segments, perhaps with timed words and speakers."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ememe.errors import EmemeError
from ememe.formats.cues import Cue
from ememe.formats.text import read_text


def read_whisper(path: Path) -> list[Cue]:
    """Read a cue for each word, or for each segment that lists no words."""
    try:
        document = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise EmemeError(f"{path}: is no valid JSON ({error})") from None
    segments = document.get("segments") if isinstance(document, dict) else document
    if not isinstance(segments, list):
        raise EmemeError(
            f'{path}: is no JSON of Whisper or WhisperX, which has a list of "segments"; give its SRT or WebVTT instead'
        )
    cues: list[Cue] = []
    for number, segment in enumerate(segments, 1):
        try:
            cues += _cues(segment)
        except AttributeError, KeyError, TypeError, ValueError:
            raise EmemeError(
                f'{path}: segment {number} should have "text", and "start" and "end" in seconds, as those of Whisper'
                f" and WhisperX do, but is {json.dumps(segment, ensure_ascii=False)[:80]}"
            ) from None
    return cues


def _cues(segment: Any) -> list[Cue]:
    times = _times(segment)
    if not times:
        raise ValueError(segment)
    start, end = times
    text, speaker = segment["text"].strip(), _speaker(segment, "")
    words = segment.get("words")
    if not words:
        return [Cue(start, end, "\n" + text, speaker)] if text else []
    cues = []
    untimed = ""  # WhisperX cannot align numbers, so they get the time between their neighbours
    for word, written in zip(words, _spaced_as_in(text, [word["word"].strip() for word in words])):
        if not (times := _times(word)):
            untimed += written
            continue
        if untimed:
            cues.append(Cue(min(start, times[0]), times[0], untimed, speaker))
        speaker = _speaker(word, _speaker(segment, speaker))
        cues.append(Cue(*times, written, speaker, is_timed_word=True))
        start, untimed = times[1], ""
    cues.append(Cue(start, max(start, end), untimed, speaker))
    return [cue for cue in cues if cue.text.strip()]


def _times(record: Any) -> tuple[float, float] | None:
    start, end = (math.nan if record.get(key) is None else float(record[key]) for key in ("start", "end"))
    return (max(start, 0.0), max(start, end, 0.0)) if math.isfinite(start + end) else None


def _speaker(record: Any, default: str) -> str:
    return default if record.get("speaker") is None else str(record["speaker"]).strip()


def _spaced_as_in(text: str, words: list[str]) -> Iterator[str]:
    """Give each word the space that it has in its segment's text. `10,000` may be two words, or in Japanese six."""
    position = 0
    for word in words:
        found = text.find(word, position)
        if found < 0 or not position:
            yield "\n" + word
        else:
            yield word if found == position else " " + word
        if found >= 0:
            position = found + len(word)
