"""Run jobs on this machine. Options that only a cluster needs are accepted and ignored."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from ememe.errors import EmemeError, run_program
from ememe.launchers.arguments import parse
from ememe.launchers.logs import failure


def main() -> None:
    request = parse(sys.argv[1:])
    at_once = request.count("max-jobs-run", 0) or len(request.numbers)
    logs = [Path(request.log_of(number)) for number in request.numbers]
    running: dict[int, subprocess.Popen] = {}
    try:
        for number, log in zip(request.numbers, logs):
            while len(running) >= at_once:
                running.pop(os.wait()[0], None)
            log.parent.mkdir(parents=True, exist_ok=True)
            with log.open("wb") as file:
                line = ["bash", "-c", request.script(), "job", str(number)]
                job = subprocess.Popen(line, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
                running[job.pid] = job
        while running:
            running.pop(os.wait()[0], None)
    except BaseException:
        _end_jobs()
        raise
    if reason := failure(logs):
        raise EmemeError(reason)


def _end_jobs() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    import psutil

    for action in (signal.SIGSTOP, signal.SIGKILL):  # stopped first, so that none starts a child that is then missed
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.send_signal(action)


if __name__ == "__main__":
    run_program(main)
