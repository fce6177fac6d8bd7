#!/usr/bin/env bash
# benchmarks/run.sh [PART]...; a part is a module of this folder, and by default speed, interfaces and live run.
# PART:NAME runs one function of a part. docs/speed.md says what must be installed.
set -euo pipefail
: "${EMEME_CORPORA:?must name the folder that holds emodb and ravdess}"
EMEME_CORPORA=$(cd "$EMEME_CORPORA" && pwd)
cd "$(dirname -- "$0")/.."
. ./path.sh
export EMEME_CORPORA EMEME_DEVICE=${EMEME_DEVICE:-cpu} PATH=$PATH:$PWD/.peers/kaldi/bin
export OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
unset PYTHONDONTWRITEBYTECODE # pip compiled the peers, but not an editable ememe
exec "$EMEME_PYTHON" -m benchmarks "$@"
