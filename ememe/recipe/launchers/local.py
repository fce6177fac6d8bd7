"""Run jobs on this machine. Options that only a cluster needs are accepted and ignored."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from ememe.errors import EmemeError, run_program
from ememe.recipe.launchers.interface import Request, failure, job_script, parse


def main() -> None:
    request = parse(sys.argv[1:])
    logs = [Path(request.log_of(number)) for number in request.numbers]
    try:
        _run_jobs(request, logs)
    except BaseException:
        _kill_jobs()
        raise
    if reason := failure(logs):
        raise EmemeError(reason)


def _run_jobs(request: Request, logs: list[Path]) -> None:
    """Run all jobs to their end, as many at once as the request allows."""
    at_once = request.max_jobs_run or len(request.numbers)
    script = job_script(request)
    running: dict[int, subprocess.Popen] = {}  # by process id
    for number, log in zip(request.numbers, logs):
        while len(running) >= at_once:
            _wait_for_one(running)
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("wb") as file:
            command = ["bash", "-c", script, "job", str(number)]
            job = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
        running[job.pid] = job
    while running:
        _wait_for_one(running)


def _wait_for_one(running: dict[int, subprocess.Popen]) -> None:
    process_id, _ = os.wait()
    running.pop(process_id, None)


def _kill_jobs() -> None:
    """Kill the jobs and all that they started. A second Ctrl-C does not interrupt this."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    import psutil

    for action in (signal.SIGSTOP, signal.SIGKILL):  # stopped first, so that none starts a child that is then missed
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.send_signal(action)


if __name__ == "__main__":
    run_program(main)
