"""Which launcher runs a stage's jobs, and what each job may use."""

import math
import os
import re
import resource
import shlex
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from ememe.errors import EmemeError
from ememe.recipe.launchers.arguments import megabytes
from ememe.recipe.options import Options
from ememe.runtime import usable_cores

OWN_LAUNCHERS = {"run_local.py": "local", "run_slurm.py": "slurm", "local": "local", "slurm": "slurm"}
START_SECONDS = 2  # a job takes about this long to import what it needs, so it should get at least as much work
JOB_BYTES = 500e6  # what those imports hold
CLUSTER_JOBS = 20


def launcher(options: Options) -> list[str]:
    """Return the launcher's command, with its options."""
    typed = options.cmd or os.environ.get("EMEME_CMD") or "local"
    try:
        program, *rest = [typed] if os.path.isfile(typed) else shlex.split(typed)
    except ValueError:
        raise EmemeError(f"--cmd {typed!r}: should be a launcher and its options, with quotes closed") from None
    if module := OWN_LAUNCHERS.get(Path(program).name):
        return [sys.executable, "-P", "-m", f"ememe.recipe.launchers.{module}", *rest]
    if not (found := shutil.which(program) or shutil.which(Path(options.recipe, program))):
        raise EmemeError(f"--cmd: there is no program {program!r}; use run_local.py, run_slurm.py or your site's own")
    return [os.path.abspath(found), *rest]


def is_local(options: Options) -> bool:
    return "ememe.recipe.launchers.local" in launcher(options)


def memory_per_job(options: Options) -> float:
    """Return the bytes that a job may use, as far as is known here. Of a cluster's nodes, only `--mem` tells."""
    limits = [math.inf]
    asked = re.search(r"--mem[ =](\S+)", " ".join(launcher(options)))
    if asked and megabytes(asked[1]):  # --mem 0 asks for no limit
        limits.append(megabytes(asked[1]) * 2.0**20)
    if is_local(options):
        limits.append(_free_memory())
        if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) > 0:
            limits.append(address_space)
    return min(limits)


def job_count(options: Options, seconds: float, largest_memory: float) -> int:
    """Choose how many jobs share work of so many `seconds`."""
    if not is_local(options):
        return options.nj or max(1, int(min(CLUSTER_JOBS, seconds / START_SECONDS)))
    count = options.nj or min(usable_cores(), seconds / START_SECONDS)
    return max(1, int(min(count, _free_memory() / (JOB_BYTES + largest_memory))))


def _free_memory() -> float:
    import psutil

    limits = [psutil.virtual_memory().available]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)
