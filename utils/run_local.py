#!/usr/bin/env python3
"""Run jobs on this machine: run_local.py [--mem 4G] [--num-threads N] [--gpu N] [JOB=1:N] <log> <command...>"""

from ememe.errors import run_program
from ememe.recipe.launchers.local import main

if __name__ == "__main__":
    run_program(main)
