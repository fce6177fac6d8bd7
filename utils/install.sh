# shellcheck shell=bash
# Sourced by path.sh. EMEME_TORCH=cpu installs the small, CPU-only torch.

# ememe_can_run_recipes PYTHON
ememe_can_run_recipes() {
  "$1" -P -c 'import importlib.util, sys
needed = ("ememe", "torch", "transformers", "kaldiio", "sklearn")
sys.exit(sys.version_info < (3, 14) or not all(map(importlib.util.find_spec, needed)))' 2>/dev/null
}

# ememe_install_into PYTHON ARGUMENTS_OF_PIP...
ememe_install_into() {
  local pip=("$1" -m pip install --quiet --disable-pip-version-check) size
  case ${EMEME_TORCH:-} in
    "") size="about 6 GB; with EMEME_TORCH=cpu, about 2 GB" ;;
    cpu) size="with the CPU-only torch, about 2 GB" ;;
    *) echo "error: EMEME_TORCH is '$EMEME_TORCH', but can only be cpu, or empty for the default build" >&2; return 1 ;;
  esac
  echo "Installing torch, torchaudio and the other packages that recipes need, for $1 ($size)" >&2
  # torch and torchaudio must be the same kind of build, so both come from one index.
  if [ -n "${EMEME_TORCH:-}" ] && [ "$(uname)" = Linux ]; then
    "${pip[@]}" --index-url "${EMEME_TORCH_INDEX:-https://download.pytorch.org/whl/cpu}" torch torchaudio >&2 || return 1
  fi
  "${pip[@]}" "${@:2}" >&2
}
