import shutil

import huggingface_hub
import numpy as np
import pytest

from ememe.errors import EmemeError
from ememe.features import meaning
from ememe.features.featurizer import Features
from ememe.features.meaning import ENCODER, REVISION, Meaning
from ememe.models.linear import Linear
from ememe.recognition.classifier import Classifier
from tests.helpers import need_hub

TEXTS = ["I can't STAND this any longer!", "Сколько можно звонить?", "", "太好了 😀", "Schön, dass du da bist.", "hm"]


@pytest.fixture(scope="module")
def reference():
    """The tokenizer of transformers, and its model's last states for some tokens."""
    need_hub()
    import torch
    import transformers

    model = transformers.AutoModel.from_pretrained(ENCODER, revision=REVISION).eval()

    def states(tokens):
        return model(torch.tensor([tokens])).last_hidden_state[0].detach().numpy()

    return transformers.AutoTokenizer.from_pretrained(ENCODER, revision=REVISION), states


def test_vectors_are_those_of_transformers_with_mean_pooling(reference):
    tokenizer, states = reference
    wanted = [states(tokenizer(text).input_ids).mean(axis=0) for text in TEXTS]
    found = Meaning().vectors(TEXTS)
    np.testing.assert_allclose(found, wanted, atol=1e-5)
    assert found.dtype == np.float32 and np.array_equal(found[1:2], Meaning().vectors(TEXTS[1:2]))
    assert Meaning().vectors([]).shape == (0, 384)


def test_all_of_a_text_counts_that_is_longer_than_the_encoder_has_positions(reference):
    tokenizer, states = reference
    text = "The parcel came on Monday. " * 70 + "I am furious about it! " * 20
    start, *tokens, end = tokenizer(text).input_ids
    assert len(tokens) > 512
    pieces = [states([start, *tokens[first : first + 126], end]) for first in range(0, len(tokens), 126)]
    np.testing.assert_allclose(Meaning().vectors([text])[0], np.vstack(pieces).mean(axis=0), atol=1e-5)


def test_features_of_another_encoder_are_refused():
    with pytest.raises(EmemeError, match="learned from features with .*0000.* train it again"):
        Meaning().restored(Meaning().spec() | {"revision": "0000"}, None)


def test_a_changed_or_missing_file_is_refused(tmp_path, monkeypatch):
    need_hub()
    whole = meaning._verified_file("tokenizer.json")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(EmemeError, match="could not be fetched"):
        meaning._verified_file("tokenizer.json")
    copy = tmp_path.joinpath(*whole.parts[-4:])
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(whole, copy)
    assert meaning._verified_file("tokenizer.json") == copy
    copy.write_text("{}")
    with pytest.raises(EmemeError, match="is damaged, or another encoder's"):
        meaning._verified_file("tokenizer.json")


@pytest.mark.parametrize("norm", ["train", "speaker"])
def test_a_few_textual_columns_count_beside_thousands_of_acoustic_ones(norm):
    random = np.random.default_rng(0)
    labels = np.arange(1200) % 2
    matrix = random.normal(size=(len(labels), 4020)).astype(np.float32)
    matrix[:, -20:] += 0.5 * labels[:, None]  # at best, 87 % can be told

    def features(rows):
        unused = np.zeros(len(labels))[rows]
        return Features(matrix[rows].copy(), unused, unused, unused, np.arange(len(labels))[rows] // 50)

    def accuracy(textual_width):
        classifier = Classifier(Linear(), None, norm, textual_width=textual_width)
        classifier.fit(features(slice(200)), labels[:200].astype(str), [])
        scores = classifier.log_probabilities(features(slice(200, None)), is_test_set=True)
        return np.mean(scores.argmax(axis=1) == labels[200:])

    assert accuracy(textual_width=0) < 0.7 and accuracy(textual_width=20) > 0.8
