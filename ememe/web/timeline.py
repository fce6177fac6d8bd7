"""What the timeline script needs of a recording, besides its results: colours, waveforms and sound."""

import io
from collections.abc import Sequence

import numpy as np

from ememe.audio import RATE, Audio, read_blocks
from ememe.audio.recordings import View, peaks
from ememe.formats.drawing import class_colours, ink_on, short_names
from ememe.formats.tables import channel_of
from ememe.recognition.results import Result
from ememe.segmenters.speakers import Choice
from ememe.web.pages import as_base64

PEAK_RATE = 50  # a second
BIT_RATE = 32_000  # of the MP3, which is 14 MB an hour
FASTEST_ENCODING = "9"
LOUDEST_PEAK = 0.9
MAX_GAIN = 30.0


def describe_classes(classes: Sequence[str]) -> list[dict[str, str]]:
    short = short_names(classes)
    return [
        {"name": name, "short": short[name], "colour": colour, "ink": ink_on(colour)}
        for name, colour in class_colours(classes).items()
    ]


def heard_audio(audio: Audio, channels: Choice) -> Audio:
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
        track = container.add_stream("libmp3lame", RATE, options, layout="mono", format="fltp", bit_rate=BIT_RATE)
        for samples in read_blocks(audio):
            frame = av.AudioFrame.from_ndarray(gain * samples[None], format="fltp", layout="mono")
            frame.sample_rate = RATE
            container.mux(track.encode(frame))
        container.mux(track.encode(None))
    return file.getvalue()
