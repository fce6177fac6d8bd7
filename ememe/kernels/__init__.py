"""Loops that numba compiles when they first run. Importing this package does not import numba."""

from ememe.kernels.decorators import kernel, standalone_kernel

__all__ = ["kernel", "standalone_kernel"]
