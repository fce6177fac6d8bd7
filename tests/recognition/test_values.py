import numpy as np
import pytest

import ememe
from ememe.audio import AudioArray
from ememe.evaluation.metrics import ccc
from ememe.features.featurizer import Featurizer
from ememe.models import make_model
from ememe.models.ridge import Regressor
from ememe.recipe.config import DEFAULTS
from ememe.recognition.classifier import Classifier
from ememe.recognition.recognizer import Recognizer
from ememe.recognition.storage import save
from ememe.segmenters.spans import Recording, Spans
from ememe.segmenters.units.registry import unit_named
from tests.helpers import RATE, speech

AROUSAL = {"anger": 5.0, "sadness": 1.0}
TALK = speech("sadness", "anger", "sadness", seed=100)


def trained(folder, with_classes, arousal=AROUSAL):
    emotions = ["anger", "sadness"] * 12
    audio = AudioArray(speech(*emotions), RATE)
    times = unit_named("vad").find_spans(Recording(audio), 0, len(audio) / RATE, DEFAULTS)
    featurizer = Featurizer.named("batliner", DEFAULTS)
    ((rows, features),) = featurizer.extract(Spans.of(Recording(audio), times), False, "")
    labels = np.array(emotions)[rows]
    classifier = Classifier(make_model("linear", DEFAULTS), None, "train")
    values = {"arousal": np.array([arousal[label] for label in labels])}
    classifier.fit(features, labels if with_classes else None, [], values)
    save(Recognizer("vad", "linear", "", featurizer, classifier, DEFAULTS), folder)
    return ememe.load(folder)


@pytest.mark.parametrize("with_classes", [True, False])
def test_numbers_follow_the_speech_in_files_streams_and_episodes(tmp_path, with_classes):
    recognizer = trained(tmp_path, with_classes)
    results = recognizer.predict(TALK, rate=RATE)
    assert [result["values"]["arousal"] > 3 for result in results] == [False, True, False]
    assert [result["label"] for result in results] == (["sadness", "anger", "sadness"] if with_classes else [None] * 3)
    stream = recognizer.stream(RATE)
    assert stream.feed(TALK) + stream.close() == results

    episodes = recognizer.predict(speech("sadness", "anger", seed=7, pause=0.02, syllables=14), "episode", rate=RATE)
    assert episodes[0]["values"]["arousal"] < 3 < episodes[-1]["values"]["arousal"]
    if not with_classes:
        assert recognizer.classes == [] and episodes[0]["scores"] == {}
        with pytest.raises(ememe.EmemeError, match="numbers only"):
            recognizer.predict(TALK, rate=RATE, min_score=0.5)


@pytest.mark.parametrize("examples", [150, 900])
def test_the_regressors_outputs_vary_as_much_as_the_truth(examples):
    random = np.random.default_rng(0)
    X = random.normal(size=(examples + 2000, 20)) @ random.normal(size=(20, 200)) / 4
    truth = X[:, :2] + random.normal(size=(len(X), 2)) + [3, -1]
    known = truth[:examples].copy()
    known[::7, 1] = np.nan
    regressor = Regressor.train(X[:examples], {"a": known[:, 0], "b": known[:, 1]}, np.arange(examples) % 8)
    found = regressor.predict(X[examples:])
    assert found.std(0) == pytest.approx(truth.std(0), rel=0.15)
    assert found.mean(0) == pytest.approx([3, -1], abs=0.3)
    assert all(np.corrcoef(found[:, column], truth[examples:, column])[0, 1] > 0.6 for column in (0, 1))


def test_a_target_that_is_no_straight_line_is_followed_also_after_storing():
    X = np.random.default_rng(0).normal(size=(1000, 5))
    truth = np.exp(X[:, 0].clip(-2, 2))
    state = Regressor.train(X[:600], {"a": truth[:600]}, np.arange(600) % 8).get_state()
    assert ccc(truth[600:], Regressor.from_state(state).predict(X[600:])[:, 0]) > 0.97  # a line reaches 0.9
