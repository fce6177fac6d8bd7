"""The jobs of stage 5: a recogniser's decisions on test speech, as a table. The pipeline makes them, as for any audio.

A source hands the pipeline its spans: units that are cut already, or whole recordings.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ememe.audio import AudioFile
from ememe.formats.annotations import UNLABELLED, Word
from ememe.formats.tables import read_csv, write_csv
from ememe.recipe.finetuning import TunedStore
from ememe.recipe.start import open_start
from ememe.recipe.store import FeatureStore
from ememe.recipe.tasks import Decoding
from ememe.recognition.decoders import Decisions, Decoder
from ememe.recognition.pipeline import Pipeline
from ememe.recognition.recognizer import Recognizer
from ememe.recognition.storage import load
from ememe.segmenters.spans import Recording
from ememe.segmenters.units.base import REFERENCE, UNIT, WINDOW, Unit
from ememe.segmenters.units.registry import unit_named
from ememe.segmenters.units.stored import cached_units, spans_of
from ememe.settings import Settings


def decode(decoding: Decoding) -> None:
    """Label one fold's test speech, and write the table."""
    recognizer = load(decoding.recognizer)
    if start := open_start(recognizer.settings["train.start_from"]):  # it may hold the only copy of an encoder
        recognizer.featurizer = recognizer.featurizer.restored(recognizer.featurizer.specs(), start.folder)
    classes = sorted({*decoding.classes, *recognizer.classes}) if recognizer.classes else []
    write_csv(decoding.target, _table(_source(decoding, recognizer), recognizer.pipeline(decoding.unit), classes))


def decode_audio(recognizer: Recognizer, units: pd.DataFrame) -> pd.DataFrame:
    """Label each unit of a data directory that has no stored features, just as it is cut."""
    pipeline = Pipeline(recognizer.featurizer, recognizer.classifier, Decoder(), recognizer.language)
    return _table(_Units(units.assign(role=UNIT)), pipeline, recognizer.classes)


@dataclass
class _Units:
    """Units that are cut already. Without a store, their features are computed from the audio."""

    units: pd.DataFrame
    store: FeatureStore | None = None
    words: dict[str, list[Word]] | None = None

    def decisions(self, pipeline: Pipeline) -> Iterator[Decisions]:
        """Yield the pipeline's decisions. Their `origins` are rows of `units`."""
        if self.units.empty:
            return
        spans = spans_of(self.units, self.words)
        if self.store is None:
            outputs = pipeline.score(spans)
        else:
            outputs = pipeline.classifier.outputs(self.store.read(self.units), is_test_set=True)
        yield pipeline.decide(spans, outputs)


class _Recordings:
    """The whole recordings of some units, each of which is one turn. They are cut and labelled as `predict` does it."""

    def __init__(self, units: pd.DataFrame, unit: Unit, settings: Settings) -> None:
        self.units = units.drop_duplicates("turn").assign(role=WINDOW)  # like a window, a turn gives other spans
        self.unit = unit
        self.settings = settings

    def decisions(self, pipeline: Pipeline) -> Iterator[Decisions]:
        for row, path in enumerate(self.units["path"]):
            for spans in self.unit.segment(Recording(AudioFile(path)), self.settings):
                found = pipeline.label_speech(spans)
                reported = found.spans.with_times(found.spans.scored_times.round(7))
                yield found._replace(spans=reported, origins=np.full(len(reported), row))


def _source(decoding: Decoding, recognizer: Recognizer) -> _Units | _Recordings:
    units = cached_units(decoding.units)
    units = units[(units["fold"] == decoding.fold) & (units["role"] != REFERENCE)]
    if decoding.from_recordings:
        return _Recordings(units, unit_named(decoding.unit), recognizer.settings)
    model = recognizer.classifier.model
    if model.tunes_encoder:
        store: FeatureStore = TunedStore(recognizer.featurizer)
    else:
        store = FeatureStore(recognizer.featurizer, decoding.features, model.takes_frames)
    return _Units(units, store, _words_by_turn(decoding.words))


def _words_by_turn(tables: list[Path]) -> dict[str, list[Word]]:
    words = defaultdict(list)
    for path in tables:
        for turn, *fields in read_csv(path, ("start", "end"))[["turn", *Word._fields]].to_numpy(object).tolist():
            words[turn].append(Word(*fields))
    return words


def _table(source: _Units | _Recordings, pipeline: Pipeline, classes: list[str]) -> pd.DataFrame:
    """Make a row for each decision: who and when, the reference, the decision, each class's probability, any values."""
    known, targets = pipeline.classifier.classes, pipeline.classifier.targets
    parts = list(source.decisions(pipeline))  # recordings without speech give none
    origins = [row for part in parts for row in part.origins.tolist()]
    times = _stacked([part.spans.scored_times for part in parts], 2)
    values = _stacked([part.values for part in parts], len(targets))
    scores = np.full((len(origins), len(classes)), -np.inf)  # a fold's training may lack a class
    scores[:, pd.Index(classes).get_indexer(known)] = _stacked([part.log_probabilities for part in parts], len(known))

    rows = source.units.iloc[origins].reset_index()
    if (rows["role"] == WINDOW).any():  # the spans are new, so they have no id, label or count of words
        numbers = rows.groupby("turn").cumcount().astype(str).str.zfill(4)
        rows = rows.assign(id=rows["turn"] + "-" + numbers, label=UNLABELLED, words=0)
    table = rows[["id", "speaker", "fold"]].assign(
        ref=rows["label"],
        hyp=np.array(classes, object)[scores.argmax(1)] if classes else UNLABELLED,
        file=rows["recording"],
        turn=rows["turn"],
        start=times[:, 0],
        end=times[:, 1],
        words=rows["words"].astype(int),
    )
    probabilities = pd.DataFrame(np.exp(scores).round(4), columns=[f"p({name})" for name in classes])
    rounded_values = pd.DataFrame(values.round(5), columns=[f"value({name})" for name in targets])
    return pd.concat([table, probabilities, rounded_values], axis=1)


def _stacked(arrays: list[np.ndarray], width: int) -> np.ndarray:
    return np.vstack([np.zeros((0, width)), *arrays])
