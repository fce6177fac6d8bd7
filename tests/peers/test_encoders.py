import numpy as np
import pytest
import torch

import ememe
from ememe.pretrained.encoders import load_encoder
from ememe.pretrained.hub import from_pretrained
from ememe.pretrained.spec import describe
from tests.helpers import RATE, need_hub, small_encoder, speech


def test_whisper_states_equal_those_of_transformers():
    need_hub()
    samples = np.resize(speech("joy", "anger"), 30 * RATE)  # the one length that transformers takes
    features = from_pretrained("AutoFeatureExtractor", "openai/whisper-tiny")(
        samples, sampling_rate=RATE, return_tensors="pt"
    )
    with torch.inference_mode():
        theirs = from_pretrained("AutoModel", "openai/whisper-tiny").encoder(
            features.input_features, output_hidden_states=True
        )
        spec = describe("openai/whisper-tiny", None, "float32")
        ours = list(load_encoder("openai/whisper-tiny", spec).network.states(samples))
    for mine, wanted in zip(ours, theirs.hidden_states, strict=True):
        assert (mine - wanted[0]).norm() < 1e-3 * wanted.norm()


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
    whole, cut = (ememe.extract(speech("joy"), name, RATE) for name in (encoder, f"{encoder}@1+is09"))
    assert cut.shape == (1, 2 * 2 * 32 + 384)
    np.testing.assert_allclose(cut.iloc[0, :128], whole.iloc[0, :128], atol=1e-5)
    with pytest.raises(ememe.EmemeError, match="layers 1 to 2"):
        ememe.extract(speech("joy"), f"{encoder}@3", RATE)


def test_pickled_weights_and_custom_code_are_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "mine", "auto_map": {"AutoModel": "mine.Model"}}')
    with pytest.raises(ememe.EmemeError, match="no model.safetensors"):
        ememe.extract(speech("joy"), f"hf:{tmp_path}", RATE)
    (tmp_path / "model.safetensors").write_bytes(b"")
    with pytest.raises(ememe.EmemeError, match="is a mine model"):
        ememe.extract(speech("joy"), f"hf:{tmp_path}", RATE)
