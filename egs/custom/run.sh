#!/usr/bin/env bash
# Your own corpus. Give --corpus a table with the columns file, speaker and label, a Kaldi data directory,
# or a folder of audio with TextGrids. Protocols: folds (default), loso, spliced.
set -euo pipefail
recipe=$(dirname -- "${BASH_SOURCE[0]}")
. "$recipe/path.sh"
. "$EMEME_ROOT/cmd.sh"
. "$EMEME_ROOT/utils/parse_options.sh"

stage 1 local/01_prepare_custom.py "$data"
stage 2 steps/02_make_units.py "$data"
stage 3 steps/03_make_feats.py "$data"
stage 4 steps/04_train.py "$data" "$exp"
stage 5 steps/05_decode.py "$data" "$exp"
stage 6 steps/06_score.py "$data" "$exp"
stage 7 steps/07_export.py "$data" "$exp"
