"""What an encoder's spec records, and that a model gets the encoder that it was trained with."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from ememe import EmemeError
from ememe.features.clips import Clips
from ememe.features.encoders import spec
from ememe.features.encoders.encoder import Encoder
from tests.helpers import run, small_encoder, speech

CLIPS = Clips.of(speech("joy", pause=0.1))


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EMEME_CACHE", str(tmp_path / "cache"))


@pytest.fixture(params=["Whisper", "Wav2Vec2"])
def folder(request, tmp_path):
    small_encoder(request.param, tmp_path / "encoder")
    return tmp_path / "encoder"


def change_weights(folder):
    """Keeps the file's size and its time of modification."""
    path = folder / "model.safetensors"
    before = path.stat()
    save_file({name: 1.5 * values for name, values in load_file(path).items()}, path, {"format": "pt"})
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def change_json(path, **values):
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


CHANGES = {
    "model.safetensors": change_weights,
    "config.json": lambda folder: change_json(folder / "config.json", layer_norm_eps=0.1),
    "preprocessor_config.json": lambda folder: change_json(folder / "preprocessor_config.json", do_normalize=False),
}


@pytest.mark.parametrize("changed", CHANGES)
def test_other_files_under_the_same_name_change_the_spec_and_are_refused_by_a_model(folder, changed):
    encoder = Encoder(str(folder))
    spec = encoder.spec()
    CHANGES[changed](folder)
    assert encoder.spec() != spec
    with pytest.raises(EmemeError, match=f"{changed} changed"):
        encoder.restored(spec, None).vectors(CLIPS)


def test_the_spec_survives_json_and_a_move_and_needs_no_files_once_restored(folder, tmp_path):
    spec = json.loads(json.dumps(Encoder(str(folder)).spec()))
    moved = Encoder(str(shutil.move(folder, tmp_path / "moved")))
    assert moved.spec() == spec != Encoder(moved.source, 1).spec()
    np.testing.assert_array_equal(moved.restored(spec, None).vectors(CLIPS), moved.vectors(CLIPS))
    gone = Encoder(str(folder)).restored(spec, tmp_path)
    assert gone.spec() == spec
    assert gone.columns() == moved.columns()


def test_versions_of_the_spec(folder):
    encoder = Encoder(str(folder))
    assert encoder.restored({"version": 1}, folder).spec() == encoder.spec() | {"precision": "float32", "level": None}
    with pytest.raises(EmemeError, match="version 99"):
        encoder.restored(encoder.spec() | {"version": 99}, None)


def test_a_digest_is_remembered_between_processes_until_the_file_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(spec, "SETTLED_SECONDS", -1)
    monkeypatch.setattr(spec, "SMALL_FILE_BYTES", 0)
    path = tmp_path / "weights"
    path.write_bytes(b"abc")
    digest = spec.file_digest(path)
    assert digest.startswith("ba7816bf8f01cfea")
    spec._remembered_digest.cache_clear()
    with monkeypatch.context() as patch:
        patch.setattr(spec, "content_digest", None)
        assert spec.file_digest(path) == digest
    path.write_bytes(b"abcd")
    assert spec.file_digest(path) != digest


def test_a_spec_imports_nothing_heavy(tmp_path):
    small_encoder("Wav2Vec2", tmp_path)
    code = f"import sys, ememe.features.encoders.encoder as e; e.Encoder({str(tmp_path)!r}).spec(); print(*sys.modules)"
    loaded = run(sys.executable, "-c", code, cwd=Path(__file__).parents[2]).said.split()
    assert not {"torch", "transformers", "onnx", "onnxruntime", "numba"} & set(loaded)


def test_a_licence_is_named_only_where_the_models_card_was_read():
    wanted = {
        "openai/whisper-base": "Apache-2.0",
        "openai/whisper-large-v3-turbo": "MIT",
        "openai/whisper-future": "see the encoder's own card",
    }
    for source, licence in wanted.items():
        assert Encoder(source).licences() == {source: licence}
