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
        self._turn = asyncio.Lock()
        self._process: int | None = None
        self._start()

    async def call(self, method: Callable[..., Answer], *arguments: object, file: IO[bytes] | None = None) -> Answer:
        """Run `method(state, *arguments)` there. An open `file` is passed on as the last argument.

        Cancelling the call stops its work, by replacing the process.
        """
        async with self._turn:
            if self._has_ended():
                self._socket.close()
                self._start()
            try:
                answer = await self._exchange(pickle.dumps((method, arguments)), file)
            except asyncio.CancelledError:
                self.stop()
                raise
            except (OSError, EOFError):
                self.stop()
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
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(False)
        with theirs:
            self._process = os.fork()
            if self._process == 0:
                _work(theirs, self._state, self._niceness)

    async def _exchange(self, message: bytes, file: IO[bytes] | None) -> Any:
        framed = _framed(message)
        if file is not None:
            framed = framed[socket.send_fds(self._socket, [framed], [file.fileno()]) :]
        if framed:
            await asyncio.get_running_loop().sock_sendall(self._socket, framed)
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
