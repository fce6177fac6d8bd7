"""`ememe listen`."""

import argparse
import signal
import threading
import time

from ememe.cli.display import Display, JsonLines, Terminal
from ememe.cli.output import standard_output
from ememe.cli.sources import Microphone, StandardInput
from ememe.errors import EmemeError
from ememe.recognition.storage import load
from ememe.segmenters.speakers import EACH, checked_choice

LATE = 2.0  # seconds behind the microphone at which the user is told, and told again


def run(arguments: argparse.Namespace) -> int:
    if arguments.stdin and arguments.device is not None:
        raise EmemeError("--device has no effect with --stdin; leave one of them out")
    output = standard_output()
    recognizer = load(arguments.model)
    source = StandardInput(arguments.rate) if arguments.stdin else _microphone(arguments)
    stream = recognizer.stream(
        source.rate,
        arguments.unit,
        arguments.provisional,
        channels=arguments.channels,
        priors=arguments.priors,
        min_score=arguments.min_score,
        adapt=arguments.adapt,
        enrol=arguments.enrol,
        enrol_neutral=arguments.enrol_neutral,
    )
    display: Display = Terminal(output, recognizer.classes) if output.isatty() else JsonLines(output)

    stop = threading.Event()
    for interruption in (signal.SIGINT, signal.SIGTERM):  # between blocks, so that the open unit can be finished
        signal.signal(interruption, lambda *_: stop.set())
    warned_at = 0.0
    known_losses = 0
    for samples in source.blocks(stop):
        display.show_level(samples)
        display.show(stream.feed(samples))
        has_lost = source.losses > known_losses
        if (source.behind > LATE or has_lost) and time.monotonic() - warned_at > LATE:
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
