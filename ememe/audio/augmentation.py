"""Seeded changes to speech that leave its emotion alone. Rooms and noise are synthesised, so they need no licence."""

import io
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import soxr

from ememe.audio import RATE
from ememe.audio.containers import with_true_delay

# Container, encoder, sample rate and bits per second: a call on the internet, a podcast, and two kinds of telephone.
CODECS = (
    ("ogg", "libopus", 16000, 12_000),
    ("mp3", "libmp3lame", 16000, 24_000),
    ("wav", "pcm_mulaw", 8000, 64_000),
    ("wav", "g726", 8000, 24_000),
)
_TINY = 1e-10


def change_speed(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Play it up to 12 % faster or slower, which also moves pitch and formants, as another speaker would."""
    return soxr.resample(samples, RATE + 80 * int(random.integers(-24, 25)), RATE, "MQ")


def add_room(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Add reverberation that takes 0.15 to 0.8 s to fall by 60 dB."""
    length = int(random.uniform(0.15, 0.8) * RATE)
    response = random.standard_normal(length, np.float32) * np.geomspace(1, 1e-3, length, dtype=np.float32)
    response[: random.integers(30, 200)] = 0  # until the first reflection
    response *= _amplitude(random.uniform(-15, 3)) / np.linalg.norm(response)
    response[0] = 1
    size = _fft_size(len(samples) + length)
    return np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(response, size))[: len(samples)]


def change_spectrum(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Colour it with a smooth random curve, as another microphone would."""
    hertz = [0, 100, 200, 400, 800, 1400, 2200, 3200, 4500, 6000, 8000]
    decibels = random.normal(0, 3.5, len(hertz)) + random.normal(0, 4) * np.linspace(-1, 1, len(hertz))
    return _filter(samples, hertz, decibels)


def muffle(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Lower the high frequencies by up to 5 dB an octave, as distance does."""
    hertz = [0, 250, 500, 1000, 2000, 4000, 8000]
    return _filter(samples, hertz, random.uniform(-5, 0) * np.arange(len(hertz)))


def add_noise(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Add noise of a random colour, which swells and fades, 8 to 35 dB below the speech."""
    hertz = [0, 125, 250, 500, 1000, 2000, 4000, 8000]
    decibels = random.uniform(-6, 1) * np.arange(len(hertz)) + random.normal(0, 3, len(hertz))
    noise = _filter(random.standard_normal(len(samples), np.float32), hertz, decibels)
    knots = 2 + 2 * len(samples) // RATE
    swell = _amplitude(random.normal(0, random.uniform(0, 5), knots))
    noise *= np.interp(np.linspace(0, knots - 1, len(noise)), np.arange(knots), swell)
    return samples + noise * (_rms(samples) / _rms(noise) * _amplitude(-random.uniform(8, 35)))


def limit_band(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Keep only a telephone's band, from about 300 to about 3,400 Hz."""
    low = random.uniform(120, 380)
    high = random.uniform(3200, 3800)
    hertz = [0, low * random.uniform(0.3, 0.7), low, high, 4000, 4200, 8000]
    return _filter(samples, hertz, np.array([-60, -30, 0, 0, random.uniform(-40, -10), -90, -90]))


def pass_codec(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Encode it with one of `CODECS` and decode it again."""
    import av

    container_name, encoder, rate, bit_rate = CODECS[random.integers(len(CODECS))]
    gain = 0.5 / (np.abs(samples).max() + _TINY)
    padded = np.pad(samples * gain, (0, max(RATE // 4 - len(samples), 0)))  # a decoder needs several frames
    frame = av.AudioFrame.from_ndarray(padded.astype(np.float32)[None], format="flt", layout="mono")
    frame.sample_rate = RATE
    encoded = io.BytesIO()
    with av.open(encoded, "w", container_name) as container:
        stream = container.add_stream(encoder, rate=rate, layout="mono", bit_rate=bit_rate)
        assert isinstance(stream, av.AudioStream)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    if container_name == "mp3":
        encoded = io.BytesIO(with_true_delay(encoded.getvalue()))
    encoded.seek(0)
    resampler = av.AudioResampler("flt", "mono", RATE)
    with av.open(encoded, "r", container_name) as container:
        frames = [*container.decode(audio=0), None]
        decoded = [each.to_ndarray()[0] for coded in frames for each in resampler.resample(coded)]
    return np.concatenate([*decoded, np.zeros_like(samples)])[: len(samples)] / gain


@dataclass(frozen=True)
class Effect:
    apply: Callable[[np.ndarray, np.random.Generator], np.ndarray]
    chance: float  # that a copy gets it


# In the order in which sound meets them.
EFFECTS = {
    "speed": Effect(change_speed, 0.6),
    "room": Effect(add_room, 0.35),
    "spectrum": Effect(change_spectrum, 0.7),
    "noise": Effect(add_noise, 0.5),
    "telephone": Effect(limit_band, 0.25),
    "codec": Effect(pass_codec, 0.1),
}


def augment(samples: np.ndarray, effects: Collection[str], random: np.random.Generator) -> np.ndarray:
    """Return a copy at the same level with a random choice of the named effects, and at least one of them."""
    allowed = [effect for name, effect in EFFECTS.items() if name in effects]
    if not allowed or not len(samples):
        return samples
    chosen = [effect for effect in allowed if random.random() < effect.chance]
    changed = samples
    for effect in chosen or [allowed[random.integers(len(allowed))]]:
        changed = effect.apply(changed, random).astype(np.float32, copy=False)
    return changed * (_rms(samples) / _rms(changed))


def _filter(samples: np.ndarray, hertz: list, decibels: np.ndarray) -> np.ndarray:
    """Apply the gains that run in straight lines between the given points."""
    size = _fft_size(len(samples) + RATE // 20)
    gains = _amplitude(np.interp(np.fft.rfftfreq(size, 1 / RATE), hertz, decibels).astype(np.float32))
    return np.fft.irfft(np.fft.rfft(samples, size) * gains)[: len(samples)]


def _fft_size(length: int) -> int:
    """Round up to a power of two, or to three quarters of one, for which the transform is quick."""
    power = 1 << (length - 1).bit_length()
    return power * 3 // 4 if length <= power * 3 // 4 else power


def _amplitude(decibels: np.ndarray | float) -> np.ndarray:
    return np.exp(decibels * 0.11512925)  # ln(10) / 20


def _rms(samples: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(samples)))) + _TINY
