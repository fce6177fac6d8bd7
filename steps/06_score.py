#!/usr/bin/env python3
"""Stage 6: score the decisions. Writes exp/results.csv, exp/RESULTS and exp/report.html from all results that hold.

By itself, after 05_decode.py --model:  06_score.py DIR exp/decode_new
"""

from pathlib import Path

from ememe.errors import say
from ememe.evaluation.protocol_info import has_classes
from ememe.files import content_digest
from ememe.formats.stamps import digest_of
from ememe.recipe.arguments import refuse_other_options, step_parser
from ememe.recipe.outputs import Input, Output
from ememe.recipe.plan import Plan, read_scores, valid_scores
from ememe.recipe.step import begin, continue_plan, run_step
from ememe.recipe.summaries import check_summaries_are_ours, summaries_are_up_to_date, summary_names, write_summaries

REPORT_VERSION = 2  # raise it when the same scores give other tables, which are then written again


def main() -> None:
    arguments = step_parser(__doc__, with_exp=True).parse_args()
    if (arguments.data / "utt2spk").is_file():
        from ememe.recipe.scoring import score_data_dir

        refuse_other_options(arguments)
        score_data_dir(arguments.data, arguments.exp)
        return
    plan = continue_plan(6, arguments)
    outputs = {test: plan.scoring(*test) for test in plan.tests()}
    begin(plan, (output.inputs[0].output for output in outputs.values()))
    check_summaries_are_ours(plan.exp)
    for (experiment, unit), output in outputs.items():
        if output.flaw():
            from ememe.recipe.scoring import score_test  # brings pandas

            score_test(plan, experiment, unit, output)
    for protocol in dict.fromkeys(experiment.protocol for experiment in plan.experiments):
        path = plan.exp / plan.protocol_name(protocol) / "majority" / "score_turn"
        baseline = Output(path, 6, {}, [Input(plan.protocol(protocol))])
        if "time" in plan.settings(protocol)["score.levels"] and has_classes(plan.about(protocol)) and baseline.flaw():
            from ememe.recipe.scoring import score_baseline

            score_baseline(plan, protocol, baseline)
    summarise(plan, valid_scores(plan))
    say(f"Results are in {plan.exp}: {', '.join(summary_names(plan.exp))}")


def summarise(plan: Plan, scores: list[Output]) -> None:
    published = Path(plan.options.recipe, "conf", "published.toml")
    of_papers = content_digest(published) if published.is_file() else ""
    source = digest_of([REPORT_VERSION, of_papers, *(each.digest() for each in scores)])
    if summaries_are_up_to_date(plan.exp, source):
        return
    from ememe.evaluation import figures
    from ememe.evaluation.report import csv_files, document_files, heading, report_html, results_text
    from ememe.evaluation.result_tables import all_scores, dimension_scores
    from ememe.evaluation.sections import read_sections
    from ememe.evaluation.typesetting import as_text
    from ememe.recipe.importance import feature_importances

    results = read_scores(plan, scores)
    sections = read_sections(results, plan.data, published)
    for section in sections:
        section.importances = feature_importances(section, plan.exp)
    drawn = {section.name: figures.draw(section) for section in sections}
    texts = {"report.html": report_html(sections, drawn), "RESULTS": results_text(sections)}
    write_summaries(plan.exp, source, texts | csv_files(results) | document_files(sections, drawn))
    for section in sections:
        shown = [table for table in (all_scores(section), dimension_scores(section)) if table.rows]
        print(heading(section), *map(as_text, shown), sep="\n", flush=True)


if __name__ == "__main__":
    run_step(main)
