"""Audio files, arrays and streams as 16 kHz mono float32, checked on the way in."""

from ememe.audio.arrays import AudioArray
from ememe.audio.blocks import BlockReader
from ememe.audio.files import AudioFile
from ememe.audio.opening import Audio, AudioLike, is_batch, open_audio, read_blocks
from ememe.audio.paths import SUFFIXES, existing_path, find_audio, walk_files
from ememe.audio.pipes import open_pipe, run_pipe
from ememe.audio.rates import HOP, MAX_UNIT_SECONDS, RATE, check_layout, resample
from ememe.audio.spool import TooLong
from ememe.audio.writing import write_decoded, write_wav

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
