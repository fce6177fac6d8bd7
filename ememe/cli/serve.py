"""`ememe serve`."""

import argparse
import os
import resource
from contextlib import closing, suppress

from ememe.errors import say
from ememe.web.hosting import Listener
from ememe.web.limits import STREAMS_PER_CORE, Limits


def run(arguments: argparse.Namespace) -> int:
    # Each core gets a forked process, which neither a pool of threads nor a GPU's context would survive.
    # numpy reads this when it is imported.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", CUDA_VISIBLE_DEVICES="")
    from ememe.recognition.storage import load
    from ememe.web.service.app import Service

    cores = arguments.cores or _usable_cores()
    streams = arguments.max_streams or STREAMS_PER_CORE * cores
    limits = Limits(arguments.max_megabytes, arguments.max_seconds, arguments.max_waiting, streams)
    _allow_many_connections()
    listener = Listener.open(arguments.host, arguments.port)
    with closing(Service(load(arguments.model), cores, limits, needs_token=listener.token is not None)) as service:
        say(f"Serving at {listener.address} (Ctrl-C stops)")
        listener.serve(service.app)
    return 0


def _allow_many_connections() -> None:
    """Each stream is an open file, and a shell's usual limit is 1024."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS states a higher limit than it grants
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
