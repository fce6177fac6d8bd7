# shellcheck shell=bash
# Sourced by every recipe. Sets EMEME_ROOT, and EMEME_PYTHON to an interpreter that has ememe.
# Unless one is active, it makes .venv on first use. EMEME_TORCH=cpu installs the small, CPU-only torch.
EMEME_ROOT=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd)
export EMEME_ROOT

ememe_has_package() {
  "$1" -P -c 'import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, ("ememe", "torch"))))' 2>/dev/null
}

ememe_install() {
  local venv=$EMEME_ROOT/.venv python size="about 6 GB; with EMEME_TORCH=cpu, about 2 GB"
  for python in python3 python3.14 python3.13 python3.12 python3.11 ""; do
    [ -n "$python" ] || { echo "error: ememe needs Python 3.11 or newer on the PATH" >&2; return 1; }
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
  done
  case ${EMEME_TORCH:-} in
    "") ;;
    cpu) size="with the CPU-only torch, about 2 GB" ;;
    *) echo "error: EMEME_TORCH is '$EMEME_TORCH', but can only be cpu, or empty for the default build" >&2; return 1 ;;
  esac
  echo "Installing ememe with torch, torchaudio and the other packages of pyproject.toml into $venv ($size)" >&2
  "$python" -m venv "$venv" || return 1
  local pip=("$venv/bin/python" -m pip install --quiet --disable-pip-version-check)
  # torch and torchaudio must be the same kind of build, so both come from one index.
  if [ -n "${EMEME_TORCH:-}" ] && [ "$(uname)" = Linux ]; then
    "${pip[@]}" --index-url "${EMEME_TORCH_INDEX:-https://download.pytorch.org/whl/cpu}" torch torchaudio >&2 || return 1
  fi
  (cd "$EMEME_ROOT" && "${pip[@]}" --editable '.[recipes,test]' >&2) && ememe_state >"$venv/installed"
}

ememe_state() { echo "$EMEME_ROOT"; cat "$EMEME_ROOT/pyproject.toml"; }

if [ -z "${EMEME_PYTHON:-}" ]; then
  EMEME_PYTHON=$(command -v python3 || true)
  if [ "$EMEME_PYTHON" = "$EMEME_ROOT/.venv/bin/python3" ] || ! ememe_has_package "$EMEME_PYTHON"; then
    EMEME_PYTHON=$EMEME_ROOT/.venv/bin/python3
    if ! ememe_state | cmp -s - "$EMEME_ROOT/.venv/installed" && ! ememe_install; then
      echo "error: the set-up failed for the reason above. Put that right, and run again" >&2
      unset EMEME_PYTHON
      return 1
    fi
  fi
fi
export EMEME_PYTHON
PATH=$(dirname -- "$EMEME_PYTHON"):$PATH
