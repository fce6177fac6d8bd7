"""Loops that numba compiles when they first run. Only then is numba imported, which is slow.

Others use the decorator `kernel`, and `lanes` for vector instructions. `compiler` and `lanes_ir` serve those two.
"""

import time
from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, cast

_IMPORTED_AT = time.time()


def kernel[Function: Callable[..., Any]](fastmath: bool | set[str] = False) -> Callable[[Function], Function]:
    """Decorate a function as `numba.njit(cache=True)` does. Dividing by zero raises no error, as in NumPy."""

    def decorate(function: Function) -> Function:
        return cast(Function, _Kernel(function, {"fastmath": fastmath, "error_model": "numpy"}))

    return decorate


class _Kernel:
    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._function = function
        self._options = options
        update_wrapper(self, function)

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(*arguments)

    @cached_property
    def _compiled(self) -> Callable[..., Any]:
        from ememe.kernels import compiler

        return compiler.for_python(self._function, self._options, _IMPORTED_AT)

    @cached_property
    def _callee(self) -> Any:
        from ememe.kernels import compiler

        return compiler.for_kernels(self._function, self._options)

    @property
    def _numba_type_(self) -> Any:
        """What numba asks for when another kernel calls this one."""
        return self._callee._numba_type_
