"""`ememe serve`: it starts the workers, and then the server that gives them uploads and streams."""

import argparse
import os
import socket
from contextlib import ExitStack, suppress

from ememe.errors import note, say
from ememe.web.hosting import Listener
from ememe.web.limits import STREAMS_PER_CORE, Limits

UPLOAD_NICENESS = 5  # live streams get three quarters of a core that both want
SPARE_FILES = 32  # that streams leave for other requests and new workers, besides two for each core's upload


def run(arguments: argparse.Namespace) -> int:
    # Each core gets its own workers, so each of them gets one thread. numpy reads this when it is imported.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", CUDA_VISIBLE_DEVICES="-1")
    from ememe.recognition.storage import load
    from ememe.runtime import usable_cores
    from ememe.web.service_app import service_app
    from ememe.web.service_jobs import Jobs
    from ememe.web.service_monitor import Monitor, background_log
    from ememe.web.service_traffic import Streams, Uploads
    from ememe.workers import Worker

    cores = arguments.cores or usable_cores()
    listener = Listener.open(arguments.host, arguments.port)
    recognizer = load(arguments.model)
    jobs = Jobs(recognizer, arguments.max_seconds)
    with ExitStack() as stack:
        log = stack.enter_context(background_log())
        workers = [stack.enter_context(Worker(jobs, 0, log))]
        workers[0].wait_until_ready()  # it goes ahead, so that only one downloads or compiles what is not yet cached
        nicenesses = [0] * (cores - 1) + [UPLOAD_NICENESS] * cores
        workers += [stack.enter_context(Worker(jobs, niceness, log)) for niceness in nicenesses]
        for worker in workers[1:]:
            worker.wait_until_ready()
        max_streams = _streams_that_fit(arguments.max_streams or STREAMS_PER_CORE * cores, SPARE_FILES + 2 * cores)
        limits = Limits(arguments.max_megabytes, arguments.max_seconds, arguments.max_waiting, max_streams)
        streams, uploads = Streams(workers[:cores], limits), Uploads(workers[cores:], limits)
        monitor = Monitor(uploads, streams, log)
        app = service_app(recognizer, uploads, streams, monitor, limits, needs_token=listener.token is not None)
        say(f"Serving at {listener.address} (Ctrl-C stops)")
        listener.serve(app, monitor.watching, streams.stop)
    return 0


def _streams_that_fit(wanted: int, spare: int) -> int:
    """Count the streams that the limit on open files allows. Only by trying can one learn that on every system."""
    opened: list[socket.socket] = []
    with suppress(OSError):
        while len(opened) < wanted + spare:
            opened.append(socket.socket())
    for each in opened:
        each.close()
    fitting = max(0, len(opened) - spare)
    if fitting < wanted:
        note(f"the limit on open files allows {fitting} streams, not {wanted}; raise it with ulimit -n")
    return fitting
