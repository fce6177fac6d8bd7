"""Starting `ememe serve` and `ememe label` on a free port of the loopback address, and calling them."""

import http.client
import json
import re
import subprocess
import time
from contextlib import closing, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import NamedTuple

import numpy as np
import psutil
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.helpers import EMEME, ENVIRONMENT, RATE, speech

MARKUP = "<img src=x onerror=document.title=1>"


class Answer(NamedTuple):
    status: int
    body: object
    headers: object


class Server(NamedTuple):
    process: subprocess.Popen
    port: int
    said: str  # while it started

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/"

    def connection(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

    def call(self, path, body=None, **headers):
        """POST a body, or else GET. `Sec_Fetch_Site` stands for that header."""
        with closing(self.connection()) as connection:
            named = {name.replace("_", "-"): value for name, value in headers.items()}
            connection.request("GET" if body is None else "POST", path, body, named)
            return answer_of(connection)

    def workers(self):
        """Those for streams, and then those for uploads."""
        children = psutil.Process(self.process.pid).children()
        alive = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
        return sorted((child for child in alive if "spawn_main" in " ".join(child.cmdline())), key=psutil.Process.nice)

    def next_said(self):
        """Pass over the lines of requests."""
        return next((line for line in self.process.stderr if not re.match(r"\d{4}-\d\d-\d\dT", line)), "")

    def socket(self, query="rate=16000", **options):
        return connect(f"ws://127.0.0.1:{self.port}/stream?{query}", proxy=None, **options)


def answer_of(connection):
    response = connection.getresponse()
    body = response.read()
    is_json = response.headers["content-type"] == "application/json"
    return Answer(response.status, json.loads(body) if is_json else body, response.headers)


@contextmanager
def running(*arguments, port=0, env=None, cwd=None, program=EMEME):
    line = [*program, *map(str, arguments), "--port", str(port)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)  # Wine takes no other kind
    with subprocess.Popen(line, text=True, env=ENVIRONMENT | (env or {}), cwd=cwd, **pipes) as process:
        try:
            said = ""
            while not (address := re.search(r"http://127\.0\.0\.1:(\d+)/", said)):
                said += (more := process.stderr.readline())
                assert more, said
            yield Server(process, int(address[1]), said)
        finally:
            process.terminate()
        said = process.stderr.read()
        assert "Traceback" not in said and "ERROR" not in said, said


@contextmanager
def serving(folder):
    """Yield the address of a plain server of files."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def two_sided_call(left, right, seed=0):
    """One person's phrases on the left channel, and then another's on the right."""
    first, second = speech(*left, seed=seed), speech(*right, seed=seed + 1)
    room = first[: RATE // 2]
    return np.column_stack(
        [np.append(first, np.resize(room, len(second))), np.append(np.resize(room[::-1], len(first)), second)]
    )


def labels_of(answer):
    assert answer.status == 200, answer.body
    return [result["label"] for result in answer.body["results"]]


def load(service):
    health = service.call("/health").body
    return health["uploads"], health["streams"]


def messages(stream):
    """All that comes until the server closes, and its code."""
    received = []
    with pytest.raises(ConnectionClosed):
        while True:
            received.append(json.loads(stream.recv(60)))
    return received, stream.close_code


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
