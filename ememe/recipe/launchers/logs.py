"""What jobs' logs say of how they ended, and patience with a file system that is slow to show what they wrote."""

import os
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

SHOWN_LINES = 12
TAIL_BYTES = 8000
KILLED_STATUS = 137  # of a command that got SIGKILL
# Seconds that a shared file system may take to show a node's writes. NFS caches a folder's contents for up to a minute.
PATIENCE = 70
# The first form is ours and run.pl's, and the second that of Kaldi's queue.pl and slurm.pl.
_LAST_LINE = re.compile(r"# (?:Ended \(code |Finished at .* with status )(\d+)")


def tail(log: Path) -> list[str]:
    """Return the last lines of a log, or none if it does not exist."""
    if not log.is_file():
        return []
    with log.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - TAIL_BYTES))
        return file.read().decode(errors="replace").splitlines()[-SHOWN_LINES:]


def status(log: Path) -> int | None:
    """Return a job's exit status, or None if it is running or was killed before it could write one."""
    statuses = _LAST_LINE.findall("\n".join(tail(log)))
    return int(statuses[-1]) if statuses else None


def has_ended(log: Path) -> bool:
    return status(log) is not None


def failure(logs: Sequence[Path]) -> str | None:
    """Say how many jobs failed and show the end of one's log. Return None if all succeeded."""
    failed = [log for log in logs if status(log) != 0]
    if not failed:
        return None
    shown = next(filter(has_ended, failed), failed[0])  # a job that ended by itself says more than a killed one
    lines = "".join(f"\n  | {line}" for line in tail(shown)) or " nothing"
    message = f"{len(failed)} of {len(logs)} jobs failed. The end of {shown}:{lines}"
    if status(shown) in (None, KILLED_STATUS):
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
