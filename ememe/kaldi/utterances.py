"""What a data directory says of who speaks when in its recordings. Unlike a corpus, it need not have an utt2spk."""

from dataclasses import dataclass, field
from pathlib import Path

from ememe.kaldi.datadir import DataDir, Segment
from ememe.kaldi.tables import read_table

_TABLES = ("wav.scp", "segments", "utt2spk", "reco2channel")


@dataclass
class Utterance:
    id: str
    speaker: str | None
    segment: Segment
    data: DataDir = field(repr=False)

    @property
    def is_segment(self) -> bool:
        """Whether `segments` lists it. Otherwise it is a whole recording."""
        return "segments" in self.data.tables

    def times(self, duration: float) -> tuple[float, float]:
        """Return its start and end in a recording of this duration."""
        return self.segment.start, self.data.end_of(self.id, self.segment, duration)


def utterances_by_recording(path: Path) -> dict[str, list[Utterance]]:
    """Read the utterances of each recording in use. A recording of which nothing more is said has none."""
    data = DataDir({name: read_table(path / name) for name in _TABLES if (path / name).is_file()}, path)
    keys = data.tables.get("segments", data.tables["wav.scp"])
    speakers = data.tables.setdefault("utt2spk", {key: key for key in keys})
    data.check()
    # Where speakers are unknown, Kaldi's custom is to make each utterance its own.
    are_known = any(speaker != key for key, speaker in speakers.items())
    segments = data.segments()
    found: dict[str, list[Utterance]] = {}
    for key in keys:
        if key not in segments:
            raise data.error("wav.scp", key, "is not in utt2spk; add it there, or give the wav.scp itself")
        segment = segments[key]._replace(channel=data.channel_of(segments[key]))
        utterance = Utterance(key, speakers[key] if are_known else None, segment, data)
        own = found.setdefault(segment.recording, [])
        if are_known or utterance.is_segment or segment.channel >= 0:
            own.append(utterance)
    return found
