"""Pages that are saved as files: a recording's timeline with its audio inside, and the index of a folder."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import quote

from ememe.audio import RATE, Audio
from ememe.recognition.classes import neutral_class
from ememe.recognition.results import Result
from ememe.recognition.summary import summarise
from ememe.web import pages
from ememe.web.timeline import as_mp3, describe_classes, describe_recording

INDEX_NAME = "index.html"
SOUND_PIECE_BYTES = 1 << 22  # a browser's strings have a greatest length


@dataclass
class SavedPages:
    """Makes the pages of one model's results, and remembers what their index needs."""

    classes: list[str]
    targets: list[str]
    _entries: list[dict[str, object]] = field(default_factory=list)

    def recording(self, audio: Audio, results: list[Result], name: str, has_index: bool) -> list[bytes]:
        """Return a recording's page in pieces. It holds `name`, but no path that would tell of the sender's disk."""
        results = _without(results, "file")
        recording = describe_recording(audio, results, self.classes, self.targets)
        recording |= {"results": results, "summary": summarise(results)}
        head = pages.RECORDING.html(name, {"name": name, "hasIndex": has_index, "recording": recording})
        return [head, *_sound_elements(as_mp3(audio))]

    def add_to_index(self, audio: Audio, results: list[Result], name: str, page_name: str) -> None:
        by_speaker = summarise(results)
        together = summarise(_without(results, "speaker"))
        with_episode = [row for row in by_speaker if row.get("strongest")]
        self._entries.append(
            {
                "name": name,
                "link": "./" + quote(os.fsencode(page_name)),
                "duration": len(audio) / RATE,
                "speakers": len(by_speaker),
                "row": (_without(together, "file") or [{"seconds": 0}])[0],
                "strongest": max(_without(with_episode, "file"), key=lambda row: row["strongest_score"], default=None),
            }
        )

    def index(self) -> bytes:
        data = {
            "entries": self._entries,
            "classes": describe_classes(self.classes),
            "neutral": neutral_class(self.classes),
            "targets": self.targets,
        }
        return pages.INDEX.html("Recordings", data)


def _sound_elements(sound: bytes) -> Iterator[bytes]:
    for start in range(0, len(sound), SOUND_PIECE_BYTES):
        text = pages.as_base64(sound[start : start + SOUND_PIECE_BYTES])
        yield f'<script type="text/plain" class="sound">{text}</script>\n'.encode()


def _without(records: list, key: str) -> list:
    return [{name: value for name, value in record.items() if name != key} for record in records]
