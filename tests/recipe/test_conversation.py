"""The protocol `conversation`: scored from raw audio, with a label on what is no speech as an error."""

import json

import numpy as np
import pandas as pd
import pytest

import ememe
from ememe.evaluation.timing import false_seconds
from tests.helpers import recipe, results


def test_labelled_time_outside_speech_is_counted_once():
    speech = pd.DataFrame({"recording": "a", "start": [1.0, 4.0], "end": [2.0, 5.0]})
    decisions = pd.DataFrame({"file": "a", "start": [0.5, 1.5, 4.0], "end": [3.0, 3.0, 4.5]})
    assert false_seconds(speech, decisions).to_dict() == {"a": pytest.approx(1.5)}


def test_a_conversation_is_labelled_as_predict_does_it(small_corpus, tmp_path):
    options = ("--protocol", "conversation", "--units", "fixed2", "--feats", "is09", "--models", "linear")
    recipe("custom", tmp_path, "--corpus", small_corpus, *options)
    corpus = tmp_path / "data/conversation/corpus"
    reference = pd.read_csv(corpus / "reference.csv")
    gaps = (reference["start"] - reference.groupby("turn")["end"].shift()).dropna()
    assert (gaps > 15).sum() == 4 and 0.5 < gaps[gaps < 15].mean() < 1.5 and gaps[gaps < 15].max() <= 2

    (experiment,) = tmp_path.glob("exp/conversation/fixed2_*")
    decided = pd.read_csv(experiment / "decode_fixed2/fold1.csv", dtype={"speaker": str})
    found = ememe.load(experiment / "model/fold1").predict(corpus / f"{decided['speaker'][0]}.wav")
    assert [result["label"] for result in found] == decided["hyp"].tolist()
    assert (decided["start"] - decided["end"].shift()).max() > 10  # the music

    scores = json.loads((experiment / "score_fixed2/scores.json").read_text())["levels"]["time"]
    seconds = np.sum(scores["confusions"], axis=0)
    row = results(tmp_path).set_index("model").loc["linear"]
    assert scores["false_seconds"] > 10
    assert row["wa"] == pytest.approx(100 * seconds.trace() / (seconds.sum() + scores["false_seconds"]), abs=0.01)
