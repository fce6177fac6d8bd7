"""The scores of all runs in a work directory that still hold."""

from ememe.errors import EmemeError
from ememe.features.registry import feature_set
from ememe.recipe.feature_outputs import spec_of
from ememe.recipe.outputs import Output
from ememe.recipe.plan import Plan
from ememe.recipe.stamps import STAMP
from ememe.units.registry import unit_named


def valid_scores(plan: Plan) -> list[Output]:
    """List stage 6's outputs whose inputs are unchanged: this run's first, and then those of earlier ones."""
    scores = {output.path: output for output in (plan.scoring(*test) for test in plan.tests())}
    for stamp in sorted(plan.exp.glob(f"*/*/score_*/{STAMP}")):
        if stamp.parent not in scores:
            scores[stamp.parent] = Output.stored(stamp.parent)
    return [output for output in scores.values() if not output.flaw() and _is_current(output)]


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
