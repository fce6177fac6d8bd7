"""Live audio as blocks of 16-bit samples, until it ends or is told to stop."""

import os
import queue
import select
import stat
import sys
import time
from collections.abc import Iterator
from threading import Event
from typing import Any

import numpy as np

from ememe.audio import RATE
from ememe.errors import EmemeError, say

BLOCK_SECONDS = 0.05
MOST_WAITING = 60  # seconds of audio; beyond this, the microphone's new blocks are lost
READ_BYTES = 1 << 16


class StandardInput:
    """A pipe holds its writer back, so nothing is lost here. Being behind shows as input that is always waiting."""

    losses = 0

    def __init__(self, rate: int) -> None:
        self.rate, self.behind = rate, 0.0

    def blocks(self, stop: Event) -> Iterator[np.ndarray]:
        descriptor, odd = sys.stdin.fileno(), b""
        is_live = not stat.S_ISREG(os.fstat(descriptor).st_mode)
        while not stop.is_set():
            if not select.select([descriptor], [], [], 0.1)[0]:
                self.behind = 0.0
            elif received := os.read(descriptor, READ_BYTES):
                data, started = odd + received, time.monotonic()
                odd = data[len(data) // 2 * 2 :]
                yield np.frombuffer(data, "<i2", len(data) // 2)
                self.behind = is_live * max(
                    0.0, self.behind + time.monotonic() - started - len(received) / 2 / self.rate
                )
            else:
                return


class Microphone:
    def __init__(self, device: str | None, rate: int | None) -> None:
        try:
            import sounddevice
        except OSError:
            raise EmemeError(
                "a microphone needs PortAudio (on Debian: apt install libportaudio2); or use --stdin"
            ) from None
        self.losses = 0
        self._waiting = queue.Queue[np.ndarray](round(MOST_WAITING / BLOCK_SECONDS))
        chosen = int(device) if device and device.isdecimal() else device
        try:
            try:
                sounddevice.check_input_settings(chosen, 1, "int16", samplerate=rate or RATE)
                self.rate = rate or RATE
            except sounddevice.PortAudioError:
                self.rate = rate or round(sounddevice.query_devices(chosen, "input")["default_samplerate"])
            size = round(self.rate * BLOCK_SECONDS)
            self._stream = sounddevice.InputStream(self.rate, size, chosen, 1, "int16", callback=self._receive)
        except (sounddevice.PortAudioError, ValueError) as error:
            raise EmemeError(f"cannot open a microphone ({error}); choose one with --device, or use --stdin") from None

    @property
    def behind(self) -> float:
        return self._waiting.qsize() * BLOCK_SECONDS

    def _receive(self, block: np.ndarray, _frames: int, _time: Any, status: Any) -> None:
        self.losses += bool(status.input_overflow or self._waiting.full())
        if not self._waiting.full():
            self._waiting.put(block[:, 0].copy())

    def blocks(self, stop: Event) -> Iterator[np.ndarray]:
        with self._stream:
            say("Listening. Ctrl-C stops.")
            while not stop.is_set() and self._stream.active:
                try:
                    yield self._waiting.get(timeout=0.2)
                except queue.Empty:
                    continue
            self.losses += not stop.is_set()  # the device went away
        while not self._waiting.empty():
            yield self._waiting.get()
