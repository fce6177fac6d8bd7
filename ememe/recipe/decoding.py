"""A recogniser's decisions on the units of a data directory, as a table. The pipeline makes them, as for any audio."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from ememe.features.featurizer import Features
from ememe.formats.annotations import UNLABELLED, Word
from ememe.formats.tables import read_csv, write_csv
from ememe.recipe.finetuning import TunedStore
from ememe.recipe.starting import open_start
from ememe.recipe.store import FeatureStore
from ememe.recipe.tasks import Decoding
from ememe.recognition.decoders import Decoder
from ememe.recognition.episodes import EpisodeDecoder
from ememe.recognition.pipeline import Pipeline
from ememe.recognition.recognizer import Recognizer
from ememe.recognition.storage import load
from ememe.segmenters.spans import Spans
from ememe.segmenters.units.base import REFERENCE
from ememe.segmenters.units.stored import cached_units, spans_of


def decode(decoding: Decoding) -> None:
    """Label one fold's units from their stored features, or its recordings, and write the table."""
    recognizer = load(decoding.recognizer)
    if start := open_start(recognizer.settings["train.start_from"]):  # it may hold the only copy of an encoder
        recognizer.featurizer = recognizer.featurizer.restored(recognizer.featurizer.specs(), start.folder)
    units = cached_units(decoding.units)
    units = units[(units["fold"] == decoding.fold) & (units["role"] != REFERENCE)]
    classes = sorted({*decoding.classes, *recognizer.classes}) if recognizer.classes else []
    if decoding.from_recordings:
        write_csv(decoding.target, _predict(recognizer, decoding.unit, units, classes))
        return
    model = recognizer.classifier.model
    if model.tunes_encoder:
        store: FeatureStore = TunedStore(recognizer.featurizer)
    else:
        store = FeatureStore(recognizer.featurizer, decoding.features, model.takes_frames)
    spans = spans_of(units, _words_by_turn(decoding.words))
    stored = store.read(units)
    write_csv(decoding.target, _decide(recognizer.pipeline(decoding.unit), units, spans, stored, classes))


def decode_audio(recognizer: Recognizer, units: pd.DataFrame) -> pd.DataFrame:
    """Label each unit of a data directory that has no stored features, just as it is cut."""
    pipeline = Pipeline(recognizer.featurizer, recognizer.classifier, Decoder(), recognizer.language)
    return _decide(pipeline, units, spans_of(units), None, recognizer.classes)


def _decide(
    pipeline: Pipeline, units: pd.DataFrame, spans: Spans, stored: Features | None, classes: list[str]
) -> pd.DataFrame:
    """Make a row for each decision: who and when, the reference, the decision, each class's probability, any values."""
    known, targets = pipeline.classifier.classes, pipeline.classifier.targets
    if stored is None or not len(spans):
        outputs = pipeline.score(spans)
    else:
        outputs = pipeline.classifier.outputs(stored, is_test_set=True)
    decisions = pipeline.decide(spans, outputs)
    rows = units.iloc[decisions.origins].reset_index()
    if isinstance(pipeline.decoder, EpisodeDecoder):
        numbers = rows.groupby("turn").cumcount().astype(str).str.zfill(4)
        rows = rows.assign(id=rows["turn"] + "-" + numbers, label=UNLABELLED, words=0)
    scores = np.full((len(rows), len(classes)), -np.inf)  # a fold's training may lack a class
    scores[:, pd.Index(classes).get_indexer(known)] = decisions.log_probabilities
    table = rows[["id", "speaker", "fold"]].assign(
        ref=rows["label"],
        hyp=np.array(classes, object)[scores.argmax(1)] if classes else UNLABELLED,
        file=rows["recording"],
        turn=rows["turn"],
        start=decisions.spans.scored_times[:, 0],
        end=decisions.spans.scored_times[:, 1],
        words=rows["words"].astype(int),
    )
    probabilities = pd.DataFrame(np.exp(scores).round(4), columns=[f"p({name})" for name in classes])
    values = pd.DataFrame(decisions.values.round(5), columns=[f"value({name})" for name in targets])
    return pd.concat([table, probabilities, values], axis=1)


def _predict(recognizer: Recognizer, unit: str, units: pd.DataFrame, classes: list[str]) -> pd.DataFrame:
    """Make the table of `_decide` from what `predict` says of the units' recordings, each of which is one turn."""
    rows = []
    for turn in units.drop_duplicates("turn").itertuples():
        for number, result in enumerate(recognizer.predict(turn.path, unit)):
            who = f"{turn.turn}-{number:04d}", turn.speaker, turn.fold
            place = turn.recording, turn.turn, result["start"], result["end"]
            scores = [round(result["scores"].get(name, 0.0), 4) for name in classes]
            values = [round(result["values"][name], 5) for name in recognizer.targets]
            rows.append([*who, UNLABELLED, result["label"] or UNLABELLED, *place, 0, *scores, *values])
    columns = ["id", "speaker", "fold", "ref", "hyp", "file", "turn", "start", "end", "words"]
    columns += [f"p({name})" for name in classes] + [f"value({name})" for name in recognizer.targets]
    return pd.DataFrame(rows, columns=columns)


def _words_by_turn(tables: list[Path]) -> dict[str, list[Word]]:
    words = defaultdict(list)
    for path in tables:
        for turn, *fields in read_csv(path, ("start", "end"))[["turn", *Word._fields]].to_numpy(object).tolist():
            words[turn].append(Word(*fields))
    return words
