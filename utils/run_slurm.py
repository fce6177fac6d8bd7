#!/usr/bin/env python3
"""Run jobs as a Slurm array: run_slurm.py [--mem 4G] [--num-threads N] [--gpu N] [JOB=1:N] <log> <command...>"""

from ememe.errors import run_program
from ememe.recipe.launchers.slurm import main

if __name__ == "__main__":
    run_program(main)
