#!/usr/bin/env python3
"""Stage 2: make folds, cut units and label them. Writes data/<protocol>/<unit>, each a Kaldi data directory."""

from pathlib import Path
from typing import TYPE_CHECKING

from ememe.errors import EmemeError, say
from ememe.files import write_json
from ememe.recipe import sources
from ememe.recipe.outputs import Output, outdated
from ememe.recipe.plan import Plan
from ememe.recipe.step import begin, run_step, step_parser, take_up

if TYPE_CHECKING:
    from ememe.corpus import Corpus


def main() -> None:
    plan = take_up(2, step_parser(__doc__).parse_args())
    protocols = {each.protocol: plan.protocol(each.protocol) for each in plan.experiments}
    begin(plan, [])
    for protocol, output in protocols.items():
        if output.flaw():
            make_protocol(plan, protocol, output)
        if wanted := outdated(plan.units(protocol, unit) for each, unit in plan.tests() if each.protocol == protocol):
            from ememe.corpus import Corpus

            corpus = Corpus.read(output.path)
            for units in wanted:
                make_units(plan, protocol, corpus, units)


def make_protocol(plan: Plan, protocol: str, output: Output) -> None:
    from ememe.corpus import Corpus
    from ememe.evaluation.protocols import apply_protocol, write_protocol

    corpus, *test = (Corpus.read(each.path) for each in plan.corpora())
    settings, options = plan.settings(protocol), plan.options
    with output.building() as folder:
        corpus, about = apply_protocol(
            corpus, settings, folder, next(iter(test), None), options.class_map, options.folds
        )
        write_protocol(corpus, about, settings, folder, output.path)
        sources.record_audio(folder, corpus.recordings["path"], [each.path for each in plan.corpora()])
    for note in corpus.info.notes:
        say(f"note: {note}")


def make_units(plan: Plan, protocol: str, corpus: "Corpus", output: Output) -> None:
    from ememe.annotation import UNLABELLED
    from ememe.evaluation.census import census, in_words
    from ememe.evaluation.published import Published
    from ememe.units import table
    from ememe.units.labels import Labeller

    settings, unit = plan.settings(protocol), output.settings["unit"]
    spans = table.make_units(unit, corpus, settings, Labeller(corpus, settings))
    is_unit = spans["left_out"] == ""
    if not is_unit.any():
        raise EmemeError(f"{corpus.info.name} gives no {unit} unit with a label; choose another unit")
    if "time" in settings["score.levels"]:  # a recogniser must also answer for spans that have no one label
        is_unit |= (spans["label"] == UNLABELLED) & (spans["left_out"] == spans["reason"])
    found, name = census(spans, plan.about(protocol)["folds"]), output.path.relative_to(plan.data)
    with output.building() as folder:
        table.write_units(spans[is_unit], corpus, folder)
        write_json(folder / "census.json", found)
    say(f"{name}: {in_words(found)}")
    published = Published(Path(plan.options.recipe, "conf", "published.toml"), corpus.info.complete)
    paper = published.counts(*name.parts)
    for side in (side for side in found["counts"] if side in paper):
        ours = ", ".join(f"{label} {found['counts'][side].get(label, 0)} ({n})" for label, n in paper[side].items())
        say(f"  {side}, with {paper['source']} in brackets: {ours}")


if __name__ == "__main__":
    run_step(main)
