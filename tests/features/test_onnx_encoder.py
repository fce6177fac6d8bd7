"""Whisper on ONNX Runtime: precision, the cache, a model's own copy, and what a process needs for it."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import helper

from ememe import EmemeError, pretrained
from ememe.features.clips import Clips
from ememe.features.encoders.encoder import Encoder
from ememe.features.encoders.networks import load_network
from ememe.features.encoders.onnx_network import GRAPH_FILE, INPUT, OUTPUT, WEIGHTS_FILE, OnnxFiles, OnnxNetwork
from ememe.features.encoders.whisper_graph import quantize
from tests.helpers import ENVIRONMENT, RATE, ROOT, need_hub, need_program, run, small_encoder, speech

SOUND = speech("joy", pause=0.1)
CLIPS = Clips.of(SOUND)
HEAVY = ["torch", "torchaudio", "transformers", "numba"]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EMEME_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("EMEME_DEVICE", "cpu")
    load_network.cache_clear()
    return tmp_path / "cache"


@pytest.fixture
def encoder(tmp_path):
    return Encoder.parse(small_encoder("Whisper", tmp_path / "encoder"))


def in_new_process(code, tmp_path, without=(), **variables):
    """Run `code`, which may use `Encoder` and `clips`, where the modules `without` cannot be imported."""
    np.save(tmp_path / "sound.npy", np.resize(SOUND, 20 * RATE))
    start = f"""
import os, sys
sys.modules.update(dict.fromkeys({list(without)}))
import numpy as np
from pathlib import Path
from ememe.features.encoders.encoder import Encoder
from ememe.features.clips import Clips
clips = Clips(np.load("sound.npy"), np.zeros(4, int), np.array([1, 9001, 50000, 320000]))
"""
    own = {"PYTHONPATH": str(ROOT), "EMEME_CACHE": str(tmp_path / "cache"), "EMEME_DEVICE": ""}
    line = [sys.executable, "-c", start + code]
    done = subprocess.run(line, env=ENVIRONMENT | own | variables, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_precision_is_a_setting_and_auto_follows_the_device(encoder, monkeypatch, tmp_path):
    exact = encoder.configured({"encoder.precision": "float32"})
    assert (encoder.spec()["precision"], encoder.variant) == ("int8", "")
    assert (exact.spec()["precision"], exact.variant) == ("float32", "float32")
    assert not np.array_equal(exact.vectors(CLIPS), encoder.vectors(CLIPS))
    format_1 = encoder.restored({"version": 1}, tmp_path)
    assert not np.array_equal(format_1.vectors(CLIPS), exact.vectors(CLIPS))  # it keeps the recording's own level
    np.testing.assert_array_equal(format_1.vectors(CLIPS.at_level(-23)), exact.vectors(CLIPS))

    spec, rounded = encoder.spec(), encoder.vectors(CLIPS)
    monkeypatch.setenv("EMEME_DEVICE", "cuda")
    load_network.cache_clear()
    assert encoder.spec() == exact.spec()
    np.testing.assert_array_equal(encoder.restored(spec, None).vectors(CLIPS), rounded)


def test_a_gpu_is_expected_where_its_driver_is_and_it_is_not_hidden(monkeypatch, tmp_path):
    monkeypatch.delenv("EMEME_DEVICE")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(pretrained, "_GPU_FILES", [tmp_path / "driver"])
    assert not pretrained.expects_gpu()
    (tmp_path / "driver").touch()
    assert pretrained.expects_gpu()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert not pretrained.expects_gpu()


def test_no_two_neighbouring_products_can_saturate_16_bits():
    random = np.random.default_rng(0)
    weight = np.vstack([random.normal(size=(2000, 9)), np.ones(9), -np.ones(9), np.zeros(9)]).astype(np.float32)
    integers, scales = quantize(weight)
    assert (np.abs(integers * scales[:, None] - weight) <= 0.501 * scales[:, None]).all()
    pairs = integers[:, :8].astype(int).reshape(-1, 4, 2)
    assert 255 * pairs.clip(min=0).sum(axis=2).max() <= 32767
    assert 255 * pairs.clip(max=0).sum(axis=2).min() >= -32768


def test_jobs_share_one_built_network_and_a_damaged_one_is_built_again(encoder, cache):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(Encoder.prepare, [encoder] * 4))
    (built,) = (cache / "encoders").iterdir()
    weights = (built / WEIGHTS_FILE).read_bytes()
    (built / WEIGHTS_FILE).write_bytes(bytes(len(weights)))
    wanted = encoder.vectors(CLIPS)
    assert (built / WEIGHTS_FILE).read_bytes() == weights

    in_job = encoder.restored(encoder.spec(), None)
    shutil.rmtree(encoder.source)
    load_network.cache_clear()
    np.testing.assert_array_equal(in_job.vectors(CLIPS), wanted)


def test_it_is_built_without_torch_and_with_nowhere_to_write(encoder, tmp_path):
    code = f"np.save('rows.npy', Encoder({encoder.source!r}).vectors(clips))"
    in_new_process(code, tmp_path, HEAVY, EMEME_CACHE=str(tmp_path / "sound.npy" / "cache"))
    wanted = encoder.vectors(Clips.of(np.resize(SOUND, 50000)))
    np.testing.assert_array_equal(np.load(tmp_path / "rows.npy")[2], wanted[0])


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_an_exported_network_needs_only_onnx_runtime(encoder, precision, tmp_path, cache):
    encoder = encoder.configured({"encoder.precision": precision})
    spec, wanted = encoder.spec(), encoder.vectors(Clips.of(np.resize(SOUND, 50000)))
    encoder.export(tmp_path / "first")
    shutil.rmtree(encoder.source)
    shutil.rmtree(cache)
    encoder.restored(spec, tmp_path / "first").export(tmp_path / "final")
    code = f"""
np.save("rows.npy", Encoder("lab/unknown").restored({spec!r}, Path("final")).vectors(clips))
print(os.environ["ORT_DISABLE_TELEMETRY"])
"""
    said = in_new_process(code, tmp_path, [*HEAVY, "onnx", "huggingface_hub", "safetensors"])
    np.testing.assert_array_equal(np.load(tmp_path / "rows.npy")[2], wanted[0])
    assert said == "1\n"


@pytest.mark.parametrize("name", [GRAPH_FILE, WEIGHTS_FILE, "encoder.json"])
def test_a_damaged_copy_is_refused(encoder, name, tmp_path):
    encoder.export(tmp_path / "final")
    (path,) = (tmp_path / "final").rglob(name)
    path.write_bytes(path.read_bytes()[:-9] + bytes(9))
    with pytest.raises(EmemeError, match="encoder is damaged"):
        encoder.restored(encoder.spec(), tmp_path / "final").vectors(CLIPS)


def graph_that_reads(location, place):
    """A graph whose output is the 1,000 numbers of a file."""
    tensor = onnx.TensorProto(name="read", data_type=onnx.TensorProto.FLOAT, dims=[1000], raw_data=b"")
    onnx.external_data_helper.set_external_data(tensor, location, 0, 4000)
    tensor.ClearField("raw_data")
    output = helper.make_tensor_value_info(OUTPUT, onnx.TensorProto.FLOAT, [1000])
    samples = helper.make_tensor_value_info(INPUT, onnx.TensorProto.FLOAT, [1000])
    nodes, constants = [helper.make_node("Add", ["read", INPUT], [OUTPUT])], []
    if place == "initializer":
        constants = [tensor]
    elif place == "constant":
        nodes.insert(0, helper.make_node("Constant", [], ["read"], value=tensor))
    else:
        inner = helper.make_tensor_value_info("inner", onnx.TensorProto.FLOAT, [1000])
        branch = helper.make_graph([helper.make_node("Add", ["read", INPUT], ["inner"])], "b", [], [inner], [tensor])
        constants = [onnx.numpy_helper.from_array(np.array(True), "yes")]
        nodes = [helper.make_node("If", ["yes"], [OUTPUT], then_branch=branch, else_branch=branch)]
    graph = helper.make_graph(nodes, "g", [samples], [output], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9).SerializeToString()


@pytest.mark.parametrize("place", ["initializer", "constant", "branch"])
def test_a_graph_cannot_read_other_files(place, tmp_path, monkeypatch):
    numbers = np.arange(1000, dtype=np.float32)
    silence = np.zeros(1000, np.float32)
    weights = memoryview(numbers.tobytes())
    own = OnnxNetwork(OnnxFiles(graph_that_reads(WEIGHTS_FILE, "initializer"), weights), "model")
    np.testing.assert_array_equal(own.moments(silence), numbers)

    numbers.tofile(tmp_path / "other")
    monkeypatch.chdir(tmp_path)
    for location in ("other", str(tmp_path / "other"), f"../{tmp_path.name}/other", f"../..{tmp_path}/other"):
        with pytest.raises(EmemeError, match="refuses the network"):
            OnnxNetwork(OnnxFiles(graph_that_reads(location, place), weights), "model").moments(silence)


def test_values_do_not_depend_on_threads_and_one_means_one(tmp_path):
    need_hub()
    code = """
import hashlib, json, psutil
rows = Encoder("openai/whisper-tiny", 2, "int8").vectors(clips)
print(json.dumps([hashlib.sha256(rows).hexdigest(), psutil.Process().num_threads()]))
"""
    runs = [json.loads(in_new_process(code, tmp_path, OMP_NUM_THREADS=count)) for count in ("1", "2", "5")]
    digests, threads = zip(*runs)
    assert len(set(digests)) == 1
    assert threads[0] == 1 < threads[2]


def test_values_are_the_same_without_vnni(tmp_path):
    """Valgrind's processor has AVX2 but no VNNI. Weights that use all 8 bits move these values by 8 % there."""
    need_hub()
    encoder = Encoder("openai/whisper-tiny", 2, "int8")
    encoder.export(tmp_path)
    np.save(tmp_path / "second.npy", SOUND[:RATE])
    code = """
import pathlib, numpy as np
from ememe.features.encoders.onnx_network import OnnxFiles, OnnxNetwork
network = OnnxNetwork(OnnxFiles.read(next(pathlib.Path("encoders").iterdir())), "tiny")
np.save("means.npy", network.moments(np.load("second.npy"))[:, 0])
"""
    variables = {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
    run(need_program("valgrind"), "--tool=none", sys.executable, "-c", code, cwd=tmp_path, env=variables)
    means = (
        encoder.restored(encoder.spec() | {"level": None}, None).vectors(Clips.of(SOUND[:RATE])).reshape(3, 2, -1)[:, 0]
    )
    assert np.linalg.norm(np.load(tmp_path / "means.npy") - means) < 0.01 * np.linalg.norm(means)


def test_what_needs_torch_says_so_in_one_line(tmp_path):
    small_encoder("Wav2Vec2", tmp_path / "encoder")
    code = """
from ememe import EmemeError
from ememe.segmenters.alignment import load_aligner
for work in (load_aligner, lambda s: Encoder(s).prepare(), lambda s: Encoder(s).vectors(clips)):
    try:
        work("encoder")
    except EmemeError as error:
        print(error)
"""
    lines = in_new_process(code, tmp_path, HEAVY).splitlines()
    assert len(lines) == 3
    assert all("needs torch" in line and "[recipes]" in line for line in lines)
