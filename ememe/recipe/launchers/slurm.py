"""Run jobs as a Slurm array. Options other than Kaldi's go to sbatch as they are."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import deque
from pathlib import Path
from typing import NamedTuple

from ememe.errors import EmemeError, run_program
from ememe.recipe.launchers.interface import (
    PATIENCE,
    Option,
    Request,
    failure,
    has_ended,
    job_script,
    parse,
    wait_until,
)

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
_KILLED_PATIENCE = 2  # seconds for a killed job's last words to reach its log, where no status will ever follow
_FINAL_STATES = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED"),
    *("NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"),
}
# The launcher is quiet and waits anyway, and Kaldi's -V exports the environment, as sbatch does by default.
# Passed on, they would keep sbatch from printing the job's id at once.
_IMPLIED_OPTIONS = ("-Q", "--quiet", "-W", "--wait", "-V")
_REFUSED_OPTIONS = {
    **dict.fromkeys(("-a", "--array"), "the launcher makes the array; limit it with --max-jobs-run"),
    **dict.fromkeys(("-o", "--output"), "the launcher reads each job's log, so it must name it; leave this out"),
    **dict.fromkeys(("--test-only", "--wrap", "-h", "--help", "--usage", "--version"), "no job would run with this"),
    "--config": "this launcher reads no such file; give its options directly, or use Kaldi's slurm.pl as --cmd",
}


class TaskState(NamedTuple):
    """What squeue says of a job in an array."""

    state: str
    reason: str

    @property
    def was_killed(self) -> bool:
        """Whether it ended before its script did, which then wrote no status."""
        return self.state != "COMPLETED" and self.reason != "NonZeroExitCode"


class JobArray(NamedTuple):
    id: str
    cluster: str | None  # named if the array went to a chosen one; elsewhere, its id may be that of another job

    def final_states(self) -> list[TaskState] | None:
        """Return how its jobs ended, or None if some may still run. Slurm forgets jobs after some minutes."""
        answer = self._run("squeue", "--noheader", "--states=all", "--format=%T|%r", f"--jobs={self.id}")
        if answer.returncode != 0:
            # A controller that does not answer has not said that the jobs are over.
            return [] if "Invalid job id" in answer.stderr else None
        # A line without the bar is the cluster's name.
        tasks = [TaskState(*line.strip().split("|", 1)) for line in answer.stdout.splitlines() if "|" in line]
        return tasks if all(task.state in _FINAL_STATES for task in tasks) else None

    def cancel(self) -> None:
        answer = self._run("scancel", self.id)
        sys.stderr.write(answer.stderr)

    def _run(self, program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [program]
        if self.cluster:
            command.append(f"--clusters={self.cluster}")
        # The user's default filters, such as SQUEUE_PARTITION, could hide the array.
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))
        }
        return subprocess.run([*command, *arguments], env=environment, capture_output=True, text=True, errors="replace")


def main() -> None:
    request = parse(sys.argv[1:])
    options = sbatch_options(request)
    if not shutil.which("sbatch"):
        raise EmemeError("there is no sbatch on this machine; run on a Slurm login node, or use run_local.py")
    logs = [Path(request.log_of(number)) for number in request.numbers]
    for log in logs:
        log.parent.mkdir(parents=True, exist_ok=True)
        log.unlink(missing_ok=True)

    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)  # Ctrl-C waits until there is an id to cancel the jobs by
    array = _submit(request, options)
    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
        tasks = _wait_for_jobs(array, logs)
    except BaseException:
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        array.cancel()
        raise

    killed_states = sorted({task.state for task in tasks if task.was_killed})
    wait_until(has_ended, logs, _KILLED_PATIENCE if killed_states else PATIENCE)
    if reason := failure(logs):
        if killed_states:
            reason += f"\nSlurm reports {' and '.join(killed_states)} for job {array.id}."
        raise EmemeError(reason)


def sbatch_options(request: Request) -> list[str]:
    """Translate a request into sbatch's options. The site's come last, and so win."""
    array = f"{request.numbers[0]}-{request.numbers[-1]}"
    if request.max_jobs_run:
        array += f"%{request.max_jobs_run}"
    options = [
        f"--array={array}",
        f"--output={_log_pattern(request)}",
        f"--job-name={Path(request.log).name.partition('.')[0]}",
        f"--cpus-per-task={request.threads}",
    ]
    if request.gpus:
        options.append(f"--gres=gpu:{request.gpus}")
    if request.megabytes:  # to sbatch, 0 would mean all of a node's memory
        options.append(f"--mem={request.megabytes}M")
    for option in request.site_options:
        if option.name in _REFUSED_OPTIONS:
            raise EmemeError(f"{option.name}: {_REFUSED_OPTIONS[option.name]}")
        if option.name not in _IMPLIED_OPTIONS:
            options.extend(_words_of(option))
    return options


def _log_pattern(request: Request) -> str:
    """Return the logs' absolute path as sbatch takes it, with %a for the job's number and %% for a percent sign."""
    folder = os.getcwd().replace("%", "%%")
    pieces = [piece.replace("%", "%%") for piece in request.split_at_variable(request.log)]
    return os.path.join(folder, "%a".join(pieces))


def _words_of(option: Option) -> list[str]:
    if option.value is None:
        return [option.name]
    if option.name.startswith("--"):
        return [f"{option.name}={option.value}"]
    return [option.name, option.value]


def _submit(request: Request, options: list[str]) -> JobArray:
    script = f'#!/usr/bin/env bash\nset -- "$SLURM_ARRAY_TASK_ID"\n{job_script(request)}'
    answer = subprocess.run(["sbatch", "--parsable", *options], input=os.fsencode(script), capture_output=True)
    # A site's wrapper or plugin may print other lines too.
    submitted = re.search(r"^(\d+)(?:;(\S+))?$", answer.stdout.decode(errors="replace"), re.MULTILINE)
    if answer.returncode != 0 or not submitted:
        said = (answer.stdout + answer.stderr).decode(errors="replace").strip()
        raise EmemeError(f"Slurm refused the jobs: {said}")
    return JobArray(id=submitted[1], cluster=submitted[2])


def _wait_for_jobs(array: JobArray, logs: list[Path]) -> list[TaskState]:
    """Wait until every log has ended or Slurm says that all jobs have. Return their states, if Slurm gave any.

    The logs are read often and the controller is asked seldom, which spares a busy cluster.
    """
    started = last_asked = time.monotonic()
    running = deque(logs)
    while running:
        if has_ended(running[0]):
            running.popleft()
            continue
        now = time.monotonic()
        waited = now - started
        if now - last_asked > min(30, 1 + waited / 10):
            last_asked = now
            tasks = array.final_states()
            if tasks is not None:
                return tasks
        time.sleep(min(2, 0.1 + waited / 100))
    return []


if __name__ == "__main__":
    run_program(main)
