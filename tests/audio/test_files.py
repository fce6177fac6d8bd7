"""Files as recorders, phones, browsers and pipes leave them are read whole, or refused."""

import io
import os
import re
import struct
import subprocess
import sys
import tempfile
import tracemalloc
from fractions import Fraction
from functools import cache

import av
import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import correlate

from ememe import EmemeError
from ememe.audio import AudioFile, ffmpeg
from ememe.corpora.corpus import Corpus, Info, recording_row, table
from tests.audio.test_audio import PCM, SOUND, wav
from tests.helpers import RATE, ROOT, example, speech

OTHER = speech("sadness", seed=1, pause=0.2).astype(np.float32)


class Pipe(io.BytesIO):
    """A muxer cannot go back in it to fill in lengths."""

    seek = tell = None

    def seekable(self):
        return False


def encode(container, codec, rate, samples=SOUND, layout="mono", piped=False, video=False, skip=None, **options):
    file = Pipe() if piped else io.BytesIO()
    with av.open(file, "w", container, options=options) as out:
        pictures = out.add_stream("mpeg4", 5, width=32, height=32) if video else None
        track = out.add_stream(codec, rate, layout=layout, options={"strict": "-2"}) if codec else None
        if codec in ("wmav2", "mp2"):
            track.codec_context.bit_rate = 64_000
        for _ in range(10 if video else 0):
            out.mux(pictures.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))))
        if track:
            frame = av.AudioFrame.from_ndarray(soxr.resample(samples, RATE, rate)[None], "flt", "mono")
            frame.sample_rate, frame.pts, frame.time_base = rate, 0, Fraction(1, rate)
            for packet in track.encode(frame) + track.encode(None):
                if not (skip and skip[0] < packet.pts * packet.time_base < skip[1]):
                    out.mux(packet)
    return file.getvalue()


def written(kind, subtype, rate=RATE, samples=SOUND):
    file = io.BytesIO()
    samples = soxr.resample(samples, RATE, rate)
    with soundfile.SoundFile(file, "w", rate, 1, subtype, format=kind) as sound:
        for start in range(0, len(samples), 1 << 18):  # at once, minutes of Vorbis overflow the stack
            sound.write(samples[start : start + (1 << 18)])
    return file.getvalue()


def id3(payload):
    return b"ID3\3\0\0" + bytes(len(payload) >> shift & 127 for shift in (21, 14, 7, 0)) + payload


BARE = {"write_xing": "0", "id3v2_version": "0"}
MAKERS = {
    "mp3": lambda **more: encode("mp3", "mp3", 44100, **more),
    "bare mp3": lambda **more: encode("mp3", "mp3", 48000, **BARE, **more),
    "stereo mp3": lambda **more: encode("mp3", "mp3", 48000, layout="stereo", **BARE, **more),
    "8 kHz mp3": lambda **more: encode("mp3", "mp3", 8000, **more),
    "vbr mp3": lambda **more: written("MP3", "MPEG_LAYER_III", 22050, **more),
    "mp2": lambda **more: encode("mp2", "mp2", 32000, **more),
    "adts": lambda **more: encode("adts", "aac", 16000, **more),
    "m4a": lambda **more: encode("ipod", "aac", 22050, **more),
    "alac": lambda **more: encode("ipod", "alac", 16000, **more),
    "fragmented mp4": lambda **more: encode("mp4", "aac", 16000, piped=True, movflags="empty_moov", **more),
    "video": lambda **more: encode("mp4", "aac", 16000, video=True, **more),
    "webm": lambda **more: encode("webm", "libopus", 48000, **more),
    "live webm": lambda **more: encode("webm", "libopus", 48000, piped=True, live="1", **more),
    "opus": lambda **more: encode("ogg", "libopus", 48000, layout="stereo", **more),
    "vorbis": lambda **more: written("OGG", "VORBIS", 22050, **more),
    "wma": lambda **more: encode("asf", "wmav2", 22050, **more),
    "flac": lambda **more: written("FLAC", "PCM_16", **more),
    "piped flac": lambda **more: encode("flac", "flac", 16000, piped=True, **more),
    "wav": lambda **more: written("WAV", "PCM_24", 44100, **more),
    "piped wav": lambda **more: encode("wav", "pcm_s16le", 8000, piped=True, **more),
    "rf64": lambda **more: written("RF64", "PCM_16", **more),
    "w64": lambda **more: written("W64", "PCM_16", **more),
    "piped w64": lambda **more: encode("w64", "pcm_s16le", 16000, piped=True, **more),
    "caf": lambda **more: written("CAF", "PCM_16", **more),
    "alac caf": lambda **more: encode("caf", "alac", 16000, **more),
    "aiff": lambda **more: written("AIFF", "PCM_16", **more),
    "au": lambda **more: written("AU", "ULAW", 8000, **more),
    "sphere": lambda **more: written("NIST", "PCM_16", **more),
    "gsm wav": lambda **more: written("WAV", "GSM610", 8000, **more),
    "mu-law wav": lambda **more: written("WAV", "ULAW", 8000, **more),
    "adpcm wav": lambda **more: written("WAV", "IMA_ADPCM", 8000, **more),
    "piped adpcm wav": lambda **more: encode("wav", "adpcm_ms", 8000, piped=True, **more),
    "g722 wav": lambda **more: encode("wav", "g722", 16000, **more),
    "mp3 in wav": lambda **more: encode("wav", "mp3", 16000, **more),
    "avi": lambda **more: encode("avi", "mp3", 16000, video=True, **more),
    "aac avi": lambda **more: encode("avi", "aac", 16000, video=True, **more),
    "m2ts": lambda **more: encode("mpegts", "ac3", 32000, mpegts_m2ts_mode="1", **more),
    "flv": lambda **more: encode("flv", "aac", 22050, **more),
    "ts": lambda **more: encode("mpegts", "mp2", 32000, **more),
    "wavpack": lambda **more: encode("wv", "wavpack", 16000, **more),
}
NO_STATED_END = {
    "bare mp3",
    "stereo mp3",
    "mp2",
    "adts",
    "piped wav",
    "piped w64",
    "piped adpcm wav",
    "ts",
    "m2ts",
    "live webm",
}
# Zeros in these are silence, or near it.
UNFRAMED = {
    "rf64",
    "w64",
    "piped w64",
    "caf",
    "aiff",
    "au",
    "sphere",
    *(kind for kind in MAKERS if "wav" in kind.split()),
}
FRAMED = [kind for kind in MAKERS if kind not in UNFRAMED] + ["mp3 in wav"]
LONG = np.concatenate([speech("anger", "neutral", "sadness", seed=seed, pause=0.1) for seed in range(12)], dtype="f")


@cache
def made(kind):
    return MAKERS[kind]()


@cache
def made_long(kind):
    return MAKERS[kind](samples=LONG)


@pytest.fixture
def read(tmp_path):
    def read(content, name="recording"):
        (tmp_path / name).write_bytes(content)
        return AudioFile(str(tmp_path / name)).read()

    return read


def assert_holds(samples, *originals, slack=0.2):
    """Each original is there, at its time but for the codec's delay and padding."""
    assert -600 <= (len(samples) - sum(map(len, originals))) / len(originals) <= slack * RATE
    expected = 0
    for original in originals:
        match = correlate(samples, original, "full")
        start = match.argmax() - len(original) + 1
        assert abs(start - expected) < slack * RATE
        there = samples[max(start, 0) : start + len(original)]
        assert match.max() / np.linalg.norm(original) / np.linalg.norm(there) > 0.8
        assert 0.6 < np.linalg.norm(there) / np.linalg.norm(original) < 1.2
        expected = start + len(original)


@pytest.mark.parametrize("kind", MAKERS)
def test_every_format_is_read_whole_and_in_silence(read, capfd, kind):
    content = made(kind)
    capfd.readouterr()
    assert_holds(read(content), SOUND)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("kind", MAKERS)
def test_joined_files_give_all_their_parts(read, kind):
    assert_holds(read(made(kind) + MAKERS[kind](samples=OTHER)), SOUND, OTHER)


@pytest.mark.parametrize(
    "kinds",
    [
        "mp3,8 kHz mp3",
        "bare mp3,mp3",
        "bare mp3,stereo mp3",
        "opus,vorbis",
        "wav,gsm wav",
        "rf64,mp3",
        "mp3,m4a",
        "m4a,mp3",
        "flac,wav",
    ],
)
def test_joined_files_may_differ_in_rate_channels_and_codec(read, kinds):
    first, second = kinds.split(",")
    assert_holds(read(made(first) + MAKERS[second](samples=OTHER)), SOUND, OTHER)


@pytest.mark.parametrize("share", [0.31, 0.62, 0.9])
@pytest.mark.parametrize("kind", [kind for kind in MAKERS if kind not in NO_STATED_END])
def test_a_truncated_file_is_refused(read, kind, share):
    content = made_long(kind)
    with pytest.raises(EmemeError, match="recording: .*truncated"):
        read(content[: round(share * len(content))])


def zeroed(content, start, share):
    first, count = round(start * len(content)), round(share * len(content))
    return content[:first] + bytes(count) + content[first + count :]


def missing_seconds(message):
    return float(re.search(r"([\d.]+) of [\d.]+ s are missing", message)[1])


@pytest.mark.parametrize("start", [0.4, 0.85])
@pytest.mark.parametrize("kind", FRAMED)
def test_a_large_hole_is_refused(read, kind, start):
    with pytest.raises(EmemeError, match="recording: is damaged"):
        read(zeroed(made_long(kind), start, 0.15))


@pytest.mark.parametrize(
    "kind", ["mp3", "bare mp3", "mp2", "adts", "m4a", "video", "live webm", "vorbis", "wma", "avi", "flv", "ts"]
)
def test_a_small_hole_is_named_in_seconds_and_shifts_no_later_time(read, capfd, kind):
    content = MAKERS[kind](samples=np.tile(LONG, 3))
    whole = read(content)
    damaged = read(zeroed(content, 0.5, 0.005))
    assert len(damaged) == pytest.approx(len(whole), abs=0.1 * RATE)
    assert_holds(damaged[-5 * RATE :], whole[-5 * RATE :], slack=0.1)
    silence = (np.sum(np.abs(damaged) < 1e-7) - np.sum(np.abs(whole) < 1e-7)) / RATE
    assert silence > 0.4 and missing_seconds(capfd.readouterr().err) == pytest.approx(silence, abs=0.25)


@pytest.mark.parametrize("kind", ["wav", "aiff", "w64", "caf", "sphere", "gsm wav", "flac", "mp3", "webm", "flv"])
def test_a_small_cut_is_named_in_seconds(read, capfd, kind):
    content = made_long(kind)
    lost = len(read(content)) - len(read(content[: round(0.99 * len(content))]))
    assert missing_seconds(capfd.readouterr().err) == pytest.approx(lost / RATE, abs=0.1)


@pytest.mark.parametrize("kind", ["opus", "vorbis", "webm", "live webm", "mp3", "m4a", "wma", "flv", "ts", "avi"])
def test_a_hole_near_the_start_is_refused_too(read, kind):
    for start in (0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.04, 0.06):
        with pytest.raises(EmemeError):
            read(zeroed(made_long(kind), start, 0.1))


@pytest.mark.parametrize("kind", ["opus", "ts"])
def test_a_hole_of_many_bytes_has_its_own_seconds(read, kind):
    with pytest.raises(EmemeError) as refusal:
        read(zeroed(made_long(kind), 0.2, 0.3))
    assert 0.3 * len(made_long(kind)) > 1 << 16  # where demuxers give up
    assert missing_seconds(str(refusal.value)) == pytest.approx(0.3 * len(LONG) / RATE, abs=3)


def test_an_mp4_in_fragments_is_whole_or_refused(read, capfd):
    content = encode("mp4", "aac", 16000, LONG, piped=True, movflags="empty_moov", frag_duration="100000")
    assert_holds(read(content), LONG)
    assert not capfd.readouterr().err  # its long index is no missing audio
    with pytest.raises(EmemeError, match="is damaged"):
        read(zeroed(content, 0.5, 0.1))


def test_a_clock_that_starts_anew_still_shows_later_gaps(read):
    first = MAKERS["ts"](samples=LONG)
    with pytest.raises(EmemeError, match="are missing"):
        read(first + zeroed(first, 0.5, 0.1))


def test_a_timestamp_of_many_hours_is_refused_at_once(read):
    file = io.BytesIO()
    with av.open(io.BytesIO(made("webm"))) as source, av.open(file, "w", "webm") as out:
        track = out.add_stream("libopus", 48000, layout="mono")
        for packet in source.demux():
            if packet.size:
                packet.pts = packet.dts = packet.pts + (7 * 3600_000 if packet.pts > 1000 else 0)
                packet.stream = track
                out.mux(packet)
    with pytest.raises(EmemeError, match="skip over 6 hours"):
        read(file.getvalue())


def test_a_compressed_wav_whose_recorder_crashed(read):
    content = made_long("adpcm wav")
    data = content.index(b"data")
    stale = b"RIFF" + struct.pack("<I", data + 2560) + content[8 : data + 4] + struct.pack("<I", 2560)
    assert np.array_equal(read(stale + content[data + 8 :]), read(content))


@pytest.mark.parametrize("kind", ["FLAC", "AIFF", "WAV"])
def test_a_long_stereo_file_gives_its_mix(tmp_path, kind):
    samples = np.tile(PCM, 40)
    soundfile.write(tmp_path / "long", np.c_[samples, samples], RATE, format=kind)
    assert np.array_equal(AudioFile(str(tmp_path / "long")).read(), np.tile(SOUND, 40))


def test_an_avi_without_an_index_is_whole_or_refused(read):
    content = encode("avi", "mp3", 16000, LONG, piped=True)
    assert_holds(read(content), LONG)
    with pytest.raises(EmemeError, match="no index"):
        read(zeroed(content, 0.5, 0.1))


def test_a_download_that_stopped_in_a_file_of_full_size_is_refused(read):
    half = len(made("mp3")) // 2
    with pytest.raises(EmemeError, match="truncated"):
        read(made("mp3")[:half] + bytes(half))


@pytest.mark.parametrize("frames", [0, 30, 100_000])
def test_a_wrong_xing_count_changes_nothing(read, frames):
    content = made("vbr mp3")
    field = content.index(b"Xing") + 8
    assert_holds(read(content[:field] + struct.pack(">I", frames) + content[field + 4 :]), SOUND)


def test_tags_with_cover_art_are_no_audio(read, capfd):
    art = id3(np.random.default_rng(0).bytes(200_000) + made("8 kHz mp3"))
    tagged = art + made("bare mp3") + b"TAG" + bytes(125)
    assert np.array_equal(read(tagged + tagged), np.tile(read(made("bare mp3")), 2))
    cover = np.random.default_rng(1).bytes(50_000) + made("8 kHz mp3")
    header, footer = (b"APETAGEX" + struct.pack("<4I8x", 2000, len(cover) + 32, 1, flags << 29) for flags in (5, 4))
    assert np.array_equal(read((made("bare mp3") + header + cover + footer) * 2), read(tagged + tagged))
    assert np.array_equal(read(art + made("flac") + b"TAG" + bytes(125)), SOUND)
    assert capfd.readouterr().err == ""


def test_an_mp3_may_start_inside_a_frame(read):
    assert_holds(read(made("bare mp3")[50:]), SOUND)


def test_a_flac_that_understates_its_length_is_whole(read):
    content = made("flac")
    assert np.array_equal(read(content[:22] + struct.pack(">I", 5000) + content[26:]), SOUND)


@pytest.mark.parametrize("stated", [0, 8000])
def test_a_wav_whose_recorder_stopped_before_updating_the_header(read, stated):
    assert np.array_equal(read(wav(PCM.tobytes()[:stated]) + PCM.tobytes()[stated:]), SOUND)


@pytest.mark.parametrize(
    "after", [b"TAG" + bytes(125), id3(bytes(9000)), b"\xee" * 500, bytes(9000), b"LIST\xff\xff\0\0" + bytes(9000)]
)
def test_what_follows_a_wav_is_no_audio(read, after):
    assert np.array_equal(read(wav() + after), SOUND)


@pytest.mark.parametrize("header", ["wrapped", "saturated", "rf64"])
def test_a_wav_over_4_gb(tmp_path, header):
    size = 2**32 + 10**6
    if header == "rf64":
        sizes = b"ds64" + struct.pack("<IQQQI", 28, size + 72, size, size // 2, 0)
        start = b"RF64\xff\xff\xff\xffWAVE" + sizes + wav(b"", size=0xFFFFFFFF)[12:]
    else:
        start = wav(b"", size=size % 2**32 if header == "wrapped" else 0xFFFFFFFF)
    with open(tmp_path / "long.wav", "wb") as file:
        file.write(start)
        file.seek(size - PCM.nbytes, os.SEEK_CUR)
        file.write(PCM.tobytes())
    audio = AudioFile(str(tmp_path / "long.wav"))
    assert len(audio) == size // 2
    assert np.array_equal(audio.read(len(audio) - len(PCM)), SOUND)


@pytest.mark.parametrize(
    "suffix, container, codec, rate",
    [("ul", "mulaw", "pcm_mulaw", 8000), ("g722",) * 3 + (RATE,)]
    + [
        (f"sln{name}", "s16le", "pcm_s16le", rate) for name, rate in [("", 8000), (12, 12000), (44, 44100), (48, 48000)]
    ],
)
def test_telephone_files_without_a_header_go_by_their_name(read, suffix, container, codec, rate):
    assert_holds(read(encode(container, codec, rate), f"call.{suffix}"), SOUND)


@pytest.mark.parametrize("suffix, subtype", [("gsm", "GSM610"), ("vox", "VOX_ADPCM"), ("al", "ALAW")])
def test_more_telephone_files_without_a_header(read, suffix, subtype):
    assert_holds(read(written("RAW", subtype, 8000, SOUND[:34_000]), f"call.{suffix}"), SOUND[:34_000])


def test_amr(read, capfd):
    frames = (b"\x3c" + bytes(range(31))) * 50  # 12.2 kbit/s, 20 ms each
    assert len(read(b"#!AMR\n" + frames)) == RATE
    assert len(read((b"#!AMR\n" + frames) * 2)) == 2 * RATE
    read(b"#!AMR\n" + frames[:-9])
    assert missing_seconds(capfd.readouterr().err) == 0.02


def test_amr_keeps_the_time_of_its_silence_and_is_refused_with_a_hole(read):
    frames = (b"\x3c" + bytes(range(31))) * 50
    silence = (b"\x44" + bytes(range(5)) + b"\x7c" * 9) * 10  # as phones mark it: 2 s
    assert len(read(b"#!AMR\n" + frames + silence + frames)) == 4 * RATE
    with pytest.raises(EmemeError, match="has a hole"):
        read(b"#!AMR\n" + frames + bytes(500) + frames)


def test_a_pause_in_which_a_browser_sent_nothing_keeps_its_time(read):
    samples = np.concatenate([SOUND, np.zeros(2 * RATE, np.float32), OTHER])
    pause = len(SOUND) / RATE
    assert_holds(read(MAKERS["webm"](samples=samples, skip=(pause, pause + 1.9))), samples, slack=0.05)


def test_a_video_without_sound(read):
    with pytest.raises(EmemeError, match="has no audio track"):
        read(encode("mp4", None, RATE, video=True))


@pytest.mark.parametrize(
    "name, text",
    [
        ("a.ffconcat", "ffconcat version 1.0\nfile other.wav\n"),
        ("a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{folder}/other.wav\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_does_not_open_the_files_that_it_names(read, tmp_path, monkeypatch, name, text):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.wav").write_bytes(wav())
    with pytest.raises(EmemeError, match="cannot be read as audio"):
        read(text.format(folder=tmp_path).encode(), name)


@pytest.mark.parametrize("kind", MAKERS)
def test_a_mangled_file_is_read_or_refused_without_chatter(read, capfd, kind):
    random = np.random.default_rng(0)
    content = np.frombuffer(made(kind), np.uint8)
    capfd.readouterr()
    for reach in np.repeat([60, 600, len(content)], int(os.environ.get("EMEME_FUZZ_ROUNDS", 2))):
        mangled = content.copy()
        mangled[random.integers(reach, size=3)] = random.integers(256, size=3)
        try:
            assert np.isfinite(read(mangled.tobytes())).all()
        except EmemeError as error:
            assert "recording" in str(error)
    assert all(line.startswith("note: ") for line in capfd.readouterr().err.splitlines())


@pytest.mark.parametrize("kind", ["wav", "m4a"])
def test_a_pipe_as_the_file_leaves_nothing_behind_and_wav_needs_no_ffmpeg(tmp_path, read, kind):
    code = "import os, sys; from ememe.audio import AudioFile as F; a = F('/dev/stdin');"
    code += "print(len(a), len(a.read()), 'av' in sys.modules, flush=True); os._exit(0)"
    environment = os.environ | {"TMPDIR": str(tmp_path), "PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "-c", code], input=made(kind), capture_output=True, env=environment)
    assert not list(tmp_path.iterdir())
    length = len(read(made(kind)))
    assert done.stdout.decode().split() == [str(length), str(length), str(kind != "wav")]


def test_a_compressed_file_is_decoded_once_in_flat_memory(tmp_path, monkeypatch):
    (tmp_path / "long.aac").write_bytes(made("adts") * 120)
    decoded, decode = [], ffmpeg.Encoded.blocks
    monkeypatch.setattr(ffmpeg.Encoded, "blocks", lambda part, file: decoded.append(part) or decode(part, file))
    audio = AudioFile(str(tmp_path / "long.aac"))
    tracemalloc.start()
    length = len(audio)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < length  # a quarter of its samples
    assert np.array_equal(audio.read(999_999, 1_111_111), audio.read()[999_999:1_111_111])
    assert len(decoded) == 1


def test_a_full_temporary_folder_is_named(read, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: open("/dev/full", "wb", buffering=0))  # noqa: SIM115
    with pytest.raises(EmemeError, match="TMPDIR"):
        read(made("mp3"))


@pytest.mark.parametrize("silence", [0, 70, 4000])
def test_an_inverted_channel_does_not_cancel_in_any_range(tmp_path, silence):
    with open(tmp_path / "a.wav", "wb") as file:
        file.write(wav(b"", size=4 * (silence * RATE + len(PCM)), channels=2))
        file.seek(4 * silence * RATE, os.SEEK_CUR)
        file.write(np.c_[PCM, -PCM].tobytes())
    audio = AudioFile(str(tmp_path / "a.wav"))
    assert len(audio.read(0, 100)) == 100
    assert np.array_equal(audio.read(silence * RATE), SOUND)
    assert np.array_equal(audio.read(silence * RATE, channel=1), -SOUND)


def test_two_people_on_two_channels_are_averaged(read):
    left, right = SOUND[:20_000], OTHER[:20_000]
    assert np.array_equal(read(wav(np.c_[left, right].tobytes(), tag=3, bits=32, channels=2)), (left + right) / 2)


def test_a_float_wav_at_16_bit_scale(read):
    assert np.array_equal(read(wav(PCM.astype("<f4").tobytes(), tag=3, bits=32)), SOUND)


@pytest.mark.parametrize("channel", [-1, 1])
def test_a_recipe_keeps_a_compressed_recording_decoded(tmp_path, channel):
    (tmp_path / "a.opus").write_bytes(made("opus"))
    (tmp_path / "b.wav").write_bytes(wav())
    rows = [
        recording_row("a", tmp_path / "a.opus", channel, tmp_path),
        recording_row("b", tmp_path / "b.wav", -1, tmp_path),
    ]
    spans = [{"id": name, "turn": name, "recording": name, "speaker": "s", "start": 0, "end": 1} for name in "ab"]
    Corpus(Info("x"), table("recordings", rows), table("utterances", spans), table("votes")).write(tmp_path, tmp_path)
    corpus = Corpus.read(tmp_path)
    assert corpus.recordings["source"].tolist() == [str(tmp_path / "a.opus"), str(tmp_path / "b.wav")]
    assert corpus.recordings["path"][1] == str(tmp_path / "b.wav")
    assert not corpus.audio("a").is_spooled
    assert np.array_equal(corpus.audio("a").read(), AudioFile(str(tmp_path / "a.opus"), channel).read())

    corpus.recordings.drop(columns="source").to_csv(tmp_path / "recordings.csv", index=False)
    older = Corpus.read(tmp_path).recordings
    assert older["source"].equals(older["path"])


def shared(name):
    return AudioFile(str(example(f"audio/{name}"))).read()


@pytest.mark.parametrize("name", ["vbr-no-header.mp3", "cbr-no-header.mp3", "phone.m4a", "browser.webm", "gsm.wav"])
def test_lossy_example_recordings(name):
    assert_holds(shared(name), shared("speech.flac"), slack=0.1)


@pytest.mark.parametrize("name", ["piped.flac", "inverted-channel.flac"])
def test_lossless_example_recordings(name):
    assert np.array_equal(shared(name), shared("speech.flac"))
