"""Processes that run calls for the server.

They are forked, so they share the loaded model. As processes, they use all cores whatever holds Python's lock, can be
stopped in the middle of a job, and take no one else with them if a decoder crashes.
"""

import asyncio
import gc
import os
import pickle
import signal
import socket
import traceback
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, Generic, NoReturn, TypeVar

from ememe.errors import EmemeError, say
from ememe.web.responses import Refusal

State = TypeVar("State")
Answer = TypeVar("Answer")
HEADER_BYTES = 8  # which give a message's length


class Worker(Generic[State]):
    """One process with its own copy of `state`. It runs one call at a time, in the order in which they were made."""

    def __init__(self, state: State, niceness: int = 0) -> None:
        self._state = state
        self._niceness = niceness
        self._process: int | None = None
        self._start()

    async def call(self, method: Callable[..., Answer], *arguments: object, file: IO[bytes] | None = None) -> Answer:
        """Run `method(state, *arguments)` there. An open `file` is passed on as the last argument.

        Cancelling the call stops its work, by replacing the process.
        """
        if self._has_ended():
            self._start()
        connection = self._connection
        try:
            answer = await connection.exchange(pickle.dumps((method, arguments)), file)
        except (asyncio.CancelledError, OSError, EOFError) as error:
            if connection is self._connection:  # and not that of a process which another call has replaced
                self.stop()
            if isinstance(error, asyncio.CancelledError):
                raise
            raise Refusal(500, "the process that worked on this audio crashed, or ran out of memory") from None
        if isinstance(answer, EmemeError):
            raise answer
        return answer

    def stop(self) -> None:
        if self._process is not None:
            os.kill(self._process, signal.SIGKILL)
            os.waitpid(self._process, 0)
            self._process = None

    def _has_ended(self) -> bool:
        if self._process is not None and os.waitpid(self._process, os.WNOHANG)[0]:
            self._process = None
        return self._process is None

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        self._connection = _Connection(ours)
        with theirs:
            self._process = os.fork()
            if self._process == 0:
                _work(theirs, self._state, self._niceness)


class _Connection:
    """The server's end of a worker's socket. Calls queue up in it, so that the worker never waits for the next."""

    def __init__(self, own_end: socket.socket) -> None:
        own_end.setblocking(False)
        self._socket = own_end
        self._sending = asyncio.Lock()
        self._receiving = asyncio.Lock()  # calls get it in the order in which they sent, which is that of the answers
        weakref.finalize(self, own_end.close)

    async def exchange(self, message: bytes, file: IO[bytes] | None) -> Any:
        unsent = _framed(message)
        async with self._sending:
            if file is not None:
                unsent = unsent[socket.send_fds(self._socket, [unsent], [file.fileno()]) :]
            if unsent:
                await asyncio.get_running_loop().sock_sendall(self._socket, unsent)
        async with self._receiving:
            length = int.from_bytes(await self._receive(HEADER_BYTES))
            return pickle.loads(await self._receive(length))

    async def _receive(self, count: int) -> bytearray:
        data = bytearray(count)
        missing = memoryview(data)
        while missing:
            received = await asyncio.get_running_loop().sock_recv_into(self._socket, missing)
            if not received:
                raise EOFError
            missing = missing[received:]
        return data


def _framed(message: bytes) -> bytes:
    return len(message).to_bytes(HEADER_BYTES) + message


def _work(connection: socket.socket, state: object, niceness: int) -> NoReturn:
    """Be a worker, until the server closes its end."""
    try:
        _leave_server(connection.fileno())
        os.nice(niceness)
        while True:
            header, descriptors, _, _ = socket.recv_fds(connection, HEADER_BYTES, 1)
            if not header:
                break
            if len(header) < HEADER_BYTES:
                header += connection.recv(HEADER_BYTES - len(header), socket.MSG_WAITALL)
            connection.sendall(_framed(_answer(connection, int.from_bytes(header), descriptors, state)))
            if descriptors:
                gc.collect()  # so that nothing holds the file, or what was decoded from it
    finally:
        os._exit(0)


def _leave_server(own_descriptor: int) -> None:
    """Let go of the server's connections, which would otherwise stay open, and of its signal handlers."""
    gc.freeze()  # its objects must not close their descriptors later, when the numbers mean other files
    os.closerange(3, own_descriptor)
    os.closerange(own_descriptor + 1, os.sysconf("SC_OPEN_MAX"))
    signal.set_wakeup_fd(-1)
    for interruption in (signal.SIGINT, signal.SIGTERM):  # the server stops us, once running requests are answered
        signal.signal(interruption, signal.SIG_IGN)


def _answer(connection: socket.socket, length: int, descriptors: list[int], state: object) -> bytes:
    method, arguments = pickle.loads(connection.recv(length, socket.MSG_WAITALL))
    files = [open(descriptor, "rb") for descriptor in descriptors]  # noqa: SIM115 (closed below)
    try:
        return pickle.dumps(method(state, *arguments, *files))
    except EmemeError as error:
        return pickle.dumps(error)
    except Exception:
        say(traceback.format_exc())
        return pickle.dumps(Refusal(500, "ememe failed on this audio; the server's log has the details"))
    finally:
        for file in files:
            with suppress(OSError):
                file.close()
