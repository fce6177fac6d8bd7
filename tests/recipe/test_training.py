"""Augmented copies and fine-tuning, on tiny networks."""

import re
import shutil
import sys
from unittest.mock import Mock

import numpy as np
import pytest

import ememe
from ememe.features.encoders.spec import describe
from ememe.models.tuning import Examples
from tests.helpers import RATE, ROOT, recipe, results, run, small_encoder


def test_scripts_start_without_pandas_and_jobs_without_torch():
    def imported(*line):
        said = run(sys.executable, "-X", "importtime", *line).said
        return {row.rpartition("|")[2].strip() for row in said.splitlines()}

    for script in (*ROOT.glob("local/01_*.py"), *ROOT.glob("steps/0[2-6]_*.py")):
        assert not imported(script, "--help") & {"pandas", "torch"}, script
    assert imported("-c", "import ememe.recipe.training, ememe.recipe.decoding") & {"pandas", "torch"} == {"pandas"}


def test_augmented_copies_are_trained_on_and_never_tested(small_corpus, tmp_path):
    options = ("--feats", "is09", "--models", "linear gmm", "--set", "gmm.gaussians=2", "--stop-stage", 6)
    recipe("custom", tmp_path, "--corpus", small_corpus, *options, "--set", "train.augment=noise telephone")
    assert len(list(tmp_path.glob("data/folds/feats/utterance/is09*noise-telephone*"))) == 4
    assert set(results(tmp_path)["n"]) == {36} and results(tmp_path)["uar"].min() > 60


def test_a_tuned_encoder_is_scored_and_travels_with_its_model(small_corpus, tmp_path):
    student = small_encoder("Whisper", tmp_path / "encoder")
    settings = [f"student={student}", "teacher_share=0.5", "steps=3", "batch=4"]
    options = [word for setting in settings for word in ("--set", f"finetune.{setting}")]
    options += ["--feats", "is09", "--models", "finetune", "--set", "split.folds=2", "--nj", 1]
    recipe("custom", tmp_path, "--corpus", small_corpus, *options)
    (row,) = results(tmp_path).itertuples()
    assert row.n == 36 and row.uar > 50
    assert not list(tmp_path.rglob("checkpoint.pt"))
    frozen = describe(str(tmp_path / "encoder"), None, "int8")
    shutil.rmtree(tmp_path / "encoder")
    moved = ememe.load((tmp_path / "exp/final").rename(tmp_path / "moved"))
    (spec,) = moved.featurizer.specs()
    assert spec["precision"] == "int8" and spec["weights"] != frozen.weights
    found = moved.predict(sorted(small_corpus.parent.glob("s*/*.wav")), "utterance")
    assert np.mean([result["label"] in result["file"].rpartition("/")[2] for result in found]) > 0.5


def test_tuning_learns_no_class_from_what_sets_corpora_apart(tmp_path):
    from ememe.models.training import Schedule
    from ememe.models.tuning import Tuner

    source = small_encoder("Whisper", tmp_path / "encoder").removeprefix("hf:")
    tones = [0.1 * np.sin(np.arange(4 * RATE) * step) for step in (0.1, 1.0)]
    names = np.array(["a", "b"])
    tuner = Tuner(source, 1, 2, Schedule(steps=4, batch=4, effects=["noise"]))
    tuner.run(Examples(tones, np.eye(2), np.ones(2), speakers=names, corpora=names))
    assert not tuner.network.head.weight.any()


def test_tuning_learns_and_goes_on_from_its_checkpoint_to_the_same_weights(tmp_path, monkeypatch, capsys):
    from ememe.models.training import Schedule
    from ememe.models.tuning import Tuner

    source = small_encoder("Whisper", tmp_path / "encoder").removeprefix("hf:")
    tones = [0.1 * np.sin(np.arange(4 * RATE) * step) for step in (0.1, 1.0)]
    examples = Examples(tones, np.eye(2), np.ones(2), np.array(["a", "b"]), np.zeros(2))
    schedule = Schedule(steps=12, batch=4, effects=["noise"])
    straight = Tuner(source, 1, 2, schedule)
    straight.run(examples)
    assert float(re.findall(r"loss ([\d.]+)", "".join(capsys.readouterr()))[-1]) < np.log(2) - 0.01

    monkeypatch.setattr("ememe.models.training.SAVE_EVERY", 5)
    stopped = Tuner(source, 1, 2, schedule, tmp_path / "checkpoint")
    stopped.optimizer.register_step_pre_hook(Mock(side_effect=[None] * 7 + [KeyboardInterrupt]))
    with pytest.raises(KeyboardInterrupt):
        stopped.run(examples)
    resumed = Tuner(source, 1, 2, schedule, tmp_path / "checkpoint")
    assert resumed.step == 5
    resumed.run(examples)
    assert all((straight.average[name] == values).all() for name, values in resumed.average.items())
