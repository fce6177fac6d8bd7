"""Each effect does what its name says, and a copy depends on nothing but its unit and the seed."""

import numpy as np
import pytest

from ememe.audio import augmentation
from ememe.audio.augmentation import CODECS, EFFECTS, augment
from ememe.features.clips import Clips
from ememe.features.for_training import Copy
from ememe.models.linear import Cautious
from ememe.models.tuning import STEP, Examples, draw_batch
from tests.helpers import RATE, speech

NOISE = np.random.default_rng(0).normal(0, 0.1, RATE).astype(np.float32)


def changed(samples, effect, seed=0):
    return augment(samples, [effect], np.random.default_rng(seed))


def band_power(samples, low, high):
    return np.mean(np.abs(np.fft.rfft(samples, RATE)[low:high]) ** 2)


@pytest.mark.parametrize("effect", EFFECTS)
def test_an_effect_is_seeded_keeps_the_level_and_takes_any_unit(effect):
    copy = changed(NOISE, effect)
    assert np.array_equal(copy, changed(NOISE, effect)) and not np.array_equal(copy, NOISE)
    assert copy.dtype == np.float32 and copy.std() == pytest.approx(NOISE.std(), rel=0.02)
    for odd in (NOISE[:1], NOISE[:7], np.zeros(800, np.float32)):
        assert np.isfinite(changed(odd, effect)).all()


def test_the_telephone_keeps_its_band_and_a_room_rings_on():
    call = changed(NOISE, "telephone")
    assert band_power(call, 4300, 8000) < 1e-4 * band_power(call, 500, 3000)
    burst = np.pad(NOISE[:1600], (0, RATE))
    assert changed(burst, "room")[1700:2400].std() > 0.003


@pytest.mark.parametrize("codec", CODECS)
def test_a_codec_gives_the_speech_back_in_its_place(codec, monkeypatch):
    monkeypatch.setattr(augmentation, "CODECS", (codec,))
    samples = speech("joy", pause=0.1).astype(np.float32)
    assert 0.7 < np.corrcoef(changed(samples, "codec"), samples)[0, 1] < 0.99999


def test_a_copy_does_not_depend_on_the_units_beside_it():
    copy = Copy(effects="speed noise", number=1)
    (alone,) = copy.apply(Clips.of(NOISE))
    _, second = copy.apply(Clips.apart([NOISE[:900], NOISE]))
    (other,) = Copy(effects="speed noise", number=2).apply(Clips.of(NOISE))
    assert np.array_equal(alone, second) and not np.array_equal(alone, other)


def test_windows_keep_their_places_in_a_piece_that_is_augmented():
    piece = Clips.of(np.concatenate([np.zeros(RATE, np.float32), NOISE]))
    windows = piece.windows(np.zeros(3, int), np.array([[0, 15_000], [16_960, 32_000], [0, 32_000]]))
    quiet, loud, whole = Copy(effects="speed").apply(windows)
    assert len(whole) != 2 * RATE and np.abs(quiet).max() < 1e-3 and loud[:200].std() > 0.05


def test_each_part_of_a_spliced_crop_has_its_own_target():
    audio = [np.full(RATE, 1.0), np.full(RATE, -1.0), np.full(RATE, 9.0)]
    examples = Examples(audio, np.eye(3), np.array([1.0, 1.0, 0.0]), np.array(["a", "a", "b"]), np.zeros(3))
    batch = draw_batch(examples, 20, [], np.random.default_rng(0))
    signs = np.sign(batch.samples[:, ::STEP])
    for crop, parts, targets in zip(signs, batch.parts, examples.targets[batch.examples]):
        for steps, target in zip(parts, targets):
            assert steps.any() and np.mean(crop[steps] == target @ [1, -1, 0]) > 0.95
    assert (batch.examples[:, 0] != batch.examples[:, 1]).any()


def test_a_crop_may_change_its_speaker_but_never_its_corpus():
    examples = Examples([np.ones(RATE)] * 4, np.eye(4), np.ones(4), np.array(list("abcd")), np.array(list("xxyy")))
    firsts, seconds = draw_batch(examples, 40, [], np.random.default_rng(0)).examples.T
    assert (firsts // 2 == seconds // 2).all() and (firsts != seconds).any()


def test_a_cautious_model_is_less_sure_the_farther_an_example_lies():
    labels = np.tile(["a", "b"], 100)
    X = np.random.default_rng(0).normal(size=(200, 8)) + np.where(labels == "a", 0.5, -0.5)[:, None]
    near, far, farthest = Cautious().fit(X, labels).predict_proba(np.outer([1, 10, 1000], np.ones(8)))[:, 0]
    assert near > 0.95 > far > farthest == pytest.approx(0.5, abs=0.02)
