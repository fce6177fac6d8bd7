"""The calls to numba."""

from collections.abc import Callable
from typing import Any

import numba
from numba.extending import overload

import ememe.kernels.lanes_ir  # noqa: F401 (importing it teaches numba the functions of `lanes`)
from ememe.kernels.arguments import Signature
from ememe.kernels.cache import cache_folder


def register(kernel: Callable[..., Any], function: Callable[..., Any], options: dict[str, Any]) -> None:
    """Compile calls to `kernel` as calls to `function`. An overload, having no wrapper for Python, compiles sooner."""
    overload(kernel, jit_options=options, strict=False)(lambda *types: function)


def dispatcher(function: Callable[..., Any], options: dict[str, Any], fingerprint: str) -> Callable[..., Any]:
    """Return `function` compiled on demand, and cached if there is a folder for it."""
    folder = cache_folder()
    if folder is None:
        return numba.njit(**options)(function)
    function.__qualname__ = f"{function.__name__}_{fingerprint}"  # numba names the cached files after it
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder)
    try:
        return numba.njit(cache=True, **options)(function)
    finally:
        numba.config.CACHE_DIR = users_folder


def c_function(
    function: Callable[..., Any], options: dict[str, Any], signature: Signature, returns_int: bool
) -> tuple[str, str]:
    """Compile `function` as a C function. Return its LLVM module and its name there."""
    parameters = {}
    arguments = []
    for number, (dtype, dimensions) in enumerate(signature):
        name = f"argument{number}"
        if dimensions:
            shape = [f"{name}_size{axis}" for axis in range(dimensions)]
            parameters[name] = numba.types.CPointer(numba.from_dtype(dtype))
            parameters.update(dict.fromkeys(shape, numba.int64))
            arguments.append(f"carray({name}, ({', '.join(shape)},))")
        else:
            parameters[name] = numba.from_dtype(dtype)
            arguments.append(name)
    # numba compiles only functions with a fixed list of parameters, so this one is written out.
    source = f"lambda {', '.join(parameters)}: kernel({', '.join(arguments)})"
    kernel = numba.njit(inline="always")(function)  # or LLVM would optimise it twice
    entry = eval(source, {"__name__": __name__, "kernel": kernel, "carray": numba.carray})
    result = numba.int64 if returns_int else numba.void
    compiled = numba.cfunc(result(*parameters.values()), **options)(entry)
    return compiled.inspect_llvm(), compiled.native_name
