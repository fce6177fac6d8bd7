"""Which experiment is exported. Only results on the same test items are ever compared."""

from typing import NamedTuple

from ememe.errors import EmemeError, unknown
from ememe.evaluation.results import Result, Scored
from ememe.evaluation.tables import grouped, unit_of
from ememe.segmenters.units.registry import LIVE_DEFAULT, unit_named


class Choice(NamedTuple):
    experiment: str
    reason: str
    rivals: list[str]  # the experiments that it was compared with, itself included


def choose_named(results: list[Scored], name: str) -> Choice:
    """Find an experiment by its name in results.csv, or by the part after its protocol."""
    experiments = grouped(results, lambda result: result.experiment)
    name = name.rstrip("/").removeprefix("exp/")
    matches = [each for each in experiments if name in (each, each.partition("/")[2])]
    if len(matches) > 1:
        raise EmemeError(f"--export {name}: is in several protocols; name one of {', '.join(matches)}")
    if not matches:
        raise unknown("experiment", name, experiments)
    result = experiments[matches[0]][0]
    if result.is_baseline or not result.featurizer.from_audio:
        raise EmemeError(f"{name} did not learn from audio, so it could not hear any; export another")
    return Choice(matches[0], "named by the user", matches)


def choose_best(results: list[Scored], wanted: list[str]) -> Choice | None:
    """Choose the best of all `results` that can be compared with the `wanted` experiments, if one of those will do."""
    candidates = _candidates(results)
    leads = [candidates[name] for name in wanted if name in candidates]
    if len(leads) > 1 or len(wanted) > 1:
        leads = [each for each in leads if _needs_audio_alone(each)] or [each for each in leads if _is_usable(each)]
    if not leads:
        return None
    lead = next((each for each in leads if each.unit == LIVE_DEFAULT), leads[0])
    conditions = {_conditions(each) for each in leads}
    rivals = [
        each
        for each in candidates.values()
        if _test_items(each) == _test_items(lead) and (_is_usable(each) or _conditions(each) in conditions)
    ]
    rivals = [each for each in rivals if each.norm == "train"] or rivals
    names = [each.experiment for each in rivals]
    if len(rivals) == 1:
        return Choice(names[0], "the only experiment" if len(candidates) == 1 else "the only one of its kind", names)
    on_dev = [each.dev for each in rivals if each.dev]
    if len(on_dev) == len(rivals):
        best = max(on_dev, key=lambda each: each.merit)
        return Choice(best.experiment, f"best of {len(rivals)} on the dev speakers", names)
    best = max(rivals, key=lambda each: each.merit)
    reason = f"best of {len(rivals)} by its score on the test speakers, which is therefore a little optimistic"
    return Choice(best.experiment, reason, names)


def _candidates(results: list[Scored]) -> dict[str, Scored]:
    """Take one result of each experiment that can hear audio: on its own unit, and over time if it was so scored.

    Where there are classes, they decide, and not any numbers beside them.
    """
    results = [result for result in results if isinstance(result, Result)] or results
    candidates: dict[str, Scored] = {}
    for result in results:
        if result.is_baseline or result.unit != result.test_unit or not result.featurizer.from_audio:
            continue
        if result.level == "time":
            candidates[result.experiment] = result
        elif result.is_main_level:
            candidates.setdefault(result.experiment, result)
    return candidates


def _test_items(result: Scored) -> tuple[str, str]:
    """Name what a result was tested on. Over time, that is the same for every unit."""
    return result.protocol, "time" if result.level == "time" else unit_of(result)


def _conditions(result: Scored) -> tuple[str, str, bool]:
    return result.needs, result.norm, result.featurizer.needs_words


def _needs_audio_alone(result: Scored) -> bool:
    return result.norm == "train" and result.needs == "audio"


def _is_usable(result: Scored) -> bool:
    """Tell whether it works on new audio. Units that the signal cuts do, even inside turns that were annotated."""
    is_from_signal = unit_named(result.unit).from_signal and not result.featurizer.needs_words
    return _needs_audio_alone(result) or (result.norm == "train" and is_from_signal)
