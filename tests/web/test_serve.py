import io
import json
import shutil
import signal
import socket
import sys
from contextlib import ExitStack, closing

import av
import numpy as np
import psutil
import pytest
import soundfile
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import ememe
from ememe.pretrained import READY
from ememe.recognition.summary import summarise
from ememe.web.hosting import token_for
from tests.helpers import EMEME, RATE, need_module, need_program, run
from tests.recognition.test_predict import EMOTIONS, TALK
from tests.recognition.test_values import trained
from tests.web.servers import answer_of, has_ended, labels_of, load, messages, running, wait_until

NO_AUDIO = [{"note": "the stream has ended without any audio"}]


def encoded(samples, container, codec, rate=RATE):
    file = io.BytesIO()
    with av.open(file, "w", format=container) as output:
        track = output.add_stream(codec, rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], format="s16", layout="mono")
        frame.sample_rate = rate
        frame.pts = 0
        output.mux([*track.encode(frame), *track.encode(None)])
    return file.getvalue()


def test_an_upload_gets_the_commands_answers(service, two_class_model, recordings):
    options = ("--unit", "fixed1", "--priors", "anger=0.3", "--min-score", "0.6", "--adapt")
    printed = run(*EMEME, "predict", "--model", two_class_model, *options, "call.flac", cwd=recordings).stdout
    results = [json.loads(line) for line in printed.splitlines()]
    call = (recordings / "call.flac").read_bytes()
    answer = service.call("/predict?unit=fixed1&priors=anger=0.3&min-score=0.6&adapt&name=call.flac", call)
    assert answer.body == {"results": results, "summary": summarise(results)}
    assert {result["speaker"] for result in results} == {"ch0", "ch1"}
    assert labels_of(service.call("/predict?channels=1", call)) == ["sadness", "anger"]
    assert labels_of(service.call("/predict", encoded(TALK, "webm", "libopus"))) == EMOTIONS


def test_an_upload_may_get_subtitles(service, two_class_model, recordings, talk):
    printed = run(*EMEME, "predict", "--model", two_class_model, "--format", "vtt", recordings / "talk.wav").stdout
    answer = service.call("/predict?format=vtt", talk)
    assert answer.body == printed and b"(anger)" in printed and answer.headers.get_content_type() == "text/vtt"
    assert "one of --text, --words and --transcribe" in service.call("/predict?transcribe&text=a", talk).body["error"]


def test_a_stream_gets_the_answers_of_the_python_interface(service, two_class_model):
    own = ememe.load(two_class_model).stream(RATE)
    samples = TALK[: -round(0.7 * RATE)].tobytes()
    with service.socket() as stream:
        for start in range(0, len(samples), 50_001):
            stream.send(samples[start : start + 50_001])
        early = json.loads(stream.recv(60))
        stream.send("end")
        rest, code = messages(stream)
    assert [early, *rest] == own.feed(samples) + own.close() and len(rest) == 2 and code == 1000


def test_the_description_is_valid_and_fits_the_answers(service, talk):
    description = service.call("/openapi.json").body
    need_module("openapi_spec_validator").validate(description)
    assert "422" not in json.dumps(description["paths"])
    assert [service.call(path).status for path in ("/docs", "/redoc", "/stream?rate=8000")] == [404, 404, 426]
    schemas = description["components"]["schemas"]
    assert (
        schemas["Scores"]["required"] == ["anger", "sadness"] and "mean(arousal)" in schemas["SummaryRow"]["required"]
    )
    for path, method, body in (("/health", "get", None), ("/predict", "post", talk), ("/predict", "post", b"")):
        answer = service.call(path, body)
        schema = description["paths"][path][method]["responses"][str(answer.status)]["content"]["application/json"]
        need_module("jsonschema").validate(answer.body, schema["schema"] | {"components": description["components"]})


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.rebound.example", "Origin": "http://localhost.rebound.example"},
        {"Host": "rebound.example@localhost"},
        {"Origin": "http://other.example", "Content_Type": "text/plain"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "audio"},
        {"Sec_Fetch_Site": "same-site", "Sec_Fetch_Dest": "iframe"},
    ],
)
def test_other_sites_and_foreign_names_are_refused(service, headers):
    for path, body in (("/", None), ("/health", None), ("/predict", b"RIFF")):
        assert service.call(path, body, **headers).status == 403


def test_a_websocket_checks_its_origin_and_its_host(service):
    with pytest.raises(InvalidStatus, match="403"):
        service.socket(origin="http://other.example")
    with socket.create_connection(("127.0.0.1", service.port)) as own, pytest.raises(InvalidStatus, match="403"):
        connect("ws://rebound.example/stream?rate=16000", sock=own)


def test_a_link_from_anywhere_opens_the_page(service):
    assert (
        service.call("/", Host="localhost:1234", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document").status == 200
    )


def test_any_other_address_takes_a_token(two_class_model, talk, monkeypatch):
    monkeypatch.delenv("EMEME_TOKEN", raising=False)
    assert [token_for(host) for host in ("127.0.0.1", "::1", "localhost")] == [None] * 3
    assert len({token_for(host) for host in ("0.0.0.0", "::", "", "192.0.2.1", "gpu-box")} - {None}) == 5
    monkeypatch.setenv("EMEME_TOKEN", "short")
    with pytest.raises(ememe.EmemeError, match="at least 16"):
        token_for("127.0.0.1")

    monkeypatch.setenv("EMEME_TOKEN", "a long one, but with spaces")
    with pytest.raises(ememe.EmemeError, match="may hold only"):
        token_for("127.0.0.1")

    token = "0123456789ab+/c="
    with running("serve", "--model", two_class_model, "--cores", 1, env={"EMEME_TOKEN": token}) as server:
        assert "token" not in server.said.lower()
        for path in ("/", "/health", "/openapi.json", "/health?token=%C3%A4", f"/health?token={token[:-1]}"):
            assert server.call(path).status == 401
        with pytest.raises(InvalidStatus, match="401"):
            server.socket()
        assert labels_of(server.call("/predict", talk, Authorization=f"Bearer {token}", Host="gpu-box")) == EMOTIONS
        assert server.call(f"/predict?token={token}", talk, Origin="http://other.example").status == 403
        with server.socket(f"rate=16000&token={token}") as stream:
            stream.send("end")
            assert messages(stream) == (NO_AUDIO, 1000)
    assert server.process.returncode == 0


def test_no_request_names_a_file(service, recordings, talk):
    path = recordings / "call.flac"
    for option in ("words", "enrol", "enrol-neutral", "aligner", "model", "output", "plot", "summary"):
        assert "unknown option" in service.call(f"/predict?{option}={path}", talk).body["error"]
    assert "their number" in service.call(f"/predict?speakers={path}", talk).body["error"]
    assert service.call(f"/predict?file={path}", talk).status == 400
    assert labels_of(service.call(f"/predict?name={path}", talk)) == EMOTIONS
    for body in (b"", str(path).encode(), f"a {path}\n".encode()):
        assert service.call("/predict?name=wav.scp", body).status == 400
    assert service.call("/../pyproject.toml").status == 404


def test_an_upload_cannot_make_the_decoder_open_a_file_or_an_address(service, recordings):
    with socket.create_server(("127.0.0.1", 0)) as own:
        own.setblocking(False)
        for target in (recordings / "talk.wav", f"http://127.0.0.1:{own.getsockname()[1]}/a.wav"):
            playlists = {
                "a.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{target}\n#EXT-X-ENDLIST\n",
                "a.ffconcat": f"ffconcat version 1.0\nfile '{target}'\n",
            }
            for name, text in playlists.items():
                assert "cannot be read as audio" in service.call(f"/predict?name={name}", text.encode()).body["error"]
        with pytest.raises(BlockingIOError):
            own.accept()


def test_size_and_duration_have_limits(service):
    with closing(service.connection()) as connection:  # refused before any of it is sent
        connection.request("POST", "/predict", headers={"Content-Length": str(10**12)})
        assert answer_of(connection).status == 413
    unannounced = service.call("/predict", (bytes(100_000) for _ in range(41)))
    assert unannounced.status == 413 and "4 MB" in unannounced.body["error"]

    silence = np.zeros(601 * 8000, np.int16)
    many_channels = io.BytesIO()
    soundfile.write(many_channels, np.zeros((200 * 4000, 8), np.int16), 4000, format="FLAC")
    for small in (
        encoded(silence, "flac", "flac", 8000),
        encoded(silence, "matroska", "flac", 8000),
        many_channels.getvalue(),
    ):
        answer = service.call("/predict", small)
        assert len(small) < 200_000 and answer.status == 413 and "limit of 600 s" in answer.body["error"]


def test_waiting_uploads_and_open_streams_have_limits(service, talk):
    with ExitStack() as stack:
        (uploader := service.workers()[-1]).suspend()
        stack.callback(uploader.resume)
        for _ in range(2):
            stack.enter_context(closing(service.connection())).request("POST", "/predict", talk[:1000])
            stack.enter_context(service.socket())
        wait_until(lambda: load(service) == (2, 2) and b"queue_length 1" in service.call("/metrics").body)
        busy = service.call("/predict", talk)
        assert busy.status == 503 and busy.headers["Retry-After"] == "1"
        with service.socket() as stream:
            (refusal,), code = messages(stream)
        assert code == 1013 and "2 open streams" in refusal["error"]
    wait_until(lambda: load(service) == (0, 0))


@pytest.mark.parametrize(
    "query, cause",
    [
        ("rate=8000&encoding=g711", "unknown encoding"),
        ("rate=nan", "should be a number"),
        ("rate=5", "outside 4000"),
        ("rate=16000&unit=fixed3600", "limit for streams"),
        ("rate=16000&unit=fixed0.01", "shorter than"),
        ("rate=16000&provisional=0.001", "below this server's limit"),
        ("rate=16000&priors=joy=1", "unknown class"),
        ("rate=16000&enrol=a.wav", "unknown option"),
        ("rate=16000&rate=8000", "given twice"),
        ("rate=16000&name=a.wav", "unknown option"),
    ],
)
def test_a_streams_refusal_names_its_cause(service, query, cause):
    with service.socket(query) as stream:
        (refusal,), code = messages(stream)
    assert cause in refusal["error"] and code == 1008


@pytest.mark.parametrize(
    "query, error",
    [
        ("min_score=high", "min_score: 'high' should be a number"),
        ("min-score=inf", "min_score: 'inf' should be a number"),
        ("adapt=perhaps", "adapt: 'perhaps' should be true or false"),
        ("priors=anger", "priors: 'anger' should be like neutral=0.8, or neutral=0.8,anger=0.1"),
        ("unit=fixed0.01", "unit: 'fixed0.01' is shorter than this server's limit of 0.1 s"),
        ("channels=left", "channels is auto, each, mix, or one channel's number counted from 0, not 'left'"),
        ("min_score=0.1&min-score=0.2", "min-score is given twice; give it once"),
        ("units=vad", "unknown option 'units'. Did you mean 'unit'?"),
    ],
)
def test_a_bad_option_is_refused_in_plain_words(service, talk, query, error):
    answer = service.call(f"/predict?{query}", talk)
    assert answer.status == 400 and list(answer.body) == ["error"] and answer.body["error"].startswith(error)


def test_a_load_balancer_may_ask_for_the_head_alone(service):
    with closing(service.connection()) as connection:
        connection.request("HEAD", "/health")
        assert connection.getresponse().status == 200


def test_a_crash_or_a_dropped_connection_harms_no_one_else_and_nothing_is_kept(service, talk, uploads_folder):
    def upload_worker():
        return service.workers()[-1]

    def start_long_job():
        """The job lasts for ever, since its worker is paused."""
        uploader = upload_worker()
        uploader.suspend()
        connection = service.connection()
        connection.request("POST", "/predict", talk[:1000])
        wait_until(lambda: load(service) == (1, 1))
        for _ in range(5):  # each answer takes the server's loop round again
            service.call("/health")
        return connection, uploader

    assert labels_of(service.call("/predict", talk)) == EMOTIONS
    idle_descriptors = upload_worker().num_fds()
    with service.socket() as stream:
        stream.send(TALK[:RATE].tobytes())
        assert service.call("/predict", talk[:30]).status == 400

        connection, uploader = start_long_job()
        uploader.kill()
        assert answer_of(connection).status == 500
        assert f"worker {uploader.pid} ended with signal 9" in service.next_said()
        assert labels_of(service.call("/predict", talk)) == EMOTIONS

        connection, uploader = start_long_job()
        connection.close()
        wait_until(lambda: not uploader.is_running())
        assert labels_of(service.call("/predict?name=a.webm", encoded(TALK, "webm", "libopus"))) == EMOTIONS

        stream.send(TALK[RATE:].tobytes())
        stream.send("end")
        assert [result["label"] for result in messages(stream)[0]] == EMOTIONS
    wait_until(lambda: load(service) == (0, 0))
    assert list(uploads_folder.iterdir()) == []
    wait_until(lambda: upload_worker().num_fds() <= idle_descriptors)


def test_a_new_worker_serves_the_same_model_though_its_folder_holds_another(two_class_model, talk, tmp_path):
    folder = shutil.copytree(two_class_model, tmp_path / "final")
    with running("serve", "--model", folder, "--cores", 1) as server, server.socket() as stream:
        before = server.call("/predict", talk).body
        trained(folder, False)
        for worker in server.workers():
            worker.send_signal(signal.SIGSEGV)
            assert f"worker {worker.pid} ended with signal 11" in server.next_said()
        assert server.call("/predict", talk).body == before
        stream.send(bytes(100))
        (refusal,), code = messages(stream)
        assert "crashed" in refusal["error"] and code == 1011


def test_a_worker_that_cannot_start_is_told_of_and_tried_again(talk, tmp_path):
    folder = shutil.copytree(READY, tmp_path / "final")
    (weights,) = folder.glob("encoders/*/network.onnx.data")
    with running("serve", "--model", folder, "--cores", 1) as server:
        before = server.call("/predict", talk).body
        weights.rename(tmp_path / "away")
        server.workers()[-1].kill()
        assert "signal 9" in server.next_said() and "encoder is damaged" in server.next_said()
        for answer in (server.call("/health"), server.call("/predict", talk)):
            assert answer.status == 503 and "cannot start" in answer.body["error"]

        said = run(*EMEME, "serve", "--model", folder, "--port", 0, ok=False).said
        assert said.count("encoder is damaged") == 1 and "Serving" not in said

        (tmp_path / "away").rename(weights)
        wait_until(lambda: server.call("/health").status == 200)
        assert server.call("/predict", talk).body == before


def test_a_worker_with_a_full_disk_refuses_one_upload_and_takes_the_next(two_class_model, talk):
    with running("serve", "--model", two_class_model, "--cores", 1) as server:
        worker = server.workers()[-1]
        worker.rlimit(psutil.RLIMIT_FSIZE, (1_000_000, 1_000_000))
        assert server.call("/predict", talk + bytes(2_000_000)).status == 507
        assert labels_of(server.call("/predict", talk)) == EMOTIONS and server.workers()[-1] == worker


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_or_upload_outlives_the_server(two_class_model, talk, tmp_path, ending):
    """A terminal and systemd signal every process. Only a kill keeps a running request from its answer."""
    options = {"env": {"TMPDIR": str(tmp_path)}, "program": [need_program("ememe")]}
    with running("serve", "--model", two_class_model, "--cores", 1, **options) as server:
        children = psutil.Process(server.process.pid).children()
        with closing(server.connection()) as connection:
            connection.request("POST", "/predict", talk[:1000], {"Content-Length": str(len(talk))})
            wait_until(lambda: load(server) == (1, 0))
            server.process.send_signal(ending)
            if ending != signal.SIGKILL:
                for child in children:
                    child.send_signal(ending)
                connection.send(talk[1000:])
                assert labels_of(answer_of(connection)) == EMOTIONS
        assert server.process.wait() == (-ending if ending == signal.SIGKILL else 0)
        wait_until(lambda: all(map(has_ended, children)))
        assert server.next_said() == "" and list(tmp_path.iterdir()) == []


def test_streams_leave_open_files_for_uploads(two_class_model, talk):
    limited = ["bash", "-c", 'ulimit -Sn 128 && exec "$@"', "bash", *EMEME]
    with running("serve", "--model", two_class_model, "--cores", 1, program=limited) as server, ExitStack() as stack:
        fitting = server.call("/health").body["limits"]["streams"]
        assert 64 < fitting < 100 and f"allows {fitting} streams, not 100" in server.said
        streams = [stack.enter_context(server.socket()) for _ in range(fitting + 1)]
        assert messages(streams[-1])[1] == 1013
        assert labels_of(server.call("/predict", talk)) == EMOTIONS
        with ExitStack() as crowd:
            for _ in range(100):
                crowd.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            wait_until(lambda: psutil.Process(server.process.pid).num_fds() == 128)
        assert load(server) == (0, fitting)
        streams[0].send("end")
        assert messages(streams[0]) == (NO_AUDIO, 1000)


def test_only_the_servers_import_fastapi(two_class_model, recordings):
    for arguments in (["--help"], ["predict", "--model", two_class_model, recordings / "talk.wav"]):
        imported = run(sys.executable, "-X", "importtime", "-m", "ememe", *arguments).said
        assert "argparse" in imported and "fastapi" not in imported and "pydantic" not in imported
