"""A pretrained model's files as they really come: in a partly filled cache, in shards, damaged, or pickled."""

import json
import os
import shutil
from fnmatch import fnmatch
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from ememe import EmemeError
from ememe.features.clips import Clips
from ememe.features.encoders.encoder import Encoder
from ememe.pretrained import model_folder
from ememe.segmenters.alignment import Aligner, fetch_aligner
from ememe.segmenters.whisper_model import fetch_transcriber
from tests.helpers import small_encoder, speech

CLIPS = Clips.of(speech("joy", pause=0.1))
NAME = "lab/encoder"
FIRST = "1" * 40
SECOND = "2" * 40
WORD_FILES = ["added_tokens.json", "vocab.json", "merges.txt", "generation_config.json"]


class Hub:
    """Stands in for the client's download, with a folder for each commit."""

    def __init__(self, home):
        self.home = home
        self.repository = home / "cache" / "models--lab--encoder"
        self.main = FIRST
        self.is_online = True
        self.calls = 0

    def commit(self, revision):
        return self.home / "commits" / revision

    def snapshot(self, revision):
        return self.repository / "snapshots" / revision

    def download(self, name, revision, allow_patterns):
        self.calls += 1
        snapshot = self.snapshot(revision or self.main)
        if not self.is_online:
            if snapshot.is_dir():  # as version 1.0 of the client does, however little is in it
                return str(snapshot)
            raise ConnectionError("no network")
        snapshot.mkdir(parents=True, exist_ok=True)
        for path in self.commit(snapshot.name).iterdir():
            if any(fnmatch(path.name, pattern) for pattern in allow_patterns) and not (snapshot / path.name).exists():
                shutil.copyfile(path, snapshot / path.name)
        if revision is None:
            (self.repository / "refs").mkdir(exist_ok=True)
            (self.repository / "refs" / "main").write_text(self.main)
        return str(snapshot)


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    hub = Hub(tmp_path / "hub")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(hub.repository.parent))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", hub.download)
    monkeypatch.setenv("EMEME_CACHE", str(tmp_path / "cache"))
    return hub


@pytest.fixture(params=["Whisper", "Wav2Vec2"])
def folder(request, hub):
    small_encoder(request.param, hub.commit(FIRST))
    return hub.commit(FIRST)


def vectors(source):
    return Encoder(str(source)).vectors(CLIPS)


def edit_weights(folder, edit):
    weights = load_file(folder / "model.safetensors")
    edit(weights)
    save_file(weights, folder / "new", {"format": "pt"})
    (folder / "new").replace(folder / "model.safetensors")


def make_shards(folder, names=("model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors")):
    weights = load_file(folder / "model.safetensors")
    places = {key: names[number % 2] for number, key in enumerate(weights)}
    for name in names:
        save_file({key: weights[key] for key in weights if places[key] == name}, folder / name, {"format": "pt"})
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": places}))
    (folder / "model.safetensors").unlink()


def make_pickled(folder):
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


@pytest.mark.parametrize(
    "lost",
    [
        "config.json",
        "preprocessor_config.json",
        "model.safetensors.index.json",
        "model-00002-of-00002.safetensors",
        *WORD_FILES,
    ],
)
def test_a_partly_filled_cache_is_refused_offline_and_completed_at_its_own_revision(hub, lost):
    small_encoder("Wav2Vec2", hub.commit(FIRST))
    make_shards(hub.commit(FIRST))
    for name in ["tokenizer_config.json", *WORD_FILES]:
        (hub.commit(FIRST) / name).write_text("{}")
    assert fetch_transcriber(NAME) == fetch_aligner(NAME) == model_folder(NAME) == hub.snapshot(FIRST)
    assert hub.calls == 1

    (hub.snapshot(FIRST) / lost).unlink()
    hub.main = SECOND
    hub.is_online = False
    with pytest.raises(EmemeError, match="has no"):
        fetch_transcriber(NAME)
    hub.is_online = True
    assert (fetch_transcriber(NAME) / lost).is_file()


def test_a_folder_without_a_tokenizer_or_a_shard_is_refused(folder):
    with pytest.raises(EmemeError, match="no tokenizer_config.json, no vocab.json"):
        Aligner(str(folder))
    make_shards(folder)
    (folder / "model-00001-of-00002.safetensors").unlink()
    with pytest.raises(EmemeError, match="no model-00001"):
        vectors(folder)


def test_a_model_gets_its_recorded_revision_after_the_hub_has_moved_on(hub, folder):
    spec = Encoder(NAME).spec()
    assert spec["revision"] == FIRST
    shutil.copytree(folder, hub.commit(SECOND))
    edit_weights(hub.commit(SECOND), lambda weights: [values.mul_(2) for values in weights.values()])
    hub.main = SECOND
    shutil.rmtree(hub.repository)
    assert Encoder(NAME).spec()["revision"] == SECOND

    restored = Encoder(NAME).restored(spec, hub.home)
    hub.is_online = False
    with pytest.raises(EmemeError, match="could not be fetched"):
        restored.vectors(CLIPS)
    hub.is_online = True
    np.testing.assert_array_equal(restored.vectors(CLIPS), vectors(folder))
    assert not np.allclose(vectors(NAME), vectors(folder))


def test_missing_misshapen_and_truncated_weights_are_errors(folder):
    key = "encoder.layers.1.final_layer_norm.weight"
    edit_weights(folder, lambda weights: weights.update({key: torch.ones(7)}))
    with pytest.raises(EmemeError, match="layers.1.final_layer_norm.weight"):
        vectors(folder)
    edit_weights(folder, lambda weights: weights.pop(key))
    with pytest.raises(EmemeError, match="missing.*layers.1.final_layer_norm.weight"):
        vectors(folder)
    os.truncate(folder / "model.safetensors", 20_000)
    with pytest.raises(EmemeError, match="download"):
        vectors(folder)


def test_the_weight_that_only_training_reads_may_be_missing_but_an_aligners_head_may_not(tmp_path):
    small_encoder("Wav2Vec2", tmp_path)
    wanted = vectors(tmp_path)
    edit_weights(tmp_path, lambda weights: weights.pop("masked_spec_embed"))
    np.testing.assert_array_equal(vectors(tmp_path), wanted)
    (tmp_path / "vocab.json").write_text('{"<pad>": 0, "|": 1, "A": 2}')
    transformers.Wav2Vec2CTCTokenizer(tmp_path / "vocab.json").save_pretrained(tmp_path)
    with pytest.raises(EmemeError, match="lm_head"):
        Aligner(str(tmp_path))


@pytest.mark.parametrize("convert", [make_pickled, make_shards])
def test_pickled_and_sharded_weights_give_the_same_values_and_export_without_pickles(hub, folder, convert, tmp_path):
    wanted = vectors(folder)
    convert(folder)
    encoder = Encoder(NAME)
    np.testing.assert_array_equal(encoder.vectors(CLIPS), wanted)
    spec = encoder.spec()
    encoder.export(tmp_path / "final")
    assert not list((tmp_path / "final").rglob("*.bin"))
    shutil.rmtree(hub.home)
    shutil.rmtree(tmp_path / "cache", ignore_errors=True)
    hub.is_online = False
    np.testing.assert_array_equal(encoder.restored(spec, tmp_path / "final").vectors(CLIPS), wanted)


class Touching:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_pickle_runs_nothing(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    (folder / "model.safetensors").unlink()
    torch.save({"weight": Touching(tmp_path / "ran")}, folder / "pytorch_model.bin")
    with pytest.raises(EmemeError, match="more than tensors"):
        vectors(folder)
    with pytest.raises(EmemeError, match="more than tensors"):
        Encoder(str(folder)).export(tmp_path / "final")
    assert not (tmp_path / "ran").exists()


def test_weights_in_torchs_old_format_are_refused_by_that_name(folder):
    torch.save(
        load_file(folder / "model.safetensors"), folder / "pytorch_model.bin", _use_new_zipfile_serialization=False
    )
    (folder / "model.safetensors").unlink()
    with pytest.raises(EmemeError, match="torch before 1.6"):
        vectors(folder)
