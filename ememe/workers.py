"""Processes that run calls for the server or a batch.

As processes, they use all cores whatever holds Python's lock, can be stopped in the middle of a job, and take no one
else with them if a decoder crashes. A ProcessPoolExecutor could do neither of the last two.
"""

import gc
import multiprocessing
import os
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from threading import Thread
from typing import IO, Any, Protocol, Self

from ememe.errors import BUG, EmemeError, say, say_notes

SPAWN = multiprocessing.get_context("spawn")
PIECE_BYTES = 1 << 18  # of a file on its way to a worker
PATIENCE_SECONDS = 1  # for a job that nobody waits for. Most end sooner than a new process would be ready
RETRY_SECONDS = 10  # after a process could not start
CANNOT_START = "a worker cannot start; the log has the cause"


class Crash(EmemeError):
    """A call failed through no fault of its input."""


class CannotStart(EmemeError):
    """No process could take the place of one that has ended."""


class Jobs(Protocol):
    """An object whose methods a worker runs. It gets there by pickle."""

    def warm_up(self) -> None: ...


class Worker:
    """A process with its own copy of `jobs`, and a new one whenever that has ended.

    One thread does all the talking to it, so calls run one at a time, in the order in which they were made.
    """

    def __init__(self, jobs: Jobs, niceness: int = 0, log: Callable[[str], None] = say) -> None:
        self.callers = 0  # uploads or streams that were given to it
        self.crashes = 0
        self.cannot_start = False
        self._jobs = jobs
        self._niceness = niceness
        self._say = log
        self._process: BaseProcess | None = None
        self._is_closed = False
        self._thread = ThreadPoolExecutor(1)
        self._latest: Future = self._thread.submit(self._start)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._is_closed = True
        self._stop()

    @property
    def is_busy(self) -> bool:
        return not self._latest.done()

    def memory(self) -> int:
        """Return the bytes that its process holds."""
        import psutil

        return psutil.Process(self._process.pid).memory_info().rss if self._process else 0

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

    def _keep_running(self) -> None:
        """Replace a process as soon as it ends, so that the next caller need not wait, and a failure shows."""
        while not self._is_closed:
            if process := self._process:
                wait([process.sentinel])
            self._latest = revived = self._thread.submit(self._revive)
            if revived.exception():
                time.sleep(RETRY_SECONDS)

    def _call(self, method: Callable, arguments: tuple, file: IO[bytes] | None) -> Any:
        if self.cannot_start:
            raise CannotStart(CANNOT_START)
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
            raise Crash("the process that worked on this audio crashed, or ran out of memory") from None
        if isinstance(answer, Crash):
            self._log(str(answer))
            raise Crash(BUG)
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
            raise CannotStart(CANNOT_START) from None
        self.cannot_start = False

    def _start(self) -> None:
        if self._is_closed:
            raise EmemeError("the program was stopped")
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
            self.crashes += 1
            self._log(f"worker {process.pid} ended with {_cause_of_end(process)}; a new one takes over")
            self._stop()

    def _log(self, error: str) -> None:
        if not self._is_closed:
            self._say(f"error: {error}")

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            process.join()


def _cause_of_end(process: BaseProcess) -> str:
    process.join(PATIENCE_SECONDS)  # its pipe closes first
    code = process.exitcode
    return f"signal {-code} ({signal.strsignal(-code)})" if code and code < 0 else f"exit code {code}"


def _work(connection: Connection, niceness: int) -> None:
    """Be a worker, for as long as the parent lives."""
    for interruption in (signal.SIGINT, signal.SIGTERM):  # the parent stops us, when it is ready to
        signal.signal(interruption, lambda *_: None)  # the commands of a wav.scp would inherit SIG_IGN
    if sys.platform != "win32":
        os.nice(niceness)
    say_notes()
    Thread(target=_end_with_parent, daemon=True).start()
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


def _end_with_parent() -> None:
    """End this process, also in the middle of a job, when its parent is killed."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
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
        return Crash(traceback.format_exc())
