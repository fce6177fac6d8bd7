"""Spreading a stage's tasks over jobs. A task ends by moving a file into place, so that a finished one is kept."""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Generic, TypeVar

from ememe.errors import EmemeError
from ememe.files import read_json, write_text
from ememe.recipe.launchers.logs import failure, wait_for
from ememe.recipe.launching import is_local, job_count, launcher
from ememe.recipe.options import Options
from ememe.recipe.records import from_json, to_json

Work = TypeVar("Work")
# One thread a job: sums then round alike on any machine, and for any number of jobs.
THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


@dataclass
class Task(Generic[Work]):
    name: str
    work: Work  # a dataclass that says all that the job must know
    results: list[Path]
    seconds: float  # roughly
    memory: float = 0.0

    @property
    def is_done(self) -> bool:
        return all(path.exists() for path in self.results)


@dataclass
class LogFiles:
    """A stage's files: `NAME.sh`, `NAME.launcher.log`, and for each job `NAME.N.json` and `NAME.N.log`."""

    folder: Path
    name: str

    @classmethod
    def claim(cls, folder: Path, name: str) -> "LogFiles":
        """Clear the last run's files. If somebody else's have this name, take another."""
        folder.mkdir(parents=True, exist_ok=True)
        candidates = (cls(folder, name if number == 1 else f"{name}{number}") for number in count(1))
        files = next(each for each in candidates if all(map(each._is_ours, each._existing())))
        for path in files._existing():
            path.unlink()
        return files

    def path(self, ending: str) -> Path:
        return self.folder / f"{self.name}.{ending}"

    def _existing(self) -> list[Path]:
        pattern = re.compile(rf"{self.name}\.(sh|launcher\.log|\d+\.json|\d+\.log)")
        return sorted(path for path in self.folder.iterdir() if pattern.fullmatch(path.name))

    def _is_ours(self, path: Path) -> bool:
        if not (self.path("sh").is_file() and b" --job " in self.path("sh").read_bytes()):
            return False
        if not re.search(r"\.\d+\.log$", path.name):
            return True
        with path.open("rb") as log:
            head = log.read(4096)
        return not head or f"{self.name}.sh".encode() in head


def run_tasks(script: str, tasks: Sequence[Task], options: Options, home: Path) -> None:
    """Run the tasks that lack a result, by calling `script` with `--job`. Logs go to `home`/log."""
    tasks = [task for task in tasks if not task.is_done]
    if not tasks:
        return
    seconds, memory = sum(task.seconds for task in tasks), max(task.memory for task in tasks)
    jobs = range(1, min(job_count(options, seconds, memory), len(tasks)) + 1)
    files = LogFiles.claim(home / "log", Path(script).stem.partition("_")[2])
    _write_script(files, script)
    for job in jobs:
        share = [(task.name, task.work) for task in tasks[job - 1 :: len(jobs)]]
        write_text(files.path(f"{job}.json"), json.dumps(share, default=to_json))
    # Launchers replace JOB anywhere and requote their line, so it holds only short, plain, relative paths.
    start = home.parent if re.fullmatch("[a-z]+", home.name) else home
    stem = f"{files.folder.relative_to(start)}/{files.name}"
    line = [*launcher(options), f"JOB=1:{len(jobs)}", f"{stem}.JOB.log", "bash", f"{stem}.sh", "JOB"]
    status = _launch(line, start, files.path("launcher.log"), tasks)
    logs = [files.path(f"{job}.log") for job in jobs]
    has_logs = any(log.exists() for log in logs)
    if status == 0 and has_logs and not is_local(options):
        wait_for([path for task in tasks for path in task.results])  # a shared file system shows them late
    if status or not all(task.is_done for task in tasks):
        said = files.path("launcher.log").read_text(errors="replace").strip()
        if said.startswith("error: "):  # our own launchers name the log, and what the cluster says of the job
            raise EmemeError(said.removeprefix("error: "))
        if has_logs and (reason := failure(logs)):
            raise EmemeError(reason)
        raise EmemeError(f"the launcher ended with status {status} before the jobs were done:\n{said[-2000:]}")
    for job in jobs:
        files.path(f"{job}.json").unlink()


def read_job(path: Path, kind: type[Work]) -> list[tuple[str, Work]]:
    """Read one job's share of the tasks: each one's name and work."""
    return [(name, from_json(kind, work)) for name, work in read_json(path)]


def _write_script(files: LogFiles, script: str) -> None:
    command = shlex.join([sys.executable, os.path.abspath(script), "--job", str(files.path(""))])
    lines = [
        f'echo "# {files.name}.sh $1"',  # by which a later run knows the log as its own, under any launcher
        f"export {' '.join(f'{variable}=1' for variable in THREADS)}",
        f'exec {command}"$1".json',
    ]
    write_text(files.path("sh"), "\n".join(lines) + "\n")


def _launch(line: list[str], start: Path, log: Path, tasks: Sequence[Task]) -> int:
    """Run the launcher and return its exit status. A terminal is shown the progress."""
    with log.open("wb") as file:
        process = subprocess.Popen(line, cwd=start, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
        try:
            if sys.stderr and sys.stderr.isatty():
                _show_progress(process, tasks)
            return process.wait()
        finally:
            process.terminate()  # on Ctrl-C; the launcher then ends its jobs
            process.wait()


def _show_progress(process: subprocess.Popen, tasks: Sequence[Task]) -> None:
    from tqdm import tqdm

    with tqdm(total=len(tasks), unit="task", leave=False, delay=1) as progress:
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
            progress.update(sum(task.results[-1].exists() for task in tasks) - progress.n)
