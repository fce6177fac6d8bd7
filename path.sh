# shellcheck shell=bash
# Sourced by every recipe. Sets EMEME_ROOT, and EMEME_PYTHON to an interpreter that has ememe with its extra `recipes`.
# Unless one is active, it makes .venv on first use.
EMEME_ROOT=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd)
export EMEME_ROOT
. "$EMEME_ROOT/utils/install.sh"

ememe_make_venv() (
  cd "$EMEME_ROOT" || exit # pyenv looks for .python-version from the current folder
  version=$(cat .python-version)
  if ! "python$version" -c '' 2>/dev/null; then
    echo "error: ememe needs python$version on the PATH. See docs/limits.md" >&2
    exit 1
  fi
  if [ -L .venv/bin/python ] && [[ $(.venv/bin/python -V 2>&1) != "Python $version".* ]]; then
    echo "error: $PWD/.venv belongs to another Python than $version. Remove that folder" >&2
    exit 1
  fi
  "python$version" -m venv .venv || exit
  ememe_install_into "$PWD/.venv/bin/python" --editable '.[recipes,test]' || exit
  ememe_state >.venv/installed
)

ememe_state() { echo "$EMEME_ROOT"; cat "$EMEME_ROOT/.python-version" "$EMEME_ROOT/pyproject.toml"; }

if [ -z "${EMEME_PYTHON:-}" ]; then
  EMEME_PYTHON=$(command -v python3 || true)
  if [ "$EMEME_PYTHON" = "$EMEME_ROOT/.venv/bin/python3" ] || ! ememe_can_run_recipes "$EMEME_PYTHON"; then
    EMEME_PYTHON=$EMEME_ROOT/.venv/bin/python3
    if ! ememe_state | cmp -s - "$EMEME_ROOT/.venv/installed" && ! ememe_make_venv; then
      echo "error: the set-up failed for the reason above. Put that right, and run again" >&2
      unset EMEME_PYTHON
      return 1
    fi
  fi
fi
export EMEME_PYTHON
PATH=$(dirname -- "$EMEME_PYTHON"):$PATH
