"""`ememe listen`."""

import argparse
import signal
import sys
import threading
import time

from ememe.cli import sources
from ememe.cli.display import Display
from ememe.errors import EmemeError, say
from ememe.formats.timelines import json_lines
from ememe.recognition.judge import Result
from ememe.recognition.storage import load

LATE = 2.0  # seconds behind the microphone at which the user is told, and told again


def run(arguments: argparse.Namespace) -> int:
    if arguments.stdin and not arguments.rate:
        raise EmemeError("--stdin needs the sample rate, such as --rate 16000")
    stop = threading.Event()
    source = (
        sources.StandardInput(arguments.rate)
        if arguments.stdin
        else sources.Microphone(arguments.device, arguments.rate)
    )
    recognizer = load(arguments.model)
    choices = {name: getattr(arguments, name) for name in ("priors", "min_score", "adapt", "enrol")}
    stream = recognizer.stream(source.rate, arguments.unit, arguments.provisional, **choices)
    display = Display(recognizer.classes) if sys.stdout.isatty() else None
    warn = display.note if display else say

    def show(results: list[Result]) -> None:
        if display:
            display.update(results)
        elif results:
            print(json_lines(results), end="", flush=True)

    for interruption in (signal.SIGINT, signal.SIGTERM):  # between blocks, so that the open unit can be finished
        signal.signal(interruption, lambda *_: stop.set())
    told, lost = 0.0, 0
    for samples in source.blocks(stop):
        if display:
            display.hear(samples)
        show(stream.feed(samples))
        if (source.behind > LATE or source.losses > lost) and time.monotonic() - told > LATE:
            gone = ", and audio was lost" * (source.losses > lost)
            warn(f"overload: {source.behind:.1f} s behind the speaker{gone}. Use a smaller model, or longer units")
            told, lost = time.monotonic(), source.losses
    show(stream.close())
    if source.losses:
        warn(f"overload: audio was lost {source.losses} times")
    return int(source.losses > 0)
