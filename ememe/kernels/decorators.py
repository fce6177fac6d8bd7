"""The two kinds of kernel, and the fingerprint under which each is cached.

`compiler` brings numba and `machine_code` LLVM, so they are imported only once a kernel needs them.
"""

import hashlib
import os
from collections.abc import Callable, Iterator
from functools import cache, cached_property, update_wrapper
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numpy as np

from ememe.kernels.arguments import Signature, flatten
from ememe.kernels.cache import read_cached, write_cached

Function = TypeVar("Function", bound=Callable[..., Any])
FastMath = bool | set[str]


def kernel(fastmath: FastMath = False, error_model: str = "python") -> Callable[[Function], Function]:
    """Decorate a function as `numba.njit` does. Kernels can call each other."""

    def decorate(function: Function) -> Function:
        return cast(Function, Kernel(function, fastmath, error_model))

    return decorate


def standalone_kernel(fastmath: FastMath = False) -> Callable[[Function], Function]:
    """Decorate a kernel that, once compiled, runs without numba, which takes a process 0.3 s and 100 MB to start.

    It takes numbers and C-contiguous arrays, and returns an int or None. Neither it nor the kernels that it calls
    may create an array or raise an error.
    """

    def decorate(function: Function) -> Function:
        return cast(Function, StandaloneKernel(function, fastmath, "numpy"))

    return decorate


class Kernel:
    def __init__(self, function: Callable[..., Any], fastmath: FastMath, error_model: str) -> None:
        self._function = function
        self._options = {"fastmath": fastmath, "error_model": error_model}
        self._is_registered = False
        update_wrapper(self, function)

    def __call__(self, *arguments: Any) -> Any:
        return self._dispatcher(*arguments)

    @cached_property
    def _dispatcher(self) -> Callable[..., Any]:
        from ememe.kernels import compiler

        self._register()
        return compiler.dispatcher(self._function, self._options, self.fingerprint)

    def _register(self) -> None:
        """Tell numba how compiled code calls this kernel, and those that it calls in turn."""
        from ememe.kernels import compiler

        if not self._is_registered:
            for value in self._named_globals():
                if isinstance(value, Kernel):
                    value._register()
            compiler.register(self, self._function, self._options)
            self._is_registered = True

    def _named_globals(self) -> Iterator[object]:
        """Yield the globals that the function names, also as attributes of this package's modules."""
        names = self._function.__code__.co_names
        for name in names:
            value = self._function.__globals__.get(name)
            if isinstance(value, ModuleType) and value.__name__.startswith("ememe."):
                yield from (vars(value).get(attribute) for attribute in names)
            else:
                yield value

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that is compiled in. numba itself misses a changed kernel or constant of another file."""
        digest = hashlib.sha256(_package_digest())
        digest.update(Path(self._function.__code__.co_filename).read_bytes())
        for value in self._named_globals():
            if isinstance(value, Kernel):
                digest.update(value.fingerprint.encode())
            elif isinstance(value, np.ndarray):
                digest.update(value.tobytes())
            elif isinstance(value, int | float | tuple | np.number):
                digest.update(repr(value).encode())
        return digest.hexdigest()[:16]


class StandaloneKernel(Kernel):
    def __init__(self, function: Callable[..., Any], fastmath: FastMath, error_model: str) -> None:
        super().__init__(function, fastmath, error_model)
        self._loaded: dict[Signature, Callable[..., Any] | None] = {}

    def __call__(self, *arguments: Any) -> Any:
        signature, values = flatten(arguments)
        try:
            entry = self._loaded[signature]
        except KeyError:
            entry = self._loaded[signature] = self._load(signature)
        return self._dispatcher(*arguments) if entry is None else entry(*values)

    def _load(self, signature: Signature) -> Callable[..., Any] | None:
        """Return the machine code as a C function, or None if it cannot do without numba."""
        from ememe.kernels import machine_code

        if os.environ.get("NUMBA_DISABLE_JIT", "0") != "0":
            return None
        returns_int = self._function.__annotations__["return"] is int
        variant = hashlib.sha256(repr((self.fingerprint, signature, machine_code.processor())).encode())
        name = f"{self._function.__name__}-{variant.hexdigest()[:16]}.o"
        code = read_cached(name)
        if code is None:
            from ememe.kernels import compiler

            self._register()
            code = machine_code.assemble(*compiler.c_function(self._function, self._options, signature, returns_int))
            write_cached(name, code)
        return machine_code.load(code, signature, returns_int) if code else None


@cache
def _package_digest() -> bytes:
    """Hash this package, which generates part of every kernel's code."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()
