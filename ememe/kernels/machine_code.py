"""Object files of standalone kernels: making them, and loading them with llvmlite alone."""

import ctypes
import math
import os
from collections.abc import Callable
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from ememe.kernels.arguments import Signature

ENTRY = "ememe_kernel"

_engines: list[llvm.ExecutionEngine] = []  # they own the memory of the loaded code


@cache
def processor() -> tuple[str, str, str, str]:
    """Return the system, processor, instruction sets and compiler that code is made for, as numba chooses them."""
    name = os.environ.get("NUMBA_CPU_NAME", llvm.get_host_cpu_name())
    features = "" if name == "generic" else _host_features()
    return llvm.get_process_triple(), name, os.environ.get("NUMBA_CPU_FEATURES", features), llvmlite.__version__


def _host_features() -> str:
    try:
        return llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell on some systems; the processor's name then decides
        return ""


def _target_machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, name, features, _ = processor()
    return llvm.Target.from_triple(triple).create_target_machine(name, features, opt=3, jit=True)


def assemble(module_text: str, entry: str) -> bytes:
    """Return the object file of one function of an LLVM module, or nothing if it needs numba's runtime."""
    module = llvm.parse_assembly(module_text, llvm.create_context())
    module.get_function(entry).name = ENTRY
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != ENTRY:
            value.linkage = "internal"
    # With nothing else exported, LLVM can prove that no error is raised and no array freed, and drops that code.
    machine = _target_machine()
    passes = llvm.create_new_module_pass_manager()
    passes.add_ipsccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    for value in (*module.functions, *module.global_variables):
        if value.is_declaration and not _is_always_there(value.name):
            return b""
    return machine.emit_object(module)


def _is_always_there(symbol: str) -> bool:
    """Tell whether a symbol is one of LLVM's instructions or of C's mathematical functions, which Python links."""
    return symbol.startswith("llvm.") or hasattr(math, symbol) or hasattr(math, symbol.removesuffix("f"))


def load(code: bytes, signature: Signature, returns_int: bool) -> Callable[..., Any]:
    """Link an object file into this process, and return its function."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly("", llvm.create_context()), _target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _engines.append(engine)
    parameters: list[Any] = []
    for dtype, dimensions in signature:
        if dimensions:
            parameters += [ctypes.c_void_p, *[ctypes.c_int64] * dimensions]
        else:
            parameters.append(ctypes.c_double if dtype == np.float64 else ctypes.c_int64)
    prototype = ctypes.CFUNCTYPE(ctypes.c_int64 if returns_int else None, *parameters)
    return prototype(engine.get_function_address(ENTRY))
