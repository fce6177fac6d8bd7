"""Training a recogniser on stored features. Stage 4 does so for each fold, and stage 7 on everything."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ememe.corpora.labels.ratings import read_values
from ememe.corpora.labels.votes import share_matrix, with_ties_labelled
from ememe.errors import EmemeError, note
from ememe.files import write_text
from ememe.formats.annotations import ASSUMED_LANGUAGE, RATED, TURN_PAUSE, UNLABELLED
from ememe.models import AS_IS, make_model, model_class
from ememe.models.arrays import inner_folds
from ememe.models.linear import Linear, Transfer
from ememe.recipe.experiments import method_of
from ememe.recipe.finetuning import forget_checkpoint, tune_encoder
from ememe.recipe.outputs import folder_name
from ememe.recipe.start import Start
from ememe.recipe.store import FeatureStore
from ememe.recipe.tasks import Training
from ememe.recognition.classes import class_mapping
from ememe.recognition.classifier import Classifier
from ememe.recognition.episodes import Reference, tune
from ememe.recognition.recognizer import Recognizer
from ememe.recognition.storage import save
from ememe.recognition.viterbi import LOWEST_SCORE
from ememe.segmenters.detectors import detector_of
from ememe.segmenters.units.base import REFERENCE
from ememe.segmenters.units.registry import LIVE_DEFAULT, unit_named
from ememe.segmenters.units.stored import cached_units, spans_of

_INNER_FOLDS = 3
_LEAST_RATED = 4  # units; inner folds need some to hold out


def train(training: Training) -> None:
    """Train one recogniser and save it."""
    all_units = cached_units(training.units)
    all_classes = set(all_units["label"]) - {UNLABELLED}
    if training.start and training.model == AS_IS:
        save(_as_it_is(training, training.start, sorted(all_classes)), training.target)
        return
    units = all_units[~all_units["fold"].isin(training.held_out)]
    if training.settings["train.shares"]:
        units = with_ties_labelled(units)
    unit = unit_named(training.unit)
    is_labelled = (units["label"] != UNLABELLED) & (units["conf"] >= training.settings["train.min_confidence"])
    is_wanted = unit.examples(units, training.settings)
    units = units.assign(is_example=is_labelled & is_wanted)
    values = _values(training, units[is_wanted])
    examples = units[units["is_example"] | units.index.isin(values.index)]
    if all_classes != {RATED}:
        _check_classes(training, set(units["label"][units["is_example"]]), all_classes)

    store = training.store()
    if model_class(training.model).tunes_encoder:
        store = tune_encoder(training, store, units[units["is_example"]])
    classifier = _fit(training, store, examples, values)
    language = training.language
    if store.featurizer.lexical and not language:
        language = ASSUMED_LANGUAGE  # that of its stems
    own_unit = training.unit if training.held_out else _unit_for_new_audio(training.unit, examples)
    recognizer = Recognizer(own_unit, training.model, language, store.featurizer, classifier, training.settings)
    recognizer.card = training.card
    recognizer.start = training.start.recognizer if training.start else None
    if method_of(training.unit).tunes_decoder and classifier.classes:
        recognizer.decoder = _tune_decoder(training, store, units, classifier.classes)
    _write_selected_columns(training, store, classifier)
    if not training.held_out:  # an exported model goes to other machines
        start_name = folder_name(training.settings["train.start_from"])
        recognizer.settings = training.settings | {"train.start_from": start_name}
        for feature_set in store.featurizer.sets.values():
            feature_set.export(training.target)
    forget_checkpoint(training)
    save(recognizer, training.target)


def _as_it_is(training: Training, start: Start, classes: list[str]) -> Recognizer:
    """Make a recogniser that chooses among those of the classes that the start has, by its scores with equal priors."""
    general = start.recognizer.classifier
    columns = _start_columns(classes, general)
    picked = list(columns.values())
    coef = np.vstack([np.zeros((general.width, len(picked))), np.eye(len(general.classes))[:, picked]])
    state = {"classes_": np.array(list(columns)), "coef_": coef, "intercept_": -np.log(general.priors[picked])}
    classifier = Classifier(
        Linear().set_state(state | {"n_features_in_": np.array(len(coef))}), None, "train", start=general
    )
    classifier.center, classifier.scale = np.zeros(len(coef), np.float32), np.ones(len(coef), np.float32)
    classifier.priors = np.full(len(picked), 1 / len(picked))
    return replace(
        start.recognizer, model_name="linear", classifier=classifier, settings=training.settings, start=start.recognizer
    )


def _start_columns(classes: list[str], start: Classifier) -> dict[str, int]:
    return {name: start.classes.index(other) for name, other in class_mapping(classes, start.classes).items()}


def _unit_for_new_audio(unit: str, examples: pd.DataFrame) -> str:
    """Choose what an exported model cuts by default. After phrases from long calls, a whole call is no utterance."""
    are_excerpts = (examples["start"] > TURN_PAUSE).mean() > 0.5
    return LIVE_DEFAULT if unit_named(unit).is_utterance and are_excerpts else unit


def _check_classes(training: Training, learned: set[str], all_classes: set[str]) -> None:
    if len(learned) < 2:
        raise EmemeError(
            f"without fold {' and '.join(training.held_out)}, the {training.unit} units have only the classes"
            f" {sorted(learned)}; each class needs speakers in several folds, and units above train.min_confidence"
        )
    if missing := sorted(all_classes - learned):
        note(f"no training unit is {', '.join(missing)}, so its test units will count as errors")


def _values(training: Training, units: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each of the units that is rated, and a column for each target."""
    rated = {target: rows.set_index("id")["value"] for target, rows in read_values(training.units).items()}
    values = pd.DataFrame(rated).reindex(units.index).dropna(how="all")
    for target, count in values.count().items():
        if count < _LEAST_RATED:
            raise EmemeError(
                f"without fold {' and '.join(training.held_out)}, only {count} {training.unit} units are rated on"
                f" {target}; each target needs rated speech of speakers in several folds"
            )
    return values


def _fit(
    training: Training, store: FeatureStore, examples: pd.DataFrame, values: pd.DataFrame | None = None
) -> Classifier:
    model = make_model(training.model, training.settings, random_state=training.seed)
    classifier = Classifier(
        model, store.featurizer.lexical, training.norm, textual_width=store.featurizer.textual_width
    )
    copies = len(store.copies)
    if training.start:
        build_on(classifier, training.start.recognizer.classifier, list(examples["label"].unique()), copies)
    labels = np.tile(examples["label"].where(examples["is_example"], UNLABELLED).to_numpy(), copies)
    numbers = {}
    if values is not None:
        numbers = {target: np.tile(values[target].reindex(examples.index), copies) for target in values}
    has_classes = not examples["label"].isin([RATED]).any()
    shares = None
    if training.settings["train.shares"]:
        shares = np.tile(share_matrix(examples[examples["is_example"]]), (copies, 1))
    classifier.fit(store.read(examples), labels if has_classes else None, store.type_widths(), numbers, shares)
    return classifier


def build_on(classifier: Classifier, start: Classifier, classes: list[str], copies: int = 1) -> None:
    """Make an unfitted classifier learn only what `start` gets wrong, from so many copies of each unit."""
    columns = _start_columns(classes, start)
    classifier.model = Transfer(**classifier.model.get_params(), class_mapping=columns, repeats=copies)
    classifier.start = start


def _tune_decoder(training: Training, store: FeatureStore, units: pd.DataFrame, classes: list[str]) -> dict[str, float]:
    """Tune the decoder on the training speakers, each scored by a classifier that never saw them."""
    spans = spans_of(units)
    is_reference = (units["role"] == REFERENCE).to_numpy()
    scores = np.full((len(units), len(classes)), LOWEST_SCORE)
    folds = inner_folds(spans.speakers, _INNER_FOLDS)
    for fold in np.unique(folds):
        examples = units[units["is_example"] & (folds != fold)]
        is_scored = (folds == fold) & ~is_reference
        if examples["label"].nunique() > 1 and is_scored.any():
            inner = _fit(training, store, examples)
            columns = np.searchsorted(classes, inner.classes)
            scores[np.ix_(is_scored, columns)] = inner.log_probabilities(store.originals().read(units[is_scored]))
    is_true = is_reference & (units["label"] != UNLABELLED).to_numpy()
    reference = Reference(spans.take(is_true), pd.Index(classes).get_indexer(units["label"][is_true]))
    return tune(spans.take(~is_reference), scores[~is_reference], reference, detector_of(training.settings))


def _write_selected_columns(training: Training, store: FeatureStore, classifier: Classifier) -> None:
    selected = classifier.model.selected_columns()
    if selected is None:
        return
    names = store.column_names()
    if classifier.lexical:
        names += classifier.lexical.columns(classifier.vocabulary)
    write_text(training.target / "selected.txt", "".join(f"{names[column]}\n" for column in selected))
