"""Spreading a stage's tasks over jobs. A task ends by moving a file into place, so that a finished one is kept."""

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
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ememe.errors import EmemeError
from ememe.files import write_text
from ememe.launchers.arguments import megabytes
from ememe.launchers.logs import failure
from ememe.recipe.options import Options

OWN_LAUNCHERS = {"run_local.py": "local", "run_slurm.py": "slurm", "local": "local", "slurm": "slurm"}
START_SECONDS = 2  # a job takes about this long to import what it needs, so it should get at least as much work
JOB_BYTES = 500e6  # what those imports hold
# One thread a job: sums then round alike on any machine, and for any number of jobs.
THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class Task(NamedTuple):
    name: str
    given: Any  # what the script's `work` gets, through JSON
    results: list[Path]
    seconds: float  # roughly
    memory: float = 0.0


def launcher(options: Options) -> list[str]:
    typed = options.cmd or os.environ.get("EMEME_CMD") or "local"
    try:
        program, *rest = [typed] if os.path.isfile(typed) else shlex.split(typed)
    except ValueError:
        raise EmemeError(f"--cmd {typed!r}: should be a launcher and its options, with quotes closed") from None
    if own := OWN_LAUNCHERS.get(Path(program).name):
        return [sys.executable, "-P", "-m", f"ememe.launchers.{own}", *rest]
    if not (found := shutil.which(program) or shutil.which(Path(options.recipe, program))):
        raise EmemeError(f"--cmd: there is no program {program!r}; use run_local.py, run_slurm.py or your site's own")
    return [os.path.abspath(found), *rest]


def _is_local(options: Options) -> bool:
    return "ememe.launchers.local" in launcher(options)


def _free_here() -> float:
    import psutil

    limits = [psutil.virtual_memory().available]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)


def memory_per_job(options: Options) -> float:
    """As far as it can be known here: a cluster's nodes tell nothing unless `--mem` does."""
    asked = re.search(r"--mem[ =](\S+)", " ".join(launcher(options)))
    limits = [megabytes(asked[1]) * 2.0**20 if asked else math.inf]
    if _is_local(options):
        address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
        limits += [_free_here(), address_space if address_space > 0 else math.inf]
    return min(limits)


def _job_count(tasks: Sequence[Task], options: Options) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    count = options.nj or min(cores if _is_local(options) else 20, sum(task.seconds for task in tasks) / START_SECONDS)
    if _is_local(options):
        count = min(count, _free_here() / (JOB_BYTES + max(task.memory for task in tasks)))
    return max(1, min(int(count), len(tasks)))


def run_tasks(script: str, tasks: Sequence[Task], options: Options, home: Path) -> None:
    """Run the tasks that lack a result through the `work` of `script`. Logs go to `home`/log."""
    tasks = [task for task in tasks if not all(path.exists() for path in task.results)]
    if not tasks:
        return
    name, count, logs = Path(script).stem.partition("_")[2], _job_count(tasks, options), home / "log"
    logs.mkdir(parents=True, exist_ok=True)
    for old in logs.glob(f"{name}.[0-9]*.log"):
        old.unlink()
    for job in range(count):
        write_text(logs / f"{name}.{job + 1}.json", json.dumps([task[:2] for task in tasks[job::count]]))
    # Launchers replace JOB anywhere and requote their line, so the user's paths travel inside this file.
    command = shlex.join([sys.executable, os.path.abspath(script), "--job", f"{logs}/{name}."])
    write_text(logs / f"{name}.sh", f'export {" ".join(f"{v}=1" for v in THREADS)}\nexec {command}"$1".json\n')
    start = home.parent if re.fullmatch("[a-z]+", home.name) else home
    near = logs.relative_to(start)
    line = [*launcher(options), f"JOB=1:{count}", f"{near}/{name}.JOB.log", "bash", f"{near}/{name}.sh", "JOB"]
    status, said = _launch(line, start, logs / f"{name}.launcher.log", tasks)
    if status or not all(path.exists() for task in tasks for path in task.results):
        paths = [logs / f"{name}.{job + 1}.log" for job in range(count)]
        reason = failure(paths) if any(path.exists() for path in paths) else None
        raise EmemeError(reason or f"the launcher ended with status {status} before the jobs were done:\n{said}")
    for job in range(count):
        (logs / f"{name}.{job + 1}.json").unlink()


def _launch(line: list[str], start: Path, log: Path, tasks: Sequence[Task]) -> tuple[int, str]:
    from tqdm import tqdm

    with log.open("wb") as file, tqdm(total=len(tasks), unit="task", leave=False, delay=1, disable=None) as progress:
        process = subprocess.Popen(line, cwd=start, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
        try:
            while process.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(None if progress.disable else 0.5)
                progress.update(sum(task.results[-1].exists() for task in tasks) - progress.n)
        finally:
            process.terminate()  # on Ctrl-C; the launcher then ends its jobs
            process.wait()
    return process.returncode, log.read_text(errors="replace")[-2000:].strip()
