import struct

import numpy as np
import pytest
import soundfile
import soxr

import ememe
from ememe.audio import AudioFile
from tests.helpers import RATE, speech

PCM = np.rint(speech("anger", pause=0.3) * 32768).astype(np.int16)
SOUND = PCM / np.float32(32768)


def wav(data=None, extra=b"", after=b"", size=None, tag=1, bits=16, rate=RATE, channels=1):
    data, block = PCM.tobytes() if data is None else data, channels * bits // 8
    form = struct.pack("<HHIIHH", tag, channels, rate, rate * block % 2**32, block, bits) + extra
    body = (
        b"WAVEfmt "
        + struct.pack("<I", len(form))
        + form
        + b"data"
        + struct.pack("<I", size or len(data))
        + data
        + after
    )
    return b"RIFF" + struct.pack("<I", size or len(body)) + body


EXTENSIBLE = struct.pack("<HHI", 22, 16, 4) + bytes.fromhex("0100000000001000800000aa00389b71")


@pytest.mark.parametrize(
    "options",
    [{}, {"extra": b"\0\0"}, {"extra": EXTENSIBLE, "tag": 0xFFFE}, {"after": b"LIST\4\0\0\0INFO"}]
    + [{"size": 0xFFFFFFFF}, {"size": 0x7FFFF000}, {"size": 0x7FFFFFFF}],
)
def test_wav_headers(tmp_path, options):
    (tmp_path / "a.wav").write_bytes(wav(**options))
    assert np.array_equal(AudioFile(str(tmp_path / "a.wav")).read(), SOUND)


@pytest.mark.parametrize("kind", ["WAV PCM_24", "WAV PCM_32", "WAV FLOAT", "WAV DOUBLE", "AIFF PCM_16", "FLAC PCM_24"])
@pytest.mark.parametrize("channels", [1, 2])
def test_lossless_formats_give_the_same_features_under_any_name(tmp_path, kind, channels):
    soundfile.write(
        tmp_path / "a.mp3", np.tile(SOUND[:, None], channels), RATE, kind.split()[1], format=kind.split()[0]
    )
    assert ememe.extract(tmp_path / "a.mp3").equals(ememe.extract(PCM, rate=RATE))


def test_arrays_of_any_type_and_layout():
    wanted = ememe.extract(PCM, rate=RATE)
    for same in (SOUND, SOUND.astype(float), PCM.astype(np.int32) << 16, np.c_[PCM, PCM], np.stack([SOUND, SOUND])):
        assert ememe.extract(same, rate=RATE).equals(wanted)
    with pytest.raises(ememe.EmemeError, match="sample rate"):
        ememe.extract(SOUND)


@pytest.mark.parametrize("rate", [8000, 22050, 44100, 48000])
def test_any_range_of_a_resampled_file_is_that_of_the_whole(tmp_path, rate):
    soundfile.write(tmp_path / "a.wav", soxr.resample(np.tile(SOUND, 3), RATE, rate), rate, "FLOAT")
    audio = AudioFile(str(tmp_path / "a.wav"))
    assert len(audio) == pytest.approx(3 * len(SOUND), abs=1)
    np.testing.assert_allclose(audio.read(37_123, 60_000), audio.read()[37_123:60_000], atol=1e-5)


def test_peaks_above_one_are_kept(tmp_path):
    soundfile.write(tmp_path / "a.wav", SOUND * 16, RATE, "FLOAT")
    assert np.array_equal(AudioFile(str(tmp_path / "a.wav")).read(), SOUND * 16) and (SOUND * 16).max() > 1


BAD = {
    "truncated": wav()[:20_000],
    "no samples": wav(b""),
    "non-finite": wav(np.array([0, np.nan] * 999, "<f4").tobytes(), tag=3, bits=32),
    "cannot be read": b"not audio at all",
    "sample rate": wav(rate=1),
    "sample rate of 2000000000": wav(rate=2_000_000_000),
    "channels": wav(channels=500),
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_audio_is_refused_by_name(tmp_path, cause):
    (tmp_path / "bad.wav").write_bytes(BAD[cause])
    with pytest.raises(ememe.EmemeError, match=f"bad.wav.*{cause}"):
        ememe.extract(tmp_path / "bad.wav")


@pytest.mark.parametrize("suffix", ["flac", "aiff"])
def test_other_truncated_formats_are_refused(tmp_path, suffix):
    soundfile.write(path := tmp_path / f"cut.{suffix}", SOUND, RATE)
    path.write_bytes(path.read_bytes()[:15_000])
    with pytest.raises(ememe.EmemeError, match=f"cut.{suffix}"):
        ememe.extract(path)
