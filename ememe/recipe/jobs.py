"""Spreading a stage's tasks over the jobs of a launcher.

A job is the stage's own script, run with a JSON file of its tasks. A task ends by moving a file into place, so that
a finished one is kept when the run is killed.
"""

import json
import math
import os
import re
import resource
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

from ememe.errors import EmemeError
from ememe.files import read_json, write_text
from ememe.pretrained import JOB_VARIABLE
from ememe.progress import Progress
from ememe.recipe.arguments import Options
from ememe.recipe.launchers.interface import failure, megabytes, wait_for
from ememe.runtime import free_memory, local_job_count

# One thread a job: sums then round alike on any machine, and for any number of jobs.
_THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

_OWN_LAUNCHERS = {"run_local.py": "local", "run_slurm.py": "slurm", "local": "local", "slurm": "slurm"}
_START_SECONDS = 2  # a job takes about this long to import what it needs, so it should get at least as much work
_CLUSTER_JOBS = 20


@dataclass
class Task[Work]:
    """A piece of a stage's work, which one job does."""

    name: str
    work: Work  # a dataclass that says all that the job must know
    results: list[Path]
    seconds: float  # roughly
    memory: float = 0.0  # bytes
    takes_gpu: bool = False  # it runs a network on a GPU, if there is one

    @property
    def is_done(self) -> bool:
        return all(path.exists() for path in self.results)


@dataclass
class _LogFiles:
    """A stage's files: `NAME.sh`, `NAME.launcher.log`, and for each job `NAME.N.json` and `NAME.N.log`."""

    folder: Path
    name: str

    @classmethod
    def claim(cls, folder: Path, name: str) -> _LogFiles:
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
    if tasks:
        progress = Progress(len(tasks), "task", lambda: sum(task.results[-1].exists() for task in tasks))
        run_jobs(Path(script).stem.partition("_")[2], [os.path.abspath(script)], tasks, options, home, progress)


def run_jobs(
    name: str, program: list[str], tasks: Sequence[Task], options: Options, home: Path, progress: Progress
) -> None:
    """Run all the tasks. `program` is what Python is started with."""
    jobs = range(1, min(job_count(options, tasks), len(tasks)) + 1)
    files = _LogFiles.claim(home / "log", name)
    _write_script(files, program)
    for job in jobs:
        share = [(task.name, task.work) for task in tasks[job - 1 :: len(jobs)]]
        write_text(files.path(f"{job}.json"), json.dumps(share, default=_to_json))
    # Launchers replace JOB anywhere and requote their line, so it holds only short, plain, relative paths.
    start = home.parent if re.fullmatch("[a-z]+", home.name) else home
    stem = f"{files.folder.relative_to(start)}/{files.name}"
    line = [*launcher(options), f"JOB=1:{len(jobs)}", f"{stem}.JOB.log", "bash", f"{stem}.sh", "JOB"]
    with progress:
        status = _launch(line, start, files.path("launcher.log"))
    logs = [files.path(f"{job}.log") for job in jobs]
    has_logs = any(log.exists() for log in logs)
    if status == 0 and has_logs and not _is_local(options):
        wait_for([path for task in tasks for path in task.results])  # a shared file system shows them late
    if status or not all(task.is_done for task in tasks):
        said = files.path("launcher.log").read_text(errors="replace").strip()
        if said.startswith("error: "):  # our own launchers name the log, and what the cluster says of the job
            raise EmemeError(said.removeprefix("error: "))
        if has_logs and (reason := failure(logs)):
            raise EmemeError(reason)
        raise EmemeError(f"the launcher ended with status {status} before the jobs were done\n{said[-2000:]}".strip())
    for job in jobs:
        files.path(f"{job}.json").unlink()


def _write_script(files: _LogFiles, program: list[str]) -> None:
    command = shlex.join([sys.executable, *program, "--job", str(files.path(""))])
    lines = [
        f'echo "# {files.name}.sh $1"',  # by which a later run knows the log as its own, under any launcher
        f"export {' '.join(f'{variable}=1' for variable in _THREADS)}",
        f'export {JOB_VARIABLE}="$1"',
        f'exec {command}"$1".json',
    ]
    write_text(files.path("sh"), "\n".join(lines) + "\n")


def _launch(line: list[str], start: Path, log: Path) -> int:
    """Run the launcher and return its exit status."""
    with log.open("wb") as file:
        process = subprocess.Popen(line, cwd=start, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
        try:
            return process.wait()
        finally:
            process.terminate()  # on Ctrl-C; the launcher then ends its jobs
            process.wait()


# The launcher, and what each job may use


def launcher(options: Options) -> list[str]:
    """Return the launcher's command, with its options."""
    typed = options.cmd or os.environ.get("EMEME_CMD") or "local"
    try:
        program, *rest = [typed] if os.path.isfile(typed) else shlex.split(typed)
    except ValueError:
        raise EmemeError(f"--cmd {typed!r}: should be a launcher and its options, with quotes closed") from None
    if module := _OWN_LAUNCHERS.get(Path(program).name):
        return [sys.executable, "-P", "-m", f"ememe.recipe.launchers.{module}", *rest]
    if not (found := shutil.which(program) or shutil.which(Path(options.recipe, program))):
        raise EmemeError(f"--cmd: there is no program {program!r}; use run_local.py, run_slurm.py or your site's own")
    return [os.path.abspath(found), *rest]


def _is_local(options: Options) -> bool:
    return "ememe.recipe.launchers.local" in launcher(options)


def memory_per_job(options: Options) -> float:
    """Return the bytes that a job may use, as far as is known here. Of a cluster's nodes, only `--mem` tells."""
    limits = [math.inf]
    asked = re.findall(r"--mem[ =](\S+)", " ".join(launcher(options)))
    if asked and megabytes(asked[-1]):  # the last counts, as in Kaldi's launchers, and --mem 0 asks for no limit
        limits.append(megabytes(asked[-1]) * 2.0**20)
    if _is_local(options):
        limits.append(free_memory())
        if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) > 0:
            limits.append(address_space)
    return min(limits)


def job_count(options: Options, tasks: Sequence[Task]) -> int:
    """Choose how many jobs share the tasks."""
    worthwhile = max(1, int(sum(task.seconds for task in tasks) / _START_SECONDS))
    if not _is_local(options):
        return options.nj or min(_CLUSTER_JOBS, worthwhile)
    memory, takes_gpu = max(task.memory for task in tasks), any(task.takes_gpu for task in tasks)
    return local_job_count(options.nj, worthwhile, memory, takes_gpu)


# Tasks as JSON


def read_job[Work](path: Path, kind: type[Work]) -> list[tuple[str, Work]]:
    """Read one job's share of the tasks: each one's name and work."""
    return [(name, _from_json(kind, work)) for name, work in read_json(path)]


def _to_json(value: Any) -> Any:
    """Convert what `json.dumps` cannot. Give it this as `default`."""
    if isinstance(value, Path):
        return str(value)
    return {each.name: getattr(value, each.name) for each in fields(value)}


def _from_json(kind: Any, value: Any) -> Any:
    """Rebuild a dataclass, with the dataclasses, named tuples and paths that its lists and dicts hold."""
    if kind is Path:
        return Path(value)
    if get_origin(kind) is list:
        return [_from_json(get_args(kind)[0], item) for item in value]
    if get_origin(kind) is dict:
        return {key: _from_json(get_args(kind)[1], item) for key, item in value.items()}
    if isinstance(kind, type) and issubclass(kind, tuple):
        return kind(*value)
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{name: _from_json(hint, value[name]) for name, hint in _hints(kind).items()})
    return value


_hints = cache(get_type_hints)
