"""What the front end loads, and that neither the processor nor the batch decides its values."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ememe.features.clips import Clips
from ememe.features.frontend import descriptors
from ememe.features.registry import feature_set
from tests.helpers import run, speech

PROGRAM = """
import sys
import numpy as np
from ememe.features.registry import feature_set
from ememe.features.clips import Clips
clips = Clips.of(np.load(sys.argv[1]))
np.save(sys.argv[2], np.hstack([feature_set(name).vectors(clips) for name in sys.argv[3:]]))
print(*sorted({"scipy.linalg", "torch", "torchaudio"} & set(sys.modules)), end="")
"""


def vectors(sound, *names):
    return np.hstack([feature_set(name).vectors(Clips.of(sound)) for name in names])


def in_another_process(folder, sound, *names, env=None):
    """The vectors, and the heavy libraries that were loaded."""
    np.save(folder / "sound.npy", sound)
    done = run(sys.executable, "-c", PROGRAM, folder / "sound.npy", folder / "vectors.npy", *names, env=env)
    return np.load(folder / "vectors.npy"), done.stdout.decode()


def test_once_compiled_it_gives_the_same_values_and_loads_no_heavy_library(tmp_path):
    sound, names = speech("joy"), ("mfcc", "batliner", "emovoice")
    env = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    wanted, _ = in_another_process(tmp_path, sound, *names, env=env)
    found, loaded = in_another_process(tmp_path, sound, *names, env=env)
    assert loaded == ""  # numba's compiler would import scipy.linalg
    np.testing.assert_array_equal(found, wanted)
    np.testing.assert_array_equal(found, vectors(sound, *names))


@pytest.mark.parametrize("env", [{"NUMBA_CPU_NAME": "generic"}, {"NUMBA_DISABLE_JIT": "1"}], ids=str)
def test_other_instructions_give_the_same_values(env, tmp_path):
    sound = speech("joy", pause=0.05, syllables=3)
    found, _ = in_another_process(tmp_path, sound, "batliner", env=env)
    np.testing.assert_allclose(found, vectors(sound, "batliner"), rtol=1e-3, atol=1e-3)


def test_blocks_and_threads_change_nothing(monkeypatch):
    sound = speech("joy", "anger")
    wanted = vectors(sound, "emovoice", "batliner")
    monkeypatch.setattr(descriptors, "FRAMES_AT_ONCE", 37)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: vectors(sound, "emovoice", "batliner"), range(8)):
            np.testing.assert_array_equal(found, wanted)


def test_samples_may_be_strided_or_read_only():
    sound = speech("joy")
    strided = np.column_stack([sound, -sound])[:, 0]
    frozen = np.frombuffer(sound.tobytes(), sound.dtype)
    for samples in (strided, frozen):
        np.testing.assert_array_equal(vectors(samples, "mfcc", "emovoice"), vectors(sound, "mfcc", "emovoice"))
