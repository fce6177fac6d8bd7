"""The recipe of the ready models, and the models that are shipped."""

import json
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import soundfile
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import ememe
from ememe.audio import AudioFile
from ememe.models.arrays import log_softmax
from ememe.pretrained import READY
from ememe.recipe.ready.heads import PLACES, discriminant, one_hot, piece_weights
from ememe.segmenters.neural import without_pauses
from ememe.segmenters.voices import NETWORK, embed
from tests.helpers import EMEME, RATE, need, need_hub, recipe, run, small_encoder, speech


@pytest.fixture(scope="module")
def resemblyzer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resemblyzer")
    subprocess.run([sys.executable, "-m", "pip", "download", "--no-deps", "resemblyzer==0.1.4"], cwd=folder)
    need("Resemblyzer's wheel", any(folder.iterdir()))
    return next(folder.iterdir())


def test_the_voice_network_computes_what_resemblyzer_does(resemblyzer, ravdess, tmp_path):
    """Untuned, against torch's LSTM on transformers' copy of librosa's mel spectrogram."""
    import torch
    from transformers.audio_utils import mel_filter_bank, spectrogram, window_function

    from ememe.models.training import Schedule
    from ememe.models.voice_tuning import VoiceTuner, read_start, write_network

    start = read_start(resemblyzer.parent)
    tuner = VoiceTuner(start, Schedule(1))
    write_network(tuner.blended_weights(0.5), tmp_path / "voices.onnx")
    clips = [without_pauses(AudioFile(str(path)).read()) for path in sorted(ravdess.glob("*/03-01-05-01-01-01-*"))[:4]]
    filters = mel_filter_bank(201, 40, 0, 8000, RATE, "slaney", "slaney")
    for clip, ours in zip(clips, embed(clips, tmp_path / "voices.onnx")):
        clip = clip * 10 ** (-26 / 20) / clip.std()
        mels = spectrogram(clip, window_function(400), 400, 160, power=2, pad_mode="constant", mel_filters=filters)
        _, (hidden, _) = tuner.network.encoder.cpu().lstm(torch.tensor(mels.T).float())
        theirs = (start["linear.weight"] @ hidden[-1] + start["linear.bias"]).relu().detach().numpy()
        assert ours @ theirs / np.linalg.norm(theirs) > 0.99
    assert NETWORK.stat().st_size < 4e6


def test_a_changed_wheel_is_not_unpickled(resemblyzer, tmp_path):
    import torch

    from ememe.models.voice_tuning import read_start

    torch.save({"model_state": {}}, tmp_path / "other.pt")
    with zipfile.ZipFile(tmp_path / resemblyzer.name, "w") as wheel:
        wheel.write(tmp_path / "other.pt", "resemblyzer/pretrained.pt")
    with pytest.raises(ememe.EmemeError, match="missing or changed"):
        read_start(tmp_path)


def test_the_ready_recipe_builds_its_networks(emodb, emodb_wavs, resemblyzer, tmp_path):
    corpora = tmp_path / "corpora"
    samples = {"emodb": emodb_wavs[::12], "cremad": sorted(emodb.with_name("cremad-sample").rglob("*.wav"))[::5]}
    for name, paths in samples.items():
        (corpora / name).mkdir(parents=True)
        for path in paths:
            shutil.copy(path, corpora / name)
    assert "--set weights.banglaser=0" in recipe("ready", tmp_path, "--corpus", corpora, ok=False)

    encoder = small_encoder("Whisper", tmp_path / "encoder")
    settings = [f"large={encoder}", f"small={encoder}@1", "steps=4", "batch=4", "left_out=emodb"]
    settings += [
        f"weights.{name}=0" for name in ("banglaser", "resd", "indowave", "librispeech", "mesd", "speechocean")
    ]
    settings += ["voices.steps=2", "voices.batch=8"]
    options = (word for setting in settings for word in ("--set", setting))
    assert "pip download --no-deps resemblyzer" in recipe("ready", tmp_path, "--corpus", corpora, *options, ok=False)
    shutil.copy(resemblyzer, corpora)
    recipe("ready", tmp_path, "--stage", 5)
    assert embed([speech("joy")], tmp_path / "exp/voices/voices.onnx").shape == (1, 256)
    assert set(pd.read_csv(tmp_path / "data/speech/pieces.csv")["corpus"]) == set(samples)
    for name in ("ready", "ready-large"):
        (result,) = ememe.load(tmp_path / "exp" / name).predict(speech("joy"), "utterance", rate=RATE)
        assert len(result["scores"]) == 6 and sum(result["scores"].values()) == pytest.approx(1, abs=0.01)
        assert set(result["values"]) == {"arousal", "valence"}

    assert "should lie between" in recipe("ready", tmp_path, "--stage", 4, "--set", "neutral_prior=2", ok=False)
    before = ememe.load(tmp_path / "exp/ready").predict(speech("joy"), "utterance", rate=RATE)[0]
    assert "exp/tuning is up to date" in recipe("ready", tmp_path, "--stage", 2, "--set", "neutral_prior=0.8")
    after = ememe.load(tmp_path / "exp/ready").predict(speech("joy"), "utterance", rate=RATE)[0]
    assert after["scores"]["neutral"] > before["scores"]["neutral"] + 0.2
    assert after["values"] == pytest.approx(before["values"], abs=1e-4)


def test_the_head_learns_no_class_from_what_sets_corpora_apart():
    """The first feature tells the class. The second tells the corpus, and only one corpus has surprise."""
    pieces = pd.DataFrame({"corpus": list("aabb") * 500, "label": ["anger", "neutral", "surprise", "neutral"] * 500})
    X = np.random.default_rng(0).normal(size=(len(pieces), 2))
    X += np.column_stack(
        [pieces["label"].map({"anger": -2, "neutral": 0, "surprise": 2}), 9 * (pieces["corpus"] == "b")]
    )
    fit = discriminant(X, pieces, piece_weights(pieces, {"a": 1, "b": 1}), shrinkage=0.01)
    by_class, by_corpus, _ = fit[:, 2] - fit[:, 1]  # surprise against neutral
    assert by_class == pytest.approx(2, abs=0.2) and by_corpus == pytest.approx(0, abs=0.03)


def test_in_one_corpus_the_head_is_scikit_learns_discriminant():
    pieces = pd.DataFrame({"corpus": "a", "label": list(PLACES) * 30})
    random = np.random.default_rng(0)
    X = random.normal(size=(len(pieces), 5)) + one_hot(pieces["label"]) @ random.normal(size=(7, 5))
    fit = discriminant(X, pieces, piece_weights(pieces, {"a": 1}), shrinkage=1e-6)
    theirs = LinearDiscriminantAnalysis("lsqr").fit(X, pieces["label"]).predict_proba(X)
    np.testing.assert_allclose(np.exp(log_softmax(X @ fit[:-1] + fit[-1])), theirs, atol=1e-4)


def test_every_row_of_a_mono_call_has_its_own_scores(ravdess):
    names = ["01-01-01-01-01", "01-01-02-01-02", "01-01-02-01-01", "05-02-01-01-02", "01-01-01-02-01", "01-01-02-02-02"]
    turns = [without_pauses(AudioFile(str(next(ravdess.glob(f"*/03-01-{name}.*")))).read()) for name in names]
    call = np.concatenate([np.pad(0.05 * turn / turn.std(), (0, round(0.7 * RATE))) for turn in turns])
    results = ememe.load().predict(call, rate=RATE)
    assert len({result["scores"]["anger"] for result in results}) == len(results) >= len(turns)
    start = sum(len(turn) / RATE + 0.7 for turn in turns[:3])
    assert [result["start"] for result in results if result["label"] == "anger"] == pytest.approx([start], abs=0.3)


def test_ready_is_small_and_finds_episodes_without_a_network(emodb_wavs, tmp_path):
    assert sum(path.stat().st_size for path in READY.rglob("*") if path.is_file()) < 15e6
    sad, cross = (AudioFile(str(emodb_wavs[0].with_name(name))).read() for name in ("08b02Tc.wav", "08b03Wd.wav"))
    soundfile.write(tmp_path / "talk.wav", np.concatenate([sad, cross]), RATE)
    bare = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "no hub")}
    lines = run(*EMEME, "predict", tmp_path / "talk.wav", env=bare).stdout.splitlines()
    first, *others, last = map(json.loads, lines)
    assert (first["label"], last["label"]) == ("sadness", "anger")
    first_aroused = next(result for result in (first, *others, last) if result["values"]["arousal"] > 0)
    assert first_aroused["start"] == pytest.approx(len(sad) / RATE, abs=0.5)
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
