"""A Kaldi data directory from elsewhere, made ready for a numbered script that is run by itself."""

import os
from pathlib import Path

from ememe.audio import RATE, AudioFile, run_pipe
from ememe.errors import EmemeError
from ememe.kaldi.datadir import DataDir
from ememe.kaldi.tables import seconds


def with_audio(folder: Path, scratch: Path, allow_pipes: bool) -> DataDir:
    """Checked, with absolute paths, durations and real ends. Piped audio is decoded into `scratch`, once."""
    data = DataDir.read(folder)
    data.check()
    if "wav.scp" not in data.tables:
        raise EmemeError(f"{folder}: has no wav.scp")
    segments, paths = data.segments(), {}
    for number, recording in enumerate(sorted({segment.recording for segment in segments.values()})):
        paths[recording] = entry = data.tables["wav.scp"][recording]
        if entry.endswith("|"):
            paths[recording] = str(scratch / f"{number}.wav")
            run_pipe(entry, Path(paths[recording]), allow_pipes)
    durations = {recording: len(AudioFile(path)) / RATE for recording, path in paths.items()}
    data.tables["wav.scp"] = {recording: os.path.abspath(path) for recording, path in paths.items()}
    data.tables["reco2dur"] = {recording: seconds(duration) for recording, duration in durations.items()}
    data.tables["segments"] = {
        key: f"{own.recording} {own.start} {data.end_of(key, own, durations[own.recording])} {own.channel}"
        for key, own in segments.items()
    }
    return data
