"""`ememe init`: it copies the recipes into a new folder."""

import argparse
import shlex
import sys
from importlib import metadata
from pathlib import Path

from ememe.errors import EmemeError, say
from ememe.version import __version__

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
# Sourced by every recipe. EMEME_PYTHON is the interpreter that ran `ememe init`. On first use it gets the packages of
# ememe's extra `recipes`.
EMEME_ROOT=$(CDPATH='' cd -- "$(dirname -- "${{BASH_SOURCE[0]}}")" && pwd)
EMEME_PYTHON={python}
if [ "$("$EMEME_PYTHON" -P -c 'import ememe; print(ememe.__version__)')" != {version} ]; then
  echo "error: these recipes need ememe {version}. For the one that is installed, run: ememe init NEW_FOLDER" >&2
  return 1
fi
. "$EMEME_ROOT/utils/install.sh"
if ! ememe_can_run_recipes "$EMEME_PYTHON" && ! ememe_install_into "$EMEME_PYTHON" {requirements}; then
  echo "error: recipes need ememe's extra 'recipes', and installing it failed for the reason above" >&2
  return 1
fi
PATH=$(dirname -- "$EMEME_PYTHON"):$PATH
export EMEME_ROOT EMEME_PYTHON
"""


def run(arguments: argparse.Namespace) -> None:
    target: Path = arguments.folder
    source = PACKAGE / "checkout" if (PACKAGE / "checkout").is_dir() else PACKAGE.parent  # a wheel, or a clone
    files = {path.relative_to(source): path.read_bytes() for pattern in PATTERNS for path in source.glob(pattern)}
    requirements = shlex.join(_recipe_requirements())
    path_sh = PATH_SH.format(python=shlex.quote(sys.executable), version=__version__, requirements=requirements)
    files[Path("path.sh")] = path_sh.encode(errors="surrogateescape")
    if taken := sorted(name for name in files if (target / name).exists()):
        raise EmemeError(f"{target / taken[0]}: exists and is not overwritten; choose a new folder")
    for name, content in files.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_bytes(content)
        if content.startswith(b"#!"):
            (target / name).chmod(0o755)
    say(f"The recipes are in {target / 'egs'}. Try: {shlex.quote(str(target / 'egs/emodb/run.sh'))} --corpus synthetic")


def _recipe_requirements() -> list[str]:
    """List the extra's packages one by one. Asked for `ememe[recipes]`, pip might fetch a stranger's `ememe`."""
    requirements = []
    for line in metadata.requires("ememe") or []:
        requirement, _, marker = line.partition(";")
        if "recipes" in marker:
            requirements.append(requirement.strip())
    return requirements
