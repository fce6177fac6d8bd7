"""Loops that numba compiles. It is imported when the first one runs, so that importing a module stays quick."""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


class Kernel:
    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._function = function
        self._options = options
        update_wrapper(self, function)

    @cached_property
    def compiled(self) -> Callable[..., Any]:
        import numba

        # numba can call only what it compiled itself, so the kernels that this one names are exchanged for that.
        module = self._function.__globals__
        for name in self._function.__code__.co_names:
            if isinstance(module.get(name), Kernel):
                module[name] = module[name].compiled
        return numba.njit(cache=True, **self._options)(self._function)

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled(*arguments)


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Decorate a function as `numba.njit` does, with the same options."""

    def decorate(function: Function) -> Function:
        return cast(Function, Kernel(function, options))

    return decorate
