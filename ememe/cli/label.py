"""`ememe label`: it finds clips in the background, and serves the page on which they are labelled."""

import argparse
import os
import sys
import webbrowser
from threading import Thread

from ememe.audio.inputs import inputs
from ememe.errors import say
from ememe.recognition.recognizer import ScoringOptions
from ememe.recognition.storage import load
from ememe.recognition.words import WordSource
from ememe.segmenters.speakers import SpeakerFinder, checked_speakers
from ememe.segmenters.units.registry import LIVE_DEFAULT
from ememe.web.hosting import Listener
from ememe.web.label_app import Session, class_name, labelling_app, training_command
from ememe.web.label_clips import LONGEST_CLIP, ClipFinder
from ememe.web.label_table import LabelTable

HEAD_START_SECONDS = 3  # for finding clips, so that the first one is chosen among many


def run(arguments: argparse.Namespace) -> int:
    classes = [class_name(name) for name in arguments.classes.split(",")] if arguments.classes else []
    table = LabelTable(arguments.output)
    recordings = list(inputs(arguments.files))
    listener = Listener.open(arguments.host, arguments.port)
    recognizer = load(arguments.model)
    recognizer.settings = recognizer.settings | {"vad.max_length": LONGEST_CLIP}
    speaker_finder = SpeakerFinder(arguments.channels, checked_speakers(arguments.speakers))
    predictor = recognizer.predictor(
        arguments.unit or LIVE_DEFAULT, ScoringOptions(), WordSource(), 0.0, speaker_finder
    )
    predictor.expect(recordings)
    finder = ClipFinder(predictor, recordings, keeps_short_files_whole=arguments.unit is None)
    finder.wait(HEAD_START_SECONDS)
    session = Session(table, finder, classes, recognizer.classes)
    session.check_has_clips()
    say(f"Label at {listener.address} (each answer is saved at once; Ctrl-C stops)")
    if not arguments.no_browser and _has_screen():
        Thread(target=webbrowser.open, args=(listener.address,), daemon=True).start()
    listener.serve(labelling_app(session, table))
    if table.rows:
        say(f"To train on these labels: {training_command(table)}")
    return 0


def _has_screen() -> bool:
    """Tell whether a person sits here with windows. Without them, a text browser would take over the terminal."""
    has_windows = sys.platform in ("darwin", "win32") or bool(
        os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    )
    return has_windows and sys.stderr is not None and sys.stderr.isatty()
