"""Run jobs as a Slurm array. Options other than Kaldi's go to sbatch as they are."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from ememe.errors import EmemeError, run_program
from ememe.launchers.arguments import Request, megabytes, parse
from ememe.launchers.logs import failure, status

KALDI_OPTIONS = ("mem", "num-threads", "gpu", "max-jobs-run")
LOG_DELAY = 5  # seconds that a shared file system may take to show the end of a log


def sbatch_options(request: Request) -> list[str]:
    at_once, gpus = request.count("max-jobs-run", 0), request.count("gpu", 0)
    # Slurm reads % in the whole path as a pattern.
    log = os.path.join(os.getcwd().replace("%", "%%"), request.log_of("\0").replace("%", "%%").replace("\0", "%a"))
    options = [f"--array={request.numbers[0]}-{request.numbers[-1]}" + f"%{at_once}" * (at_once > 0)]
    options += [f"--output={log}", f"--job-name={Path(request.log).name.partition('.')[0]}"]
    options += [f"--cpus-per-task={request.count('num-threads', 1)}"] + [f"--gres=gpu:{gpus}"] * (gpus > 0)
    options += [f"--mem={megabytes(request.options['mem'])}M"] if "mem" in request.options else []
    own = {name: value for name, value in request.options.items() if name not in KALDI_OPTIONS}
    return options + [f"--{name}={value}" if value else f"--{name}" for name, value in own.items()]


def _is_queued(job: str) -> bool:
    asked = subprocess.run(["squeue", "--noheader", "--format=%i", f"--jobs={job}"], capture_output=True, text=True)
    # A controller that does not answer has not said that the job is over.
    return bool(asked.stdout.strip()) or (asked.returncode != 0 and "Invalid job id" not in asked.stderr)


def _wait(job: str, logs: list[Path]) -> None:
    """Logs are watched often and the controller is asked seldom, which spares a busy cluster."""
    started = asked = time.monotonic()
    gone = None
    while any(status(log) is None for log in logs) and not (gone and time.monotonic() - gone > LOG_DELAY):
        now = time.monotonic()
        if not gone and now - asked > min(30, 1 + (now - started) / 10):
            asked, gone = now, None if _is_queued(job) else now
        time.sleep(min(2, 0.1 + (now - started) / 100))


def main() -> None:
    request = parse(sys.argv[1:])
    if not shutil.which("sbatch"):
        raise EmemeError("there is no sbatch on this machine; run on a Slurm login node, or use run_local.py")
    logs = [Path(request.log_of(number)) for number in request.numbers]
    for log in logs:
        log.parent.mkdir(parents=True, exist_ok=True)
        log.unlink(missing_ok=True)
    script = os.fsencode(f'#!/usr/bin/env bash\nset -- "$SLURM_ARRAY_TASK_ID"\n{request.script()}')
    line, stops = ["sbatch", "--parsable", *sbatch_options(request)], {signal.SIGINT, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, stops)  # Ctrl-C waits until the job has an id to cancel it by
    submitted = subprocess.run(line, input=script, capture_output=True)
    if submitted.returncode:
        raise EmemeError(f"Slurm refused the jobs: {submitted.stderr.decode(errors='replace').strip()}")
    job = submitted.stdout.decode().strip().partition(";")[0]
    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, stops)
        _wait(job, logs)
    except BaseException:
        signal.pthread_sigmask(signal.SIG_BLOCK, stops)
        subprocess.run(["scancel", job])
        raise
    if reason := failure(logs):
        raise EmemeError(reason)


if __name__ == "__main__":
    run_program(main)
