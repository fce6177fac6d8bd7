"""`ememe init`."""

import argparse
import shlex
import sys
from pathlib import Path

from ememe.errors import EmemeError, say

PACKAGE = Path(__file__).parents[1]
PATTERNS = (
    "cmd.sh",
    "egs/*/*.sh",
    "egs/*/README.md",
    "egs/*/conf/*",
    "local/*.py",
    "steps/*.py",
    "utils/*.py",
    "utils/*.sh",
)
PATH_SH = """\
# shellcheck shell=bash
# Sourced by every recipe. EMEME_PYTHON is the interpreter that ran `ememe init`.
EMEME_ROOT=$(CDPATH='' cd -- "$(dirname -- "${{BASH_SOURCE[0]}}")" && pwd)
EMEME_PYTHON={python}
PATH=$(dirname -- "$EMEME_PYTHON"):$PATH
export EMEME_ROOT EMEME_PYTHON
"""


def run(arguments: argparse.Namespace) -> None:
    target: Path = arguments.folder
    source = PACKAGE / "checkout" if (PACKAGE / "checkout").is_dir() else PACKAGE.parent  # a wheel, or a clone
    files = {path.relative_to(source): path.read_bytes() for pattern in PATTERNS for path in source.glob(pattern)}
    files[Path("path.sh")] = PATH_SH.format(python=shlex.quote(sys.executable)).encode(errors="surrogateescape")
    if taken := sorted(name for name in files if (target / name).exists()):
        raise EmemeError(f"{target / taken[0]}: exists and is not overwritten; choose a new folder")
    for name, content in files.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_bytes(content)
        if content.startswith(b"#!"):
            (target / name).chmod(0o755)
    say(f"The recipes are in {target / 'egs'}. Try: {shlex.quote(str(target / 'egs/emodb/run.sh'))} --corpus synthetic")
