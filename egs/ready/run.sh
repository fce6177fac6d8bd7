#!/usr/bin/env bash
# The ready models. Give --corpus a folder with a subfolder for each corpus; README.md lists them.
set -euo pipefail
recipe=$(dirname -- "${BASH_SOURCE[0]}")
. "$recipe/path.sh"
# glibc would hand each large array back to the system, and ask for it again a moment later.
export MALLOC_TRIM_THRESHOLD_=4000000000 MALLOC_MMAP_THRESHOLD_=1000000000
help_script=local/ready/01_read_corpora.py
. "$EMEME_ROOT/utils/parse_options.sh"

stage 1 local/ready/01_read_corpora.py "$data" "$exp"
stage 2 local/ready/02_tune.py "$data" "$exp"
stage 3 local/ready/03_pool_layers.py "$data" "$exp"
stage 4 local/ready/04_make_models.py "$data" "$exp"
stage 5 local/ready/05_tune_voices.py "$data" "$exp"
