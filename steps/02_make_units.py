#!/usr/bin/env python3
"""Stage 2: make folds, cut units and label them. Writes data/<protocol>/<unit>, each a Kaldi data directory."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ememe.audio import RATE, AudioArray
from ememe.errors import EmemeError, note, say
from ememe.evaluation.protocol_info import has_classes
from ememe.files import write_json
from ememe.formats.annotations import UNLABELLED
from ememe.recipe.arguments import step_parser
from ememe.recipe.jobs import run_tasks
from ememe.recipe.outputs import Output, record_audio
from ememe.recipe.plan import Plan, check_experiments
from ememe.recipe.step import begin, continue_plan, run_step
from ememe.recipe.word_finding import WordBatch, find_batch, with_found_words, word_tasks
from ememe.recognition.classes import class_mapping
from ememe.segmenters.detectors import SPEECH_TABLE, detector_of
from ememe.segmenters.neural import find_speech
from ememe.segmenters.speech import Speech
from ememe.segmenters.units.base import recording_of
from ememe.segmenters.units.registry import unit_named

if TYPE_CHECKING:
    from ememe.corpora.corpus import Corpus
    from ememe.evaluation.census import UnitCounts

FEW_UTTERANCES = 50  # of a class
FEW_HOURS = 1


def main() -> None:
    plan = continue_plan(2, step_parser(__doc__).parse_args())
    protocols = {each.protocol: plan.protocol(each.protocol) for each in plan.experiments}
    begin(plan, [])
    for protocol, output in protocols.items():
        found_speech = make_protocol(plan, protocol, output) if output.flaw() else {}
        check_experiments(plan, protocol)
        names = dict.fromkeys(unit for each, unit in plan.tests() if each.protocol == protocol)
        if wanted := [units for name in names if (units := plan.units(protocol, name)).flaw()]:
            from ememe.corpora.corpus import Corpus

            corpus = Corpus.read(output.path)
            for name in found_speech.keys() & set(corpus.recordings["id"]):
                recording_of(corpus, name).known_speech = found_speech[name]
            for units in wanted:
                cut_units(plan, protocol, corpus, units)


def make_protocol(plan: Plan, protocol: str, output: Output) -> dict[str, Speech]:
    """Make the folds. Return the speech of the short recordings, which is found while they are read for that."""
    from ememe.corpora.corpus import Corpus
    from ememe.evaluation.protocols import apply_protocol, write_protocol

    settings, options = plan.settings(protocol), plan.options
    corpus = Corpus.read(plan.corpus().path)
    test = Corpus.read(test_output.path) if (test_output := plan.test_corpus()) else None
    folder = output.start()
    found_speech = {}

    def find(name: str, samples: np.ndarray) -> None:
        found_speech[name] = find_speech(AudioArray(samples, RATE))

    is_spliced = settings["split.splice"] or settings["split.conversation"]
    on_whole = find if SPEECH_TABLE in detector_of(settings).tables and not is_spliced else None
    corpus, sides = apply_protocol(corpus, settings, folder, test, options.class_map, options.folds, on_whole)
    if settings["words.source"] != "corpus":
        tasks = word_tasks(corpus, settings, folder / "found_words")
        run_tasks(__file__, tasks, options, plan.data)
        corpus = with_found_words(corpus, settings, tasks)
    write_protocol(corpus, sides, settings, folder, output.path)
    record_audio(folder, corpus.recordings["path"], [each.path for each in plan.corpora()])
    shutil.rmtree(folder / "found_words", ignore_errors=True)
    output.finish()
    for remark in corpus.info.notes:
        note(remark)
    advise_on_start(plan, protocol, corpus)
    return found_speech


def advise_on_start(plan: Plan, protocol: str, corpus: Corpus) -> None:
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
        note(f"with about {per_class} utterances a class, --start-from ready is likely to score higher")


def cut_units(plan: Plan, protocol: str, corpus: Corpus, output: Output) -> None:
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


def report_counts(plan: Plan, name: Path, counts: UnitCounts, is_complete: bool) -> None:
    """Say how many units each class has, beside any counts that a paper gives."""
    from ememe.evaluation.census import in_words
    from ememe.evaluation.published import Published

    say(f"{name}: {in_words(counts)}")
    paper = Published(Path(plan.options.recipe, "conf", "published.toml"), is_complete).counts(*name.parts)
    for side, ours in counts["counts"].items():
        if side in paper:
            listed = ", ".join(f"{label} {ours.get(label, 0)} ({theirs})" for label, theirs in paper[side].items())
            say(f"  {side}, with {paper['source']} in brackets: {listed}")


if __name__ == "__main__":
    run_step(main, WordBatch, find_batch)
