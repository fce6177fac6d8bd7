"""A Kaldi data directory from elsewhere, made ready for a numbered script that is run by itself."""

import os
from pathlib import Path

from ememe.audio import RATE, AudioFile, run_pipe, write_decoded
from ememe.errors import EmemeError
from ememe.formats.kaldi import DataDir, seconds


def external_datadir(folder: Path, scratch: Path, allow_pipes: bool) -> DataDir:
    """Read and check a directory, and give it absolute paths, durations and real ends.

    Audio that is piped or compressed is decoded into `scratch`, once.
    """
    data = DataDir.read(folder)
    data.check()
    if "wav.scp" not in data.tables:
        raise EmemeError(f"{folder}: has no wav.scp")
    segments = data.segments()
    by_channel = {segment.recording for segment in segments.values() if segment.channel >= 0}
    by_channel |= data.tables.get("reco2channel", {}).keys()
    paths, durations = {}, {}
    for number, recording in enumerate(sorted({segment.recording for segment in segments.values()})):
        path = data.tables["wav.scp"][recording]
        if path.endswith("|"):
            run_pipe(path, scratch / f"{number}.piped.wav", allow_pipes)
            path = str(scratch / f"{number}.piped.wav")
        audio = AudioFile(path, 0 if recording in by_channel else -1)  # so that a decoded copy keeps all channels
        durations[recording] = len(audio) / RATE
        if audio.is_spooled:
            path = str(scratch / f"{number}.wav")
            write_decoded(Path(path), audio)
        paths[recording] = os.path.abspath(path)
    data.tables["wav.scp"] = paths
    data.tables["reco2dur"] = {recording: seconds(duration) for recording, duration in durations.items()}
    data.tables["segments"] = {}
    for key, segment in segments.items():
        end = data.end_of(key, segment, durations[segment.recording])
        data.tables["segments"][key] = f"{segment.recording} {segment.start} {end} {segment.channel}"
    return data
