"""The entries of a wav.scp that are commands, such as `sox a.sph -t wav - |`."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import IO

from ememe.audio.files import AudioFile
from ememe.errors import EmemeError


def run_pipe(entry: str, target: Path, allowed: bool) -> None:
    """Run the command, and save the audio that it prints."""
    _check_allowed(entry, allowed)
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        _run(entry, file)


def open_pipe(entry: str, name: str, allowed: bool) -> AudioFile:
    """Run the command, and return the audio that it prints."""
    _check_allowed(entry, allowed)
    spool = tempfile.TemporaryFile()  # noqa: SIM115 (the audio owns it)
    audio = AudioFile.from_spool(spool, name)
    _run(entry, spool)
    return audio


def _check_allowed(entry: str, allowed: bool) -> None:
    if not allowed:
        raise EmemeError(f"wav.scp would run the command {entry!r}; if you trust it, pass --allow-pipes")


def _run(entry: str, output: IO[bytes]) -> None:
    if not shutil.which("bash"):
        raise EmemeError(f"the wav.scp command {entry!r} needs bash; on Windows, run ememe inside WSL")
    command = ["bash", "-o", "pipefail", "-c", entry.removesuffix("|")]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE)
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip()[-500:]
        raise EmemeError(f"the wav.scp command {entry!r} failed with status {done.returncode}: {complaint}")
