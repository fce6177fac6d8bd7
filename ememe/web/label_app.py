"""The server of `ememe label`: the session, which knows the clips and the classes, and then its routes.

A request names a clip by its id, never by a path, and with the label that its page believes it to have.
"""

import io
import os
import shlex
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from typing import Annotated

import numpy as np
import soundfile
from fastapi import FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, NonNegativeInt, ValidationError

from ememe.audio import RATE, AudioArray, AudioFile
from ememe.errors import EmemeError
from ememe.formats.cells import label_key, tidy
from ememe.formats.drawing import class_colours
from ememe.formats.tables import channel_name, corpus_speaker, path_in_table
from ememe.web.label_clips import Clip, ClipFinder, Order
from ememe.web.label_history import Row, real_path
from ememe.web.label_table import SKIPPED, LabelTable
from ememe.web.limits import Refusal
from ememe.web.pages import LABELLING, as_base64, describe_recording, listening_gain
from ememe.web.responses import application, body_pieces, json_response

MAX_ANSWER_BYTES = 4096
MAX_CLASS_LENGTH = 60
CLIP_PEAK_RATE = 400  # a clip is seen from close up
LONGEST_PLAYED = 60  # seconds of a row in the user's own table
OPEN_RECORDINGS = 8  # a compressed one is decoded whole when it is opened

_open_recording = lru_cache(OPEN_RECORDINGS)(AudioFile)


def class_name(typed: str) -> str:
    """Return a typed name tidied, or refuse it."""
    name = tidy(typed)
    if not 0 < len(name) <= MAX_CLASS_LENGTH or not name.isprintable() or label_key(name) == SKIPPED:
        raise EmemeError(f"{typed[:100]!r} is no name for a class; type 1 to {MAX_CLASS_LENGTH} letters")
    return name


def training_command(table: LabelTable) -> str:
    return f"egs/custom/run.sh --corpus {shlex.quote(str(table.path))} --start-from ready --work-dir my_run"


class Session:
    """The state of labelling. The table alone says what is done, also after a restart or an edit."""

    def __init__(self, table: LabelTable, finder: ClipFinder, given: list[str], usual: Sequence[str]) -> None:
        """The classes keep their keys from the last run, unless others are `given`. At first they are the `usual`."""
        self._table = table
        self._finder = finder
        self._clips: list[Clip] = []
        self._numbers: dict[str, int] = {}  # of the clips, by their ids
        self._is_done = np.zeros(0, bool)
        self._order = Order()
        self._offers: dict[str, int] = {}  # the clip that each page was given
        self._history = history = table.history
        if given and given != history.given_classes:
            history.classes, history.given_classes = [], given
        if not history.classes:
            for name in given or usual:
                self._known_class(name)

    def check_has_clips(self) -> None:
        """Refuse to go on if all recordings have been read, and none gave a clip."""
        self._catch_up()
        if not self._clips and self._finder.files_read == self._finder.files:
            raise EmemeError("there is nothing to label: no speech was found in any recording that could be read")

    def state(self, page: str = "", listed: int = 0) -> dict[str, object]:
        """Describe all that a page shows: its next clip, the classes, and the `listed` latest answers."""
        self._catch_up()
        number = self._offer(page)
        counts = self._table.counts()
        skipped = counts.pop(SKIPPED, 0)
        counts_by_class = {self._known_class(label): count for label, count in counts.items()}
        latest = islice((row for row in reversed(self._table.rows) if row.label), listed)
        return {
            "clip": None if number is None else _described(self._row_of(self._clips[number])),
            "classes": [
                {
                    "name": name,
                    "place": self._history.classes.index(name),
                    "colour": colour,
                    "count": counts_by_class.get(name, 0),
                }
                for name, colour in class_colours(filter(None, self._history.classes)).items()
            ],
            "answers": [_described(row) for row in latest],
            "skipped": skipped,
            "restored": [_described(row) | {"label": label} for row, _, label in self._table.restored.missing],
            "overruled": [_described(row) | {"label": label} for row, _, label in self._table.restored.overruled],
            "left": int(np.count_nonzero(~self._is_done)),
            "files": self._finder.files,
            "filesRead": self._finder.files_read,
            "filesFailed": self._finder.files_failed,
        }

    def row(self, clip_id: str) -> Row:
        """Return a clip's row in the table, or the one without a label that it would get."""
        self._catch_up()
        if row := self._table.find(clip_id):
            return row
        if clip_id in self._numbers:
            return self._row_of(self._clips[self._numbers[clip_id]])
        if self._finder.files_read < self._finder.files:
            raise Refusal(503, "this clip has not been found again since the restart; try again in a moment")
        raise Refusal(404, "this clip is neither in the recordings nor in the table any more")

    def relabel(self, clip_id: str, was: str, label: str) -> str:
        """Give a clip another label if it still has the label `was`. Either is empty for none. Return it as saved."""
        row = self.row(clip_id)
        if row.label != was:
            now = "was skipped" if row.label == SKIPPED else f"has the answer {row.label}" if row.label else "has none"
            raise Refusal(409, f"another page or an editor changed this clip's answer, and it now {now}")
        if not was and clip_id in self._numbers and self._is_done[self._numbers[clip_id]]:
            raise Refusal(409, "another row of the table now covers this clip")
        if label == was:
            return label
        classes = list(self._history.classes)
        if label not in ("", SKIPPED):
            label = self._known_class(label)
        try:
            self._table.relabel(row, label)
        except EmemeError, OSError:
            self._history.classes = classes  # a new one counts only with its first answer
            raise
        if not label:
            self._is_done = self._are_done(self._clips)
        elif clip_id in self._numbers:
            self._is_done[self._numbers[clip_id]] = True
        return label

    def remove_class(self, name: str) -> None:
        """Take an unused class away. Its key stays free, so that no other changes its meaning."""
        self._catch_up()
        if label_key(name) in map(label_key, self._table.counts()):
            raise Refusal(409, f"the class {name} is in use; change its answers first")
        self._history.classes = [None if each == name else each for each in self._history.classes]
        self._table.save_history()

    def _known_class(self, name: str) -> str:
        """Return a class as it was first spelled, and add it if it is new."""
        for known in filter(None, self._history.classes):
            if label_key(known) == label_key(name):
                return known
        self._history.classes.append(name)
        return name

    def _offer(self, page: str) -> int | None:
        """Number a page's clip, which stays until it is done. While there are enough, no two pages get the same."""
        self._offers = {owner: number for owner, number in self._offers.items() if not self._is_done[number]}
        if page not in self._offers and not self._is_done.all():
            is_taken = self._is_done.copy()
            is_taken[list(self._offers.values())] = True
            self._offers[page] = self._order.next(self._is_done if is_taken.all() else is_taken)
        return self._offers.get(page)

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
                labelled[real_path(row.file)].append(row)

        def is_done(clip: Clip) -> bool:
            return any(row.covers(clip.channel, clip.start, clip.end) for row in labelled[real_path(clip.file)])

        return np.array([is_done(clip) for clip in clips], bool)

    def _row_of(self, clip: Clip) -> Row:
        """Make a clip's row. If the user has named the one person of its file or channel, that name holds."""
        channel = channel_name(clip.channel) if clip.channel >= 0 else ""
        own = (row for row in self._table.rows if real_path(row.file) == real_path(clip.file))
        named = {row.speaker for row in own if row.speaker and row.channel == channel}
        if len(named) == 1 and clip.speaker in ("", channel):
            speaker = named.pop()
        else:
            speaker = corpus_speaker(path_in_table(clip.file, self._table.path), clip.speaker)
        return Row(clip.file, speaker, channel, *clip.times, label="")


def _described(row: Row) -> dict[str, object]:
    name, start, end = os.path.basename(row.file), row.start, row.end
    return {"id": row.id, "name": name, "channel": row.channel, "start": start, "end": end, "label": row.label}


def _with_sound(row: Row) -> dict[str, object]:
    recording = _open_recording(row.file)
    start = round((row.start or 0) * RATE)
    stop = min(len(recording), start + LONGEST_PLAYED * RATE, round(row.end * RATE) if row.end else len(recording))
    if stop <= start or row.channel_number >= recording.channels:
        raise EmemeError(f"{row.file}: has no audio at the time and on the channel that the table names")
    audio = AudioArray(samples := recording.read(start, stop, row.channel_number), RATE, row.file)
    wav = io.BytesIO()
    soundfile.write(wav, listening_gain(audio) * samples, RATE, "PCM_16", format="WAV")
    waveform = describe_recording(audio, peak_rate=CLIP_PEAK_RATE)
    return {"clip": _described(row), "recording": waveform, "sound": as_base64(wav.getvalue())}


class View(BaseModel):
    page: str = ""  # a name that the page has made up for itself
    listed: NonNegativeInt = 0


class PostedRemoval(BaseModel):
    clip: str  # its id
    was: str = ""


class PostedAnswer(PostedRemoval):
    label: str | None  # None skips the clip


class PostedClass(BaseModel):
    name: str


def labelling_app(session: Session, table: LabelTable) -> FastAPI:
    """Make the application. Its routes are all async, so that only one thread touches the session."""
    data = {"table": str(table.path), "command": training_command(table), "skipped": SKIPPED}
    html = LABELLING.html("ememe label", data)
    app = application("ememe label", "What the labelling page calls.")

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return HTMLResponse(html)

    @app.get("/state")
    async def state(view: Annotated[View, Query()]) -> Response:
        return json_response(session.state(view.page, view.listed))

    @app.get("/clips/{clip_id}")
    async def clip(clip_id: str) -> Response:
        return json_response(await run_in_threadpool(_with_sound, session.row(clip_id)))

    @app.post("/answer")
    async def answer(request: Request, view: Annotated[View, Query()]) -> Response:
        given = await _read(request, PostedAnswer)
        saved = session.relabel(given.clip, given.was, SKIPPED if given.label is None else class_name(given.label))
        return json_response(session.state(view.page, view.listed) | {"saved": saved})

    @app.post("/remove-answer")
    async def remove_answer(request: Request, view: Annotated[View, Query()]) -> Response:
        given = await _read(request, PostedRemoval)
        saved = session.relabel(given.clip, given.was, "")
        return json_response(session.state(view.page, view.listed) | {"saved": saved})

    @app.post("/remove-class")
    async def remove_class(request: Request, view: Annotated[View, Query()]) -> Response:
        session.remove_class((await _read(request, PostedClass)).name)
        return json_response(session.state(view.page, view.listed))

    return app


async def _read[Posted: BaseModel](request: Request, shape: type[Posted]) -> Posted:
    """Read the request's JSON. FastAPI's own reading would wait for ever for a body that stalls."""
    pieces = [piece async for piece in body_pieces(request, MAX_ANSWER_BYTES, "the answer is too long")]
    try:
        return shape.model_validate_json(b"".join(pieces))
    except ValidationError:
        raise EmemeError(f"the body should be JSON with {', '.join(shape.model_fields)}") from None
