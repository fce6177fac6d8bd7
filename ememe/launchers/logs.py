"""What jobs' logs say of how they ended."""

import os
from collections.abc import Sequence
from pathlib import Path

from ememe.launchers.arguments import ENDED

SHOWN_LINES = 12


def tail(log: Path) -> list[str]:
    if not log.is_file():
        return []
    with log.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 8000))
        return file.read().decode(errors="replace").splitlines()[-SHOWN_LINES:]


def status(log: Path) -> int | None:
    """None for a job that is running, or that was killed before it could say. Kaldi's launchers write the same line."""
    ends = [line.partition(ENDED)[2].partition(")")[0] for line in tail(log) if ENDED in line]
    return int(ends[-1]) if ends and ends[-1].isdecimal() else None


def failure(logs: Sequence[Path]) -> str | None:
    failed = sorted((log for log in logs if status(log) != 0), key=lambda log: status(log) is None)
    if not failed:
        return None
    lines = "".join(f"\n  | {line}" for line in tail(failed[0])) or " nothing"
    hint = "\nIt was killed, perhaps for memory or time, or its disk is full." * (status(failed[0]) in (None, 137))
    return f"{len(failed)} of {len(logs)} jobs failed. The end of {failed[0]}:{lines}{hint}"
