"""How a numbered script starts: from the plan of a locked work directory, or by itself from a Kaldi data directory."""

import argparse
import fcntl
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NoReturn

from ememe.audio import RATE, AudioFile, run_pipe, write_decoded
from ememe.errors import EmemeError, note, require_extra, run_program, say
from ememe.formats.kaldi import DataDir, seconds
from ememe.recipe.arguments import Options
from ememe.recipe.jobs import read_job
from ememe.recipe.outputs import Output, require
from ememe.recipe.plan import Plan


def run_step[Work](
    main: Callable[[], None], kind: type[Work] | None = None, do: Callable[[Work], None] | None = None
) -> NoReturn:
    """Run a script as its stage's driver, or, with `--job FILE`, as a job that will `do` work of this `kind`."""

    def program() -> None:
        require_extra("kaldiio", "a recipe")
        if sys.argv[1:2] != ["--job"] or kind is None or do is None:
            main()
            return
        for name, work in read_job(Path(sys.argv[2]), kind):
            say(name)
            do(work)

    run_program(program)


def lock(data: Path) -> None:
    """Keep other runs out. run.sh opens the file and hands it down, so that its lock lasts from stage to stage."""
    data.mkdir(parents=True, exist_ok=True)
    inherited = os.environ.pop("EMEME_LOCK_FD", "")
    descriptor = int(inherited) if inherited else os.open(data / ".lock", os.O_WRONLY | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise EmemeError(f"another run is using {data.parent}; wait for it, or use another --work-dir") from None
    except OSError as error:  # such as Lustre mounted without flock, or NFS without a lock daemon
        note(f"{data.parent} cannot be locked on this file system ({error.strerror}); never start two runs there")


def continue_plan(stage: int, arguments: argparse.Namespace) -> Plan:
    """Make the plan of stage 2 or later, from the last run's options and those that were typed."""
    if not (last := Options.saved(arguments.data)):
        raise EmemeError(f"{arguments.data} has no prepared corpus. Run stage 1 first: leave out --stage")
    lock(arguments.data)
    plan = Plan(last.changed(arguments), arguments.data, getattr(arguments, "exp", arguments.data.with_name("exp")))
    first_stage = arguments.first_stage or stage
    if stage == first_stage:
        say(f"Options, with those of the last run: {plan.options.command_line() or 'none'}")
    require(plan.corpora())
    if plan.experiments and stage == max(2, first_stage):
        for notice in plan.notices:
            say(f"Left out: {notice}")
    return plan


def begin(plan: Plan, needed: Iterable[Output]) -> None:
    """Check a stage's inputs, and only then remember the options, so that a mistyped run spoils nothing."""
    require(needed)
    plan.options.save(plan.data)


def external_datadir(folder: Path, scratch: Path, allow_pipes: bool) -> DataDir:
    """Read and check a data directory from elsewhere, and give it absolute paths, durations and real ends.

    Audio that is piped or compressed is decoded into `scratch`, once.
    """
    data = DataDir.read(folder)
    data.check()
    if "wav.scp" not in data.tables:
        raise EmemeError(f"{folder}: has no wav.scp")
    segments = data.segments()
    by_channel = {segment.recording for segment in segments.values() if segment.channel >= 0}
    by_channel |= data.tables.get("reco2channel", {}).keys()
    paths, durations = {}, {}
    for number, recording in enumerate(sorted({segment.recording for segment in segments.values()})):
        path = data.tables["wav.scp"][recording]
        if path.endswith("|"):
            run_pipe(path, scratch / f"{number}.piped.wav", allow_pipes)
            path = str(scratch / f"{number}.piped.wav")
        audio = AudioFile(path, 0 if recording in by_channel else -1)  # so that a decoded copy keeps all channels
        durations[recording] = len(audio) / RATE
        if audio.is_spooled:
            path = str(scratch / f"{number}.wav")
            write_decoded(Path(path), audio)
        paths[recording] = os.path.abspath(path)
    data.tables["wav.scp"] = paths
    data.tables["reco2dur"] = {recording: seconds(duration) for recording, duration in durations.items()}
    data.tables["segments"] = {}
    for key, segment in segments.items():
        end = data.end_of(key, segment, durations[segment.recording])
        data.tables["segments"][key] = f"{segment.recording} {segment.start} {end} {segment.channel}"
    return data
