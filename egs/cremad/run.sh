#!/usr/bin/env bash
# CREMA-D: the acted emotion, and what listeners heard. Protocols: acted (default), votes.
set -euo pipefail
recipe=$(dirname -- "${BASH_SOURCE[0]}")
. "$recipe/path.sh"
. "$EMEME_ROOT/cmd.sh"
. "$EMEME_ROOT/utils/parse_options.sh"

stage 1 local/01_prepare_cremad.py "$data"
stage 2 steps/02_make_units.py "$data"
stage 3 steps/03_make_feats.py "$data"
stage 4 steps/04_train.py "$data" "$exp"
stage 5 steps/05_decode.py "$data" "$exp"
stage 6 steps/06_score.py "$data" "$exp"
stage 7 steps/07_export.py "$data" "$exp"
