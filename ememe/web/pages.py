"""The pages: how they are put together from `static/`, and what their scripts are told of a recording.

A page is one file, and can load nothing from elsewhere.
"""

import base64
import hashlib
import html
import io
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from operator import itemgetter
from string import Template
from urllib.parse import quote

import numpy as np

from ememe.audio import RATE, Audio, read_blocks
from ememe.audio.containers import with_true_delay
from ememe.audio.recordings import View, peaks
from ememe.formats.drawing import class_colours, ink_on, short_names
from ememe.formats.tables import channel_of
from ememe.recognition.classes import anger_class, neutral_class
from ememe.recognition.results import Result
from ememe.recognition.summary import join_episodes, summarise
from ememe.segmenters.speakers import Choice

PEAK_RATE = 50  # points of a waveform, a second
MP3_BIT_RATE = 32_000  # which is 14 MB an hour
FASTEST_ENCODING = "9"  # of MP3
LOUDEST_PEAK = 0.9  # of the sound that is played
MAX_GAIN = 30.0
SOUND_PIECE_BYTES = 1 << 22  # a browser's strings have a greatest length

Moments = dict[str, tuple]  # a speaker, a start and an end, by the text of the index's link to them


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
            data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),  # no name can end the element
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


_TIMELINE = ("common.js", "lanes.js", "timeline.js")
RECORDING = Page(("recording.html", "viewer.html"), (*_TIMELINE, "viewer.js", "recording.js"))
INDEX = Page(("index.html",), ("common.js", "index.js"))
SERVICE = Page(("serve.html", "viewer.html"), (*_TIMELINE, "viewer.js", "microphone.js", "serve.js"), calls_server=True)
LABELLING = Page(("label.html",), (*_TIMELINE, "label.js"), calls_server=True)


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


def chosen_channel(audio: Audio, channels: Choice) -> Audio:
    """Return the one channel that the user chose, so that a page gives no other away, or else the recording."""
    return View(audio, channels) if isinstance(channels, int) else audio


def describe_recording(
    audio: Audio,
    results: Sequence[Result] = (),
    classes: Sequence[str] = (),
    targets: Sequence[str] = (),
    peak_rate: int = PEAK_RATE,
) -> dict[str, object]:
    """Describe a recording as timeline.js takes it, with a lane for each speaker in `results`."""
    speakers = sorted({result.get("speaker", "") for result in results}) or [""]
    channels = [channel if channel < audio.channels else -1 for channel in map(channel_of, speakers)]
    drawn = sorted(set(channels))
    return {
        "duration": len(audio) / RATE,
        "classes": describe_classes(classes),
        "targets": list(targets),
        "lanes": [{"speaker": speaker, "wave": drawn.index(channel)} for speaker, channel in zip(speakers, channels)],
        "waves": [_wave(View(audio, channel), peak_rate) for channel in drawn],
        "peakRate": peak_rate,
    }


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


@dataclass
class SavedPages:
    """Makes the pages that are saved as files: each recording's, with its audio inside, and their index."""

    classes: list[str]
    targets: list[str]
    channels: Choice
    _entries: list[dict[str, object]] = field(default_factory=list)

    def recording(self, audio: Audio, results: list[Result], name: str, has_index: bool) -> list[bytes]:
        """Return a recording's page in pieces. It holds `name`, but no path that would tell of the sender's disk."""
        audio = chosen_channel(audio, self.channels)
        results = _without(results, "file")
        recording = describe_recording(audio, results, self.classes, self.targets)
        recording |= {"results": results, "summary": summarise(results)}
        head = RECORDING.html(name, {"name": name, "hasIndex": has_index, "recording": recording})
        return [head, *_sound_elements(as_mp3(audio))]

    def add_to_index(self, audio: Audio, results: list[Result], name: str, page_name: str) -> None:
        by_speaker = summarise(results)
        together = (summarise(_without(results, "speaker")) or [{"seconds": 0}])[0]
        row = {key: value for key, value in together.items() if key.startswith(("seconds", "share(", "mean("))}
        moments = _longest_episodes(results) | _extremes(results, self.targets)
        for each in self.classes if by_speaker else ():
            top = max(by_speaker, key=itemgetter(f"peak({each})"))  # a peak is one person's
            row[f"peak({each})"] = top[f"peak({each})"]
            if top[f"peak_end({each})"]:
                moments[f"Peak of {each}"] = (top["speaker"], top[f"peak_start({each})"], top[f"peak_end({each})"])
        self._entries.append(
            {
                "name": name,
                "link": "./" + quote(os.fsencode(page_name)),
                "duration": len(audio) / RATE,
                "speakers": len(by_speaker),
                "row": row,
                "moments": moments,
            }
        )

    def index(self) -> bytes:
        data = {
            "entries": self._entries,
            "classes": describe_classes(self.classes),
            "neutral": neutral_class(self.classes),
            "anger": anger_class(self.classes),
            "targets": self.targets,
        }
        return INDEX.html("Recordings", data)


def _longest_episodes(results: list[Result]) -> Moments:
    """Find the episode that adds most to each class's share."""
    episodes = [
        (speaker, episode)
        for speaker in dict.fromkeys(result.get("speaker") for result in results)
        for episode in join_episodes([result for result in results if result.get("speaker") == speaker])
    ]
    episodes.sort(key=lambda pair: pair[1].seconds)
    return {f"Longest {episode.label}": (speaker, episode.start, episode.end) for speaker, episode in episodes}


def _extremes(results: list[Result], targets: list[str]) -> Moments:
    """Find the units that raise and lower each number's mean the most."""
    moments: Moments = {}
    seconds = np.array([result["end"] - result["start"] for result in results])
    for target in targets if seconds.any() else ():
        values = np.array([result["values"][target] for result in results])
        pulls = seconds * (values - np.average(values, weights=seconds))
        for word, unit in (("High", results[pulls.argmax()]), ("Low", results[pulls.argmin()])):
            moments[f"{word} {target}"] = (unit.get("speaker"), unit["start"], unit["end"])
    return moments


def _sound_elements(sound: bytes) -> Iterator[bytes]:
    for start in range(0, len(sound), SOUND_PIECE_BYTES):
        text = as_base64(sound[start : start + SOUND_PIECE_BYTES])
        yield f'<script type="text/plain" class="sound">{text}</script>\n'.encode()


def _without(records: list, key: str) -> list:
    return [{name: value for name, value in record.items() if name != key} for record in records]
