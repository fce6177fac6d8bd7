"""Live audio as telephones and browsers send it."""

import gc
import io
import json
import threading

import av
import numpy as np
import pytest
import soundfile

import ememe
from ememe.audio import BlockReader
from tests.helpers import EMEME, RATE, example, run, speech
from tests.web.servers import messages, running, wait_until

REFERENCE = [(None, "neutral", 0.49, 1.84), (None, "anger", 2.79, 4.27)]
SIDES = [("ch0", "neutral", 0.49, 1.84), ("ch1", "anger", 2.58, 4.06)]
STREAMS = [
    ("streams/stream-8k.f32", {"rate": 8000, "encoding": "f32le"}, REFERENCE),
    ("streams/stream-8k.ulaw", {"rate": 8000, "encoding": "mulaw"}, REFERENCE),
    ("streams/stream-16k.s16be", {"rate": 16000, "encoding": "s16be"}, REFERENCE),
    ("streams/stream-8k-two-sides.ulaw", {"rate": 8000, "encoding": "mulaw", "input_channels": 2}, SIDES),
    ("containers/recorder-chunks-1-2.webm", {}, REFERENCE),
]


@pytest.fixture(scope="module")
def service():
    with running("serve", "--cores", 1) as server:
        yield server


@pytest.fixture(params=["python", "listen", "service"])
def hear(request, capsys):
    """Returns the results of some bytes, and the notes."""

    def python(data, options):
        stream = ememe.load().stream(**options)
        results = [result for start in range(0, len(data), 333) for result in stream.feed(data[start : start + 333])]
        return results + stream.close(), capsys.readouterr().err

    def listen(data, options):
        words = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]
        done = run(*EMEME, "listen", "--stdin", *words, input=data)
        return [json.loads(line) for line in done.stdout.splitlines()], done.stderr.decode()

    def served(data, options):
        query = "&".join(f"{name}={value}" for name, value in options.items())
        with request.getfixturevalue("service").socket(query) as stream:
            for start in range(0, len(data), 1601):
                stream.send(data[start : start + 1601])
            stream.send("end")
            received, code = messages(stream)
        assert code == 1000
        return [each for each in received if "note" not in each], " ".join(each.get("note", "") for each in received)

    return {"python": python, "listen": listen, "service": served}[request.param]


@pytest.mark.parametrize(("name", "options", "wanted"), STREAMS, ids=[name for name, *_ in STREAMS])
def test_each_encoding_gives_the_references_rows_or_without_its_name_a_message(hear, name, options, wanted):
    results, notes = hear(example(name).read_bytes(), options)
    assert [(row.get("speaker"), row["label"]) for row in results] == [row[:2] for row in wanted] and not notes.strip()
    assert np.allclose([(row["start"], row["end"]) for row in results], [row[2:] for row in wanted], atol=0.05)
    if options:
        results, notes = hear(example(name).read_bytes(), {"rate": options["rate"]})
        assert results == [] and "no speech" in notes and "taken as s16le" in notes


def decoded(pieces, *options):
    reader = BlockReader(*options)
    return np.concatenate([block for piece in pieces for block in reader.feed(piece)] + list(reader.close()))[:, 0]


def test_a_law_is_the_standards():
    """G.711's codes for the smallest and the largest magnitudes, of 13 bits."""
    samples = decoded([bytes([0xD5, 0x55, 0xAA, 0x2A])], RATE, "alaw")
    assert (samples * 4096).tolist() == [1, -1, 4032, -4032]


def test_clipped_speech_is_not_taken_for_noise(emodb_wavs, capsys):
    recognizer = ememe.load()
    for path in [path for path in emodb_wavs if path.name[5] == "W"][::8]:
        samples = soundfile.read(path)[0][::2]
        stream = recognizer.stream(8000)
        assert stream.feed((32767 * (4 * samples).clip(-1, 1)).astype("<i2").tobytes()) + stream.close()
    assert capsys.readouterr().err == ""


def recorded(container, codec, pause=0.0):
    """Two phrases, of which the second's timestamps come `pause` seconds later."""
    file = io.BytesIO()
    with av.open(file, "w", format=container) as output:
        track = output.add_stream(codec, 48_000, layout="mono")
        samples = np.repeat(speech("anger", "sadness"), 3).astype(np.float32)
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = 48_000, 0
        packets = [*track.encode(frame), *track.encode(None)]
        for packet in packets[len(packets) // 2 :]:
            packet.pts = packet.dts = packet.pts + round(pause / packet.time_base)
        output.mux(packets)
    return file.getvalue()


@pytest.mark.parametrize(("container", "pause"), [("webm", 0), ("ogg", 0), ("webm", 3)])
def test_chunks_of_a_container_give_the_files_times_before_they_end(container, pause):
    data, recognizer = recorded(container, "libopus", pause), ememe.load()
    stream = recognizer.stream(44_100)  # a page may name its microphone's rate, and the container knows better
    early = [result for start in range(0, len(data), 100) for result in stream.feed(data[start : start + 100])]
    times = [
        [(row["start"], row["end"]) for row in rows]
        for rows in (early + stream.close(), recognizer.predict(data, "vad"))
    ]
    assert early and np.allclose(*times, atol=0.05)


def test_an_ogg_stream_that_is_joined_late_starts_at_0():
    assert len(decoded([example("containers/starts_at_100s.ogg").read_bytes()], None)) == pytest.approx(3 * RATE, 0.02)


def test_a_stream_that_is_dropped_leaves_no_thread():
    before = threading.active_count()
    reader = BlockReader(None)
    list(reader.feed(recorded("webm", "libopus")[:3000]))
    assert threading.active_count() > before
    del reader
    gc.collect()
    wait_until(lambda: threading.active_count() <= before)


def test_what_cannot_be_heard_is_refused_by_its_cause():
    webm = recorded("webm", "libopus")
    for pieces, options, cause in [
        ([webm[5000:]], [None], "needs --rate"),
        ([webm[:100]], [None], "is damaged"),
        ([webm], [8000, "mulaw"], "says its own encoding"),
        ([recorded("webm", "libopus", 36_000)], [None], "timestamps skip"),
        ([np.zeros(100)], [8000, "mulaw"], "no effect on arrays"),
        ([np.zeros(100)], [None], "needs its sample rate"),
        ([bytes([255]) * 100], [8000, "f32le"], "taken as f32le"),
        ([], [8000, "ulaw"], "Did you mean 'mulaw'"),
        ([], [8000, "alaw", 0], "0 channels"),
    ]:
        with pytest.raises(ememe.EmemeError, match=cause):
            decoded(pieces, *options)
