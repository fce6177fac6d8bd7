"""Live audio as blocks, of int16 or of floats at full scale 1, until it ends or is told to stop."""

import os
import queue
import stat
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event
from typing import Any

import numpy as np

from ememe.audio import RATE
from ememe.audio.streams import ByteStream
from ememe.errors import EmemeError, say

BLOCK_SECONDS = 0.05
MAX_WAITING_SECONDS = 60  # beyond this, the microphone's new blocks are lost
READ_BYTES = 1 << 16


class StandardInput:
    """WAV, or raw 16-bit mono at `rate`. Without a rate, this waits for the header that gives one.

    A pipe holds its writer back, so nothing is lost here. Being behind shows as input that is always waiting.
    """

    losses = 0

    def __init__(self, rate: int | None) -> None:
        if sys.stdin is None:
            raise EmemeError("--stdin: standard input is closed")
        self.behind = 0.0  # seconds
        self._descriptor = sys.stdin.fileno()
        self._stream = ByteStream(rate, "--stdin")
        self._first_frames: list[np.ndarray] | None = []  # None once they are passed on
        self._read_ahead: list[np.ndarray] = []
        while self._stream.rate is None:
            received = b"" if os.isatty(self._descriptor) else os.read(self._descriptor, READ_BYTES)
            if not received:
                raise EmemeError("--stdin needs the sample rate, such as --rate 16000, or a WAV header")
            self._read_ahead += self._stream.feed(received)
        self.rate = self._stream.rate

    def blocks(self, stop: Event) -> Iterator[np.ndarray]:
        is_live = not stat.S_ISREG(os.fstat(self._descriptor).st_mode)
        yield from map(self._as_block, self._read_ahead)
        reader = ThreadPoolExecutor(1)  # so that a silent pipe does not keep us from stopping
        while not stop.is_set():
            reading = reader.submit(os.read, self._descriptor, READ_BYTES)
            while not wait([reading], timeout=0.1).done:
                self.behind = 0.0
                if stop.is_set():
                    return
            received = reading.result()
            for frames in self._stream.feed(received, last=not received):
                started = time.monotonic()
                yield self._as_block(frames)
                if is_live:
                    self.behind = max(0.0, self.behind + time.monotonic() - started - len(frames) / self.rate)
            if not received:
                return

    def _as_block(self, frames: np.ndarray) -> np.ndarray:
        """Hold the first frames back until they outnumber the channels, so that their two axes can be told apart."""
        if frames.shape[1] == 1:
            return frames[:, 0]
        if self._first_frames is None:
            return frames
        self._first_frames.append(frames)
        held = np.vstack(self._first_frames)
        if len(held) <= held.shape[1]:
            return held[:0]
        self._first_frames = None
        return held


class Microphone:
    """A sound card's input, at 16 kHz if it can, else at its own rate."""

    def __init__(self, device: str | None, rate: int | None, channels: int = 1) -> None:
        try:
            import sounddevice
        except OSError:
            raise EmemeError(
                "a microphone needs PortAudio (on Debian: apt install libportaudio2); or use --stdin"
            ) from None
        self.losses = 0
        self._waiting = queue.Queue[np.ndarray](round(MAX_WAITING_SECONDS / BLOCK_SECONDS))
        chosen = int(device) if device and device.isdecimal() else device
        try:
            try:
                sounddevice.check_input_settings(chosen, channels, "int16", samplerate=rate or RATE)
                self.rate = rate or RATE
            except sounddevice.PortAudioError:
                self.rate = rate or round(sounddevice.query_devices(chosen, "input")["default_samplerate"])
            size = round(self.rate * BLOCK_SECONDS)
            self._stream = sounddevice.InputStream(self.rate, size, chosen, channels, "int16", callback=self._receive)
        except (sounddevice.PortAudioError, ValueError) as error:
            raise EmemeError(f"cannot open a microphone ({error}); choose one with --device, or use --stdin") from None

    @property
    def behind(self) -> float:
        """The seconds of audio that wait to be read."""
        return self._waiting.qsize() * BLOCK_SECONDS

    def _receive(self, block: np.ndarray, _frames: int, _time: Any, status: Any) -> None:
        if status.input_overflow or self._waiting.full():
            self.losses += 1
        if not self._waiting.full():
            self._waiting.put(block.copy())

    def blocks(self, stop: Event) -> Iterator[np.ndarray]:
        with self._stream:
            say("Listening. Ctrl-C stops.")
            while not stop.is_set() and self._stream.active:
                try:
                    yield self._waiting.get(timeout=0.2)
                except queue.Empty:
                    continue
            if not stop.is_set():  # the device went away
                self.losses += 1
        while not self._waiting.empty():
            yield self._waiting.get()
