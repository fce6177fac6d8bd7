"""`ememe listen`: live audio from a source goes through a stream, and its results go to a display.

A source yields blocks, of samples or of bytes, until it ends or is told to stop.
"""

import argparse
import os
import queue
import shutil
import signal
import stat
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event
from typing import Any, TextIO

import colorama
import numpy as np

from ememe.audio import RATE
from ememe.cli.output import standard_output
from ememe.errors import EmemeError, say
from ememe.formats.timelines import json_lines
from ememe.recognition.results import Result
from ememe.recognition.storage import load
from ememe.recognition.stream import Stream
from ememe.segmenters.speakers import EACH, checked_choice

LATE_SECONDS = 2.0  # behind the microphone at which the user is told, and told again
BLOCK_SECONDS = 0.05  # of the microphone
MAX_WAITING_SECONDS = 60  # beyond this, the microphone's new blocks are lost
READ_BYTES = 1 << 16  # of standard input
QUIETEST_DB = -60.0  # on the level meter


def run(arguments: argparse.Namespace) -> int:
    if arguments.stdin and arguments.device is not None:
        raise EmemeError("--device has no effect with --stdin; leave one of them out")
    if not arguments.stdin and (arguments.encoding or arguments.input_channels):
        raise EmemeError("--encoding and --input-channels describe standard input; add --stdin, or leave them out")
    output = standard_output()
    recognizer = load(arguments.model)
    source = StandardInput(arguments.rate) if arguments.stdin else _microphone(arguments)
    stream = recognizer.stream(
        source.rate,
        arguments.unit,
        arguments.provisional,
        encoding=arguments.encoding,
        input_channels=arguments.input_channels,
        channels=arguments.channels,
        priors=arguments.priors,
        min_score=arguments.min_score,
        adapt=arguments.adapt,
        enrol=arguments.enrol,
        enrol_neutral=arguments.enrol_neutral,
    )
    display = Terminal(output, recognizer.classes) if output.isatty() else JsonLines(output)

    stop = Event()
    for interruption in (signal.SIGINT, signal.SIGTERM):  # between blocks, so that the open unit can be finished
        signal.signal(interruption, lambda *_: stop.set())
    warned_at = 0.0
    known_losses = 0
    for block in source.blocks(stream, stop):
        results = stream.feed(block)
        display.show_level(stream.latest)
        display.show(results)
        has_lost = source.losses > known_losses
        if (source.behind > LATE_SECONDS or has_lost) and time.monotonic() - warned_at > LATE_SECONDS:
            loss = ", and audio was lost" if has_lost else ""
            display.warn(
                f"overload: {source.behind:.1f} s behind the speaker{loss}. Use a smaller model, or longer units"
            )
            warned_at = time.monotonic()
            known_losses = source.losses
    display.show(stream.close())
    if not source.losses:
        return 0
    display.warn(f"overload: audio was lost {source.losses} times")
    return 1


def _microphone(arguments: argparse.Namespace) -> Microphone:
    """Open as many of a sound card's channels as were asked for by name. Its one microphone is no call."""
    choice = checked_choice(arguments.channels)
    if isinstance(choice, int):
        return Microphone(arguments.device, arguments.rate, channels=choice + 1)
    return Microphone(arguments.device, arguments.rate, channels=2 if choice == EACH else 1)


class StandardInput:
    """Bytes of audio. A pipe holds its writer back, so none are lost. Being behind shows as input that always waits."""

    losses = 0

    def __init__(self, rate: int | None) -> None:
        if sys.stdin is None:
            raise EmemeError("--stdin: standard input is closed")
        if sys.stdin.isatty():
            raise EmemeError("--stdin: standard input is a terminal; pipe audio into it, or leave --stdin out")
        self.rate = rate
        self.behind = 0.0  # seconds

    def blocks(self, stream: Stream, stop: Event) -> Iterator[bytes]:
        descriptor = sys.stdin.fileno()
        is_live = not stat.S_ISREG(os.fstat(descriptor).st_mode)
        reader = ThreadPoolExecutor(1)  # so that a silent pipe does not keep us from stopping
        while not stop.is_set():
            reading = reader.submit(os.read, descriptor, READ_BYTES)
            while not wait([reading], timeout=0.1).done:
                self.behind = 0.0
                if stop.is_set():
                    return
            if not (received := reading.result()):
                return
            lag = time.monotonic() - stream.seconds
            yield received
            if is_live:
                self.behind = max(0.0, self.behind + time.monotonic() - stream.seconds - lag)


class Microphone:
    """A sound card's input, at 16 kHz if it can, else at its own rate."""

    def __init__(self, device: str | None, rate: int | None, channels: int) -> None:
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

    def blocks(self, _stream: Stream, stop: Event) -> Iterator[np.ndarray]:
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


class JsonLines:
    """The display for a pipe: a flushed line for each result."""

    def __init__(self, output: TextIO) -> None:
        self._output = output

    def show_level(self, samples: np.ndarray) -> None:
        pass

    def show(self, results: list[Result]) -> None:
        if results:
            print(json_lines(results), end="", file=self._output, flush=True)

    def warn(self, message: str) -> None:
        say(message)


class Terminal:
    """The display for a terminal: finished units scroll up, above a level meter and a bar for each class."""

    def __init__(self, output: TextIO, classes: list[str]) -> None:
        colorama.just_fix_windows_console()
        self._output = output
        self._scores = dict.fromkeys(classes, 0.0)
        self._level = QUIETEST_DB
        self._bars_on_screen = 0

    def show_level(self, samples: np.ndarray) -> None:
        power = np.square(samples).sum() / max(samples.size, 1)
        self._level = max(QUIETEST_DB, 10 * np.log10(power + 1e-12))

    def show(self, results: list[Result]) -> None:
        lines = []
        for result in results:
            self._scores = result["scores"]
            if not result.get("provisional"):
                lines.append(_line(result))
        self._draw(lines)

    def warn(self, message: str) -> None:
        self._draw([message])

    def _draw(self, lines: list[str]) -> None:
        """Write `lines` over the old bars, and the new bars below them."""
        if self._bars_on_screen:
            self._output.write(f"\x1b[{self._bars_on_screen}F")
        bars = self._bars()
        for line in (*lines, *bars):
            # A label must not be able to steer the terminal.
            printable = "".join(character if character.isprintable() else "?" for character in line)
            self._output.write(f"{printable}\x1b[K\n")
        self._output.flush()
        self._bars_on_screen = len(bars)

    def _bars(self) -> list[str]:
        meters = [("level", 1 - self._level / QUIETEST_DB, f"{self._level:.0f} dB")]
        meters += [(name, score, f"{score:.0%}") for name, score in self._scores.items()]
        columns, rows = shutil.get_terminal_size()
        width = min(20, max(len(name) for name, _, _ in meters))
        length = max(5, min(40, columns - width - 10))
        bars = [
            f"{name:{width}.{width}} {'█' * round(share * length):░<{length}} {text}" for name, share, text in meters
        ]
        return bars[: max(1, rows - 1)]


def _line(result: Result) -> str:
    parts = [f"{result['start']:7.2f} {result['end']:7.2f}"]
    if "speaker" in result:
        parts.append(result["speaker"])
    if result["scores"]:
        parts += [result["label"] or "?", f"{max(result['scores'].values()):.0%}"]
    parts += [f"{target} {value:.2f}" for target, value in result.get("values", {}).items()]
    return "  ".join(parts)
