"""The arguments of `ememe`. A command's module is imported only when it runs, so that --help is instant."""

import argparse
import glob
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from ememe.errors import run_program
from ememe.settings import Parser, parse_priors
from ememe.version import __version__
from ememe.web import limits


def main() -> None:
    arguments = parser().parse_args()
    if sys.platform == "win32" and "files" in arguments:  # its shells leave wildcards to the program
        arguments.files = [match for name in arguments.files for match in _matches(name)]
    if arguments.command == "predict":  # numpy's sums then round alike in any job. It reads these when it is imported
        os.environ.update(OPENBLAS_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")
    run_program(lambda: import_module(f"ememe.cli.{arguments.command}").run(arguments))


def _matches(pattern: str) -> list[str]:
    return sorted(glob.glob(pattern.replace("[", "[[]"))) or [pattern]  # a name may have brackets there


def parser() -> argparse.ArgumentParser:
    top = Parser("ememe", description="Recognise emotion in speech, and find where it starts and ends.")
    top.add_argument("--version", action="version", version=f"ememe {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    _define_predict(command("predict", "Label recordings: a timeline of units with probabilities"))
    _define_listen(command("listen", "Label speech live, from the microphone or standard input"))
    _define_label(command("label", "Label clips by ear in a browser, to train a model of your own"))
    _define_serve(command("serve", "Answer uploads and live streams over HTTP, with a page to try them"))
    _define_extract(command("extract", "Write named features, per recording or per window"))
    command("init", "Lay out the recipes in a new folder").add_argument("folder", type=Path, metavar="DIR")
    return top


def _define_predict(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    _add_files(parser)
    _add_recognition(parser, "episode, vad, fixedN, utterance, turn, word, word3, pause or chunk")
    formats = ("jsonl", "csv", "parquet", "rttm", "speakers", "textgrid", "srt", "vtt", "html")
    _add_output(parser, formats, "a file, or a folder for TextGrids, subtitles or pages")
    add("--plot", type=Path, metavar="PICTURE", help="draw over the waveform: a .png, .svg or .pdf, or a folder")
    _add_speakers(parser)
    add("--summary", type=Path, metavar="FILE.csv", help="also write a row for each file and speaker")
    words = parser.add_mutually_exclusive_group()
    words.add_argument("--transcribe", action="store_true", help="give each row its words, from Whisper")
    words.add_argument("--text", help="the transcript of one recording, to be aligned")
    words.add_argument("--words", type=Path, metavar="FILE|FOLDER", help="SRT, WebVTT, Whisper's JSON, CTM or TextGrid")
    add("--language", help="of speech that is transcribed, such as english (default: the model's if it uses words)")
    add("--aligner", metavar="MODEL", help="a CTC model's id or folder, for the language spoken")
    add("--nj", type=_count, default=0, metavar="N", help="jobs at once (default: as cores, memory and the work allow)")
    add("--cmd", default="", metavar="LAUNCHER", help='spread the jobs over a cluster, as with "run_slurm.py --mem 2G"')
    add("--shard", type=_shard, metavar="I/N", help="take only the Ith of N shares of the files, counted from 1")


def _define_listen(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    _add_recognition(parser, "vad or fixedN")
    add("--stdin", action="store_true", help="read WAV, WebM, Ogg or raw samples from standard input")
    add("--rate", type=int, metavar="HZ", help="needed for raw samples (default for a microphone: 16000, or its own)")
    add("--encoding", metavar="s16le|s16be|f32le|mulaw|alaw", help="of raw samples (default: s16le)")
    add("--input-channels", type=_count, metavar="N", help="that are interleaved in raw samples (default: 1)")
    add("--device", help="the microphone's name or number; see python -m sounddevice")
    add("--provisional", type=float, metavar="SECONDS", help="also label the open unit this often")


def _define_label(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="AUDIO", help="audio files, folders of them, a wav.scp or a Kaldi directory")
    add("-o", "--output", type=Path, required=True, metavar="FILE.csv", help="answers are added to this table")
    add("--classes", metavar="A,B,...", help="the classes to start with (default: the model's)")
    _add_model(parser)
    add("--unit", help="what a clip is, such as fixed3 (default: a short file, or speech between pauses)")
    _add_channels(parser)
    _add_speakers(parser)
    _add_address(parser, 8001)
    add("--no-browser", action="store_true", help="only print the page's address")


def _define_serve(parser: argparse.ArgumentParser) -> None:
    def add_count(option: str, default: int | None, meaning: str) -> None:
        parser.add_argument(option, type=_count, default=default, metavar="N", help=meaning)

    _add_model(parser)
    _add_address(parser, 8000)
    add_count("--cores", None, "default: all")
    add_count("--max-megabytes", limits.MEGABYTES, "of an upload (default: %(default)s)")
    add_count("--max-seconds", limits.SECONDS, "of an upload's audio (default: %(default)s)")
    add_count("--max-waiting", limits.WAITING, "uploads that wait for a core (default: %(default)s)")
    add_count("--max-streams", None, f"that are open (default: {limits.STREAMS_PER_CORE} for each core)")


def _define_extract(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    _add_files(parser)
    add(
        "--feats",
        default="batliner",
        help="mfcc, is09, batliner (default), emovoice, ready, whisper-base, hf:MODEL, a+b",
    )
    add("--window", type=float, metavar="SECONDS", help="a row for each window of this length")
    add("--hop", type=float, metavar="SECONDS", help="from one window to the next (default: the window)")
    add("--frames", action="store_true", help="a row for each 10 ms, not pooled (mfcc, is09, batliner)")
    _add_output(parser, ("csv", "arff", "ark"), "an ark gets its scp beside it")


# Arguments that several commands share.


def _add_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="audio files, folders of them, a wav.scp or a Kaldi directory"
    )
    parser.add_argument("--allow-pipes", action="store_true", help="run the commands in a wav.scp")


def _add_output(parser: argparse.ArgumentParser, formats: tuple[str, ...], meaning: str) -> None:
    add = parser.add_argument
    add("--format", choices=formats, help=f"default: by the suffix of --output, else {formats[0]}")
    add("-o", "--output", type=Path, default="-", help=f"{meaning} (default: standard output)")
    add("--force", action="store_true", help="also replace edited, read-only and unstamped files")
    parser.set_defaults(formats=formats)


def _add_recognition(parser: argparse.ArgumentParser, units: str) -> None:
    add = parser.add_argument
    _add_model(parser)
    add("--unit", help=f"{units} (default: the model's own)")
    _add_channels(parser)
    add("--priors", type=_priors, metavar="CLASS=SHARE,...", help="how common classes are, such as neutral=0.8")
    add("--min-score", type=float, default=0.0, metavar="P", help="give no label where the best probability is lower")
    add("--adapt", action="store_true", help="adapt to each speaker as their speech comes in")
    add("--enrol", action=_Enrol, metavar="[SPEAKER=]FILE", help="adapt to this recording, of mixed emotions")
    add("--enrol-neutral", action=_Enrol, metavar="[SPEAKER=]FILE", help="adapt to this recording, of neutral speech")


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help="ready (default), ready-large, a folder such as exp/final, or hf:OWNER/NAME")


def _add_channels(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--channels",
        default="auto",
        metavar="auto|each|mix|N",
        help="auto (default) labels each side of a call on its own; N is one channel, counted from 0",
    )


def _add_speakers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--speakers",
        metavar="N|auto|RTTM",
        help="tell so many speakers apart by voice, or find how many, or take them from a diariser",
    )


def _add_address(parser: argparse.ArgumentParser, port: int) -> None:
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="default: %(default)s. Any other address takes a token; see EMEME_TOKEN")
    add("--port", type=int, default=port, metavar="N", help="default: %(default)s; 0 takes a free one")


def _priors(text: str) -> dict[str, float]:
    try:
        return parse_priors(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r} {error}") from None


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} should be a whole number above 0")
    return int(text)


def _shard(text: str) -> tuple[int, int]:
    number, _, total = text.partition("/")
    if not (number.isdecimal() and total.isdecimal() and 1 <= int(number) <= int(total)):
        raise argparse.ArgumentTypeError(f"{text!r} should be like 2/8, for the second of eight; the first is 1/8")
    return int(number), int(total)


class _Enrol(argparse.Action):
    """Gathers one FILE, or a SPEAKER=FILE for each of several speakers."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, text: Any, option: str | None = None) -> None:
        speaker, _, file = text.partition("=")
        if not file or os.path.exists(text):
            speaker, file = None, text
        recordings = getattr(namespace, self.dest) or {}
        if speaker in recordings:
            parser.error(f"{option} takes one recording for a speaker; join them, or write SPEAKER=FILE")
        setattr(namespace, self.dest, recordings | {speaker: file})
