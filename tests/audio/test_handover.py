"""Audio from Python, from standard input and from folders is right, or gets an error."""

import io
import os
import unicodedata

import numpy as np
import pytest
import soxr

from ememe import EmemeError
from ememe.audio import BlockReader, existing_path, find_audio, is_batch, open_audio
from ememe.audio.inputs import inputs
from ememe.audio.streams import ByteStream
from tests.audio.test_audio import PCM, SOUND, wav
from tests.audio.test_files import made
from tests.helpers import RATE


def just_written():
    file = io.BytesIO()
    file.write(wav())
    return file


RECORDINGS = {
    "bytes": wav(),
    "open file": just_written(),
    "floats at 16-bit scale": PCM.astype(float),
    "floats at 32-bit scale": PCM * 65536.0,
    "16 bits in int32": PCM.astype(np.int32),
    "big-endian": PCM.astype(">i2"),
    "list of ints": PCM.tolist(),
    "list of NumPy floats": list(SOUND),
    "list of frames": np.c_[SOUND, SOUND].tolist(),
    "rate first": (RATE, PCM),
    "rate last": (SOUND, np.int64(RATE)),
    "record": {"array": SOUND, "sampling_rate": RATE},
    "inverted channel": np.stack([SOUND, -SOUND]),
    "two of four inverted": np.c_[PCM, -PCM, PCM, -PCM],
}


@pytest.mark.parametrize("way", RECORDINGS)
def test_ways_to_hand_over_a_recording(way):
    assert not is_batch(RECORDINGS[way])
    assert is_batch([RECORDINGS[way]] * 2)
    assert np.array_equal(open_audio(RECORDINGS[way], RATE).read(), SOUND)


def test_tensors():
    import torch

    tensor = torch.tensor(SOUND[None], requires_grad=True)
    assert np.array_equal(open_audio((tensor, RATE)).read(), SOUND)
    np.testing.assert_allclose(open_audio(tensor.bfloat16(), RATE).read(), SOUND, atol=0.01)


def test_scale_is_told_from_headroom_and_from_a_click():
    np.testing.assert_allclose(open_audio(PCM * 0.9, RATE).read(), SOUND * 0.9, atol=1e-6)
    clicked = np.r_[SOUND, 500].astype(np.float32)
    assert np.array_equal(open_audio(clicked, RATE).read(), clicked)


@pytest.mark.parametrize(
    "audio, rate, cause",
    [
        ((8000, PCM), RATE, "8000 Hz"),
        (PCM, "16000", "is a number"),
        (PCM.tobytes(), RATE, "cannot be read as audio"),
        (PCM.view(np.uint8), RATE, "uint8"),
        (PCM * 256.0, RATE, "24 or of 32 bits"),
        (np.tile(SOUND, (8, 1)), RATE, "list of recordings"),
        (io.StringIO("text"), None, "'rb'"),
        ([[0.1, 0.2], [0.1]], RATE, "no array"),
        (None, RATE, "expected float"),
    ],
    ids=range(9),
)
def test_what_is_unclear_is_refused(audio, rate, cause):
    with pytest.raises(EmemeError, match=cause):
        open_audio(audio, rate).read()


def streamed(blocks, rate=RATE):
    reader = BlockReader(rate)
    return np.concatenate([samples for block in blocks for samples in reader.feed(block)] + list(reader.close()))[:, 0]


def cut(whole, size):
    return [whole[start : start + size] for start in range(0, len(whole), size)]


STREAMS = {
    "int16": cut(PCM, 1600),
    "floats at 16-bit scale": cut(PCM.astype(np.float32), 160),
    "int32": cut(PCM.astype(np.int32) << 16, 160),
    "channels first": [block.T for block in cut(np.c_[SOUND, SOUND], 32)],
    "channels last": cut(np.c_[SOUND, -SOUND], len(SOUND) - 1),
    "bytes": cut(PCM.tobytes(), 333),
    "wav": cut(wav(after=b"LIST\5\0\0\0INFO.\0"), 7),
    "piped stereo wav": cut(wav(np.c_[SOUND, SOUND].tobytes(), size=0xFFFFFFFF, tag=3, bits=32, channels=2), 999),
    "wav of size 0": [wav(b""), PCM.tobytes()],
    "a wav for each block": [wav(block.tobytes()) for block in cut(PCM, 1600)],
}


@pytest.mark.parametrize("way", STREAMS)
def test_ways_to_hand_over_a_stream(way):
    assert np.array_equal(streamed(STREAMS[way]), SOUND)


def test_a_stream_is_resampled_to_its_end_and_copied():
    np.testing.assert_allclose(streamed(cut(SOUND, 999), 44100), soxr.resample(SOUND, 44100, RATE), atol=1e-5)
    assert not np.shares_memory(next(BlockReader(RATE).feed(SOUND)), SOUND)


def test_a_stream_at_16_bit_scale_may_start_with_dither():
    dither = np.array([0.0, 1.0, -1.0])
    assert np.array_equal(streamed([dither, PCM.astype(float)]), np.r_[dither / 32768, SOUND])


def test_an_unclear_stream_is_refused():
    for blocks, cause in [
        ([np.zeros((2, 2))], "cannot tell the channels"),
        ([SOUND, PCM * 0.9], "full scale 1"),
        ([wav(rate=8000)], "8000 Hz"),
        ([wav()[:30]], "incomplete"),
    ]:
        with pytest.raises(EmemeError, match=cause):
            streamed(blocks)


def test_bytes_take_their_format_from_a_wav_header():
    content = wav(np.c_[SOUND, SOUND].tobytes(), tag=3, bits=32, channels=2, rate=8000)
    for rate in (None, 8000):
        stream = ByteStream(rate, None, None)
        frames = np.concatenate(list(stream.feed(content, last=True)))
        assert stream.stated_rate == 8000 and np.array_equal(frames, np.c_[SOUND, SOUND])
    for data, rate in ((content, None), (content, 8000), (PCM.tobytes(), 8000)):
        assert np.array_equal(streamed([data], rate), streamed([SOUND], 8000))
    with pytest.raises(EmemeError, match="8000 Hz"):
        streamed([content], RATE)
    with pytest.raises(EmemeError, match="--rate"):
        streamed([PCM.tobytes()], None)


@pytest.mark.parametrize("kind", ["mp3", "bare mp3", "adts", "m4a", "flac", "gsm wav", "au", "ts"])
def test_other_containers_are_never_read_as_samples(kind):
    with pytest.raises(EmemeError, match="live audio is WAV or raw"):
        streamed([made(kind)])


def test_a_folder_gives_every_recording_or_names_it(tmp_path, capsys):
    folder = tmp_path / "calls"
    for name in ("a.M4A", "b.webm", "c.dat", ".d.wav", "._a.wav", "notes.txt", "../linked/e.wav", "../beside.wav"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    for name, target in {"link": "../linked", "loop": ".", "up": "..", "broken.wav": "gone", "self": "self"}.items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe.wav")
    assert find_audio(folder) == [folder / "a.M4A", folder / "b.webm", folder / "link/e.wav"]
    notes = capsys.readouterr().err
    assert all(name in notes for name in ("c.dat", ".d.wav", "broken.wav", "pipe.wav", "calls/up"))
    assert "notes.txt" not in notes and "._a.wav" not in notes


def test_a_folder_that_cannot_be_read_is_named(tmp_path, monkeypatch, capsys):
    def refuse(path):
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refuse)
        assert find_audio(tmp_path) == []
    assert f"{tmp_path} (Permission denied)" in capsys.readouterr().err


@pytest.mark.parametrize("saved, typed", [("NFC", "NFD"), ("NFD", "NFC")])
def test_a_name_matches_in_either_unicode_form(tmp_path, saved, typed):
    path = tmp_path / unicodedata.normalize(saved, "Jürgen/Ärger.wav")
    path.parent.mkdir()
    path.write_bytes(wav())
    name = tmp_path / unicodedata.normalize(typed, "Jürgen/Ärger.wav")
    (tmp_path / "wav.scp").write_text(f"a {name}\n", "utf-8")
    assert existing_path(name).samefile(path)
    assert existing_path(name.with_name("nöne")) == name.with_name("nöne")
    assert [len(item.open()) for item in inputs([name, name.parent, tmp_path / "wav.scp"])] == [len(PCM)] * 3
