"""A model that starts from another: what it keeps of it, and how the two are compared."""

import json
import shutil
import sys

import numpy as np
import pandas as pd
import pytest

import ememe
from ememe.audio import write_wav
from ememe.formats.stamps import STAMP
from ememe.recipe.start import LEARNED_FROM
from ememe.recognition.storage import READY, _checksum
from tests.helpers import EMEME, RATE, ROOT, recipe, results, run, speech

QUICK = "--set", "train.speed_change=0", "--set", "split.folds=2"
TALK = speech("anger", "sadness", seed=99)


@pytest.fixture
def start(tmp_path):
    """A model of anger, neutral and sadness, with arousal and valence."""
    folder = shutil.copytree(ROOT / "tests/recognition/format2/classes-and-numbers", tmp_path / "start")
    np.save(folder / LEARNED_FROM, np.zeros((0, 32), np.uint8))
    return folder


def table_of(folder, labels, **columns):
    """Four speakers' clear takes of some emotions, under the labels that `labels` gives them."""
    rows = []
    for speaker in range(4):
        for emotion, label in labels.items():
            take = speech(emotion, seed=len(rows), pause=0.2, syllables=16, pitch=125 + 9 * speaker, strength=1.5)
            write_wav(folder / f"{len(rows)}.wav", [take])
            numbers = {name: values[emotion] + speaker / 10 for name, values in columns.items()}
            rows.append({"file": f"{len(rows)}.wav", "speaker": f"p{speaker}", "label": label, **numbers})
    pd.DataFrame(rows).to_csv(folder / "labels.csv", index=False)
    return folder / "labels.csv"


def answers(model, unit="vad"):
    return ememe.load(model).predict(TALK, unit, rate=RATE)


def test_the_start_is_tested_as_it_is_and_no_gain_is_told_plainly(start, tmp_path):
    table = table_of(tmp_path, {"anger": "Wut", "sadness": "sad"})
    said = recipe("custom", tmp_path, "--corpus", table, "--start-from", start, *QUICK)
    trained, as_is = results(tmp_path).itertuples()
    assert (trained.model, as_is.model, as_is.n, as_is.uar) == ("linear", "as-is", 8, 100)
    texts = [(tmp_path / "exp" / name).read_text() for name in ("RESULTS", "report.html", "final/README.md")]
    assert all("Training did not help" in text and "Label more clips" in text for text in (said, *texts))
    assert f"Exported {trained.experiment}: the only experiment" in said
    assert "nothing to export" in recipe("custom", tmp_path, "--stage", 7, "--export", as_is.experiment, ok=False)


def test_the_start_as_it_is_has_equal_priors_and_only_the_classes_that_it_knows(tmp_path):
    table = table_of(tmp_path, {"anger": "Wut", "neutral": "neutral", "sadness": "low"})
    said = recipe("custom", tmp_path, "--corpus", table, "--start-from", "ready", "--stop-stage", 6, *QUICK)
    trained, as_is = results(tmp_path).itertuples()
    assert f"Training gained {round(trained.uar, 1) - round(as_is.uar, 1):.1f} points" in said
    assert "did not help" not in said
    rows, ready = pd.read_csv(tmp_path / "exp" / as_is.predictions), ememe.load()
    assert len(rows) == 12 and not rows["p(low)"].any()
    for file, score in zip(rows["file"], rows["p(Wut)"]):
        (result,) = ready.predict(tmp_path / f"{file}.wav", "utterance", priors={"anger": 0.5, "neutral": 0.5})
        assert score == pytest.approx(result["scores"]["anger"], abs=0.01)


def test_a_start_without_the_classes_gets_no_row(start, tmp_path):
    table = table_of(tmp_path, {"anger": "anger", "sadness": "low"})
    said = recipe("custom", tmp_path, "--corpus", table, "--start-from", start, "--stop-stage", 6, *QUICK)
    assert list(results(tmp_path)["model"]) == ["linear"] and "as it is" not in said


@pytest.mark.parametrize("columns", ["label=label", "label="])
def test_it_keeps_the_numbers_that_it_does_not_learn(columns, start, tmp_path):
    table = table_of(tmp_path, {"anger": "anger", "sadness": "sadness"}, Arousal={"anger": 90, "sadness": 10})
    options = "--target", "Arousal", "--columns", columns, "--start-from", start
    recipe("custom", tmp_path, "--corpus", table, *options, *QUICK)
    assert list(pd.read_csv(tmp_path / "exp/dimensions.csv")["target"]) == ["Arousal"]
    final = tmp_path / "exp/final"
    assert ememe.load(final).targets == ["Arousal", "valence"]
    assert "It gives the valence of start" in (final / "README.md").read_text()
    angry, sad = answers(final)
    assert angry["values"]["Arousal"] > 50 > sad["values"]["Arousal"]
    assert [angry["values"]["valence"], sad["values"]["valence"]] == [r["values"]["valence"] for r in answers(start)]
    assert list(answers(final, "episode")[0]["values"]) == ["Arousal", "valence"]


def test_an_export_needs_nothing_of_the_ready_model_that_it_started_from(tmp_path):
    table = table_of(tmp_path, {"anger": "anger", "sadness": "sadness"})
    recipe("custom", tmp_path, "--corpus", table, "--start-from", "ready", *QUICK)
    final = shutil.move(tmp_path / "exp/final", tmp_path / "final")
    today = answers(final)
    assert [result["values"] for result in today] == [result["values"] for result in answers("ready")]
    write_wav(tmp_path / "talk.wav", [TALK])
    assert (
        "value(arousal),value(valence)"
        in run(*EMEME, "predict", "--model", final, "--format", "csv", tmp_path / "talk.wav").said
    )

    # As 0.5.0 stored it, which passed on no numbers.
    description = json.loads((final / "model.json").read_text())
    del description["start_targets"], description["sha256"]
    description["sha256"] = _checksum(description, (final / "arrays.npz").read_bytes())
    (final / "model.json").write_text(json.dumps(description))
    assert answers(final) == [{key: value for key, value in each.items() if key != "values"} for each in today]

    def without_ready(folder, names):
        return ["ready"] if folder == str(READY.parent) else []

    package = shutil.copytree(READY.parent, tmp_path / "package/ememe", ignore=without_ready)
    alone = {"cwd": package.parent, "env": {"EMEME_CACHE": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"}}
    line = sys.executable, "-m", "ememe", "predict", tmp_path / "talk.wav"
    assert "is no model folder" in run(*line, ok=False, **alone).said
    assert run(*line, "--model", final, **alone).stdout == run(*line, "--model", final).stdout


def test_models_of_an_earlier_learner_are_trained_again(start, tmp_path):
    table = table_of(tmp_path, {"anger": "anger", "sadness": "low"})
    recipe("custom", tmp_path, "--corpus", table, "--start-from", start, "--stop-stage", 4, *QUICK)
    (path,) = tmp_path.glob(f"exp/*/*/model/{STAMP}")
    stamp = json.loads(path.read_text())
    del stamp["made"]["settings"]["version"]
    path.write_text(json.dumps(stamp))
    assert "--stage 4" in recipe("custom", tmp_path, "--stage", 5, ok=False)
    assert "Trained 1 of 1" in recipe("custom", tmp_path, "--stage", 4, "--stop-stage", 4)
