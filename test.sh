#!/usr/bin/env bash
# Runs the tests, with any options for pytest. Those that need a peer, a corpus or a download skip without it.
set -euo pipefail
cd "$(dirname -- "$0")"
. ./path.sh
unset PYTHONDONTWRITEBYTECODE # or each process that a test starts would compile ememe again
OMP_NUM_THREADS=1 exec "$EMEME_PYTHON" -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
