"""Audio files, arrays and streams as 16 kHz mono float32, checked on the way in.

Others use the names here, and the modules `inputs` (what a user names), `recordings` (arrays, and views of audio),
`samples` (levels), `streams` and `augmentation`. A file passes from `disk` to `tracks`, which splits it and reads it
with libsndfile, or hands it to `ffmpeg`. `containers` and `timestamps` serve those two.
"""

from ememe.audio.disk import AudioFile, TooLong, open_pipe, run_pipe, write_decoded, write_wav
from ememe.audio.paths import SUFFIXES, existing_path, find_audio, walk_files
from ememe.audio.recordings import Audio, AudioArray, AudioLike, is_batch, open_audio, read_blocks
from ememe.audio.samples import HOP, MAX_UNIT_SECONDS, RATE, check_layout, resample
from ememe.audio.streams import BlockReader

__all__ = [
    "HOP",
    "MAX_UNIT_SECONDS",
    "RATE",
    "SUFFIXES",
    "Audio",
    "AudioArray",
    "AudioFile",
    "AudioLike",
    "BlockReader",
    "TooLong",
    "check_layout",
    "existing_path",
    "find_audio",
    "is_batch",
    "open_audio",
    "open_pipe",
    "read_blocks",
    "resample",
    "run_pipe",
    "walk_files",
    "write_decoded",
    "write_wav",
]
