"""The pages: how they are put together from `static/`, and what their scripts are told of a recording.

A page is one file, and can load nothing from elsewhere.
"""

import base64
import hashlib
import html
import io
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import islice
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from ememe.audio import RATE, Audio, read_blocks
from ememe.audio.containers import with_true_delay
from ememe.audio.recordings import View, peaks
from ememe.formats.drawing import class_colours, ink_on, short_names
from ememe.formats.tables import channel_of
from ememe.recognition.results import Result
from ememe.recognition.summary import summarise
from ememe.segmenters.speakers import Choice

PEAK_RATE = 50  # points of a waveform, a second
MP3_BIT_RATE = 32_000  # which is 14 MB an hour and side
FASTEST_ENCODING = "9"  # of MP3
LOUDEST_PEAK = 0.9  # of the sound that is played
MAX_GAIN = 100.0
SOUND_PIECE_BYTES = 1 << 22  # a browser's strings have a greatest length
DATA_START = b'<script type="application/json" id="data">'  # as in page.html
DATA_WITHIN_LINES = 1000


@dataclass(frozen=True)
class Page:
    """The files in `static/` that a page is made of."""

    bodies: tuple[str, ...]
    scripts: tuple[str, ...]
    calls_server: bool = False

    def html(self, title: str, data: object) -> bytes:
        """Return the page with `data` as its script's DATA. HTML needs no closing tags, so more may be appended."""
        style = _static("style.css")
        script = "\n".join(map(_static, self.scripts))
        text = Template(_static("page.html")).substitute(
            policy=self._policy(style, script),
            title=html.escape(title),
            style=style,
            body="".join(map(_static, self.bodies)),
            data=as_json(data),
            script=script,
        )
        return text.encode(errors="replace")

    def _policy(self, style: str, script: str) -> str:
        """Allow the page's own style and script, and nothing else."""
        rules = ["default-src 'none'", "base-uri 'none'", "form-action 'none'", "img-src data:", "media-src blob:"]
        rules.append(f"style-src {_hash_source(style)}")
        if self.calls_server:  # the microphone's code for the audio thread is a blob
            rules += [f"script-src {_hash_source(script)} blob:", "connect-src 'self'"]
        else:
            rules.append(f"script-src {_hash_source(script)}")
        return "; ".join(rules)


_TIMELINE = ("common.js", "lanes.js", "player.js", "timeline.js")
RECORDING = Page(("recording.html", "viewer.html", "footer.html"), (*_TIMELINE, "viewer.js", "recording.js"))
INDEX = Page(("index.html", "ranking.html", "footer.html"), ("common.js", "ranking.js", "index.js"))
SERVICE = Page(
    ("serve.html", "ranking.html", "viewer.html", "footer.html"),
    (*_TIMELINE, "viewer.js", "ranking.js", "microphone.js", "jobs.js", "serve.js"),
    calls_server=True,
)
LABELLING = Page(("label.html",), (*_TIMELINE, "label.js"), calls_server=True)
TOKEN = Page(("token.html",), ("common.js", "token.js"))


def as_json(data: object) -> str:
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")  # no name can end the element


def as_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


@cache
def _static(name: str) -> str:
    return (files("ememe.web") / "static" / name).read_text("utf-8")


def _hash_source(text: str) -> str:
    return f"'sha256-{as_base64(hashlib.sha256(text.encode()).digest())}'"


def describe_classes(classes: Sequence[str]) -> list[dict[str, str]]:
    """Give each class its colours and its abbreviation."""
    short = short_names(classes)
    return [
        {"name": name, "short": short[name], "colour": colour, "ink": ink_on(colour)}
        for name, colour in class_colours(classes).items()
    ]


def describe_recording(
    audio: Audio,
    results: Sequence[Result] = (),
    classes: Sequence[str] = (),
    targets: Sequence[str] = (),
    peak_rate: int = PEAK_RATE,
) -> dict[str, object]:
    """Describe a recording as timeline.js takes it, with a lane for each speaker in `results`."""
    channels = {result.get("speaker", ""): _channel(audio, result) for result in results} or {"": -1}
    drawn, sides = sorted(set(channels.values())), sides_of(audio, results)
    return {
        "duration": len(audio) / RATE,
        "classes": describe_classes(classes),
        "targets": list(targets),
        "lanes": [
            {"speaker": speaker, "channel": channel, "wave": drawn.index(channel), "side": _place(channel, sides)}
            for speaker, channel in sorted(channels.items())
        ],
        "waves": [_wave(View(audio, channel), peak_rate) for channel in drawn],
        "peakRate": peak_rate,
    }


def _place(channel: int, sides: list[int]) -> int | None:
    return sides.index(channel) if channel in sides else None


def _wave(audio: Audio, peak_rate: int) -> str:
    """Return a byte for each peak. The square root keeps soft speech visible beside a shout."""
    found = peaks(audio, RATE // peak_rate)
    heights = np.sqrt(found / max(found.max(), 1 / MAX_GAIN))
    return as_base64(np.rint(255 * heights).astype(np.uint8).tobytes())


def listening_gain(audio: Audio) -> np.float32:
    """Return the gain that makes a quiet recording easy to hear, and keeps a loud one from clipping."""
    return np.float32(LOUDEST_PEAK / max(peaks(audio, RATE).max(), LOUDEST_PEAK / MAX_GAIN))


def as_mp3(audio: Audio) -> bytes:
    """Compress a recording. Every browser plays MP3, and finds a time in it exactly if the bit rate is constant."""
    import av

    gain = listening_gain(audio)
    file = io.BytesIO()
    with av.open(file, "w", format="mp3") as container:
        options = {"compression_level": FASTEST_ENCODING}
        track = container.add_stream("libmp3lame", RATE, options, layout="mono", format="fltp", bit_rate=MP3_BIT_RATE)
        for samples in read_blocks(audio):
            frame = av.AudioFrame.from_ndarray(gain * samples[None], format="fltp", layout="mono")
            frame.sample_rate = RATE
            container.mux(track.encode(frame))
        container.mux(track.encode(None))
    return with_true_delay(file.getvalue())


def sides_of(audio: Audio, results: Sequence[Result]) -> list[int]:
    """Return the channels that are played each on its own, as the sides of a call. Any other recording has only -1."""
    channels = {_channel(audio, result) for result in results} - {-1}
    return sorted(channels) if len(channels) > 1 else [-1]


def _channel(audio: Audio, result: Result) -> int:
    channel = channel_of(result.get("channel") or result.get("speaker", ""))
    return channel if channel < audio.channels and audio.channels > 1 else -1


@dataclass
class RecordingPage:
    """A recording's own page. It holds `name`, but no path that would tell of the sender's disk."""

    name: str
    recording: dict[str, Any]  # as timeline.js takes it
    sounds: list[bytes]  # an MP3 for each side
    source: str = ""  # by which an index knows two pages of one file
    entry: dict[str, Any] | None = None  # what an index shows of it

    @classmethod
    def make(
        cls, name: str, audio: Audio, results: list[Result], classes: list[str], targets: list[str], channels: Choice
    ) -> RecordingPage:
        if isinstance(channels, int):  # so that the page gives no other channel away
            audio = View(audio, channels)
        rows: list = [{key: value for key, value in result.items() if key != "file"} for result in results]
        recording = describe_recording(audio, rows, classes, targets) | {"results": rows, "summary": summarise(rows)}
        return cls(name, recording, [as_mp3(View(audio, side)) for side in sides_of(audio, rows)])

    def head(self) -> bytes:
        """Return all but the audio, which comes last so that the timeline shows first."""
        data = {"name": self.name, "source": self.source, "entry": self.entry, "recording": self.recording}
        return RECORDING.html(self.name, data)

    def pieces(self) -> Iterator[bytes]:
        yield self.head()
        for side, sound in enumerate(self.sounds):
            for start in range(0, len(sound), SOUND_PIECE_BYTES):
                text = as_base64(sound[start : start + SOUND_PIECE_BYTES])
                yield f'<script type="text/plain" class="sound" data-side="{side}">{text}</script>\n'.encode()


def read_data(path: Path) -> dict[str, Any]:
    """Return the DATA of a saved page, without reading its audio. Any other file has none."""
    with suppress(OSError, ValueError), path.open("rb") as file:
        for line in islice(file, DATA_WITHIN_LINES):
            if line.startswith(DATA_START):
                data = json.loads(line.rstrip().removeprefix(DATA_START).removesuffix(b"</script>"))
                return data if isinstance(data, dict) else {}
    return {}
