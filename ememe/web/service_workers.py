"""Processes that run calls for the server.

As processes, they use all cores whatever holds Python's lock, can be stopped in the middle of a job, and take no one
else with them if a decoder crashes. A ProcessPoolExecutor could do neither of the last two.
"""

import asyncio
import gc
import multiprocessing
import os
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from threading import Thread
from typing import IO, TYPE_CHECKING, Any

from ememe.errors import EmemeError, say
from ememe.web.limits import Refusal

if TYPE_CHECKING:  # a new worker ignores Ctrl-C first, and imports the recogniser after that
    from ememe.web.service_jobs import Jobs

SPAWN = multiprocessing.get_context("spawn")
PIECE_BYTES = 1 << 18  # of a file on its way to a worker
PATIENCE_SECONDS = 1  # for a job that nobody waits for. Most end sooner than a new process would be ready
RETRY_SECONDS = 10  # after a process could not start
CANNOT_START = "a worker cannot start; the server's log has the cause"


class Worker:
    """A process with its own copy of `jobs`, and a new one whenever that has ended.

    One thread does all the talking to it, so calls run one at a time, in the order in which they were made.
    """

    def __init__(self, jobs: Jobs, niceness: int) -> None:
        self.callers = 0  # uploads or streams that were given to it
        self.cannot_start = False
        self._jobs = jobs
        self._niceness = niceness
        self._process: BaseProcess | None = None
        self._is_closed = False
        self._thread = ThreadPoolExecutor(1)
        self._latest: Future = self._thread.submit(self._start)

    @property
    def is_busy(self) -> bool:
        return not self._latest.done()

    def wait_until_ready(self) -> None:
        """Raise the error if its first process cannot start. Later ones are tried again and again."""
        self._latest.result()
        Thread(target=self._keep_running, daemon=True).start()

    def submit[Answer](
        self, method: Callable[..., Answer], *arguments: object, file: IO[bytes] | None = None
    ) -> Future[Answer]:
        """Run `method(jobs, *arguments)` there, with a copy of `file` as the last argument.

        Closing the file gives the call up, and stops its work.
        """
        self._latest = future = self._thread.submit(self._call, method, arguments, file)
        return future

    async def call[Answer](
        self, method: Callable[..., Answer], *arguments: object, file: IO[bytes] | None = None
    ) -> Answer:
        return await asyncio.wrap_future(self.submit(method, *arguments, file=file))

    def close(self) -> None:
        self._is_closed = True
        self._stop()

    def _keep_running(self) -> None:
        """Replace a process as soon as it ends, so that the next caller need not wait, and /health can tell."""
        while not self._is_closed:
            if process := self._process:
                wait([process.sentinel])
            self._latest = revived = self._thread.submit(self._revive)
            if revived.exception():
                time.sleep(RETRY_SECONDS)

    def _call(self, method: Callable, arguments: tuple, file: IO[bytes] | None) -> Any:
        if self.cannot_start:
            raise Refusal(503, CANNOT_START)
        self._revive()
        try:
            self._connection.send((method, arguments, file is not None))
            if file is not None:
                self._send_file_and_wait(file)
            answer = self._connection.recv()
        except ValueError:  # the file was closed
            self._stop()
            raise
        except EOFError, OSError:
            self._log_crash()
            raise Refusal(500, "the process that worked on this audio crashed, or ran out of memory") from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _send_file_and_wait(self, file: IO[bytes]) -> None:
        """Send the file's bytes, since it has no name by which the worker could open it, and wait for the answer."""
        file.seek(0)
        while piece := file.read(PIECE_BYTES):
            self._connection.send_bytes(piece)
        self._connection.send_bytes(b"")
        while not self._connection.poll(PATIENCE_SECONDS):
            if file.closed:
                raise ValueError("nobody waits for the answer")

    def _revive(self) -> None:
        """Start a process if the last one has ended."""
        if self._process is not None and self._process.is_alive():
            return
        self._log_crash()
        try:
            self._start()
        except (EmemeError, OSError) as error:
            self.cannot_start = True
            self._log(f"a worker cannot start, and is tried again in {RETRY_SECONDS} s: {error}")
            raise Refusal(503, CANNOT_START) from None
        self.cannot_start = False

    def _start(self) -> None:
        if self._is_closed:
            raise EmemeError("the server was stopped")
        self._connection, theirs = SPAWN.Pipe()
        with theirs:
            process = SPAWN.Process(target=_work, args=(theirs, self._niceness))
            process.start()
        self._process = process
        try:
            self._connection.send(self._jobs)  # the model itself, since its folder may hold another by now
            error = self._connection.recv()
        except EOFError, OSError:
            error = EmemeError(f"worker {process.pid} ended with {_cause_of_end(process)} while it loaded the model")
        if error is not None:
            self._stop()
            raise error

    def _log_crash(self) -> None:
        if process := self._process:
            self._log(f"worker {process.pid} ended with {_cause_of_end(process)}; a new one takes over")
            self._stop()

    def _log(self, error: str) -> None:
        if not self._is_closed:
            say(f"error: {error}")

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            process.join()


@contextmanager
def running_workers(jobs: Jobs, nicenesses: list[int]) -> Iterator[list[Worker]]:
    """Start a worker with each niceness, and yield them when all are ready."""
    workers = [Worker(jobs, nicenesses[0])]
    try:
        workers[0].wait_until_ready()  # it goes ahead, so that only one downloads or compiles what is not yet cached
        workers += [Worker(jobs, niceness) for niceness in nicenesses[1:]]
        for worker in workers[1:]:
            worker.wait_until_ready()
        yield workers
    finally:
        for worker in workers:
            worker.close()


@contextmanager
def least_busy(workers: list[Worker]) -> Iterator[Worker]:
    """Choose a worker for an upload or a stream, and count that caller for as long as the block lasts."""
    worker = min(workers, key=lambda each: (each.cannot_start, each.callers, each.is_busy))
    worker.callers += 1
    try:
        yield worker
    finally:
        worker.callers -= 1


def _cause_of_end(process: BaseProcess) -> str:
    process.join(PATIENCE_SECONDS)  # its pipe closes first
    code = process.exitcode
    return f"signal {-code} ({signal.strsignal(-code)})" if code and code < 0 else f"exit code {code}"


def _work(connection: Connection, niceness: int) -> None:
    """Be a worker, for as long as the server lives."""
    for interruption in (signal.SIGINT, signal.SIGTERM):  # the server stops us, once running requests are answered
        signal.signal(interruption, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(niceness)
    Thread(target=_end_with_server, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        jobs = connection.recv()
        connection.send(_outcome(jobs.warm_up))
        gc.freeze()  # which makes each collection below quick
        while True:
            method, arguments, has_file = connection.recv()
            if has_file:
                connection.send(_outcome(_call_with_file, connection, method, jobs, *arguments))
                gc.collect()  # so that nothing holds what was decoded from the file
            else:
                connection.send(_outcome(method, jobs, *arguments))


def _end_with_server() -> None:
    """End this process, also in the middle of a job, when the server is killed."""
    server = multiprocessing.parent_process()
    assert server is not None
    server.join()
    os._exit(1)


def _call_with_file[Answer](connection: Connection, method: Callable[..., Answer], *arguments: object) -> Answer:
    pieces = iter(connection.recv_bytes, b"")
    try:
        with tempfile.TemporaryFile() as file:
            file.writelines(pieces)
            file.seek(0)
            return method(*arguments, file)
    finally:
        for _ in pieces:  # after a full disk, the rest must not be taken for the next call
            pass


def _outcome(function: Callable, *arguments: object) -> object:
    """Return what a function returns, or else the error that the caller gets."""
    try:
        return function(*arguments)
    except (EmemeError, OSError) as error:
        return error
    except Exception:
        say(traceback.format_exc())
        return Refusal(500, "ememe failed on this audio; the server's log has the details")
