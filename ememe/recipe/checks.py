"""What can be checked only once a protocol is made. Stage 2 does so to fail early, and stage 4 for new options."""

from ememe.errors import EmemeError
from ememe.evaluation.protocol_info import has_classes
from ememe.models import MODELS
from ememe.recipe.plan import Plan


def check_experiments(plan: Plan, protocol: str) -> None:
    """Refuse a choice of classifiers where there are no classes, and a start that learned from the test audio."""
    about = plan.about(protocol)
    for experiment in plan.experiments:
        if experiment.protocol == protocol and not (has_classes(about) or MODELS[experiment.model].learns_numbers):
            able = " or ".join(name for name, model in MODELS.items() if model.learns_numbers)
            raise EmemeError(f"{experiment.model} learns classes, and the corpus has numbers only; use --models {able}")
    if plan.start:
        from ememe.recipe.provenance import check_test_is_unheard  # brings pandas

        check_test_is_unheard(plan.start, plan.protocol(protocol).path, about["folds"])
