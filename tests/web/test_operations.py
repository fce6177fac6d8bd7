"""What an operator needs of the service: metrics, a log, a clean stop, and several servers behind a proxy."""

import json
import re
import signal
import socket
import subprocess
from contextlib import ExitStack, closing

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.helpers import RATE, ROOT, need_program, run
from tests.recognition.test_predict import EMOTIONS, TALK
from tests.web.servers import Server, answer_of, labels_of, load, messages, running, wait_until

TOKEN = "0123456789abcdef"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
UNFINISHED = TALK[: -round(0.7 * RATE)].tobytes()  # its last unit is still open


def curl(server, *options):
    return json.loads(run(need_program("curl"), "-s", "--noproxy", "*", *options, f"{server.url}predict").stdout)


def test_a_form_gives_the_answer_of_a_bare_body(service, recordings, tmp_path):
    talk = recordings / "talk.wav"
    assert curl(service, "-F", f"file=@{talk}") == curl(service, "--data-binary", f"@{talk}")
    (tmp_path / "a.sln16").write_bytes(TALK.tobytes())
    assert [row["label"] for row in curl(service, "-F", f"file=@{tmp_path}/a.sln16")["results"]] == EMOTIONS
    (tmp_path / "large.wav").write_bytes(bytes(4_100_000))
    for fields, cause in [
        ([f"audio=@{talk}"], "no field 'file'"),
        ([f"file={talk}"], "file=@call.wav"),
        ([f"file=@{talk}", "unit=vad"], "options go into the query"),
        ([f"file=@{talk}", f"file=@{talk}"], "one file"),
        ([f"file=@{tmp_path}/large.wav"], "limit of 4 MB"),
    ]:
        assert cause in curl(service, *(word for field in fields for word in ("-F", field)))["error"]


def test_uploads_that_trickle_give_way_only_when_another_needs_the_place(service, talk):
    with ExitStack() as stack:
        first, second = (stack.enter_context(closing(service.connection())) for _ in range(2))
        for count, connection in enumerate((first, second), 1):
            connection.request("POST", "/predict", talk[:1], {"Content-Length": str(len(talk))})
            wait_until(lambda: load(service) == (count, 0))  # noqa: B023
        assert labels_of(service.call("/predict", talk)) == EMOTIONS
        assert "slowest" in answer_of(first).body["error"]
        second.send(talk[1:])
        assert labels_of(answer_of(second)) == EMOTIONS


def metrics(server):
    families = text_string_to_metric_families(server.call("/metrics", **BEARER).body.decode())
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_metrics_and_the_log_count_all_and_name_nothing(two_class_model, talk):
    with running("serve", "--model", two_class_model, "--cores", 1, env={"EMEME_TOKEN": TOKEN}) as server:
        assert server.call("/ready", Host="10.0.0.7")[:2] == (200, b"ready") and server.call("/metrics").status == 401
        assert labels_of(server.call("/predict?name=secret.wav", talk, **BEARER)) == EMOTIONS
        assert server.call("/secret", **BEARER).status == 404
        uploader = server.workers()[-1]
        uploader.suspend()
        with server.socket(f"rate=16000&token={TOKEN}") as stream, ExitStack() as stack:
            stream.send(TALK.tobytes())
            for _ in range(2):
                stack.enter_context(closing(server.connection())).request("POST", "/predict", talk[:1000], BEARER)
            wait_until(lambda: metrics(server)["ememe_queue_length",] == 1)
            assert metrics(server)["ememe_streams",] == 1 and metrics(server)["ememe_uploads",] == 2
            uploader.kill()
            stream.send("end")
            messages(stream)
            wait_until(lambda: metrics(server)["ememe_uploads",] == metrics(server)["ememe_streams",] == 0)
        with closing(server.connection()) as leaving:
            leaving.request("POST", "/predict", talk[:9], BEARER | {"Content-Length": "99"})
        wait_until(lambda: ("ememe_requests_total", "/predict", "499") in metrics(server))
        found = metrics(server)
        server.process.terminate()
        log = server.process.stderr.read()
    seconds = len(TALK) / RATE
    assert found["ememe_worker_crashes_total",] == 1 and found["ememe_request_duration_seconds_count", "/predict"] == 4
    assert found["ememe_requests_total", "/metrics", "401"] == found["ememe_requests_total", "/predict", "500"] == 1
    assert found["ememe_audio_seconds_total", "/stream"] == pytest.approx(seconds)
    assert found["ememe_audio_seconds_total", "/predict"] == pytest.approx(seconds, abs=0.1)
    assert re.search(rf"Z POST /predict 200 [\d.]+s audio={seconds:.1f}s\n", log) and "WEBSOCKET /stream 1000" in log
    assert log.count(" /predict ") == 4 and "GET other 404" in log
    assert not re.search(f"secret|{TOKEN}", log + str(found))


def test_a_log_that_nobody_reads_stops_nothing(two_class_model, talk):
    with running("serve", "--model", two_class_model, "--cores", 1) as server:
        with closing(server.connection()) as connection:
            for _ in range(2000):  # their lines overfill a pipe
                connection.request("GET", "/ready")
                assert answer_of(connection).status == 200
        server.workers()[-1].kill()
        wait_until(lambda: server.call("/predict", talk).status == 200)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_behind_the_manuals_proxy_a_server_stops_and_nothing_is_lost(two_class_model, talk, tmp_path):
    site = re.search(r"(?s)```nginx\n(.*?)```", (ROOT / "docs/serve.md").read_text("utf-8"))[1]
    with ExitStack() as stack:
        line = ("serve", "--model", two_class_model, "--cores", 1)
        servers = [stack.enter_context(running(*line, env={"EMEME_TOKEN": TOKEN})) for _ in range(2)]
        for documented, server in zip((8001, 8002), servers):
            site = site.replace(f":{documented}", f":{server.port}")
        site = site.replace("listen 8000", f"listen 127.0.0.1:{(port := free_port())}")
        folders = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (tmp_path / "conf").write_text(
            f"daemon off; master_process off; pid pid; events {{}} http {{{folders}\n{site}}}"
        )
        nginx = stack.enter_context(
            subprocess.Popen([need_program("nginx"), "-p", tmp_path, "-c", "conf", "-e", "log"])
        )
        stack.callback(nginx.terminate)
        wait_until((tmp_path / "pid").exists)
        proxy = Server(nginx, port, "")

        assert proxy.call("/predict", talk).status == 401
        origin = {"Origin": proxy.url.rstrip("/")}  # as from the service's own page
        assert labels_of(proxy.call("/predict", talk + bytes(2_000_000), **BEARER, **origin)) == EMOTIONS
        streams = [stack.enter_context(proxy.socket(f"rate=16000&progress&token={TOKEN}")) for _ in servers]
        early = []
        for stream in streams:
            stream.send(UNFINISHED)
            received = iter(lambda: json.loads(stream.recv(60)), {"bytes": len(UNFINISHED)})  # noqa: B023
            early.append([each["label"] for each in received if "label" in each])
        assert early == [EMOTIONS[:-1]] * 2 and [metrics(each)["ememe_streams",] for each in servers] == [1, 1]

        servers[0].process.send_signal(signal.SIGTERM)
        assert servers[0].process.wait() == 0
        for _ in range(3):
            assert labels_of(proxy.call("/predict", talk, **BEARER)) == EMOTIONS
        stack.enter_context(running(*line, port=servers[0].port, env={"EMEME_TOKEN": TOKEN}))
        servers[1].process.send_signal(signal.SIGTERM)
        assert servers[1].process.wait() == 0 and labels_of(proxy.call("/predict", talk, **BEARER)) == EMOTIONS
        for stream in streams:
            (last,), code = messages(stream)
            assert last["label"] == EMOTIONS[-1] and code == 1012
