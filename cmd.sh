# shellcheck shell=bash
# The launcher of stages 2, 3, 4, 5 and 7, unless --cmd names another. See docs/recipes.md.
# On a cluster: "run_slurm.py --mem 4G --partition short", or your site's queue.pl with its options.
export EMEME_CMD=${EMEME_CMD:-run_local.py}
