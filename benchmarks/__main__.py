import os
import sys
from importlib import import_module

from benchmarks.common import hardware, print_table

print(hardware(), flush=True)
cores = os.sched_getaffinity(0)
for name in sys.argv[1:] or ("speed", "interfaces", "live"):
    part, _, only = name.partition(":")
    module = import_module(f"benchmarks.{part}")
    # We and the peers get one core, child processes included.
    os.sched_setaffinity(0, {max(cores)} if module.TIMED else cores)
    print_table(module.HEADER, (row for each in module.PARTS if only in ("", each.__name__) for row in each()))
