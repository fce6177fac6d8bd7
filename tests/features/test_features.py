import numpy as np
import pytest
from scipy import stats

import ememe
from ememe.audio import AudioArray
from ememe.features import bow
from ememe.features.clips import Clips, batches
from ememe.features.frontend import names
from ememe.features.registry import feature_set
from tests.helpers import RATE, speech

SIZES = {"mfcc": 156, "is09": 384, "batliner": 576, "emovoice": 1451}
TYPES = {"pitch": 208, "energy": 110, "duration": 4, "spectrum": 45, "cepstrum": 1053, "voicing": 19, "quality": 12}


@pytest.mark.parametrize("feats", SIZES)
def test_every_feature_is_named_and_finite(feats):
    noise = np.random.default_rng(0).normal(0, 0.1, RATE)
    clips = [speech("joy"), np.zeros(RATE), noise, noise[:400], noise[:1], np.ones(RATE), 50 * speech("joy")]
    table = ememe.extract(clips, feats, RATE)
    assert table.shape == (len(clips), SIZES[feats]) and table.columns.is_unique
    assert np.isfinite(table.to_numpy()).all()


def test_emovoice_types_are_the_papers_table_6():
    whole = ememe.extract(speech("joy"), "emovoice", RATE)
    for kind, size in TYPES.items():
        own = ememe.extract(speech("joy"), f"emovoice.{kind}", RATE)
        assert own.shape[1] == size and own.equals(whole[own.columns])


@pytest.mark.parametrize("feats", SIZES)
def test_a_unit_in_a_recording_equals_the_clip(feats):
    sound = speech("joy", "anger", "sadness")
    spans = np.array([[0.7, 1.9], [1.0, 1.03], [0.0, 4.5], [1.23, 2.47], [0.7, 1.9]])
    clips = [sound[round(start * RATE) : round(end * RATE)] for start, end in spans]
    [(numbers, together)] = batches([(AudioArray(sound, RATE), spans)])
    inside = feature_set(feats).vectors(together)
    alone = np.vstack([ememe.extract(clip, feats, RATE) for clip in clips])
    np.testing.assert_array_equal(inside, alone[numbers])


def test_functionals_equal_numpys_and_scipys():
    sound = speech("joy", pause=0.05)
    table = ememe.extract(sound, "batliner", RATE).iloc[0]
    frames = feature_set("batliner").frames(Clips.of(sound))[0]
    for name, values in zip(names.contour_names(3), frames.T.astype(float)):
        time, last = np.arange(len(values)), len(values) - 1
        slope, offset = np.polyfit(time, values, 1)
        wanted = [values.mean(), values.std(), stats.skew(values), stats.kurtosis(values, fisher=False)]
        wanted += [values.min(), values.max(), values.argmin() / last, values.argmax() / last, np.ptp(values)]
        wanted += [offset, slope, np.mean((values - offset - slope * time) ** 2)]
        np.testing.assert_allclose(table[[f"{name}.{f}" for f in names.FUNCTIONALS]], wanted, rtol=1e-3, atol=1e-6)


def pulses(f0=120.0, jitter=0.0, shimmer=0.0, hnr=None):
    """Two seconds of decaying pulses, with their true local jitter and shimmer."""
    random, count = np.random.default_rng(0), int(2 * f0)
    periods, heights = (1 + jitter * random.normal(size=count)) / f0, 1 + shimmer * random.normal(size=count)
    since = (np.arange(2 * RATE) / RATE - np.cumsum(periods)[:, None]).clip(0)
    sound = 0.2 * heights @ (np.exp(-700 * since) * np.sin(2 * np.pi * 600 * since))
    sound += 0 if hnr is None else random.normal(0, sound.std() * 10 ** (-hnr / 20), len(sound))
    local = [np.abs(np.diff(values)).mean() / values.mean() for values in (periods, heights)]
    return ememe.extract(sound, "emovoice", RATE).iloc[0], *local


@pytest.mark.parametrize("f0", [70, 120, 250, 450])
def test_pitch_of_a_steady_voice(f0):
    found, _, _ = pulses(f0)
    assert found["pitch.raw.median"] == pytest.approx(f0, rel=0.01)
    assert found["quality.pulse_rate"] == pytest.approx(f0, rel=0.06)
    assert found["quality.jitter"] < 0.002 and found["quality.shimmer"] < 0.02


@pytest.mark.parametrize("amount", [0.005, 0.02])
def test_known_jitter_and_shimmer(amount):
    found, jitter, _ = pulses(jitter=amount)
    assert found["quality.jitter"] == pytest.approx(jitter, rel=0.1)
    found, _, shimmer = pulses(shimmer=5 * amount)
    assert found["quality.shimmer"] == pytest.approx(shimmer, rel=0.1)


@pytest.mark.parametrize("hnr", [5, 10, 20])
def test_known_hnr(hnr):
    assert pulses(hnr=hnr)[0]["quality.hnr.median"] == pytest.approx(hnr, abs=1.5)


def test_windows_are_rows():
    table = ememe.extract(np.resize(speech("joy"), 3 * RATE), "is09", RATE, window=1, hop=0.5)
    assert [row[1:] for row in table.index] == [(0, 1), (0.5, 1.5), (1, 2), (1.5, 2.5), (2, 3)]


def test_bag_of_words():
    assert bow.BagOfWords().tokens("Gehen, gehe du?", "german") == "geh geh du"
    vocabulary = bow.fit_vocabulary(["a a b", "b c", "b", "d"], 2, 100)
    assert vocabulary == pytest.approx({"a": np.log(4), "b": np.log(4 / 3)})
    weights = np.array([np.log(3) * np.log(4), np.log(2) * np.log(4 / 3)])
    np.testing.assert_allclose(
        bow.weigh(["a b a z", "z"], vocabulary), [weights / np.hypot(*weights), [0, 0]], rtol=1e-6
    )
