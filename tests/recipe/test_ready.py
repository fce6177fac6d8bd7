"""The recipe of the ready models, and the models that are shipped."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile

import ememe
from ememe.audio import AudioFile
from ememe.recognition.storage import READY
from tests.helpers import EMEME, RATE, need_hub, recipe, run, small_encoder, speech


def test_the_ready_recipe_builds_both_models(emodb, emodb_wavs, tmp_path):
    corpora = tmp_path / "corpora"
    samples = {"emodb": emodb_wavs[::12], "cremad": sorted(emodb.with_name("cremad-sample").rglob("*.wav"))[::5]}
    for name, paths in samples.items():
        (corpora / name).mkdir(parents=True)
        for path in paths:
            shutil.copy(path, corpora / name)
    assert "--set weights.banglaser=0" in recipe("ready", tmp_path, "--corpus", corpora, ok=False)

    encoder = small_encoder("Whisper", tmp_path / "encoder")
    settings = [f"teacher={encoder}", f"student={encoder}@1", "steps=4", "batch=4", "left_out=emodb"]
    settings += [f"weights.{name}=0" for name in ("banglaser", "resd", "indowave", "librispeech")]
    recipe("ready", tmp_path, "--corpus", corpora, *(word for setting in settings for word in ("--set", setting)))
    assert set(pd.read_csv(tmp_path / "data/speech/pieces.csv")["corpus"]) == set(samples)
    for name in ("ready", "ready-large"):
        (result,) = ememe.load(tmp_path / "exp" / name).predict(speech("joy"), "utterance", rate=RATE)
        assert len(result["scores"]) == 7 and sum(result["scores"].values()) == pytest.approx(1, abs=0.01)
        assert set(result["values"]) == {"arousal", "valence"}

    assert "should lie between" in recipe("ready", tmp_path, "--stage", 5, "--set", "neutral_prior=2", ok=False)
    before = ememe.load(tmp_path / "exp/ready").predict(speech("joy"), "utterance", rate=RATE)[0]
    changes = ("--set", "neutral_prior=0.6", "--set", "neutral_lean=-1")
    assert "exp/tuning is up to date" in recipe("ready", tmp_path, "--stage", 3, *changes)
    after = ememe.load(tmp_path / "exp/ready").predict(speech("joy"), "utterance", rate=RATE)[0]
    assert after["scores"]["neutral"] > before["scores"]["neutral"] + 0.2
    assert after["values"] == pytest.approx(before["values"], abs=1e-4)


def test_ready_is_small_and_finds_episodes_without_a_network(emodb_wavs, tmp_path):
    assert sum(path.stat().st_size for path in READY.rglob("*") if path.is_file()) < 15e6
    sad, cross = (AudioFile(str(emodb_wavs[0].with_name(name))).read() for name in ("08b02Tc.wav", "08b03Wd.wav"))
    soundfile.write(tmp_path / "talk.wav", np.concatenate([sad, cross]), RATE)
    bare = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "no hub")}
    lines = run(*EMEME, "predict", tmp_path / "talk.wav", env=bare).stdout.splitlines()
    first, *others, last = map(json.loads, lines)
    assert (first["label"], last["label"]) == ("sadness", "anger")
    first_angry = next(result for result in (*others, last) if result["label"] == "anger")
    assert first_angry["start"] == pytest.approx(len(sad) / RATE, abs=0.5)
    assert first["values"]["arousal"] < 0 < last["values"]["arousal"]


@pytest.mark.parametrize("name", ["ready", "ready-large"])
def test_a_ready_model_knows_anger_and_neutral_speech_of_strangers(name, ravdess):
    if name == "ready-large":
        need_hub()
    recognizer = ememe.load(name)
    for emotion, pattern in (("anger", "05-02"), ("neutral", "01-01")):
        files = sorted(ravdess.glob(f"Actor_0[1-6]/03-01-{pattern}-01-01-*"))
        assert [result["label"] for result in recognizer.predict(files, "utterance")].count(emotion) >= 4


def test_a_folder_with_the_name_of_a_ready_model_is_not_mistaken_for_it(tmp_path, monkeypatch):
    shutil.copytree(READY, tmp_path / "ready")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ememe.EmemeError, match="give ./ready"):
        ememe.load("ready")
    assert ememe.load("./ready").classes == ememe.load().classes
