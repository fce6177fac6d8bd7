"""The front end against Praat and openSMILE, on real speech."""

import numpy as np
import pytest
import soundfile

import ememe
from ememe.features.clips import Clips
from ememe.features.frontend import names
from ememe.features.frontend.descriptors import CONTOURS, describe, fill_contours
from ememe.features.registry import feature_set
from tests.helpers import RATE, need_module


@pytest.fixture(scope="module")
def sample(emodb_wavs):
    return [soundfile.read(path, dtype="float32")[0] for path in emodb_wavs[::6]]


def test_f0_has_few_gross_errors_against_praat(sample):
    parselmouth, ratios, praat_voiced = need_module("parselmouth"), [], 0
    for samples in sample:
        frames, _ = describe(Clips.of(samples))
        ours = np.empty(len(frames), np.float32)
        fill_contours(frames, ours, np.empty((len(frames), CONTOURS), np.float32))
        pitch = parselmouth.Sound(samples, RATE).to_pitch(0.01, 60, 500)
        theirs = np.nan_to_num([pitch.get_value_at_time(0.025 + t / 100) for t in range(len(ours))])
        both = (ours > 0) & (theirs > 0)
        ratios += list(ours[both] / theirs[both])
        praat_voiced += np.count_nonzero(theirs)
    assert len(ratios) > 0.8 * praat_voiced
    assert np.mean(np.abs(np.array(ratios) - 1) > 0.2) < 0.05


def test_voice_quality_follows_praats(sample):
    parselmouth, theirs = need_module("parselmouth"), []
    call = parselmouth.praat.call
    for samples in sample:
        sound = parselmouth.Sound(samples, RATE)
        pulses = call(sound, "To PointProcess (periodic, cc)", 60, 500)
        jitter = call(pulses, "Get jitter (local)", 0, 0, 0.0001, 0.02, 1.3)
        shimmer = call([sound, pulses], "Get shimmer (local)", 0, 0, 0.0001, 0.02, 1.3, 1.6)
        theirs.append((jitter, shimmer, call(sound.to_harmonicity(), "Get mean", 0, 0)))
    ours = ememe.extract(sample, "emovoice.quality", RATE)
    for name, values in zip(("jitter", "shimmer", "hnr.mean"), np.transpose(theirs)):
        assert np.corrcoef(ours[f"quality.{name}"], values)[0, 1] >= 0.8, name


def test_contours_follow_opensmiles(sample):
    opensmile = need_module("opensmile")
    smile = opensmile.Smile(opensmile.FeatureSet.IS09, opensmile.FeatureLevel.LowLevelDescriptors)
    pairs = []
    for samples in sample[::3]:
        ours = feature_set("is09").frames(Clips.of(samples))[0]
        theirs = smile.process_signal(samples[200:], RATE)  # our 25 ms lie in the middle of the 50 ms for pitch
        pairs.append((ours[2:-2], theirs.iloc[2 : len(ours) - 2]))
    ours, theirs = (np.vstack(side) for side in zip(*pairs))
    for name, peer in {
        "rms": "pcm_RMSenergy_sma",
        **{f"mfcc{i}": f"pcm_fftMag_mfcc_sma[{i}]" for i in range(1, 13)},
    }.items():
        columns = ours[:, names.contour_names(2).index(name)], theirs[:, smile.feature_names.index(peer)]
        assert np.corrcoef(*columns)[0, 1] >= 0.99, name
