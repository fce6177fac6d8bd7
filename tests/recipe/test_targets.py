import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile

import ememe
from ememe.audio import AudioFile, write_wav
from ememe.evaluation.metrics import ccc
from ememe.models.linear import Transfer
from ememe.recognition.classes import class_mapping
from tests.helpers import RATE, recipe, results, speech

AROUSAL = {"anger": 5.0, "neutral": 3.0, "sadness": 1.0}


def rated(table):
    rows = pd.read_csv(table, dtype=str).drop(columns="text")
    return rows.assign(arousal=rows["label"].map(AROUSAL) + np.arange(len(rows)) % 3 / 10)


def test_numbers_beside_classes_where_either_may_be_missing(own_corpus, tmp_path):
    rows = rated(own_corpus)
    rows.loc[0, "arousal"] = None
    rows.loc[[1, 2], "label"] = None
    rows.to_csv(own_corpus, index=False)
    options = "--corpus", own_corpus, "--target", "arousal", "--feats", "is09", "--models", "nb"
    idle = "--set", "train.speed_change=0.2", "--set", "train.seed=5", "--set", "score.levels=unit,word"
    assert "--start-from ready is likely" in recipe("custom", tmp_path, *options, *idle)
    assert list(results(tmp_path)["experiment"]) == ["folds/utterance_is09_nb"]
    (scores,) = pd.read_csv(tmp_path / "exp/dimensions.csv").itertuples()
    predictions = pd.read_csv(tmp_path / "exp" / scores.predictions)
    assert list(predictions) == ["id", "speaker", "fold", "ref", "hyp"]
    assert sorted(predictions["ref"]) == sorted(rows["arousal"].dropna())
    assert (scores.target, scores.n, *results(tmp_path)["n"]) == ("arousal", 35, 34)
    assert 0.6 < scores.ccc_low < scores.ccc < scores.ccc_high
    assert scores.ccc == pytest.approx(ccc(predictions["ref"], predictions["hyp"]), abs=1e-4)
    (result,) = ememe.load(tmp_path / "exp/final").predict(speech("anger", seed=99, pause=0.2), rate=RATE)
    assert result["label"] == "anger" and result["values"]["arousal"] > 3.5


def test_numbers_alone_are_chosen_on_dev_and_learn_nothing_of_the_test(own_corpus, tmp_path):
    rows = rated(own_corpus).drop(columns="label")
    rows["split"] = rows["speaker"].map({"00": "train", "01": "train", "02": "dev", "03": "test"})
    rows.loc[rows["split"] == "test", "arousal"] += 100
    rows.to_csv(own_corpus, index=False)
    options = "--corpus", own_corpus, "--target", "arousal", "--feats", "mfcc is09"
    assert "best of 2 on the dev speakers" in recipe("custom", tmp_path, *options)
    for name in pd.read_csv(tmp_path / "exp/dimensions.csv")["predictions"]:
        assert pd.read_csv(tmp_path / "exp" / name)["hyp"].between(1, 5.2).all()
    assert results(tmp_path).empty and ememe.load(tmp_path / "exp/final").classes == []


def clear_corpus(folder, labels, seed):
    """Four speakers' takes of some emotions. Ordinary takes overlap, so that no model labels all of them rightly."""
    rows = []
    for speaker in range(4):
        for emotion, label in labels.items():
            take = speech(
                emotion, seed=seed + len(rows), pause=0.2, syllables=16, pitch=125 + 9 * speaker, strength=1.5
            )
            write_wav(folder / f"{speaker}{label}.wav", [take])
            rows.append(f"{speaker}{label}.wav,p{seed + speaker},{label}\n")
    (folder / "few.csv").write_text("file,speaker,label\n" + "".join(rows))
    return folder / "few.csv"


def test_starting_from_a_model_with_other_names_for_fewer_classes(tmp_path):
    first = clear_corpus(tmp_path / "first", {name: name for name in AROUSAL}, seed=0)
    recipe("custom", tmp_path / "first_work", "--corpus", first, "--units", "vad", "--feats", "batliner")
    start = shutil.move(tmp_path / "first_work/exp/final", tmp_path / "start")
    table = clear_corpus(tmp_path, {"anger": "Wut", "sadness": "low"}, seed=500)
    work, options = tmp_path / "work", ("--corpus", table, "--start-from", start, "--set", "train.speed_change=0")
    assert "Wut from anger, low from its examples" in recipe("custom", work, *options)
    (row,) = results(work).itertuples()
    assert row.feats == "batliner" and row.uar == 100
    assert row.experiment.startswith("folds/utterance_start_linear+train.start_from=start-")
    assert f"Started from: {row.experiment.rpartition('=')[2]}\n" in (work / "exp/final/README.md").read_text()
    for path in [work / "exp/RESULTS", *(work / "exp/final").rglob("*.*")]:
        assert bytes(tmp_path) not in path.read_bytes(), path

    shutil.rmtree(start)
    final = shutil.move(work / "exp/final", tmp_path / "final")
    recognizer = ememe.load(final)
    anger_to_wut, anger_to_low = recognizer.classifier.model.coef_[-3]
    assert recognizer.start.classes[0] == "anger" and anger_to_wut > anger_to_low
    found = recognizer.predict(speech("sadness", "anger", seed=100, syllables=16, strength=1.5), "vad", rate=RATE)
    assert [result["label"] for result in found] == ["low", "Wut"]

    # What its own start learned from counts too, also when it is quieter and compressed.
    soundfile.write(tmp_path / "old.ogg", AudioFile(str(first.parent / "1anger.wav")).read() / 2, RATE)
    table.write_text("file,speaker,label,split\nold.ogg,a,Wut,test\n0Wut.wav,b,Wut,train\n0low.wav,b,low,train\n")
    said = recipe("custom", tmp_path / "again", "--corpus", table, "--start-from", final, ok=False)
    assert "it learned from the audio of a-old" in said


def test_classes_are_mapped_across_languages_and_the_same_name_is_preferred():
    classes = ["Happy", "ÜBERRASCHUNG", "alegria", "SAD", "boredom", "3"]
    found = class_mapping(classes, ["joy", "sadness", "sad", "surprise"])
    assert found == {"Happy": "joy", "ÜBERRASCHUNG": "surprise", "alegria": "joy", "SAD": "sad"}


@pytest.mark.parametrize("names", [{"a": 0, "b": 1, "c": 2}, {"a": 1, "b": 2, "c": 0}, {}])
def test_few_examples_find_the_scores_that_tell_their_classes(names):
    random = np.random.default_rng(0)
    labels = np.resize(["a", "b", "c"], 612)
    scores = 3 * (labels[:, None] == ["a", "b", "c"]) + random.normal(size=(612, 3))
    X = np.hstack([random.normal(size=(612, 500)), (scores - scores.mean(0)) / scores.std(0)])
    model = Transfer(class_mapping=names, score_means=np.zeros(3), score_deviations=scores.std(0))
    model.train(X[:12], labels[:12], np.arange(12) // 3)
    assert np.mean(model.classes_[model.log_scores(X[12:]).argmax(1)] == labels[12:]) > 0.88
