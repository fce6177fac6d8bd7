"""Compiling and caching kernels, and the lanes that they compute with."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba import TypingError

from ememe.features.frontend.spectra import read_frames, real_fft, write_rows
from ememe.kernels import kernel
from ememe.kernels.lanes import LANES, load, log, new_block, store
from tests.helpers import ROOT, as_ordinary_user, run

SOURCES = {
    "constant.py": "FACTOR = 2",
    "part.py": """
from ememe.kernels import kernel
@kernel()
def part(x):
    return x + 123456789
""",
    "whole.py": """
from ememe.kernels import kernel
from ememe.constant import FACTOR
from ememe.part import part
@kernel()
def whole(x):
    return FACTOR * (part(x) % 1000)
""",
}
PROGRAM = """
from ememe.whole import whole
{}
print(whole({}), "compiled" if whole._compiled.stats.cache_misses else "cached")
"""


@kernel()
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


@kernel()
def logarithms(values, out) -> None:
    for i in range(0, len(values), LANES):
        store(out, i, log(load(values, i)))


def test_the_logarithm_equals_numpys():
    values = np.hstack([np.geomspace(1e-37, 1e38, 1600), np.linspace(0.5, 2, 1600)]).astype(np.float32)
    found = np.empty_like(values)
    logarithms(values, found)
    np.testing.assert_allclose(found, np.log(values.astype(float)), rtol=3e-7)
    with pytest.raises(TypingError):  # lanes would read the values in between
        logarithms(values[::2], found)


@pytest.fixture
def package(tmp_path):
    """A copy of ememe, with a kernel that takes another kernel and a constant from other files."""
    folder = shutil.copytree(ROOT / "ememe", tmp_path / "ememe", ignore=shutil.ignore_patterns("__pycache__", "ready"))
    for name, source in SOURCES.items():
        (folder / name).write_text(source)
    return folder


def answer(package, argument=1, first="", wrapper=(), **variables):
    home = str(package / "home")
    variables = {"HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": "", "NUMBA_DISABLE_JIT": "0"} | variables
    line = *wrapper, sys.executable, "-B", "-c", PROGRAM.format(first, argument)
    return run(*line, cwd=package.parent, env=variables).said.strip()


def test_a_change_in_another_file_is_compiled_again(package):
    assert [answer(package), answer(package)] == ["1580 compiled", "1580 cached"]
    (package / "part.py").write_text(SOURCES["part.py"].replace("789", "099"))
    assert answer(package) == "200 compiled"
    (package / "constant.py").write_text("FACTOR = 3")
    assert answer(package) == "300 compiled"


def test_a_process_that_runs_during_an_upgrade_does_not_cache_its_old_code(package):
    upgrade = "import pathlib, time; time.sleep(0.1); pathlib.Path('ememe/constant.py').write_text('FACTOR = 3')"
    assert answer(package, first=upgrade) == "1580 compiled"
    assert answer(package) == "2370 compiled"


DAMAGES = {
    "emptied index": ("*.nbi", lambda content: b""),
    "truncated index": ("*.nbi", lambda content: content[:-20]),
    "overwritten name": ("*.nbi", lambda content: content.replace(b".nbc", bytes(4))),
    "emptied code": ("*.nbc", lambda content: b""),
    "truncated code": ("*.nbc", lambda content: content[:-20]),
    "overwritten code": ("*.nbc", lambda content: content.replace((123456789).to_bytes(4, "little"), bytes(4))),
}


def test_a_damaged_cache_is_compiled_again_once(package):
    answer(package)
    for name, (pattern, damage) in DAMAGES.items():
        (path,) = package.rglob(pattern)
        path.write_bytes(damage(path.read_bytes()))
        assert [answer(package), answer(package)] == ["1580 compiled", "1580 cached"], name


def test_jobs_may_compile_at_once(package):
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda argument: answer(package, argument).split()[0], [1, 1.25, 1, 1.25])
    assert list(found) == ["1580", "1580.5", "1580", "1580.5"]


def test_code_that_another_job_wrote_under_the_same_name_is_not_run(package):
    """numba numbers its files, so two jobs that find no index both write number 1."""
    answer(package, 1)
    (index,) = package.rglob("*.nbi")
    first_jobs = index.read_bytes()
    index.unlink()
    answer(package, 1.25)
    index.write_bytes(first_jobs)
    assert answer(package, 1) == "1580 compiled"


def test_a_full_disk_costs_only_the_cache(package):
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    assert [answer(package, first=no_room), answer(package)] == ["1580 compiled", "1580 compiled"]


def test_a_read_only_install_without_a_home(package, tmp_path):
    for path in (package, *package.rglob("*")):
        path.chmod(0o555)
    user = as_ordinary_user()
    assert [answer(package, wrapper=user) for _ in range(2)] == ["1580 compiled", "1580 compiled"]
    found = [answer(package, wrapper=user, NUMBA_CACHE_DIR=str(tmp_path / "cache")) for _ in range(2)]
    assert found == ["1580 compiled", "1580 cached"]
