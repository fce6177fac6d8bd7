"""`ememe predict`: it plans the recordings' tasks, has them done, and hands their outcomes to the chosen format."""

import argparse
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from itertools import chain
from pathlib import Path

from ememe.audio import existing_path
from ememe.audio.inputs import Input, inputs
from ememe.cli import jobs
from ememe.cli.batch import AllFailed, Tally, input_files
from ememe.cli.layouts import Layout, Outcomes, picture_layout, timeline_layout
from ememe.cli.outcomes import Store
from ememe.cli.output import Outputs, choose_format, encoded, is_standard_output
from ememe.cli.tasks import Labeller, Plan, Shard
from ememe.errors import EmemeError, note
from ememe.files import file_state, is_stream, link_target, remove_temporaries
from ememe.formats.tables import csv_rows
from ememe.recognition.prediction import Predictor
from ememe.recognition.recognizer import Recognizer, ScoringOptions
from ememe.recognition.storage import load
from ememe.recognition.summary import summarise
from ememe.recognition.words import WordSource
from ememe.segmenters.speakers import SpeakerFinder, checked_speakers
from ememe.version import __version__

# Any other argument is taken to change the results, so that a new one cannot make a batch reuse old rows.
WITHOUT_EFFECT_ON_RESULTS = ("files", "format", "formats", "output", "summary", "plot", "force", "nj", "cmd", "shard")


def run(arguments: argparse.Namespace) -> int:
    recordings = list(inputs(arguments.files, allow_pipes=arguments.allow_pipes))
    if len(recordings) > 1:
        os.environ["MKL_NUM_THREADS"] = "1"  # torch's sums then round alike for any number of jobs
    kind = choose_format(arguments.format, arguments.output, arguments.formats)
    pictures = [picture_layout(arguments.plot, recordings)] if arguments.plot else []
    if arguments.summary and arguments.summary.suffix.lower() not in ("", ".csv"):
        raise EmemeError(f"--summary {arguments.summary}: {arguments.summary.suffix} is no format; end it in .csv")

    recognizer = load(arguments.model)
    predictor = _predictor(recognizer, arguments)
    predictor.expect(recordings)
    timeline = timeline_layout(kind, arguments.output, recordings, predictor)
    summaries = [arguments.summary] if arguments.summary else []
    shard = Shard(*arguments.shard or ())
    layouts = [timeline, *pictures]
    store = _store(arguments, [timeline.place, *summaries, *(each.place for each in pictures)], len(recordings), shard)
    outputs = Outputs(
        arguments.force, f"{shard.number}/{shard.total}" if shard.total > 1 else "", store.tag if store else ""
    )
    common_files = [*timeline.common_files, *summaries]
    first_own_files = [file.path for layout in layouts for file in layout.own_files(0)] if recordings else []
    outputs.check(common_files, _inputs(arguments, recordings, predictor))
    with ExitStack() as stack:
        if store:
            stack.enter_context(store.open())
            # What a run that was killed has left, and afterwards what this one's jobs have.
            folders = [link_target(path).parent for path in (*common_files, *first_own_files)]
            remove_temporaries(folders, store.tag)
            stack.callback(remove_temporaries, folders, store.tag)
        labeller = Labeller(predictor, store, arguments.force)
        plan = Plan(recordings, layouts, shard, labeller, _options(arguments, recognizer))
        if first_own_files:  # only those that are due, since checking one reads it whole
            outputs.check(chain(common_files, plan.due_files()), _inputs(arguments, recordings, predictor))
        tally = Tally(plan.count)
        outcomes = jobs.outcomes(plan, labeller, arguments.nj, arguments.cmd, stack)
        if arguments.summary:
            outcomes = stack.enter_context(_summarised(outcomes, arguments.summary, outputs, timeline, recognizer))
        timeline.write(_reported(outcomes, tally, outputs), outputs)
        if store:
            store.keep_only(plan.keys)
    return tally.exit_status() or int(outputs.failed)


def _predictor(recognizer: Recognizer, arguments: argparse.Namespace) -> Predictor:
    scoring = ScoringOptions(arguments.priors, arguments.adapt, arguments.enrol, arguments.enrol_neutral)
    word_source = WordSource(
        arguments.text, arguments.words, arguments.language, arguments.aligner, arguments.transcribe
    )
    speaker_finder = SpeakerFinder(arguments.channels, checked_speakers(arguments.speakers))
    return recognizer.predictor(arguments.unit, scoring, word_source, arguments.min_score, speaker_finder)


def _store(arguments: argparse.Namespace, places: list[Path], recordings: int, shard: Shard) -> Store | None:
    """Choose where a batch keeps its outcomes: beside the first of its outputs that is on disk."""
    on_disk = [place for place in places if not is_standard_output(place) and not is_stream(place)]
    if arguments.cmd and sys.platform == "win32":
        raise EmemeError("--cmd needs bash; on Windows, leave it out, and all cores are used")
    if arguments.cmd and places[0] not in on_disk:
        raise EmemeError("--cmd needs an --output that the jobs can reach; name a file or a folder on a shared disk")
    if not on_disk or (recordings == 1 and not arguments.cmd):
        return None
    return Store.beside(on_disk[0], f".{shard.number}of{shard.total}" if shard.total > 1 else "")


def _options(arguments: argparse.Namespace, recognizer: Recognizer) -> object:
    """Describe all that the results of every recording depend on."""
    typed = {name: str(value) for name, value in vars(arguments).items() if name not in WITHOUT_EFFECT_ON_RESULTS}
    enrolled = [file_state(path) or os.urandom(8).hex() for path in _enrolled(arguments)]  # a pipe is always new
    return [__version__, recognizer.checksum, typed, enrolled]


def _enrolled(arguments: argparse.Namespace) -> Iterator[Path]:
    for recordings in filter(None, (arguments.enrol, arguments.enrol_neutral)):
        yield from map(existing_path, recordings.values())


def _inputs(arguments: argparse.Namespace, recordings: Sequence[Input], predictor: Predictor) -> Iterator[Path]:
    yield from input_files(arguments.files, recordings)
    yield from predictor.words.paths
    yield from _enrolled(arguments)
    if rttm := predictor.speaker_finder.rttm:
        yield rttm


def _reported(outcomes: Outcomes, tally: Tally, outputs: Outputs) -> Outcomes:
    note_once = lru_cache(note)
    for number, outcome in outcomes:
        for text in outcome.notes:
            note_once(text)
        tally.add(outcome.error)
        outputs.failed |= outcome.is_set_aside
        yield number, outcome


@contextmanager
def _summarised(
    outcomes: Outcomes, path: Path, outputs: Outputs, timeline: Layout, recognizer: Recognizer
) -> Iterator[Outcomes]:
    """Yield the outcomes again, and write their summary as they pass."""

    def passing() -> Outcomes:
        for number, outcome in outcomes:
            name = timeline.file_name(outcome)
            rows = summarise(outcome.renamed(name).results, [name], recognizer.classes, recognizer.targets)
            if outcome.error:
                rows = [{"file": name, "error": outcome.error}]
            file.write(encoded(csv_rows(map(row.get, columns) for row in rows)))
            yield number, outcome

    (example,) = summarise([], ["file"], recognizer.classes, recognizer.targets)
    columns = [*example, "error"]
    failure = None
    with outputs.open(path) as (file,):
        file.write(encoded(csv_rows([columns])))
        try:
            yield passing()
        except AllFailed as error:
            if path.is_file():
                raise
            failure = error  # it replaces nothing, and says what went wrong
    if failure:
        raise failure
