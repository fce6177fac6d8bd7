"""The calls to numba, and the checks that its cache lacks."""

import hashlib
import pickle
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

import ememe.kernels.lanes_ir  # noqa: F401 (importing it teaches numba the functions of `lanes`)


def for_python(function: Callable[..., Any], options: dict[str, Any], imported_at: float) -> Callable[..., Any]:
    """Return `function` compiled on demand, and cached if numba finds a folder that it can write."""
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **options)(function)
    digest, changed_at = _sources()
    if not imported_at < changed_at < time.time():  # else the old code would be cached as that of the new sources
        with suppress(RuntimeError):  # there is no such folder
            compiled._cache = _Cache(function, digest)
    return compiled


def for_kernels(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Return `function` for compiled code to call. With no wrapper for Python, it may take lanes."""
    # Unless it is inlined, the process that compiles it runs another copy than the cached one, which rounds otherwise.
    return numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)(function)


@cache
def _sources() -> tuple[bytes, float]:
    """Return a hash of all of ememe's modules, and when the last of them changed."""
    paths = sorted(Path(__file__).parents[1].rglob("*.py"), key=str)
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in paths))
    return digest.digest(), max(path.stat().st_mtime for path in paths)


class _Cache(FunctionCache):
    """numba's cache, which by itself misses a change to a kernel or a constant in another file."""

    def __init__(self, function: Callable[..., Any], sources: bytes) -> None:
        super().__init__(function)
        stamp = sources + repr(self._impl.locator.get_source_stamp()).encode()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # numba would set up its whole compiler, which takes longer than its import
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):  # a full disk only costs the next process a compilation
            super().save_overload(signature, result)


class _CheckedFiles(IndexDataCacheFile):
    """Keeps a checksum with the machine code. numba alone runs it even if it is damaged.

    The checksum also covers what the code is for, since jobs that compile at once may choose the same file for
    different types, processors or sources.
    """

    def save(self, key: Any, data: Any) -> None:
        content = self._dump(data)
        entry = content, self._checksum(key, content)
        try:
            super().save(repr(key), entry)
        except Exception:  # the index is damaged
            self.flush()
            super().save(repr(key), entry)

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # unpickling damaged bytes can raise any error
            content, checksum = super().load(repr(key))
            if checksum == self._checksum(key, content):
                return pickle.loads(content)
        return None

    def _checksum(self, key: Any, content: bytes) -> bytes:
        return hashlib.sha256(repr((self._version, self._source_stamp, key)).encode() + content).digest()
