"""Encoders' values against transformers', and what holds for every encoder."""

import numpy as np
import pytest
import torch
import transformers

import ememe
from ememe.features.clips import Clips
from ememe.features.encoders import networks
from ememe.features.encoders.encoder import Encoder
from ememe.features.encoders.spec import WAVEFORM_MODELS, describe
from ememe.features.encoders.torch_networks import WhisperNetwork
from ememe.features.encoders.whisper_graph import build_whisper
from ememe.features.encoders.whisper_weights import WhisperWeights
from ememe.pretrained import model_folder
from tests.helpers import RATE, need_hub, small_encoder, speech

TINY = "openai/whisper-tiny"
SOUND = speech("joy", pause=0.1)


def features(source, samples, depth=None, precision="float32"):
    encoder = Encoder(str(source), depth, precision)
    as_recorded = encoder.restored(encoder.spec() | {"level": None}, None)  # as transformers takes it
    return as_recorded.vectors(Clips.of(samples))[0]


def pooled(states):
    return torch.cat([torch.cat([state[0].mean(0), state[0].std(0, correction=0)]) for state in states]).numpy()


def distance(ours, theirs):
    return np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)


def test_whisper_equals_the_forward_pass_of_transformers():
    need_hub()
    samples = np.resize(SOUND, 6 * RATE)
    theirs = transformers.WhisperModel.from_pretrained(model_folder(TINY)).encoder
    theirs.config.max_source_positions = 300  # it takes only the length that its positions have
    theirs.embed_positions = torch.nn.Embedding.from_pretrained(theirs.embed_positions.weight[:300])
    extractor = transformers.WhisperFeatureExtractor(chunk_length=6)
    with torch.inference_mode():
        log_mel = extractor(samples, sampling_rate=RATE, return_tensors="pt").input_features
        wanted = pooled(theirs(log_mel, output_hidden_states=True).hidden_states)
    assert distance(features(TINY, samples), wanted) < 1e-4
    assert 1e-3 < distance(features(TINY, samples, precision="int8"), wanted) < 0.05


@pytest.mark.parametrize("depth", [2, None])
def test_whisper_on_torch_equals_the_graph(depth, monkeypatch):
    need_hub()
    clips = [SOUND[4000 : 4000 + length] for length in (1, 800, 959, 960, 1121, 20001)]
    wanted = [features(TINY, clip, depth) for clip in clips]
    monkeypatch.setattr(networks, "uses_gpu", lambda: True)
    network = networks.load_network.__wrapped__(TINY, describe(TINY, depth, "float32"), None)
    assert isinstance(network, WhisperNetwork)
    monkeypatch.setattr("ememe.features.encoders.encoder.load_network", lambda *_: network)
    for clip, row in zip(clips, wanted):
        assert distance(features(TINY, clip, depth), row) < 1e-4


def test_weights_from_torch_build_the_same_int8_files(tmp_path):
    small_encoder("Whisper", tmp_path)
    spec = describe(str(tmp_path), None, "int8")
    stored = WhisperWeights(tmp_path, spec)
    network = WhisperNetwork(stored, spec.config, spec.depth)
    from_torch = {name: tensor.cpu().numpy() for name, tensor in network.encoder.state_dict().items()}
    assert build_whisper(from_torch, spec.config, 2, "int8") == build_whisper(stored, spec.config, 2, "int8")


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_whisper_of_half_precision_128_bands_and_few_positions(dtype, tmp_path):
    sizes = {"d_model": 16, "encoder_layers": 1, "encoder_attention_heads": 2, "encoder_ffn_dim": 33}
    sizes |= {"decoder_layers": 0, "num_mel_bins": 128, "max_source_positions": 50, "init_std": 0.2}
    model = transformers.WhisperModel(transformers.WhisperConfig(**sizes)).to(dtype).eval()
    model.save_pretrained(tmp_path)
    second = SOUND[:RATE]
    extractor = transformers.WhisperFeatureExtractor(feature_size=128, chunk_length=1)
    with torch.inference_mode():
        log_mel = extractor(second, sampling_rate=RATE, return_tensors="pt").input_features
        wanted = pooled(model.float().encoder(log_mel, output_hidden_states=True).hidden_states)
    assert distance(features(tmp_path, np.tile(second, 3)), wanted) < 1e-4
    assert distance(features(tmp_path, second, precision="int8"), wanted) < 0.05


@pytest.mark.parametrize("stable", [False, True])
@pytest.mark.parametrize("kind", WAVEFORM_MODELS)
def test_states_are_the_outputs_of_the_layers_with_no_closing_norm(kind, stable, tmp_path):
    sizes = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 32, "conv_dim": [16] * 7}
    config = transformers.AutoConfig.for_model(kind, num_hidden_layers=3, do_stable_layer_norm=stable, **sizes)
    model = transformers.AutoModel.from_config(config).eval()
    model.save_pretrained(tmp_path)
    transformers.Wav2Vec2FeatureExtractor(do_normalize=False).save_pretrained(tmp_path)
    with torch.inference_mode():  # all versions agree on the states before the last
        wanted = pooled(model(torch.from_numpy(SOUND)[None].float(), output_hidden_states=True).hidden_states[:3])
    np.testing.assert_allclose(features(tmp_path, SOUND, depth=2), wanted, atol=1e-5)
    np.testing.assert_allclose(features(tmp_path, SOUND)[: len(wanted)], wanted, atol=1e-5)


@pytest.fixture(scope="module", params=["Whisper", "Wav2Vec2", "Hubert", "WavLM"])
def encoder(request, tmp_path_factory):
    return small_encoder(request.param, tmp_path_factory.mktemp("encoder"))


def test_any_length_works_and_no_unit_depends_on_another(encoder):
    sound = speech("joy")
    clips = [sound[12000:12001], sound[12000:12160], sound, np.resize(sound, 70 * RATE), np.zeros(RATE)]
    together = ememe.extract(clips, encoder, RATE)
    assert together.shape == (5, 3 * 2 * 32)
    assert np.isfinite(together.to_numpy()).all()
    for clip, row in zip(clips[:3], together.to_numpy()):
        np.testing.assert_allclose(ememe.extract(clip, encoder, RATE).iloc[0], row, atol=1e-6)


def test_a_cut_encoder_gives_the_first_layers_and_fuses(encoder):
    whole = ememe.extract(SOUND, encoder, RATE)
    cut = ememe.extract(SOUND, f"{encoder}@1+is09", RATE)
    assert cut.shape == (1, 2 * 2 * 32 + 384)
    np.testing.assert_allclose(cut.iloc[0, :128], whole.iloc[0, :128], atol=1e-5)
    with pytest.raises(ememe.EmemeError, match="layers 1 to 2"):
        ememe.extract(SOUND, f"{encoder}@3", RATE)


def test_a_model_with_its_own_code_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "mine", "auto_map": {"AutoModel": "mine.Model"}}')
    (tmp_path / "model.safetensors").write_bytes(b"")
    with pytest.raises(ememe.EmemeError, match="is a mine model"):
        ememe.extract(SOUND, f"hf:{tmp_path}", RATE)
