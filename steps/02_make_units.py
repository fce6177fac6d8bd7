#!/usr/bin/env python3
"""Stage 2: make folds, cut units and label them. Writes data/<protocol>/<unit>, each a Kaldi data directory."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ememe.audio import AudioFile
from ememe.errors import EmemeError, say
from ememe.evaluation.protocol_info import has_classes
from ememe.files import read_json, write_json
from ememe.formats.annotations import ASSUMED_LANGUAGE, UNLABELLED, Word
from ememe.formats.transcripts import spoken_words
from ememe.recipe.arguments import step_parser
from ememe.recipe.jobs import Task, run_tasks
from ememe.recipe.outputs import Output, outdated, record_audio
from ememe.recipe.plan import Plan, check_experiments
from ememe.recipe.step import begin, continue_plan, run_step
from ememe.recognition.classes import class_mapping
from ememe.segmenters.detectors import detector_of
from ememe.segmenters.transcription import fetch_models, find_phrases, words_in
from ememe.segmenters.units.registry import unit_named
from ememe.settings import Settings, within

if TYPE_CHECKING:
    from ememe.corpora.corpus import Corpus
    from ememe.evaluation.census import UnitCounts

FEW_UTTERANCES = 50  # of a class
FEW_HOURS = 1
BATCH_SECONDS = 30  # of audio in one task, which is what a killed run loses at most
MOST_BATCHES = 2000
ALIGNING_COST = 0.1  # seconds of work per second of audio, roughly
TRANSCRIBING_COST = 0.5
MODEL_BYTES = 1.5e9


def main() -> None:
    plan = continue_plan(2, step_parser(__doc__).parse_args())
    protocols = {each.protocol: plan.protocol(each.protocol) for each in plan.experiments}
    begin(plan, [])
    for protocol, output in protocols.items():
        if output.flaw():
            make_protocol(plan, protocol, output)
        check_experiments(plan, protocol)
        if wanted := outdated(plan.units(protocol, unit) for each, unit in plan.tests() if each.protocol == protocol):
            from ememe.corpora.corpus import Corpus

            corpus = Corpus.read(output.path)
            for units in wanted:
                cut_units(plan, protocol, corpus, units)


def make_protocol(plan: Plan, protocol: str, output: Output) -> None:
    from ememe.corpora.corpus import Corpus
    from ememe.evaluation.protocols import apply_protocol, write_protocol

    settings, options = plan.settings(protocol), plan.options
    corpus = Corpus.read(plan.corpus().path)
    test = Corpus.read(test_output.path) if (test_output := plan.test_corpus()) else None
    folder = output.start()
    corpus, sides = apply_protocol(corpus, settings, folder, test, options.class_map, options.folds)
    if settings["words.source"] != "corpus":
        tasks = word_tasks(corpus, settings, folder / "found_words")
        run_tasks(__file__, tasks, options, plan.data)
        corpus = with_found_words(corpus, settings, tasks)
    write_protocol(corpus, sides, settings, folder, output.path)
    record_audio(folder, corpus.recordings["path"], [each.path for each in plan.corpora()])
    shutil.rmtree(folder / "found_words", ignore_errors=True)
    output.finish()
    for note in corpus.info.notes:
        say(f"note: {note}")
    advise_on_start(plan, protocol, corpus)


def advise_on_start(plan: Plan, protocol: str, corpus: "Corpus") -> None:
    """Say which classes start from which, or suggest a start if the user's own corpus is small."""
    about = plan.about(protocol)
    if not has_classes(about):
        return
    if plan.start:
        found = class_mapping(about["classes"], plan.start.recognizer.classes)
        origins = [f"{name} from {found.get(name, 'its examples')}" for name in about["classes"]]
        say(f"Starting from {plan.start.name}: {', '.join(origins)}")
        return
    per_class = len(corpus.utterances) // len(about["classes"])
    is_small = per_class < FEW_UTTERANCES and about["hours"] < FEW_HOURS
    if is_small and not (corpus.info.synthetic or corpus.info.speaker_namespace):
        say(f"note: with about {per_class} utterances a class, --start-from ready is likely to score higher")


def cut_units(plan: Plan, protocol: str, corpus: "Corpus", output: Output) -> None:
    from ememe.corpora.labels.labeller import Labeller
    from ememe.corpora.labels.ratings import values_of, write_values
    from ememe.evaluation.census import count_units
    from ememe.segmenters.units.cutting import make_units
    from ememe.segmenters.units.stored import write_units

    settings, unit = plan.settings(protocol), output.settings["unit"]
    labeller = Labeller(corpus, settings)
    spans = make_units(unit_named(unit), corpus, settings, labeller)
    is_unit = spans["left_out"] == ""
    if not is_unit.any():
        raise EmemeError(f"{corpus.info.name} gives no {unit} unit with a label; choose another unit")
    # To be scored over time, or beside a rater, a recogniser must also answer for spans that have no one label.
    if "time" in settings["score.levels"] or labeller.has_raters:
        is_unit |= (spans["label"] == UNLABELLED) & (spans["left_out"] == spans["reason"])
    values = None
    if targets := settings["corpus.targets"]:  # a span that is rated needs no class
        values = values_of(spans[spans["left_out"] == spans["reason"]], corpus, targets)
        is_unit |= spans["id"].isin(values["id"])
    counts = count_units(spans, plan.about(protocol)["folds"])
    with output.building() as folder:
        write_units(spans[is_unit], corpus, folder, detector_of(settings))
        write_json(folder / "census.json", counts)
        if values is not None:
            write_values(folder, values)
    report_counts(plan, output.path.relative_to(plan.data), counts, corpus.info.complete)


def report_counts(plan: Plan, name: Path, counts: "UnitCounts", is_complete: bool) -> None:
    """Say how many units each class has, beside any counts that a paper gives."""
    from ememe.evaluation.census import in_words
    from ememe.evaluation.sections import Published

    say(f"{name}: {in_words(counts)}")
    paper = Published(Path(plan.options.recipe, "conf", "published.toml"), is_complete).counts(*name.parts)
    for side, ours in counts["counts"].items():
        if side in paper:
            listed = ", ".join(f"{label} {ours.get(label, 0)} ({theirs})" for label, theirs in paper[side].items())
            say(f"  {side}, with {paper['source']} in brackets: {listed}")


# Aligning or transcribing the corpus's words, in jobs


class Phrase(NamedTuple):
    turn: str
    path: str
    channel: int
    start: float
    end: float
    text: str | None  # None if it is to be transcribed


@dataclass
class WordBatch:
    phrases: list[Phrase]
    language: str
    settings: Settings
    target: Path


def word_tasks(corpus: "Corpus", settings: Settings, folder: Path) -> list[Task[WordBatch]]:
    """Share out the corpus's phrases, also those of one long recording. The results go into `folder`."""
    is_aligning = settings["words.source"] == "align"
    phrases = transcribed_phrases(corpus) if is_aligning else spoken_phrases(corpus)
    fetch_models(settings, with_transcriber=not is_aligning)  # here, since a cluster's nodes may be offline
    size = max(BATCH_SECONDS, sum(phrase.end - phrase.start for phrase in phrases) / MOST_BATCHES)
    batches: dict[int, list[Phrase]] = {}
    seconds_before = 0.0
    for phrase in phrases:
        batches.setdefault(int(seconds_before / size) + 1, []).append(phrase)
        seconds_before += phrase.end - phrase.start
    seconds = size * (ALIGNING_COST if is_aligning else TRANSCRIBING_COST)
    tasks = []
    for number, batch in batches.items():
        work = WordBatch(
            batch, corpus.info.language or ASSUMED_LANGUAGE, within(settings, "words"), folder / f"{number}.json"
        )
        tasks.append(Task(f"words {number}", work, [work.target], seconds, MODEL_BYTES))
    return tasks


def transcribed_phrases(corpus: "Corpus") -> list[Phrase]:
    if (corpus.utterances["text"] == "").all():
        raise EmemeError(f"{corpus.info.name} has no transcripts to align; add them, or --set words.source=transcribe")
    spans = corpus.utterances.join(corpus.recordings.set_index("id")[["path", "channel"]], on="recording")
    return [Phrase(*row) for row in spans[list(Phrase._fields)].to_numpy(object).tolist()]


def spoken_phrases(corpus: "Corpus") -> list[Phrase]:
    turns = corpus.turns.join(corpus.recordings.set_index("id")[["path", "channel"]], on="recording")
    return [
        Phrase(turn.Index, turn.path, int(turn.channel), start, end, None)
        for turn in turns.itertuples()
        for start, end in find_phrases(corpus.audio(turn.recording), turn.start, turn.end)
    ]


def find_batch(batch: WordBatch) -> None:
    """Write the turn and the fields of each word in a batch."""
    rows = []
    for phrase in batch.phrases:
        audio = AudioFile(phrase.path, phrase.channel)
        tokens = words_in(audio, phrase.start, phrase.end, phrase.text, batch.language, batch.settings)
        rows += [(phrase.turn, *word) for word in spoken_words(tokens)]
    write_json(batch.target, rows, indent=None)


def with_found_words(corpus: "Corpus", settings: Settings, tasks: list[Task[WordBatch]]) -> "Corpus":
    """Return the corpus with the finished tasks' words in place of its own."""
    from ememe.corpora.corpus import table

    columns = ("turn", *Word._fields)
    words = table("words", [dict(zip(columns, row)) for task in tasks for row in read_json(task.work.target)])
    if settings["words.source"] == "align":
        need, utterances = "annotation", corpus.utterances
    else:
        need, utterances = "audio", corpus.utterances.assign(text="")
    info = replace(corpus.info, words_need=need, utterances_are_chunks=False)
    return replace(corpus, info=info, words=words, utterances=utterances)


if __name__ == "__main__":
    run_step(main, WordBatch, find_batch)
