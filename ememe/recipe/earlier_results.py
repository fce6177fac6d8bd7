"""The scores of all runs in a work directory that still hold."""

from typing import TYPE_CHECKING

from ememe.errors import EmemeError
from ememe.features.registry import feature_set
from ememe.formats.stamps import STAMP
from ememe.recipe.feature_outputs import spec_of
from ememe.recipe.outputs import Output
from ememe.recipe.plan import Plan
from ememe.segmenters.units.registry import unit_named

if TYPE_CHECKING:
    from ememe.evaluation.scores import Scored


def valid_scores(plan: Plan) -> list[Output]:
    """List stage 6's outputs whose inputs are unchanged: this run's first, and then those of earlier ones."""
    scores = {output.path: output for output in (plan.scoring(*test) for test in plan.tests())}
    for stamp in sorted(plan.exp.glob(f"*/*/score_*/{STAMP}")):
        if stamp.parent not in scores:
            scores[stamp.parent] = Output.stored(stamp.parent)
    return [output for output in scores.values() if not output.flaw() and _is_current(output)]


def read_scores(plan: Plan, scores: list[Output]) -> "list[Scored]":
    """Read the scores of classes, and then those of numbers, from some of stage 6's outputs."""
    from ememe.evaluation.scores import read_dimensions, read_results  # brings pandas

    of_classes = [result for output in scores for result in read_results(output.path, plan.exp)]
    of_numbers = [read_dimensions(output.path, plan.exp) for output in scores]
    return [*of_classes, *filter(None, of_numbers)]


def _is_current(output: Output) -> bool:
    """Tell whether its units and features are of the versions that this ememe makes."""
    try:
        if output.stage == 2 and "unit" in output.settings:
            return output.settings.get("version", 1) == unit_named(output.settings["unit"]).version
        if output.stage == 3:
            return spec_of(output)["version"] == feature_set(output.settings["set"]).version
    except EmemeError:  # there is none of that name any more
        return False
    return all(_is_current(source.output) for source in output.inputs)
