"""The tasks of training and decoding: what their jobs are told, and what they will cost. It needs no pandas."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ememe.errors import EmemeError
from ememe.features.featurizer import Featurizer
from ememe.features.for_training import student_of
from ememe.features.sets import Spec
from ememe.models import MODELS, model_class
from ememe.recipe.arguments import Options
from ememe.recipe.experiments import Experiment, method_of
from ememe.recipe.jobs import Task, memory_per_job
from ememe.recipe.outputs import Output
from ememe.recipe.plan import DEV, Plan
from ememe.recipe.start import Start, open_start
from ememe.recipe.store import FeatureStore
from ememe.runtime import JOB_BYTES
from ememe.segmenters.units.registry import unit_named
from ememe.settings import Settings

_BYTES_PER_UNIT = 2000  # its rows in the tables
_TRAINING_COST = 2e-7  # seconds for each stored value, roughly
_TUNING_COST = 0.5  # seconds for each step
_TUNING_BYTES = 1.5e9
_TUNING_BYTES_PER_UNIT = 100_000  # its samples


@dataclass
class Training:
    """All that a job needs to train one recogniser and save it."""

    unit: str
    feats: str
    specs: list[Spec]
    model: str
    norm: str
    language: str
    settings: Settings
    units: Path
    features: list[Path]  # as `FeatureStore` takes them
    held_out: list[str]  # folds; an exported model holds out none
    seed: int
    target: Path
    card: dict[str, Any]

    @classmethod
    def of(
        cls, models: Output, settings: Settings, language: str, held_out: list[str], seed: int, target: Path
    ) -> Training:
        """Describe the training of an experiment, as stage 4's output `models` defines it."""
        unit, feats, model, norm = (models.settings[key] for key in ("unit", "feats", "model", "norm"))
        units, *features = (source.output for source in models.inputs)
        specs = [output.settings["spec"] for output in features[: len(feats.split("+"))]]
        folders = [output.path for output in features]
        training = cls(
            unit, feats, specs, model, norm, language, settings, units.path, folders, held_out, seed, target, {}
        )
        if training.start and training.start.digest != models.settings["start"]:
            raise EmemeError(f"{models.path} started from {training.start.name}, which has changed; train it again")
        return training

    @property
    def start(self) -> Start | None:
        return open_start(self.settings["train.start_from"])

    def store(self) -> FeatureStore:
        """Open the stored features that it learns from."""
        start_folder = self.start.folder if self.start else None  # it may hold the only copy of an encoder
        featurizer = Featurizer.named(self.feats, self.settings).restored(self.specs, start_folder)
        return FeatureStore(featurizer, self.features, model_class(self.model).takes_frames)


@dataclass
class Decoding:
    """All that a job needs to label one fold's test speech and write the decisions."""

    recognizer: Path
    unit: str
    units: Path
    features: list[Path]
    fold: str
    classes: list[str]  # of the whole protocol
    words: list[Path]  # the corpus's table of words, if the decoder is to have them
    target: Path
    from_recordings: bool = False  # label the fold's whole recordings as `predict` does, and not its stored units


def training_task(name: str, training: Training, options: Options) -> Task[Training]:
    """Make a task, or refuse at once if the training cannot fit in memory."""
    store, model = training.store(), model_class(training.model)
    if training.settings["train.shares"] and not model.learns_shares:
        able = " or ".join(name for name in MODELS if model_class(name).learns_shares)
        raise EmemeError(
            f"{training.model} cannot learn the raters' shares; use --models {able}, or unset train.shares"
        )
    rows, columns = store.size()
    memory = model.bytes_needed(rows, columns)
    if store.featurizer.lexical or method_of(training.unit).tunes_decoder:
        memory += 4 * rows * columns  # a second copy of the features
    if training.start:
        memory += 4 * rows * columns  # a copy with the start's scores
    if not model.takes_frames:
        memory += _BYTES_PER_UNIT * rows
    seconds = 0.05 + rows * columns * _TRAINING_COST
    if model.tunes_encoder:
        student_of(store.featurizer, training.settings[f"{training.model}.student"])  # so that no job meets its errors
        seconds += _TUNING_COST * training.settings[f"{training.model}.steps"]
        memory += _TUNING_BYTES + _TUNING_BYTES_PER_UNIT * rows
    limit = memory_per_job(options)
    if memory + JOB_BYTES > limit:
        raise EmemeError(
            f"{name} would hold about {(memory + JOB_BYTES) / 1e9:.1f} GB ({rows} rows of {columns}),"
            f" and a job has {limit / 1e9:.1f} GB. Give it more (--mem in --cmd, or a larger machine), or choose fewer"
            " features, longer units, or one of the models nb, dmnb and linear"
        )
    return Task(name, training, [training.target / "model.json"], seconds, memory, model.tunes_encoder)


def fold_training_tasks(plan: Plan, experiment: Experiment, output: Output) -> list[Task[Training]]:
    """Make a task for each model that goes into an experiment's `output`."""
    settings = plan.settings(experiment.protocol)
    language = plan.about(experiment.protocol)["info"]["language"]
    partial, name = output.partial, plan.name(experiment)
    tasks = []
    for fold in plan.folds(experiment.protocol):
        training = Training.of(output, settings, language, fold.held_out, fold.seed, partial / fold.folder)
        tasks.append(training_task(f"{name}, fold {fold.tested}", training, plan.options))
    return tasks


def fold_decoding_tasks(plan: Plan, experiment: Experiment, unit: str, partial: Path) -> list[Task[Decoding]]:
    """Make a task for each fold of a test, whose table goes into the folder `partial`."""
    protocol, kind = experiment.protocol, unit_named(unit)
    folds = plan.folds(protocol)
    models, units = plan.models(experiment).path, plan.units(protocol, unit).path
    features = [output.path for output in plan.features(experiment, unit)]
    words = [plan.protocol(protocol).path / "words.csv"] if kind.decodes_with_words(plan.settings(protocol)) else []
    rows, columns = FeatureStore(plan.featurizer(experiment), features, as_frames=False).size()
    values = rows * columns / len(folds)
    seconds = 0.02 + values * method_of(unit).decoding_cost
    is_raw = _decodes_recordings(plan, experiment, unit)
    takes_gpu = plan.featurizer(experiment).is_pretrained and (is_raw or method_of(unit).tunes_decoder)
    classes, name = plan.about(protocol)["classes"], plan.name(experiment)
    tasks = []
    for fold in folds:
        target = partial / DEV / "fold1.csv" if fold.folder == DEV else partial / f"{fold.folder}.csv"
        decoding = Decoding(models / fold.folder, unit, units, features, fold.tested, classes, words, target, is_raw)
        tasks.append(Task(f"{name} on {unit}, fold {fold.tested}", decoding, [target], seconds, 6 * values, takes_gpu))
    return tasks


def _decodes_recordings(plan: Plan, experiment: Experiment, unit: str) -> bool:
    """Tell whether a test starts from raw audio: in a conversation, if the audio alone is enough for it."""
    needs_more = plan.featurizer(experiment).needs_words or experiment.norm != "train"
    return plan.settings(experiment.protocol)["split.conversation"] and unit_named(unit).from_signal and not needs_more
