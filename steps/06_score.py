#!/usr/bin/env python3
"""Stage 6: score the decisions. Writes exp/results.csv, exp/RESULTS and exp/report.html from all results that hold.

By itself, after 05_decode.py --model:  06_score.py DIR exp/decode_new
"""

import argparse
from pathlib import Path

from ememe.errors import EmemeError, say
from ememe.files import write_text
from ememe.recipe.experiments import Experiment
from ememe.recipe.outputs import STAMP, Input, Output, digest_of, outdated
from ememe.recipe.plan import Plan
from ememe.recipe.step import begin, run_step, step_parser, take_up
from ememe.text import read_text

SUMMARIES = ("results.csv", "RESULTS", "report.html")


def main() -> None:
    arguments = step_parser(__doc__, with_exp=True).parse_args()
    if (arguments.data / "utt2spk").is_file():
        return on_data_dir(arguments)
    plan = take_up(6, arguments)
    outputs = {test: plan.scoring(*test) for test in plan.tests()}
    begin(plan, (output.inputs[0].output for output in outputs.values()))
    for (experiment, unit), output in outputs.items():
        if output.flaw():
            score_test(plan, experiment, unit, output)
    for protocol in {
        each.protocol for each in plan.experiments if "time" in plan.settings(each.protocol)["score.levels"]
    }:
        path = plan.exp / plan.protocol_name(protocol) / "majority" / "score_turn"
        for output in outdated([Output(path, 6, {}, [Input(plan.protocol(protocol))])]):
            score_test(plan, Experiment(protocol, "turn", "none", "majority", "train"), "turn", output)
    earlier = (Output.stored(stamp.parent) for stamp in sorted(plan.exp.glob(f"*/*/score_*/{STAMP}")))
    holding = {output.path: output for output in (*outputs.values(), *earlier) if not output.flaw()}
    return summarise(plan, list(holding.values()))


def score_test(plan: Plan, experiment: Experiment, unit: str, output: Output) -> None:
    from ememe.corpus import NUMBERS
    from ememe.evaluation import scoring
    from ememe.evaluation.results import needs
    from ememe.tables import read_csv

    about, settings = plan.about(experiment.protocol), plan.settings(experiment.protocol)
    is_baseline, reference = experiment.model == "majority", None
    levels = ["time"] if unit == "episode" or is_baseline else list(dict.fromkeys(["unit", *settings["score.levels"]]))
    if "time" in levels:
        reference = read_csv(plan.protocol(experiment.protocol).path / "reference.csv", NUMBERS)
    if is_baseline:
        decided = scoring.majority_decisions(reference, about["folds"])
    else:
        decided = scoring.read_decisions(output.inputs[0].output.path)
    described = {
        "experiment": str(output.path.parent.relative_to(plan.exp)),
        **{"corpus": about["corpus"], "test_corpus": about["test_corpus"], "protocol": output.path.parts[-3]},
        **{key: getattr(experiment, key) for key in ("unit", "feats", "model", "norm")},
        "test_unit": unit,
        "needs": needs(unit, not is_baseline and experiment.uses_bow, about, settings["episode.snap"]),
        "items": f"{output.path.parts[-3]}/{output.path.name.removeprefix('score_')}",
    }
    tested = None if reference is None else reference[reference["fold"].isin(about["folds"])]
    with output.building() as folder:
        scoring.write_scores(scoring.score(decided, levels, about["classes"], tested, folder), described, folder)


def summarise(plan: Plan, scores: list[Output]) -> None:
    published, known = Path(plan.options.recipe, "conf", "published.toml"), plan.exp / ".summarised"
    digest = digest_of([published.is_file() and read_text(published), *(output.digest() for output in scores)])
    if not (all((plan.exp / name).is_file() for name in (*SUMMARIES, known.name)) and known.read_text() == digest):
        from ememe.evaluation import summary, tables
        from ememe.evaluation.report import report_html
        from ememe.evaluation.results import read_results

        results = [result for output in scores for result in read_results(output.path, plan.exp)]
        sections = summary.sections(results, plan.data, published)
        known.unlink(missing_ok=True)
        texts = summary.results_csv(results), summary.results_text(sections), report_html(sections)
        for name, text in zip(SUMMARIES, texts):
            write_text(plan.exp / name, text)
        write_text(known, digest)
        for section in sections:
            print(summary.heading(section), summary.as_text(tables.all_scores(section)), sep="\n", flush=True)
    say(f"Results are in {plan.exp}: {', '.join(SUMMARIES)}")


def on_data_dir(arguments: argparse.Namespace) -> None:
    from ememe.evaluation import scoring, tables
    from ememe.evaluation.results import read_results
    from ememe.kaldi.datadir import DataDir

    decided, data = scoring.read_decisions(arguments.exp), DataDir.read(arguments.data)
    data.check()
    if set(decided["id"]) != data.tables.get("utt2label", {}).keys():
        raise EmemeError(f"{arguments.data}: needs a utt2label with just the utterances decoded in {arguments.exp}")
    classes = [column[2:-1] for column in decided if column.startswith("p(")]
    spelling = {name.casefold(): name for name in classes}
    decided["ref"] = [spelling.get(label.casefold(), label) for label in decided["id"].map(data.tables["utt2label"])]
    if strange := sorted(set(decided["ref"]) - {*classes, scoring.UNLABELLED}):
        raise EmemeError(
            f"{arguments.data / 'utt2label'}: the model knows {classes}, not {strange}; map or remove them"
        )
    output = Output(arguments.exp.with_name(f"{arguments.exp.name}_score"), 6, {})
    about = dict.fromkeys(("experiment", "corpus", "test_corpus", "protocol", "unit", "test_unit", "items"), "given")
    about |= {"feats": "its features", "model": "its model", "norm": "train", "needs": "audio"}
    with output.building() as folder:
        scoring.write_scores(scoring.score(decided, ["unit"], classes, None, folder), about, folder)
    result = read_results(output.path, output.path)[0]
    print(f"UAR {tables.with_interval(result)}, WA {result.wa:.1f}, on {result.pooled.sum():.0f} units")
    say(f"Predictions and confusions are in {output.path}")


if __name__ == "__main__":
    run_step(main)
