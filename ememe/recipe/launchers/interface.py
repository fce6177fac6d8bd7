"""Kaldi's interface of a launcher: its command line, the Bash script that runs a job, and the job's log.

The line is `[option]... [JOB=1:N] <log> <command...>`. The options are Kaldi's own, and any of sbatch's in its long or
short form. Both launchers read the same line, so that a command written for a cluster also runs here.
"""

import math
import os
import re
import shlex
import tempfile
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ememe.errors import EmemeError

_USAGE = "usage: [--mem 4G] [--num-threads N] [--gpu N] [--max-jobs-run N] [OPTION]... [JOB=1:N] <log> <command...>"
_ARRAY = re.compile(r"(?P<variable>[A-Za-z_]\w*)=(?P<first>\d+)(?::(?P<last>\d+))?")
_MEGABYTES = {"K": 1 / 1024, "": 1, "M": 1, "G": 1024, "T": 1024**2}

# sbatch's options that need no value. Without this list, the word after one could not be told from the log.
_SHORT_FLAGS = "hHkOQsvVW"
_LONG_FLAGS = {
    *("--consolidate-segments", "--contiguous", "--help", "--hold", "--ignore-pbs", "--no-requeue", "--overcommit"),
    *("--oversubscribe", "--parsable", "--quiet", "--reboot", "--requeue", "--spread-job", "--spread-segments"),
    *("--stepmgr", "--test-only", "--usage", "--use-min-nodes", "--verbose", "--version", "--wait"),
}
# Those whose value may be left out, and what it looks like.
_OPTIONAL_VALUES = {
    "--exclusive": r"user|mcs|topo",
    "--get-user-env": r"\d+[SL]?|[SL]",
    "--nice": r"-?\d+",
    "--no-kill": r"off",
    "--oom-kill-step": r"[01]",
    "--propagate": r"[A-Z]+(,[A-Z]+)*",
    "--resv-ports": r"\d+",
}

_OPERATORS = ("|", "||", "&&", ";", "<", ">", ">>", "2>", "2>&1")  # a word of its own works as in a shell

_SHOWN_LOG_LINES = 12
_TAIL_BYTES = 8000
_KILLED_STATUS = 137  # of a command that got SIGKILL
# Seconds that a shared file system may take to show a node's writes. NFS caches a folder's contents for up to a minute.
PATIENCE = 70
# The first form is ours and run.pl's, and the second that of Kaldi's queue.pl and slurm.pl.
_LAST_LOG_LINE = re.compile(r"# (?:Ended \(code |Finished at .* with status )(\d+)")


class Option(NamedTuple):
    name: str  # with its dashes
    value: str | None = None


@dataclass
class Request:
    """What a launcher was asked to run."""

    log: str = ""
    command: list[str] = field(default_factory=list)
    variable: str | None = None  # the word, such as JOB, that stands for a job's number in the log and the command
    numbers: range = range(1, 2)
    megabytes: int = 0  # 0 asks for no particular amount, as in Kaldi
    threads: int = 1
    gpus: int = 0
    max_jobs_run: int = 0  # 0 is no limit
    site_options: list[Option] = field(default_factory=list)  # all that are not Kaldi's, in their order

    def log_of(self, number: int) -> str:
        """Return the path of one job's log."""
        return str(number).join(self.split_at_variable(self.log))

    def split_at_variable(self, word: str) -> list[str]:
        """Return the pieces of a word between which a job's number goes."""
        return word.split(self.variable) if self.variable else [word]


def parse(arguments: list[str]) -> Request:
    """Read a launcher's arguments."""
    request = Request()
    words = deque(arguments)
    while words:
        if array := _ARRAY.fullmatch(words[0]):
            words.popleft()
            request.variable = array["variable"]
            request.numbers = range(int(array["first"]), int(array["last"] or array["first"]) + 1)
        elif words[0].startswith("--"):
            _apply(_take_long_option(words), request)
        elif words[0].startswith("-"):
            for option in _take_short_options(words):
                _apply(option, request)
        else:
            break
    if len(words) < 2 or not request.numbers or request.numbers[0] < 1:
        raise EmemeError(_USAGE)
    request.log, *request.command = words
    if len(request.numbers) > 1 and str(request.variable) not in request.log:
        raise EmemeError(f"the log {request.log} needs {request.variable} in its name, so that each job has its own")
    return request


def _take_long_option(words: deque[str]) -> Option:
    """Take `--name=value`, `--name value` or `--name` from the front of the words."""
    name, equals, value = words.popleft().partition("=")
    if equals:
        return Option(name, value)
    if name in _LONG_FLAGS or not words:
        return Option(name)
    if name in _OPTIONAL_VALUES:
        has_value = re.fullmatch(_OPTIONAL_VALUES[name], words[0]) is not None
    else:  # it may be a flag of the site's own plugins
        has_value = _is_value(words[0])
    return Option(name, words.popleft()) if has_value else Option(name)


def _take_short_options(words: deque[str]) -> list[Option]:
    """Take `-p short`, `-pshort`, flags such as `-O`, or flags and one option together, as in `-Osp short`."""
    word = words.popleft()
    # Kaldi's launchers take these three from Grid Engine.
    if word == "-tc":
        return [Option("--max-jobs-run", _take_value(word, words))]
    if word == "-pe":  # as in -pe smp 4
        _take_value(word, words)
        return [Option("--num-threads", _take_value(word, words))]
    if word == "-sync":  # a launcher always waits
        _take_value(word, words)
        return []

    if word == "-koff":  # the one short flag that can have a value
        return [Option("--no-kill", "off")]
    options: list[Option] = []
    for position, letter in enumerate(word[1:], start=1):
        if letter not in _SHORT_FLAGS:
            value = word[position + 1 :] or _take_value(f"-{letter}", words)
            return [*options, Option(f"-{letter}", value)]
        options.append(Option(f"-{letter}"))
    return options


def _take_value(name: str, words: deque[str]) -> str:
    if not words or not _is_value(words[0]):
        raise EmemeError(f"the launcher's option {name} needs a value")
    return words.popleft()


def _is_value(word: str) -> bool:
    """Tell a value from the next option and from `JOB=1:N`. A word like `gpu=1` is a value."""
    array = _ARRAY.fullmatch(word)
    is_range = array is not None and array["last"] is not None
    return not is_range and not word.startswith("-")


def _apply(option: Option, request: Request) -> None:
    match option.name.replace("_", "-"):  # Kaldi takes --num_threads too
        case "--mem":
            request.megabytes = megabytes(option.value or "")
        case "--num-threads":
            request.threads = _whole_number(option)
        case "--gpu":
            request.gpus = _whole_number(option)
        case "--max-jobs-run":
            request.max_jobs_run = _whole_number(option)
        case _:
            request.site_options.append(option)


def _whole_number(option: Option) -> int:
    value = option.value or ""
    if not value.isdecimal():
        raise EmemeError(f"{option.name} {value}: should be a whole number")
    return int(value)


def megabytes(size: str) -> int:
    """Convert a size such as 4G to megabytes, rounding up. A bare number is megabytes, as in Slurm."""
    parts = re.fullmatch(r"(\d+(?:\.\d+)?)([KMGT]?)B?", size.upper())
    if not parts:
        raise EmemeError(f"--mem {size}: should be like 500M or 4G")
    return math.ceil(float(parts[1]) * _MEGABYTES[parts[2]])


# A job's script


def job_script(request: Request) -> str:
    """Return Bash that runs job number $1, and ends its output with the exit status, as Kaldi's run.pl does."""
    command = " ".join(_shell_word(word, request) for word in request.command)
    lines = [
        f'printf "# %s\\n" {shlex.quote(shlex.join(request.command))} "Job $1 started on $(uname -n) at $(date)"',
        f"( set -o pipefail; {command} )",
        "status=$?",
        'echo "# Ended (code $status) at $(date)"',
        "exit $status",
    ]
    return "\n".join(lines) + "\n"


def _shell_word(word: str, request: Request) -> str:
    """Quote a word of the command, with the job's number in place of the variable."""
    if word in _OPERATORS:
        return word
    return '"$1"'.join(shlex.quote(piece) for piece in request.split_at_variable(word))


# Logs, which a shared file system may be slow to show


def _tail(log: Path) -> list[str]:
    """Return the last lines of a log, or none if it does not exist."""
    if not log.is_file():
        return []
    with log.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _TAIL_BYTES))
        return file.read().decode(errors="replace").splitlines()[-_SHOWN_LOG_LINES:]


def _status(log: Path) -> int | None:
    """Return a job's exit status, or None if it is running or was killed before it could write one."""
    statuses = _LAST_LOG_LINE.findall("\n".join(_tail(log)))
    return int(statuses[-1]) if statuses else None


def has_ended(log: Path) -> bool:
    return _status(log) is not None


def failure(logs: Sequence[Path]) -> str | None:
    """Say how many jobs failed and show the end of one's log. Return None if all succeeded."""
    failed = [log for log in logs if _status(log) != 0]
    if not failed:
        return None
    shown = next(filter(has_ended, failed), failed[0])  # a job that ended by itself says more than a killed one
    lines = "".join(f"\n  | {line}" for line in _tail(shown)) or " nothing"
    message = f"{len(failed)} of {len(logs)} jobs failed. The end of {shown}:{lines}"
    if _status(shown) in (None, _KILLED_STATUS):
        message += "\nIt was killed, perhaps for memory or time, or its disk is full."
    return message


def wait_for(paths: Sequence[Path]) -> bool:
    """Wait up to `PATIENCE` seconds for files that finished jobs wrote. Return whether all have shown up."""
    return wait_until(Path.exists, paths, PATIENCE)


def wait_until(is_ready: Callable[[Path], bool], paths: Sequence[Path], seconds: float) -> bool:
    """Wait until each path is ready, and return whether that happened in time. Ready paths cost no wait."""
    deadline = time.monotonic() + seconds
    pause = 0.1
    pending = list(paths)
    while pending := [path for path in pending if not is_ready(path)]:
        remaining = deadline - time.monotonic()
        if remaining <= 0:
            return False
        time.sleep(min(pause, remaining))
        pause = min(1.5 * pause, 3)
        for folder in {path.parent for path in pending}:
            _refresh(folder)
    return True


def _refresh(folder: Path) -> None:
    """Make NFS read a folder again, by changing something in it, as Kaldi's launchers do."""
    with suppress(OSError):
        tempfile.NamedTemporaryFile(prefix=".refresh", dir=folder).close()
