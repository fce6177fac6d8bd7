"""The server of `ememe label`: the session, which knows what is done and what can be undone, and then its routes.

A request names a clip only by its id, never by a path.
"""

import io
import os
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import soundfile
from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ValidationError

from ememe.audio import RATE, AudioArray, AudioFile
from ememe.errors import EmemeError
from ememe.formats.cells import label_key, tidy
from ememe.formats.drawing import class_colours
from ememe.formats.tables import channel_name, channel_of, corpus_speaker, path_in_table
from ememe.web.label_clips import Clip, ClipFinder, Order
from ememe.web.label_table import SKIPPED, LabelTable, Row
from ememe.web.limits import Refusal
from ememe.web.pages import LABELLING, as_base64, describe_recording, listening_gain
from ememe.web.responses import application, body_pieces, json_response

MAX_ANSWER_BYTES = 4096
MAX_CLASS_LENGTH = 60
CLIP_PEAK_RATE = 400  # a clip is seen from close up
OPEN_RECORDINGS = 8  # a compressed one is decoded whole when it is opened

_open_recording = lru_cache(OPEN_RECORDINGS)(AudioFile)
_real_path = cache(os.path.realpath)  # the table may reach a file by another name


class Answer(NamedTuple):
    clip: Clip
    label: str | None  # None for a clip that was skipped
    line: bytes  # in the table


def class_name(typed: str) -> str:
    """Return a typed name tidied, or refuse it."""
    name = tidy(typed)
    if not 0 < len(name) <= MAX_CLASS_LENGTH or not name.isprintable() or label_key(name) == SKIPPED:
        raise EmemeError(f"{typed[:100]!r} is no name for a class; type 1 to {MAX_CLASS_LENGTH} letters")
    return name


class Session:
    """The state of labelling.

    The table alone says what is done, so a restart, an editor or a second session needs no other record.
    """

    def __init__(self, table: LabelTable, finder: ClipFinder, classes: Sequence[str]) -> None:
        self._table = table
        self._finder = finder
        self._classes: dict[str, str] = {}  # by their keys; none is ever removed, so that no key changes its meaning
        self._clips: list[Clip] = []
        self._numbers: dict[str, int] = {}  # of the clips, by their ids
        self._is_done = np.zeros(0, bool)
        self._order = Order()
        self._current: int | None = None
        self._answers: list[Answer] = []
        for name in classes:
            self._known_class(name)

    def check_has_clips(self) -> None:
        """Refuse to go on if all recordings have been read, and none gave a clip."""
        self._catch_up()
        if not self._clips and self._finder.files_read == self._finder.files:
            raise EmemeError("there is nothing to label: no speech was found in these recordings")

    def clip(self, clip_id: str) -> Clip:
        if clip_id not in self._numbers:
            raise Refusal(404, "there is no such clip; reload the page")
        return self._clips[self._numbers[clip_id]]

    def state(self) -> dict[str, object]:
        """Describe all that the page shows."""
        self._catch_up()
        if self._current is None or self._is_done[self._current]:
            self._current = self._order.next(self._is_done)
        counts = self._table.counts()
        skipped = counts.pop(SKIPPED, 0)
        counts_by_class = {self._known_class(label): count for label, count in counts.items()}
        return {
            "clip": None if self._current is None else _clip_state(self._clips[self._current]),
            "classes": [
                {"name": name, "colour": colour, "count": counts_by_class.get(name, 0)}
                for name, colour in class_colours(self._classes.values()).items()
            ],
            "last": {"label": self._answers[-1].label} if self._answers else None,
            "skipped": skipped,
            "left": int(np.count_nonzero(~self._is_done)),
            "files": self._finder.files,
            "filesRead": self._finder.files_read,
            "filesFailed": self._finder.files_failed,
            "table": str(self._table.path),
        }

    def answer(self, clip_id: str, label: str | None) -> None:
        """Label a clip, or with None skip it. A clip that is done keeps its first answer."""
        self._catch_up()
        clip = self.clip(clip_id)
        if self._is_done[self._numbers[clip_id]]:
            raise Refusal(409, "this clip has an answer already, perhaps from another page")
        if label is not None:
            label = self._known_class(class_name(label))
        line = self._table.add(self._row(clip, label or SKIPPED))
        self._is_done[self._numbers[clip_id]] = True
        self._answers.append(Answer(clip, label, line))

    def undo(self) -> None:
        """Take back this session's last answer, and offer its clip again."""
        if not self._answers:
            raise Refusal(409, "there is nothing to undo; earlier answers can be changed in the table")
        answer = self._answers[-1]
        was_there = self._table.remove(answer.line)
        self._answers.pop()  # only now, so that it can be tried again if the table was locked
        if not was_there:
            raise EmemeError(f"{self._table.path}: has been edited since that answer; remove its row there")
        self._current = self._numbers[answer.clip.id]

    def _known_class(self, name: str) -> str:
        """Return a class as it was first spelled, and add it if it is new."""
        return self._classes.setdefault(label_key(name), name)

    def _catch_up(self) -> None:
        """Take in what was changed in the table, and the clips that were found meanwhile."""
        if self._table.refresh():
            self._is_done = self._are_done(self._clips)
        found = {clip.id: clip for clip in self._finder.take() if clip.id not in self._numbers}
        if clips := list(found.values()):
            self._numbers |= {clip_id: len(self._clips) + number for number, clip_id in enumerate(found)}
            self._clips += clips
            self._is_done = np.append(self._is_done, self._are_done(clips))
            speakers = [corpus_speaker(clip.file, clip.speaker) for clip in clips]
            self._order.add(speakers, np.array([clip.scores for clip in clips]))

    def _are_done(self, clips: list[Clip]) -> np.ndarray:
        labelled = defaultdict(list)
        for row in self._table.rows:
            if row.label:
                labelled[_real_path(row.file)].append(row)
        return np.array([any(_covers(row, clip) for row in labelled[_real_path(clip.file)]) for clip in clips], bool)

    def _row(self, clip: Clip, label: str) -> Row:
        channel = _channel_name(clip)
        if clip.is_whole_file:
            return Row(clip.file, self._speaker_of(clip), channel, None, None, label)
        return Row(clip.file, self._speaker_of(clip), channel, clip.start, clip.end, label)

    def _speaker_of(self, clip: Clip) -> str:
        """Name the clip's speaker. If the user has named the one person of this file or channel, that name holds."""
        own = (row for row in self._table.rows if _real_path(row.file) == _real_path(clip.file))
        named = {row.speaker for row in own if row.speaker and row.channel == _channel_name(clip)}
        if len(named) == 1 and clip.speaker in ("", _channel_name(clip)):
            return named.pop()
        return corpus_speaker(path_in_table(clip.file, self._table.path), clip.speaker)


def _channel_name(clip: Clip) -> str:
    return channel_name(clip.channel) if clip.channel >= 0 else ""


def _covers(row: Row, clip: Clip) -> bool:
    """Tell whether a row has half of a clip, or lies half inside it. Training refuses two labels for such spans."""
    if row.start is not None and row.end is not None:
        if row.end <= clip.start or clip.end <= row.start:  # nearly all pairs, so this comes first
            return False
        shared = min(row.end, clip.end) - max(row.start, clip.start)
        if shared < min(row.end - row.start, clip.end - clip.start) / 2:
            return False
    channel = channel_of(row.channel or row.speaker)  # `ememe predict` names the channel as the speaker
    return channel < 0 or clip.channel in (-1, channel)


def _clip_state(clip: Clip) -> dict[str, object]:
    name = os.path.basename(clip.file)
    return {"id": clip.id, "name": name, "speaker": clip.speaker, "start": clip.start, "end": clip.end}


class PostedAnswer(BaseModel):
    clip: str  # its id
    label: str | None  # None skips it


def labelling_app(session: Session) -> FastAPI:
    """Make the application. Its routes are all async, so that only one thread touches the session."""
    html = LABELLING.html("ememe label", {})
    app = application("ememe label", "What the labelling page calls.")

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return HTMLResponse(html)

    @app.get("/state")
    async def state() -> Response:
        return json_response(session.state())

    @app.get("/clips/{clip_id}")
    async def clip(clip_id: str) -> Response:
        return json_response(await run_in_threadpool(_waveform_and_sound, session.clip(clip_id)))

    @app.post("/answer")
    async def answer(request: Request) -> Response:
        given = await _read_answer(request)
        session.answer(given.clip, given.label)
        return json_response(session.state())

    @app.post("/undo")
    async def undo() -> Response:
        session.undo()
        return json_response(session.state())

    return app


async def _read_answer(request: Request) -> PostedAnswer:
    """Read the request's JSON. FastAPI's own reading would wait for ever for a body that stalls."""
    pieces = [piece async for piece in body_pieces(request, MAX_ANSWER_BYTES, "the answer is too long")]
    try:
        return PostedAnswer.model_validate_json(b"".join(pieces))
    except ValidationError:
        example = '{"clip": "ID", "label": "anger"}'
        raise EmemeError(f"an answer is JSON such as {example}, with the label null to skip") from None


def _waveform_and_sound(clip: Clip) -> dict[str, object]:
    samples = _open_recording(clip.file).read(round(clip.start * RATE), round(clip.end * RATE), clip.channel)
    audio = AudioArray(samples, RATE, clip.file)
    wav = io.BytesIO()
    soundfile.write(wav, listening_gain(audio) * samples, RATE, "PCM_16", format="WAV")
    return describe_recording(audio, peak_rate=CLIP_PEAK_RATE) | {"sound": as_base64(wav.getvalue())}
