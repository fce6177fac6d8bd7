"""The arguments of `ememe`. A command's module is imported only when it runs, so that --help is instant."""

import argparse
from importlib import import_module
from pathlib import Path

from ememe.errors import run_program
from ememe.version import __version__


def _priors(text: str) -> dict[str, float]:
    priors = {}
    for pair in text.split(","):
        name, _, share = pair.rpartition("=")
        try:
            priors[name.strip()] = float(share)
        except ValueError:
            raise argparse.ArgumentTypeError(f"{text!r} should be like neutral=0.8, or neutral=0.8,anger=0.1") from None
    return priors


def _add_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="audio files, folders of them, a wav.scp or a Kaldi directory"
    )
    parser.add_argument("--allow-pipes", action="store_true", help="run the commands in a wav.scp")


def _add_recognition(parser: argparse.ArgumentParser, units: str) -> None:
    add = parser.add_argument
    add("--model", type=Path, metavar="DIR", help="such as exp/final (default: the ready model)")
    add("--unit", help=f"{units} (default: the model's own)")
    add(
        "--channels",
        default="auto",
        metavar="auto|each|mix|N",
        help="auto (default) labels each side of a call on its own; N is one channel, counted from 0",
    )
    add("--priors", type=_priors, metavar="CLASS=SHARE,...", help="how common classes are, such as neutral=0.8")
    add("--min-score", type=float, default=0.0, metavar="P", help="give no label where the best probability is lower")
    add("--adapt", action="store_true", help="adapt to the speaker as speech is heard")
    add("--enrol", type=Path, metavar="FILE", help="adapt to the speaker of this recording")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        "ememe", description="Recognise emotion in speech, and find where it starts and ends."
    )
    top.add_argument("--version", action="version", version=f"ememe {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    predict = command("predict", "Label recordings: a timeline of units with probabilities")
    _add_files(predict)
    _add_recognition(predict, "episode, vad, fixedN, utterance, turn, word, word3, pause or chunk")
    add = predict.add_argument
    add("--format", choices=("jsonl", "csv", "rttm", "textgrid"), help="default: by the suffix of --output, else jsonl")
    add("-o", "--output", type=Path, help="a file, or for several TextGrids a folder (default: standard output)")
    add("--plot", type=Path, metavar="PICTURE", help="draw over the waveform: a .png, .svg or .pdf, or a folder")
    add("--speakers", type=Path, metavar="RTTM", help="who speaks when, from a diariser")
    add("--summary", type=Path, metavar="FILE.csv", help="also write a row for each file and speaker")
    words = predict.add_mutually_exclusive_group()
    words.add_argument("--text", help="the transcript of one recording, to be aligned")
    words.add_argument("--words", type=Path, metavar="FILE", help="timed words, as CTM or TextGrid")
    add("--language", help="of speech that is transcribed, such as english (default: the model's if it uses words)")
    add("--aligner", metavar="MODEL", help="a CTC model's id or folder, for the language spoken")

    listen = command("listen", "Label speech live, from the microphone or standard input")
    _add_recognition(listen, "vad or fixedN")
    add = listen.add_argument
    add("--stdin", action="store_true", help="read WAV, or raw 16-bit little-endian mono PCM, from standard input")
    add("--rate", type=int, metavar="HZ", help="needed for raw PCM (default for a microphone: 16000, or its own)")
    add("--device", help="the microphone's name or number; see python -m sounddevice")
    add("--provisional", type=float, metavar="SECONDS", help="also label the open unit this often")

    extract = command("extract", "Write named features, per recording or per window")
    _add_files(extract)
    add = extract.add_argument
    add("--feats", default="batliner", help="mfcc, is09, batliner (default), emovoice, whisper-base, hf:MODEL, a+b")
    add("--window", type=float, metavar="SECONDS", help="a row for each window of this length")
    add("--hop", type=float, metavar="SECONDS", help="from one window to the next (default: the window)")
    add("--frames", action="store_true", help="a row for each 10 ms, not pooled (mfcc, is09, batliner)")
    add("--format", choices=("csv", "arff", "ark"), help="default: by the suffix of --output, else csv")
    add("-o", "--output", type=Path, help="an ark gets its scp beside it (default: standard output)")

    command("init", "Lay out the recipes in a new folder").add_argument("folder", type=Path, metavar="DIR")
    return top


def main() -> None:
    arguments = parser().parse_args()
    run_program(lambda: import_module(f"ememe.cli.{arguments.command}").run(arguments))
