"""Compiling, caching and loading kernels, and the lanes that they compute with."""

import os
import shutil
import sys
import tempfile

import numpy as np
import pytest

from ememe.frontend.fft import real_fft
from ememe.frontend.frames import read_frames, write_rows
from ememe.kernels import cache, standalone_kernel
from ememe.kernels.lanes import LANES, load, log, new_block, store
from tests.helpers import ROOT, need_program, run

PARTS = """
from ememe.kernels import kernel
FACTOR = 2
@kernel()
def part(x):
    return x + 100
"""
PROGRAM = """
import sys
from ememe.kernels import kernel, standalone_kernel
from parts import FACTOR, part
@kernel()
def plain(x):
    return FACTOR * part(x)
@standalone_kernel()
def alone(x) -> int:
    return FACTOR * part(x)
print(alone(1), "compiled" if "numba" in sys.modules else "loaded", plain(1))
"""


@standalone_kernel()
def spectra(signal, starts, size, as_power, out) -> None:
    block, bins = new_block(size), new_block(size // 2 + 1)
    for first in range(0, len(starts), LANES):
        read_frames(signal, starts[first:], size, block)
        real_fft(block, size, as_power, bins)
        write_rows(bins, first, out)


@pytest.mark.parametrize("size", [16, 32, 256, 512])
def test_the_fft_equals_numpys(size):
    random = np.random.default_rng(0)
    signal, starts = random.normal(size=3000).astype(np.float32), random.integers(2000, size=LANES + 5)
    wanted = np.fft.rfft([signal[start : start + size].astype(float) for start in starts])
    found = np.empty(wanted.shape, np.float32)
    spectra(signal, starts, size, False, found)
    np.testing.assert_allclose(found, wanted.real, atol=2e-5)
    spectra(signal, starts, size, True, found)
    np.testing.assert_allclose(np.sqrt(found), np.abs(wanted), atol=2e-5)


@standalone_kernel()
def logarithms(values, out) -> None:
    for i in range(0, len(values), LANES):
        store(out, i, log(load(values, i)))


def test_the_logarithm_equals_numpys():
    values = np.hstack([np.geomspace(1e-37, 1e38, 1600), np.linspace(0.5, 2, 1600)]).astype(np.float32)
    found = np.empty_like(values)
    logarithms(values, found)
    np.testing.assert_allclose(found, np.log(values.astype(float)), rtol=3e-7)
    with pytest.raises(ValueError, match="contiguous"):
        logarithms(values[::2], found)


def test_a_standalone_kernel_that_needs_numba_still_runs():
    @standalone_kernel()
    def allocating(count) -> int:
        return np.arange(count).sum()

    assert allocating(5) == 10


def write_program(folder):
    (folder / "parts.py").write_text(PARTS)
    (folder / "program.py").write_text(PROGRAM)
    return sys.executable, "-B", folder / "program.py"


def test_a_change_in_another_file_is_compiled_again(tmp_path):
    line, env = write_program(tmp_path), {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert run(*line, env=env).said == "202 compiled 202\n"
    assert run(*line, env=env).said == "202 loaded 202\n"
    (tmp_path / "parts.py").write_text(PARTS.replace("100", "200"))
    assert run(*line, env=env).said == "402 compiled 402\n"
    (tmp_path / "constants.py").write_text("FACTOR = 2")
    (tmp_path / "parts.py").write_text(PARTS.replace("FACTOR = 2", "from constants import FACTOR"))
    assert run(*line, env=env).said == "202 compiled 202\n"
    (tmp_path / "constants.py").write_text("FACTOR = 3")
    assert run(*line, env=env).said == "303 compiled 303\n"


def test_a_read_only_install_without_a_home(tmp_path):
    install, temporary = tmp_path / "install", tmp_path / "tmp"
    shutil.copytree(ROOT / "ememe", install / "ememe", ignore=shutil.ignore_patterns("__pycache__"))
    line = write_program(install)
    temporary.mkdir()
    for path in (install, *install.rglob("*")):
        path.chmod(0o555)
    if os.getuid() == 0:  # without its capabilities, root must heed permissions like any user
        line = need_program("setpriv"), "--bounding-set=-all", "--inh-caps=-all", *line
    env = {"HOME": str(install), "TMPDIR": str(temporary)}
    env |= dict.fromkeys(("XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "EMEME_CACHE"), "")
    assert run(*line, env=env).said == "202 compiled 202\n"
    assert run(*line, env=env).said == "202 loaded 202\n"
    [private] = temporary.iterdir()
    private.chmod(0o777)  # others could now have put code there, so there is no cache at all
    assert run(*line, env=env).said == "202 compiled 202\n"


def test_a_link_or_another_users_folder_is_no_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    folder = cache._private_temporary_folder()
    folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    assert cache._private_temporary_folder() is None
    other_user = os.getuid() + 1
    monkeypatch.setattr(os, "getuid", lambda: other_user)
    assert cache._private_temporary_folder() is None
