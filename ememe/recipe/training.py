"""Tasks that fit a recogniser, refused at once where it cannot fit in memory."""

from pathlib import Path
from typing import Any

from ememe.errors import EmemeError
from ememe.features import names
from ememe.files import read_json
from ememe.models import model_class
from ememe.recipe.experiments import Experiment
from ememe.recipe.jobs import JOB_BYTES, Task, memory_per_job
from ememe.recipe.plan import Plan

BYTES_PER_UNIT = 2000  # its rows in the tables


def size_of(plan: Plan, experiment: Experiment, unit: str) -> tuple[int, int]:
    """Rows (units, or frames) and columns of all its features."""
    rows = columns = 0
    for part, output in plan.feature_sets(experiment, unit).items():
        shape = read_json(output.path / "shape.json")
        width = names.width_within(part, shape["columns"])
        rows = shape["rows"]
        columns += min(width, plan.settings(experiment.protocol)["bow.max_words"]) if part == "bow" else width
    return rows, columns


def training_task(plan: Plan, experiment: Experiment, fold: str | None, target: Path, **more: Any) -> Task:
    rows, columns = size_of(plan, experiment, experiment.unit)
    copies = [{part: str(output.path) for part, output in own.items()} for own in plan.training_copies(experiment)]
    rows *= 1 + len(copies)
    memory = model_class(experiment.model).bytes_needed(rows, columns)
    memory += 4 * rows * columns * (experiment.uses_bow or experiment.unit == "episode")
    memory += 0 if model_class(experiment.model).takes_frames else BYTES_PER_UNIT * rows
    if memory + JOB_BYTES > (limit := memory_per_job(plan.options)):
        raise EmemeError(
            f"{plan.name(experiment)} would hold about {(memory + JOB_BYTES) / 1e9:.1f} GB ({rows} rows of {columns}),"
            f" and a job has {limit / 1e9:.1f} GB. Give it more (--mem in --cmd, or a larger machine), or choose fewer"
            " features, longer units, or one of the models nb, dmnb and linear"
        )
    folds = plan.about(experiment.protocol)["folds"]
    seed = plan.settings(experiment.protocol)["train.seed"] + (folds.index(fold) + 1 if fold else 0)
    given = plan.task(experiment, experiment.unit) | {"fold": fold, "seed": seed, "target": str(target)} | more
    given["copies"] = copies
    name = f"{plan.name(experiment)}, {f'fold {fold}' if fold else 'all data'}"
    return Task(name, given, [target / "model.json"], 0.05 + rows * columns * 2e-7, memory)
