"""The scores of all runs in a work directory that still hold."""

from typing import TYPE_CHECKING

from ememe.errors import EmemeError
from ememe.features.registry import feature_set
from ememe.formats.stamps import STAMP
from ememe.recipe.outputs import Output
from ememe.recipe.plan import Plan
from ememe.segmenters.units.registry import unit_named

if TYPE_CHECKING:
    from ememe.evaluation.results import Scored


def valid_scores(plan: Plan) -> list[Output]:
    """List stage 6's outputs whose inputs are unchanged: this run's first, and then those of earlier ones."""
    scores = {output.path: output for output in (plan.scoring(*test) for test in plan.tests())}
    for stamp in sorted(plan.exp.glob(f"*/*/score_*/{STAMP}")):
        if stamp.parent not in scores:
            scores[stamp.parent] = Output.stored(stamp.parent)
    return [output for output in scores.values() if not output.flaw() and _is_current(output)]


def read_scores(plan: Plan, scores: list[Output]) -> "list[Scored]":
    """Read the scores of classes, and then those of numbers, from some of stage 6's outputs."""
    from ememe.evaluation.dimensions import read_dimensions  # these bring pandas
    from ememe.evaluation.results import read_results

    of_classes = [result for output in scores for result in read_results(output.path, plan.exp)]
    of_numbers = [read_dimensions(output.path, plan.exp) for output in scores]
    return [*of_classes, *filter(None, of_numbers)]


def _is_current(output: Output) -> bool:
    """Tell whether its units and features are of the versions that this ememe makes."""
    try:
        if output.stage == 2 and "unit" in output.settings:
            return output.settings["version"] == unit_named(output.settings["unit"]).version
        if output.stage == 3:
            return output.settings["spec"]["version"] == feature_set(output.settings["set"]).version
    except EmemeError:  # there is none of that name any more
        return False
    return all(_is_current(source.output) for source in output.inputs)
